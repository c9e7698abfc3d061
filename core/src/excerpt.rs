//! A few buckets of a detector, for a viewer who cannot afford the whole snapshot.
//!
//! This serves the dashboard, which ships together with the host. Neither the types nor the bytes
//! are stable. The bytes are the whole detector's width, the first bucket's number, and then a
//! snapshot of a narrow detector that holds just these buckets and their ledger entries.

use alloc::vec::Vec;
use core::ops::Range;

use crate::bucket::fingerprint;
use crate::ledger::Entry;
use crate::table::index;
use crate::{Cell, Error, TopK, Tracked};

/// Some buckets of a detector.
pub struct Excerpt {
    /// Of the whole detector.
    width: usize,
    first: usize,
    part: TopK,
}

/// Where a key is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the top K, with the minimum count.
    Hot,
    /// In the top K, below the minimum count.
    Listed,
    /// In the ledger, outside the top K.
    RunnerUp,
    /// In a cell.
    Cell,
    /// Nowhere.
    Absent,
}

/// The count at which one more key would be hot.
#[must_use]
pub fn bar(top: &TopK) -> u64 {
    let lowest = top.ledger.entries().take(top.k()).map(|entry| entry.count).min();
    lowest.unwrap_or(0).saturating_add(1).max(top.min_count())
}

/// The bytes of an [`Excerpt`], the seed included.
///
/// # Errors
/// If none of these buckets exists.
pub fn encode(top: &TopK, buckets: Range<usize>) -> Result<Vec<u8>, Error> {
    let buckets = buckets.start..buckets.end.min(top.width());
    let inside = |(entry, _): &(Entry, _)| buckets.contains(&top.table.index(entry.hash));
    let (listed, runners_up): (Vec<_>, Vec<_>) =
        top.ledger.iter().filter(inside).partition(|(_, key)| key.is_some());

    let mut config = top.config.width(buckets.len());
    config.k = listed.len().max(runners_up.len()).max(1);
    let mut part = TopK::new(config)?;
    part.table.buckets.copy_from_slice(&top.table.buckets[buckets.clone()]);
    part.table.survey();
    for (slot, (entry, key)) in (0..).zip(listed).chain((config.k..).zip(runners_up)) {
        part.ledger.put(slot, entry);
        if let Some(key) = key {
            part.ledger.keys[slot] = key.into();
        }
    }
    let header = [top.width() as u32, buckets.start as u32];
    Ok([header.map(u32::to_le_bytes).as_flattened(), &part.to_bytes()].concat())
}

impl Excerpt {
    /// Reads what [`encode`] wrote.
    ///
    /// # Errors
    /// If the bytes are damaged.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let (header, snapshot) =
            bytes.split_first_chunk::<8>().ok_or(Error::Snapshot("it is cut short"))?;
        let word = |index: usize| u32::from_le_bytes(header.as_chunks().0[index]) as usize;
        Ok(Self { width: word(0), first: word(1), part: TopK::from_bytes(snapshot)? })
    }

    /// Which buckets it holds.
    #[must_use]
    pub fn range(&self) -> Range<usize> {
        self.first..self.first.saturating_add(self.part.width())
    }

    /// The cells of those buckets, in order.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.part.buckets().flatten()
    }

    /// The ledger's entries that belong to those buckets.
    pub fn tracked(&self) -> impl Iterator<Item = Tracked<'_>> {
        self.part.ledger.iter().map(|(entry, key)| Tracked {
            key,
            bucket: index(entry.hash, self.width),
            fingerprint: fingerprint(entry.hash),
            count: entry.count,
        })
    }

    /// Like [`TopK::locate`], for any key.
    #[must_use]
    pub fn locate(&self, key: &[u8]) -> (usize, u16) {
        let hash = self.part.hash(key);
        (index(hash, self.width), fingerprint(hash))
    }

    /// Where a key is counted, and its estimate. `None` if its bucket lies outside.
    #[must_use]
    pub fn standing(&self, key: &[u8]) -> Option<(Place, u64)> {
        let (bucket, fingerprint) = self.locate(key);
        let bucket = self.part.table.buckets.get(bucket.checked_sub(self.first)?)?;
        let Some(slot) = self.part.ledger.find(self.part.hash(key)) else {
            let count = bucket.count(fingerprint);
            return Some((if count > 0 { Place::Cell } else { Place::Absent }, count));
        };
        let place = match slot < self.part.k() {
            true if self.part.is_hot(key) => Place::Hot,
            true => Place::Listed,
            false => Place::RunnerUp,
        };
        Some((place, self.part.ledger.count(slot)))
    }
}
