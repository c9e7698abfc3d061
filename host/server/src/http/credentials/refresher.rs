//! When a provider's keys are fetched: at the start, every period, and when a token names a key
//! that is not known.
//!
//! One task does all the fetching and rests after each, so no number of requests makes it faster. A
//! token with an unknown key waits for a fetch that began after it arrived. So made-up keys cannot
//! use up the fetch that a new key needs, and get its tokens refused.

use std::sync::Arc;
use std::time::Duration;

use thumbup_backends::tasks;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{sleep, timeout};

const REST: Duration = Duration::from_secs(5);
/// A rest, and a fetch of the usual length.
const MAX_WAIT: Duration = Duration::from_secs(7);
/// Each holds a connection.
const MAX_WAITERS: usize = 128;

#[derive(Clone, Copy, Default)]
struct Fetches {
    begun: u64,
    ended: u64,
    has_last_failed: bool,
}

pub(super) struct Refresher {
    fetches: watch::Receiver<Fetches>,
    wanted: Arc<Notify>,
    waiters: Semaphore,
}

impl Refresher {
    /// `take` puts what was fetched to use. If either fails, both are tried again after a rest.
    pub(super) fn start<T, F: Future<Output = anyhow::Result<T>> + Send>(
        period: Duration,
        fetch: impl Fn() -> F + Send + 'static,
        mut take: impl FnMut(T) -> anyhow::Result<()> + Send + 'static,
    ) -> Self {
        let (progress, fetches) = watch::channel(Fetches::default());
        let (wanted, rest) = (Arc::new(Notify::new()), REST.min(period));
        let refresher =
            Self { fetches, wanted: wanted.clone(), waiters: Semaphore::new(MAX_WAITERS) };
        tasks::service("provider's keys", async move {
            let mut last_error = None;
            while !progress.is_closed() {
                progress.send_modify(|it| it.begun += 1);
                let error = fetch().await.and_then(&mut take).err().map(|it| format!("{it:#}"));
                let has_failed = error.is_some();
                progress.send_modify(|it| (it.ended, it.has_last_failed) = (it.begun, has_failed));
                if error != last_error {
                    match &error {
                        Some(it) => tracing::warn!("cannot get the identity provider's keys: {it}"),
                        None => tracing::info!("the identity provider answers again"),
                    }
                    last_error = error;
                }
                sleep(rest).await;
                if !has_failed {
                    let _ = timeout(period - rest, wanted.notified()).await;
                }
            }
        });
        refresher
    }

    /// Waits until `is_known`, or until the keys are newer than this call. False if the provider
    /// fails or is slow, or if too many wait already.
    pub(super) async fn refetch(&self, is_known: impl Fn() -> bool) -> bool {
        let mut fetches = self.fetches.clone();
        let begun_before = fetches.borrow().begun;
        self.wanted.notify_one();
        let Ok(_permit) = self.waiters.try_acquire() else { return false };
        let wait = async {
            loop {
                let now = *fetches.borrow_and_update();
                if is_known() || (now.ended > begun_before && !now.has_last_failed) {
                    return true;
                }
                if now.has_last_failed || fetches.changed().await.is_err() {
                    return false;
                }
            }
        };
        timeout(MAX_WAIT, wait).await.unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

    use futures_util::future::join_all;
    use tokio::time::Instant;

    use super::*;
    use thumbup_backends::clock::advance_ms;

    #[derive(Default)]
    struct Source {
        asked: AtomicU64,
        is_down: AtomicBool,
    }

    /// Its first fetch has ended.
    async fn started(fetch_ms: u64) -> (Refresher, Arc<Source>) {
        let source = Arc::new(Source::default());
        let shared = source.clone();
        let fetch = move || {
            shared.asked.fetch_add(1, Relaxed);
            let is_down = shared.is_down.load(Relaxed);
            async move {
                advance_ms(fetch_ms).await;
                anyhow::ensure!(!is_down, "it is down");
                Ok(())
            }
        };
        let refresher = Refresher::start(Duration::from_secs(300), fetch, Ok);
        advance_ms(fetch_ms + 1).await;
        (refresher, source)
    }

    #[tokio::test(start_paused = true)]
    async fn keys_are_fetched_every_period_and_after_every_rest_while_that_fails() {
        let (refresher, source) = started(0).await;
        advance_ms(299_000).await;
        assert_eq!(source.asked.load(Relaxed), 1);
        source.is_down.store(true, Relaxed);
        advance_ms(12_000).await;
        assert_eq!(source.asked.load(Relaxed), 4);
        let start = Instant::now();
        assert!(!refresher.refetch(|| false).await);
        assert_eq!(start.elapsed(), Duration::ZERO);
        source.is_down.store(false, Relaxed);
        advance_ms(5_000).await;
        assert!(refresher.refetch(|| false).await);
    }

    #[tokio::test(start_paused = true)]
    async fn a_crowd_shares_one_fetch_and_only_so_many_wait() {
        let (refresher, source) = started(100).await;
        let answers = join_all((0..1_000).map(|_| refresher.refetch(|| false))).await;
        assert_eq!(answers.iter().filter(|&&it| it).count(), MAX_WAITERS);
        assert_eq!(source.asked.load(Relaxed), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_that_began_before_a_token_came_does_not_refuse_it() {
        let (refresher, source) = started(100).await;
        advance_ms(300_050).await;
        assert_eq!(source.asked.load(Relaxed), 2);
        assert!(refresher.refetch(|| false).await);
        assert_eq!(source.asked.load(Relaxed), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn nobody_waits_long_for_a_slow_provider() {
        let (refresher, _) = started(4_000).await;
        let start = Instant::now();
        assert!(!refresher.refetch(|| false).await);
        assert_eq!(start.elapsed(), MAX_WAIT);
    }
}
