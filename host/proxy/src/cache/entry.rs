//! One cached reply, and whom it suits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use crate::budget::BYTES_PER_READ;
use crate::reason::Reason;
use crate::upstream::Receipt;
use crate::versions::Stamp;

/// A fill costs Redis two small commands beside the read, which so many hits pay back.
const WORTHWHILE_HITS: usize = 2;
/// A key that lives no longer is filled so often that only a crowd's hits, which share confirmations, pay that back.
const SHORT_LIFE: Duration = Duration::from_millis(100);
const CROWD_HITS: usize = 64;

pub(super) type Key = Arc<[u8]>;

/// A read, at one moment.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    pub(super) stamp: Stamp,
    pub(super) at: Instant,
}

/// Whether Redis would tell of a change to an entry's keys.
#[derive(Clone)]
pub(super) enum Watch {
    /// It was being asked to when the read was sent, so a change between the two might go untold. The
    /// reply serves only those who were waiting, and the next fill is tracked.
    Asked(Receipt),
    Tracked,
    /// Only `--max-stale` lets such a reply be served.
    Untracked,
}

pub(crate) struct Entry {
    /// An error sends readers straight to Redis for a while.
    pub(super) reply: Result<Bytes, Reason>,
    /// With `--observe` the reply is empty, and this is still its length.
    pub(crate) length: usize,
    /// From before the read was sent.
    pub(super) start: Reader,
    pub(super) watch: Watch,
    pub(super) refresh_at: Instant,
    pub(super) until: Instant,
    pub(super) hits: AtomicUsize,
    /// A pipeline has gone to Redis to refresh it.
    pub(super) is_claimed: AtomicBool,
    /// How many fills in a row before this one were not worthwhile.
    pub(super) wasted: u8,
}

impl Entry {
    /// Takes the reply of an entry that is a hit.
    pub(crate) fn hit(&self) -> Bytes {
        self.hits.fetch_add(1, Relaxed);
        self.reply.clone().unwrap_or_default()
    }

    /// How many more reads its size counts as.
    pub(crate) fn weight(&self) -> usize {
        self.length / BYTES_PER_READ
    }

    pub(super) fn suits(&self, reader: Reader) -> bool {
        reader.at < self.until
            && match (&self.reply, &self.watch) {
                (Err(_), _) => true,
                (_, Watch::Asked(_)) => false,
                (_, Watch::Tracked) => self.start.stamp.covers(reader.stamp, true),
                (_, Watch::Untracked) => self.start.stamp.covers(reader.stamp, false),
            }
    }

    /// Whether its own hits show so many reads a second.
    pub(super) fn has_rate(&self, rate: u32, now: Instant) -> bool {
        let (hits, seconds) = (self.hits.load(Relaxed), (now - self.start.at).as_secs_f64());
        hits >= WORTHWHILE_HITS && (hits * (1 + self.weight())) as f64 >= f64::from(rate) * seconds
    }

    fn is_short_lived(&self) -> bool {
        let has_expired_early = self.until < self.refresh_at.min(self.start.at + SHORT_LIFE);
        has_expired_early && self.weight() == 0 && self.hits.load(Relaxed) < CROWD_HITS
    }

    /// The `wasted` of the entry that follows this one.
    pub(super) fn next_wasted(&self, now: Reader) -> u8 {
        let is_unchanged = self.start.stamp.covers(now.stamp, true);
        match (&self.reply, &self.watch) {
            (Err(_), _) => self.wasted.saturating_sub(1),
            _ if self.is_short_lived() => self.wasted.saturating_add(1),
            _ if self.hits.load(Relaxed) >= WORTHWHILE_HITS => 0,
            (_, Watch::Asked(_)) if is_unchanged => self.wasted,
            _ if self.suits(now) => self.wasted,
            _ => self.wasted.saturating_add(1),
        }
    }
}
