//! The detector: HeavyKeeper (Gong et al., USENIX ATC 2018) in front of an exact ledger.
//!
//! A key is hashed once. If the ledger holds that hash, its exact count goes up. Otherwise the key
//! has one bucket of up to eight cells, each a 16-bit fingerprint and a 15-bit count. It raises its
//! own cell, or may wear down the weakest, and takes that cell over at zero. A cell that outgrows
//! the ledger's lowest entry changes places with it.
//!
//! The paper has one cell in each of several rows, decays them all, and keeps its top keys in the
//! cells too. `docs/detector.md` has the reasons for departing from that, and the weak cases: flat
//! streams, and keys whose hits are spread thinly over a crowded bucket.

use alloc::vec::Vec;
use core::fmt;

use crate::hash::{Hasher, SPREAD};
use crate::ledger::{Entry, Ledger};
use crate::simd::{Limits, prefetch};
use crate::table::Table;
use crate::{Config, Error, config, decay};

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
#[derive(Clone)]
pub struct TopK {
    pub(crate) config: Config,
    hasher: Hasher,
    pub(crate) table: Table,
    pub(crate) ledger: Ledger,
    pub(crate) total: u64,
    /// See [`decay::Decay::next_turn`].
    pub(crate) next_turn: u64,
    pub(crate) limits: Limits,
}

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

/// [`Added`] without the borrow, small enough to return in registers.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub(crate) estimate: u64,
    pub(crate) place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Unlisted,
    Listed,
    ExpelledAnother,
}

impl TopK {
    /// The longest key.
    pub const MAX_KEY_BYTES: usize = 8192;

    /// Makes an empty detector.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(config: Config) -> Result<Self, Error> {
        let width = config.validate()?;
        let ledger = Ledger::new(config.k);
        Ok(Self {
            config: config.width(width),
            hasher: Hasher::new(config.seed),
            table: Table::new(width, config.depth, config.decay),
            limits: Limits::new(&ledger, config.depth),
            ledger,
            total: 0,
            next_turn: 0,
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
        self.total
    }

    /// Halves every count and the total, rounding down. Call it on a timer to favour recent keys.
    pub fn fade(&mut self) {
        self.table.buckets.iter_mut().for_each(|bucket| bucket.halve());
        self.ledger.halve();
        self.total /= 2;
        self.next_turn = 0;
        self.limits.update(&self.ledger);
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

    /// The draw for the next add. The total serves as the generator's counter.
    #[inline(always)]
    pub(crate) fn random(&self, hash: u64) -> u64 {
        (self.total ^ hash).wrapping_mul(SPREAD)
    }

    #[inline(always)]
    fn add_hashed(&mut self, key: &[u8], hash: u64, weight: u64) -> Outcome {
        if weight == 1
            && let Some(outcome) = self.add_one(hash)
        {
            return outcome;
        }
        self.add_plain(key, hash, weight)
    }

    /// The whole algorithm. The vector code is a short cut through its commonest cases.
    #[inline(never)]
    pub(crate) fn add_plain(&mut self, key: &[u8], hash: u64, weight: u64) -> Outcome {
        let random = self.random(hash);
        let has_turn = if weight == 1 {
            self.tick(random)
        } else {
            self.total = self.total.saturating_add(weight);
            decay::draws_turn(random)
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
                estimate: self.table.add(hash, weight, has_turn, random),
                place: Place::Unlisted,
            },
        };
        self.limits.update(&self.ledger);
        outcome
    }

    /// Adds 1 to the total. Returns whether this add has its turn to wear a cell down.
    #[inline(always)]
    pub(crate) fn tick(&mut self, random: u64) -> bool {
        let has_turn = self.total >= self.next_turn;
        self.total = self.total.saturating_add(1);
        if has_turn {
            self.next_turn = self.table.decay.next_turn(self.total, random);
        }
        has_turn
    }

    /// Moves a key from its bucket to the ledger, if with this weight it outweighs an entry there.
    fn admit(&mut self, hash: u64, weight: u64) -> Option<usize> {
        let count = self.table.count(hash).saturating_add(weight);
        let (slot, old) = self.ledger.admit(Entry { hash, count })?;
        self.table.remove(hash);
        self.table.offer(old.hash, old.count);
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
            .field("total", &self.total)
            .finish_non_exhaustive()
    }
}
