//! Stores a batch of changes at once.

use std::collections::HashSet;

use foldhash::HashMap;
use itertools::Itertools;

use super::posts;
use crate::error::{Error, Refusal, Result};
use crate::ids::PostId;
use crate::kinds::{Counts, Kinds};
use crate::model::{Change, Presence};
use crate::names::Target;
use crate::store::Store;
use crate::tables::apply::{self, Applied, Attempt, Origin, Outcome, blind};
use crate::tables::setup::{self, Mode};
use crate::tables::targets::{self, CountsByTarget};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    pub changed: bool,
    /// What the user has after the change.
    pub kinds: Kinds,
    /// After the whole batch, but without the later changes of the same user.
    pub counts: Counts,
    /// The counts come from a cache, and may lack an earlier change of the user. Never after a commit.
    pub is_stale: bool,
}

pub struct Committed {
    /// One for each change. An error here is that change's alone: it was refused, or its target is
    /// locked.
    pub outcomes: Vec<Result<Presence<Written>>>,
    /// Of every target that was reached.
    pub counts: CountsByTarget,
}

impl Store {
    /// Applies changes in order, in one transaction. It does not wait for those of `suspects` that
    /// are locked elsewhere.
    pub async fn apply(
        &self,
        mode: &Mode,
        changes: &[Change],
        suspects: &[Target],
    ) -> Result<Committed> {
        apply::with_attempts(|attempt| self.apply_once(mode, attempt, changes, suspects)).await
    }

    async fn apply_once(
        &self,
        mode: &Mode,
        attempt: Attempt,
        changes: &[Change],
        suspects: &[Target],
    ) -> Result<Committed> {
        let is_plain = attempt == Attempt::Whole && suspects.is_empty() && !changes.is_empty();
        if let Some(statement) = self.engine().dialect().batches.blind
            && is_plain
            && !changes.iter().any(|it| it.target.must_be_created())
            && let Some(applied) = blind::apply(self, statement, mode, changes).await?
        {
            return Ok(committed(changes, applied, &HashSet::new(), &HashSet::new()));
        }
        let mut tx = self.begin().await?;
        if !suspects.is_empty() {
            setup::guard(&mut tx, mode).await?;
        }
        let locked = targets::locked_elsewhere(&mut tx, suspects).await?;
        let free = changes.iter().filter(|it| !locked.contains(&it.target)).cloned().collect_vec();
        let applied =
            apply::changes(&mut tx, self.terms(mode, Origin::Requests, attempt), &free, &[])
                .await?;
        let missing =
            free.iter().map(|it| &it.target).filter(|it| !applied.counts.contains_key(it));
        let missing = missing.filter_map(Target::post).collect_vec();
        let deleted = posts::deleted(&mut tx, &missing).await?;
        tx.commit().await?;

        Ok(committed(changes, applied, &locked, &deleted))
    }
}

/// What was applied are the changes whose targets are not `locked`.
fn committed(
    changes: &[Change],
    Applied { outcomes, counts, .. }: Applied,
    locked: &HashSet<Target>,
    deleted: &HashSet<PostId>,
) -> Committed {
    let free = changes.iter().filter(|it| !locked.contains(&it.target));
    let last = free.zip(&outcomes).filter_map(|(change, outcome)| match outcome {
        Outcome::Done(_, kinds) => Some(((&change.user, &change.target), *kinds)),
        _ => None,
    });
    let (last, mut outcomes) = (HashMap::from_iter(last), outcomes.into_iter());
    let outcomes = changes.iter().map(|Change { user, target, .. }| {
        if locked.contains(target) {
            return Err(Error::Locked(format!("{target} is locked").into()));
        }
        match outcomes.next().expect("an outcome for each change") {
            Outcome::Done(before, kinds) => {
                let mut counts = counts[target].clone();
                counts.shift(last[&(user, target)], kinds);
                let changed = before != kinds;
                Ok(Presence::Live(Written { changed, kinds, counts, is_stale: false }))
            }
            Outcome::NoSuchTarget if target.post().is_some_and(|it| deleted.contains(&it)) => {
                Ok(Presence::Deleted)
            }
            Outcome::NoSuchTarget => Ok(Presence::Absent),
            Outcome::Erased => Err(Error::Refused(Refusal::Erased, "it came too late".into())),
            Outcome::Refused(error) => Err(error),
        }
    });
    Committed { outcomes: outcomes.collect(), counts }
}
