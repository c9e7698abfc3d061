//! What a watch has found in some span of time, ready to be shown.

use std::collections::BTreeMap;

use super::outages::Outage;
use super::sample::{By, Method, Plan, Shape, Usage};
use crate::ranking::Unit;

pub(crate) struct Summary {
    pub(crate) plan: Plan,
    pub(crate) seconds: f64,
    /// The leader first.
    pub(crate) rows: Vec<Row>,
    /// The same for the keys' patterns.
    pub(crate) patterns: Vec<Row>,
    pub(crate) total: Usage,
    pub(crate) total_rate: Usage,
    /// The busiest first.
    pub(crate) nodes: Vec<NodeSummary>,
    /// For how many seconds of the whole run each primary gave no answer.
    pub(crate) gaps: BTreeMap<String, u64>,
    pub(crate) skipped: u64,
    /// MONITOR was on for only part of the time, so counts are estimates.
    pub(crate) is_sampled: bool,
}

#[derive(Default)]
pub(crate) struct Row {
    pub(crate) key: Vec<u8>,
    /// What was seen.
    pub(crate) sum: Usage,
    /// For each second in which its primary was watched.
    pub(crate) rate: Usage,
    /// Some of its uses may have been in the part of a sample that was dropped.
    pub(crate) is_lower_bound: bool,
    pub(crate) slot: Option<u16>,
    pub(crate) node: Option<String>,
    pub(crate) shape: Option<Shape>,
}

/// Times are shares of one core.
pub(crate) struct NodeSummary {
    pub(crate) name: String,
    /// Why it is not being heard now.
    pub(crate) trouble: Option<String>,
    /// The longest of a whole run, or else the last if it reaches into this span.
    pub(crate) outage: Option<Outage>,
    /// Whether it has any figures in this span.
    pub(crate) was_heard: bool,
    pub(crate) busy: Option<f64>,
    pub(crate) keyed: f64,
    /// The costliest first.
    pub(crate) keyless: Vec<(String, f64)>,
}

impl Summary {
    /// Such as `127.0.0.1:6379 by HOTKEYS`.
    pub(crate) fn subject(&self) -> String {
        let method = match self.plan.method {
            Method::Hotkeys => "HOTKEYS",
            Method::Monitor if self.is_sampled => "short samples of MONITOR",
            Method::Monitor => "MONITOR",
            Method::Info => "INFO",
        };
        match &self.nodes[..] {
            [only] => format!("{} by {method}", only.name),
            all => format!("{} primaries by {method}", all.len()),
        }
    }

    pub(crate) fn was_heard(&self) -> bool {
        self.nodes.iter().any(|node| node.was_heard)
    }

    pub(crate) fn unit(&self) -> Unit {
        match (self.plan.method, self.plan.by) {
            (Method::Hotkeys, By::Bytes) => Unit::Bytes,
            (Method::Hotkeys, _) => Unit::Microseconds,
            _ => Unit::Count,
        }
    }

    /// What shares are of. That is time wherever it is known and nothing else was asked for.
    pub(crate) fn ranked_by(&self) -> Unit {
        let has_times = self.plan.by != By::Count && self.total.micros > 0.0;
        if self.unit() == Unit::Count && has_times { Unit::Microseconds } else { self.unit() }
    }

    pub(crate) fn amount(&self, usage: Usage) -> f64 {
        in_unit(self.unit(), usage)
    }

    pub(crate) fn share(&self, row: &Row) -> f64 {
        let [own, all] = [row.rate, self.total_rate].map(|it| in_unit(self.ranked_by(), it));
        if own > 0.0 { own / all.max(own) } else { 0.0 }
    }

    /// The share of one core that a row takes, if that is known.
    pub(crate) fn cores(&self, row: &Row) -> Option<f64> {
        (self.plan.by != By::Bytes && self.total.micros > 0.0).then_some(row.rate.micros / 1e6)
    }

    /// Only MONITOR tells reads from writes.
    pub(crate) fn writes(&self, row: &Row) -> Option<f64> {
        (self.plan.method == Method::Monitor).then_some(row.sum.writes)
    }
}

fn in_unit(unit: Unit, usage: Usage) -> f64 {
    match unit {
        Unit::Bytes => usage.bytes,
        Unit::Microseconds => usage.micros,
        Unit::Count | Unit::Weight => usage.uses,
    }
}
