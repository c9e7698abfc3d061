//! Plays a trace through caches of one capacity.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::ensure;
use foldhash::HashMap;
use indicatif::ProgressBar;
use serde::Serialize;
use thumbup_core::{Config, TopK};
use thumbup_redis::Use;
use xxhash_rust::xxh3::xxh3_128;

use crate::cache_model::{CacheModel, Read};
use crate::formats::Batch;

/// The optimum needs the whole trace: 9 bytes for each event, and about 50 for each key.
const MAX_EVENTS: usize = 100_000_000;
/// The host's defaults for 1,000 entries at 1,000 events a second, scaled to the capacity.
const EVENTS_PER_FADE_AND_ENTRY: usize = 20;
const MIN_COUNT: u64 = 3;
/// A log has its lines in the order in which the requests ended, and may give when they began.
const MAX_DISORDER_MS: i64 = 15 * 60_000;
const PROGRESS_STEP: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Trace {
    /// Each event's key, as its number.
    events: Vec<u32>,
    kinds: Vec<Use>,
    numbers: HashMap<u128, u32>,
    writes_invalidate: bool,
    ttl_ms: Option<i64>,
    /// With a lifetime: each event's Unix milliseconds, which never fall.
    times: Vec<i64>,
    /// In a capture of Redis: what the proxy would do with each read.
    proxied: Vec<Read>,
}

#[derive(Default, Serialize)]
pub(crate) struct Score {
    pub(crate) name: &'static str,
    pub(crate) hit_ratio: f64,
    pub(crate) backend_reads: u64,
    pub(crate) insertions: u64,
}

impl Trace {
    pub(crate) const POLICIES: usize = 5;

    pub(crate) fn new(writes_invalidate: bool, ttl: Option<Duration>) -> Self {
        Self { writes_invalidate, ttl_ms: ttl.map(|ttl| ttl.as_millis() as i64), ..Self::default() }
    }

    pub(crate) fn extend(&mut self, batch: &Batch) -> anyhow::Result<()> {
        self.proxied.extend(&batch.proxied);
        for event in batch.events() {
            let next = self.numbers.len() as u32;
            let number = *self.numbers.entry(xxh3_128(event.key)).or_insert(next);
            self.events.push(number);
            let invalidates = self.writes_invalidate && event.kind == Use::Write;
            self.kinds.push(if invalidates { Use::Delete } else { event.kind });
            if self.ttl_ms.is_some() {
                let latest = self.times.last().map_or(event.unix_ms, |it| event.unix_ms.max(*it));
                ensure!(
                    latest - event.unix_ms <= MAX_DISORDER_MS,
                    "the trace goes back in time; --ttl needs the oldest file first, as from ls -rt"
                );
                self.times.push(latest);
            }
        }
        ensure!(self.events.len() <= MAX_EVENTS, "a trace may have 100 million events");
        Ok(())
    }

    pub(crate) fn events(&self) -> u64 {
        self.events.len() as u64
    }

    pub(crate) fn reads(&self) -> u64 {
        self.kinds.iter().filter(|&&kind| kind == Use::Read).count() as u64
    }

    pub(crate) fn keys(&self) -> u64 {
        self.numbers.len() as u64
    }

    /// Hot-only, LRU, TinyLFU, the optimum and the library's default. `progress` counts the events that each has played.
    pub(crate) fn scores(&self, capacity: NonZeroUsize, progress: &ProgressBar) -> Vec<Score> {
        let policies: [_; Self::POLICIES] =
            [Self::ours, Self::lru, Self::tiny_lfu, Self::optimum, Self::library];
        std::thread::scope(|scope| {
            let plays =
                policies.map(|policy| scope.spawn(move || policy(self, capacity, progress)));
            plays.map(|play| play.join().expect("a policy does not panic")).into()
        })
    }

    /// `serve` is given each event's place in the trace, its key and its kind, and answers reads.
    fn play(
        &self,
        name: &'static str,
        progress: &ProgressBar,
        mut serve: impl FnMut(usize, u32, Use) -> Option<Read>,
    ) -> Score {
        let (mut score, mut hits) = (Score { name, ..Score::default() }, 0);
        for (at, (&key, &kind)) in self.events.iter().zip(&self.kinds).enumerate() {
            if let Some(read) = serve(at, key, kind) {
                hits += u64::from(read == Read::Hit);
                score.backend_reads += u64::from(read != Read::Hit);
                score.insertions += u64::from(read == Read::Inserted);
            }
            if at % PROGRESS_STEP == 0 {
                progress.inc(PROGRESS_STEP as u64);
            }
        }
        Score { hit_ratio: hits as f64 / (hits + score.backend_reads).max(1) as f64, ..score }
    }

    fn ours(&self, capacity: NonZeroUsize, progress: &ProgressBar) -> Score {
        if !self.proxied.is_empty() {
            let mut reads = self.proxied.iter().copied();
            let next = |_, _, kind| (kind == Use::Read).then(|| reads.next()).flatten();
            return self.play("thumbup", progress, next);
        }
        let config = Config::new(capacity.get().min(Config::MAX_K)).min_count(MIN_COUNT);
        let width = (2 * capacity.get()).next_power_of_two().clamp(2_048, 1 << 20);
        let top = TopK::new(config.width(width)).expect("within the limits");
        let period = EVENTS_PER_FADE_AND_ENTRY * capacity.get().max(1_000);
        self.play_model("thumbup", CacheModel::hot_only(capacity, top, period), progress)
    }

    fn library(&self, capacity: NonZeroUsize, progress: &ProgressBar) -> Score {
        self.play_model("library", CacheModel::library(capacity), progress)
    }

    fn lru(&self, capacity: NonZeroUsize, progress: &ProgressBar) -> Score {
        self.play_model("lru", CacheModel::lru(capacity), progress)
    }

    fn tiny_lfu(&self, capacity: NonZeroUsize, progress: &ProgressBar) -> Score {
        self.play_model("tinylfu", CacheModel::tiny_lfu(capacity), progress)
    }

    fn play_model(
        &self,
        name: &'static str,
        mut cache: CacheModel,
        progress: &ProgressBar,
    ) -> Score {
        let mut stored = self.stored_at();
        self.play(name, progress, |at, key, kind| {
            if self.has_expired(&stored, key, at) {
                cache.remove(key);
            }
            let read = cache.serve(key, kind);
            if let (Some(Read::Inserted), Some(place)) = (read, stored.get_mut(key as usize)) {
                *place = at as u32;
            }
            read
        })
    }

    /// For each key, the event at which it was last stored. It is empty if nothing expires.
    fn stored_at(&self) -> Vec<u32> {
        vec![0; self.ttl_ms.map_or(0, |_| self.numbers.len())]
    }

    fn has_expired(&self, stored: &[u32], key: u32, at: usize) -> bool {
        let age = || self.times[at] - self.times[stored[key as usize] as usize];
        self.ttl_ms.is_some_and(|ttl_ms| age() >= ttl_ms)
    }

    /// Belady's: it keeps the keys that are read again soonest, and may pass a key by.
    fn optimum(&self, capacity: NonZeroUsize, progress: &ProgressBar) -> Score {
        const NEVER: u32 = u32::MAX;
        let mut next = vec![NEVER; self.events.len()];
        let mut later = vec![NEVER; self.numbers.len()];
        for (at, (&key, kind)) in self.events.iter().zip(&self.kinds).enumerate().rev() {
            match kind {
                Use::Read => next[at] = std::mem::replace(&mut later[key as usize], at as u32),
                Use::Delete => later[key as usize] = NEVER,
                Use::Write => {}
            }
        }
        // Each cached key, as the place of its next read.
        let (mut cache, mut stored) = (BTreeSet::new(), self.stored_at());
        self.play("optimum", progress, |at, key, kind| {
            let is_hit = cache.remove(&(at as u32));
            if let (Use::Read, false, Some(place)) = (kind, is_hit, stored.get_mut(key as usize)) {
                *place = at as u32;
            }
            let is_kept = next[at] != NEVER
                && !self.has_expired(&stored, key, next[at] as usize)
                && cache.insert(next[at])
                && (cache.len() <= capacity.get() || cache.pop_last() != Some(next[at]));
            (kind == Use::Read).then_some(match (is_hit, is_kept) {
                (true, _) => Read::Hit,
                (false, true) => Read::Inserted,
                (false, false) => Read::Passed,
            })
        })
    }
}
