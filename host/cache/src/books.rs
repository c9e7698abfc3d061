//! What is kept for all shards together: the policy and the hot list.

use std::sync::atomic::AtomicU64;

use smallvec::SmallVec;
use thumbup_core::Replacement;

use crate::hot_list::HotList;
use crate::shard::{Entry, Shard, Stored};

/// Values that have left. They are dropped once no lock is held, since that can take any time.
pub(crate) type Gone<V> = SmallVec<[V; 2]>;

pub(crate) struct Books<K> {
    pub(crate) policy: Replacement,
    /// Of the key in each slot.
    pub(crate) hashes: Vec<u64>,
    pub(crate) hot: Option<HotList<K>>,
}

impl<K> Books<K> {
    /// Counts reads that missed at this time, and says whether their key is hot.
    pub(crate) fn count_misses(&mut self, hash: u64, reads: u32, at_ms: u64) -> bool {
        self.hot.as_mut().is_some_and(|HotList { counts, .. }| {
            let period = counts.advance(at_ms);
            counts.add(hash, reads.into(), period)
        })
    }

    /// Counts the reads of a load that gave no value.
    pub(crate) fn count_without_value(&mut self, hash: u64, key: K, reads: u32, at_ms: u64) {
        if self.count_misses(hash, reads, at_ms) {
            self.remember(hash, key);
        }
    }

    /// For a hot key that gets no entry.
    pub(crate) fn remember(&mut self, hash: u64, key: K) {
        if let Some(hot) = &mut self.hot {
            hot.remember(hash, key);
        }
    }

    /// Tells the policy and the hot list of an entry's hits, and says whether its key is hot.
    pub(crate) fn collect<V>(&mut self, entry: &Entry<K, V>, period: u64) -> bool {
        let hits = entry.take_hits();
        self.policy.hit(entry.slot, hits.try_into().unwrap_or(u32::MAX));
        self.hot.as_mut().is_some_and(|hot| hot.counts.add(entry.hash, hits, period))
    }

    /// Gives the value back if it could never fit.
    pub(crate) fn add<V>(
        &mut self,
        shard: &mut Shard<K, V>,
        (hash, key): (u64, K),
        (stored, bytes): (Stored<V>, u64),
        reads: u32,
    ) -> Option<V> {
        let Some(slot) = self.policy.insert(&hash.to_le_bytes(), bytes, reads) else {
            return Some(stored.value);
        };
        self.hashes.resize(self.hashes.len().max(slot as usize + 1), 0);
        self.hashes[slot as usize] = hash;
        let entry = Entry { key, hash, slot, hits: AtomicU64::new(0), stored };
        shard.entries.insert_unique(hash, entry, |entry| entry.hash);
        None
    }

    /// For an entry that has been taken out of its shard, though the policy did not evict it.
    pub(crate) fn remove<V>(&mut self, entry: Entry<K, V>, period: u64) -> V {
        let is_hot = self.collect(&entry, period);
        self.policy.remove(entry.slot);
        if is_hot {
            self.remember(entry.hash, entry.key);
        }
        entry.stored.value
    }
}
