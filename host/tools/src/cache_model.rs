//! A cache without values or time, to count hits.

use std::num::NonZeroUsize;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use lru::LruCache;
use thumbup_core::{CachePolicy, Origin, Replacement, TopK};
use thumbup_redis::Use;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Read {
    Hit,
    Inserted,
    /// A miss that was not admitted.
    Passed,
}

enum Entries {
    Ours(Box<Ours>),
    Lru(LruCache<u32, ()>),
    TinyLfu(moka::sync::Cache<u32, (), FixedState>),
}

struct Ours {
    policy: Replacement,
    slots: HashMap<u32, u32>,
    /// The key in each slot.
    keys: HashMap<u32, u32>,
}

struct Detector {
    top: TopK,
    events: usize,
    events_per_fade: usize,
}

pub(crate) struct CacheModel {
    entries: Entries,
    /// Without one, every miss is admitted.
    detector: Option<Detector>,
}

impl CacheModel {
    pub(crate) fn lru(capacity: NonZeroUsize) -> Self {
        Self { entries: Entries::Lru(LruCache::sparse(capacity)), detector: None }
    }

    /// Every miss is inserted, though moka may then throw it out in place of an older entry.
    pub(crate) fn tiny_lfu(capacity: NonZeroUsize) -> Self {
        let cache = moka::sync::Cache::builder().max_capacity(capacity.get() as u64);
        let entries = Entries::TinyLfu(cache.build_with_hasher(FixedState::default()));
        Self { entries, detector: None }
    }

    /// As `HotCache` by default.
    pub(crate) fn library(capacity: NonZeroUsize) -> Self {
        Self::ours(Replacement::new(capacity.get() as u64, None, 0), None)
    }

    /// Admits only the keys which `top` finds hot.
    pub(crate) fn hot_only(capacity: NonZeroUsize, top: TopK, events_per_fade: usize) -> Self {
        let policy = Replacement::new(capacity.get() as u64, None, 0).hot_only();
        Self::ours(policy, Some(Detector { top, events: 0, events_per_fade }))
    }

    fn ours(policy: Replacement, detector: Option<Detector>) -> Self {
        let (slots, keys) = Default::default();
        Self { entries: Entries::Ours(Box::new(Ours { policy, slots, keys })), detector }
    }

    /// A write updates an entry in place, so only reads hit or miss. A delete takes the entry out.
    pub(crate) fn serve(&mut self, key: u32, kind: Use) -> Option<Read> {
        let hot = self.count(&key.to_le_bytes());
        if kind == Use::Delete {
            self.remove(key);
        }
        (kind == Use::Read).then(|| self.read(key, hot))
    }

    pub(crate) fn remove(&mut self, key: u32) {
        match &mut self.entries {
            Entries::Ours(ours) => {
                ours.slots.remove(&key).into_iter().for_each(|slot| ours.policy.remove(slot));
            }
            Entries::Lru(cache) => _ = cache.pop(&key),
            Entries::TinyLfu(cache) if cache.contains_key(&key) => cache.invalidate(&key),
            Entries::TinyLfu(_) => {}
        }
    }

    fn read(&mut self, key: u32, hot: bool) -> Read {
        let is_hit = match &mut self.entries {
            Entries::Ours(ours) => ours.slots.get(&key).map(|&it| ours.policy.hit(it, 1)).is_some(),
            Entries::Lru(cache) => cache.get(&key).is_some(),
            Entries::TinyLfu(cache) => cache.get(&key).is_some(),
        };
        if is_hit {
            return Read::Hit;
        }
        if !CachePolicy::default().stores(Origin::Read { hot }, false) {
            return Read::Passed;
        }
        match &mut self.entries {
            Entries::Ours(ours) => {
                let slot = ours.policy.insert(&key.to_le_bytes(), 0, 1).expect("room for one");
                ours.slots.insert(key, slot);
                ours.keys.insert(slot, key);
                while let Some(slot) = ours.policy.evict(|_| 0) {
                    ours.slots.remove(&ours.keys[&slot]);
                }
            }
            Entries::Lru(cache) => _ = cache.put(key, ()),
            Entries::TinyLfu(cache) => {
                cache.insert(key, ());
                // Or moka would hold more than its capacity for a while.
                cache.run_pending_tasks();
            }
        }
        Read::Inserted
    }

    /// Returns whether the key is hot.
    fn count(&mut self, name: &[u8]) -> bool {
        self.detector.as_mut().is_none_or(|Detector { top, events, events_per_fade }| {
            *events += 1;
            if events.is_multiple_of(*events_per_fade) {
                top.fade();
            }
            top.add(name, 1).is_ok_and(|added| added.hot)
        })
    }
}
