//! Starts a new epoch in the partitions where Redis, or the database, may have gone back in time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use itertools::Itertools;
use thumbup_store::{Incident, Reserved, ReservedEpoch};

use super::Flusher;
use super::metrics::METRICS;
use super::streams::Page;
use crate::clock::unix_ms;
use crate::error::Result;

/// How long an epoch that the database has given out may take to appear in Redis.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Recover,
    /// The journal is to take no more likes.
    Seal,
    /// The journal is moving to this Redis.
    Open,
}

/// A partition as Redis had it.
struct Found {
    epoch: i64,
    renamed: bool,
}

impl Found {
    fn of(page: &Page) -> Self {
        Self { epoch: page.tail.epoch, renamed: page.renamed }
    }
}

impl Flusher {
    pub(super) async fn recover(&mut self, pages: &BTreeMap<usize, Page>) -> Result<()> {
        if pages.iter().any(|(&p, page)| page.tail.epoch > self.cursors.cursor(p).latest_epoch) {
            self.cursors.refresh().await?;
        }
        let broken = pages.iter().filter(|(partition, page)| self.needs_epoch(**partition, page));
        let broken = broken.map(|(&partition, page)| (partition, Found::of(page))).collect();
        self.begin(&broken, Reason::Recover).await.map(drop)
    }

    /// Stops the journal from taking likes. The set-up must say that it is draining.
    pub async fn seal(&self) -> Result<()> {
        self.begin_all(Reason::Seal).await
    }

    pub async fn open(&self) -> Result<()> {
        self.begin_all(Reason::Open).await
    }

    /// Whether this Redis has reached the epochs that the database has applied, as no Redis can that
    /// is new or was left earlier.
    pub async fn holds_journal(&self) -> Result<bool> {
        self.cursors.refresh().await?;
        let pages: Vec<Page> = self.streams.read_all().await.into_iter().try_collect()?;
        let applied = |partition| self.cursors.cursor(partition).applied.epoch;
        Ok(pages.iter().enumerate().all(|(partition, page)| page.tail.epoch >= applied(partition)))
    }

    fn needs_epoch(&mut self, partition: usize, page: &Page) -> bool {
        let latest = self.cursors.cursor(partition).latest_epoch;
        let since = &mut self.partitions[partition].outdated_since;
        if !(page.intact || page.renamed) || page.tail.epoch >= latest {
            *since = None;
            // An epoch that the database never gave out means that it was restored from a backup.
            return !page.intact || page.tail.epoch > latest;
        }
        // Either another host is about to begin the epoch here, or died before it could, or this
        // Redis has been replaced and does not know it yet.
        let first_seen = since.get_or_insert_with(|| {
            self.streams.redis.reconnect();
            Instant::now()
        });
        first_seen.elapsed() >= GRACE
    }

    async fn begin_all(&self, reason: Reason) -> Result<()> {
        let pages = self.streams.read_all().await.into_iter().enumerate();
        let mut left: BTreeMap<_, _> =
            pages.map(|(p, page)| page.map(|page| (p, Found::of(&page)))).try_collect()?;
        while !left.is_empty() {
            for partition in self.begin(&left, reason).await? {
                left.remove(&partition);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    /// Returns the partitions in which it began an epoch.
    async fn begin(
        &self,
        partitions: &BTreeMap<usize, Found>,
        reason: Reason,
    ) -> Result<Vec<usize>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let known = |(&p, found): (&usize, &Found)| {
            (p, self.cursors.cursor(p).latest_epoch.max(found.epoch))
        };
        let (known, is_recovery) =
            (partitions.iter().map(known).collect(), reason == Reason::Recover);
        // If an epoch is news to this host, another has just begun it, so look at Redis again first.
        let Reserved { epochs, news, restrictions } =
            self.store.reserve_epochs(&self.mode, &known, is_recovery).await?;
        let is_renamed = |it: &ReservedEpoch| {
            partitions[&it.partition].renamed && partitions[&it.partition].epoch == it.previous
        };
        let renamed = epochs.iter().map(is_renamed).collect_vec();
        let restarted = epochs.iter().filter(|it| it.previous > 0 && !is_renamed(it)).count();
        let reserved = epochs.iter().map(|it| (it.partition, it.cursor)).collect_vec();
        self.cursors.learn(&news);
        self.cursors.learn(&reserved);

        if is_recovery {
            self.report_loss(restarted).await;
        }
        let sealed = reason == Reason::Seal;
        let begun = reserved
            .iter()
            .map(|(p, cursor)| self.streams.begin(*p, (cursor.latest_epoch, restrictions), sealed));
        let begun = join_all(begun).await;
        if is_recovery {
            // Redis may have restarted since it was read, and the new epoch would hide that.
            let renamed = begun.iter().zip(renamed).filter(|(_, renamed)| *renamed);
            let unsure = renamed.filter(|(begun, _)| !matches!(begun, Ok(true))).count();
            self.report_loss(unsure).await;
        } else if sealed {
            let used = begun.iter().zip(&epochs).filter(|(_, epoch)| epoch.previous > 0);
            self.report_loss(used.filter(|(begun, _)| matches!(begun, Ok(false))).count()).await;
        }
        begun.into_iter().try_for_each(|begun| begun.map(drop))?;
        Ok(reserved.into_iter().map(|(partition, _)| partition).collect())
    }

    async fn report_loss(&self, partitions: usize) {
        if partitions == 0 {
            return;
        }
        METRICS.recoveries.inc_by(partitions as u64);
        tracing::warn!(
            "starting a new epoch in {partitions} journal partitions, as after a restart, a \
             failover or a wipe of Redis; any likes that Redis lost before a flush are gone"
        );
        // Likes are waiting, and this host reports the incident whatever becomes of the note.
        let _ = self.store.note_incident(Incident::Recovery, unix_ms()).await;
    }
}
