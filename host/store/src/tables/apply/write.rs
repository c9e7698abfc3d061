//! From a plan's edits to rows: the reactions, the counts, and what the sequencer is to publish.

use std::collections::BTreeMap;

use super::plan::Edit;
use super::stored::Stored;
use super::terms::Origin;
use crate::batch::{NewReaction, Write};
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::{Counts, Kind, Kinds};
use crate::model::{Change, Table, now_unix_ms};
use crate::names::Target;
use crate::tables::events::{self, EventRow};
use crate::tables::hidden;
use crate::tables::pending::{self, Pending};
use crate::tables::targets::{self, CountsByTarget};

/// A post's count stops at the limit of MySQL's column, rather than fail every batch from then on.
const MAX_LIKES: i64 = i32::MAX as i64;

pub(super) struct Writer<'a> {
    pub(super) origin: Origin,
    pub(super) changes: &'a [Change],
    pub(super) stored: &'a Stored,
    /// Of every locked target, as of the edits that have been written.
    pub(super) counts: CountsByTarget,
}

/// What some edits do to one target.
struct Touched {
    counts: Counts,
    pending: Pending,
}

/// What some edits come to.
pub(super) struct Rows<'a> {
    write: Write<'a>,
    hidden: Vec<NewReaction<'a>>,
    /// Of the targets that they touch.
    counts: CountsByTarget,
    pub(super) pending: Vec<Pending>,
}

impl<'a> Writer<'a> {
    /// Defers the edits, and returns their targets' new counts.
    pub(super) async fn write(
        &self,
        tx: &mut Session,
        edits: &[Edit<'a>],
        is_last: bool,
    ) -> Result<CountsByTarget> {
        let Rows { write, hidden, counts, mut pending } = self.rows(edits, is_last);
        hidden::change(tx, &write.removed_from(Table::Hidden), &hidden).await?;
        // An import has no events, and may run while no host is there to be the sequencer.
        if matches!(self.origin, Origin::Import { .. }) && tx.shards().is_none() {
            pending::publish(tx, &std::mem::take(&mut pending)).await?;
        }
        pending::write_with(tx, write, pending).await?;
        Ok(counts)
    }

    /// The last call also sees to the targets that the batch has created, or has left without reactions.
    pub(super) fn rows(&self, edits: &[Edit<'a>], is_last: bool) -> Rows<'a> {
        let (mut write, mut touched, mut additions) =
            (Write::default(), BTreeMap::new(), Vec::new());
        for edit in edits {
            let of_target =
                touched.entry(edit.target).or_insert_with(|| self.untouched(edit.target));
            self.note(edit, of_target, &mut write, &mut additions);
        }
        additions.sort_unstable();
        let mut hidden = Vec::new();
        for (index, hides) in additions {
            let change @ Change { user, target, unix_ms, .. } = &self.changes[index];
            let row = self.new_row(change);
            match user.number().filter(|_| Table::of(user, target) == Table::Likes) {
                _ if hides => hidden.push(row),
                Some(user) => write.new_likes.push((user.get(), row.target, unix_ms / 1_000)),
                None => write.new_reactions.push(row),
            }
        }
        for (&target, Touched { counts, pending }) in &mut touched {
            // Another program may have inserted rows without counting them.
            *counts = std::mem::take(counts).at_least(Kinds::NONE);
            if target.must_be_created() {
                counts.set(Kind::LIKE, counts.likes().min(MAX_LIKES));
            }
            if self.origin == Origin::Job {
                self.tell_of_counts(target, counts, pending);
            }
            targets::set_counts(
                &mut write,
                target,
                self.stored.targets[target].id,
                (&self.counts[target], counts),
            );
        }
        for (target, row) in
            self.stored.targets.iter().filter(|it| is_last && !it.0.must_be_created())
        {
            let is_zero =
                touched.get(target).map_or(&self.counts[target], |it| &it.counts).is_zero();
            write.unused.extend(target.name().filter(|_| is_zero).map(|name| (name, row.id.0)));
            // An import's hidden reactions keep a row whose counts are zero.
            if row.is_new && (!is_zero || !self.stored.hidden_users.is_empty()) {
                touched.entry(target).or_insert_with(|| self.untouched(target)).pending.is_new =
                    true;
            }
        }
        let (counts, pending): (_, Vec<_>) = touched
            .into_iter()
            .map(|(target, it)| ((target.clone(), it.counts), it.pending))
            .unzip();
        Rows {
            write,
            hidden,
            counts,
            pending: pending.into_iter().filter(|it| !it.is_empty()).collect(),
        }
    }

    fn untouched(&self, target: &Target) -> Touched {
        let pending = Pending::new(target.clone(), self.stored.targets[target].id);
        Touched { counts: self.counts[target].clone().at_least(Kinds::NONE), pending }
    }

    /// A switch of kinds is a removal and then an addition.
    fn note(
        &self,
        edit: &Edit,
        of_target: &mut Touched,
        write: &mut Write,
        additions: &mut Vec<(usize, bool)>,
    ) {
        let (&Edit { user, target, hides, .. }, (before, after)) = (edit, edit.counted());
        let (Touched { counts, pending }, number) = (of_target, self.stored.targets[target].id.0);
        for gone in edit.rows.iter().filter(|row| !edit.keeps(row)) {
            if gone.is_hidden {
                write.removed.push((Table::Hidden, number, gone.id));
            } else {
                write.removed.push((Table::of(user, target), number, gone.id));
                pending.add_trend(gone.kind, gone.unix_ms / 1_000, -1);
            }
        }
        for kind in edit.added().iter() {
            let index = edit.adder(kind, self.changes).expect("a change for each new kind");
            additions.push((index, hides));
            if !hides {
                pending.add_trend(kind, self.changes[index].unix_ms / 1_000, 1);
            }
        }
        if after == Kinds::NONE && self.origin == Origin::Requests {
            write.removals.push((number, user.digest()));
        }
        let is_told = matches!(self.origin, Origin::Requests | Origin::Journal);
        let told =
            self.stored.types.get(target.type_name()).filter(|it| is_told && it.definition.events);
        let unix_ms = self.changes[edit.steps[edit.steps.len() - 1].0].unix_ms;
        for (kinds, added) in [(before.without(after), false), (after.without(before), true)] {
            for kind in kinds.iter() {
                counts.set(kind, counts.get(kind).saturating_add(if added { 1 } else { -1 }));
                if let Some(name) = told.and_then(|it| it.name_of(kind)) {
                    let action = if added { events::ADDED } else { events::REMOVED };
                    let count = counts.get(kind).max(0);
                    pending.tell(EventRow(unix_ms, action, count, name.into(), user.to_string()));
                }
            }
        }
    }

    fn tell_of_counts(&self, target: &Target, counts: &Counts, pending: &mut Pending) {
        let told = self.stored.types.get(target.type_name()).filter(|it| it.definition.events);
        for (kind, name) in told.into_iter().flat_map(|it| it.kinds()) {
            let (now, count) = (now_unix_ms(), counts.get(kind));
            if count != self.counts[target].get(kind) {
                pending.tell(EventRow(now, events::COUNTED, count, name.into(), String::new()));
            }
        }
    }

    fn new_row(&self, Change { user, target, kind, unix_ms, .. }: &'a Change) -> NewReaction<'a> {
        NewReaction {
            target: self.stored.targets[target].id.0,
            type_name: target.type_name(),
            user,
            kind: kind.place() as i64,
            unix_ms: *unix_ms,
        }
    }
}
