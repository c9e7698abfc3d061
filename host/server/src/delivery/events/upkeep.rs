//! Lets old events expire, and measures how far each sink is behind.

use std::collections::BTreeMap;
use std::time::Duration;

use thumbup_backends::clock::unix_ms;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Result, Store};
use tokio::time::{Instant, sleep};

use crate::observe::metrics::METRICS;

const LAG_PERIOD: Duration = Duration::from_secs(1);
/// Without any sink, there is seldom anything to find.
const IDLE_LAG_PERIOD: Duration = Duration::from_secs(5);
const EXPIRY_PERIOD: Duration = Duration::from_secs(30);
/// A sink is no longer configured once no host has served it for the retention, and at least so long.
const MIN_ABANDONED_MS: i64 = 3_600_000;

pub(crate) fn start_upkeep(store: Store, retention: Duration, has_sinks: bool) {
    tasks::service("lag of the sinks", keep_measuring(store.clone(), has_sinks));
    tasks::service("expiry of events", keep_expiring(store, retention));
}

async fn keep_measuring(store: Store, has_sinks: bool) {
    let mut lags = BTreeMap::new();
    loop {
        sleep(if has_sinks || !lags.is_empty() { LAG_PERIOD } else { IDLE_LAG_PERIOD }).await;
        // While the database is away, the last figures stand.
        if let Ok(sinks) = store.sinks().await {
            let lag = |since: Option<i64>| since.map_or(0, |at| (unix_ms() - at).max(0) / 1_000);
            lags = sinks.into_iter().map(|it| (it.name, lag(it.waiting_since_ms))).collect();
            METRICS.set_sink_lags(&lags);
        }
    }
}

async fn keep_expiring(store: Store, retention: Duration) {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot remove old events");
    loop {
        sleep(EXPIRY_PERIOD.min(retention)).await;
        let expired = expire(&store, retention.as_millis() as i64).await;
        expired.unwrap_or_else(|error| FAILING.report(&error));
    }
}

async fn expire(store: &Store, retention_ms: i64) -> Result<()> {
    for sink in store.sinks().await? {
        if sink.lease_ms < unix_ms() - retention_ms.max(MIN_ABANDONED_MS) {
            tracing::warn!(
                "no host serves the sink {:?} any more, so events expire without it",
                sink.name
            );
            store.forget_sink(&sink.name).await?;
        }
    }
    let mut start = Instant::now();
    while store.expire_events(unix_ms() - retention_ms).await? {
        // Leaves the database to others for at least half the time.
        sleep(start.elapsed()).await;
        start = Instant::now();
    }
    Ok(())
}
