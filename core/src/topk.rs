//! The detector: HeavyKeeper (Gong et al., USENIX ATC 2018) in front of an exact ledger.
//!
//! A key is hashed once. If the ledger holds that hash, its exact count goes up. Otherwise the key
//! has one bucket of up to eight cells, each a 16-bit fingerprint and a 15-bit count. It raises its
//! own cell, or may wear down the weakest, and takes that cell over at zero. A cell that outgrows
//! the ledger's lowest entry changes places with it.
//!
//! | The paper | Here | Why |
//! |---|---|---|
//! | One cell in each of several rows | One bucket | One hash and one cache line; the bucket is two 128-bit vectors |
//! | Every cell that a key meets decays | Only the weakest | The other seven count exactly |
//! | Top keys stay in cells | They move to the ledger | Their counts never decay, overflow or mix with a key of the same fingerprint |
//! | The chance of decay tends to 0 | It stops at 1/8 | Old keys cannot hold a bucket for good |
//! | Every add may decay a cell | One in three may | A newcomer stays long enough to be seen again, and two adds in three do less work |
//! | Every add weighs 1 | A weight `w` decays a cell by `w`, with the chance for a count of `count / w`. A weight above the count always wins | An add takes the same time whatever its weight, and the unit does not matter |
//!
//! The weak cases are listed on [`TopK`], where its users see them.

use alloc::vec::Vec;
use core::fmt;

use crate::hash::Hasher;
use crate::ledger::{Entry, Ledger};
use crate::outcome::{Outcome, Place};
use crate::sampler::Sampler;
use crate::simd::{Limits, add_one, prefetch};
use crate::table::Table;
use crate::{Config, Error, bounds, config, decay};

/// Finds the `k` keys with the highest counts in a stream, in a fixed amount of memory.
///
/// ```
/// use thumbup_core::{Config, TopK};
///
/// let mut top = TopK::new(Config::new(1).min_count(10))?;
/// assert!(!top.add(b"a", 9)?.hot);
/// assert!(top.add(b"a", 1)?.hot);
///
/// let added = top.add(b"b", 1_000_000_000)?;
/// assert_eq!((added.estimate, added.expelled), (1_000_000_000, Some(&b"a"[..])));
///
/// top.fade();
/// assert_eq!((top.estimate(b"a"), top.total()), (5, 500_000_005));
/// # Ok::<(), thumbup_core::Error>(())
/// ```
///
/// # Accuracy
///
/// The top `k` keys and as many runners-up, at least 16, are in a *ledger*. A key is counted exactly
/// from the moment that it enters. Any other key needs a *cell* in its bucket. A cell counts exactly
/// up to 16,384, and up to 2^29 if its weights are at most 64 and it can take a second cell. Other
/// large counts are rounded at random, in steps of up to 0.4%.
///
/// - **Flat streams in a small table.** A bucket has room for four keys with counts past 16,384. With
///   more, some lose their counts or have them rounded. A rounded count can drift by several percent.
/// - **Near ties.** If the keys around rank `k` differ by a hit or two, the wrong ones can be listed.
/// - **Rare keys in a crowded table.** Hits from before a key wins a cell are lost. In a bucket full of
///   established keys, a new key keeps a cell only if it gets about a seventh as many hits as the other
///   keys without one. [`fade`](Self::fade) or more buckets make room.
/// - **Shared fingerprints.** In a full table, one key in 8,000 shares its cell with another. In a flat
///   stream, it can then be listed with the other's count.
/// - **Equal hashes.** Two keys with the same 63-bit hash are one key. Whoever knows the
///   [seed](Config::seed) can make such pairs.
#[derive(Clone)]
pub struct TopK {
    pub(crate) config: Config,
    hasher: Hasher,
    pub(crate) table: Table,
    pub(crate) ledger: Ledger,
    pub(crate) sampler: Sampler,
    pub(crate) limits: Limits,
}

const _: () = assert!(size_of::<TopK>() <= config::FIXED_BYTES);

/// What one [`TopK::add`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Added<'a> {
    /// The key's count now, or 0 if it found no cell.
    pub estimate: u64,
    /// Whether the key is in the top K with at least the minimum count.
    pub hot: bool,
    /// The hot key that it pushed out of the top K.
    pub expelled: Option<&'a [u8]>,
}

/// A hot key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Item<'a> {
    /// The key as it was added.
    pub key: &'a [u8],
    /// Its estimated count.
    pub count: u64,
}

impl TopK {
    /// The longest key: 8,192 bytes.
    pub const MAX_KEY_BYTES: usize = bounds::MAX_KEY_BYTES;

    /// Makes an empty detector.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(config: Config) -> Result<Self, Error> {
        let width = config.validate()?;
        let (ledger, table) =
            (Ledger::new(config.k), Table::new(width, config.depth, config.decay));
        Ok(Self {
            config: config.width(width),
            hasher: Hasher::new(config.seed),
            limits: Limits::new(&ledger, &table),
            table,
            ledger,
            sampler: Sampler::default(),
        })
    }

    /// Counts a key `weight` times, at a cost that does not depend on the weight. Counts stop at
    /// `u64::MAX`. It allocates only to hold the text of a key that enters the top K.
    ///
    /// # Errors
    /// If the key is longer than [`MAX_KEY_BYTES`](Self::MAX_KEY_BYTES).
    #[inline(always)]
    pub fn add(&mut self, key: &[u8], weight: u64) -> Result<Added<'_>, Error> {
        check_length(key)?;
        let hash = self.hash(key);
        let Outcome { estimate, place } = self.add_hashed(key, hash, weight);
        Ok(Added {
            estimate,
            hot: (place != Place::Unlisted) & (estimate >= self.config.min_count),
            expelled: (place == Place::ExpelledAnother).then(|| self.ledger.expelled()),
        })
    }

    /// Counts each key once, with the same result as [`add`](Self::add) for each in turn. It
    /// is faster, because it hashes a few keys ahead and fetches their buckets early.
    ///
    /// ```
    /// # use thumbup_core::{Config, TopK};
    /// let mut top = TopK::new(Config::new(1))?;
    /// top.add_all(&["to", "be", "or", "not", "to"])?;
    /// assert_eq!(top.list()[0].key, b"to");
    /// # Ok::<(), thumbup_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// At the first key that is too long. The keys before it have been counted.
    pub fn add_all<K: AsRef<[u8]>>(&mut self, keys: &[K]) -> Result<(), Error> {
        /// Up to here the table stays in the processor's nearest caches.
        const NEAR_BUCKETS: usize = 2_048;
        if self.width() > NEAR_BUCKETS {
            self.add_ahead::<K, true>(keys)
        } else {
            self.add_ahead::<K, false>(keys)
        }
    }

    fn add_ahead<K: AsRef<[u8]>, const FETCH: bool>(&mut self, keys: &[K]) -> Result<(), Error> {
        const AHEAD: usize = 8;
        let mut hashes = [0; AHEAD];
        for (hash, key) in hashes.iter_mut().zip(keys) {
            *hash = self.hash(key.as_ref());
        }
        for (index, key) in keys.iter().enumerate() {
            let hash = hashes[index % AHEAD];
            if let Some(later) = keys.get(index + AHEAD) {
                let later = self.hash(later.as_ref());
                hashes[index % AHEAD] = later;
                if FETCH {
                    prefetch(&self.table.buckets[self.table.index(later)]);
                }
            }
            check_length(key.as_ref())?;
            self.add_hashed(key.as_ref(), hash, 1);
        }
        Ok(())
    }

    /// The hot keys: the highest count first, and equal counts in the order of their bytes.
    #[must_use]
    pub fn list(&self) -> Vec<Item<'_>> {
        let hot = self.ledger.iter().filter(|(entry, _)| entry.count >= self.config.min_count);
        let mut list: Vec<_> =
            hot.filter_map(|(entry, key)| Some(Item { key: key?, count: entry.count })).collect();
        list.sort_unstable_by(|a, b| b.count.cmp(&a.count).then(a.key.cmp(b.key)));
        list
    }

    /// The estimated count of any key, hot or not. It is 0 for a key that holds no cell.
    #[must_use]
    pub fn estimate(&self, key: &[u8]) -> u64 {
        let hash = self.hash(key);
        match self.ledger.find(hash) {
            Some(slot) => self.ledger.count(slot),
            None => self.table.count(hash),
        }
    }

    /// Whether [`list`](Self::list) has this key.
    #[must_use]
    pub fn is_hot(&self, key: &[u8]) -> bool {
        self.ledger.find(self.hash(key)).is_some_and(|slot| {
            slot < self.config.k && self.ledger.count(slot) >= self.config.min_count
        })
    }

    /// The sum of all weights, halved by each [`fade`](Self::fade).
    #[must_use]
    pub fn total(&self) -> u64 {
        self.sampler.total
    }

    /// Halves every count and the total, rounding down. Call it on a timer to favour recent keys.
    ///
    /// Also call it before the [total](Self::total) reaches `u64::MAX`. The total drives the random
    /// draws, so cells count poorly once it stops rising.
    pub fn fade(&mut self) {
        self.table.halve();
        self.ledger.halve();
        self.sampler.total /= 2;
        self.sampler.next_sample = 0;
        self.limits.update(&self.ledger, &self.table);
    }

    /// Forgets a key: its count, and its text if it is listed. The total stays as it is. A runner-up
    /// takes its place in the list with its next add.
    ///
    /// ```
    /// # use thumbup_core::{Config, TopK};
    /// let mut top = TopK::new(Config::new(1))?;
    /// top.add_all(&["a", "a", "a", "a", "b", "b"])?;
    /// top.remove(b"a");
    /// assert_eq!((top.estimate(b"a"), top.list().len()), (0, 0));
    /// assert!(top.add(b"b", 1)?.hot);
    /// # Ok::<(), thumbup_core::Error>(())
    /// ```
    pub fn remove(&mut self, key: &[u8]) {
        let hash = self.hash(key);
        match self.ledger.find(hash) {
            Some(slot) => self.ledger.vacate(slot),
            None => _ = self.table.remove(hash),
        }
        self.limits.update(&self.ledger, &self.table);
    }

    /// The settings, with which [`new`](Self::new) makes a detector that can be merged into this.
    pub fn config(&self) -> Config {
        self.config
    }

    /// The bytes that the detector takes, without the text of the listed keys.
    #[must_use]
    pub fn memory_bytes(&self) -> usize {
        config::memory_bytes(self.config.k, self.table.buckets.len())
    }

    #[inline(always)]
    pub(crate) fn hash(&self, key: &[u8]) -> u64 {
        self.hasher.hash(key)
    }

    #[inline(always)]
    fn add_hashed(&mut self, key: &[u8], hash: u64, weight: u64) -> Outcome {
        let Self { config, table, ledger, sampler, limits, .. } = self;
        if weight == 1
            && let Some(outcome) = add_one(table, ledger, sampler, limits, config.k, hash)
        {
            return outcome;
        }
        self.add_plain(key, hash, weight)
    }

    /// The whole algorithm. The vector code is a short cut through its commonest cases.
    #[inline(never)]
    fn add_plain(&mut self, key: &[u8], hash: u64, weight: u64) -> Outcome {
        let random = self.sampler.random(hash);
        let is_sampled = if weight == 1 {
            self.sampler.tick(&self.table.decay, random)
        } else {
            self.sampler.total = self.sampler.total.saturating_add(weight);
            decay::draws_sample(random)
        };
        let slot = match self.ledger.find(hash) {
            Some(slot) => {
                self.ledger.raise(slot, weight);
                Some(slot)
            }
            None if weight == 0 => None,
            None => self.admit(hash, weight),
        };
        let outcome = match slot {
            Some(slot) => self.rank(slot, key),
            None if weight == 0 => {
                Outcome { estimate: self.table.count(hash), place: Place::Unlisted }
            }
            None => Outcome {
                estimate: self.table.add(hash, weight, is_sampled, random),
                place: Place::Unlisted,
            },
        };
        self.limits.update(&self.ledger, &self.table);
        outcome
    }

    /// Moves a key from its bucket to the ledger, if with this weight it outweighs an entry there.
    fn admit(&mut self, hash: u64, weight: u64) -> Option<usize> {
        let count = self.table.count(hash).saturating_add(weight);
        let (slot, old) = self.ledger.admit(Entry { hash, count })?;
        // The two are about level, so the one that falls is counted as finely as its rival was.
        let precision = self.table.precision(hash, weight);
        self.table.remove(hash);
        self.table.offer(old.hash, old.count, precision);
        Some(slot)
    }

    fn rank(&mut self, slot: usize, key: &[u8]) -> Outcome {
        let estimate = self.ledger.count(slot);
        let place = if slot < self.config.k {
            Place::Listed
        } else {
            match self.ledger.promote(slot, key) {
                Some(count) if count >= self.config.min_count => Place::ExpelledAnother,
                Some(_) => Place::Listed,
                None => Place::Unlisted,
            }
        };
        Outcome { estimate, place }
    }
}

#[inline(always)]
fn check_length(key: &[u8]) -> Result<(), Error> {
    if key.len() > TopK::MAX_KEY_BYTES { Err(Error::KeyTooLong(key.len())) } else { Ok(()) }
}

impl fmt::Debug for TopK {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopK")
            .field("config", &self.config)
            .field("total", &self.sampler.total)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_and_plain_code_give_the_same_answers_and_bytes() {
        for seed in 0..60 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let config = Config::new(rng.usize(1..40))
                .width(rng.usize(1..12))
                .depth(rng.usize(1..=8))
                .decay([0.1, 0.92, 0.9999][rng.usize(..3)])
                .seed(seed);
            let (mut vector, mut plain) = (TopK::new(config).unwrap(), TopK::new(config).unwrap());
            // Heavy starts bring the cells to where ranks are capped, and where they widen or are rounded.
            let start = [1, 1, 4_090, 16_380, 16_380, 1 << 40, u64::MAX - 9][rng.usize(..7)];
            for step in 0..10_000 {
                let spread = 1 << rng.u32(1..11);
                let key = rng.u32(..spread).to_le_bytes();
                let weight = if vector.estimate(&key) == 0 && step < 2_000 { start } else { 1 };
                let expected = plain.add_plain(&key, plain.hash(&key), weight);
                let added = vector.add(&key, weight).unwrap();
                assert_eq!(added.estimate, expected.estimate, "seed {seed}, step {step}");
                assert_eq!(added.hot, plain.is_hot(&key), "seed {seed}, step {step}");
                if step % 1_500 == 0 {
                    vector.remove(&key);
                    plain.remove(&key);
                    assert_eq!(vector.estimate(&key), 0, "seed {seed}, step {step}");
                    assert!(TopK::from_bytes(&vector.to_bytes()).is_ok(), "seed {seed}");
                }
                if step == 8_000 {
                    assert_eq!(vector.to_bytes(), plain.to_bytes(), "seed {seed}");
                    vector.fade();
                    plain.fade();
                }
            }
            assert_eq!(vector.to_bytes(), plain.to_bytes(), "seed {seed}");
        }
    }

    #[test]
    fn they_agree_while_wide_cells_pass_from_span_to_span() {
        for seed in 0..6 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let config = Config::new(2).width(12).seed(seed);
            let (mut vector, mut plain) = (TopK::new(config).unwrap(), TopK::new(config).unwrap());
            let mut most_spans = 0;
            for step in 0..80_000 {
                let key = rng.u32(..24).to_le_bytes();
                let weight = if step % 2 == 0 { rng.u64(1..=64) } else { 1 };
                let expected = plain.add_plain(&key, plain.hash(&key), weight);
                let estimate = vector.add(&key, weight).unwrap().estimate;
                assert_eq!(estimate, expected.estimate, "seed {seed}, step {step}");
                most_spans = most_spans.max(vector.table.most_spans);
                if step % 25_000 == 0 {
                    vector.remove(&key);
                    plain.remove(&key);
                }
            }
            assert_eq!(vector.to_bytes(), plain.to_bytes(), "seed {seed}");
            assert!(most_spans > 4, "seed {seed}");
        }
    }
}
