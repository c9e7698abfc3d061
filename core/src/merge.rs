//! Combines two detectors into the one that might have seen both streams.

use alloc::vec::Vec;
use core::cmp::Reverse;

use crate::bucket::{Bucket, LANES, MAX_SPARE_LEVEL, Precision};
use crate::ledger::{Entry, Ledger};
use crate::{Error, TopK};

impl TopK {
    /// Adds another detector's counts to this one's. A key can end up in the list if it is in the
    /// top K of either; one that is in neither joins the list with its next add.
    ///
    /// ```
    /// use thumbup_core::{Config, TopK};
    ///
    /// let (mut east, mut west) = (TopK::new(Config::new(2))?, TopK::new(Config::new(2))?);
    /// east.add(b"a", 10)?;
    /// east.add(b"both", 7)?;
    /// west.add(b"b", 10)?;
    /// west.add(b"both", 7)?;
    /// east.merge(&west)?;
    /// assert_eq!((east.list()[0].key, east.list()[0].count), (&b"both"[..], 14));
    /// # Ok::<(), thumbup_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the two differ in `k`, width, depth or seed.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        for (setting, same) in [
            ("k", self.k() == other.k()),
            ("width", self.width() == other.width()),
            ("depth", self.depth() == other.depth()),
            ("seed", self.config.seed == other.config.seed),
        ] {
            if !same {
                return Err(Error::Mismatch(setting));
            }
        }

        let is_wide = self.table.has_wide_cells() || other.table.has_wide_cells();
        let precision = if is_wide { Precision::Exact } else { Precision::Rounded };
        // A key in either ledger takes its count out of the other side's bucket.
        let mut theirs = other.table.clone();
        let mut entries: Vec<(Entry, Option<&[u8]>)> = Vec::new();
        for (mut entry, key) in self.ledger.iter() {
            let (count, their_key) = match other.ledger.find(entry.hash) {
                Some(slot) => (other.ledger.count(slot), other.ledger.keys.get(slot)),
                None => (theirs.remove(entry.hash), None),
            };
            entry.count = entry.count.saturating_add(count);
            entries.push((entry, key.or(their_key.map(Vec::as_slice))));
        }
        for (mut entry, key) in other.ledger.iter() {
            if self.ledger.find(entry.hash).is_none() {
                entry.count = entry.count.saturating_add(self.table.remove(entry.hash));
                entries.push((entry, key));
            }
        }
        for (ours, theirs) in self.table.buckets.iter_mut().zip(&theirs.buckets) {
            *ours = merge_buckets(ours, theirs, self.config.depth);
        }
        self.table.survey();

        entries.sort_unstable_by_key(|(entry, _)| (Reverse(entry.count), entry.hash));
        let mut ledger = Ledger::new(self.k());
        let (mut list, mut reserve) = (0..self.k(), self.k()..Ledger::capacity(self.k()));
        for (entry, key) in entries {
            if let Some(key) = key
                && let Some(slot) = list.next()
            {
                ledger.keys[slot] = key.into();
                ledger.put(slot, entry);
            } else if let Some(slot) = reserve.next() {
                ledger.put(slot, entry);
            } else {
                self.table.offer(entry.hash, entry.count, precision);
            }
        }
        ledger.rerank();
        self.ledger = ledger;
        self.sampler.total = self.sampler.total.saturating_add(other.sampler.total);
        self.sampler.next_sample = 0;
        self.limits.update(&self.ledger, &self.table);
        Ok(())
    }
}

/// Sums the cells by fingerprint and keeps the heaviest, whichever side they came from.
fn merge_buckets(ours: &Bucket, theirs: &Bucket, depth: usize) -> Bucket {
    let mut cells = [(0, 0); 2 * LANES];
    for (cell, (fingerprint, count)) in cells.iter_mut().zip(ours.cells().chain(theirs.cells())) {
        if count > 0 {
            *cell =
                (fingerprint, ours.count(fingerprint).saturating_add(theirs.count(fingerprint)));
        }
    }
    cells.sort_unstable_by_key(|&(fingerprint, count)| (Reverse(count), fingerprint));
    let distinct = || cells.chunk_by(|a, b| a == b).map(|same| same[0]);
    // A wide cell's second lane must not be one that another key needs.
    let needed = distinct().filter(|cell| cell.1 > MAX_SPARE_LEVEL.into()).count();
    let (mut merged, mut spare) = (Bucket::default(), depth.saturating_sub(needed));
    for (fingerprint, count) in distinct() {
        let is_wide = |side: &Bucket| side.find(fingerprint).is_some_and(|lane| side.is_wide(lane));
        let widens = spare > 0 && (is_wide(ours) || is_wide(theirs));
        spare -= usize::from(widens);
        let precision = if widens { Precision::Exact } else { Precision::Rounded };
        merged.offer(fingerprint, count, depth, precision);
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_cells_give_up_their_second_lanes_before_any_key_is_dropped() {
        let count = |fingerprint: u16| 20_001 + 1_000 * u64::from(fingerprint);
        let wide = |fingerprints: core::ops::Range<u16>| {
            let mut bucket = Bucket::default();
            fingerprints.for_each(|it| bucket.offer(it, count(it), LANES, Precision::Exact));
            bucket
        };
        for (end, exact) in [(6, 3), (8, 1), (9, 0)] {
            let merged = merge_buckets(&wide(1..5), &wide(5..end), LANES);
            for fingerprint in 1..end {
                let error = count(fingerprint) - merged.count(fingerprint);
                assert!(error <= count(fingerprint) / 100, "{fingerprint} of {end}");
                assert!(error == 0 || fingerprint < end - exact, "{fingerprint} of {end}");
            }
        }
    }
}
