//! Works on the jobs that are due. Each step is safe to repeat, so a crash only delays a job: its lease
//! runs out, and then any host goes on with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Job, Store, Task};
use tokio::sync::Notify;

use super::Eraser;
use crate::tiers::Tiers;

/// After this, a job goes to the back of the queue, so that a large one holds up no other.
const TURN: Duration = Duration::from_secs(1);

pub(crate) struct Jobs {
    store: Store,
    tiers: Arc<Tiers>,
    eraser: Arc<Eraser>,
    pub(super) due: Notify,
}

impl Jobs {
    pub(crate) fn start(store: Store, tiers: Arc<Tiers>, eraser: Arc<Eraser>) -> Arc<Self> {
        let jobs = Arc::new(Self { store, tiers, eraser, due: Notify::new() });
        tasks::service("jobs", jobs.clone().keep_working());
        jobs
    }

    async fn keep_working(self: Arc<Self>) {
        static STALE: ThrottledWarning =
            ThrottledWarning::new("cannot drop edited posts from Redis");
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot go on with a job yet");
        loop {
            self.due.notified().await;
            loop {
                self.invalidate().await.unwrap_or_else(|error| STALE.report(&error));
                let Ok(Some(job)) =
                    self.store.claim_job().await.inspect_err(|it| FAILING.report(it))
                else {
                    break;
                };
                self.take_turn(&job).await.unwrap_or_else(|error| FAILING.report(&error));
            }
        }
    }

    /// Those that their own hosts or an import could not carry out. They are short, and go first.
    async fn invalidate(&self) -> Result<()> {
        while let Some(stale) = self.store.next_invalidation().await? {
            self.tiers.invalidate(&stale).await?;
        }
        Ok(())
    }

    async fn take_turn(&self, job: &Job) -> Result<()> {
        let end = Instant::now() + TURN;
        while Instant::now() < end {
            let start = Instant::now();
            let has_more = match &job.task {
                Some(Task::Erase(user)) => self.eraser.step(job, user).await?,
                Some(Task::Purge(purge)) => self.store.purge(purge).await?,
                None => false,
            };
            if !has_more {
                return Ok(self.store.release_job(job, true).await?);
            }
            // Leaves the database to others for at least half the time.
            tokio::time::sleep(start.elapsed()).await;
        }
        Ok(self.store.release_job(job, false).await?)
    }
}
