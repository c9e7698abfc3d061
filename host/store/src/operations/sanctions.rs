//! Bans and locks: imposing them, lifting them, and keeping the copy in memory current.

use std::ops::Deref;

use itertools::Itertools;

use super::sweep_step::wrong_tables;
use super::sweeps::{self, Obstacle, missing_post};
use crate::connection::Session;
use crate::error::Result;
use crate::names::{Target, User};
use crate::restrictions::{MAX_RESTRICTIONS, Restrictions, Sanction, Subject};
use crate::store::{Store, retry};
use crate::sweep::Sweep;
use crate::tables::counters::{self, Counter};
use crate::tables::events::{self, EventRow};
use crate::tables::jobs::UserDigest;
use crate::tables::reactions::{self, ALL_TABLES, Owner};
use crate::tables::restrictions::{self, RestrictionRow};
use crate::tables::sequencer;
use crate::tables::setup::{self, Mode};

/// Each user's reactions are looked for on every shard, while likes wait.
const PARTIES_PER_SHARDED_STEP: usize = 10;

/// Whom or what a ban or a lock is for.
#[derive(Clone, Debug, PartialEq)]
pub enum Party {
    User(User),
    /// Only their ban's digest is left.
    ErasedUser(Subject),
    Target(Target),
}

impl Party {
    pub(super) fn subject(&self) -> Subject {
        match self {
            Self::User(user) => user.into(),
            Self::ErasedUser(subject) => *subject,
            Self::Target(target) => target.into(),
        }
    }

    /// Lately, and they have not reacted since.
    async fn is_erased(&self, tx: &mut Session, deployment: i64) -> Result<bool> {
        let Self::User(user) = self else { return Ok(false) };
        let (sql, digest) = (
            "SELECT 1 FROM thumbup_job WHERE id = ?",
            UserDigest::new(deployment, &user.escaped()),
        );
        Ok(tx.exists(sql, vec![digest.0.as_str().into()]).await?
            && reactions::find(tx, &Owner::User(user), ALL_TABLES, 1).await?.is_empty())
    }

    fn name(&self) -> String {
        match self {
            Self::User(user) => user.to_string(),
            Self::ErasedUser(_) => String::new(),
            Self::Target(target) => target.short(),
        }
    }
}

impl Store {
    /// As this process last read them. Do not keep it across a wait.
    pub fn restrictions(&self) -> impl Deref<Target = Restrictions> {
        self.restrictions.read()
    }

    /// Reads what has changed of the bans and locks.
    pub async fn refresh_restrictions(&self) -> Result<()> {
        let session = &mut self.reader().await?;
        let [version] = counters::read(session, [Counter::Restrictions]).await?;
        restrictions::catch_up(session, &self.restrictions, version).await
    }

    /// For when the database may have gone back in time. If they differ next time, all are read again.
    pub async fn doubt_restrictions(&self) {
        *self.restrictions.confirmed_ms.lock().await = 0;
    }

    /// Imposes a sanction on each party, or with [`Sanction::None`] lifts theirs. It waits for the writes that
    /// are under way, and every later one goes by it. A user whose reactions must follow gets a [`Sweep::Ban`].
    pub async fn sanction(
        &self,
        mode: &Mode,
        parties: &[Party],
        new: Sanction,
    ) -> Result<Result<(), Obstacle>> {
        if let ([Party::Target(target)], Sanction::Lock) = (parties, new)
            && let Some(obstacle) = missing_post(&mut self.reader().await?, &[target]).await?
        {
            return Ok(Err(obstacle));
        }
        let all = parties.iter().map(|party| (party.clone(), new)).collect_vec();
        Ok(self.change_sanctions(mode, &all, false).await?.map(drop))
    }

    /// The same for an import, which leaves every sanction that stands as it is, and makes no events. Returns
    /// how many are new.
    pub(super) async fn import_sanctions(
        &self,
        mode: &Mode,
        all: &[(Party, Sanction)],
        dry_run: bool,
    ) -> Result<Result<usize, Obstacle>> {
        if dry_run {
            return Ok(Ok(due(&mut self.reader().await?, all, true).await?.len()));
        }
        let mut added = 0;
        for some in
            all.chunks(if self.is_sharded() { PARTIES_PER_SHARDED_STEP } else { usize::MAX })
        {
            match self.change_sanctions(mode, some, true).await? {
                Ok(new) => added += new,
                obstacle => return Ok(obstacle),
            }
        }
        Ok(Ok(added))
    }

    async fn change_sanctions(
        &self,
        mode: &Mode,
        all: &[(Party, Sanction)],
        is_import: bool,
    ) -> Result<Result<usize, Obstacle>> {
        // A request that is repeated holds up no writer.
        let rows = due(&mut self.reader().await?, all, is_import).await?;
        if rows.is_empty() {
            return Ok(Ok(0));
        }
        self.refresh_restrictions().await?;
        let new = rows.iter().filter(|(.., old)| old.state.sanction == Sanction::None).count();
        if new > 0 && self.restrictions.read().by_subject.len() + new > MAX_RESTRICTIONS {
            return Ok(Err(Obstacle::TooManyRestrictions));
        }
        retry(|| async {
            let mut tx = self.begin_with_events(mode).await?;
            let deployment = setup::exclude_writers(&mut tx, mode).await?.deployment;
            let changed = impose(&mut tx, all, (is_import, deployment)).await?;
            tx.commit().await.map(|()| Ok(changed))
        })
        .await
    }
}

/// Those that are not as they should be, each with its row.
async fn due<'a>(
    session: &mut Session,
    all: &'a [(Party, Sanction)],
    is_import: bool,
) -> Result<Vec<(&'a Party, Sanction, RestrictionRow)>> {
    let all = all.iter().unique_by(|(party, _)| party.subject()).collect_vec();
    let subjects = all.iter().map(|(party, _)| party.subject()).collect_vec();
    let rows = all.into_iter().zip(restrictions::select(session, &subjects).await?);
    let due = rows.filter(|((_, new), old)| match old.state.sanction {
        Sanction::None | Sanction::LiftedBan => *new != Sanction::None,
        old => old != *new && !is_import,
    });
    Ok(due.map(|((party, new), old)| (party, *new, old)).collect())
}

/// Returns how many it has changed.
async fn impose(
    tx: &mut Session,
    all: &[(Party, Sanction)],
    (is_import, deployment): (bool, i64),
) -> Result<usize> {
    let (mut rows, mut told) = (Vec::new(), Vec::new());
    for (party, new, mut row) in due(tx, all, is_import).await? {
        // The ban of a user who has been erased never names them again.
        if row.state.sanction == Sanction::None && !party.is_erased(tx, deployment).await? {
            row.name = party.name();
        }
        row.state.sanction = new;
        if let Party::User(user) = party {
            // Or the merge would take the rest of their reactions out of the ban's reach.
            if std::mem::take(&mut row.state.is_merging) {
                let is_theirs =
                    |it: &&Sweep| it.sides().is_some_and(|[source, _]| source == row.subject);
                for merge in sweeps::running(tx).await?.iter().filter(is_theirs) {
                    merge.abandon(tx).await?;
                }
            }

            let action = if new == Sanction::None { events::UNBANNED } else { events::BANNED };
            let keeps = i64::from(new == Sanction::BanKeepingReactions);
            let is_told = !is_import && !row.name.is_empty();
            told.extend(is_told.then(|| EventRow::now(action, keeps, user.to_string())));
            if !reactions::find(tx, &Owner::User(user), wrong_tables(new), 1).await?.is_empty() {
                Sweep::Ban(user.clone()).add_job(tx).await?;
                row.state.sanction = if new == Sanction::None { Sanction::LiftedBan } else { new };
            }
        }
        if row.state.sanction == Sanction::None {
            row.name.clear();
        }
        rows.push(row);
    }
    restrictions::put(tx, &rows).await?;
    sequencer::add_events(tx, None, told).await.map(|()| rows.len())
}
