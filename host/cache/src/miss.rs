//! A miss: runs the loader, and waits for it or for another caller's.

use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use thumbup_core::Freshness;
use tokio::time::{Instant, timeout};

use crate::error::{Error, Failure};
use crate::lifetimes::Lifetimes;
use crate::load::{Fill, Joined, Need, Terms, Turn};
use crate::report::Source;
use crate::table::Table;

type Answer<V, E> = Result<(V, Source), Error<E>>;

/// What the clones of a cache share.
pub(crate) struct Shared<K, V> {
    pub(crate) table: Arc<Table<K, V>>,
    pub(crate) lifetimes: Lifetimes<K, V>,
    pub(crate) is_hot_only: bool,
    pub(crate) stale_if_slow: Duration,
    pub(crate) load_timeout: Duration,
    pub(crate) stale: AtomicU64,
}

/// A read that found no value within its time to live.
pub(crate) struct Miss<K> {
    pub(crate) key: K,
    pub(crate) hash: u64,
    pub(crate) at: Instant,
    pub(crate) has_stale: bool,
}

pub(crate) enum Step<K, V, E> {
    Done(Answer<V, E>),
    Wait(Turn<K, V>, Source),
}

impl<K, V> Shared<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub(crate) fn store(&self, fill: Fill<K, V>, value: V) -> V {
        let policy = self.lifetimes.of(fill.key(), &value);
        fill.finish(value, Some(Terms { hot: !self.is_hot_only, policy }))
    }

    #[cold]
    pub(crate) fn refresh<F, E>(self: &Arc<Self>, key: K, hash: u64, loader: impl FnOnce(K) -> F)
    where
        F: Future<Output = Result<V, E>> + Send + 'static,
        E: Send + Sync + 'static,
    {
        if let Joined::Begun(fill) = self.table.join_for(Need::Refresh, hash, &key, Instant::now())
        {
            self.spawn_one(fill, loader(key));
        }
    }

    /// Takes the loader only if it begins a load.
    pub(crate) fn begin<F, E>(
        self: &Arc<Self>,
        miss: &Miss<K>,
        need: Need,
        loader: &mut Option<impl FnOnce(K) -> F>,
    ) -> Step<K, V, E>
    where
        F: Future<Output = Result<V, E>> + Send + 'static,
        E: Send + Sync + 'static,
    {
        let now = if need == Need::Miss { miss.at } else { Instant::now() };
        let fill = match self.table.join_for(need, miss.hash, &miss.key, now) {
            Joined::Fresh(value) => return Step::Done(Ok((value, Source::SharedLoad))),
            Joined::Shared(turn) => return Step::Wait(turn, Source::SharedLoad),
            Joined::Begun(fill) => fill,
            Joined::Refreshing => unreachable!("a miss waits"),
        };
        let loader = loader.take().expect("a caller's own load is its last");
        let mut load = Box::pin(loader(miss.key.clone()));
        // A task costs several times what a load that is ready does. But a reader who could have an old value
        // must not be held up by a loader that blocks.
        if !miss.has_stale {
            let poll = || load.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            match catch_unwind(AssertUnwindSafe(poll)) {
                Ok(Poll::Ready(Ok(value))) => {
                    return Step::Done(Ok((self.store(fill, value), Source::Load)));
                }
                Ok(Poll::Ready(Err(error))) => {
                    let error = Error::Load(Arc::new(error));
                    fill.fail(Failure::new(error.clone()));
                    return Step::Done(Err(error));
                }
                Err(_) => return Step::Done(Err(Error::Aborted)),
                Ok(Poll::Pending) => {}
            }
        }
        let mut turn = fill.into_turn();
        self.spawn_one(turn.fill.take().expect("its own"), load);
        Step::Wait(turn, Source::Load)
    }

    pub(crate) async fn wait_or_retry<F, E>(
        self: &Arc<Self>,
        miss: Miss<K>,
        mut step: Step<K, V, E>,
        mut loader: Option<impl FnOnce(K) -> F>,
    ) -> Answer<V, E>
    where
        F: Future<Output = Result<V, E>> + Send + 'static,
        E: Send + Sync + 'static,
    {
        loop {
            let failure = match step {
                Step::Done(answer) => return answer,
                Step::Wait(turn, source) => match self.wait(&miss, turn, source).await {
                    Ok(answer) => return Ok(answer),
                    Err(failure) => failure,
                },
            };
            // Another caller's type of error is of no use to this one, who then tries for itself.
            step = match failure.downcast() {
                Some(error) => return Err(error),
                None => self.begin(&miss, Need::Retry, &mut loader),
            };
        }
    }

    /// Gives an old value in place of a load that fails or is slow.
    pub(crate) async fn wait(
        &self,
        miss: &Miss<K>,
        mut turn: Turn<K, V>,
        source: Source,
    ) -> Result<(V, Source), Failure> {
        let patience = self.stale_if_slow.saturating_sub(miss.at.elapsed());
        if miss.has_stale
            && timeout(patience, turn.outcome()).await.is_err()
            && let Some(old) = self.fall_back(&miss.key)
        {
            return Ok(old);
        }
        let loaded = turn.outcome().await.map(|value| (value, source));
        loaded.or_else(|failure| self.fall_back(&miss.key).ok_or(failure))
    }

    /// Looks again, since the entry may have expired or been invalidated during the wait.
    fn fall_back(&self, key: &K) -> Option<(V, Source)> {
        let (value, freshness) = self.table.look(key, false)?;
        if freshness != Freshness::Stale {
            return Some((value, Source::SharedLoad));
        }
        self.stale.fetch_add(1, Relaxed);
        Some((value, Source::Stale))
    }

    fn spawn_one<E: Send + Sync + 'static>(
        self: &Arc<Self>,
        fill: Fill<K, V>,
        load: impl Future<Output = Result<V, E>> + Send + 'static,
    ) {
        self.spawn(load, |shared, outcome| match outcome {
            Ok(value) => drop(shared.store(fill, value)),
            Err(failure) => fill.fail(failure),
        });
    }

    pub(crate) fn spawn<T, E: Send + Sync + 'static>(
        self: &Arc<Self>,
        load: impl Future<Output = Result<T, E>> + Send + 'static,
        then: impl FnOnce(&Shared<K, V>, Result<T, Failure>) + Send + 'static,
    ) {
        let (shared, limit) = (self.clone(), self.load_timeout);
        // Made here, so that a runtime without timers is the caller's panic.
        let load = timeout(limit, load);
        tokio::spawn(async move {
            let outcome = match load.await {
                Ok(outcome) => outcome.map_err(|error| Error::Load(Arc::new(error))),
                Err(_) => Err(Error::TimedOut(limit)),
            };
            then(&shared, outcome.map_err(Failure::new));
        });
    }
}
