//! One server, and keeping it tracked.
//!
//! Redis tracks only the keys that the tracker has asked about, which are the hot ones. So a write to any
//! other key costs it nothing. With `BCAST`, it would send us every one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arc_swap::{ArcSwapOption, Guard};
use parking_lot::Mutex;
use redis::{RedisError, RedisResult};
use thumbup_redis::{Address, Endpoint, Invalidation};
use thumbup_terminal::node_label;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::tracker::{Tracker, TrackerConfig};
use crate::budget::Budget;
use crate::versions::Versions;

/// How long a script's reply waits for the tracker, before the cache is emptied instead.
const BARRIER_TIMEOUT: Duration = Duration::from_millis(250);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);

pub(crate) struct Node {
    pub(crate) address: Address,
    versions: Arc<Versions>,
    tracker: ArcSwapOption<Tracker>,
    /// Until when the cache may have a reply that is served without a confirmation.
    stale_until: Mutex<Option<Instant>>,
    trouble: Mutex<Option<Trouble>>,
    /// Until then it counts as down, since it has left a client waiting.
    silent_until: Mutex<Option<Instant>>,
    /// Cancelled once it has lost its place.
    pub(super) retired: CancellationToken,
}

/// Why there is no tracker.
#[derive(Clone)]
pub(crate) struct Trouble {
    pub(crate) cause: String,
    /// It does not answer, where otherwise it refuses.
    pub(crate) is_down: bool,
}

/// What it takes to track a node.
pub(super) struct Tracking {
    pub(super) endpoint: Endpoint,
    pub(super) budget: Arc<Budget>,
    pub(super) config: TrackerConfig,
}

impl Node {
    /// It is not tracked until [`start_tracking`](Self::start_tracking).
    pub(crate) fn new(address: Address, versions: Arc<Versions>) -> Arc<Self> {
        let (tracker, stale_until, trouble, silent_until, retired) = Default::default();
        Arc::new(Self { address, versions, tracker, stale_until, trouble, silent_until, retired })
    }

    /// Stands for a Redis that has not answered yet.
    pub(super) fn unreached(address: Address, versions: Arc<Versions>, cause: String) -> Arc<Self> {
        let node = Self::new(address, versions);
        *node.trouble.lock() = Some(Trouble { cause, is_down: true });
        node
    }

    pub(crate) fn name(&self) -> String {
        node_label(&self.address)
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    pub(crate) fn tracker(&self) -> Guard<Option<Arc<Tracker>>> {
        self.tracker.load()
    }

    pub(crate) fn trouble(&self) -> Option<Trouble> {
        let is_silent = self.silent_until.lock().is_some_and(|until| until > Instant::now());
        let silence =
            || Trouble { cause: "a client's command is unanswered".into(), is_down: true };
        self.trouble.lock().clone().or_else(|| is_silent.then(silence))
    }

    pub(crate) fn is_down(&self) -> bool {
        self.trouble().is_some_and(|it| it.is_down)
    }

    pub(crate) fn note_silence(&self, lasting: Duration) {
        *self.silent_until.lock() = Some(Instant::now() + lasting);
    }

    /// Until then, a reply from this node may be served without a confirmation.
    pub(crate) fn allow_stale(&self, until: Instant) {
        let mut latest = self.stale_until.lock();
        *latest = latest.max(Some(until));
    }

    /// Ends when the writes that Redis has already answered have voided such replies.
    pub(crate) fn barrier(&self) -> Option<impl Future<Output = ()> + use<>> {
        self.versions.invalidate_untracked();
        self.stale_until.lock().filter(|&until| until > Instant::now())?;
        let versions = self.versions.clone();
        let Some(tracker) = self.tracker.load_full() else {
            // It may have gone a moment ago, and not yet have voided what it tracked.
            versions.invalidate_all();
            return None;
        };
        Some(async move {
            if !matches!(timeout(BARRIER_TIMEOUT, tracker.ping()).await, Ok(Ok(()))) {
                versions.invalidate_all();
            }
        })
    }

    /// Returns after the first attempt, and keeps tracking until the node is retired.
    pub(super) async fn start_tracking(self: Arc<Self>, how: Arc<Tracking>) {
        let mut connected = self.connect(&how, true).await;
        tokio::spawn(async move {
            let keep_tracking = async {
                loop {
                    let ended = match connected {
                        Ok((tracker, is_disconnected)) => tracker.run(&is_disconnected).await,
                        Err(error) => Err(error),
                    };
                    self.forget_tracker();
                    if let Err(error) = &ended {
                        let is_down = self.report(error);
                        sleep(if is_down { RECONNECT_PAUSE } else { PAUSE_AFTER_REFUSAL }).await;
                    }
                    connected = self.connect(&how, ended.is_err()).await;
                }
            };
            self.retired.run_until_cancelled(keep_tracking).await;
            self.forget_tracker();
        });
    }

    async fn connect(
        &self,
        Tracking { endpoint, budget, config }: &Tracking,
        is_news: bool,
    ) -> RedisResult<(Arc<Tracker>, Arc<Notify>)> {
        let (versions, is_disconnected) = (self.versions.clone(), Arc::new(Notify::new()));
        let notifier = is_disconnected.clone();
        let hear = move |invalidation: Invalidation<'_>| match invalidation {
            Invalidation::Key(key) => {
                versions.invalidate(versions.stripe(key));
                versions.invalidations.fetch_add(1, Relaxed);
            }
            Invalidation::Everything => versions.invalidate_all(),
            Invalidation::Disconnected => notifier.notify_one(),
        };
        let open = async {
            Tracker::new(endpoint.track(&self.address, hear).await?, config.clone(), budget.clone())
                .await
        };
        let tracker = Arc::new(open.await.inspect_err(|error| _ = self.report(error))?);
        // What was filled meanwhile is filled again, and then tracked.
        self.versions.invalidate_all();
        self.tracker.store(Some(tracker.clone()));
        *self.trouble.lock() = None;
        if is_news {
            tracing::info!("{} tells the proxy of changes, by CLIENT TRACKING", self.name());
        }
        Ok((tracker, is_disconnected))
    }

    fn forget_tracker(&self) {
        if let Some(tracker) = self.tracker.swap(None) {
            tracker.close();
            self.versions.invalidate_all();
        }
    }

    /// Returns whether the node is down.
    fn report(&self, error: &RedisError) -> bool {
        let is_down = is_down(error);
        if self.trouble.lock().replace(Trouble { cause: error.to_string(), is_down }).is_none() {
            tracing::warn!(
                "no CLIENT TRACKING on {} ({error}); nothing of it is cached, unless --max-stale allows that",
                self.name()
            );
        }
        is_down
    }
}

/// Whether it does not answer, where otherwise it refuses.
pub(super) fn is_down(error: &RedisError) -> bool {
    match error.code() {
        Some(code) => ["LOADING", "BUSY"].contains(&code),
        None => error.is_io_error(),
    }
}
