//! How a sweep begins, and how it ends.
//!
//! Both happen under the exclusive barrier, so no write and no step of another sweep is under way.

use super::jobs::Job;
use super::posts;
use crate::connection::Session;
use crate::error::Result;
use crate::ids::PostId;
use crate::model::{Presence, now_unix_ms};
use crate::names::{Target, User};
use crate::restrictions::{MAX_RESTRICTIONS, Sanction};
use crate::store::{Store, retry};
use crate::sweep::Sweep;
use crate::tables::events::{self, EventRow};
use crate::tables::jobs::{self, ERASE, NEVER, SWEEP, UserDigest};
use crate::tables::setup::{self, Mode};
use crate::tables::{restrictions, sequencer};

/// Past so many that wait, no more merges and removals begin.
const MAX_SWEEPS: usize = 1_000;
/// An abandoned merge seems to run for so long, so that no request that waits for it takes it for done.
const ABANDONED_MS: i64 = 3_000;

/// Why a moderator's request was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("there is no post {0}")]
    NoSuchPost(PostId),
    #[error("post {0} was deleted")]
    DeletedPost(PostId),
    #[error("the user {:?} is banned", .0.to_string())]
    Banned(User),
    #[error("the user {:?} is being erased", .0.to_string())]
    BeingErased(User),
    /// It names no one, since a user may be told.
    #[error(
        "this would cross another merge that moves reactions to or from one of the two; wait until that is done"
    )]
    CrossingMerge,
    #[error("{MAX_SWEEPS} merges, bans and removals are waiting already")]
    TooManySweeps,
    #[error("there are {MAX_RESTRICTIONS} bans and locks already, which is the limit")]
    TooManyRestrictions,
}

impl Sweep {
    /// Writers must be excluded.
    pub(super) async fn add_job(&self, tx: &mut Session) -> Result<()> {
        jobs::add(tx, &self.id(), SWEEP, self.json()).await
    }

    /// Whether it needs a job, which it does not if it has one or has nothing to do.
    async fn needs_job(
        &self,
        session: &mut Session,
        deployment: i64,
    ) -> Result<Result<bool, Obstacle>> {
        let others = running(session).await?;
        if others.contains(self) {
            return Ok(Ok(false));
        }
        if others.iter().any(|other| self.crosses(other)) {
            return Ok(Err(Obstacle::CrossingMerge));
        }
        let obstacle = match self {
            Self::MergeUsers { .. } => {
                obstacle_of_users(session, &self.users(), deployment).await?
            }
            Self::MergeTargets { from, into } => missing_post(session, &[into, from]).await?,
            Self::Ban(_) | Self::Remove { .. } => None,
        };
        Ok(match obstacle {
            Some(obstacle) => Err(obstacle),
            None if self.rows_left(session, 1).await?.is_empty() => Ok(false),
            None if others.len() >= MAX_SWEEPS => Err(Obstacle::TooManySweeps),
            None => Ok(true),
        })
    }

    async fn mark_source(&self, tx: &mut Session, is_merging: bool) -> Result<()> {
        let Some([source, _]) = self.sides() else { return Ok(()) };
        let mut row = restrictions::select_one(tx, source).await?;
        row.state.is_merging = is_merging;
        restrictions::put(tx, &[row]).await
    }

    pub(super) async fn abandon(&self, tx: &mut Session) -> Result<()> {
        let ended =
            format!("subject = '', dueMs = {NEVER}, doneMs = {}", now_unix_ms() + ABANDONED_MS);
        let sql = format!("UPDATE thumbup_job SET {ended} WHERE id = ? AND doneMs = {NEVER}");
        match tx.run(&sql, vec![self.id().as_str().into()]).await?.changed {
            0 => Ok(()),
            _ => self.mark_source(tx, false).await,
        }
    }

    async fn conclude(&self, tx: &mut Session) -> Result<()> {
        match self {
            Self::Remove { .. } => Ok(()),
            Self::Ban(user) => {
                let mut row = restrictions::select_one(tx, user).await?;
                let is_lifted = row.state.sanction == Sanction::LiftedBan;
                (row.name, row.state.sanction) = Default::default();
                restrictions::put(tx, is_lifted.then_some(row).as_slice()).await
            }
            Self::MergeUsers { from, into } => {
                let rows = [(events::MERGED_INTO, into), (events::USER_MERGED, from)];
                let rows = rows.map(|(action, user)| EventRow::now(action, 0, user.to_string()));
                sequencer::add_events(tx, None, rows.into()).await
            }
            Self::MergeTargets { from, into } => {
                let event = EventRow::now(events::TARGET_MERGED, 0, into.id().into());
                let is_whole = missing_post(tx, &[from, into]).await?.is_none();
                sequencer::add_events(tx, Some(from), Vec::from_iter(is_whole.then_some(event)))
                    .await
            }
        }
    }
}

impl Store {
    /// Gives a sweep its job, unless it has one or there is nothing to do. From then on a
    /// merge's source refuses changes.
    pub async fn begin_sweep(&self, mode: &Mode, sweep: &Sweep) -> Result<Result<(), Obstacle>> {
        // Most requests only ask whether it is done, and must hold up no writer.
        let mut session = self.reader().await?;
        let deployment = setup::expect(&mut session, mode, None).await?.deployment;
        let needs_job = sweep.needs_job(&mut session, deployment).await?;
        drop(session);
        if !matches!(needs_job, Ok(true)) {
            return Ok(needs_job.map(drop));
        }
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::exclude_writers(&mut tx, mode).await?;
            let needs_job = sweep.needs_job(&mut tx, deployment).await?;
            if matches!(needs_job, Ok(true)) {
                sweep.mark_source(&mut tx, true).await?;
                sweep.add_job(&mut tx).await?;
            }
            tx.commit().await.map(|()| needs_job.map(drop))
        })
        .await
    }

    /// Ends its job, unless it has rows left. Returns whether the job is over.
    pub async fn finish_sweep(&self, mode: &Mode, job: &Job, sweep: &Sweep) -> Result<bool> {
        retry(|| async {
            let mut tx = self.begin_with_events(mode).await?;
            setup::exclude_writers(&mut tx, mode).await?;
            if !sweep.rows_left(&mut tx, 1).await?.is_empty() {
                let is_over = !job.is_running(&mut tx).await?;
                return tx.rollback().await.map(|()| is_over);
            }
            if job.change(&mut tx, "DELETE FROM thumbup_job").await? {
                sweep.mark_source(&mut tx, false).await?;
                sweep.conclude(&mut tx).await?;
            }
            tx.commit().await.map(|()| true)
        })
        .await
    }

    /// Ends a merge that cannot go on, so that its source takes changes again. The rest stay there.
    pub async fn abandon_merge(&self, mode: &Mode, merge: &Sweep) -> Result<()> {
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::exclude_writers(&mut tx, mode).await?;
            merge.abandon(&mut tx).await?;
            tx.commit().await
        })
        .await
    }
}

pub(super) async fn running(session: &mut Session) -> Result<Vec<Sweep>> {
    let rows = jobs::select(session, "subject", &format!("kind = {SWEEP}")).await?;
    Ok(rows.into_iter().filter_map(|mut row| serde_json::from_str(&row.text(0)).ok()).collect())
}

pub(super) async fn missing_post(
    session: &mut Session,
    all: &[&Target],
) -> Result<Option<Obstacle>> {
    let ids = Vec::from_iter(all.iter().filter_map(|it| it.post()));
    let mut found = ids.iter().zip(posts::presence(session, &ids).await?);
    Ok(found.find_map(|(&id, presence)| match presence {
        Presence::Live(()) => None,
        Presence::Absent => Some(Obstacle::NoSuchPost(id)),
        Presence::Deleted => Some(Obstacle::DeletedPost(id)),
    }))
}

/// A merge must be no way around a ban or an erasure.
async fn obstacle_of_users(
    session: &mut Session,
    users: &[&User],
    deployment: i64,
) -> Result<Option<Obstacle>> {
    let erasure =
        format!("SELECT 1 FROM thumbup_job WHERE id = ? AND kind = {ERASE} AND doneMs = {NEVER}");
    for &user in users {
        if restrictions::select_one(session, user).await?.state.sanction != Sanction::None {
            return Ok(Some(Obstacle::Banned(user.clone())));
        }
        let digest = UserDigest::new(deployment, &user.escaped());
        if session.exists(&erasure, vec![digest.0.as_str().into()]).await? {
            return Ok(Some(Obstacle::BeingErased(user.clone())));
        }
    }
    Ok(None)
}
