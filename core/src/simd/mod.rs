//! An add of weight 1 whose branches the processor can predict.
//!
//! Whether a key is in the ledger, owns a cell or has neither is a coin toss, and a wrong guess costs
//! more than handling all three. So every add rewrites one ledger entry and one bucket, and masks
//! decide what changes. Anything rare is left to `TopK::add_plain`, which gives the same result in
//! every case.

/// Eight signed 16-bit numbers. A comparison gives a mask: -1 where it holds, else 0.
#[cfg_attr(target_arch = "x86_64", path = "sse2.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
#[cfg_attr(target_arch = "wasm32", path = "simd128.rs")]
mod lanes;

use core::hint::{cold_path, select_unpredictable as select};

use bytemuck::cast;

pub(crate) use self::lanes::prefetch;
use self::lanes::{
    Vector, add, and, bits, eq, first, gt, lowest, min, or, saturating_add, shift_left_3, splat,
    sub, xor,
};
use crate::bucket::{LANES, SPAN, fingerprint, split};
use crate::decay::ALWAYS;
use crate::ledger::{LINK_BITS, Ledger, Slot};
use crate::level;
use crate::outcome::{Outcome, Place};
use crate::sampler::Sampler;
use crate::table::Table;

/// A cell's rank is its level, capped at [`ALWAYS`], and then its lane: the lowest is the weakest.
const LANE_BITS: u32 = LANES.ilog2();
/// From here on, ranks no longer tell levels apart.
const CAPPED_RANK: i16 = (ALWAYS << LANE_BITS) as i16;

/// An add's flags are, from the lowest bit: its step in the ledger, a bit for each lane that it raises,
/// and these bits, one for each lane that it could take, or that is its own but perhaps at its limit.
const MOVES: u32 = 0xff00 << LINK_BITS;

// A link must look like two flags, whatever its slot's number does to those above them.
const _: () = assert!(LINK_BITS >= 2);

/// What an add must stay within to move no key. Too low a limit only costs time.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A key's own cell is raised if it is below this level.
    own: Vector,
    /// A key without a cell may find a place at once if a lane is below this level.
    free: Vector,
    /// The lanes' numbers; a lane out of use has the highest rank.
    lanes: Vector,
    /// Up to this count a runner-up stays out of the list.
    runner_up: u64,
}

impl Limits {
    pub(crate) fn new(ledger: &Ledger, table: &Table) -> Self {
        let lanes = cast([0_u16, 1, 2, 3, 4, 5, 6, 7]);
        let unused = and(gt(lanes, splat(table.depth as i16 - 1)), splat(i16::MAX));
        let mut limits =
            Self { own: splat(0), free: splat(0), lanes: or(lanes, unused), runner_up: 0 };
        limits.update(ledger, table);
        limits
    }

    #[inline]
    pub(crate) fn update(&mut self, ledger: &Ledger, table: &Table) {
        let (runner_up, floor) = ledger.bounds();
        self.runner_up = runner_up;
        // A wide cell's level says how far it is into its last span, so the floor's span matters.
        let limit = match (u64::from(table.most_spans), split(floor.max(1))) {
            (most, (spans, _)) if most == 0 || most < spans => level::EXACT,
            (most, (spans, level)) if most == spans => level,
            _ => SPAN,
        };
        self.own = splat(floor.min(limit.into()) as i16);
        let used = gt(splat(LANES as i16), self.lanes);
        self.free = and(used, splat(if floor == 0 { i16::MAX } else { 1 }));
    }
}

/// Returns `None`, with nothing changed, if the add needs the plain code.
#[inline(always)]
pub(crate) fn add_one(
    table: &mut Table,
    ledger: &mut Ledger,
    sampler: &mut Sampler,
    limits: &Limits,
    k: usize,
    hash: u64,
) -> Option<Outcome> {
    let head = ledger.head(hash);
    add_at(table, ledger, sampler, limits, k, hash, head)
        .or_else(|| add_past_head(table, ledger, sampler, limits, k, hash))
}

/// Follows each failed try. It helps the one add in a hundred whose chain goes on past another key.
#[cold]
#[inline(never)]
fn add_past_head(
    table: &mut Table,
    ledger: &mut Ledger,
    sampler: &mut Sampler,
    limits: &Limits,
    k: usize,
    hash: u64,
) -> Option<Outcome> {
    let (Ok(slot) | Err(slot)) = ledger.search(hash);
    if slot == ledger.head(hash) {
        return None;
    }
    add_at(table, ledger, sampler, limits, k, hash, slot)
}

/// Gives up unless the slot is the key's, or ends its chain.
#[inline(always)]
fn add_at(
    table: &mut Table,
    ledger: &mut Ledger,
    sampler: &mut Sampler,
    limits: &Limits,
    k: usize,
    hash: u64,
    slot: usize,
) -> Option<Outcome> {
    let Slot { entry, reserve_mask, next } = &mut ledger.slots[slot];
    // 1 for a tracked key, 0 for one that is not, and a link if this slot cannot tell.
    let step = select(entry.hash == hash, 1, *next);
    let (count, overflows) = entry.count.overflowing_add(step.into());
    leave_if(overflows)?;
    leave_if(count & *reserve_mask > limits.runner_up)?;

    let index = table.index(hash);
    let bucket = &mut table.buckets[index];
    let (fingerprints, levels): (Vector, Vector) = (cast(bucket.fingerprints), cast(bucket.levels));
    let wanted = saturating_add(splat((hash >> 16) as i16), splat(1));
    let own = eq(fingerprints, wanted);
    let raised = and(own, gt(limits.own, levels));
    let found = bits(raised, or(own, gt(limits.free, levels)));
    let flags = (found << LINK_BITS) + step;
    // One branch for both rare cases: the lowest flag is in `MOVES`, or two flags are below it. Two
    // flags are a link, or a tracked key that matches another key's cell.
    if flags & (flags.wrapping_sub(1) ^ MOVES) != 0 {
        cold_path();
        // While a table fills, this case is too common for the plain code.
        leave_if(step != 0 || bits(own, own) != 0 || first(limits.own) == 0)?;
        bucket.set(found.trailing_zeros() as usize % LANES, fingerprint(hash), 1);
        sampler.tick(&table.decay, sampler.random(hash));
        return Some(Outcome { estimate: 1, place: Place::Unlisted });
    }

    let lane = found.trailing_zeros() as usize % LANES;
    let held =
        if table.most_spans == 0 { bucket.levels[lane].into() } else { bucket.count_at(lane) };
    let mut estimate = held.wrapping_add(1);
    let mut holds_cell = found != 0;
    if sampler.total < sampler.next_sample {
        bucket.levels = cast(sub(levels, raised));
        sampler.total += 1;
    } else {
        let random = sampler.random(hash);
        let ranks = or(shift_left_3(min(levels, splat(ALWAYS as i16))), limits.lanes);
        let weakest = lowest(ranks);
        leave_if(first(weakest) >= CAPPED_RANK)?;
        let threshold = (table.decay.threshold(random) << LANE_BITS | 7) as i16;
        let threshold = select(flags == 0, threshold, -1);
        let struck = eq(ranks, min(weakest, splat(threshold)));
        let taken = and(struck, gt(splat(2), levels));
        // A cell that is taken over goes from 1 to 0, and back to 1.
        bucket.levels = cast(sub(add(sub(levels, raised), struck), taken));
        bucket.fingerprints = cast(xor(fingerprints, and(xor(fingerprints, wanted), taken)));
        sampler.total = sampler.total.saturating_add(1);
        sampler.next_sample = table.decay.next_sample(sampler.total, random);
        estimate = select(holds_cell, estimate, 1);
        holds_cell |= bits(taken, taken) != 0;
    }
    entry.count = count;

    let tracked = step != 0;
    Some(Outcome {
        estimate: select(tracked, count, select(holds_cell, estimate, 0)),
        place: select(tracked & (slot < k), Place::Listed, Place::Unlisted),
    })
}

#[inline(always)]
fn leave_if(rare: bool) -> Option<()> {
    if rare {
        cold_path();
        return None;
    }
    Some(())
}
