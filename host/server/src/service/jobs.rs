//! Works on the jobs that are due. Each step is safe to repeat, so a crash only delays a job: its lease
//! runs out, and then any host goes on with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Job, JobState, Store, Sweep, Task};
use tokio::sync::{Notify, Semaphore};

use super::{Eraser, Writer};

/// After this, a job goes to the back of the queue, so that a large one holds up no other.
const TURN: Duration = Duration::from_secs(1);
/// So many requests at once take a turn at their own job. Most jobs are small, and are then done.
const MAX_OWN_TURNS: usize = 2;
/// Long, or a merge could never end while the journal is a few seconds behind.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a request that waits looks whether its job is done.
const POLL: Duration = Duration::from_millis(50);

pub(crate) struct Jobs {
    store: Store,
    writer: Arc<Writer>,
    eraser: Arc<Eraser>,
    own_turns: Arc<Semaphore>,
    pub(super) due: Notify,
}

impl Jobs {
    pub(crate) fn start(writer: Arc<Writer>, eraser: Arc<Eraser>) -> Arc<Self> {
        let (store, own_turns) = (writer.store.clone(), Semaphore::new(MAX_OWN_TURNS).into());
        let jobs = Arc::new(Self { store, writer, eraser, own_turns, due: Notify::new() });
        tasks::service("jobs", jobs.clone().keep_working());
        jobs
    }

    /// Helps with the sweep's job, if it has one, and waits for it for as long as a turn.
    pub(super) async fn wait_for(self: &Arc<Self>, sweep: &Sweep) -> Result<JobState> {
        let (id, end) = (sweep.id(), Instant::now() + TURN);
        while self.store.has_job(&id).await? {
            if Instant::now() >= end {
                return Ok(JobState::Running);
            }
            let (jobs, id) = (self.clone(), id.clone());
            let permit = self.own_turns.clone().try_acquire_owned();
            let turn = tasks::job("turn at a job", async move {
                let Ok(_permit) = permit else { return Ok(false) };
                let Some(job) = jobs.store.claim_job(Some(&id)).await? else { return Ok(false) };
                jobs.take_turn(&job).await.map(|()| true)
            });
            let Ok(turn) = tokio::time::timeout_at(end.into(), turn).await else { continue };
            if turn.ok().flatten().transpose()? != Some(true) {
                tokio::time::sleep(POLL).await;
            }
        }
        Ok(JobState::Done)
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
                    self.store.claim_job(None).await.inspect_err(|it| FAILING.report(it))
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
            self.writer.tiers.invalidate(&stale).await?;
        }
        Ok(())
    }

    async fn take_turn(&self, job: &Job) -> Result<()> {
        match &job.task {
            // A merge could bring the user new rows. The erasure goes on when this lease has run out.
            Some(Task::Erase(user)) if self.store.has_merge_of(user).await? => return Ok(()),
            // The host that began it may have died before the journal heard of it.
            Some(Task::Sweep(_)) => self.writer.enforce().await?,
            _ => {}
        }
        let end = Instant::now() + TURN;
        while Instant::now() < end {
            let start = Instant::now();
            let has_more = match &job.task {
                Some(Task::Erase(user)) => self.eraser.step(job, user).await?,
                Some(Task::Purge(purge)) => self.store.purge(purge).await?,
                Some(Task::Sweep(sweep)) => self.sweep(job, sweep).await?,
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

    /// Returns whether there is more to do.
    async fn sweep(&self, job: &Job, sweep: &Sweep) -> Result<bool> {
        let Writer { mode, tiers, .. } = &*self.writer;
        let swept = match self.store.sweep(mode, job, sweep).await {
            Err(refusal @ thumbup_store::Error::Refused(..)) if sweep.is_merge() => {
                self.store.abandon_merge(mode, sweep).await?;
                return Err(refusal.into());
            }
            swept => swept?,
        };
        // If Redis is away, this is left as a job of its own.
        let _ = tiers.invalidate(&swept.stale).await;
        if !swept.has_more && sweep.is_merge() {
            // The journal may still have some that were acknowledged before it began.
            self.writer.flushed_within(FLUSH_TIMEOUT).await?;
        }
        Ok(swept.has_more || !self.store.finish_sweep(mode, job, sweep).await?)
    }
}
