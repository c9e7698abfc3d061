//! A write in one round trip, for engines that run functions, and for any targets but posts.
//!
//! Each change is a final state, so a batch can say what its users have afterwards without knowing what
//! they have now. The database makes that so, and tells what it found. From that *receipt* the usual plan
//! gives the replies here, and the events and trends in the sequencer.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::{HashMap, HashMapExt};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::plan::{Applied, Plan};
use super::stored::{ReactionRow, Stored, numbers};
use super::terms::Origin;
use super::write::Writer;
use crate::batch::{Blind, Step, distinct};
use crate::shards::first_serial;

use crate::error::{Error, Result};
use crate::kinds::{Action, Counts, Kind, Kinds};
use crate::model::{Change, now_unix_ms};
use crate::names::{Target, TargetId};
use crate::row::Sql;
use crate::store::{LastSeen, Store};
use crate::tables::pending::Pending;
use crate::tables::setup::Mode;
use crate::tables::targets::{CountsByTarget, TargetRow};
use crate::types::Type;

/// A write that a network or a pooler has held up for longer does nothing. Its host may have given up on it,
/// and it would undo what the user has done since.
const MAX_DELAY_MS: i64 = 1_000;

/// The first half of a receipt.
#[derive(Serialize, Deserialize)]
struct Asked {
    types: Vec<Type>,
    /// As in the journal.
    changes: Vec<String>,
    first_serial: i64,
}

/// The second half: the targets' numbers and new counts, in the order of their names, and the rows that
/// the changes' pairs had. A row is four numbers: its change's position from 1, its id, kind and time.
#[derive(Deserialize)]
struct Found(Vec<i64>, Vec<String>, Vec<i64>);

/// Applies and commits the changes. `None` if it has done nothing, since the mode, a type or the bans
/// and locks are not as this host thought, one of those applies, a user is being erased, or it came late.
pub(crate) async fn apply(
    store: &Store,
    statement: fn(&Blind) -> Sql,
    mode: &Mode,
    changes: &[Change],
) -> Result<Option<Applied>> {
    let allowed_as_of = {
        let all = store.restrictions.read();
        changes.iter().all(|it| all.refusal(it).is_none()).then_some(all.version)
    };
    let Some(restrictions) = allowed_as_of else { return Ok(None) };
    let (session, LastSeen { types: known, clock_ahead_ms }) =
        (&mut store.writer().await?, &*store.last_seen);
    let type_names = distinct(changes.iter().map(|it| it.target.type_name()).dedup().collect());
    let (types, definitions) = {
        let known = known.lock();
        let types = type_names.iter().filter_map(|&name| known.get(name));
        types.filter(|(of, _)| changes.iter().all(|it| is_as_declared(it, of))).cloned().unzip()
    };
    let lines = changes.iter().map(Change::to_string).collect();
    let asked = Asked { types, changes: lines, first_serial: first_serial() };
    let names = names(changes);
    let (steps, gains) = steps(changes, &names);
    let blind = Blind {
        mode: (mode.ack(), mode.recorded_redis(), mode.switches),
        restrictions,
        types: type_names,
        definitions,
        deadline_ms: now_unix_ms() + clock_ahead_ms.load(Relaxed) + MAX_DELAY_MS,
        numbers: numbers(asked.first_serial, &names),
        names,
        gains,
        steps,
        asked: serde_json::to_string(&asked).expect("plain data"),
    };
    let mut row = session.run_all(vec![statement(&blind)]).await?.remove(0);
    clock_ahead_ms.store(row.integer(2)? - now_unix_ms(), Relaxed);
    if row.is_null(0) {
        let mut known = known.lock();
        known.retain(|name, _| !blind.types.contains(&name.as_str()));
        for text in row.text(1).lines() {
            let of = serde_json::from_str::<Type>(text).ok();
            known.extend(of.map(|of| (of.name.clone(), (of, text.into()))));
        }
        return Ok(None);
    }
    let found = serde_json::from_str(&row.text(0)).ok();
    let stored = found.and_then(|found| stored(asked, changes, found));
    let stored = stored.ok_or_else(|| Error::database("a write's receipt cannot be read"))?;
    let Plan { outcomes, users_to_reload, .. } = Plan::new(Origin::Requests, changes, &stored);
    Ok(Some(Applied { outcomes, counts: stored.counts(), users_to_reload }))
}

/// What the sequencer is to publish for a receipt. `None` if no host could have written it.
pub(crate) fn pending_of(receipt: &str) -> Option<Vec<Pending>> {
    let (asked, found): (Asked, Found) = serde_json::from_str(receipt).ok()?;
    let changes: Vec<_> =
        asked.changes.iter().map(|it| Change::parse(it)).collect::<Option<_>>()?;
    let (origin, stored) = (Origin::Requests, stored(asked, &changes, found)?);
    let edits = Plan::new(origin, &changes, &stored).edits;
    let mut counts: CountsByTarget = stored.counts();
    for edit in &edits {
        counts.get_mut(edit.target)?.shift(edit.after, edit.before());
    }
    Some(Writer { origin, changes: &changes, stored: &stored, counts }.rows(&edits, true).pending)
}

/// Whether the plan would take the change as it is, if it is of this type.
fn is_as_declared(Change { target, kind, action, .. }: &Change, of: &Type) -> bool {
    target.type_name() != of.name
        || *action == Action::Off
        || *action == of.action(true) && of.name_of(*kind).is_some()
}

fn names(changes: &[Change]) -> Vec<&str> {
    distinct(changes.iter().filter_map(|it| it.target.name()).collect())
}

/// A step for each change, and for each target the kinds that its steps add.
fn steps<'a>(changes: &'a [Change], names: &[&str]) -> (Vec<Step<'a>>, Vec<Counts>) {
    let mut steps = Vec::with_capacity(changes.len());
    // For each pair: what is left of no kinds and of all kinds, and its steps.
    let mut pairs = HashMap::<_, (Kinds, Kinds, Vec<usize>)>::with_capacity(changes.len());
    for (index, change @ Change { user, target, kind, action, .. }) in changes.iter().enumerate() {
        let (added, kept, own) =
            pairs.entry((user, target)).or_insert((Kinds::NONE, Kinds::ALL, Vec::new()));
        let adds = *action != Action::Off && !added.has(*kind);
        (*added, *kept) = (added.after(*action, *kind), kept.after(*action, *kind));
        own.push(index);
        let place = names.partition_point(|&name| Some(name) < target.name());
        steps.push(Step { change, place, adds, removes: Kinds::NONE });
    }
    let mut gains = vec![Counts::default(); names.len()];
    for (mut added, kept, own) in pairs.into_values() {
        steps[own[0]].removes = Kinds::ALL.without(kept);
        gains[steps[own[0]].place].shift(Kinds::NONE, added);
        // Of the steps that added a kind, only the last one stands.
        for &index in own.iter().rev() {
            let Step { change, adds, .. } = &mut steps[index];
            *adds &= added.has(change.kind);
            added = if *adds { added.after(Action::Off, change.kind) } else { added };
        }
    }
    (steps, gains)
}

/// The rows as they were before the changes, but the counts as they are after them.
fn stored(asked: Asked, changes: &[Change], Found(ids, counts, rows): Found) -> Option<Stored> {
    let (mut stored, names) = (Stored::default(), names(changes));
    stored.types.extend(asked.types.into_iter().map(|it| (it.name.clone(), it)));
    let numbers = numbers(asked.first_serial, &names);
    let targets = izip!(names, numbers, ids, counts).map(|(name, number, id, counts)| {
        let (counts, is_new) = (Counts::parse(&counts), id == number);
        (Target::Named(name.into()), TargetRow { id: TargetId(id), counts, is_new })
    });
    stored.targets = targets.collect();
    for (position, id, kind, unix_ms) in
        rows.into_iter().tuples().unique_by(|row: &(_, _, _, _)| row.1)
    {
        let Change { user, target, .. } = changes.get(usize::try_from(position - 1).ok()?)?;
        let row = ReactionRow { kind: Kind::at(kind as usize)?, id, unix_ms, is_hidden: false };
        stored.reactions.entry((user.clone(), target.clone())).or_default().push(row);
    }
    Some(stored)
}
