//! Invalidation without an index from keys to replies.
//!
//! Each key hashes to a counter, which goes up when the key is written. A *stamp* is the sum of the
//! counters of a command's keys. A reply keeps the stamp from before it was asked for, and suits only
//! a reader whose own stamp is no higher. So a write costs one increment however many replies it
//! voids, and it voids a fill that is under way too. Keys that share a counter void each other's
//! replies, which costs a read and is never wrong.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use foldhash::fast::RandomState;
use smallvec::SmallVec;

/// At 100,000 writes a second to other keys, a reply is voided about once in 2.6 s.
const COUNTERS: usize = 1 << 18;

/// Which counters some keys have.
pub(crate) type Stripes = SmallVec<[u32; 4]>;

#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    keys: u64,
    unknown_writes: u64,
}

impl Stamp {
    /// Redis itself names the keys that a script has written, but only those that it tracks.
    pub(crate) fn covers(self, reader: Self, is_tracked: bool) -> bool {
        self.keys >= reader.keys && (is_tracked || self.unknown_writes >= reader.unknown_writes)
    }
}

pub(crate) struct Versions {
    counters: Box<[AtomicU64]>,
    /// A part of every key's stamp.
    everything: AtomicU64,
    unknown_writes: AtomicU64,
    /// How many changes Redis has told of.
    pub(crate) invalidations: AtomicU64,
    hasher: RandomState,
}

impl Versions {
    pub(crate) fn new() -> Self {
        let (everything, unknown_writes, invalidations, hasher) = Default::default();
        let counters = (0..COUNTERS).map(|_| AtomicU64::new(0)).collect();
        Self { counters, everything, unknown_writes, invalidations, hasher }
    }

    pub(crate) fn stripe(&self, key: &[u8]) -> u32 {
        (self.hasher.hash_one(key) % COUNTERS as u64) as u32
    }

    pub(crate) fn stamp(&self, stripes: &[u32]) -> Stamp {
        let keys: u64 = stripes.iter().map(|&it| self.counters[it as usize].load(SeqCst)).sum();
        let unknown_writes = self.unknown_writes.load(SeqCst);
        Stamp { keys: keys + self.everything.load(SeqCst), unknown_writes }
    }

    pub(crate) fn invalidate(&self, stripe: u32) {
        self.counters[stripe as usize].fetch_add(1, SeqCst);
    }

    pub(crate) fn invalidate_untracked(&self) {
        self.unknown_writes.fetch_add(1, SeqCst);
    }

    pub(crate) fn invalidate_all(&self) {
        self.everything.fetch_add(1, SeqCst);
    }
}
