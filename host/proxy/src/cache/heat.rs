//! Which reads are hot: by their whole command, or by their key.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use thumbup_cache::internal::{FadingTopK, Sampler, Tally};
use tokio::time::Instant;

const MAX_HOT: usize = 4_096;
const HALF_LIFE_MS: u64 = 1_000;
/// A command on a hot key is worth a fill only if it comes again.
const MIN_REPEATS: u64 = 3;

/// The hashes by which a read is counted.
#[derive(Clone, Copy)]
pub(crate) struct Id {
    pub(crate) command: u64,
    /// If other commands can read other parts of it.
    pub(crate) key: Option<u64>,
}

/// A read's count, which halves each second, and so swings between its rate and twice that.
#[derive(Clone, Copy, Default)]
pub(crate) struct Count(u64);

pub(crate) struct Heat {
    hasher: RandomState,
    start: Instant,
    sampler: Sampler<Counts>,
}

struct Sample {
    id: Id,
    reads: u64,
    at_ms: u64,
}

struct Counts {
    top: FadingTopK,
    last: Count,
}

impl Count {
    pub(crate) fn is_hot(self, min_rate: u32) -> bool {
        self.0 >= 2 * u64::from(min_rate)
    }

    /// It may be hot, with a count that has just halved.
    pub(crate) fn is_warm(self, min_rate: u32) -> bool {
        self.0 >= min_rate.into()
    }
}

impl Counts {
    fn count(&mut self, Id { command, key }: Id, reads: u64, period: u64) -> Count {
        let listed = |(is_listed, count)| if is_listed { count } else { 0 };
        let own = self.top.add_and_count(command, reads, period);
        let of_key = key.map_or(0, |key| listed(self.top.add_and_count(key, reads, period)));
        Count(listed(own).max(if own.1 >= MIN_REPEATS { of_key } else { 0 }))
    }
}

impl Tally for Counts {
    type Sample = Sample;

    fn add(&mut self, samples: &[Sample]) {
        for &Sample { id, reads, at_ms } in samples {
            let period = self.top.advance(at_ms);
            self.last = self.count(id, reads, period);
        }
    }
}

impl Heat {
    pub(super) fn new() -> Self {
        let top = FadingTopK::new(MAX_HOT, 1, HALF_LIFE_MS);
        let sampler = Sampler::new(Counts { top, last: Count::default() });
        Self { hasher: RandomState::default(), start: Instant::now(), sampler }
    }

    pub(crate) fn hash(&self, of: impl std::hash::Hash) -> u64 {
        self.hasher.hash_one(of)
    }

    pub(crate) fn count_later(&self, id: Id, reads: u64) {
        self.sampler.record(Sample { id, reads, at_ms: self.now_ms() });
    }

    /// While another thread has the detector the answer is 0: a read that is hot will come again in a moment.
    pub(super) fn count_now(&self, id: Id) -> Count {
        let counts = self.sampler.record_now(Sample { id, reads: 1, at_ms: self.now_ms() });
        counts.map(|counts| counts.last).unwrap_or_default()
    }

    pub(crate) fn count_all(&self, ids: impl Iterator<Item = Id>) -> Vec<Count> {
        let mut counts = self.sampler.lock();
        let period = counts.top.advance(self.now_ms());
        ids.map(|id| counts.count(id, 1, period)).collect()
    }

    fn now_ms(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }
}
