//! Events on their way from the parser's thread to the one that counts.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;
use thumbup_core::TopK;
use tokio::sync::mpsc;

use super::skipped::Skipped;

const BATCH_EVENTS: usize = 8_192;
const BATCH_BYTES: usize = 256 * 1024;

/// Why a line cannot be read, in words that follow "line 3".
pub(crate) type Fault = Cow<'static, str>;

/// What an event does to its key. Only MONITOR knows more than reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Read,
    Write,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Event<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) weight: u64,
    pub(crate) kind: Use,
}

pub(crate) trait Sink {
    /// The key is no longer than the detector takes.
    fn push(&mut self, event: Event);

    #[inline(always)]
    fn read(&mut self, key: &[u8], weight: u64) -> Result<(), Fault> {
        check_length(key)?;
        self.push(Event { key, weight, kind: Use::Read });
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
    /// The weight and kind of each event. It ends before the last plain reads.
    details: Vec<(u64, Use)>,
}

impl Batch {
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
        let details = self.details.iter().chain(std::iter::repeat(&(1, Use::Read)));
        self.keys().zip(details).map(|(key, &(weight, kind))| Event { key, weight, kind })
    }

    pub(crate) fn clear(&mut self) {
        self.keys.clear();
        self.lengths.clear();
        self.details.clear();
    }
}

impl Sink for Batch {
    #[inline(always)]
    fn push(&mut self, Event { key, weight, kind }: Event) {
        if weight != 1 || kind != Use::Read {
            self.details.resize(self.lengths.len(), (1, Use::Read));
            self.details.push((weight, kind));
        }
        self.keys.extend_from_slice(key);
        self.lengths.push(key.len() as u16);
    }
}

/// The parser's end.
pub(super) struct Batcher {
    batch: Batch,
    full: mpsc::Sender<Batch>,
    spares: Receiver<Batch>,
    skipped: Arc<Mutex<Skipped>>,
    /// Lines read since the last flush.
    readable: u64,
}

impl Batcher {
    /// Also gives the way back for batches that have been counted.
    pub(super) fn new(
        full: mpsc::Sender<Batch>,
        skipped: Arc<Mutex<Skipped>>,
    ) -> (Self, Sender<Batch>) {
        let (back, spares) = channel();
        (Self { batch: Batch::default(), full, spares, skipped, readable: 0 }, back)
    }

    pub(super) fn begin(&mut self, file: String) {
        self.skipped.lock().file = file;
    }

    pub(super) fn note_first_line(&mut self, line: &[u8]) {
        self.skipped.lock().note_first_line(line);
    }

    #[inline(always)]
    pub(super) fn note_readable(&mut self) {
        self.readable += 1;
    }

    #[cold]
    pub(super) fn skip(&mut self, number: u64, fault: &str, line: &[u8]) {
        self.skipped.lock().add(number, fault, line);
    }

    /// Fails once nobody is counting.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.skipped.lock().readable += std::mem::take(&mut self.readable);
        let mut spare = self.spares.try_recv().unwrap_or_default();
        spare.clear();
        let batch = std::mem::replace(&mut self.batch, spare);
        self.full.blocking_send(batch).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Sink for Batcher {
    #[inline(always)]
    fn push(&mut self, event: Event) {
        self.batch.push(event);
        if self.batch.lengths.len() >= BATCH_EVENTS || self.batch.keys.len() >= BATCH_BYTES {
            // The flush at the end of the input fails too.
            let _ = self.flush();
        }
    }
}
