//! A ranking's keys as the overview shows them, each with its trend over the last minute.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::history::{BusyKey, DETAILED_FRAMES, SMOOTHING, Second};
use super::titles::Name;
use crate::observe::measures::{Measure, Rates};
use crate::tiers::l1::Rule;

const TREND_POINTS: usize = DETAILED_FRAMES / SMOOTHING;
/// So small a part of a key's rate is drawn as none.
const NEGLIGIBLE: f64 = 0.1;

#[derive(Serialize)]
pub(super) struct Row {
    #[serde(flatten)]
    pub(super) name: Name,
    requests: f32,
    writes: f32,
    /// By the measure that ranks, as are the share and the trend.
    rate: f32,
    share: f32,
    /// Oldest first, in hundredths of the highest. `None` where the key was too far down to be kept.
    trend: [Option<u8>; TREND_POINTS],
    cached: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'static str>,
}

/// One of the seconds that a trend is drawn from.
pub(super) struct Sample<'a> {
    second: &'a Second,
    by_key: HashMap<&'a str, Rates>,
}

impl Sample<'_> {
    /// The highest rate that a key can have had without being kept: that of the ranking's last.
    fn most_if_absent(&self, by: Measure) -> f64 {
        let Second { keys, depth, .. } = self.second;
        let rates = keys.iter().map(|busy| busy.rates.of(by));
        rates.k_largest_by(*depth, f64::total_cmp).nth(depth - 1).unwrap_or(0.0)
    }
}

/// `seconds` runs back in time, and so do the samples.
pub(super) fn trend_samples<'a>(seconds: &[&'a Second]) -> Vec<Sample<'a>> {
    let sample = |&second: &&'a Second| {
        let by_key = second.keys.iter().map(|busy| (&*busy.key, busy.rates)).collect();
        Sample { second, by_key }
    };
    seconds.iter().take(DETAILED_FRAMES).step_by(SMOOTHING).map(sample).collect()
}

/// `keys` are those of the first sample.
pub(super) fn rows(
    keys: &[&BusyKey],
    samples: &[Sample],
    by: Measure,
    rule: impl Fn(&BusyKey) -> Option<Rule>,
) -> Vec<Row> {
    let total = samples[0].second.total.of(by);
    let samples = samples.iter().map(|it| (&it.by_key, it.most_if_absent(by))).collect_vec();
    let row = |busy: &&BusyKey| {
        let trend: [_; TREND_POINTS] = std::array::from_fn(|index| {
            let (by_key, most_if_absent) = samples.get(TREND_POINTS - 1 - index)?;
            let is_negligible = *most_if_absent <= NEGLIGIBLE * busy.rates.of(by);
            by_key.get(&*busy.key).map(|rates| rates.of(by)).or(is_negligible.then_some(0.0))
        });
        let highest = trend.into_iter().flatten().fold(0.0, f64::max);
        let rate = |by| round(busy.rates.of(by), 10.0);
        Row {
            name: Name::of(&busy.key),
            requests: rate(Measure::Accesses),
            writes: rate(Measure::Writes),
            rate: rate(by),
            share: round((busy.rates.of(by) / total).min(1.0), 10_000.0),
            trend: trend.map(|rate| rate.map(|rate| (100.0 * rate / highest).round() as u8)),
            cached: busy.cached,
            rule: rule(busy).map(Rule::name),
        }
    };
    keys.iter().map(row).collect()
}

/// Digits that nobody reads would only cost bandwidth.
pub(super) fn round(value: f64, steps: f64) -> f32 {
    ((value * steps).round() / steps) as f32
}
