//! The one hash of a key, keyed with a secret made from the seed.
//!
//! Everything else in an add waits for the hash, so a short key gets the quickest one that still
//! spreads counters and ids evenly under every seed: a folded multiply, as in foldhash and wyhash,
//! and one more multiply. That leaves the lowest bits weak, and nothing uses them. The libraries
//! with such a hash do not promise the same output on every platform and in every version, which
//! snapshots need. Longer keys get XXH3.

use xxhash_rust::xxh3::{xxh3_64_with_secret, xxh3_64_with_seed};

/// Set in every hash, so that none equals the 0 of a vacant slot.
pub(crate) const MARK: u64 = 1;
/// 2^64 divided by the golden ratio.
pub(crate) const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone)]
pub(crate) struct Hasher([[u8; 8]; 24]);

impl Hasher {
    pub(crate) fn new(seed: u64) -> Self {
        Self(core::array::from_fn(|index| xxh3_64_with_seed(&[index as u8], seed).to_le_bytes()))
    }

    #[inline(always)]
    pub(crate) fn hash(&self, key: &[u8]) -> u64 {
        if key.len() > 16 {
            return self.hash_long(key);
        }
        // Two words that between them hold every byte. The length picks the second one's secret.
        let (first, last) = if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk())
        {
            (u64::from_le_bytes(*first), u64::from_le_bytes(*last))
        } else if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) {
            (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
        } else if let (Some(&first), Some(&last)) = (key.first(), key.last()) {
            (u16::from_le_bytes([first, key[key.len() / 2]]).into(), last.into())
        } else {
            (0, 0)
        };
        let secret = |index: usize| u64::from_le_bytes(self.0[index]);
        fold(first ^ secret(0), last ^ secret(1 + key.len())).wrapping_mul(SPREAD) | MARK
    }

    #[inline(never)]
    fn hash_long(&self, key: &[u8]) -> u64 {
        xxh3_64_with_secret(key, self.0.as_flattened()) | MARK
    }
}

/// The two halves of the whole product, combined.
#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    // wasm has no wide multiply, and would call a library for one.
    if cfg!(target_arch = "wasm32") {
        let halves = |word: u64| (word >> 32, word & 0xffff_ffff);
        let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
        let (carry, middle) = halves(a_high * b_low + ((a_low * b_low) >> 32));
        return a.wrapping_mul(b) ^ (a_high * b_high + carry + ((a_low * b_high + middle) >> 32));
    }
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[cfg(test)]
mod tests {
    use alloc::{format, vec::Vec};

    use super::*;
    use crate::bucket::fingerprint;

    #[test]
    fn counters_and_ids_spread_like_random_keys_under_every_seed() {
        let patterns: [fn(u64) -> Vec<u8>; 7] = [
            |i| i.to_le_bytes().into(),
            |i| i.to_be_bytes().into(),
            |i| (i << 22).to_le_bytes().into(),
            |i| (i as u16).to_le_bytes().into(),
            |i| u128::from(i).to_le_bytes().into(),
            |i| format!("{i}").into(),
            |i| format!("post:{i:011}").into(),
        ];
        for (pattern, key) in patterns.into_iter().enumerate() {
            let keys: Vec<_> = (0..4_096).map(key).collect();
            for seed in 0..100 {
                let hasher = Hasher::new(seed);
                let hashes = keys.iter().map(|key| hasher.hash(key));
                let mut cells: Vec<_> =
                    hashes.map(|hash| (hash >> 58, fingerprint(hash))).collect();
                cells.sort_unstable();
                // Random keys would put 64 in each of these buckets, and make 2 pairs of twins.
                let fullest = cells.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap();
                let twins = cells.windows(2).filter(|pair| pair[0] == pair[1]).count();
                assert!(fullest < 110 && twins < 14, "{pattern}, seed {seed}: {fullest}, {twins}");
            }
        }
    }

    #[test]
    fn every_byte_and_the_length_count() {
        let hasher = Hasher::new(0);
        let mut hashes = Vec::new();
        for length in 0..40 {
            for set in 0..=length {
                let key: Vec<u8> = (0..length).map(|index| u8::from(index == set)).collect();
                hashes.push(hasher.hash(&key));
            }
        }
        hashes.sort_unstable();
        assert!(hashes.windows(2).all(|pair| pair[0] != pair[1]));
    }
}
