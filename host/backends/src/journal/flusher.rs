//! Moves the journal to the database.
//!
//! Every host runs one; there is no leader. A round reads the journal, then in one transaction
//! applies what lies past the cursors and moves them, then updates the cached counts, then trims.
//! A round cut short at any point leaves entries that the next round finds behind the cursor: it
//! skips their likes, and does the rest. No database lock is held while Redis is being called.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, try_join_all};
use itertools::Itertools;
use thumbup_store::{CountsByTarget, Flushed, Incident, JournalSlice, Mode, Position, Store, User};

use super::idle::{self, IDLE_PERIOD, Idle};
use super::known_cursors::KnownCursors;
use super::metrics::METRICS;
use super::streams::{Page, Streams};
use crate::clock::{unix_ms, unix_seconds};
use crate::error::Result;
use crate::throttled_warning::ThrottledWarning;

const PERIOD: Duration = Duration::from_millis(100);
/// How often a host looks for a switch.
const MODE_PERIOD: Duration = Duration::from_millis(500);
/// Roughly the most that one round takes from one partition.
const LIKES_PER_PAGE: usize = 400;

type OnCounts = Box<dyn Fn(CountsByTarget) -> BoxFuture<'static, Result<()>> + Send + Sync>;

pub struct Flusher {
    pub streams: Arc<Streams>,
    pub(super) store: Store,
    pub(super) mode: Mode,
    pub cursors: Arc<KnownCursors>,
    pub(super) partitions: Vec<Partition>,
    on_counts: OnCounts,
    /// After a failure, targets that are locked elsewhere are not waited for. So one stuck row holds
    /// up only the partitions that have a like of it.
    wary: bool,
    /// Users who must load again before their refused likes are trimmed.
    users_to_reload: HashSet<User>,
    mode_checked: Instant,
    idle: Option<Idle>,
}

#[derive(Clone, Default)]
pub(super) struct Partition {
    /// Entries up to here need only trimming. Reading goes on from here even if trims fail.
    done: Position,
    /// Since when the epoch in Redis has been older than the database's.
    pub(super) outdated_since: Option<Instant>,
}

impl Flusher {
    /// `on_counts` hears each committed count at least once.
    pub fn new(streams: Arc<Streams>, store: Store, mode: Mode, on_counts: OnCounts) -> Self {
        let partitions = vec![Partition::default(); streams.keys.partitions()];
        let cursors = KnownCursors::new(store.clone(), partitions.len());
        Self {
            streams,
            store,
            mode,
            cursors,
            partitions,
            on_counts,
            wary: false,
            users_to_reload: HashSet::new(),
            mode_checked: Instant::now(),
            idle: None,
        }
    }

    /// For a journal that is being left. Its cached counts are of no more use, so nobody is told of
    /// new ones.
    pub fn without_cache(streams: Arc<Streams>, store: Store, mode: Mode) -> Self {
        Self::new(streams, store, mode, Box::new(|_| async { Ok(()) }.boxed()))
    }

    /// Flushes until `stop`, and then until the journal is empty or fails.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot flush the journal");
        let mut stop = std::pin::pin!(stop);
        loop {
            let started = Instant::now();
            let has_more = if self.stays_idle().await { Ok(false) } else { self.round().await };
            let pause = match has_more {
                Ok(true) => Duration::ZERO,
                Ok(false) if self.idle.is_some() => IDLE_PERIOD,
                Ok(false) => PERIOD.saturating_sub(started.elapsed()),
                Err(error) => {
                    FAILING.report(&error);
                    // Not to be hurried, or waiting requests would make this a busy loop.
                    tokio::time::sleep(PERIOD / 2).await;
                    PERIOD / 2
                }
            };
            tokio::select! {
                biased;
                () = &mut stop => return self.drain().await,
                () = self.cursors.hurry.notified() => self.idle = None,
                () = self.streams.wake_flusher.notified(), if self.idle.is_some() => {
                    // Likes that trickle in still share a transaction.
                    tokio::time::sleep(PERIOD / 2).await;
                    self.idle = None;
                }
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Returns once the database has everything that is in the journal now.
    pub async fn drain(&mut self) -> Result<()> {
        let goals: Vec<Page> = self.streams.read_all().await.into_iter().try_collect()?;
        loop {
            let pages: Vec<Page> = self.read(1).await.into_iter().try_collect()?;
            let behind = |(page, goal): (&Page, &Page)| {
                page.entries.first().is_some_and(|entry| entry.position <= goal.tail)
            };
            if !pages.iter().zip(&goals).any(behind) {
                return Ok(());
            }
            if !self.round().await? {
                tokio::time::sleep(PERIOD / 10).await;
            }
        }
    }

    /// Learns of a switch, and from then on has likes refused.
    async fn check_mode(&mut self) -> Result<()> {
        if self.mode_checked.elapsed() >= MODE_PERIOD {
            self.mode_checked = Instant::now();
            self.store.expect_mode(&self.mode).await.inspect_err(|error| {
                if matches!(error, thumbup_store::Error::Setup(_)) {
                    let _ = self.cursors.refusal.set(error.clone().into());
                }
            })?;
        }
        Ok(())
    }

    async fn stays_idle(&mut self) -> bool {
        let Some(idle) = &mut self.idle else { return false };
        idle.lasts(&self.streams, &self.cursors).await && self.check_mode().await.is_ok()
    }

    async fn read(&self, about_likes: usize) -> Vec<Result<Page>> {
        let partitions = self.partitions.iter().enumerate();
        join_all(partitions.map(|(p, partition)| self.streams.read(p, about_likes, partition.done)))
            .await
    }

    /// Returns whether there is more to flush at once.
    async fn round(&mut self) -> Result<bool> {
        // One partition's trouble must not hold up the others.
        let pages = self.read(LIKES_PER_PAGE).await.into_iter().enumerate();
        let (pages, mut errors): (BTreeMap<_, _>, Vec<_>) =
            pages.map(|(partition, page)| page.map(|page| (partition, page))).partition_result();
        let oldest = pages.values().filter_map(|page| page.changes().next());
        let oldest = oldest.map(|change| change.unix_ms / 1_000).min();
        let is_quiet = |(&p, page): (_, &Page)| idle::is_quiet(p, page, &self.cursors);
        self.idle = (errors.is_empty() && pages.iter().all(is_quiet)).then(Idle::new);
        if errors.is_empty() {
            METRICS.oldest_seconds.set(oldest.map_or(0, |at| (unix_seconds() - at).max(0)));
            METRICS.backlog.set(pages.values().map(|page| page.tail.seq - page.flushed).sum());
        }

        self.check_mode().await?;
        errors.extend(self.recover(&pages).await.err());
        let flushed = self.flush(&pages).await;
        self.wary = flushed.as_ref().map_or(true, |flushed| flushed.blocked);
        let Flushed { cursors, seen, counts, blocked, users_to_reload, .. } = flushed?;
        self.cursors.learn(&cursors);

        // If the cached counts cannot be updated, the entries are read again for another try. But
        // not once they would hide newer ones: the counts then expire by themselves.
        self.users_to_reload.extend(users_to_reload);
        let counted = (self.on_counts)(counts).await.and(self.reload_users().await);
        let mut to_trim: HashSet<_> =
            pages.iter().filter(|(_, page)| page.untrimmed).map(|(&p, _)| p).collect();
        for &(partition, position) in seen.iter().filter(|(p, _)| counted.is_ok() || pages[p].more)
        {
            self.partitions[partition].done = position;
            to_trim.insert(partition);
        }
        let trims = to_trim.into_iter().map(|p| self.streams.trim(p, self.partitions[p].done));
        errors.extend(join_all(trims).await.into_iter().chain([counted]).filter_map(Result::err));
        errors.pop().map_or(Ok(!blocked && seen.iter().any(|(p, _)| pages[p].more)), Err)
    }

    async fn reload_users(&mut self) -> Result<()> {
        try_join_all(self.users_to_reload.iter().map(|user| self.streams.forget(user))).await?;
        self.users_to_reload.clear();
        Ok(())
    }

    async fn flush(&self, pages: &BTreeMap<usize, Page>) -> Result<Flushed> {
        static REFUSED: ThrottledWarning =
            ThrottledWarning::new("moved a like to thumbup_dead_letter");
        let waiting = pages.iter().filter(|(_, page)| !page.entries.is_empty());
        let slices = waiting.map(|(&partition, Page { entries, flushed, tail, .. })| {
            (partition, JournalSlice { entries, trimmed: Position { seq: *flushed, ..*tail } })
        });
        let flushed = self.store.flush(&self.mode, &slices.collect(), self.wary).await?;
        let Flushed { undecodable, refusals, .. } = &flushed;
        METRICS.flushes.inc_by((!flushed.seen.is_empty()).into());
        METRICS.dead_letters.inc_by((undecodable + refusals.len()) as u64);
        if undecodable + refusals.len() > 0 {
            // The flush is committed, and this host reports the incident whatever becomes of the note.
            let _ = self.store.note_incident(Incident::DeadLetter, unix_ms()).await;
        }
        refusals.iter().for_each(|cause| REFUSED.report(cause));
        if *undecodable > 0 {
            tracing::error!(
                "moved {undecodable} undecodable journal entries to thumbup_dead_letter"
            );
        }
        if flushed.rolled_back {
            tracing::error!("the database lacks likes that it had committed; was it restored?");
        }
        Ok(flushed)
    }
}
