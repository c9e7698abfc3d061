//! Whether this host can take a like now.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use parking_lot::Mutex;
use thumbup_backends::batcher::Batcher;
use thumbup_backends::deployment::SWITCH_UNFINISHED;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::journal::Streams;
use thumbup_store::{Mode, Store};

/// Anyone may ask, so a good write is believed for this long.
const WRITE_PERIOD: Duration = Duration::from_secs(1);

/// Those who ask together share one look at the back ends.
pub(crate) struct Readiness(Batcher<(), ()>);

struct Probe {
    store: Store,
    mode: Mode,
    journal: Option<Arc<Streams>>,
    last_write: Mutex<Option<Instant>>,
}

impl Readiness {
    pub(crate) fn new(store: Store, mode: Mode, journal: Option<Arc<Streams>>) -> Self {
        let probe = Arc::new(Probe { store, mode, journal, last_write: None.into() });
        Self(Batcher::spawn(usize::from(u16::MAX), move |callers| {
            probe.clone().run().map_ok(|()| callers)
        }))
    }

    pub(crate) async fn check(&self) -> Result<()> {
        self.0.call(()).await
    }
}

impl Probe {
    async fn run(self: Arc<Self>) -> Result<()> {
        let setup = self.store.expect_mode(&self.mode).await?;
        if setup.draining {
            return Err(Error::Busy(SWITCH_UNFINISHED));
        }
        if let Some(journal) = &self.journal {
            journal.check_intact().await?;
        }
        if self.last_write.lock().is_none_or(|at| at.elapsed() >= WRITE_PERIOD) {
            if let Some(journal) = &self.journal {
                journal.check_writable().await?;
            }
            self.store.check_writable().await?;
            *self.last_write.lock() = Some(Instant::now());
        }
        Ok(())
    }
}
