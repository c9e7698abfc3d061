//! The one function that changes reactions and their counts.

use std::collections::HashMap;

use itertools::Itertools;

use super::events::News;
use super::reactions::{self, Held};
use super::targets::{self, CountsByTarget};
use super::trend_log::{self, Made};
use super::{erasures, types};
use crate::connection::Session;
use crate::error::{Error, Refusal, Result};
use crate::event::Happening;
use crate::kinds::{Action, Counts, Kind, Kinds};
use crate::model::{Change, Pair, Table};
use crate::names::{POST, Target, TargetId, User};
use crate::types::Type;

/// A post's count stops at the limit of MySQL's column, rather than fail every batch from then on.
pub(crate) const MAX_LIKES: i64 = i32::MAX as i64;

/// Where changes come from.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// Users made them, through a host of this deployment.
    Requests { deployment: i64 },
    /// An erasure, which makes one event of its own and none for each reaction.
    Upkeep,
}

#[derive(Clone)]
pub(crate) enum Outcome {
    /// What the user had before the change, and after it.
    Done(Kinds, Kinds),
    NoSuchTarget,
    /// Its user has been erased since it was made.
    Erased,
    /// The database does not accept this change. The others are not affected.
    Refused(Error),
}

pub(crate) struct Applied {
    /// One for each change.
    pub(crate) outcomes: Vec<Outcome>,
    /// Of every target that was locked.
    pub(crate) counts: CountsByTarget,
    /// Users whose change was stored otherwise than it was made: under a type that has become
    /// exclusive since, or on a target whose number a restore has lost.
    pub(crate) overruled: Vec<User>,
    /// The net changes that events must tell of, for the caller to append last.
    pub(crate) news: Vec<News>,
}

/// All that a batch does to one pair. It is stored whole or not at all.
struct Edit<'a> {
    pair: Pair,
    target: &'a Target,
    held: Held,
    after: Kinds,
    /// The indices of its changes.
    steps: Vec<usize>,
    /// Of those that added a kind.
    additions: Vec<usize>,
}

/// Applies changes in order, and moves each count by the rows really added or removed.
///
/// The targets are locked, so what is read here stays true until the commit. Should another program
/// get in between, the transaction is a conflict. The targets in `also` are locked and counted too.
pub(crate) async fn changes(
    tx: &mut Session,
    origin: Origin,
    changes: &[Change],
    also: &[Target],
) -> Result<Applied> {
    let all = changes.iter().map(|change| &change.target).chain(also).collect_vec();
    let mut counts = targets::lock(tx, all).await?;
    let is_wanted = |name: &&str| *name != POST || matches!(origin, Origin::Requests { .. });
    let names = changes.iter().map(|change| change.target.type_name()).dedup().filter(is_wanted);
    let names = names.unique().collect_vec();
    let types = if names.is_empty() { Vec::new() } else { types::select(tx, &names).await? };
    let actions = admit(tx, (origin, &types), changes, &mut counts).await?;
    let pairs = changes.iter().zip(&actions).map(|(change, action)| {
        Some((change.user.clone(), counts.get(&change.target).filter(|_| action.is_ok())?.id))
    });
    let pairs = pairs.collect_vec();
    let mut rows = reactions::find(tx, pairs.iter().flatten().collect_vec()).await?;

    let mut edits = HashMap::<&Pair, Edit>::with_capacity(changes.len());
    let (mut outcomes, mut overruled) = (Vec::with_capacity(changes.len()), Vec::new());
    for (index, (change, pair)) in changes.iter().zip(&pairs).enumerate() {
        let (Some(pair), Ok(action)) = (pair, &actions[index]) else {
            outcomes.push(actions[index].clone().err().unwrap_or(Outcome::NoSuchTarget));
            continue;
        };
        if *action != change.action || change.number.is_some_and(|number| number != pair.1) {
            overruled.push(change.user.clone());
        }
        let edit = edits.entry(pair).or_insert_with(|| {
            let (held, (steps, additions)) =
                (rows.remove(pair).unwrap_or_default(), <_>::default());
            let after = held.kinds();
            Edit { pair: pair.clone(), target: &change.target, held, after, steps, additions }
        });
        let (before, after) = (edit.after, edit.after.after(*action, change.kind));
        edit.after = after;
        edit.steps.push(index);
        edit.additions.extend((after.without(before) != Kinds::NONE).then_some(index));
        outcomes.push(Outcome::Done(before, after));
    }

    let edits = edits.into_values().filter(|edit| edit.after != edit.held.kinds());
    let edits = edits.sorted_unstable_by_key(|edit| edit.steps[0]).collect_vec();
    let refused = write_what_is_accepted(tx, changes, &edits, &mut counts).await?;
    let now = reactions::find(tx, refused.iter().map(|(edit, _)| &edit.pair).collect_vec()).await?;
    let mut news = Vec::new();
    if matches!(origin, Origin::Requests { .. }) && types.iter().any(|it| it.definition.events) {
        let is_stored = |edit: &&Edit| !refused.iter().any(|(it, _)| it.pair == edit.pair);
        news = events_of(edits.iter().filter(is_stored), changes, &types, counts.clone());
    }
    for (edit, error) in refused {
        let held = edit.held.kinds();
        if now.get(&edit.pair).map_or(Kinds::NONE, Held::kinds) != held {
            return Err(Error::Conflict("another program changed a reaction".into()));
        }
        for &index in &edit.steps {
            let is_stored = held.after(changes[index].action, changes[index].kind) == held;
            outcomes[index] =
                if is_stored { Outcome::Done(held, held) } else { Outcome::Refused(error.clone()) };
        }
    }
    let counts = counts.into_iter().map(|(target, it)| (target, it.at_least(Kinds::NONE)));
    Ok(Applied { outcomes, counts: counts.collect(), overruled, news })
}

/// Says what each change does under the stored types, which a host may not have heard of yet, or else
/// its outcome. Creates the targets that get their first reaction.
async fn admit(
    tx: &mut Session,
    (origin, types): (Origin, &[Type]),
    changes: &[Change],
    counts: &mut CountsByTarget,
) -> Result<Vec<Result<Action, Outcome>>> {
    let named = || changes.iter().filter(|change| change.target.post().is_none());
    let types: HashMap<&str, (&Type, Kinds)> =
        types.iter().map(|it| (it.name.as_str(), (it, it.all_kinds()))).collect();
    let is_current = |it: &Change| counts.get(&it.target).map(|counts| counts.id) == it.number;
    let outdated = named().filter(|change| !is_current(change)).filter_map(|change| change.number);
    let retired = targets::retired(tx, &outdated.unique().collect_vec()).await?;

    let undeclared = |change: &Change| {
        let cause = format!("kind {} of {}", change.kind.place(), change.target.type_name());
        Err(Outcome::Refused(Error::Refused(Refusal::Undeclared, cause.into())))
    };
    let actions = changes.iter().map(|change| match &change.target {
        Target::Post(_) if change.kind != Kind::LIKE => undeclared(change),
        Target::Post(_) => Ok(change.action),
        _ if change.number.is_some_and(|it| retired.contains(&it)) => Err(Outcome::NoSuchTarget),
        _ if change.action == Action::Off => Ok(Action::Off),
        target => match types.get(target.type_name()).filter(|(_, all)| all.has(change.kind)) {
            Some((stored, _)) if stored.definition.exclusive => Ok(Action::Only),
            Some(_) => Ok(change.action),
            None => undeclared(change),
        },
    });
    let mut actions = actions.collect_vec();
    if let Origin::Requests { deployment } = origin {
        let voided = erasures::voided(tx, deployment, changes).await?;
        voided
            .iter()
            .positions(|&is_void| is_void)
            .for_each(|it| actions[it] = Err(Outcome::Erased));
    }

    let adding =
        changes.iter().zip(&actions).filter(|(_, it)| matches!(it, Ok(Action::On | Action::Only)));
    let new = adding.map(|(change, _)| &change.target);
    let new = new.filter(|it| it.post().is_none() && !counts.contains_key(it)).collect_vec();
    counts.extend(targets::create(tx, new).await?);
    Ok(actions)
}

/// A switch of kinds is a removal and then an addition. Each event's count is worked back from the
/// new counts, so that a target's last event has the stored one.
fn events_of<'a>(
    edits: impl DoubleEndedIterator<Item = &'a Edit<'a>>,
    changes: &[Change],
    types: &[Type],
    mut counts: CountsByTarget,
) -> Vec<News> {
    let mut news = Vec::new();
    for Edit { pair: (user, _), target, held, after, steps, .. } in edits.rev() {
        let of = types.iter().find(|it| it.definition.events && it.name == target.type_name());
        let (Some(of), Some(counts), Some(&last)) = (of, counts.get_mut(*target), steps.last())
        else {
            continue;
        };
        let added = after.without(held.kinds()).iter().map(|kind| (kind, true));
        for (kind, added) in
            added.chain(held.kinds().without(*after).iter().map(|kind| (kind, false)))
        {
            let count = counts.get(kind).max(0);
            counts.set(kind, if added { count - 1 } else { count + 1 });
            news.extend(of.name_of(kind).map(|kind| {
                let (target, kind, user) = ((*target).clone(), kind.into(), user.clone());
                (Happening::Reaction { added, target, kind, user, count }, changes[last].unix_ms)
            }));
        }
    }
    news.reverse();
    news
}

/// Writes all at once. If the database refuses that, tries each half, down to the edits at fault.
async fn write_what_is_accepted<'a>(
    tx: &mut Session,
    changes: &[Change],
    edits: &'a [Edit<'a>],
    counts: &mut CountsByTarget,
) -> Result<Vec<(&'a Edit<'a>, Error)>> {
    let (mut parts, mut refused, mut is_at_savepoint) = (vec![edits], Vec::new(), false);
    // A refusal of anything earlier must not be taken for an edit's.
    tx.settle().await?;
    while let Some(part) = parts.pop().filter(|part| !part.is_empty()) {
        if !is_at_savepoint {
            tx.defer("SAVEPOINT likes", Vec::new()).await?;
        }
        let written = write(tx, changes, part, counts).await;
        is_at_savepoint = written.is_err();
        match written {
            Err(error @ Error::Refused(..)) => {
                tx.execute("ROLLBACK TO SAVEPOINT likes").await?;
                if let [edit] = part {
                    refused.push((edit, error));
                } else {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
            }
            written => counts.extend(written?.into_iter().map(|(it, new)| (it.clone(), new))),
        }
    }
    Ok(refused)
}

/// Returns the new counts.
async fn write<'a>(
    tx: &mut Session,
    changes: &[Change],
    edits: &[Edit<'a>],
    counts: &CountsByTarget,
) -> Result<Vec<(&'a Target, Counts)>> {
    let mut new_counts = HashMap::<TargetId, (&Target, Counts)>::new();
    let (mut inserts, mut deletes, mut trends) = (Vec::new(), Vec::new(), Vec::new());
    for Edit { pair, target, held, after, additions, .. } in edits {
        let start = || (*target, counts[*target].clone().at_least(Kinds::NONE));
        new_counts.entry(pair.1).or_insert_with(start).1.shift(held.kinds(), *after);
        let made =
            |kind, second| Made { type_name: target.type_name(), target: pair.1, kind, second };
        for kind in after.without(held.kinds()).iter() {
            let last = additions.iter().rfind(|&&index| changes[index].kind == kind);
            inserts.extend(last.map(|&index| (index, pair)));
            trends.extend(last.map(|&index| (made(kind, changes[index].unix_ms / 1_000), 1)));
        }
        for gone in held.0.iter().filter(|given| !after.has(given.kind)) {
            deletes.push((Table::of(pair), gone.row));
            trends.push((made(gone.kind, gone.second), -1));
        }
    }
    // Another program may have inserted rows without counting them.
    let new_counts = new_counts.into_values().map(|(target, mut new)| {
        if target.post().is_some() {
            new.set(Kind::LIKE, new.likes().min(MAX_LIKES));
        }
        (target, new.at_least(Kinds::NONE))
    });
    let new_counts = new_counts.collect_vec();

    inserts.sort_unstable_by_key(|&(index, _)| index);
    let inserts = inserts.into_iter().map(|(index, pair)| (pair, &changes[index])).collect_vec();
    reactions::insert(tx, &inserts).await?;
    reactions::delete(tx, &deletes).await?;
    let moves = new_counts.iter().map(|(target, new)| (&counts[*target], new)).collect_vec();
    targets::update(tx, &moves).await?;
    trend_log::record(tx, &trends).await?;
    tx.settle().await?;
    Ok(new_counts)
}

/// Sets a locked target's counts to its rows, and returns them.
pub(crate) async fn recount(tx: &mut Session, old: &Counts) -> Result<Counts> {
    let new = reactions::count(tx, old.id).await?;
    targets::update(tx, &[(old, &new)]).await?;
    Ok(new)
}
