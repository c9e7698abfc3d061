//! How many of the hottest keys the detector lists.
//!
//! A detector cannot tell what it has lost, so a much wider one with another seed counts the same
//! accesses. Neither counts too high, which makes the higher of their counts the better one.

use std::collections::VecDeque;

use itertools::Itertools;
use serde::Serialize;
use thumbup_core::{Config, TopK};

/// A period between two fades has this many checks. Recall differs between its start and its end.
pub(super) const CHECKS_PER_PERIOD: usize = 4;
const BUCKETS_PER_KEY: usize = 16;
/// 128 KiB to 8 MiB.
const WIDTHS: [usize; 2] = [1 << 12, 1 << 18];

/// Means over the last whole period.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Recall {
    /// The keys that should be listed, and those of them that are.
    wanted: f32,
    found: f32,
}

pub(super) struct RecallMeter {
    reference: TopK,
    checks: VecDeque<Recall>,
}

impl RecallMeter {
    pub(super) fn new(top: &TopK, seed: u64) -> Self {
        let width = (BUCKETS_PER_KEY * top.k()).max(4 * top.width()).clamp(WIDTHS[0], WIDTHS[1]);
        let config = Config::new(top.k()).width(width).min_count(top.min_count()).seed(seed);
        Self { reference: TopK::new(config).expect("a valid shape"), checks: VecDeque::new() }
    }

    /// It must be given whatever the detector is given.
    pub(super) fn reference(&mut self) -> &mut TopK {
        &mut self.reference
    }

    pub(super) fn check(&mut self, top: &TopK) {
        let both = [top, &self.reference];
        let keys = both.into_iter().flat_map(TopK::tracked).filter_map(|it| it.key).unique();
        let counted =
            keys.map(|key| (top.estimate(key).max(both[1].estimate(key)), top.is_hot(key)));
        // Of keys that tie for the last places, any will do, so the listed ones come first.
        let truth = counted.filter(|(count, _)| *count >= top.min_count()).k_largest(top.k());
        let (wanted, found) = (truth.len(), truth.filter(|(_, is_listed)| *is_listed).count());
        self.checks.truncate(CHECKS_PER_PERIOD - 1);
        self.checks.push_front(Recall { wanted: wanted as f32, found: found as f32 });
    }

    /// `None` during the first period.
    pub(super) fn recall(&self) -> Option<Recall> {
        let mean = |part: fn(&Recall) -> f32| {
            self.checks.iter().map(part).sum::<f32>() / CHECKS_PER_PERIOD as f32
        };
        let recall = Recall { wanted: mean(|it| it.wanted), found: mean(|it| it.found) };
        (self.checks.len() == CHECKS_PER_PERIOD).then_some(recall)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: usize = 20_000;

    /// The meter's recall and the true one, in the third period of a long-tailed stream.
    fn recalls(k: usize, width: usize, per_second: usize) -> [f32; 2] {
        let mut top = TopK::new(Config::new(k).width(width).min_count(3)).unwrap();
        let (mut meter, mut rng) = (RecallMeter::new(&top, 1), fastrand::Rng::with_seed(1));
        let (mut exact, mut truths) = (vec![0_u64; KEYS], Vec::new());
        for check in 1..=3 * CHECKS_PER_PERIOD {
            for _ in 0..5 * per_second {
                let key = (rng.f64().powi(4) * KEYS as f64) as usize;
                exact[key] += 1;
                top.add(&key.to_le_bytes(), 1).unwrap();
                meter.reference().add(&key.to_le_bytes(), 1).unwrap();
            }
            assert_eq!(meter.recall().is_some(), check > CHECKS_PER_PERIOD);
            meter.check(&top);
            let hot = (0..KEYS).filter(|&key| exact[key] >= 3);
            let truth = hot.map(|key| (exact[key], top.is_hot(&key.to_le_bytes()))).k_largest(k);
            truths.push((truth.len(), truth.filter(|it| it.1).count()));
            if check % CHECKS_PER_PERIOD == 0 {
                top.fade();
                meter.reference().fade();
                exact.iter_mut().for_each(|count| *count /= 2);
            }
        }
        let last = truths.iter().rev().take(CHECKS_PER_PERIOD);
        let (wanted, found) = last.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let measured = meter.recall().unwrap();
        [measured.found / measured.wanted, found as f32 / wanted as f32]
    }

    #[test]
    fn the_measured_recall_is_the_true_one_at_any_width_and_rate() {
        let mut all = Vec::new();
        for (k, width) in [(100, 1), (100, 4), (100, 256), (1_000, 16), (1_000, 2_048)] {
            for per_second in [50, 500, 5_000] {
                let [measured, truth] = recalls(k, width, per_second);
                let case = format!("k {k}, width {width}, {per_second} a second");
                assert!((measured - truth).abs() < 0.01, "{case}: {measured}, not {truth}");
                all.push(truth);
            }
        }
        assert!(all.iter().any(|&it| it < 0.8) && all.iter().any(|&it| it > 0.99), "{all:?}");
    }
}
