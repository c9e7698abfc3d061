//! A read-only view of a detector's insides, for drawing and explaining it.

use crate::TopK;
use crate::bucket::fingerprint;

/// One cell of a bucket. Both fields are 0 in an empty cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell {
    /// 16 bits of the hash of the key that holds the cell.
    pub fingerprint: u16,
    /// The key's estimated count.
    pub count: u64,
}

/// A key heavy enough to have left its bucket for the ledger, where it is counted exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tracked<'a> {
    /// The key's text if it is in the top K. The runners-up have none.
    pub key: Option<&'a [u8]>,
    /// The bucket that it belongs to.
    pub bucket: usize,
    /// The fingerprint that it would have there.
    pub fingerprint: u16,
    /// Its estimated count.
    pub count: u64,
}

impl TopK {
    /// The length of a full list.
    #[must_use]
    pub fn k(&self) -> usize {
        self.config.k
    }

    /// The number of buckets.
    #[must_use]
    pub fn width(&self) -> usize {
        self.table.buckets.len()
    }

    /// The number of cells in a bucket.
    #[must_use]
    pub fn depth(&self) -> usize {
        self.table.depth
    }

    /// The count from which a key in the top K is hot.
    #[must_use]
    pub fn min_count(&self) -> u64 {
        self.config.min_count
    }

    /// The cells of each bucket, in order.
    pub fn buckets(&self) -> impl ExactSizeIterator<Item = impl ExactSizeIterator<Item = Cell>> {
        self.table.buckets.iter().map(|bucket| {
            bucket
                .cells()
                .take(self.depth())
                .map(|(fingerprint, count)| Cell { fingerprint, count })
        })
    }

    /// The keys in the ledger, in no particular order. None of them holds a cell.
    pub fn tracked(&self) -> impl Iterator<Item = Tracked<'_>> {
        self.ledger.iter().map(|(entry, key)| Tracked {
            key,
            bucket: self.table.index(entry.hash),
            fingerprint: fingerprint(entry.hash),
            count: entry.count,
        })
    }

    /// The bucket that a key belongs to, and its fingerprint there.
    #[must_use]
    #[inline(always)]
    pub fn locate(&self, key: &[u8]) -> (usize, u16) {
        let hash = self.hash(key);
        (self.table.index(hash), fingerprint(hash))
    }
}
