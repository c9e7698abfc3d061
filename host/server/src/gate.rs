//! Refuses changes by the bans and locks in this host's memory.
//!
//! That copy may be a moment old. So the database and the journal take a change only with the version of the
//! copy that allowed it, and a refusal is confirmed by a new reading.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use thumbup_backends::batcher::Batcher;
use thumbup_backends::error::Result;
use thumbup_store::{Change, Error, Store};

/// Between readings, however many changes are refused.
const PAUSE: Duration = Duration::from_millis(10);
/// A refusal waits no longer to be confirmed.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_millis(400);

pub(crate) struct Gate {
    store: Store,
    readings: Batcher<(), ()>,
    /// The highest version that the journal required before the last reading. It is ahead of the database's
    /// only if that was restored from a backup.
    required: AtomicI64,
}

impl Gate {
    pub(crate) fn new(store: Store) -> Arc<Self> {
        let source = store.clone();
        let readings = Batcher::paced(PAUSE, move || {
            let store = source.clone();
            async move { Ok(store.refresh_restrictions().await?) }
        });
        Arc::new(Self { store, readings, required: AtomicI64::new(0) })
    }

    /// Returns the version by which it is allowed.
    pub(crate) fn check(&self, change: &Change) -> Result<i64> {
        let (required, all) = (self.required.load(SeqCst), self.store.restrictions());
        match all.refusal(change) {
            Some(refusal) => Err(Error::from(refusal).into()),
            None => Ok(all.version().max(required)),
        }
    }

    /// Another host may have just lifted what would refuse one of these.
    pub(crate) async fn confirm_refusals(&self, changes: &[Change]) {
        if changes.iter().any(|change| self.check(change).is_err()) {
            let _ =
                Box::pin(tokio::time::timeout(CONFIRMATION_TIMEOUT, self.readings.call(()))).await;
        }
    }

    pub(crate) async fn catch_up(&self, required: i64) -> Result<()> {
        // Most were only in one call with a change that was checked earlier.
        if self.required.load(SeqCst).max(self.store.restrictions().version()) < required {
            self.readings.call(()).await?;
            self.required.fetch_max(required, SeqCst);
        }
        Ok(())
    }
}
