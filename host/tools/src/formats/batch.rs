//! Events on their way from the parser's thread to the one that counts.

use std::borrow::Cow;

use thumbup_core::TopK;
use thumbup_redis::Use;

use crate::amount::Amount;
use crate::cache_model::Read;

/// With smaller ones the two threads wake each other so often that Linux may put both on one core.
const BATCH_EVENTS: usize = 32_768;
const BATCH_BYTES: usize = 512 * 1024;

/// Why a line cannot be read, in words that follow "line 3".
pub type Fault = Cow<'static, str>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Event<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) weight: Amount,
    pub(crate) kind: Use,
    /// 0 unless times were asked for.
    pub(crate) unix_ms: i64,
}

const PLAIN: (Amount, Use, i64) = (Amount::ONE, Use::Read, 0);

pub(crate) trait Sink {
    /// The key is no longer than the detector takes.
    fn push(&mut self, event: Event);

    /// A line was read, and is not wanted.
    fn leave_out(&mut self) {}

    /// What `thumbup proxy` would do with the next read.
    fn note_proxied(&mut self, _: Read) {}

    #[inline(always)]
    fn read(&mut self, key: &[u8]) -> Result<(), Fault> {
        check_length(key)?;
        let (weight, kind, unix_ms) = PLAIN;
        self.push(Event { key, weight, kind, unix_ms });
        Ok(())
    }
}

#[inline(always)]
pub(super) fn check_length(key: &[u8]) -> Result<(), Fault> {
    const _: () = assert!(TopK::MAX_KEY_BYTES == 8_192);
    if key.len() > TopK::MAX_KEY_BYTES {
        Err("has a key of over 8,192 bytes".into())
    } else {
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Batch {
    /// End to end.
    keys: Vec<u8>,
    lengths: Vec<u16>,
    /// The weight, kind and time of each event. It ends before the last plain reads.
    details: Vec<(Amount, Use, i64)>,
    /// One for each read, in a capture of Redis.
    pub(crate) proxied: Vec<Read>,
}

impl Batch {
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.lengths.len() >= BATCH_EVENTS || self.keys.len() >= BATCH_BYTES
    }

    /// Whether every event is a read of weight 1.
    pub(crate) fn is_plain(&self) -> bool {
        self.details.is_empty()
    }

    pub(crate) fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut rest = &self.keys[..];
        self.lengths.iter().map(move |&length| {
            let key;
            (key, rest) = rest.split_at(length.into());
            key
        })
    }

    pub(crate) fn events(&self) -> impl Iterator<Item = Event<'_>> {
        let details = self.details.iter().chain(std::iter::repeat(&PLAIN));
        self.keys().zip(details).map(|(key, &(weight, kind, unix_ms))| Event {
            key,
            weight,
            kind,
            unix_ms,
        })
    }

    pub(crate) fn clear(&mut self) {
        self.keys.clear();
        self.lengths.clear();
        self.details.clear();
        self.proxied.clear();
    }
}

impl Sink for Batch {
    #[inline(always)]
    fn push(&mut self, Event { key, weight, kind, unix_ms }: Event) {
        if (weight, kind, unix_ms) != PLAIN {
            self.details.resize(self.lengths.len(), PLAIN);
            self.details.push((weight, kind, unix_ms));
        }
        self.keys.extend_from_slice(key);
        self.lengths.push(key.len() as u16);
    }
}
