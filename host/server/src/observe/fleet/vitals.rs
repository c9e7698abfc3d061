//! How a host, or several together, fared in one second.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use thumbup_backends::clock::now_ms;

use crate::observe::metrics::LATENCY_BOUNDS;

/// A back end that is asked every second and has not answered for this long is down.
const SILENCE_MS: u64 = 2_500;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Vitals {
    /// Per second, indexed by [`Tier`](crate::tiers::tier::Tier). See `meter::charge_database`.
    pub(crate) reads: [f64; 4],
    /// Per second.
    pub(crate) edge_reads: f64,
    /// Per second.
    pub(crate) user_lookups: f64,
    /// Per second.
    pub(crate) likes: f64,
    /// Replies of 429 and 503, per second.
    pub(crate) errors: f64,
    /// Those of 429.
    pub(crate) limited: f64,
    /// Replies of 503 to likes, and to everything else, per second.
    pub(crate) refused_likes: f64,
    pub(crate) refused_reads: f64,
    /// Why likes were refused, if any were.
    pub(crate) refusal: Option<String>,
    /// How many requests took no longer than each of [`LATENCY_BOUNDS`], and then all of them.
    pub(super) latency: Vec<u64>,
    pub(crate) hosts: u32,
    /// The hosts that cannot reach each back end.
    pub(crate) redis_down: u32,
    pub(crate) database_down: u32,
    pub(crate) backlog: i64,
    pub(crate) oldest_seconds: i64,
    /// How many seconds each sink of events is behind.
    pub(crate) sinks: BTreeMap<String, i64>,
    /// Since the start.
    pub(crate) dropped_samples: u64,
    /// When the journal last began anew, and when an entry was last set aside.
    pub(crate) recovered_at: Option<i64>,
    pub(crate) dead_letter_at: Option<i64>,
}

impl Vitals {
    /// All hosts look at one journal, and at the same sinks, so those figures are not summed.
    pub(crate) fn plus(self, other: &Self) -> Self {
        let latency = self.latency.iter().zip_longest(&other.latency);
        Self {
            reads: std::array::from_fn(|tier| self.reads[tier] + other.reads[tier]),
            edge_reads: self.edge_reads + other.edge_reads,
            user_lookups: self.user_lookups + other.user_lookups,
            likes: self.likes + other.likes,
            errors: self.errors + other.errors,
            limited: self.limited + other.limited,
            refused_likes: self.refused_likes + other.refused_likes,
            refused_reads: self.refused_reads + other.refused_reads,
            refusal: self.refusal.or_else(|| other.refusal.clone()),
            latency: latency
                .map(|pair| pair.map_any(|a| *a, |b| *b).reduce(|a, b| a + b))
                .collect(),
            hosts: self.hosts + other.hosts,
            redis_down: self.redis_down + other.redis_down,
            database_down: self.database_down + other.database_down,
            backlog: self.backlog.max(other.backlog),
            oldest_seconds: self.oldest_seconds.max(other.oldest_seconds),
            sinks: other.sinks.clone().into_iter().chain(self.sinks).collect(),
            dropped_samples: self.dropped_samples + other.dropped_samples,
            recovered_at: self.recovered_at.max(other.recovered_at),
            dead_letter_at: self.dead_letter_at.max(other.dead_letter_at),
        }
    }

    /// Interpolated within its bucket, as Prometheus does.
    pub(crate) fn p99_seconds(&self) -> Option<f64> {
        let rank = 0.99 * *self.latency.last().filter(|&&requests| requests > 0)? as f64;
        let counts = self.latency.iter().map(|&count| count as f64);
        let steps = std::iter::once((0.0, 0.0)).chain(LATENCY_BOUNDS.into_iter().zip(counts));
        let found = steps.tuple_windows().find(|(_, (_, count))| *count >= rank);
        Some(found.map_or(LATENCY_BOUNDS[LATENCY_BOUNDS.len() - 1], |(low, high)| {
            low.0 + (high.0 - low.0) * (rank - low.1) / (high.1 - low.1)
        }))
    }
}

/// When a back end last answered.
pub(crate) struct Heartbeat(AtomicU64);

impl Heartbeat {
    pub(super) fn new() -> Self {
        Self(now_ms().into())
    }

    pub(crate) fn beat(&self) {
        self.0.store(now_ms(), Relaxed);
    }

    pub(super) fn is_silent(&self) -> bool {
        now_ms().saturating_sub(self.0.load(Relaxed)) > SILENCE_MS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn took(seconds: f64, requests: u64) -> Vitals {
        let buckets = LATENCY_BOUNDS.map(|bound| if seconds <= bound { requests } else { 0 });
        Vitals { latency: [&buckets[..], &[requests]].concat(), ..Vitals::default() }
    }

    #[test]
    fn the_fleets_p99_is_that_of_all_requests_together() {
        let p99 = |slow| took(0.001, 1_000).plus(&took(0.3, slow)).p99_seconds().unwrap();
        assert!((0.0005..=0.001).contains(&p99(5)));
        assert!((0.25..=0.5).contains(&p99(50)));
        assert_eq!(took(0.001, 0).p99_seconds(), None);
        assert_eq!(took(60.0, 1).p99_seconds(), Some(10.0));
    }
}
