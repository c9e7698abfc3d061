//! Reads this host's [`Vitals`] off its metrics.

use std::time::Instant;

use prometheus::core::Metric;
use thumbup_backends::clock::unix_ms;

use super::vitals::Vitals;
use crate::observe::metrics::METRICS;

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
