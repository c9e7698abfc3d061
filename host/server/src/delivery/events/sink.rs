//! Pushes the feed to a sink, in order and at least once.
//!
//! The host that holds the sink's lease reads a page of events, sends it, and then stores the sink's
//! position. A host that dies in between has its page sent again by the next. Nothing here holds a lock or
//! a connection while it waits for the sink, so no sink can slow a reaction.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::anyhow;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Event, Sequence, SinkLease};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Feed;
use super::cloud_event::Source;
use crate::observe::metrics::METRICS;

const PAGE: usize = 1_000;
/// Shorter than the time from an erasure's last change until it is reported as done.
const MAX_PAGE_AGE: Duration = Duration::from_secs(1);
/// With [`PERIOD`], this has another host take over within 10 s of a death.
const LEASE: Duration = Duration::from_secs(6);
/// How often a lease is renewed, and how often the other hosts ask for it.
const PERIOD: Duration = Duration::from_secs(1);
/// A busy sink's position is stored this often.
const SAVE_PAUSE: Duration = Duration::from_millis(100);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

pub(crate) struct Failure {
    pub(crate) cause: anyhow::Error,
    /// How long the sink asks to be left alone.
    pub(crate) retry_after: Duration,
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self { cause: cause.into(), retry_after: Duration::ZERO }
    }
}

pub(crate) trait Transport: Send + 'static {
    /// Under this name the sink's position is stored.
    const NAME: &'static str;

    /// Sends some of the events, from the first. Returns how many the sink has taken for good, which is at
    /// least one. It must not wait for ever.
    fn send(
        &mut self,
        events: &[Event],
        source: &Source,
    ) -> impl Future<Output = Result<usize, Failure>> + Send;

    /// Called before each wait for events.
    fn prepare(&mut self) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }
}

/// Where the sink is, which may be ahead of what is stored.
struct Progress {
    position: AtomicI64,
    moved: Notify,
}

/// Serves the sink whenever no other host does, for ever.
pub(crate) async fn serve_sink<T: Transport>(feed: Arc<Feed>, mut transport: T) {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot take a sink's lease");
    // So that both show as 0 from the start.
    let _ = (
        METRICS.delivered.with_label_values(&[T::NAME]),
        METRICS.sink_failures.with_label_values(&[T::NAME]),
    );
    loop {
        let lease = SinkLease { name: T::NAME, holder: fastrand::i64(1..) };
        match feed.store.lease_sink(lease, LEASE.as_millis() as i64).await {
            Ok(Some(position)) => {
                tracing::info!("this host now sends the events to the sink {}", T::NAME);
                let progress = Progress { position: position.into(), moved: Notify::new() };
                tokio::select! {
                    () = deliver(&feed, &mut transport, &progress) => {}
                    () = hold(&feed, lease, &progress) => {}
                }
            }
            Ok(None) => {}
            Err(error) => FAILING.report(&error),
        }
        sleep(PERIOD).await;
    }
}

/// Renews the lease and stores the position, until the lease is lost or may be.
async fn hold(feed: &Feed, lease: SinkLease, progress: &Progress) {
    let mut until = Instant::now() + LEASE - PERIOD;
    loop {
        let _ = timeout(PERIOD, progress.moved.notified()).await;
        let (start, position) = (Instant::now(), progress.position.load(Relaxed));
        match timeout_at(until, feed.store.renew_sink(lease, position, LEASE.as_millis() as i64))
            .await
        {
            Ok(Ok(true)) => until = start + LEASE - PERIOD,
            Ok(Err(_)) if Instant::now() < until => {}
            _ => return,
        }
        sleep(SAVE_PAUSE).await;
    }
}

async fn deliver<T: Transport>(feed: &Feed, transport: &mut T, progress: &Progress) {
    let warning = ThrottledWarning::new("cannot deliver events");
    let mut backoff = FIRST_BACKOFF;
    loop {
        let before = progress.position.load(Relaxed);
        let outcome = deliver_page(feed, transport, progress).await;
        if outcome.is_ok() || progress.position.load(Relaxed) != before {
            backoff = FIRST_BACKOFF;
        }
        if let Err(Failure { cause, retry_after }) = outcome {
            METRICS.sink_failures.with_label_values(&[T::NAME]).inc();
            warning.report(&format_args!("{}: {cause:#}", T::NAME));
            sleep(backoff.mul_f64(1.0 - fastrand::f64() / 2.0).max(retry_after)).await;
            backoff = (2 * backoff).min(MAX_BACKOFF);
        }
    }
}

/// After a failure or a slow delivery the page is read anew, so that nothing of an erased user is sent later.
async fn deliver_page<T: Transport>(
    feed: &Feed,
    transport: &mut T,
    progress: &Progress,
) -> Result<(), Failure> {
    let advance = |position: Sequence| {
        if progress.position.swap(position, Relaxed) != position {
            progress.moved.notify_one();
        }
    };
    transport.prepare().await?;
    let page = feed.store.events(Some(progress.position.load(Relaxed)), PAGE).await?;
    let page =
        page.map_err(|_| anyhow!("its place is not in the feed; move it with `thumbup sinks`"))?;
    let (mut rest, read_at) = (&page.events[..], Instant::now());
    while !rest.is_empty() {
        if read_at.elapsed() > MAX_PAGE_AGE && rest.len() < page.events.len() {
            return Ok(());
        }
        let sent;
        (sent, rest) = rest.split_at(transport.send(rest, &feed.source).await?);
        METRICS.delivered.with_label_values(&[T::NAME]).inc_by(sent.len() as u64);
        sent.last().into_iter().for_each(|last| advance(last.sequence));
    }
    advance(page.next);
    if page.events.len() < PAGE {
        feed.grown_past(page.next).await;
    }
    Ok(())
}
