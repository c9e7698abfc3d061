//! The buckets, and which key belongs in which.

use alloc::{boxed::Box, vec};

use crate::bucket::{Bucket, Precision, fingerprint};
use crate::decay::Decay;
use crate::level::EXACT;

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) buckets: Box<[Bucket]>,
    pub(crate) depth: usize,
    pub(crate) decay: Decay,
    /// No wide cell has more spans. While it is 0, no cell is wide.
    pub(crate) most_spans: u16,
}

impl Table {
    pub(crate) fn new(width: usize, depth: usize, decay: f64) -> Self {
        Self {
            buckets: vec![Bucket::default(); width].into(),
            depth,
            decay: Decay::new(decay, width),
            most_spans: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn index(&self, hash: u64) -> usize {
        index(hash, self.buckets.len())
    }

    pub(crate) fn count(&self, hash: u64) -> u64 {
        self.buckets[self.index(hash)].count(fingerprint(hash))
    }

    pub(crate) fn add(&mut self, hash: u64, weight: u64, is_sampled: bool, random: u64) -> u64 {
        let (index, decay) = (self.index(hash), is_sampled.then_some(&self.decay));
        let count = self.buckets[index].add(fingerprint(hash), weight, self.depth, decay, random);
        self.note_spans(index, count);
        count
    }

    pub(crate) fn precision(&self, hash: u64, weight: u64) -> Precision {
        self.buckets[self.index(hash)].precision(fingerprint(hash), weight, self.depth)
    }

    pub(crate) fn remove(&mut self, hash: u64) -> u64 {
        self.buckets[self.index(hash)].remove(fingerprint(hash))
    }

    pub(crate) fn offer(&mut self, hash: u64, count: u64, precision: Precision) {
        let index = self.index(hash);
        self.buckets[index].offer(fingerprint(hash), count, self.depth, precision);
        self.note_spans(index, count);
    }

    pub(crate) fn halve(&mut self) {
        self.buckets.iter_mut().for_each(|bucket| bucket.halve(self.depth));
        if self.most_spans > 0 {
            self.survey();
        }
    }

    pub(crate) fn has_wide_cells(&self) -> bool {
        self.most_spans > 0 && self.buckets.iter().any(|bucket| bucket.most_spans() > 0)
    }

    /// Must follow any change of the buckets from outside.
    pub(crate) fn survey(&mut self) {
        self.most_spans = self.buckets.iter().map(Bucket::most_spans).max().unwrap_or(0);
    }

    fn note_spans(&mut self, index: usize, count: u64) {
        if count > EXACT.into() {
            self.most_spans = self.most_spans.max(self.buckets[index].most_spans());
        }
    }
}

/// Scales the hash's upper half to the width, which need not be a power of two.
#[inline(always)]
pub(crate) fn index(hash: u64, width: usize) -> usize {
    (((hash >> 32) * width as u64) >> 32) as usize
}
