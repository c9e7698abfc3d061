//! Erases users. A request only records the job. Any host then does the work, and every host clears its
//! own memory.

use std::sync::Arc;
use std::time::Duration;

use thumbup_backends::clock::unix_ms;
use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Job, JobState, Mode, Store, User, UserDigest, login_owner};
use tokio::sync::Notify;

use super::{Memory, Reader};
use crate::observe::erased::Erased;
use crate::observe::key::Key;
use crate::observe::metrics::METRICS;

/// How often the memory is cleared while any erasure is under way.
const PERIOD: Duration = Duration::from_millis(500);
/// Allows for the clock of the host that ends an erasure to be behind.
const OVERLAP_MS: i64 = 1_000;

pub(crate) struct Eraser {
    store: Store,
    mode: Mode,
    deployment: i64,
    reader: Arc<Reader>,
    pub(crate) memory: Memory,
    /// Signalled when an erasure may have begun.
    pub(super) begun: Notify,
}

impl Eraser {
    pub(crate) fn start(
        store: Store,
        (mode, deployment): (Mode, i64),
        reader: Arc<Reader>,
        memory: Memory,
    ) -> Arc<Self> {
        let eraser =
            Arc::new(Self { store, mode, deployment, reader, memory, begun: Notify::new() });
        tasks::service("clearing of erased users", eraser.clone().keep_clearing());
        eraser
    }

    /// Begins the user's erasure, or tells how it stands. It is done only if nothing of the user is
    /// left, so one who has reacted since is erased anew.
    pub(crate) async fn erase(&self, user: &User) -> Result<JobState> {
        let digest = UserDigest::new(self.deployment, &user.escaped());
        match self.store.erasure_state(&digest).await? {
            Some(JobState::Running) => return Ok(JobState::Running),
            Some(JobState::Done) => {
                self.empty_journal(user).await?;
                self.store.sequence(&self.mode).await?;
                if !self.store.has_rows_of(user).await? {
                    self.memory.forget(&Erased::new(self.deployment, [digest]));
                    self.erase_the_rest(user).await?;
                    let is_scrubbed = self.store.scrub(false).await?;
                    return Ok(if is_scrubbed { JobState::Done } else { JobState::Running });
                }
            }
            None => {}
        }
        self.store.begin_erasure(&self.mode, user).await?;
        // Only so that the cookie stops at once. The job ends the logins again.
        let _ = self.store.remove_logins_of(login_owner(user)).await;
        Ok(JobState::Running)
    }

    /// Returns whether there is more to do.
    pub(super) async fn step(&self, job: &Job, user: &User) -> Result<bool> {
        let swept = self.store.sweep_user(&self.mode, job, user).await?;
        self.reader.tiers.invalidate(&swept.stale).await?;
        if swept.has_more {
            return Ok(true);
        }
        self.empty_journal(user).await?;
        self.erase_the_rest(user).await?;
        self.store.scrub(true).await?;
        let is_done = self.store.finish_erasure(job, user).await?;
        // If a reader is in the way, the request that asks whether it is done tries again.
        self.store.scrub(false).await?;
        Ok(!is_done)
    }

    async fn empty_journal(&self, user: &User) -> Result<()> {
        match &self.reader.journal {
            Some(journal) => journal.trimmed(user).await,
            None => Ok(()),
        }
    }

    /// All but reactions and posts.
    async fn erase_the_rest(&self, user: &User) -> Result<()> {
        self.store.remove_logins_of(login_owner(user)).await?;
        self.store.erase_dead_letters(user).await?;
        self.memory.fleet.erase(&Key::prefix_of(user)).await?;
        match &self.reader.journal {
            Some(journal) => journal.forget(user).await,
            None => Ok(()),
        }
    }

    /// Clears the memory again and again while an erasure runs, since loads and other hosts' reports
    /// can bring the user back until it ends.
    async fn keep_clearing(self: Arc<Self>) {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot list the erasures");
        let mut since_ms = unix_ms();
        loop {
            let now_ms = unix_ms();
            match self.store.erasures_since(since_ms - OVERLAP_MS).await {
                Ok(recent) => {
                    let age = recent.oldest_ms.map_or(0, |at| (now_ms - at).max(0) / 1_000);
                    METRICS.erasure_seconds.set(age);
                    let erased = Erased::new(self.deployment, recent.users);
                    since_ms = now_ms;
                    if erased.is_empty() {
                        self.memory.fleet.forget(&erased);
                        self.begun.notified().await;
                        continue;
                    }
                    self.memory.forget(&erased);
                }
                Err(error) => FAILING.report(&error),
            }
            tokio::time::sleep(PERIOD).await;
        }
    }
}
