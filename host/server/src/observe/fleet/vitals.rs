//! How a host, or several together, fared in one second.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use itertools::Itertools;
use prometheus::core::Metric;
use serde::{Deserialize, Serialize};
use thumbup_backends::clock::{now_ms, unix_ms};

use crate::observe::metrics::{LATENCY_BOUNDS, METRICS};

/// A back end that is asked every second and has not answered for this long is down.
const SILENCE_MS: u64 = 2_500;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Vitals {
    /// Per second, indexed by [`Tier`](crate::tiers::tier::Tier). See [`charge_database`].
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
    latency: Vec<u64>,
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

/// The metrics at one moment.
struct Totals {
    at: Instant,
    reads: [u64; 4],
    edge_reads: u64,
    user_lookups: u64,
    queries: u64,
    likes: u64,
    limited: u64,
    refused: u64,
    refused_likes: u64,
    latency: Vec<u64>,
    recoveries: u64,
    dead_letters: u64,
}

impl Totals {
    fn now() -> Self {
        let latency = METRICS.latency.metric();
        let latency = latency.get_histogram();
        let buckets = latency.get_bucket().iter().map(|bucket| bucket.cumulative_count());
        Self {
            at: Instant::now(),
            reads: METRICS.reads.each_ref().map(|reads| reads.get()),
            edge_reads: METRICS.edge_reads.get(),
            user_lookups: METRICS.user_lookups.get(),
            queries: METRICS.loads.get(),
            likes: METRICS.likes.get(),
            limited: METRICS.limited.get(),
            refused: METRICS.refused.get(),
            refused_likes: METRICS.refused_likes.get(),
            latency: buckets.chain([latency.get_sample_count()]).collect(),
            recoveries: METRICS.journal.recoveries.get(),
            dead_letters: METRICS.journal.dead_letters.get(),
        }
    }
}

/// Turns the ever-growing metrics into what happened since it was last read.
pub(super) struct Meter {
    last: Totals,
    /// The flusher's figures, and when they last changed.
    flusher: ([i64; 3], Instant),
    recovered_at: Option<i64>,
    dead_letter_at: Option<i64>,
}

impl Meter {
    /// Takes the times of the last incidents before this host started.
    pub(super) fn new([recovered_at, dead_letter_at]: [Option<i64>; 2]) -> Self {
        // What the start itself met is news too.
        let last = Totals { recoveries: 0, dead_letters: 0, ..Totals::now() };
        Self { flusher: ([0; 3], last.at), last, recovered_at, dead_letter_at }
    }

    /// The flusher measures between its commits, so its figure stands still while one of them hangs.
    fn oldest_seconds(&mut self) -> i64 {
        let journal = METRICS.journal;
        let (backlog, oldest) = (journal.backlog.get(), journal.oldest_seconds.get());
        let figures = [backlog, oldest, journal.flushes.get() as i64];
        if backlog == 0 || figures != self.flusher.0 {
            self.flusher = (figures, Instant::now());
        }
        oldest + self.flusher.1.elapsed().as_secs_f64().round() as i64
    }

    /// An incident stays news when the host that met it is gone.
    pub(super) fn hear(&mut self, peer: &Vitals) {
        self.recovered_at = self.recovered_at.max(peer.recovered_at);
        self.dead_letter_at = self.dead_letter_at.max(peer.dead_letter_at);
    }

    pub(super) fn read(&mut self, redis_down: bool, database_down: bool) -> Vitals {
        let oldest_seconds = self.oldest_seconds();
        let before = std::mem::replace(&mut self.last, Totals::now());
        let now = &self.last;
        // A shorter time would make a few requests look like a surge.
        let seconds = (now.at - before.at).as_secs_f64().max(1.0);
        let rate = |now: u64, before: u64| (now - before) as f64 / seconds;
        let when = |happened: bool| happened.then(unix_ms);
        self.recovered_at = when(now.recoveries > before.recoveries).or(self.recovered_at);
        self.dead_letter_at = when(now.dead_letters > before.dead_letters).or(self.dead_letter_at);
        METRICS.redis_down.set(redis_down.into());
        METRICS.database_down.set(database_down.into());
        let refused = rate(now.refused, before.refused);
        let refused_likes = rate(now.refused_likes, before.refused_likes);
        let limited = rate(now.limited, before.limited);
        let reads = std::array::from_fn(|tier| rate(now.reads[tier], before.reads[tier]));
        let user_lookups = rate(now.user_lookups, before.user_lookups);
        Vitals {
            reads: charge_database(reads, user_lookups, rate(now.queries, before.queries)),
            edge_reads: rate(now.edge_reads, before.edge_reads),
            user_lookups,
            likes: rate(now.likes, before.likes),
            errors: refused + limited,
            limited,
            refused_likes,
            refused_reads: (refused - refused_likes).max(0.0),
            refusal: (refused_likes > 0.0).then(|| (*METRICS.refusal.lock()).into()),
            latency: now.latency.iter().zip(before.latency).map(|(now, old)| now - old).collect(),
            hosts: 1,
            redis_down: redis_down.into(),
            database_down: database_down.into(),
            backlog: METRICS.journal.backlog.get(),
            oldest_seconds,
            sinks: METRICS.sink_lags.lock().clone(),
            dropped_samples: METRICS.dropped_samples.get(),
            recovered_at: self.recovered_at,
            dead_letter_at: self.dead_letter_at,
        }
    }
}

/// Turns reads by the tier that had their counts into what each tier really did. A read that asked the
/// database about its user is no cache's, and nor is a query for a list or for a refresh.
///
/// The counters do not tell how many reads both missed and asked about their user. Those share a query,
/// so the number of queries decides between "all of them" and "none".
fn charge_database([l1, l2, missed, stale]: [f64; 4], user_lookups: f64, queries: f64) -> [f64; 4] {
    // A read whose lookup failed is among the stale ones.
    let lookups = (user_lookups - stale).max(0.0);
    let asked = queries.clamp(missed.max(lookups), missed + lookups).min(l1 + l2 + missed);
    let spared = if l1 + l2 > 0.0 { (1.0 - (asked - missed) / (l1 + l2)).max(0.0) } else { 0.0 };
    [l1 * spared, l2 * spared, asked.max(queries), stale]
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
