//! The process's counters. None carries a key's name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use parking_lot::Mutex;
use prometheus::{
    Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, register_histogram,
    register_int_counter, register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};
use thumbup_backends::journal;

/// In seconds.
pub(crate) const LATENCY_BOUNDS: [f64; 17] = [
    0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5,
    1.0, 2.5, 5.0, 10.0,
];

pub(crate) static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("metric names are valid and distinct"));

pub(crate) struct Metrics {
    /// Indexed by [`Tier`](crate::tiers::tier::Tier).
    pub(crate) reads: [IntCounter; 4],
    pub(crate) edge_reads: IntCounter,
    pub(crate) user_lookups: IntCounter,
    pub(crate) likes: IntCounter,
    pub(crate) refused_likes: IntCounter,
    /// Why the last of those was refused.
    pub(crate) refusal: Mutex<&'static str>,
    pub(crate) latency: Histogram,
    pub(crate) redis_down: IntGauge,
    pub(crate) database_down: IntGauge,
    pub(crate) refused: IntCounter,
    pub(crate) limited: IntCounter,
    pub(crate) loads: IntCounter,
    pub(crate) dropped_samples: IntCounter,
    pub(crate) journal: &'static journal::Metrics,
    pub(crate) erasure_seconds: IntGauge,
    pub(crate) streams: IntGauge,
    /// These three are by sink.
    pub(crate) delivered: IntCounterVec,
    pub(crate) sink_failures: IntCounterVec,
    sink_lag: IntGaugeVec,
    /// The same lags, for the dashboard.
    pub(crate) sink_lags: Mutex<BTreeMap<String, i64>>,
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        let reads = register_int_counter_vec!(
            "thumbup_reads_total",
            "Reads, by the tier that answered: this host's memory (l1), Redis (l2), the database, or an old value (stale)",
            &["tier"]
        )?;
        Ok(Self {
            reads: ["l1", "l2", "database", "stale"].map(|tier| reads.with_label_values(&[tier])),
            edge_reads: register_int_counter!(
                "thumbup_edge_reads_total",
                "Reads that edge workers answered, by their reports to this host"
            )?,
            user_lookups: register_int_counter!(
                "thumbup_user_lookups_total",
                "Reads that asked the database what their user has given, whichever tier had the counts"
            )?,
            likes: register_int_counter!(
                "thumbup_likes_total",
                "Likes and unlikes acknowledged. In these metrics, a like is any reaction"
            )?,
            refused_likes: register_int_counter!(
                "thumbup_refused_likes_total",
                "Likes and unlikes refused with 503, because of overload or a failing back end"
            )?,
            refusal: Mutex::default(),
            latency: register_histogram!(
                "thumbup_request_seconds",
                "How long requests for posts and likes took to answer",
                LATENCY_BOUNDS.into()
            )?,
            redis_down: register_int_gauge!(
                "thumbup_redis_down",
                "1 while Redis has not answered for 2.5 s"
            )?,
            database_down: register_int_gauge!(
                "thumbup_database_down",
                "1 while the database has not answered a read for 2.5 s"
            )?,
            refused: register_int_counter!(
                "thumbup_refused_total",
                "Requests refused with 503, because of overload or a failing back end"
            )?,
            limited: register_int_counter!(
                "thumbup_limited_total",
                "Requests refused with 429, because their user, address or kind asked too often"
            )?,
            loads: register_int_counter!(
                "thumbup_database_loads_total",
                "Reads of the database on behalf of requests"
            )?,
            dropped_samples: register_int_counter!(
                "thumbup_dropped_samples_total",
                "Accesses that the detector was too busy to count"
            )?,
            journal: &journal::METRICS,
            erasure_seconds: register_int_gauge!(
                "thumbup_erasure_oldest_seconds",
                "The age of the oldest erasure that has not ended. Every host reports the same, so do not sum it"
            )?,
            streams: register_int_gauge!("thumbup_live_streams", "Open streams of live counts")?,
            delivered: register_int_counter_vec!(
                "thumbup_sink_events_total",
                "Events that this host has delivered. One host at a time serves each sink",
                &["sink"]
            )?,
            sink_failures: register_int_counter_vec!(
                "thumbup_sink_failures_total",
                "Deliveries that failed, and will be tried again",
                &["sink"]
            )?,
            sink_lag: register_int_gauge_vec!(
                "thumbup_sink_lag_seconds",
                "The age of the oldest event that a sink has not had. Every host reports the same, so do not sum it",
                &["sink"]
            )?,
            sink_lags: Mutex::default(),
        })
    }

    pub(crate) fn set_sink_lags(&self, lags: &BTreeMap<String, i64>) {
        lags.iter().for_each(|(sink, lag)| self.sink_lag.with_label_values(&[sink]).set(*lag));
        let before = std::mem::replace(&mut *self.sink_lags.lock(), lags.clone());
        for gone in before.keys().filter(|sink| !lags.contains_key(*sink)) {
            let _ = self.sink_lag.remove_label_values(&[gone]);
        }
    }
}
