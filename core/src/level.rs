//! A count of up to 64 bits in the 15 bits of a cell.
//!
//! Counts below [`EXACT`] stand for themselves. Above, each doubling has 256 steps, as in a small
//! floating-point number. Levels are ordered like their counts, so they compare without decoding.

/// The first count that is not followed by its successor.
pub(crate) const EXACT: u16 = 1 << EXACT_BITS;
/// The highest level.
pub(crate) const MAX: u16 = EXACT + ((64 - EXACT_BITS as u16) << STEP_BITS) - 1;

const EXACT_BITS: u32 = 14;
const STEP_BITS: u32 = 8;
const STEPS: u16 = 1 << STEP_BITS;

// The vector code takes the sign bit for itself.
const _: () = assert!(MAX <= i16::MAX as u16);

pub(crate) fn count(level: u16) -> u64 {
    match level.checked_sub(EXACT) {
        None => level.into(),
        Some(above) => {
            u64::from(STEPS + above % STEPS) << (EXACT_BITS - STEP_BITS + u32::from(above / STEPS))
        }
    }
}

/// The highest level that does not exceed `count`.
pub(crate) fn floor(count: u64) -> u16 {
    if count < u64::from(EXACT) {
        return count as u16;
    }
    let log = count.ilog2();
    let step = (count >> (log - STEP_BITS)) as u16 - STEPS;
    EXACT + (log - EXACT_BITS) as u16 * STEPS + step
}

/// Rounds up with the chance that makes the expected count right, so that small weights still move
/// a large count.
pub(crate) fn round(exact: u64, random: u64) -> u16 {
    if exact < u64::from(EXACT) {
        return exact as u16;
    }
    let step_bits = exact.ilog2() - STEP_BITS;
    floor(exact.saturating_add(random >> (64 - step_bits)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_rise_with_their_counts_and_survive_a_round_trip() {
        for level in 1..=MAX {
            assert!(count(level - 1) < count(level));
            assert_eq!(floor(count(level)), level);
            assert_eq!(floor(count(level) - 1), level - 1);
            assert_eq!(round(count(level), u64::MAX), level);
        }
        assert_eq!(round(u64::MAX, u64::MAX), MAX);
    }

    #[test]
    fn rounding_is_right_on_average() {
        let mut rng = fastrand::Rng::with_seed(1);
        let sum: u64 = (0..100_000).map(|_| count(round(1_000_123, rng.u64(..)))).sum();
        assert!((sum / 100_000).abs_diff(1_000_123) < 20);
    }
}
