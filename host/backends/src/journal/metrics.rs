//! The flusher's counters.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntGauge, register_int_counter, register_int_gauge};

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("metric names are valid and distinct"));

pub struct Metrics {
    pub flushes: IntCounter,
    pub backlog: IntGauge,
    pub oldest_seconds: IntGauge,
    pub recoveries: IntCounter,
    pub dead_letters: IntCounter,
}

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        Ok(Self {
            flushes: register_int_counter!(
                "thumbup_flushes_total",
                "Transactions that moved journal entries to the database"
            )?,
            backlog: register_int_gauge!(
                "thumbup_journal_backlog",
                "Likes in the journal that the database does not have yet"
            )?,
            oldest_seconds: register_int_gauge!(
                "thumbup_journal_oldest_seconds",
                "The age of the oldest like in the journal"
            )?,
            recoveries: register_int_counter!(
                "thumbup_journal_recoveries_total",
                "New epochs of journal partitions, after Redis changed; unflushed likes may be lost"
            )?,
            dead_letters: register_int_counter!(
                "thumbup_journal_dead_letters_total",
                "Journal entries moved to a table, as undecodable or for likes that the database refused"
            )?,
        })
    }
}
