//! An add of weight 1 with a single, rarely taken branch.
//!
//! Whether a key is in the ledger, owns a cell or wears one down is a coin toss to the processor,
//! and a wrong guess costs more than doing all three. So every add reads and rewrites one ledger
//! entry and one whole bucket, and masks decide what changes. Anything rarer is left to
//! [`TopK::add_plain`], which gives the same result in every case.

/// Eight signed 16-bit numbers. A comparison gives a mask: -1 where it holds, else 0.
#[cfg_attr(target_arch = "x86_64", path = "sse2.rs")]
#[cfg_attr(target_arch = "wasm32", path = "simd128.rs")]
mod lanes;

use core::hint::{cold_path, select_unpredictable as select};

use bytemuck::cast;

use self::lanes::{Vector, add, and, eq, gt, lowest, max, min, or, shift_left_3, splat, sub, xor};
use crate::bucket::{LANES, MIN_FINGERPRINT, fingerprint};
use crate::decay::ALWAYS;
use crate::ledger::MORE;
use crate::topk::{Outcome, Place};
use crate::{TopK, level};

/// A fingerprint that no cell has.
const NOBODY: u16 = MIN_FINGERPRINT - 1;
/// A cell's rank is its level, capped at [`ALWAYS`], and then its lane: the lowest is the weakest.
const LANE_BITS: u32 = LANES.ilog2();
/// From here on, ranks no longer tell levels apart.
const CAPPED_RANK: i16 = (ALWAYS << LANE_BITS) as i16;

/// For each depth, the lanes' numbers; a lane out of use has the highest rank.
static LANE_RANKS: [[u16; LANES]; LANES] = {
    let mut ranks = [[i16::MAX as u16; LANES]; LANES];
    let mut i = 0;
    while i < LANES * LANES {
        let (depth, lane) = (i / LANES, i % LANES);
        if lane < depth || depth == 0 {
            ranks[depth][lane] = lane as u16;
        }
        i += 1;
    }
    ranks
};

impl TopK {
    /// Returns `None`, with nothing changed, if the add needs the plain code.
    #[inline(always)]
    pub(crate) fn add_one(&mut self, hash: u64) -> Option<Outcome> {
        let threshold = self.table.decay.threshold(self.random(hash));

        let link = self.ledger.heads[self.ledger.head_index(hash)];
        let slot = usize::from(link & !MORE);
        let listed = slot < self.config.k;
        let entry = &mut self.ledger.entries[slot];
        let tracked = entry.hash == hash;

        let index = self.table.index(hash);
        let bucket = &mut self.table.buckets[index];
        let (fingerprints, levels): (Vector, Vector) =
            (cast(bucket.fingerprints), cast(bucket.levels));
        let wanted = splat(select(tracked, NOBODY, fingerprint(hash)) as i16);
        let own = eq(fingerprints, wanted);
        let lanes = cast(LANE_RANKS[self.table.depth % LANES]);
        let ranks = or(shift_left_3(min(levels, splat(ALWAYS as i16))), lanes);
        // The complement of the key's own level, which is negative; or else the weakest rank.
        let found = lowest(xor(or(ranks, own), and(levels, own)));
        let own_level = (!found).max(0) as u64;

        let entry_moves = entry.count >= select(listed, u64::MAX, self.bars.list);
        let cell_moves = (own_level >= self.bars.reserve.min(level::EXACT.into()))
            | (found >= CAPPED_RANK)
            | (link >= MORE);
        if select(tracked, entry_moves, cell_moves) {
            cold_path();
            return None;
        }

        let strikes = (found as u16 >> LANE_BITS <= threshold) & !tracked;
        let struck = eq(ranks, splat(select(strikes, found, -1)));
        let taken = and(struck, gt(splat(2), levels));
        // A cell that is taken over starts at 1.
        bucket.levels = cast(max(add(sub(levels, own), struck), sub(splat(0), taken)));
        bucket.fingerprints = cast(xor(fingerprints, and(xor(fingerprints, wanted), taken)));
        entry.count += u64::from(tracked);
        self.total = self.total.saturating_add(1);

        let holds_cell = (found < 0) | (strikes & (found < 2 << LANE_BITS));
        Some(Outcome {
            estimate: select(tracked, entry.count, own_level + u64::from(holds_cell)),
            place: select(tracked & listed, Place::Listed, Place::Unlisted),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Config, TopK};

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
            // Heavy starts bring the cells to where ranks are capped, and where levels are rounded.
            let start = [1, 1, 4_090, 16_380, 1 << 40, u64::MAX - 9][rng.usize(..6)];
            for step in 0..10_000 {
                let spread = 1 << rng.u32(1..11);
                let key = rng.u32(..spread).to_le_bytes();
                let weight = if vector.estimate(&key) == 0 && step < 2_000 { start } else { 1 };
                let expected = plain.add_plain(&key, plain.hash(&key), weight);
                let added = vector.add(&key, weight).unwrap();
                assert_eq!(added.estimate, expected.estimate, "seed {seed}, step {step}");
                assert_eq!(added.hot, plain.is_hot(&key), "seed {seed}, step {step}");
                if step == 8_000 {
                    assert_eq!(vector.to_bytes(), plain.to_bytes(), "seed {seed}");
                    vector.fade();
                    plain.fade();
                }
            }
            assert_eq!(vector.to_bytes(), plain.to_bytes(), "seed {seed}");
        }
    }
}
