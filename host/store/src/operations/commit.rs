//! Stores a batch of changes at once.

use std::collections::HashSet;

use foldhash::HashMap;

use futures_util::future::join_all;
use itertools::Itertools;

use super::posts;
use crate::error::{Error, Refusal, Result};
use crate::ids::PostId;
use crate::kinds::{Counts, Kinds};
use crate::model::{Change, Presence};
use crate::names::Target;
use crate::shards::Slot;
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
    /// One for each change. An error here is that change's alone: it was refused, its target is
    /// locked, or its shard has failed.
    pub outcomes: Vec<Result<Presence<Written>>>,
    /// Of every target that was reached.
    pub counts: CountsByTarget,
}

impl Store {
    /// Applies changes in order, in one transaction, or one for each shard. It does not wait for those of
    /// `suspects` that are locked elsewhere.
    pub async fn apply(
        &self,
        mode: &Mode,
        changes: &[Change],
        suspects: &[Target],
    ) -> Result<Committed> {
        let Some(shards) = self.engine().shards() else {
            return apply::with_attempts(|it| self.apply_once(mode, it, changes, suspects)).await;
        };
        let parts = shards.split(changes.iter().enumerate(), |it| Slot::of(&it.1.target));
        let parts = parts.into_iter().map(|part| async move {
            let (places, part): (Vec<_>, Vec<_>) =
                part.into_iter().map(|(at, it)| (at, it.clone())).unzip();
            let suspects = suspects.iter().filter(|&it| part.iter().any(|of| of.target == *it));
            let suspects = suspects.cloned().collect_vec();
            let applied = apply::with_attempts(|it| self.apply_once(mode, it, &part, &suspects));
            (places, self.while_reached(std::iter::once(&part[0].target), applied).await)
        });
        joined(join_all(parts).await)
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

/// Each part has the places of its changes. One that failed spoils only those, unless all did.
fn joined(parts: Vec<(Vec<usize>, Result<Committed>)>) -> Result<Committed> {
    if let [(_, Err(error)), ..] = &parts[..]
        && parts.iter().all(|part| part.1.is_err())
    {
        return Err(error.clone());
    }
    let (mut outcomes, mut counts) = (Vec::new(), CountsByTarget::new());
    for (places, part) in parts {
        match part {
            Ok(part) => {
                outcomes.extend(places.into_iter().zip(part.outcomes));
                counts.extend(part.counts);
            }
            Err(error) => outcomes.extend(places.into_iter().map(|at| (at, Err(error.clone())))),
        }
    }
    outcomes.sort_by_key(|it| it.0);
    Ok(Committed { outcomes: outcomes.into_iter().map(|it| it.1).collect(), counts })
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
