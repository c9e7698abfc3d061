//! One transaction of a sweep: it takes some reactions away, and puts them where they now belong.

use itertools::Itertools;

use super::invalidations;
use super::jobs::Job;

use crate::connection::Session;
use crate::error::{Error, Refusal, Result};
use crate::kinds::Action;
use crate::model::{Change, Reaction, Table};
use crate::restrictions::Sanction;
use crate::store::Store;
use crate::sweep::Sweep;
use crate::tables::apply::{self, Origin, Outcome, Stored};
use crate::tables::jobs::Invalidation;
use crate::tables::reactions::{self, ALL_TABLES, FoundRow, Owner};
use crate::tables::setup::Mode;
use crate::tables::{hidden, restrictions, targets, types};

/// Few enough that the targets' other writers hardly wait.
pub(super) const PAGE: usize = 250;

/// What one transaction of a job did.
#[derive(Default)]
pub struct Swept {
    pub stale: Invalidation,
    pub has_more: bool,
}

impl Store {
    /// A reaction is taken and put in the same transaction, so a crash can neither lose nor double it. Two
    /// targets may be on two shards, so there it is first copied, which can be repeated, and then taken.
    pub async fn sweep(&self, mode: &Mode, job: &Job, sweep: &Sweep) -> Result<Swept> {
        if !(self.is_sharded() && matches!(sweep, Sweep::MergeTargets { .. })) {
            return self.step(mode, job, sweep, None).await;
        }
        let rows = sweep.rows_left(&mut self.reader_of_all().await?, PAGE).await?;
        let copied = self.step(mode, job, sweep, Some((&rows, Action::On))).await?;
        if !copied.has_more {
            return Ok(copied);
        }
        let mut taken = self.step(mode, job, sweep, Some((&rows, Action::Off))).await?;
        // The copy's own job stays, and any host sees to it.
        taken.stale.recounted.extend(copied.stale.recounted);
        Ok(taken)
    }

    /// `half` has the rows, and which of their changes to make.
    async fn step(
        &self,
        mode: &Mode,
        job: &Job,
        sweep: &Sweep,
        half: Option<(&[FoundRow], Action)>,
    ) -> Result<Swept> {
        apply::with_attempts(|attempt| async move {
            // Outside the transaction, since a search may be slow.
            let rows = match half {
                Some((rows, _)) => rows.into(),
                None => sweep.rows_left(&mut self.reader_of_all().await?, PAGE).await?,
            };
            if rows.is_empty() {
                return Ok(Swept::default());
            }
            let (found, strays): (Vec<_>, Vec<_>) =
                rows.iter().partition(|it| it.reaction.is_some());
            let (mut tx, terms) = (self.begin().await?, self.terms(mode, Origin::Job, attempt));
            let stored = Stored::lock(&mut tx, terms, &sweep.changes(&found), &[]).await?;
            let found = unchanged(found, &stored);
            let mut changes = sweep.changes(&found);
            changes.retain(|it| half.is_none_or(|(_, action)| it.action == action));
            if !job.is_running(&mut tx).await? {
                return tx.rollback().await.map(|()| Swept::default());
            }
            let applied = apply::to_locked(&mut tx, terms, &changes, &stored).await?;
            for (change, outcome) in changes.iter().zip(applied.outcomes) {
                let is_declared = stored.types.contains_key(change.target.type_name());
                match outcome {
                    // The kind was removed from the type while this was hidden.
                    Outcome::Refused(Error::Refused(Refusal::Undeclared, _)) if is_declared => {}
                    Outcome::Refused(error) if matches!(sweep, Sweep::Ban(_)) => {
                        give_up(&mut tx, &found, change, error).await?
                    }
                    Outcome::Refused(error) => return Err(error),
                    Outcome::NoSuchTarget => {
                        return Err(Error::Conflict("a post was deleted".into()));
                    }
                    Outcome::Done(..) | Outcome::Erased => {}
                }
            }
            if half.is_none_or(|(_, action)| action == Action::Off) {
                reactions::delete_strays(&mut tx, &strays).await?;
            }
            let mut stale = Invalidation {
                recounted: changes.iter().map(|it| &it.target).unique().cloned().collect(),
                users: changes.iter().map(|it| &it.user).unique().cloned().collect(),
                ..Invalidation::default()
            };
            if mode.redis().is_some() && !changes.is_empty() {
                let pairs = changes.iter().unique_by(|it| (&it.user, &it.target)).collect_vec();
                stale.job = Some((invalidations::add_pairs(&mut tx, &pairs).await?, None));
            }
            tx.commit().await.map(|()| Swept { stale, has_more: true })
        })
        .await
    }
}

/// Drops hidden reactions that the database will not take back, or their ban could never be lifted.
async fn give_up(
    tx: &mut Session,
    rows: &[&FoundRow],
    refused: &Change,
    error: Error,
) -> Result<()> {
    let is_refused = |row: &&&FoundRow| {
        row.table == Table::Hidden
            && row.reaction.as_ref().is_some_and(|it| it.target == refused.target)
    };
    let ids = rows.iter().filter(is_refused).map(|row| row.id).collect_vec();
    if ids.is_empty() {
        return Err(error);
    }
    tracing::warn!(
        "a lifted ban's reaction to {} is not brought back: {}",
        refused.target,
        error.summary()
    );
    hidden::change(tx, &ids, &[]).await
}

/// Where the reactions of a user with this sanction do not belong.
pub(super) fn wrong_tables(sanction: Sanction) -> &'static [Table] {
    if sanction == Sanction::Ban { &[Table::Likes, Table::Reactions] } else { &[Table::Hidden] }
}

/// Those that are still there, now that their targets are locked.
fn unchanged<'a>(mut rows: Vec<&'a FoundRow>, stored: &Stored) -> Vec<&'a FoundRow> {
    rows.retain(|FoundRow { table, id, reaction, .. }| {
        reaction.as_ref().is_some_and(|it| stored.has_row(it, *id, *table == Table::Hidden))
    });
    rows
}

impl Sweep {
    /// Some of the rows that it has yet to see to.
    pub(super) async fn rows_left(
        &self,
        session: &mut Session,
        limit: usize,
    ) -> Result<Vec<FoundRow>> {
        let names: Vec<String>;
        let (owner, tables) = match self {
            Self::Ban(user) => {
                let sanction = restrictions::select_one(session, user).await?.state.sanction;
                (Owner::User(user), wrong_tables(sanction))
            }
            Self::Remove { user, type_name: None, since_ms: 0 }
            | Self::MergeUsers { from: user, .. } => (Owner::User(user), ALL_TABLES),
            Self::Remove { user, type_name, since_ms } => {
                names = match type_name {
                    Some(name) => vec![name.clone()],
                    None => {
                        types::select(session, &[]).await?.into_iter().map(|it| it.name).collect()
                    }
                };
                (Owner::Lately(user, &names, *since_ms), ALL_TABLES)
            }
            Self::MergeTargets { from, into } => {
                let rows = targets::read(session, &[from.clone(), into.clone()]).await?;
                // If the post that they go to is deleted, the rest stay where they are.
                let can_go_on = rows.contains_key(into) || !into.must_be_created();
                let Some(row) = rows.get(from).filter(|_| can_go_on) else { return Ok(Vec::new()) };
                (Owner::Target(row.id, from.type_name()), ALL_TABLES)
            }
        };
        reactions::find(session, &owner, tables, limit).await
    }

    /// Whether a reaction that is put somewhere is hidden goes by its user's ban, so a ban only has to put each
    /// back where it was.
    fn changes(&self, rows: &[&FoundRow]) -> Vec<Change> {
        let old = rows.iter().filter_map(|row| row.reaction.clone()).sorted_by_key(|it| it.unix_ms);
        let new = old.clone().filter_map(|old| match self {
            Self::Remove { .. } => None,
            Self::Ban(_) => Some(old),
            Self::MergeUsers { into, .. } => Some(Reaction { user: into.clone(), ..old }),
            Self::MergeTargets { into, .. } => Some(Reaction { target: into.clone(), ..old }),
        });
        old.map(|it| it.change(Action::Off)).chain(new.map(|it| it.change(Action::On))).collect()
    }
}
