//! Bans, locks, merges and removals. Each request is safe to repeat, and then tells how it stands.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashSet;
use thumbup_backends::error::{Error, Result};
use thumbup_store::{JobState, Obstacle, Party, Sanction, Sweep, Target, User};
use tokio::sync::Semaphore;

use super::{Jobs, Writer};

/// Each holds up the writers twice for a moment, and any user may ask for one.
const MAX_GUEST_MERGES: usize = 2;
const GUEST_MERGE_TIMEOUT: Duration = Duration::from_secs(2);

type Outcome = Result<Result<JobState, Obstacle>>;

pub(crate) struct Moderator {
    writer: Arc<Writer>,
    jobs: Arc<Jobs>,
    guest_merges: Semaphore,
    /// The users who have one of those under way.
    mergers: DashSet<User>,
}

/// Takes its user out of the set again, also if the client leaves.
struct Merger<'a>(&'a DashSet<User>, &'a User);

impl Drop for Merger<'_> {
    fn drop(&mut self) {
        self.0.remove(self.1);
    }
}

impl Moderator {
    pub(crate) fn new(writer: Arc<Writer>, jobs: Arc<Jobs>) -> Self {
        Self {
            writer,
            jobs,
            guest_merges: Semaphore::new(MAX_GUEST_MERGES),
            mergers: DashSet::new(),
        }
    }

    /// [`Sanction::None`] lifts the ban. Writes are refused from the first reply on.
    pub(crate) async fn ban(&self, user: User, ban: Sanction) -> Outcome {
        if let Err(obstacle) = self.sanction(Party::User(user.clone()), ban).await? {
            return Ok(Err(obstacle));
        }
        let is_flushed = self.writer.flushed().await.is_ok();
        // It has its job already, unless an import brought the ban without the user's id.
        Ok(self
            .run(&Sweep::Ban(user))
            .await?
            .map(|state| if is_flushed { state } else { JobState::Running }))
    }

    /// Once it is done, the target's counts move only by a job.
    pub(crate) async fn lock(
        &self,
        target: Target,
        is_locked: bool,
    ) -> Result<Result<(), Obstacle>> {
        let lock = if is_locked { Sanction::Lock } else { Sanction::None };
        let outcome = self.sanction(Party::Target(target), lock).await?;
        self.writer.flushed().await.map(|()| outcome)
    }

    /// A merge or a removal, which takes in all that has been acknowledged.
    pub(crate) async fn sweep(&self, sweep: &Sweep) -> Outcome {
        self.writer.flushed().await?;
        self.run(sweep).await
    }

    async fn run(&self, sweep: &Sweep) -> Outcome {
        let Writer { store, mode, .. } = &*self.writer;
        if let Err(obstacle) = store.begin_sweep(mode, sweep).await? {
            return Ok(Err(obstacle));
        }
        let state = self.jobs.wait_for(sweep).await?;
        if state == JobState::Running {
            self.writer.enforce().await?;
        }
        Ok(Ok(state))
    }

    /// For a user who asks for it themselves.
    pub(crate) async fn merge_guest(&self, guest: User, user: &User) -> Outcome {
        if !self.mergers.insert(user.clone()) {
            return Err(Error::Limited("a user may merge one guest at a time"));
        }
        let _merger = Merger(&self.mergers, user);
        let turn = tokio::time::timeout(GUEST_MERGE_TIMEOUT, self.guest_merges.acquire()).await;
        let _turn = turn.map_err(|_| Error::Limited("too many guests are being merged"))?;
        self.sweep(&Sweep::MergeUsers { from: guest, into: user.clone() }).await
    }

    /// By the database, whatever this host has heard of.
    pub(crate) async fn sanction_of(&self, user: &User) -> Result<Sanction> {
        self.writer.store.refresh_restrictions().await?;
        Ok(self.writer.store.restrictions().sanction(user))
    }

    async fn sanction(&self, party: Party, new: Sanction) -> Result<Result<(), Obstacle>> {
        let outcome = self.writer.store.sanction(&self.writer.mode, &[party], new).await?;
        self.writer.enforce().await.map(|()| outcome)
    }
}
