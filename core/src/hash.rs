//! The one hash of a key. Its low 16 bits make the fingerprint, the bits above the mark the place
//! in the ledger's index, and the upper half the bucket.

use xxhash_rust::xxh3::{xxh3_64_with_secret, xxh3_64_with_seed};

/// Set in every hash, so that none equals the 0 of a vacant slot.
pub(crate) const MARK: u64 = 1 << 16;

/// XXH3 with a secret made from the seed. That is quicker for each key than passing the seed, and
/// leaves no part of the secret public.
#[derive(Clone)]
pub(crate) struct Hasher([u8; 192]);

impl Hasher {
    pub(crate) fn new(seed: u64) -> Self {
        let mut secret = [0; 192];
        for (index, word) in (0..).zip(secret.as_chunks_mut().0) {
            *word = xxh3_64_with_seed(&[index], seed).to_le_bytes();
        }
        Self(secret)
    }

    #[inline(always)]
    pub(crate) fn hash(&self, key: &[u8]) -> u64 {
        xxh3_64_with_secret(key, &self.0) | MARK
    }
}
