//! An add of weight 1 whose branches the processor can predict.
//!
//! Whether a key is in the ledger, owns a cell or has neither is a coin toss, and a wrong guess costs
//! more than handling all three. So every add rewrites one ledger entry and one bucket, and masks
//! decide what changes. Anything rare is left to [`TopK::add_plain`], which gives the same result in
//! every case.

/// Eight signed 16-bit numbers. A comparison gives a mask: -1 where it holds, else 0.
#[cfg_attr(target_arch = "x86_64", path = "sse2.rs")]
#[cfg_attr(target_arch = "wasm32", path = "simd128.rs")]
mod lanes;

use core::hint::{cold_path, select_unpredictable as select};

use bytemuck::cast;

pub(crate) use self::lanes::prefetch;
use self::lanes::{
    Vector, add, and, bits, eq, first, gt, lowest, min, or, saturating_add, shift_left_3, splat,
    sub, xor,
};
use crate::bucket::{LANES, fingerprint};
use crate::decay::ALWAYS;
use crate::ledger::{Ledger, Slot};
use crate::topk::{Outcome, Place};
use crate::{TopK, level};

/// A cell's rank is its level, capped at [`ALWAYS`], and then its lane: the lowest is the weakest.
const LANE_BITS: u32 = LANES.ilog2();
/// From here on, ranks no longer tell levels apart.
const CAPPED_RANK: i16 = (ALWAYS << LANE_BITS) as i16;

/// What an add must stay within to move no key. Too low a limit only costs time.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A key's own cell is raised if it is below this level.
    own: Vector,
    /// A key without a cell may find a place at once if a lane is below this level.
    free: Vector,
    /// The lanes' numbers; a lane out of use has the highest rank.
    lanes: Vector,
}

impl Limits {
    pub(crate) fn new(ledger: &Ledger, depth: usize) -> Self {
        let lanes = cast([0_u16, 1, 2, 3, 4, 5, 6, 7]);
        let unused = and(gt(lanes, splat(depth as i16 - 1)), splat(i16::MAX));
        let mut limits = Self { own: splat(0), free: splat(0), lanes: or(lanes, unused) };
        limits.update(ledger);
        limits
    }

    #[inline]
    pub(crate) fn update(&mut self, ledger: &Ledger) {
        let floor = ledger.reserve_bound();
        self.own = splat(floor.min(level::EXACT.into()) as i16);
        let used = gt(splat(LANES as i16), self.lanes);
        self.free = and(used, splat(if floor == 0 { i16::MAX } else { 1 }));
    }
}

impl TopK {
    /// Returns `None`, with nothing changed, if the add needs the plain code.
    #[inline(always)]
    pub(crate) fn add_one(&mut self, hash: u64) -> Option<Outcome> {
        let random = self.random(hash);
        let slot = usize::from(self.ledger.heads[self.ledger.head_index(hash)]);
        let Slot { entry, limit, next } = &mut self.ledger.slots[slot];
        let tracked = entry.hash == hash;
        let (count, overflows) = entry.count.overflowing_add(tracked.into());
        leave_if(overflows)?;
        leave_if(count > *limit)?;

        let index = self.table.index(hash);
        let bucket = &mut self.table.buckets[index];
        let (fingerprints, levels): (Vector, Vector) =
            (cast(bucket.fingerprints), cast(bucket.levels));
        let wanted = saturating_add(splat((hash >> 16) as i16), splat(1));
        let own = eq(fingerprints, wanted);
        let raised = and(own, gt(self.limits.own, levels));
        // The lowest bit decides: a cell to raise, or else a place to take or a cell at its limit.
        let found = bits(raised, or(own, gt(self.limits.free, levels)));
        let moves = (found & found.wrapping_neg() & 0xff00) | *next;
        // A tracked key has no cell, so one that matches belongs to another key.
        if select(tracked, found & 0xff, moves) != 0 {
            cold_path();
            // While a table fills, this case is too common for the plain code.
            leave_if(tracked || *next != 0 || bits(own, own) != 0 || first(self.limits.own) == 0)?;
            bucket.set(found.trailing_zeros() as usize % LANES, fingerprint(hash), 1);
            self.tick(random);
            return Some(Outcome { estimate: 1, place: Place::Unlisted });
        }

        let mut estimate = u64::from(bucket.levels[found.trailing_zeros() as usize % LANES]) + 1;
        let mut holds_cell = found != 0;
        if self.total < self.next_turn {
            bucket.levels = cast(sub(levels, raised));
            self.total += 1;
        } else {
            let ranks = or(shift_left_3(min(levels, splat(ALWAYS as i16))), self.limits.lanes);
            let weakest = lowest(ranks);
            leave_if(first(weakest) >= CAPPED_RANK)?;
            let threshold = (self.table.decay.threshold(random) << LANE_BITS | 7) as i16;
            let threshold = select(found | u32::from(tracked) == 0, threshold, -1);
            let struck = eq(ranks, min(weakest, splat(threshold)));
            let taken = and(struck, gt(splat(2), levels));
            // A cell that is taken over goes from 1 to 0, and back to 1.
            bucket.levels = cast(sub(add(sub(levels, raised), struck), taken));
            bucket.fingerprints = cast(xor(fingerprints, and(xor(fingerprints, wanted), taken)));
            self.total = self.total.saturating_add(1);
            self.next_turn = self.table.decay.next_turn(self.total, random);
            estimate = select(holds_cell, estimate, 1);
            holds_cell |= bits(taken, taken) != 0;
        }
        entry.count = count;

        Some(Outcome {
            estimate: select(tracked, count, select(holds_cell, estimate, 0)),
            place: select(tracked & (slot < self.config.k), Place::Listed, Place::Unlisted),
        })
    }
}

#[inline(always)]
fn leave_if(rare: bool) -> Option<()> {
    if rare {
        cold_path();
        return None;
    }
    Some(())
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
