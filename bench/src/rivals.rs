//! The caches that `HotCache` is compared with, each at its defaults. A read stores the key if it misses.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;

use lru::LruCache;

pub(crate) const NAMES: [&str; 5] = ["LRU", "S3-FIFO", "quick_cache", "TinyUFO", "moka"];

/// In the order of [`NAMES`]. Each says whether a read was a hit.
pub(crate) fn all(capacity: usize) -> [Box<dyn FnMut(u64) -> bool>; NAMES.len()] {
    let mut lru = LruCache::new(NonZeroUsize::new(capacity).expect("a capacity"));
    let mut s3 = S3Fifo { capacity, ..S3Fifo::default() };
    let quick = quick_cache::sync::Cache::new(capacity);
    let ufo = tinyufo::TinyUfo::new(capacity, capacity);
    let moka = moka::sync::Cache::new(capacity as u64);
    [
        Box::new(move |key| lru.put(key, ()).is_some()),
        Box::new(move |key| s3.read(key)),
        Box::new(move |key| quick.get(&key).ok_or_else(|| quick.insert(key, ())).is_ok()),
        Box::new(move |key| ufo.get(&key).ok_or_else(|| ufo.put(key, (), 1)).is_ok()),
        Box::new(move |key| {
            // Or it would hold more than its capacity for a while.
            let store = || (moka.insert(key, ()), moka.run_pending_tasks());
            moka.get(&key).ok_or_else(store).is_ok()
        }),
    ]
}

/// As in Yang et al., SOSP 2023: a tenth is the small queue, and two hits there lead to the main one.
#[derive(Default)]
struct S3Fifo {
    capacity: usize,
    small: VecDeque<u64>,
    main: VecDeque<u64>,
    hits: HashMap<u64, u8>,
    /// When each key was last dropped from the small queue, counted in such drops.
    ghosts: HashMap<u64, usize>,
    drops: usize,
}

impl S3Fifo {
    fn read(&mut self, key: u64) -> bool {
        if let Some(hits) = self.hits.get_mut(&key) {
            *hits = (*hits + 1).min(3);
            return true;
        }
        let is_recent = |at| self.drops - at < self.capacity * 9 / 10;
        let is_ghost = self.ghosts.remove(&key).is_some_and(is_recent);
        while self.hits.len() >= self.capacity {
            self.step();
        }
        self.hits.insert(key, 0);
        if is_ghost { &mut self.main } else { &mut self.small }.push_back(key);
        false
    }

    fn step(&mut self) {
        let is_small = self.small.len() >= self.capacity.div_ceil(10);
        let key = if is_small { &mut self.small } else { &mut self.main }.pop_front();
        let key = key.expect("a full cache");
        match self.hits.remove(&key) {
            Some(hits) if hits > u8::from(is_small) => {
                self.hits.insert(key, if is_small { 0 } else { hits - 1 });
                self.main.push_back(key);
            }
            _ if is_small => {
                self.drops += 1;
                self.ghosts.insert(key, self.drops);
            }
            _ => {}
        }
    }
}
