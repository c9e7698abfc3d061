//! The cache as its users see it: a read, from the entry to the loader.

use std::borrow::Borrow;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::Instant;

use crate::error::Error;
use crate::load::Need;
use crate::miss::{Miss, Shared, Step};
use crate::report::{Source, Stats};
use crate::table::Found;

/// A cache that counts every read, and keeps the values of the hot keys and of recent ones.
///
/// Clones share one cache. Each hit clones the value under a lock, so put a large one in an [`Arc`],
/// and let no `clone` use the cache. To remember that a key has no value, make `V` an [`Option`].
pub struct HotCache<K, V>(pub(crate) Arc<Shared<K, V>>);

impl<K, V> HotCache<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// Gives the key's value, from memory or else from `loader`.
    ///
    /// - **One load for each key.** Callers who miss together share one load, and its error. Unless
    ///   it is ready at once, it runs as a task of its own, so it goes on if its caller is cancelled.
    /// - **The value is stored**, and an error never is. In a full cache it stays for as long as it is
    ///   worth more than another.
    /// - **Refresh ahead.** A read after [`refresh_after`](crate::Builder::refresh_after) is
    ///   answered from memory, and starts `loader` in the background.
    /// - **Stale on error.** A read after the [`time_to_live`](crate::Builder::time_to_live) waits
    ///   for a load. If that [fails](crate::Builder::stale_if_error) or
    ///   [is slow](crate::Builder::stale_if_slow), it gets the old value.
    ///
    /// `loader` is called only when a load starts. It may borrow, but its future may not, so clone
    /// what that needs inside the closure, where a hit does not pay for it:
    ///
    /// ```
    /// # #[derive(Clone)] struct Pool;
    /// # impl Pool { async fn title(&self, slug: &str) -> std::io::Result<String> { Ok(slug.into()) } }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let (pool, titles) = (Pool, thumbup_cache::HotCache::<String, String>::new(10));
    /// let title = titles.get("hello", |slug| {
    ///     let pool = pool.clone();
    ///     async move { pool.title(&slug).await }
    /// });
    /// assert_eq!(title.await?, "hello");
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the load fails and there is no old value to give.
    ///
    /// # Panics
    /// If it has to load outside a Tokio runtime with timers.
    #[inline]
    pub async fn get<Q, F, E>(&self, key: &Q, loader: impl FnOnce(K) -> F) -> Result<V, Error<E>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Result<V, E>> + Send + 'static,
        E: Send + Sync + 'static,
    {
        self.get_with_source(key, loader).await.map(|(value, _)| value)
    }

    /// As [`get`](Self::get), and also says where the value came from.
    #[inline]
    pub async fn get_with_source<Q, F, E>(
        &self,
        key: &Q,
        loader: impl FnOnce(K) -> F,
    ) -> Result<(V, Source), Error<E>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        F: Future<Output = Result<V, E>> + Send + 'static,
        E: Send + Sync + 'static,
    {
        let (table, at) = (&self.0.table, Instant::now());
        let hash = table.hash(key);
        let has_stale = match table.read(hash, key, at) {
            Found::Fresh(value) => return Ok((value, Source::Cache)),
            Found::Aging(value) => {
                self.0.refresh(key.to_owned(), hash, loader);
                return Ok((value, Source::Cache));
            }
            Found::Missing { has_stale } => has_stale,
        };
        let (miss, mut loader) = (Miss { key: key.to_owned(), hash, at, has_stale }, Some(loader));
        // Boxed, so that a hit's future stays small.
        let waiting = match self.0.begin(&miss, Need::Miss, &mut loader) {
            Step::Done(answer) => return answer,
            step => Box::pin(self.0.wait_or_retry(miss, step, loader)),
        };
        waiting.await
    }

    /// Forgets the key's value. Call it after you change the source.
    ///
    /// A read that begins after this returns gets a value whose load began after this was called.
    /// A load that is under way still answers those who wait for it, but is not stored, and no
    /// further reader joins it. The old value is not served as stale either.
    ///
    /// This holds within one process. Another sees the change when its own copy is refreshed.
    pub fn invalidate<Q>(&self, key: &Q)
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.0.table.invalidate(key);
    }

    /// As [`invalidate`](Self::invalidate), for every key. What was hot stays hot.
    pub fn invalidate_all(&self) {
        self.0.table.invalidate_all();
    }

    /// The hot keys with their estimated counts of reads, hottest first. Counts halve every
    /// [`half_life`](crate::Builder::half_life). It walks the whole cache, so it is for a status
    /// page and not for every request. Counts in the thousands may be off by a few percent.
    #[must_use]
    pub fn hot_keys(&self) -> Vec<(K, u64)> {
        self.0.table.hot_keys()
    }

    /// The counters, for your metrics.
    #[must_use]
    pub fn stats(&self) -> Stats {
        Stats { stale: self.0.stale.load(Relaxed), ..self.0.table.stats() }
    }
}

impl<K, V> Clone for HotCache<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Leaves out keys and values, which may be secrets.
impl<K, V> fmt::Debug for HotCache<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HotCache").finish_non_exhaustive()
    }
}
