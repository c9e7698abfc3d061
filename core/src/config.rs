use crate::bucket::{Bucket, LANES};
use crate::ledger::Ledger;
use crate::{Error, bounds};

/// What a detector takes besides its table and its ledger.
pub(crate) const FIXED_BYTES: usize = 1280;

/// The settings of a [`TopK`](crate::TopK), checked by [`TopK::new`](crate::TopK::new).
///
/// ```
/// use thumbup_core::{Config, TopK};
///
/// // By shape,
/// TopK::new(Config::new(100).width(100_000).depth(5).decay(0.92).min_count(10))?;
/// // or by budget.
/// let top = TopK::new(Config::new(100).memory(64 * 1024))?;
/// assert!(top.memory_bytes() <= 64 * 1024);
/// # Ok::<(), thumbup_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq)]
#[must_use]
pub struct Config {
    pub(crate) k: usize,
    size: Size,
    pub(crate) depth: usize,
    pub(crate) decay: f64,
    pub(crate) min_count: u64,
    pub(crate) seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Size {
    Buckets(usize),
    Bytes(usize),
}

impl Config {
    /// The longest list: 16,000 keys.
    pub const MAX_K: usize = bounds::MAX_K;
    /// The most buckets: 2^24, a table of 512 MiB.
    pub const MAX_WIDTH: usize = bounds::MAX_WIDTH;
    /// The most cells in a bucket.
    pub const MAX_DEPTH: usize = LANES;

    /// Settings for finding the `k` most frequent keys: 8 buckets for each of them but at least
    /// 1,024, depth 8, decay 0.85, minimum count 1 and seed 0.
    pub fn new(k: usize) -> Self {
        let size = Size::Buckets(k.saturating_mul(8).max(1024));
        Self { k, size, depth: LANES, decay: 0.85, min_count: 1, seed: 0 }
    }

    /// Sets the number of buckets, of 32 bytes each, in place of [`memory`](Self::memory).
    pub fn width(self, buckets: usize) -> Self {
        Self { size: Size::Buckets(buckets), ..self }
    }

    /// Takes as many buckets as keep the whole detector within `bytes`, in place of
    /// [`width`](Self::width). The text of the listed keys comes on top.
    pub fn memory(self, bytes: usize) -> Self {
        Self { size: Size::Bytes(bytes), ..self }
    }

    /// Sets how many cells of each bucket are used. Fewer than 8 save neither time nor memory.
    pub fn depth(self, cells: usize) -> Self {
        Self { depth: cells, ..self }
    }

    /// Sets how fast a cell becomes safe as its count grows: the chance that a rival wears it down
    /// is proportional to `decay` to the power of the count, but does not fall below 1/8 of its full
    /// value. It is between 0 and 1. A lower one protects new cells sooner, which suits a crowded table.
    pub fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    /// Sets the count from which a key in the top K is hot, and listed. 0 means 1.
    pub fn min_count(self, count: u64) -> Self {
        Self { min_count: count.max(1), ..self }
    }

    /// Sets the hash seed. Use a random and secret one where strangers choose the keys.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Checks every setting, and returns the width.
    pub(crate) fn validate(&self) -> Result<usize, Error> {
        if !(1..=Self::MAX_K).contains(&self.k) {
            return Err(Error::K(self.k));
        }
        if !(1..=Self::MAX_DEPTH).contains(&self.depth) {
            return Err(Error::Depth(self.depth));
        }
        if !(self.decay > 0.0 && self.decay < 1.0) {
            return Err(Error::Decay(self.decay));
        }
        match self.size {
            Size::Buckets(width @ 1..=Self::MAX_WIDTH) => Ok(width),
            Size::Buckets(width) => Err(Error::Width(width)),
            Size::Bytes(bytes) => {
                let (min, max) = (memory_bytes(self.k, 1), memory_bytes(self.k, Self::MAX_WIDTH));
                if !(min..=max).contains(&bytes) {
                    return Err(Error::Memory { bytes, min, max });
                }
                Ok(1 + (bytes - min) / size_of::<Bucket>())
            }
        }
    }
}

/// Leaves out the seed, which may be a secret.
impl core::fmt::Debug for Config {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Config")
            .field("k", &self.k)
            .field("size", &self.size)
            .field("depth", &self.depth)
            .field("decay", &self.decay)
            .field("min_count", &self.min_count)
            .finish_non_exhaustive()
    }
}

/// The size of a detector without the text of its keys. It must not depend on the platform, or one
/// budget would give shapes that cannot be merged.
pub(crate) fn memory_bytes(k: usize, width: usize) -> usize {
    FIXED_BYTES + Ledger::memory_bytes(k) + width * size_of::<Bucket>()
}
