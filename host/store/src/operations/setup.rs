//! Records the set-up, and changes it.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::store::{Store, retry};
use crate::tables::counters::{self, Counter};
use crate::tables::sequencer::{self, Reach};
use crate::tables::setup::{Mode, Setup, exclude_writers, expect, select};
use crate::tables::{cursors, trend_log};

impl Store {
    /// The set-up, unless it has another mode.
    pub async fn expect_mode(&self, mode: &Mode) -> Result<Setup> {
        expect(&mut self.reader().await?, mode, None).await
    }

    /// Records `new` unless there is a set-up already. Returns the one that holds.
    pub async fn create_setup(&self, new: &Setup) -> Result<Setup> {
        retry(|| async {
            let mut tx = self.begin().await?;
            if let Some(setup) = select(&mut tx, None).await? {
                tx.rollback().await?;
                return Ok(setup);
            }
            let Setup { deployment, seed, partitions, mode, adoption, .. } = new;
            let adoption = *adoption as i64;
            let values =
                format!("1, {deployment}, {}, {partitions}, ?, ?, 0, 0, {adoption}", *seed as i64);
            let sql = format!("INSERT INTO thumbup_setup VALUES ({values})");
            tx.run(&sql, vec![mode.ack().into(), new.mode.recorded_redis().as_str().into()])
                .await?;
            let cursors = (0..*partitions).map(|id| format!("({id})")).join(",");
            tx.execute(&format!("INSERT INTO thumbup_cursor (id) VALUES {cursors}")).await?;
            tx.execute("INSERT INTO thumbup_pulse VALUES (1, 0)").await?;
            if !self.is_sharded() {
                trend_log::start(&mut tx).await?;
            }
            tx.commit().await?;
            self.expect_mode(mode).await
        })
        .await
    }

    /// Changes the row once every write in `mode` has ended, unless the mode is no longer that. A new
    /// `deployment` makes a copy of a database independent of its original.
    pub async fn update_setup(&self, mode: &Mode, change: impl Fn(&mut Setup)) -> Result<()> {
        retry(|| async {
            let mut tx = self.begin().await?;
            let mut setup = exclude_writers(&mut tx, mode).await?;
            let deployment = setup.deployment;
            change(&mut setup);
            if setup.deployment != deployment {
                disown_original(&mut tx).await?;
            }
            if setup.mode.switches != mode.switches {
                cursors::skip_all(&mut tx).await?;
            }
            let redis = setup.mode.recorded_redis();
            let Setup { deployment, draining, adoption, mode, .. } = setup;
            let (switches, adopted, draining) =
                (mode.switches, adoption as i64, i64::from(draining));
            let sql = format!(
                "UPDATE thumbup_setup SET ack = ?, redisName = ?, draining = {draining}, \
                 switches = {switches}, adopted = {adopted}, deployment = {deployment}"
            );
            tx.run(&sql, vec![mode.ack().into(), redis.as_str().into()]).await?;
            tx.commit().await
        })
        .await
    }
}

/// Leaves the original its undelivered events, its logins and its guests.
async fn disown_original(tx: &mut Session) -> Result<()> {
    tx.be_patient();
    while sequencer::step(tx, Reach::All).await? {}
    // A new sink starts after the last event that has expired.
    let newest = counters::lock(tx, Counter::Events).await?;
    counters::set(tx, Counter::Expired, newest).await?;
    for rows in ["thumbup_sink", "thumbup_login", "thumbup_setting WHERE name <> 'user_ids'"] {
        tx.execute(&format!("DELETE FROM {rows}")).await?;
    }
    Ok(())
}
