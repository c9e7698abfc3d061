//! Counts hits with as few writes as it can to memory that threads share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use thread_local::ThreadLocal;

use crate::sync::Padded;

/// Past so many uncollected hits, an entry counts one in [`STRIDE`], that many times. The standard deviation of
/// its count is then 2% at most.
const EXACT: u64 = 4_096;
const STRIDE: u64 = 8;

#[derive(Default)]
pub(crate) struct Hits(ThreadLocal<Padded<AtomicU64>>);

impl Hits {
    #[inline]
    pub(crate) fn count(&self, of_entry: &AtomicU64) {
        // Only this thread writes it.
        let own = &self.0.get_or_default().0;
        let total = own.load(Relaxed) + 1;
        own.store(total, Relaxed);
        if of_entry.load(Relaxed) < EXACT {
            of_entry.fetch_add(1, Relaxed);
        } else if total.wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / STRIDE {
            // Multiples of the golden ratio fall in step with no loop over keys.
            of_entry.fetch_add(STRIDE, Relaxed);
        }
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.iter().map(|own| own.0.load(Relaxed)).sum()
    }
}
