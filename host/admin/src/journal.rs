//! Looks whether the journal is draining.

use std::time::{Duration, Instant};

use thumbup_backends::clock::unix_seconds;
use thumbup_backends::error::Result;
use thumbup_backends::journal::Streams;
use thumbup_store::Store;

use crate::report::Findings;

/// Longer than a frozen host keeps a partition locked.
const STUCK_AFTER: Duration = Duration::from_secs(8);

/// A partition is stuck if it has likes past its cursor, and the cursor stands still.
pub(crate) async fn check(store: &Store, streams: &Streams, stuck: &mut Findings) -> Result<()> {
    let mut waiting = Vec::new();
    for (partition, cursor) in store.cursors().await? {
        let oldest = streams.oldest_after(partition, cursor.applied).await?;
        waiting.extend(oldest.map(|oldest| ((partition, cursor.applied), oldest)));
    }
    let start = Instant::now();
    while !waiting.is_empty() && start.elapsed() < STUCK_AFTER {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let now = store.cursors().await?;
        waiting.retain(|(then, _)| now.iter().any(|(p, cursor)| (*p, cursor.applied) == *then));
    }
    if let Some(oldest) = waiting.iter().map(|(_, oldest)| oldest).min() {
        stuck.add(format_args!(
            "journal: {} partitions are not draining, and the oldest like has waited {} s; \
             start a host, or read a running host's log for the cause",
            waiting.len(),
            (unix_seconds() - oldest).max(0)
        ));
    }
    Ok(())
}
