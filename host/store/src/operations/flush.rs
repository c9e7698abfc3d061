//! Applies journal entries and moves the cursors past them, in one transaction.

use std::collections::{BTreeMap, HashSet};

use itertools::{Itertools, izip};

use crate::connection::Session;
use crate::error::{Error, Result};
use crate::model::Change;
use crate::names::User;
use crate::store::Store;
use crate::tables::apply::{self, Attempt, Origin, Outcome};
use crate::tables::cursors::{self, Cursor, Position};
use crate::tables::dead_letters::{self, Source};
use crate::tables::setup::{self, Mode};
use crate::tables::targets::{self, CountsByTarget};

pub struct Entry {
    pub position: Position,
    /// The changes, or the payload with its bytes escaped if it cannot be decoded.
    pub changes: Result<Vec<Change>, String>,
}

impl Entry {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().flatten()
    }
}

/// Consecutive entries of one partition.
pub struct JournalSlice<'a> {
    pub entries: &'a [Entry],
    /// How far the journal's current epoch has been trimmed, which the database must have reached.
    pub trimmed: Position,
}

#[derive(Default)]
pub struct Flushed {
    /// Of the partitions that no other host was flushing.
    pub cursors: Vec<(usize, Cursor)>,
    /// For each partition, the last entry whose targets are in `counts`.
    pub seen: Vec<(usize, Position)>,
    pub counts: CountsByTarget,
    /// Whether a target that is locked elsewhere held up some entries.
    pub blocked: bool,
    /// Entries that became dead letters: how many whole, and for the others the first cause.
    pub undecodable: usize,
    pub refusals: Vec<Error>,
    /// Users who were told of a change that the database has refused, dropped or altered, now or in an
    /// earlier flush of these entries.
    pub users_to_reload: Vec<User>,
    /// The database lacks changes that it had committed.
    pub rolled_back: bool,
}

/// What a flush has to apply.
#[derive(Default)]
struct Batch {
    changes: Vec<Change>,
    /// One for each change.
    sources: Vec<Source>,
    /// Those of the entries behind the cursors.
    earlier: Vec<Change>,
}

impl Store {
    /// Takes slices by partition. Entries behind a cursor are not applied again, but their counts
    /// are returned. If `wary`, a partition stops before a target that is locked elsewhere.
    pub async fn flush(
        &self,
        mode: &Mode,
        slices: &BTreeMap<usize, JournalSlice<'_>>,
        wary: bool,
    ) -> Result<Flushed> {
        if slices.is_empty() {
            return Ok(Flushed::default());
        }
        apply::with_attempts(|attempt| self.flush_once(mode, attempt, slices, wary)).await
    }

    async fn flush_once(
        &self,
        mode: &Mode,
        attempt: Attempt,
        slices: &BTreeMap<usize, JournalSlice<'_>>,
        wary: bool,
    ) -> Result<Flushed> {
        let mut tx = self.begin().await?;
        setup::guard(&mut tx, mode).await?;
        let mut cursors = cursors::lock(&mut tx, &slices.keys().copied().collect_vec()).await?;
        let mut locked = HashSet::new();
        if wary {
            let entries = cursors.iter().flat_map(|(partition, _)| slices[partition].entries);
            let all =
                entries.flat_map(Entry::changes).map(|change| change.target.clone()).collect_vec();
            locked = targets::locked_elsewhere(&mut tx, &all).await?;
        }

        let mut batch = Batch::default();
        let mut flushed = Flushed { blocked: !locked.is_empty(), ..Flushed::default() };
        for (partition, cursor) in &mut cursors {
            let JournalSlice { entries, trimmed } = slices[partition];
            let is_free =
                |entry: &&Entry| !entry.changes().any(|change| locked.contains(&change.target));
            let entries = &entries[..entries.iter().take_while(is_free).count()];
            let slice = JournalSlice { entries, trimmed };
            flushed.advance(&mut tx, (*partition, cursor), slice, &mut batch).await?;
        }

        let also = batch.earlier.iter().map(|change| change.target.clone()).collect_vec();
        let terms = self.terms(mode, Origin::Journal, attempt);
        let applied = apply::changes(&mut tx, terms, &batch.changes, &also).await?;
        let dropped = izip!(&batch.changes, &applied.outcomes);
        let dropped = dropped
            .filter(|(_, outcome)| matches!(outcome, Outcome::Erased | Outcome::NoSuchTarget));
        let earlier = batch.earlier.iter().filter(|it| !applied.counts.contains_key(&it.target));
        flushed
            .users_to_reload
            .extend(dropped.map(|it| it.0).chain(earlier).map(|change| change.user.clone()));
        let outcomes = izip!(batch.sources, &batch.changes, applied.outcomes);
        let refused = outcomes.filter_map(|(source, change, outcome)| match outcome {
            Outcome::Refused(error) => Some((source, (change, error))),
            _ => None,
        });
        for (source, changes) in refused.into_group_map() {
            dead_letters::add(&mut tx, source, &dead_letters::describe(&changes)).await?;
            flushed.users_to_reload.extend(changes.iter().map(|(change, _)| change.user.clone()));
            flushed.refusals.push(changes[0].1.clone());
        }
        flushed.users_to_reload.extend(applied.users_to_reload);
        cursors::store(&mut tx, &cursors).await?;

        tx.commit().await?;
        Ok(Flushed { cursors, counts: applied.counts, ..flushed })
    }
}

impl Flushed {
    /// Moves one partition's cursor over its entries, and adds those that are new to the batch.
    async fn advance(
        &mut self,
        tx: &mut Session,
        (partition, cursor): (usize, &mut Cursor),
        JournalSlice { entries, trimmed }: JournalSlice<'_>,
        batch: &mut Batch,
    ) -> Result<()> {
        // Where users' hashes may hold changes that the database lacks, they must load again.
        let mut outdated = trimmed.seq > 0 && cursor.applied < trimmed;
        self.rolled_back |= outdated;

        let (old, new) =
            entries.split_at(entries.partition_point(|it| it.position <= cursor.applied));
        batch.earlier.extend(old.iter().flat_map(Entry::changes).cloned());
        // The host that applied these may have died before it put their users right.
        let old = old.iter().map(|entry| entry.position).collect_vec();
        self.users_to_reload.extend(dead_letters::users_among(tx, partition, &old).await?);

        for Entry { position, changes } in new {
            match changes {
                Ok(changes) => {
                    batch.changes.extend_from_slice(changes);
                    batch.sources.resize(batch.changes.len(), (partition, *position));
                }
                Err(payload) => {
                    dead_letters::add(tx, (partition, *position), payload).await?;
                    self.undecodable += 1;
                    outdated = true;
                }
            }
            cursor.applied = *position;
        }
        if outdated {
            cursor.latest_epoch = cursor.latest_epoch.max(trimmed.epoch + 1);
        }
        self.seen.extend(entries.last().map(|entry| (partition, entry.position)));
        Ok(())
    }
}
