//! One bucket, in plain code. This is the reference that the vector code must agree with.
//!
//! A cell is one lane of both arrays, and its [level](crate::level) stands for its count. Levels round
//! a large count, and for a key that gets there in small steps the errors add up. Such a cell becomes
//! *wide* instead: it takes a second lane for the number of whole [`SPAN`]s in its count, and its own
//! level holds the rest, from `SPAN + 1` to `2 * SPAN`. So the vector code can still raise it by one.

use crate::decay::Decay;
use crate::level::{self, EXACT};

pub(crate) const LANES: usize = 8;
pub(crate) const SPAN: u16 = EXACT / 2;
/// A lane with this level plus `n` is the second lane of cell `n`. In place of a fingerprint it has
/// the number of spans.
const SECOND: u16 = 0x7f00;
/// Heavier adds are rounded by less than they weigh.
const MAX_EXACT_WEIGHT: u64 = 64;
/// A cell that has counted more does not give up its lane to a wide one.
pub(crate) const MAX_SPARE_LEVEL: u16 = 256;

const _: () = assert!(level::MAX < SECOND);

/// A lane is empty when both its numbers are 0, and no two cells share a fingerprint.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C, align(32))]
pub(crate) struct Bucket {
    pub(crate) fingerprints: [u16; LANES],
    pub(crate) levels: [u16; LANES],
}

// A bucket never straddles a cache line.
const _: () = assert!(size_of::<Bucket>() == 32 && align_of::<Bucket>() == 32);

/// Never 0, which marks an empty cell.
#[inline(always)]
pub(crate) fn fingerprint(hash: u64) -> u16 {
    ((hash >> 16) as u16).saturating_add(1)
}

/// The spans and the level of a wide cell with this count, which is not 0.
pub(crate) fn split(count: u64) -> (u64, u16) {
    let span = u64::from(SPAN);
    ((count - 1) / span, SPAN + 1 + ((count - 1) % span) as u16)
}

/// How a count past [`EXACT`] is stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    /// In a wide cell, if a lane can be spared.
    Exact,
    Rounded,
}

impl Bucket {
    pub(crate) fn count(&self, fingerprint: u16) -> u64 {
        self.find(fingerprint).map_or(0, |lane| self.count_at(lane))
    }

    #[inline]
    pub(crate) fn count_at(&self, lane: usize) -> u64 {
        let level = self.levels[lane % LANES];
        if level <= SPAN {
            return level.into();
        }
        match self.second_lane(lane) {
            Some(second) => {
                u64::from(self.fingerprints[second % LANES]) * u64::from(SPAN)
                    + u64::from(level - SPAN)
            }
            None if level >= SECOND => 0,
            None => level::count(level),
        }
    }

    /// Whether the key's count is worth keeping exact after an add of this weight.
    pub(crate) fn precision(&self, fingerprint: u16, weight: u64, depth: usize) -> Precision {
        // In a crowd, a cell may be rounded for lack of a lane, and not because its weights were heavy.
        // It must not pass that rounding on to each key that it pushes out of the ledger.
        let is_crowded = || self.most_spans() > 0 || self.spare_lane(depth).is_none();
        let is_exact = |lane: usize| {
            self.is_wide(lane)
                || (weight <= MAX_EXACT_WEIGHT && (self.levels[lane] <= EXACT || is_crowded()))
        };
        if self.find(fingerprint).is_some_and(is_exact) {
            Precision::Exact
        } else {
            Precision::Rounded
        }
    }

    /// Counts a key, or lets it challenge the weakest cell. Returns the key's count. `decay` is
    /// given if this add is sampled.
    pub(crate) fn add(
        &mut self,
        fingerprint: u16,
        weight: u64,
        depth: usize,
        decay: Option<&Decay>,
        random: u64,
    ) -> u64 {
        // The top byte decides the decay, so rounding draws on all the bits afresh.
        let rounding = (random ^ (random >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        let own = self.find(fingerprint);
        let lane = own.unwrap_or_else(|| self.weakest(depth));
        let held = self.count_at(lane);
        // The vector code leaves the second lane where it is, and `store` and `widen` could move it.
        if own.is_some() && weight == 1 && self.levels[lane] < EXACT && self.is_wide(lane) {
            self.levels[lane] += 1;
            return held + 1;
        }
        let strikes = decay.is_some_and(|decay| decay.strikes(held, weight, random));
        let (owner, count) = if own.is_some() {
            (fingerprint, held.saturating_add(weight))
        } else if weight > held || (weight == held && strikes) {
            (fingerprint, weight)
        } else if strikes {
            (self.fingerprints[lane], held - weight)
        } else {
            return 0;
        };
        let is_wide =
            count > EXACT.into() && self.precision(owner, weight, depth) == Precision::Exact;
        self.store(lane, owner, level::round(count, rounding));
        if is_wide {
            self.widen(lane, count, depth);
        }
        if owner == fingerprint { self.count_at(lane) } else { 0 }
    }

    /// Frees the key's cell, and returns what it had counted.
    pub(crate) fn remove(&mut self, fingerprint: u16) -> u64 {
        let Some(lane) = self.find(fingerprint) else { return 0 };
        let count = self.count_at(lane);
        self.store(lane, 0, 0);
        count
    }

    /// Gives a key a cell with this count, unless every cell holds as much.
    pub(crate) fn offer(
        &mut self,
        fingerprint: u16,
        count: u64,
        depth: usize,
        precision: Precision,
    ) {
        let lane = self.find(fingerprint).unwrap_or_else(|| self.weakest(depth));
        let level = level::floor(count);
        if level::count(level) > self.count_at(lane) {
            self.store(lane, fingerprint, level);
            if precision == Precision::Exact {
                self.widen(lane, count, depth);
            }
        }
    }

    pub(crate) fn halve(&mut self, depth: usize) {
        // The usual case, in a form that compiles to vector code.
        if self.levels.iter().fold(0, |all, level| all | level) < SPAN {
            for (fingerprint, level) in self.fingerprints.iter_mut().zip(&mut self.levels) {
                *level /= 2;
                *fingerprint = if *level == 0 { 0 } else { *fingerprint };
            }
            return;
        }
        for lane in 0..LANES {
            if (1..SECOND).contains(&self.levels[lane]) {
                let (half, was_wide) = (self.count_at(lane) / 2, self.is_wide(lane));
                self.store(
                    lane,
                    if half == 0 { 0 } else { self.fingerprints[lane] },
                    level::floor(half),
                );
                if was_wide {
                    self.widen(lane, half, depth);
                }
            }
        }
    }

    /// The fingerprint and count of each lane. A second lane shows as empty.
    pub(crate) fn cells(&self) -> impl ExactSizeIterator<Item = (u16, u64)> {
        (0..LANES).map(|lane| match self.count_at(lane) {
            0 => (0, 0),
            count => (self.fingerprints[lane], count),
        })
    }

    pub(crate) fn find(&self, fingerprint: u16) -> Option<usize> {
        (0..LANES)
            .find(|&lane| self.fingerprints[lane] == fingerprint && self.levels[lane] < SECOND)
    }

    pub(crate) fn is_wide(&self, lane: usize) -> bool {
        self.levels[lane] > SPAN && self.second_lane(lane).is_some()
    }

    /// The most spans that any cell has, or 0 if none is wide.
    pub(crate) fn most_spans(&self) -> u16 {
        let lanes = self.levels.iter().zip(self.fingerprints);
        lanes.map(|(&level, spans)| if level >= SECOND { spans } else { 0 }).max().unwrap_or(0)
    }

    /// Whether adds could have left it so.
    pub(crate) fn is_possible(&self) -> bool {
        (0..LANES).all(|lane| match (self.fingerprints[lane], self.levels[lane]) {
            (0, 0) => true,
            (fingerprint @ 1.., 1..=level::MAX) => self.find(fingerprint) == Some(lane),
            (2.., level @ SECOND..) => {
                let cell = usize::from(level - SECOND);
                self.levels.get(cell).is_some_and(|level| (SPAN + 1..=EXACT).contains(level))
                    && self.second_lane(cell) == Some(lane)
            }
            _ => false,
        })
    }

    pub(crate) fn set(&mut self, lane: usize, fingerprint: u16, level: u16) {
        self.fingerprints[lane] = fingerprint;
        self.levels[lane] = level;
    }

    /// Overwrites a cell, and frees its second lane.
    fn store(&mut self, lane: usize, fingerprint: u16, level: u16) {
        if self.levels[lane] > SPAN
            && let Some(second) = self.second_lane(lane)
        {
            self.set(second, 0, 0);
        }
        self.set(lane, fingerprint, level);
    }

    /// Makes a cell's count exact, if it needs that and a lane can be spared.
    fn widen(&mut self, lane: usize, count: u64, depth: usize) {
        if count <= EXACT.into() {
            return;
        }
        let (spans, level) = split(count);
        if let Ok(spans) = u16::try_from(spans)
            && let Some(spare) = self.spare_lane(depth)
        {
            self.levels[lane] = level;
            self.set(spare, spans, SECOND + lane as u16);
        }
    }

    fn spare_lane(&self, depth: usize) -> Option<usize> {
        Some(self.weakest(depth)).filter(|&lane| self.levels[lane] <= MAX_SPARE_LEVEL)
    }

    #[inline]
    fn second_lane(&self, lane: usize) -> Option<usize> {
        self.levels.iter().position(|&level| level == SECOND + lane as u16)
    }

    /// The first of the cells with the lowest count.
    fn weakest(&self, depth: usize) -> usize {
        let lowest = (0..depth).min_by_key(|&lane| self.levels[lane]).unwrap_or(0);
        if self.levels[lowest] <= SPAN || self.most_spans() == 0 {
            return lowest;
        }
        let cells = (0..depth).filter(|&lane| self.levels[lane] < SECOND);
        cells.min_by_key(|&lane| self.count_at(lane)).unwrap_or(lowest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raising_a_wide_cell_by_one_leaves_its_second_lane_in_place() {
        let mut bucket = Bucket::default();
        bucket.offer(100, 5, LANES, Precision::Exact);
        bucket.offer(200, 20_000, LANES, Precision::Exact);
        bucket.remove(100);
        let mut expected = bucket;
        expected.levels[1] += 1;
        assert_eq!(bucket.add(200, 1, LANES, None, 0), 20_001);
        assert!(bucket.is_wide(1) && bucket == expected);
    }
}
