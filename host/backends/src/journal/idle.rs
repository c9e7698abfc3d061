//! Watches an empty journal with few commands, since some providers bill each one.
//!
//! This host's own likes wake the flusher. What is left to watch for is the likes of a host that died
//! before it flushed them, and a Redis that has restarted, failed over or been wiped.

use std::time::{Duration, Instant};

use thumbup_store::Position;

use super::known_cursors::KnownCursors;
use super::streams::{Page, Streams};

pub(super) const IDLE_PERIOD: Duration = Duration::from_millis(250);
const PROBE_PERIOD: Duration = Duration::from_secs(1);

/// Begins with a round that found every partition intact and empty.
pub(super) struct Idle {
    probed: Instant,
    probes: usize,
}

impl Idle {
    pub(super) fn new() -> Self {
        Self { probed: Instant::now(), probes: 0 }
    }

    /// False if in doubt. The round that follows then finds the cause.
    pub(super) async fn lasts(&mut self, streams: &Streams, cursors: &KnownCursors) -> bool {
        let is_due = self.probed.elapsed() >= PROBE_PERIOD;
        match streams.has_entries().await {
            // One server has all partitions, so any of them shows what has happened to it.
            Some(false) if is_due => {
                (self.probed, self.probes) = (Instant::now(), self.probes + 1);
                let partition = self.probes % streams.keys.partitions();
                let page = streams.read(partition, 0, Position::default()).await;
                page.is_ok_and(|page| is_quiet(partition, &page, cursors))
            }
            Some(has_entries) => !has_entries,
            None => !is_due,
        }
    }
}

/// Whether the page is empty, and its partition intact in the epoch that the database gave out last.
pub(super) fn is_quiet(partition: usize, page: &Page, cursors: &KnownCursors) -> bool {
    page.entries.is_empty()
        && page.intact
        && page.tail.epoch == cursors.cursor(partition).latest_epoch
}
