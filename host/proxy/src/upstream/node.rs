//! One primary, and the tracking connection to it.
//!
//! Redis tracks only the keys that this connection has asked about, which are the hot ones. So a
//! write to any other key costs it nothing. With `BCAST`, it would send us every one.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, RedisError, RedisResult};
use thumbup_redis::{Address, Endpoint, Invalidation};
use thumbup_terminal::node_label;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::versions::Versions;

/// How long a client's command waits for the tracking connection, before it does without.
const PATIENCE: Duration = Duration::from_millis(250);
/// A connection that dies in silence would look like a Redis where nothing changes.
const PING_PERIOD: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);

pub(crate) struct Node {
    pub(crate) address: Address,
    versions: Arc<Versions>,
    tracking: Mutex<Tracking>,
    /// Cancelled once it is no longer a primary.
    pub(super) retired: CancellationToken,
}

#[derive(Default)]
struct Tracking {
    connection: Option<MultiplexedConnection>,
    /// Until when the cache may have a reply that relies on the connection.
    needed_until: Option<Instant>,
    /// Why there is no connection.
    trouble: Option<String>,
}

impl Node {
    /// It is not tracked until [`start_tracking`](Self::start_tracking).
    pub(crate) fn new(address: Address, versions: Arc<Versions>) -> Arc<Self> {
        let (tracking, retired) = Default::default();
        Arc::new(Self { address, versions, tracking, retired })
    }

    pub(crate) fn name(&self) -> String {
        node_label(&self.address)
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    pub(crate) fn is_tracked(&self) -> bool {
        self.tracking.lock().connection.is_some()
    }

    pub(crate) fn trouble(&self) -> Option<String> {
        self.tracking.lock().trouble.clone()
    }

    /// Sends a read of some keys, and says whether Redis will tell of their next change. That
    /// matters `until` then.
    pub(crate) async fn register(&self, read: Cmd, until: Instant) -> bool {
        let connection = {
            let mut tracking = self.tracking.lock();
            tracking.needed_until = tracking.needed_until.max(Some(until));
            tracking.connection.clone()
        };
        let Some(mut connection) = connection else { return false };
        matches!(timeout(PATIENCE, read.exec_async(&mut connection)).await, Ok(Ok(())))
    }

    /// Ends when the writes that Redis has already answered have voided their keys' replies. Redis
    /// sends an invalidation before the reply to any later command, so a `PING` flushes them out.
    pub(crate) fn barrier(&self) -> Option<impl Future<Output = ()> + use<>> {
        self.versions.invalidate_untracked();
        let tracking = self.tracking.lock();
        tracking.needed_until.filter(|&until| until > Instant::now())?;
        let (mut connection, versions) = (tracking.connection.clone()?, self.versions.clone());
        Some(async move {
            if !matches!(timeout(PATIENCE, ping(&mut connection)).await, Ok(Ok(()))) {
                versions.invalidate_all();
            }
        })
    }

    /// Returns after the first attempt, and keeps tracking until the node is retired.
    pub(super) async fn start_tracking(self: Arc<Self>, endpoint: Arc<Endpoint>) {
        let mut outcome = self.connect(&endpoint).await;
        tokio::spawn(async move {
            let keep_tracking = async {
                loop {
                    let error = match outcome {
                        Ok((connection, is_lost)) => self.follow(connection, &is_lost).await,
                        Err(error) => error,
                    };
                    let is_refusal =
                        error.code().is_some_and(|it| !["LOADING", "BUSY"].contains(&it));
                    sleep(if is_refusal { PAUSE_AFTER_REFUSAL } else { RECONNECT_PAUSE }).await;
                    outcome = self.connect(&endpoint).await;
                }
            };
            self.retired.run_until_cancelled(keep_tracking).await;
            self.forget_connection();
        });
    }

    async fn connect(
        &self,
        endpoint: &Endpoint,
    ) -> RedisResult<(MultiplexedConnection, Arc<Notify>)> {
        let (versions, is_lost) = (self.versions.clone(), Arc::new(Notify::new()));
        let notifier = is_lost.clone();
        let hear = move |invalidation: Invalidation<'_>| match invalidation {
            Invalidation::Key(key) => versions.invalidate(versions.stripe(key)),
            Invalidation::Everything => versions.invalidate_all(),
            Invalidation::Disconnected => notifier.notify_one(),
        };
        let connection = endpoint.track(&self.address, hear).await;
        let connection = connection.inspect_err(|error| self.report(error))?;
        let mut tracking = self.tracking.lock();
        (tracking.connection, tracking.trouble) = (Some(connection.clone()), None);
        // What was filled meanwhile is filled again, and then tracked.
        self.versions.invalidate_untracked();
        tracing::info!("{} tells the proxy of changes, by CLIENT TRACKING", self.name());
        Ok((connection, is_lost))
    }

    /// Returns why the connection was lost.
    async fn follow(&self, mut connection: MultiplexedConnection, is_lost: &Notify) -> RedisError {
        loop {
            _ = timeout(PING_PERIOD, is_lost.notified()).await;
            if let Err(error) = ping(&mut connection).await {
                self.forget_connection();
                self.report(&error);
                return error;
            }
        }
    }

    /// Under one lock, so that a fill that got the connection has a stamp from before.
    fn forget_connection(&self) {
        let mut tracking = self.tracking.lock();
        if tracking.connection.take().is_some() {
            self.versions.invalidate_all();
        }
    }

    fn report(&self, error: &RedisError) {
        if self.tracking.lock().trouble.replace(error.to_string()).is_none() {
            tracing::warn!(
                "no CLIENT TRACKING on {} ({error}); a change that does not pass through this proxy \
                 can take up to --max-stale to show",
                self.name()
            );
        }
    }
}

/// A refusal is an answer too.
async fn ping(connection: &mut MultiplexedConnection) -> RedisResult<()> {
    connection.send_packed_command(&redis::cmd("PING")).await.map(drop)
}
