//! Hands full batches from the parser's thread to the counter's.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::batch::{Batch, Event, Sink};
use super::observer::Observer;
use super::skipped::Skipped;
use crate::cache_model::Read;

/// The parser's end.
pub(super) struct BatchSender {
    batch: Batch,
    full: mpsc::Sender<Batch>,
    spares: Receiver<Batch>,
    skipped: Arc<Mutex<Skipped>>,
    /// Lines read since the last flush.
    readable: u64,
    left_out: u64,
}

impl BatchSender {
    /// Also gives the way back for batches that have been counted.
    pub(super) fn new(
        full: mpsc::Sender<Batch>,
        skipped: Arc<Mutex<Skipped>>,
    ) -> (Self, Sender<Batch>) {
        let (back, spares) = channel();
        (Self { batch: Batch::default(), full, spares, skipped, readable: 0, left_out: 0 }, back)
    }

    pub(super) fn begin(&mut self, file: String) {
        self.skipped.lock().file = file;
    }
}

impl Observer for BatchSender {
    fn note_first_line(&mut self, line: &[u8]) {
        self.skipped.lock().note_first_line(line);
    }

    #[inline(always)]
    fn note_readable(&mut self) {
        self.readable += 1;
    }

    #[cold]
    fn skip(&mut self, number: u64, fault: &str, line: &[u8]) {
        self.skipped.lock().add(number, fault, line);
    }

    /// Fails once nobody is counting.
    fn flush(&mut self) -> io::Result<()> {
        let mut skipped = self.skipped.lock();
        skipped.readable += std::mem::take(&mut self.readable);
        skipped.left_out += std::mem::take(&mut self.left_out);
        drop(skipped);
        let mut spare = self.spares.try_recv().unwrap_or_default();
        spare.clear();
        let batch = std::mem::replace(&mut self.batch, spare);
        self.full.blocking_send(batch).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Sink for BatchSender {
    fn leave_out(&mut self) {
        self.left_out += 1;
    }

    fn note_proxied(&mut self, read: Read) {
        self.batch.proxied.push(read);
    }

    #[inline(always)]
    fn push(&mut self, event: Event) {
        self.batch.push(event);
        if self.batch.is_full() {
            // The flush at the end of the input fails too.
            let _ = self.flush();
        }
    }
}
