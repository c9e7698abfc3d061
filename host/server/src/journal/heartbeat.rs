//! Makes sure that all hosts use one and the same journal.
//!
//! Two Redis servers can have one name, such as `localhost`. To a host that starts on the wrong one,
//! it looks like a Redis that has lost its data; but then no other host would have a working
//! journal. So hosts that have one write a heartbeat in the database.

use std::time::Instant;

use thumbup_store::Error;

use super::flusher::{Flusher, HEARTBEAT};
use crate::error::Result;

impl Flusher {
    /// Also learns of a switch, and from then on has likes refused.
    pub(super) async fn heartbeat(&mut self, journal_works: bool) -> Result<()> {
        self.last_beat = Instant::now();
        let beaten = self.store.heartbeat(&self.mode, journal_works).await;
        if let Err(error @ Error::Setup(_)) = &beaten {
            let _ = self.cursors.refusal.set(error.clone().into());
        }
        Ok(beaten?)
    }

    /// Refuses to take over the journal while other hosts have it in another Redis.
    pub(crate) async fn check_fleet(&self) -> Result<()> {
        let beats = async || self.store.count_heartbeats().await;
        let before = beats().await?;
        if before == 0 || self.holds_journal(true).await? {
            return Ok(());
        }
        tokio::time::sleep(4 * HEARTBEAT).await;
        // One beat may have been on its way.
        if beats().await? > before + 1 && !self.holds_journal(true).await? {
            let message = "running hosts keep the journal in another Redis of the same name";
            return Err(Error::Setup(message.into()).into());
        }
        Ok(())
    }

    /// Whether this Redis has reached the epochs that the database has applied, as no Redis can that
    /// is new or was left earlier.
    pub(crate) async fn holds_journal(&self, must_be_intact: bool) -> Result<bool> {
        self.cursors.refresh().await?;
        let mut holds = true;
        for (partition, page) in self.streams.read_all().await.into_iter().enumerate() {
            let (page, applied) = (page?, self.cursors.cursor(partition).applied);
            holds &= page.tail.epoch >= applied.epoch && (page.intact || !must_be_intact);
        }
        Ok(holds)
    }
}
