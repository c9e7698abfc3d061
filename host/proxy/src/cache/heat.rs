//! Which reads are hot.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use thumbup_cache::internal::{FadingTopK, Sampler, Tally};
use tokio::time::Instant;

const MAX_HOT: usize = 4_096;
const HALF_LIFE_MS: u64 = 1_000;

/// The hash by which a read is counted.
pub(crate) type Id = u64;

pub(super) struct Heat {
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
    /// Of the last sample.
    is_hot: bool,
}

impl Tally for Counts {
    type Sample = Sample;

    fn add(&mut self, samples: &[Sample]) {
        for &Sample { id, reads, at_ms } in samples {
            let period = self.top.advance(at_ms);
            self.is_hot = self.top.add(id, reads, period);
        }
    }
}

impl Heat {
    pub(super) fn new(min_rate: u32) -> Self {
        // A count that halves each second rises to twice the rate.
        let top = FadingTopK::new(MAX_HOT, (2 * u64::from(min_rate)).max(1), HALF_LIFE_MS);
        let sampler = Sampler::new(Counts { top, is_hot: false });
        Self { hasher: RandomState::default(), start: Instant::now(), sampler }
    }

    pub(super) fn id(&self, bytes: &[u8]) -> Id {
        self.hasher.hash_one(bytes)
    }

    pub(super) fn count_later(&self, id: Id, reads: u64) {
        self.sampler.record(self.sample(id, reads));
    }

    /// Counts a read, and says whether it is hot. While another thread has the detector the answer is no: one
    /// that really is hot will ask again in a moment.
    pub(super) fn count_now(&self, id: Id) -> bool {
        self.sampler.record_now(self.sample(id, 1)).is_some_and(|counts| counts.is_hot)
    }

    fn sample(&self, id: Id, reads: u64) -> Sample {
        Sample { id, reads, at_ms: self.start.elapsed().as_millis() as u64 }
    }
}
