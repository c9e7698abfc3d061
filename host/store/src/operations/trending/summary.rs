//! The leading targets of one bucket: Space-Saving (Metwally et al., 2005), in batches and with removals.
//!
//! Counts are exact until more than [`CAPACITY`] targets have reactions in the bucket. Then the least
//! are dropped, and `slack` records the most that a dropped one can have. It never exceeds the
//! reactions added, divided by the capacity. The weak case is a flat bucket, where no target has more
//! than that.

use std::cmp::Reverse;

use std::fmt;

use foldhash::HashMap;
use itertools::Itertools;

use crate::names::TargetId;

pub(super) const CAPACITY: usize = 1_000;
/// On shards each of the 256 slots has summaries of its own.
pub(super) const CAPACITY_OF_SLOT: usize = 16;

/// A true count lies between these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Bounds {
    pub(super) least: i64,
    pub(super) most: i64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    /// The most that a target without an entry has.
    pub(super) slack: i64,
    pub(super) entries: HashMap<TargetId, Bounds>,
}

impl Summary {
    /// Returns whether anything has changed.
    pub(super) fn add(
        &mut self,
        deltas: impl IntoIterator<Item = (TargetId, i64)>,
        capacity: usize,
    ) -> bool {
        let (slack, mut has_changed) = (self.slack, false);
        for (target, delta) in deltas {
            if delta > 0 || delta < 0 && self.entries.contains_key(&target) {
                let bounds = self.entries.entry(target).or_insert(Bounds { least: 0, most: slack });
                *bounds =
                    Bounds { least: (bounds.least + delta).max(0), most: bounds.most + delta };
                has_changed = true;
            }
        }
        self.entries.retain(|_, bounds| bounds.most > 0);
        if self.entries.len() > capacity {
            let mut all = self.entries.drain().collect_vec();
            let rank = |&(target, it): &(TargetId, Bounds)| Reverse((it.most, it.least, target));
            let (kept, (_, highest_dropped), _) = all.select_nth_unstable_by_key(capacity, rank);
            self.slack = slack.max(highest_dropped.most);
            self.entries = kept.iter().copied().collect();
        }
        has_changed
    }

    /// Takes in a summary of other targets.
    pub(super) fn join(&mut self, other: Self) {
        self.slack = self.slack.max(other.slack);
        self.entries.extend(other.entries);
    }

    /// Passes over whatever no host could have written.
    pub(super) fn parse(text: &str) -> Self {
        let mut parts = text.split(' ');
        let slack = parts.next().and_then(count).unwrap_or_default();
        let entry = |text: &str| {
            let (target, least, most) = text.split(',').collect_tuple()?;
            let bounds = Bounds { least: count(least)?, most: count(most)? };
            Some((TargetId(target.parse().ok()?), bounds))
        };
        Self { slack, entries: parts.filter_map(entry).collect() }
    }
}

/// Small enough that no sum overflows.
fn count(text: &str) -> Option<i64> {
    text.parse().ok().filter(|count| (0..1 << 44).contains(count))
}

/// `<slack> <target>,<least>,<most> ...`
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slack.fmt(f)?;
        self.entries.iter().try_for_each(|(id, it)| write!(f, " {id},{},{}", it.least, it.most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn true_counts_stay_within_the_bounds_and_the_slack_within_its_share() {
        for seed in 0..8 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut summary, mut standing, mut added) = (Summary::default(), Vec::new(), 0);
            for _ in 0..20 {
                let mut deltas = HashMap::<TargetId, i64>::default();
                for _ in 0..rng.usize(..4_000) {
                    if standing.is_empty() || rng.u64(..10) >= seed {
                        let spread = 1 << rng.u32(1..18);
                        standing.push(TargetId(rng.i64(1..=spread)));
                        *deltas.entry(standing[standing.len() - 1]).or_default() += 1;
                        added += 1;
                    } else {
                        let gone = standing.swap_remove(rng.usize(..standing.len()));
                        *deltas.entry(gone).or_default() -= 1;
                    }
                }
                summary.add(deltas, CAPACITY);
                assert_eq!(Summary::parse(&summary.to_string()), summary);
                let truth = standing.iter().counts();
                for target in truth.keys().copied().chain(summary.entries.keys()) {
                    let absent = Bounds { least: 0, most: summary.slack };
                    let Bounds { least, most } = *summary.entries.get(target).unwrap_or(&absent);
                    let count = truth.get(target).map_or(0, |&count| count as i64);
                    assert!((least..=most).contains(&count), "seed {seed}, {target}");
                }
                assert!(summary.entries.len() <= CAPACITY, "seed {seed}");
                assert!(summary.slack * CAPACITY as i64 <= added, "seed {seed}");
            }
            assert!(seed > 3 || summary.slack > 0, "seed {seed} never filled the summary");
        }
    }
}
