//! The detector's buckets as a picture, of a size that does not depend on their number.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use thumbup_core::{TopK, excerpt};

use crate::observe::measures::{Measure, Window};
use crate::observe::recall::Recall;

const MAX_TILES: usize = 32_768;
pub(crate) const MAX_EXCERPT_BUCKETS: usize = 512;

/// A tile is one byte. This bit says that a cell changed hands in the last second. The others are 0
/// if it is empty, and else 1 and [`STEPS`] for each doubling of its highest count.
const TAKEOVER: u8 = 0x80;
const STEPS: f64 = 4.0;

pub(crate) struct Map {
    pub(super) window: Arc<Window>,
    tiles: Vec<u8>,
    pub(crate) summary: Summary,
}

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    k: usize,
    width: usize,
    depth: usize,
    min_count: u64,
    /// The count at which one more key would be hot.
    bar: u64,
    hot: usize,
    highest: u64,
    used_cells: usize,
    full_buckets: usize,
    takeovers: usize,
    fades_in_seconds: u64,
    recall: Option<Recall>,
}

impl Map {
    pub(super) fn of(window: Arc<Window>) -> Self {
        let [before, top] = [&window.before, &window.after].map(|all| all.of(Measure::Accesses));
        let (tiles, summary) = survey(before, top);
        let (fades_in_seconds, recall) = (window.until_fade, window.recall);
        Self { tiles, summary: Summary { fades_in_seconds, recall, ..summary }, window }
    }

    /// One tile for every `group` buckets.
    pub(crate) fn tiles(&self, buckets: Range<usize>, group: usize) -> Vec<u8> {
        let merge = |a: u8, &b: &u8| (a & !TAKEOVER).max(b & !TAKEOVER) | (a | b) & TAKEOVER;
        let tiles = self.tiles.get(buckets.start..buckets.end.min(self.tiles.len()));
        let groups = tiles.unwrap_or_default().chunks(group).take(MAX_TILES);
        groups.map(|group| group.iter().fold(0, merge)).collect()
    }

    pub(crate) fn excerpt(&self, buckets: Range<usize>) -> Option<Vec<u8>> {
        excerpt::encode(self.window.after.of(Measure::Accesses), buckets).ok()
    }
}

fn survey(before: &TopK, top: &TopK) -> (Vec<u8>, Summary) {
    let (k, width, depth, min_count) = (top.k(), top.width(), top.depth(), top.min_count());
    let bar = excerpt::bar(top);
    let mut summary = Summary { k, width, depth, min_count, bar, ..Summary::default() };
    let mut tiles = Vec::with_capacity(width);
    for (old, cells) in before.buckets().zip(top.buckets()) {
        let (mut lowest, mut highest, mut taken) = (u64::MAX, 0, false);
        for (old, cell) in old.zip(cells) {
            (lowest, highest) = (lowest.min(cell.count), highest.max(cell.count));
            taken |= old.count > 0 && cell.count > 0 && old.fingerprint != cell.fingerprint;
            summary.used_cells += usize::from(cell.count > 0);
        }
        summary.full_buckets += usize::from(lowest > 0);
        summary.takeovers += usize::from(taken);
        tiles.push(heat(highest) | if taken { TAKEOVER } else { 0 });
    }
    for entry in top.tracked() {
        let tile = &mut tiles[entry.bucket];
        *tile = (*tile & !TAKEOVER).max(heat(entry.count)) | *tile & TAKEOVER;
        summary.highest = summary.highest.max(entry.count);
        summary.hot += usize::from(entry.key.is_some() && entry.count >= min_count);
    }
    (tiles, summary)
}

fn heat(count: u64) -> u8 {
    match count {
        0 | 1 => count as u8,
        _ => ((1.5 + STEPS * (count as f64).log2()) as u8).min(!TAKEOVER),
    }
}

#[cfg(test)]
mod tests {
    use thumbup_core::Config;

    use super::*;

    #[test]
    fn a_cell_that_changes_hands_is_marked_and_one_that_fills_is_not() {
        let mut top = TopK::new(Config::new(1).width(1).depth(1)).unwrap();
        // These fill the ledger.
        (0..17).for_each(|key| _ = top.add(&[key], 1_024));
        let mut step = |key: &[u8], weight| {
            let before = top.clone();
            top.add(key, weight).unwrap();
            let (tiles, summary) = survey(&before, &top);
            (tiles[0], summary.takeovers)
        };
        assert_eq!(step(b"first", 1), (41, 0));
        assert_eq!(step(b"second", 600), (41 | TAKEOVER, 1));
    }
}
