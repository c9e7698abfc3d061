//! Takes the posts that other programs change out of the caches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{EditLog, Invalidation, Store, Target};

use crate::delivery::brokers::{self, Broker};
use crate::tiers::Tiers;

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Word of a change can come before its commit shows, so a load may still get the old row.
const SECOND_DROP: Duration = Duration::from_millis(300);
const SAVE_PERIOD: Duration = Duration::from_secs(1);

/// Fails if the server keeps no log that can be followed. From then on it follows for ever.
pub(crate) async fn follow_database(store: Store, tiers: Arc<Tiers>) -> Result<()> {
    static FAILING: ThrottledWarning =
        ThrottledWarning::new("cannot follow the database's log of changes");
    // L2 outlives hosts, and holds what changed while none was running.
    let saved = match &tiers.l2 {
        Some(l2) => l2.log_position().await?,
        None => None,
    };
    let mut log = EditLog::open(store, saved.as_deref()).await?;
    tasks::service("reader of edits", async move {
        let mut saved_at = None;
        loop {
            if let Err(error) = follow_one(&tiers, &mut log, &mut saved_at).await {
                FAILING.report(&error);
                log.rewind();
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    });
    Ok(())
}

/// Follows the queue on which other programs name the posts that they have changed.
pub(crate) fn follow_queue(broker: Arc<dyn Broker>, tiers: Arc<Tiers>) {
    let purge = move |changed| purge_twice(tiers.clone(), changed);
    tasks::service("queue of edits", brokers::follow_edits(broker, purge));
}

async fn purge_twice(tiers: Arc<Tiers>, changed: Vec<Target>) -> Result<()> {
    let stale = Invalidation::of(changed);
    tiers.invalidate(&stale).await?;
    tasks::job("second invalidation", async move {
        tokio::time::sleep(SECOND_DROP).await;
        tiers.invalidate(&stale).await
    });
    Ok(())
}

async fn follow_one(
    tiers: &Arc<Tiers>,
    log: &mut EditLog,
    saved_at: &mut Option<Instant>,
) -> Result<()> {
    let changed: Vec<Target> = log.next().await?.into_iter().map(Target::from).collect();
    if !changed.is_empty() {
        purge_twice(tiers.clone(), changed).await?;
    }
    if let Some(l2) = &tiers.l2
        && saved_at.is_none_or(|at| at.elapsed() >= SAVE_PERIOD)
    {
        *saved_at = Some(Instant::now());
        // An older position only means that more is read again.
        let _ = l2.save_log_position(&log.position()).await;
    }
    Ok(())
}
