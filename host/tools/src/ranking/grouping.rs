//! Counts keys that belong together as one: by their first parts, or by their pattern.

use std::borrow::Cow;

use thumbup_core::TopK;

use crate::formats::{Batch, Event, Sink};

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Grouping {
    /// Count by prefix, such as user:* or /posts/*, keeping at most so many parts and never the last
    /// [default: 1]
    #[arg(long, value_name = "PARTS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = clap::value_parser!(u8).range(1..))]
    pub(crate) prefix: Option<u8>,
    /// Turn numbers, UUIDs and hashes into *, as in user:*:profile
    #[arg(long)]
    pattern: bool,
}

impl Grouping {
    pub(crate) fn is_on(self) -> bool {
        self.prefix.is_some() || self.pattern
    }

    pub(crate) fn group_of(self, key: &[u8]) -> Cow<'_, [u8]> {
        let key = if self.pattern { Cow::Owned(pattern(key)) } else { key.into() };
        let end = self.prefix.and_then(|parts| end(&key, parts.into()));
        match end {
            Some(end) if end < TopK::MAX_KEY_BYTES => [&key[..end], b"*"].concat().into(),
            _ => key,
        }
    }

    /// The batch itself, or its groups in `spare`.
    pub(crate) fn roll_up<'a>(self, batch: &'a Batch, spare: &'a mut Batch) -> &'a Batch {
        if !self.is_on() {
            return batch;
        }
        spare.clear();
        batch
            .events()
            .for_each(|event| spare.push(Event { key: &self.group_of(event.key), ..event }));
        spare
    }
}

/// The key with `*` for each word that is an id. It is never longer than the key.
pub(crate) fn pattern(mut key: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::with_capacity(key.len());
    while let Some(first) = key.first() {
        let word = key.iter().take_while(|it| it.is_ascii_alphanumeric() || !it.is_ascii()).count();
        let (length, is_id) = match key {
            _ if starts_with_uuid(key) => (36, true),
            [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (3, false)
            }
            _ if word == 0 => (1, *first == b'*'),
            _ => (word, is_id(&key[..word])),
        };
        pattern.extend(if is_id { b"*" } else { &key[..length] });
        key = &key[length..];
    }
    pattern
}

fn starts_with_uuid(text: &[u8]) -> bool {
    let fits = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() >= 36 && text[..36].iter().enumerate().all(fits)
}

/// Names such as `v1`, `oauth2` and `facade` are not.
fn is_id(word: &[u8]) -> bool {
    let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_hex = word.iter().all(u8::is_ascii_hexdigit);
    let is_hash = is_hex && word.len() >= if digits > 0 { 7 } else { 12 };
    let is_token = word.is_ascii() && word.len() >= 16 && digits >= 3;
    digits == word.len() || is_hash || is_token
}

/// Where the part after the first `parts` begins, or else the last part. `None` if there is but one.
fn end(key: &[u8], parts: usize) -> Option<usize> {
    let is_separator = |at: usize| matches!(key.get(at), Some(b':' | b'/'));
    let first = (0..key.len()).find(|&at| !is_separator(at))?;
    let starts = (first + 1..=key.len()).filter(|&at| is_separator(at - 1) && !is_separator(at));
    starts.take(parts).last()
}
