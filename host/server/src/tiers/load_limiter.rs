//! The one door through which requests read the database. It caps how many loads run at once and
//! how many start in a second, and closes while the database is failing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use thumbup_backends::breaker::Breaker;
use thumbup_backends::error::{Error, Result};
use thumbup_store::Store;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::observe::metrics::METRICS;

const MAX_WAIT: Duration = Duration::from_secs(1);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(2);
/// After a lull, this much time's worth of loads may start together.
const BURST: Duration = Duration::from_millis(100);
const MAX_COLD_QUEUE: usize = 1_024;
const FULL: Error = Error::Busy("this host is at its cap of database loads");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Demand {
    /// Many requests wait for this load. A quarter of the permits are kept for such loads.
    Hot,
    Cold,
}

/// The store behind a [`LoadLimiter`].
pub(crate) struct LimitedStore {
    store: Store,
    limiter: LoadLimiter,
}

impl LimitedStore {
    pub(crate) fn new(store: Store, at_once: usize, per_second: u32) -> Arc<Self> {
        Arc::new(Self { store, limiter: LoadLimiter::new(at_once, per_second) })
    }

    /// The store for one load. Its permit is free again once it is dropped and its query has ended.
    pub(crate) async fn acquire(&self, demand: Demand) -> Result<Store> {
        let permit = self.limiter.acquire(demand).await?;
        METRICS.loads.inc();
        Ok(self.store.with_permit(permit))
    }
}

struct LoadLimiter {
    permits: Arc<Semaphore>,
    cold_permits: Arc<Semaphore>,
    /// Short enough to drain in a quarter of a second, so that a refusal comes at once.
    cold_queue: Semaphore,
    interval: Duration,
    next_start: Mutex<Instant>,
    breaker: Arc<Breaker>,
}

type Permits = (Option<OwnedSemaphorePermit>, OwnedSemaphorePermit);

struct LoadPermit {
    _permits: Permits,
    breaker: Arc<Breaker>,
}

impl thumbup_store::Permit for LoadPermit {
    fn statement_timeout(&self) -> Duration {
        STATEMENT_TIMEOUT
    }

    fn record(&self, answered: bool) {
        self.breaker.record(answered);
    }
}

impl LoadLimiter {
    fn new(at_once: usize, per_second: u32) -> Self {
        Self {
            permits: Semaphore::new(at_once).into(),
            cold_permits: Semaphore::new(at_once - at_once / 4).into(),
            cold_queue: Semaphore::new((per_second as usize / 4).clamp(1, MAX_COLD_QUEUE)),
            interval: Duration::from_secs(1) / per_second,
            next_start: Mutex::new(Instant::now()),
            breaker: Breaker::new(3).into(),
        }
    }

    async fn acquire(&self, demand: Demand) -> Result<LoadPermit> {
        if !self.breaker.allows() {
            return Err(thumbup_store::Error::Database("it failed a moment ago".into()).into());
        }
        let deadline = Instant::now() + MAX_WAIT;
        let permits =
            timeout_at(deadline, self.permits(demand)).await.ok().flatten().ok_or(FULL)?;
        let start = self.reserve_start(deadline).ok_or(FULL)?;
        if start > Instant::now() {
            sleep_until(start).await;
        }
        Ok(LoadPermit { _permits: permits, breaker: self.breaker.clone() })
    }

    async fn permits(&self, demand: Demand) -> Option<Permits> {
        let mut cold = None;
        if demand == Demand::Cold {
            let _queued = self.cold_queue.try_acquire().ok()?;
            cold = Some(self.cold_permits.clone().acquire_owned().await.ok()?);
        }
        Some((cold, self.permits.clone().acquire_owned().await.ok()?))
    }

    /// First come, first served; a rate limiter that callers poll could starve one of them.
    fn reserve_start(&self, deadline: Instant) -> Option<Instant> {
        let (mut next, now) = (self.next_start.lock(), Instant::now());
        let start = now.checked_sub(BURST).unwrap_or(now).max(*next);
        (start <= deadline).then(|| {
            *next = start + self.interval;
            start
        })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::{join, join_all};
    use thumbup_store::Permit;

    use super::Demand::{Cold, Hot};
    use super::*;
    use thumbup_backends::clock::advance_ms;

    /// With its whole burst in hand.
    async fn rested(at_once: usize, per_second: u32) -> LoadLimiter {
        let limiter = LoadLimiter::new(at_once, per_second);
        advance_ms(60_000).await;
        limiter
    }

    /// The permits that can be had without waiting.
    fn take_all(limiter: &LoadLimiter, demand: Demand) -> Vec<LoadPermit> {
        std::iter::from_fn(|| limiter.acquire(demand).now_or_never()?.ok()).collect()
    }

    /// After how many milliseconds a load may start, or else is refused. It ends at once.
    async fn waited_ms(limiter: &LoadLimiter, demand: Demand) -> Result<u128, u128> {
        let start = Instant::now();
        match limiter.acquire(demand).await {
            Ok(_) => Ok(start.elapsed().as_millis()),
            Err(Error::Busy(_)) => Err(start.elapsed().as_millis()),
            Err(error) => panic!("{error}"),
        }
    }

    async fn release_after<T>(ms: u64, permits: T) {
        advance_ms(ms).await;
        drop(permits);
    }

    #[tokio::test(start_paused = true)]
    async fn a_load_past_the_cap_starts_when_another_ends() {
        let limiter = rested(12, 5_000).await;
        let mut running = take_all(&limiter, Hot);
        assert_eq!(running.len(), 12);
        assert!(take_all(&limiter, Cold).is_empty());
        let (waited, ()) = join(waited_ms(&limiter, Hot), release_after(300, running.pop())).await;
        assert_eq!(waited, Ok(300));
    }

    #[tokio::test(start_paused = true)]
    async fn a_quarter_of_the_permits_are_kept_for_hot_loads() {
        for (at_once, expected) in [(12, [9, 3]), (4, [3, 1]), (3, [3, 0]), (1, [1, 0])] {
            let limiter = rested(at_once, 5_000).await;
            let running = [Cold, Hot].map(|demand| take_all(&limiter, demand));
            assert_eq!(running.each_ref().map(Vec::len), expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_load_waits_one_second_for_a_permit_and_keeps_none_if_refused() {
        let limiter = rested(4, 5_000).await;
        let running = take_all(&limiter, Hot);
        let waits = join_all([Hot, Cold].map(|demand| waited_ms(&limiter, demand))).await;
        assert_eq!(waits, [Err(1_000), Err(1_000)]);
        drop(running);
        assert_eq!(take_all(&limiter, Cold).len(), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn behind_a_long_queue_a_cold_load_is_refused_at_once_and_a_hot_one_starts() {
        for (per_second, queue) in [(40, 10), (1_000_000, 1_024)] {
            let limiter = rested(4, per_second).await;
            let _running = take_all(&limiter, Cold);
            let mut queued: Vec<_> = (0..queue).map(|_| Box::pin(limiter.acquire(Cold))).collect();
            assert!(queued.iter_mut().all(|load| load.now_or_never().is_none()));
            assert_eq!(waited_ms(&limiter, Cold).await, Err(0));
            assert_eq!(waited_ms(&limiter, Hot).await, Ok(0));
            // A client that leaves makes room in the queue.
            queued.pop();
            assert_eq!(waited_ms(&limiter, Cold).await, Err(1_000));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn after_a_burst_loads_start_in_order_at_the_rate_up_to_their_deadline() {
        let limiter = rested(1_000, 10).await;
        let waits = join_all((0..14).map(|_| waited_ms(&limiter, Hot))).await;
        let paced = (0..=1_000).step_by(100).map(Ok);
        assert_eq!(waits, [vec![Ok(0)], paced.collect(), vec![Err(0); 2]].concat());
        // Those that were refused have used up nothing.
        assert_eq!(waited_ms(&limiter, Cold).await, Ok(100));
    }

    #[tokio::test(start_paused = true)]
    async fn the_waits_for_a_permit_and_for_the_rate_share_one_deadline() {
        // The second start would come 1,200 ms after its load began to wait.
        let limiter = LoadLimiter::new(1, 2);
        let running = limiter.acquire(Hot).await;
        let waits = join_all([Hot; 2].map(|demand| waited_ms(&limiter, demand)));
        let (waits, ()) = join(waits, release_after(800, running)).await;
        assert_eq!(waits, [Ok(800), Err(800)]);
    }

    #[tokio::test(start_paused = true)]
    async fn three_failed_loads_stop_all_but_one_in_half_a_second_until_one_works() {
        let limiter = rested(12, 5_000).await;
        for _ in 0..3 {
            limiter.acquire(Cold).await.unwrap().record(false);
        }
        assert!(matches!(limiter.acquire(Hot).now_or_never(), Some(Err(Error::Store(_)))));
        for works in [false, true] {
            advance_ms(499).await;
            assert!(take_all(&limiter, Hot).is_empty());
            advance_ms(1).await;
            let tries = take_all(&limiter, Hot);
            assert_eq!(tries.len(), 1);
            tries[0].record(works);
        }
        assert_eq!(take_all(&limiter, Hot).len(), 12);
    }
}
