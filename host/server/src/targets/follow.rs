//! Takes the rows that other programs change out of the caches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use thumbup_store::{ChangeLog, Target};

use super::Targets;
use crate::amqp::{self, Broker};
use crate::error::Result;
use crate::tasks;
use crate::throttled_warning::ThrottledWarning;

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Word of a change can come before its commit shows, so a load may still get the old row.
const SECOND_DROP: Duration = Duration::from_millis(300);
const SAVE_PERIOD: Duration = Duration::from_secs(1);

impl Targets {
    /// Fails if the server keeps no log that can be followed. From then on it follows for ever.
    pub(crate) async fn follow_changes(self: &Arc<Self>) -> Result<()> {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot follow the database's log of changes");
        // L2 outlives hosts, and holds what changed while none was running.
        let saved = match &self.l2 {
            Some(l2) => l2.log_position().await?,
            None => None,
        };
        let mut log = ChangeLog::open(self.store.clone(), saved.as_deref()).await?;
        let targets = self.clone();
        tasks::service("reader of changes", async move {
            let mut saved_at = None;
            loop {
                if let Err(error) = targets.follow_one(&mut log, &mut saved_at).await {
                    FAILING.report(&error);
                    log.rewind();
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        });
        Ok(())
    }

    /// Follows the queue on which other programs name the posts that they have changed.
    pub(crate) fn follow_queue(self: &Arc<Self>, broker: Broker) {
        let targets = self.clone();
        let purge = move |changed| {
            let targets = targets.clone();
            async move { targets.purge_twice(changed).await }
        };
        tasks::service("queue of edits", amqp::follow_edits(broker, purge));
    }

    async fn purge_twice(self: &Arc<Self>, changed: Vec<Target>) -> Result<()> {
        self.purge(&changed).await?;
        let targets = self.clone();
        tasks::job("second invalidation", async move {
            tokio::time::sleep(SECOND_DROP).await;
            targets.purge(&changed).await
        });
        Ok(())
    }

    async fn follow_one(
        self: &Arc<Self>,
        log: &mut ChangeLog,
        saved_at: &mut Option<Instant>,
    ) -> Result<()> {
        let changed: Vec<Target> = log.next().await?.into_iter().map(Target::Post).collect();
        if !changed.is_empty() {
            self.purge_twice(changed).await?;
        }
        if let Some(l2) = &self.l2
            && saved_at.is_none_or(|at| at.elapsed() >= SAVE_PERIOD)
        {
            *saved_at = Some(Instant::now());
            // An older position only means that more is read again.
            let _ = l2.save_log_position(&log.position()).await;
        }
        Ok(())
    }
}
