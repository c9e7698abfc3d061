//! The cached replies, and what a read may get of them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use thumbup_cache::internal::Table;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::capture::Capture;
use super::entry::{Entry, Key, Reader};
use super::filling::Filling;
use super::heat::{Heat, Id};
use super::subjects::Subjects;
use crate::budget::{BYTES_PER_READ, Budget};
use crate::reason::Reason;
use crate::settings::Settings;
use crate::upstream::{Checks, Node};
use crate::versions::Versions;

const MAX_WEIGHT: usize = 256;
/// What the cache spends on an entry, beside its key and its reply.
const ENTRY_BYTES: usize = 512;

pub(crate) struct ReplyCache {
    pub(super) table: Arc<Table<Key, Arc<Entry>>>,
    pub(super) subjects: Arc<Subjects>,
    pub(crate) heat: Heat,
    memory: Arc<Semaphore>,
    max_bytes: usize,
    versions: Arc<Versions>,
    pub(super) budget: Arc<Budget>,
}

pub(crate) struct Read<'a> {
    pub(crate) settings: &'a Arc<Settings>,
    pub(crate) cache_key: &'a [u8],
    /// How much of that comes before the command.
    pub(crate) reader_bytes: usize,
    pub(crate) keys: &'a [&'a [u8]],
    pub(crate) stripes: &'a [u32],
    pub(crate) node: &'a Arc<Node>,
    pub(crate) checks: Checks,
    /// How old its reply may be. `None` if a hit must be confirmed.
    pub(crate) staleness: Option<Duration>,
    /// False for a client that is behind, since others would wait for it.
    pub(crate) may_fill: bool,
    /// It may wait for another client's fill. One that is sent after this time is as good as its own.
    pub(crate) waits_since: Option<Instant>,
}

pub(crate) enum Decision {
    /// It may have changed a moment ago.
    Hit(Arc<Entry>),
    /// It was what Redis had at some time after the read arrived.
    Current(Arc<Entry>),
    Forward(Reason),
    Fill(Box<Filling>),
    /// The hits that were gathered have been confirmed, if they are still valid.
    Confirmed,
}

impl ReplyCache {
    pub(crate) fn new(max_bytes: usize, versions: Arc<Versions>, budget: Arc<Budget>) -> Arc<Self> {
        let size = |key: &Key, entry: &Arc<Entry>| {
            key.len() + entry.reply.as_ref().map_or(0, Bytes::len) + ENTRY_BYTES
        };
        // The last quarter is for the replies that are being filled, or still being sent.
        let table = Table::hot_only(u64::MAX, max_bytes as u64 / 4 * 3, size);
        let (subjects, heat) = (Arc::new(Subjects::new(max_bytes as u64 / 16)), Heat::new());
        let memory = Arc::new(Semaphore::new(max_bytes));
        Arc::new(Self { table, subjects, heat, memory, max_bytes, versions, budget })
    }

    pub(crate) fn capture(&self) -> Capture {
        Capture::new(&self.memory, self.max_bytes / 8)
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.max_bytes - self.memory.available_permits()
    }

    pub(crate) fn entries(&self) -> u64 {
        self.table.stats().entries
    }

    /// Counts a large reply as several reads.
    pub(crate) fn weigh(&self, id: Id, reply_bytes: usize) {
        if reply_bytes >= BYTES_PER_READ {
            self.heat.count_later(id, (reply_bytes / BYTES_PER_READ).min(MAX_WEIGHT) as u64);
        }
    }

    /// Whether its keys have neither changed nor expired, as far as Redis has told.
    pub(crate) fn is_valid(&self, entry: &Entry, stripes: &[u32]) -> bool {
        entry.reply.is_ok() && entry.suits(self.reader(stripes))
    }

    /// For a read further back in a pipeline. One caller gets none when it is time for a refresh.
    pub(crate) fn peek(&self, cache_key: &[u8], stripes: &[u32]) -> Option<Arc<Entry>> {
        let entry = self.last(cache_key).filter(|entry| self.is_valid(entry, stripes))?;
        let is_left_alone =
            Instant::now() < entry.refresh_at || entry.is_claimed.swap(true, Relaxed);
        is_left_alone.then_some(entry)
    }

    pub(super) fn last(&self, cache_key: &[u8]) -> Option<Arc<Entry>> {
        self.table.get(cache_key).map(|(entry, _)| entry)
    }

    pub(super) fn reader(&self, stripes: &[u32]) -> Reader {
        Reader { stamp: self.versions.stamp(stripes), at: Instant::now() }
    }
}

pub(super) fn answer(entry: &Arc<Entry>, waits_since: Option<Instant>) -> Decision {
    match entry.reply {
        Err(reason) => Decision::Forward(reason),
        Ok(_) if waits_since.is_some_and(|at| at < entry.start.at) => {
            Decision::Current(entry.clone())
        }
        Ok(_) => Decision::Hit(entry.clone()),
    }
}
