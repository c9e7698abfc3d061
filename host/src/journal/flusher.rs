//! Moves the journal to the database, and starts a new epoch where Redis has changed.
//!
//! Every host runs one; there is no leader. A round reads the journal, then in one transaction
//! applies what lies past the cursors and moves them, then updates the cached counts, then trims.
//! A round cut short at any point leaves entries that the next round finds behind the cursor: it
//! skips their likes, and does the rest. No database lock is held while Redis is being called.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join_all};
use itertools::Itertools;

use super::store::Page;
use super::{Progress, Store};
use crate::db::cursors::{self, Cursor};
use crate::db::setup::{self, Mode};
use crate::db::{self, Database};
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::metrics::METRICS;
use crate::trouble::Trouble;

const PERIOD: Duration = Duration::from_millis(100);
/// Roughly the most that one round takes from one partition.
const LIKES_PER_PAGE: usize = 400;
/// How long an epoch that the database has given out may take to appear in Redis.
const EPOCH_GRACE: Duration = Duration::from_millis(500);

type Counts = BTreeMap<PostId, i64>;
type OnCounts = Box<dyn Fn(Counts) -> BoxFuture<'static, Result<()>> + Send + Sync>;

pub(crate) struct Flusher {
    store: Arc<Store>,
    database: Database,
    mode: Mode,
    progress: Arc<Progress>,
    on_counts: OnCounts,
    /// Since when each partition's epoch in Redis has differed from the database's.
    outdated_since: Vec<Option<Instant>>,
}

struct Flushed {
    cursors: Vec<(usize, Cursor)>,
    counts: Counts,
    buried: u64,
}

impl Flusher {
    /// `on_counts` hears each committed count at least once.
    pub(crate) fn new(
        store: Arc<Store>,
        database: Database,
        mode: Mode,
        progress: Arc<Progress>,
        on_counts: OnCounts,
    ) -> Self {
        let outdated_since = vec![None; store.keys.partitions()];
        Self { store, database, mode, progress, on_counts, outdated_since }
    }

    /// Flushes until `stop`, and then until the journal is empty or fails.
    pub(crate) async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        static FAILING: Trouble = Trouble::new("cannot flush the journal");
        let mut stop = std::pin::pin!(stop);
        loop {
            let started = Instant::now();
            let pause = match self.round().await {
                Ok(likes) if likes >= LIKES_PER_PAGE as i64 => Duration::ZERO,
                Ok(_) => PERIOD.saturating_sub(started.elapsed()),
                Err(error) => {
                    FAILING.report(&error);
                    tokio::time::sleep(PERIOD / 2).await;
                    PERIOD / 2
                }
            };
            tokio::select! {
                biased;
                () = &mut stop => return self.drain().await,
                () = self.progress.hurry.notified() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Returns once the database has everything that is in the journal now.
    pub(crate) async fn drain(&mut self) -> Result<()> {
        let goals: Vec<_> = self.store.read_all(1).await.into_iter().try_collect()?;
        loop {
            let behind = |(partition, page): (usize, &Page)| {
                let applied = self.progress.cursor(partition).applied;
                !page.entries.is_empty() && applied < page.tail
            };
            if !goals.iter().enumerate().any(behind) {
                return Ok(());
            }
            self.round().await?;
            self.progress.refresh().await?;
        }
    }

    /// Returns the largest backlog that it left in a partition which it flushed.
    pub(crate) async fn round(&mut self) -> Result<i64> {
        // One partition's trouble must not hold up the others.
        let (pages, mut errors): (BTreeMap<_, _>, Vec<_>) =
            (self.store.read_all(LIKES_PER_PAGE).await)
                .into_iter()
                .enumerate()
                .map(|(partition, page)| page.map(|page| (partition, page)))
                .partition_result();
        METRICS.backlog.set(pages.values().map(|page| page.tail.seq - page.flushed).sum());

        let broken = pages.iter().filter(|(partition, page)| self.needs_epoch(**partition, page));
        let broken = broken.map(|(&partition, page)| (partition, page.tail.epoch)).collect();
        errors.extend(self.begin_epochs(broken, false).await.err());

        let left = self.flush(&pages).await?;
        errors.pop().map_or(Ok(left), Err)
    }

    fn needs_epoch(&mut self, partition: usize, page: &Page) -> bool {
        let since = &mut self.outdated_since[partition];
        if !page.intact || page.tail.epoch >= self.progress.cursor(partition).latest_epoch {
            *since = None;
            return !page.intact;
        }
        // Either another host is about to begin the epoch here, or died before it could, or this
        // Redis has been replaced and does not know it yet.
        let first_seen = since.get_or_insert_with(|| {
            self.store.redis.reconnect();
            Instant::now()
        });
        first_seen.elapsed() >= EPOCH_GRACE
    }

    /// Begins a new epoch in the partitions given, each with the epoch that Redis has now.
    async fn begin_epochs(&self, partitions: BTreeMap<usize, i64>, sealed: bool) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let mut tx = self.database.begin().await?;
        if setup::guard(&mut tx, &self.mode).await?.draining && !sealed {
            return tx.rollback().await;
        }
        let mut locked = cursors::lock(&mut tx, &partitions.keys().copied().collect_vec()).await?;
        // A cursor whose epoch is news to this host: another has just begun one, so look again.
        let is_news = |(p, cursor): &(usize, Cursor)| {
            cursor.latest_epoch > self.progress.cursor(*p).latest_epoch.max(partitions[p])
        };
        let news = locked.extract_if(.., |cursor| !sealed && is_news(cursor)).collect_vec();
        let recovered = locked.iter().filter(|(_, cursor)| cursor.latest_epoch > 0).count();
        for (partition, cursor) in &mut locked {
            let highest = cursor.latest_epoch.max(cursor.applied.epoch).max(partitions[partition]);
            cursor.latest_epoch = highest + 1;
        }
        cursors::store(&mut tx, &locked).await?;
        tx.commit().await?;
        self.progress.learn(&news);
        self.progress.learn(&locked);

        if recovered > 0 && !sealed {
            METRICS.recoveries.inc_by(recovered as u64);
            tracing::warn!(
                "starting a new epoch in {recovered} journal partitions, as after a restart, a \
                 failover or a wipe of Redis; any likes that Redis lost before a flush are gone"
            );
        }
        let begun =
            locked.iter().map(|(p, cursor)| self.store.begin(*p, cursor.latest_epoch, sealed));
        join_all(begun).await.into_iter().collect()
    }

    async fn flush(&self, pages: &BTreeMap<usize, Page>) -> Result<i64> {
        let waiting = pages.iter().filter(|(_, page)| !page.entries.is_empty());
        let waiting = waiting.map(|(&partition, _)| partition).collect_vec();
        if waiting.is_empty() {
            return Ok(0);
        }
        let Flushed { cursors, counts, buried } = db::retry(|| self.apply(pages, &waiting)).await?;
        self.progress.learn(&cursors);
        METRICS.flushes.inc_by((!cursors.is_empty()).into());
        if buried > 0 {
            METRICS.dead_letters.inc_by(buried);
            tracing::error!("moved {buried} undecodable journal entries to thumbup_dead_letter");
        }

        let counted = (self.on_counts)(counts).await;
        let left = cursors.iter().map(|(p, cursor)| pages[p].tail.seq - cursor.applied.seq).max();
        // Entries stay for another try if the cached counts could not be updated, but not so long
        // that they fill the page and hide newer ones. The counts then expire by themselves.
        let trimmed = cursors.iter().filter(|(p, _)| counted.is_ok() || pages[p].more);
        let trims = trimmed.map(|&(partition, cursor)| self.store.trim(partition, cursor.applied));
        join_all(trims).await.into_iter().collect::<Result<(), Error>>()?;
        counted.map(|()| left.unwrap_or(0))
    }

    async fn apply(&self, pages: &BTreeMap<usize, Page>, waiting: &[usize]) -> Result<Flushed> {
        let mut tx = self.database.begin().await?;
        setup::guard(&mut tx, &self.mode).await?;
        let mut cursors = cursors::lock(&mut tx, waiting).await?;
        let (mut likes, mut already_applied, mut buried) = (Vec::new(), Vec::new(), 0);
        for (partition, cursor) in &mut cursors {
            for entry in &pages[partition].entries {
                match (&entry.likes, entry.position > cursor.applied) {
                    (Ok(new), true) => likes.extend(new),
                    (Ok(old), false) => already_applied.extend(old.iter().map(|like| like.post)),
                    (Err(payload), true) => {
                        cursors::bury(&mut tx, *partition, entry.position, payload).await?;
                        buried += 1;
                        // Users' hashes may hold what the entry held, so they must load again.
                        cursor.latest_epoch = cursor.latest_epoch.max(entry.position.epoch) + 1;
                    }
                    (Err(_), false) => {}
                }
                cursor.applied = cursor.applied.max(entry.position);
            }
        }
        let counts = db::likes::apply(&mut tx, &likes, &already_applied).await?.counts;
        cursors::store(&mut tx, &cursors).await?;
        tx.commit().await?;
        Ok(Flushed { cursors, counts, buried })
    }
}
