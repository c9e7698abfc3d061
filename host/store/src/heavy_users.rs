//! Remembers which users have too many reactions to be read whole, by their digests. One can push out
//! another, or be taken for another, which only costs time.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const SLOTS: usize = 1 << 16;

pub(crate) struct HeavyUsers(Box<[AtomicU32]>);

impl Default for HeavyUsers {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| AtomicU32::new(0)).collect())
    }
}

impl HeavyUsers {
    pub(crate) fn has(&self, digest: u64) -> bool {
        self.0[digest as usize % SLOTS].load(Relaxed) == fingerprint(digest)
    }

    pub(crate) fn add(&self, digest: u64) {
        self.0[digest as usize % SLOTS].store(fingerprint(digest), Relaxed);
    }
}

/// Never 0, which marks an empty slot.
fn fingerprint(digest: u64) -> u32 {
    (digest >> 32) as u32 | 1
}
