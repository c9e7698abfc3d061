//! Adds or withdraws rows from outside, in batches. Of two reactions that exclude each other, the later wins.

mod fate;
mod parts;
mod posts;
mod runs;
mod sanctions;

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use itertools::Itertools;

pub use self::fate::Fate;
pub use self::posts::PostRecord;
use self::runs::{MAX_RUN, Runs};
use super::invalidations;
use crate::connection::Session;
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::kinds::{Action, Kinds};
use crate::model::{Change, Reaction, Table, now_unix_ms};
use crate::store::{MAX_LIST, Store};
use crate::tables::apply::{self, Attempt, Origin, Outcome, Plan, Stored};
use crate::tables::setup::{self, Mode, Setup};
use crate::types::Type;

/// How many rows past the end of a batch are needed to recognise those in it.
pub const LOOKAHEAD: usize = MAX_RUN - 1;

pub struct ImportRow {
    pub reaction: Reaction,
    /// Whether it comes right after the row before, with none refused or left out in between.
    pub follows: bool,
}

#[derive(Clone, Copy)]
pub struct Manner {
    /// Write nothing, and lock nothing.
    pub dry_run: bool,
    /// Apply the rows that an earlier import took, too.
    pub again: bool,
    /// Take the rows' reactions back. Repeating that undoes nothing later, so it is not recorded.
    pub withdraw: bool,
    /// The time that stands for none.
    pub undated_ms: i64,
}

/// One import. Dropping it rolls back what it has not committed.
pub struct Importer {
    store: Store,
    mode: Mode,
    manner: Manner,
    deployment: i64,
    /// What the file has of a user whose erasure began at this time or later is dropped.
    since_ms: i64,
    runs: Runs,
    /// How many of the next rows belong to a run that began before them.
    known_ahead: usize,
    /// The transaction that holds batches back, and since when.
    open: Option<(Session, Instant)>,
    /// What a dry run would have created by now.
    assumed_types: HashMap<String, Type>,
    assumed_posts: HashMap<PostId, bool>,
}

impl Store {
    pub async fn has_import_record(&self) -> Result<bool> {
        self.reader().await?.exists("SELECT id FROM thumbup_import LIMIT 1", Vec::new()).await
    }

    pub async fn importer(&self, setup: &Setup, manner: Manner) -> Result<Importer> {
        let now = now_unix_ms();
        Ok(Importer {
            since_ms: self.erasures_since(now).await?.oldest_ms.unwrap_or(now),
            deployment: setup.deployment,
            store: self.clone(),
            mode: setup.mode.clone(),
            manner,
            runs: Runs::new(setup.seed),
            known_ahead: 0,
            open: None,
            assumed_types: HashMap::new(),
            assumed_posts: HashMap::new(),
        })
    }
}

impl Importer {
    /// For a dry run, which declares none.
    pub fn assume_type(&mut self, new: Type) {
        self.assumed_types.insert(new.name.clone(), new);
    }

    /// Whether earlier batches wait for a commit. If not, a batch that fails can be tried again.
    pub fn is_holding_back(&self) -> bool {
        self.open.is_some()
    }

    pub async fn commit(&mut self) -> Result<()> {
        let Some((tx, _)) = self.open.take() else { return Ok(()) };
        tx.commit().await.inspect_err(|_| self.runs.rewind())
    }

    /// Applies the first `count` rows, and records them in the same transaction. Unless the file ends
    /// sooner, [`LOOKAHEAD`] more must follow. If `is_alone`, the commit may be left for later.
    pub async fn add_reactions(
        &mut self,
        rows: &[ImportRow],
        count: usize,
        is_alone: bool,
    ) -> Result<Vec<Fate>> {
        let added = self.try_reactions(rows, count, is_alone).await;
        added.inspect_err(|_| self.runs.rewind())
    }

    async fn try_reactions(
        &mut self,
        rows: &[ImportRow],
        count: usize,
        is_alone: bool,
    ) -> Result<Vec<Fate>> {
        let (mut tx, since) = match self.open.take() {
            Some(open) => open,
            None => (self.begin(!self.store.is_sharded()).await?, Instant::now()),
        };
        self.runs.follow(&mut tx).await?;
        let hashes = rows.iter().map(|row| runs::hash(&row.reaction)).collect_vec();
        let Manner { dry_run, again, withdraw, undated_ms } = self.manner;
        let lengths = match again || withdraw {
            true => vec![0; count],
            false => self.runs.lengths(&mut tx, &hashes, count).await?,
        };
        let mut known_ahead = self.known_ahead;
        let (mut earlier, mut new): (Vec<_>, Vec<_>) = (0..count).partition(|&index| {
            let left = known_ahead.max(lengths[index]);
            known_ahead = left.saturating_sub(1);
            left > 0
        });
        let changes_of = |indices: &mut Vec<usize>| {
            // In the order of the indexes. Rows of one pair and time stay in the file's order.
            indices.sort_by_key(|&index| {
                let Reaction { user, target, unix_ms, .. } = &rows[index].reaction;
                (target, user, unix_ms)
            });
            let action = if withdraw { Action::Off } else { Action::On };
            indices.iter().map(|&index| rows[index].reaction.clone().change(action)).collect_vec()
        };
        let (skipped, changes) = (changes_of(&mut earlier), changes_of(&mut new));
        let origin = Origin::Import { since_ms: self.since_ms, undated_ms };
        let mut fates = vec![Fate::Earlier; count];
        for (at, outcome) in earlier.into_iter().zip(self.foresee(&mut tx, origin, &skipped).await?)
        {
            if !matches!(outcome, Outcome::Done(before, after) if before == after) {
                fates[at] = Fate::Gone;
            }
        }
        if dry_run {
            let outcomes = self.foresee(&mut tx, origin, &changes).await?;
            let foreseen = self.fates(&mut tx, &changes, outcomes).await?;
            // Without a lock, rows that another import has just taken would seem to have no record.
            if foreseen.iter().any(|it| matches!(it, Fate::Present))
                && self.runs.follow(&mut tx).await?
            {
                return Err(Error::Conflict("another import has taken rows meanwhile".into()));
            }
            new.into_iter().zip(foreseen).for_each(|(at, it)| fates[at] = it);
        } else {
            let applied = match self.store.is_sharded() {
                true => self.apply_on_shards(&mut tx, origin, &changes).await?,
                false => self.apply(&mut tx, origin, &changes).await?,
            };
            new.into_iter().zip(applied).for_each(|(at, it)| fates[at] = it);
            if !withdraw {
                self.runs.record(&mut tx, &stretches(rows, &hashes, &fates, undated_ms)).await?;
            }
            if is_alone && since.elapsed() < tx.dialect().bulk.longest_transaction {
                self.open = Some((tx, since));
            } else {
                tx.commit().await?;
            }
        }
        self.known_ahead = known_ahead;
        Ok(fates)
    }

    /// Creates the posts, and marks the deleted ones, whose ids have never been used here.
    pub async fn add_posts(&mut self, records: &[PostRecord]) -> Result<Vec<Fate>> {
        self.commit().await?;
        let mut tx = self.begin(true).await?;
        let used = posts::used(&mut tx, records).await?;
        let mut seen = HashSet::new();
        let is_new = |id| !used.contains(&id) && !self.assumed_posts.contains_key(&id);
        let new = records.iter().enumerate().filter(|(_, it)| is_new(it.id) && seen.insert(it.id));
        let (new, mut fates) = (new.collect_vec(), vec![Fate::Present; records.len()]);
        new.iter().for_each(|&(index, _)| fates[index] = Fate::Added);
        if self.manner.dry_run {
            self.assumed_posts.extend(new.iter().map(|(_, it)| (it.id, it.draft.is_some())));
        } else {
            posts::add(&mut tx, &self.mode, &new, &mut fates).await?;
            posts::clear_erased_authors(&mut tx, &new, (self.deployment, self.since_ms)).await?;
            tx.commit().await?;
        }
        Ok(fates)
    }

    /// One that waits for another transaction must not hold the barrier.
    async fn begin(&self, holds_barrier: bool) -> Result<Session> {
        if self.manner.dry_run {
            let mut session = self.store.reader().await?;
            session.be_patient();
            return Ok(session);
        }
        let mut tx = self.store.begin_bulk().await?;
        if holds_barrier {
            setup::guard(&mut tx, &self.mode).await?;
        }
        Runs::take_turn(&mut tx).await?;
        Ok(tx)
    }

    /// The rows commit by themselves, since `tx` must not record them unless all have. A batch that is tried
    /// again may be there already, so Redis is told of every row.
    async fn apply_on_shards(
        &self,
        tx: &mut Session,
        origin: Origin,
        changes: &[Change],
    ) -> Result<Vec<Fate>> {
        let mut own = self.store.begin_bulk().await?;
        let fates = self.apply(&mut own, origin, changes).await?;
        own.commit().await?;
        self.store.sequence(&self.mode).await?;
        let told = changes.iter().filter(|_| self.mode.redis().is_some());
        for pairs in told.collect_vec().chunks(MAX_LIST) {
            invalidations::add_pairs(tx, pairs).await?;
        }
        Ok(fates)
    }

    /// Without shards, it also leaves the jobs that tell Redis.
    async fn apply(
        &self,
        tx: &mut Session,
        origin: Origin,
        changes: &[Change],
    ) -> Result<Vec<Fate>> {
        let tells_redis = self.mode.redis().is_some() && !self.store.is_sharded();
        let mut last_rows = Vec::new();
        if tells_redis {
            for table in [Table::Likes, Table::Reactions] {
                last_rows.push((table, invalidations::last_row(tx, table).await?));
            }
        }
        let terms = self.store.terms(&self.mode, origin, Attempt::Bisecting);
        let outcomes = apply::changes(tx, terms, changes, &[]).await?.outcomes;
        let fates = self.fates(tx, changes, outcomes).await?;
        if fates.iter().any(|fate| matches!(fate, Fate::Added)) {
            for (table, after) in last_rows {
                invalidations::add_rows_after(tx, table, after).await?;
            }
        }
        let has_removed = |it: &(_, &Fate)| matches!(it.1, Fate::Replaced | Fate::Withdrawn);
        if tells_redis {
            let pairs = changes.iter().zip(&fates).filter(has_removed).map(|it| it.0);
            for pairs in pairs.collect_vec().chunks(MAX_LIST) {
                invalidations::add_pairs(tx, pairs).await?;
            }
        }
        Ok(fates)
    }

    async fn foresee(
        &self,
        session: &mut Session,
        origin: Origin,
        changes: &[Change],
    ) -> Result<Vec<Outcome>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let mut stored = Stored::read(session, &self.store.restrictions, changes).await?;
        stored.types.extend(self.assumed_types.clone());
        let is_assumed = |it: &&Change| {
            it.target.post().and_then(|id| self.assumed_posts.get(&id)) == Some(&true)
        };
        changes.iter().filter(is_assumed).for_each(|change| stored.assume(&change.target));
        Ok(Plan::new(origin, changes, &stored).outcomes)
    }

    async fn fates(
        &self,
        session: &mut Session,
        changes: &[Change],
        outcomes: Vec<Outcome>,
    ) -> Result<Vec<Fate>> {
        let missing =
            changes.iter().zip(&outcomes).filter(|(_, it)| matches!(it, Outcome::NoSuchTarget));
        let missing = missing.filter_map(|(change, _)| change.target.post()).dedup().collect_vec();
        let deleted = super::posts::deleted(session, &missing).await?;
        let is_deleted = |id| deleted.contains(&id) || self.assumed_posts.get(&id) == Some(&false);
        let fates = changes.iter().zip(outcomes).map(|(change, outcome)| match outcome {
            Outcome::Done(_, after) if after.has(change.kind) == self.manner.withdraw => {
                Fate::Outdated
            }
            Outcome::Done(before, after) if before == after => Fate::Present,
            Outcome::Done(..) if self.manner.withdraw => Fate::Withdrawn,
            Outcome::Done(before, after) if before.without(after) != Kinds::NONE => Fate::Replaced,
            Outcome::Done(..) => Fate::Added,
            Outcome::NoSuchTarget if change.target.post().is_some_and(is_deleted) => {
                Fate::PostDeleted
            }
            Outcome::NoSuchTarget => Fate::NoSuchPost,
            Outcome::Erased => Fate::Erased,
            Outcome::Refused(error) => Fate::Refused(error),
        });
        Ok(fates.collect())
    }
}

/// The hashes of the rows that need no other try, split wherever anything else came between.
fn stretches<'a>(
    rows: &[ImportRow],
    hashes: &'a [u64],
    fates: &[Fate],
    undated_ms: i64,
) -> Vec<&'a [u64]> {
    let is_settled = |at: usize| match fates[at] {
        Fate::Outdated => rows[at].reaction.unix_ms != undated_ms,
        _ => matches!(fates[at], Fate::Added | Fate::Replaced | Fate::Present | Fate::Erased),
    };
    let (mut stretches, mut start) = (Vec::new(), 0);
    for end in 1..=fates.len() {
        if end == fates.len() || !(is_settled(start) && is_settled(end) && rows[end].follows) {
            stretches.extend(is_settled(start).then(|| &hashes[start..end]));
            start = end;
        }
    }
    stretches
}
