//! Makes sure that all hosts use one and the same journal.
//!
//! Two Redis servers can have one name, such as `localhost`. To a host that starts on the wrong one,
//! it looks like a Redis that has lost its data; but then no other host would have a working
//! journal. So hosts that have one beat a pulse in the database.

use std::time::Duration;

use super::Flusher;
use crate::db::{cursors, setup};
use crate::error::{Error, Result};

pub(super) const PULSE: Duration = Duration::from_millis(500);

impl Flusher {
    /// Also learns of a switch, and from then on has likes refused.
    pub(super) async fn beat(&self, journal_works: bool) -> Result<()> {
        let mut tx = self.database.begin().await?;
        let guarded = setup::guard(&mut tx, &self.mode).await;
        if let Err(error @ Error::Setup(_)) = &guarded {
            let _ = self.progress.refusal.set(error.clone());
        }
        guarded?;
        if journal_works {
            cursors::beat(&mut tx).await?;
        }
        tx.commit().await
    }

    /// Refuses to take over the journal while other hosts have it in another Redis.
    pub(crate) async fn check_fleet(&self) -> Result<()> {
        let beats = async || cursors::beats(&mut self.database.reader().await?).await;
        let before = beats().await?;
        if before == 0 || self.holds_journal(true).await? {
            return Ok(());
        }
        tokio::time::sleep(4 * PULSE).await;
        // One beat may have been on its way.
        if beats().await? > before + 1 && !self.holds_journal(true).await? {
            let message = "running hosts keep the journal in another Redis of the same name";
            return Err(Error::Setup(message.into()));
        }
        Ok(())
    }

    /// Whether this Redis has reached the epochs that the database has applied, as no Redis can that
    /// is new or was left earlier.
    pub(crate) async fn holds_journal(&self, must_be_intact: bool) -> Result<bool> {
        self.progress.refresh().await?;
        let mut holds = true;
        for (partition, page) in self.store.read_all().await.into_iter().enumerate() {
            let (page, applied) = (page?, self.progress.cursor(partition).applied);
            holds &= page.tail.epoch >= applied.epoch && (page.intact || !must_be_intact);
        }
        Ok(holds)
    }
}
