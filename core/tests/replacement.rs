//! What a full cache keeps.

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;
use thumbup_core::Replacement;

const ENTRIES: u64 = 200;

struct Cache {
    policy: Replacement,
    slots: HashMap<u64, u32>,
    held: HashMap<u32, (u64, u64)>,
}

impl Cache {
    fn new(policy: Replacement) -> Self {
        Self { policy, slots: HashMap::new(), held: HashMap::new() }
    }

    fn read(&mut self, key: u64, bytes: u64) -> bool {
        if let Some(&slot) = self.slots.get(&key) {
            self.policy.hit(slot, 1);
            return true;
        }
        if let Some(slot) = self.policy.insert(&key.to_le_bytes(), bytes, 1) {
            self.slots.insert(key, slot);
            assert!(self.held.insert(slot, (key, bytes)).is_none());
        }
        self.trim();
        false
    }

    fn trim(&mut self) {
        while let Some(slot) = self.policy.evict(|_| 0) {
            self.slots.remove(&self.held.remove(&slot).unwrap().0);
        }
    }

    fn hit_ratio(&mut self, keys: impl Iterator<Item = u64>) -> f64 {
        keys.take(40_000).filter(|&key| self.read(key, 0)).count() as f64 / 40_000.0
    }
}

fn cache() -> Cache {
    Cache::new(Replacement::new(ENTRIES, None, 1))
}

/// Each key is read a few times within a cache's worth of new keys, and never again.
fn recent(first: u64) -> impl Iterator<Item = u64> {
    let mut rng = Rng::with_seed(first);
    (0..).map(move |at| first + at / 5 + ENTRIES - (rng.f64().powi(2) * ENTRIES as f64) as u64)
}

fn of_lru(keys: impl Iterator<Item = u64>) -> f64 {
    let mut order = VecDeque::new();
    let hits = keys.take(40_000).filter(|key| {
        let held = order.iter().position(|it| it == key).and_then(|at| order.remove(at));
        order.push_front(*key);
        order.truncate(ENTRIES as usize);
        held.is_some()
    });
    hits.count() as f64 / 40_000.0
}

#[test]
fn it_follows_a_load_from_recency_to_a_loop_and_back() {
    let mut cache = cache();
    for round in 1..=3 {
        let (ours, lru) = (cache.hit_ratio(recent(round << 32)), of_lru(recent(round << 32)));
        assert!(ours > lru - 0.03, "round {round}: {ours} against {lru}");
        // No cache can hit more than 0.8 of these, and LRU hits none.
        let ours = cache.hit_ratio((0..250).cycle());
        assert!(ours > 0.75, "round {round}: {ours}");
    }
}

#[test]
fn a_loop_just_larger_than_the_cache_mostly_hits() {
    assert!(cache().hit_ratio((0..210).cycle()) > 0.93);
}

#[test]
fn no_scan_is_long_enough_to_evict_the_top_keys() {
    let (mut cache, mut rng) = (cache(), Rng::with_seed(1));
    cache.hit_ratio(std::iter::repeat_with(|| 20_000_f64.powf(rng.f64()) as u64));
    assert!((1 << 32..).take(200_000).all(|key| !cache.read(key, 0)));
    assert!((1..=20).all(|key| cache.read(key, 0)));
}

#[test]
fn nor_does_one_after_the_window_has_grown_or_one_that_reads_each_key_twice() {
    for (has_grown, reads) in [(true, 1), (false, 2)] {
        let mut cache = cache();
        if has_grown {
            cache.hit_ratio(recent(1 << 40));
        }
        cache.hit_ratio((0..20).cycle());
        cache.hit_ratio((0..).map(|at| (1 << 32) + at / reads));
        assert!((0..20).all(|key| cache.read(key, 0)), "{reads} reads");
    }
}

#[test]
fn the_window_grows_for_keys_that_all_come_back_long_after_it() {
    assert!(cache().hit_ratio((100..).flat_map(|key| [key, key - 40])) > 0.48);
}

#[test]
fn the_limits_hold_and_are_used_whatever_is_done() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (entries, bytes) = (rng.u64(..30), rng.u64(..20_000));
        let policy = Replacement::new(entries, Some(bytes), seed);
        let mut cache = Cache::new(if rng.bool() { policy.hot_only() } else { policy });
        let least = (bytes / entries.max(1)).max(256);
        for _ in 0..1_000 {
            let (key, size) = (rng.u64(..60), rng.u64(..25_000) >> rng.u32(..8));
            let (before, has_room) = (cache.held.len(), cache.policy.room() > 0);
            match (rng.u8(..8), cache.slots.get(&key).copied()) {
                (0, Some(slot)) => {
                    cache.policy.remove(slot);
                    cache.slots.remove(&cache.held.remove(&slot).unwrap().0);
                }
                (1, Some(slot)) if cache.policy.resize(slot, size) => {
                    cache.held.insert(slot, (key, size));
                    cache.trim();
                }
                _ if !cache.read(key, size) && has_room && size <= least => {
                    assert_eq!(cache.held.len(), before + 1, "seed {seed}");
                }
                _ => {}
            }
            let used: u64 = cache.held.values().map(|it| it.1.max(256)).sum();
            assert!(used <= bytes && cache.held.len() as u64 <= entries, "seed {seed}");
        }
    }
}

#[test]
fn an_eviction_ends_though_every_entry_is_hit_all_the_while() {
    let mut policy = Replacement::new(10_000, None, 1);
    for key in 0..=10_000_u32 {
        policy.insert(&key.to_le_bytes(), 0, 1);
    }
    let mut asked = 0;
    let take_hits = |_| {
        asked += 1;
        1
    };
    assert!(policy.evict(take_hits).is_some());
    assert!(asked < 11_000, "{asked}");
}
