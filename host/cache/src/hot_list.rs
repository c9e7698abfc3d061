//! Finds the hot ones among keys of any type, and fades their counts without a task.

use foldhash::HashMap;
use thumbup_core::{Config, TopK};

/// A detector of hashes, whose counts halve at the end of each *period*.
pub struct FadingTopK {
    top: TopK,
    half_life_ms: u64,
    period: u64,
}

impl FadingTopK {
    /// `k` is taken as the nearest that a detector can have.
    pub fn new(k: usize, min_count: u64, half_life_ms: u64) -> Self {
        let config = Config::new(k.clamp(1, Config::MAX_K)).min_count(min_count);
        let top = TopK::new(config.seed(fastrand::u64(..))).expect("a valid shape");
        Self { top, half_life_ms: half_life_ms.max(1), period: 0 }
    }

    /// Fades the counts as far as is due, and gives the period that this time lies in.
    pub fn advance(&mut self, time_ms: u64) -> u64 {
        if time_ms >= self.period_end_ms() {
            // As many halvings as the total has bits leave nothing.
            let bits = u64::BITS - self.top.total().leading_zeros();
            let periods = time_ms / self.half_life_ms - self.period;
            (0..periods.min(bits.into())).for_each(|_| self.top.fade());
            self.period += periods;
        }
        let is_present = time_ms >= self.period * self.half_life_ms;
        if is_present { self.period } else { time_ms / self.half_life_ms }
    }

    /// Counts reads that were made in this period or an earlier one, and says whether the key is hot.
    pub(crate) fn add(&mut self, hash: u64, reads: u64, period: u64) -> bool {
        self.add_and_count(hash, reads, period).0
    }

    /// The same, and gives the key's count if the reads have added to it.
    pub fn add_and_count(&mut self, hash: u64, reads: u64, period: u64) -> (bool, u64) {
        let id = hash.to_le_bytes();
        match reads.unbounded_shr((self.period - period).min(64) as u32) {
            0 => (self.top.is_hot(&id), 0),
            reads => self.top.add(&id, reads).map(|it| (it.hot, it.estimate)).expect("a short key"),
        }
    }

    pub(crate) fn period(&self) -> u64 {
        self.period
    }

    pub(crate) fn period_end_ms(&self) -> u64 {
        (self.period + 1).saturating_mul(self.half_life_ms)
    }
}

pub(crate) struct HotList<K> {
    pub(crate) counts: FadingTopK,
    /// The hot keys that may have no entry. The entries name the others.
    keys: HashMap<u64, K>,
}

impl<K> HotList<K> {
    pub(crate) fn new(counts: FadingTopK) -> Self {
        Self { counts, keys: HashMap::default() }
    }

    pub(crate) fn remember(&mut self, hash: u64, key: K) {
        let top = &self.counts.top;
        if self.keys.len() >= 2 * top.k() {
            self.keys.retain(|hash, _| top.is_hot(&hash.to_le_bytes()));
        }
        self.keys.insert(hash, key);
    }
}

impl<K: Clone> HotList<K> {
    /// Hottest first. `cached` finds the key of the entry with a hash.
    pub(crate) fn list(&self, cached: impl Fn(u64) -> Option<K>) -> Vec<(K, u64)> {
        let named = self.counts.top.list().into_iter().filter_map(|item| {
            let hash = u64::from_le_bytes(item.key.try_into().ok()?);
            Some((self.keys.get(&hash).cloned().or_else(|| cached(hash))?, item.count))
        });
        named.collect()
    }
}
