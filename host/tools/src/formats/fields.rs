//! What the formats with fields have in common.

use std::borrow::Cow;

use super::batch::Fault;
use crate::amount::Amount;
use crate::times::is_digits;

/// Whether two names are the same but for case, spaces and punctuation: `User ID` and `user_id`.
/// `_id` and `@timestamp` are names of their own.
pub fn is_alike(name: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    let is_marked = |name: &str| name.starts_with(['_', '@']);
    is_marked(name) == is_marked(other)
        && letters(name).next().is_some()
        && letters(name).eq(letters(other))
}

/// A number such as `2.5`, `2,5`, `1 200` or `1,200,000.00`. Logs write `-` for none. `decimal` is the
/// mark before a fraction, if that is known.
pub(super) fn weight(text: &[u8], decimal: Option<char>) -> Result<Amount, Fault> {
    const BAD: &str = "has a weight that is not a number from 0 to 2^64-1";
    let text = str::from_utf8(text).map_err(|_| BAD)?.trim();
    if let Ok(whole) = text.parse() {
        return Ok(Amount::of(whole));
    }
    if text == "-" {
        return Ok(Amount::ZERO);
    }
    if !text.contains(|it: char| it.is_ascii_digit()) {
        return Err(BAD.into());
    }
    if decimal != Some(',') && text.contains(['e', 'E']) {
        return text.parse().ok().and_then(Amount::rounded).ok_or(BAD.into());
    }
    let could_lead = |group: &str| group.len() <= 3 && !group.starts_with('0') && is_digits(group);
    let (whole, fraction) = match text.rsplit_once(['.', ',']) {
        Some((before, after)) => {
            let mark = char::from(text.as_bytes()[before.len()]);
            let is_in_doubt = after.len() == 3 && could_lead(before) && decimal != Some(mark);
            if is_in_doubt && decimal.is_none() {
                return Err(
                    "has a weight that could be thousands or a fraction; see --decimal".into()
                );
            }
            if is_in_doubt || before.contains(mark) { (text, "0") } else { (before, after) }
        }
        None => (text, "0"),
    };
    let groups: Vec<_> = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let is_grouped =
        groups.len() == 1 || could_lead(groups[0]) && groups[1..].iter().all(|it| it.len() == 3);
    let whole = if whole.is_empty() { Ok(0) } else { groups.concat().parse() };
    let mut amount =
        Amount::of(whole.ok().filter(|_| is_grouped && is_digits(fraction)).ok_or(BAD)?);
    amount += format!("0.{fraction}").parse().ok().and_then(Amount::rounded).ok_or(BAD)?;
    Ok(amount)
}

/// Splits `"text" rest` into the text, with its escapes, and the rest.
pub(super) fn quoted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let bytes = bytes.strip_prefix(b"\"")?;
    let end = closing_quote(bytes)?;
    Some((&bytes[..end], bytes[end + 1..].trim_ascii_start()))
}

/// Where the first quote without a backslash is.
pub(super) fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

/// Splits `word rest` at its first space.
pub(super) fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(memchr::memchr(b' ', text).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// Undoes the escapes that Redis, nginx and Apache write.
pub(super) fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0) as u8;
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let byte;
        (byte, text) = match text {
            [] => return bytes.into(),
            [b'\\', b'x', high, low, rest @ ..]
                if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() =>
            {
                (digit(high) << 4 | digit(low), rest)
            }
            [b'\\', b'a', rest @ ..] => (7, rest),
            [b'\\', b'b', rest @ ..] => (8, rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'v', rest @ ..] => (11, rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', byte @ (b'\\' | b'"'), rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
    }
}
