//! Reads the feed, and waits for it to grow. However many wait, a host asks the database once a period.

use std::sync::Arc;
use std::time::Duration;

use thumbup_backends::batcher::Batcher;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{BadCursor, EventPage, Mode, Sequence, Store};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::cloud_event::Source;
use crate::tiers::load_limiter::{Demand, LimitedStore};

const PERIOD: Duration = Duration::from_millis(50);
/// Each reads a page when an event comes.
const MAX_WAITING: usize = 100;

pub(crate) struct Feed {
    pub(super) store: Store,
    loads: Arc<LimitedStore>,
    pub(crate) source: Source,
    /// Numbers the events of every commit so far, so that a reader need not wait for the follower.
    sequencer: Batcher<(), ()>,
    /// The newest event, as last read. It is read only while this has receivers.
    newest: watch::Sender<Sequence>,
    awaited: Notify,
    waiting: Semaphore,
    closing: CancellationToken,
}

impl Feed {
    pub(crate) fn start(
        store: Store,
        mode: Mode,
        loads: Arc<LimitedStore>,
        deployment: i64,
    ) -> Arc<Self> {
        let parts = Arc::new((store.clone(), mode));
        let sequencer = Batcher::spawn(usize::MAX, move |callers| {
            let parts = parts.clone();
            async move {
                if parts.0.backlog().await?.needs_sequencer {
                    // What has been numbered can still be read, and the follower reports the failure.
                    let _ = parts.0.sequence(&parts.1).await;
                }
                Ok(callers)
            }
        });
        let (newest, awaited, closing) = Default::default();
        let (source, waiting) = (Source::new(deployment), Semaphore::new(MAX_WAITING));
        let feed =
            Arc::new(Self { store, loads, source, sequencer, newest, awaited, waiting, closing });
        tasks::service("end of the feed", feed.clone().keep_watching());
        feed
    }

    /// The cursor after the newest event.
    pub(crate) async fn end(&self) -> Result<Sequence> {
        self.sequencer.call(()).await?;
        Ok(self.loads.acquire(Demand::Cold).await?.feed_ends().await?[1])
    }

    /// Waits so long for a first event, if there is none yet.
    pub(crate) async fn page(
        &self,
        mut cursor: Option<Sequence>,
        limit: usize,
        wait: Duration,
    ) -> Result<Result<EventPage, BadCursor>> {
        let deadline = Instant::now() + wait;
        self.sequencer.call(()).await?;
        loop {
            let page = match self.loads.acquire(Demand::Cold).await?.events(cursor, limit).await? {
                Ok(page) if page.events.is_empty() && Instant::now() < deadline => page,
                other => return Ok(other),
            };
            let full = Error::Limited("too many requests are waiting for events");
            let _permit = self.waiting.try_acquire().map_err(|_| full)?;
            let grown = self.closing.run_until_cancelled(self.grown_past(page.next));
            if !matches!(timeout_at(deadline, grown).await, Ok(Some(()))) {
                return Ok(Ok(page));
            }
            cursor = Some(page.next);
        }
    }

    /// Answers the requests that wait, since the host is stopping.
    pub(crate) fn close(&self) {
        self.closing.cancel();
    }

    pub(super) async fn grown_past(&self, cursor: Sequence) {
        let mut newest = self.newest.subscribe();
        self.awaited.notify_one();
        // Only a value that is read from now on counts: after a restore, an earlier one is too high.
        while newest.changed().await.is_ok() && *newest.borrow_and_update() <= cursor {}
    }

    async fn keep_watching(self: Arc<Self>) {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot read the feed of events");
        loop {
            while self.newest.is_closed() {
                self.awaited.notified().await;
            }
            let _ = self.sequencer.call(()).await;
            match self.store.feed_ends().await {
                Ok([_, newest]) => _ = self.newest.send_replace(newest),
                Err(error) => FAILING.report(&error),
            }
            sleep(PERIOD).await;
        }
    }
}
