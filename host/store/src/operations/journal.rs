//! What the database knows of the journal: cursors, epochs, the hosts' heartbeat and incidents.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::error::Result;
use crate::store::Store;
use crate::tables::counters::{self, Counter};
use crate::tables::cursors::{self, Cursor};
use crate::tables::setup::{self, Mode};

#[derive(Default)]
pub struct Reserved {
    pub epochs: Vec<ReservedEpoch>,
    /// The partitions in which another host has just begun an epoch.
    pub news: Vec<(usize, Cursor)>,
    /// The version of the bans and locks, which the new epochs must require.
    pub restrictions: i64,
}

pub struct ReservedEpoch {
    pub partition: usize,
    /// Its `latest_epoch` is the new one.
    pub cursor: Cursor,
    /// The last epoch given out before it, or 0.
    pub previous: i64,
}

/// Something that may have cost acknowledged likes.
#[derive(Clone, Copy)]
pub enum Incident {
    Recovery,
    DeadLetter,
}

impl Store {
    pub async fn note_incident(&self, incident: Incident, unix_ms: i64) -> Result<()> {
        let counter = match incident {
            Incident::Recovery => Counter::Recovery,
            Incident::DeadLetter => Counter::DeadLetter,
        };
        let mut tx = self.begin().await?;
        counters::set(&mut tx, counter, unix_ms).await?;
        tx.commit().await
    }

    /// When each [`Incident`] last happened.
    pub async fn last_incidents(&self) -> Result<[Option<i64>; 2]> {
        let counters = [Counter::Recovery, Counter::DeadLetter];
        let times = counters::read(&mut self.reader().await?, counters).await?;
        Ok(times.map(|unix_ms| (unix_ms > 0).then_some(unix_ms)))
    }

    pub async fn cursors(&self) -> Result<Vec<(usize, Cursor)>> {
        cursors::all(&mut self.reader().await?).await
    }

    /// Gives out a new epoch for each partition that no other host has locked. Takes the highest
    /// epoch that the caller knows of in each. A recovery gets none during a switch, nor where the
    /// database knows of a higher one.
    pub async fn reserve_epochs(
        &self,
        mode: &Mode,
        known: &BTreeMap<usize, i64>,
        is_recovery: bool,
    ) -> Result<Reserved> {
        let mut tx = self.begin().await?;
        if setup::guard(&mut tx, mode).await?.draining && is_recovery {
            return tx.rollback().await.map(|()| Reserved::default());
        }
        let locked = cursors::lock(&mut tx, &known.keys().copied().collect_vec()).await?;
        let (news, due): (Vec<_>, Vec<_>) = locked
            .into_iter()
            .partition(|(p, cursor)| is_recovery && cursor.latest_epoch > known[p]);
        let epochs =
            due.into_iter().map(|(partition, Cursor { latest_epoch: previous, applied })| {
                let latest_epoch = previous.max(applied.epoch).max(known[&partition]) + 1;
                ReservedEpoch { partition, cursor: Cursor { latest_epoch, applied }, previous }
            });
        let epochs = epochs.collect_vec();
        cursors::store(&mut tx, &epochs.iter().map(|it| (it.partition, it.cursor)).collect_vec())
            .await?;
        let [restrictions] = counters::read(&mut tx, [Counter::Restrictions]).await?;
        tx.commit().await?;
        Ok(Reserved { epochs, news, restrictions })
    }

    /// Makes the hosts start new epochs, so that every user loads again.
    pub async fn outdate_epochs(&self) -> Result<()> {
        let sql = "UPDATE thumbup_cursor SET latestEpoch = latestEpoch + 1 WHERE latestEpoch > 0";
        self.write(sql, Vec::new()).await
    }

    /// Counts a heartbeat unless there have been fewer than `at_least`, and returns the count. Fails if
    /// the mode has changed.
    pub async fn heartbeat(&self, mode: &Mode, at_least: i64) -> Result<i64> {
        let mut tx = self.begin().await?;
        setup::guard(&mut tx, mode).await?;
        let count = format!("UPDATE thumbup_pulse SET beats = beats + 1 WHERE beats >= {at_least}");
        tx.defer(count, Vec::new()).await?;
        let beats = tx.rows("SELECT SUM(beats) FROM thumbup_pulse").await?[0].integer(0)?;
        tx.commit().await.map(|()| beats)
    }

    pub async fn count_heartbeats(&self) -> Result<i64> {
        self.reader().await?.rows("SELECT SUM(beats) FROM thumbup_pulse").await?[0].integer(0)
    }

    /// What tells this database from a copy, other than its address.
    pub async fn identity(&self) -> Result<Option<String>> {
        let Some(sql) = self.engine().dialect().catalog.identity else { return Ok(None) };
        Ok(Some(self.reader().await?.rows(sql).await?[0].text(0)))
    }

    pub async fn count_dead_letters(&self) -> Result<i64> {
        let mut session = self.reader().await?;
        session.be_patient();
        session.rows("SELECT COUNT(*) FROM thumbup_dead_letter").await?[0].integer(0)
    }
}
