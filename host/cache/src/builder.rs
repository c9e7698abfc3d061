//! The settings, and making a cache from them.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use thumbup_core::{CachePolicy, Replacement};

use crate::cache::HotCache;
use crate::hot_list::{FadingTopK, HotList};
use crate::lifetimes::{Expiry, Lifetimes, millis};
use crate::miss::Shared;
use crate::table::{Table, Weigher};

const DEFAULT_ENTRIES: u64 = 1_000;

/// The settings of a [`HotCache`]. Every one has a default, and no value is an error.
///
/// ```
/// use std::time::Duration;
/// use thumbup_cache::HotCache;
///
/// let pages: HotCache<String, Vec<u8>> = HotCache::builder()
///     .max_bytes(64 << 20, |path: &String, page: &Vec<u8>| path.len() + page.len())
///     .time_to_live(Duration::from_secs(10))
///     .stale_if_error(Duration::ZERO)
///     .build();
/// ```
#[must_use]
pub struct Builder<K, V> {
    max_entries: Option<u64>,
    max_bytes: Option<(u64, Weigher<K, V>)>,
    is_hot_only: bool,
    time_to_live: Duration,
    expire_after: Option<Expiry<K, V>>,
    refresh_after: Option<Duration>,
    stale_if_error: Duration,
    stale_if_slow: Duration,
    load_timeout: Duration,
    top_k: Option<usize>,
    min_count: u64,
    half_life: Duration,
}

impl<K, V> HotCache<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// A cache of up to `max_entries` values, with the other settings at their defaults: a value is
    /// refreshed after 1 s, served for up to 1.5 s, and for 5 minutes more if loads fail.
    #[must_use]
    pub fn new(max_entries: u64) -> Self {
        Self::builder().max_entries(max_entries).build()
    }

    /// The default settings, to change and then [`build`](Builder::build).
    pub fn builder() -> Builder<K, V> {
        let policy = CachePolicy::default();
        Builder {
            max_entries: None,
            max_bytes: None,
            is_hot_only: false,
            time_to_live: Duration::from_millis(policy.usable_ms),
            expire_after: None,
            refresh_after: None,
            stale_if_error: Duration::from_millis(policy.keep_ms),
            stale_if_slow: Duration::from_millis(400),
            load_timeout: Duration::from_secs(10),
            top_k: None,
            min_count: 3,
            half_life: Duration::from_secs(20),
        }
    }
}

impl<K, V> Builder<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// The most values to keep. The default is 1,000, or no limit if there is one in bytes.
    pub fn max_entries(self, entries: u64) -> Self {
        Self { max_entries: Some(entries), ..self }
    }

    /// The most bytes to keep, as `size` measures each key and value. An entry counts as at least
    /// 256 bytes, and one that could never fit is returned but not stored.
    ///
    /// With [`max_entries`](Self::max_entries) too, both limits hold: an entry counts as at least
    /// its even share of the bytes.
    pub fn max_bytes(
        self,
        bytes: u64,
        size: impl Fn(&K, &V) -> usize + Send + Sync + 'static,
    ) -> Self {
        Self { max_bytes: Some((bytes, Box::new(size))), ..self }
    }

    /// Stores a value only if its key is hot, by [`top_k`](Self::top_k) and [`min_count`](Self::min_count).
    /// That gives fewer hits, but a key that is seldom read is then always fresh from the source and takes no
    /// memory. A key that cools keeps its entry until that is evicted or expires.
    pub fn hot_only(self) -> Self {
        Self { is_hot_only: true, ..self }
    }

    /// How long a value is served from memory, counted from the start of its load. This is how late
    /// a change in the source can show while loads succeed in time. The default is 1.5 s.
    ///
    /// Keep it above the time that a load takes, or no read ever hits.
    pub fn time_to_live(self, age: Duration) -> Self {
        Self { time_to_live: age, ..self }
    }

    /// Gives each value a [`time_to_live`](Self::time_to_live) of its own, in place of that setting. For values
    /// that are of no use afterwards, such as tokens, also set [`stale_if_error`](Self::stale_if_error) to zero.
    pub fn expire_after(self, age: impl Fn(&K, &V) -> Duration + Send + Sync + 'static) -> Self {
        Self { expire_after: Some(Box::new(age)), ..self }
    }

    /// The age from which a read also starts a load in the background, so that the readers of a hot
    /// key never wait. It is shortened at random by up to 20%, so that values loaded together are
    /// not refreshed together. The default is two thirds of the time to live, and the most is all.
    pub fn refresh_after(self, age: Duration) -> Self {
        Self { refresh_after: Some(age), ..self }
    }

    /// For how long after its time to live, at most, a value may stand in for a load that fails or
    /// is slow. The default is 5 minutes. With zero, an old value is never served. It is
    /// shortened at random by up to 20%.
    pub fn stale_if_error(self, extra: Duration) -> Self {
        Self { stale_if_error: extra, ..self }
    }

    /// How long a reader waits for a load when it could have an old value instead. The load goes
    /// on. The default is 400 ms.
    pub fn stale_if_slow(self, wait: Duration) -> Self {
        Self { stale_if_slow: wait, ..self }
    }

    /// How long a load may take before it is cancelled, so that one that hangs does not hold up its
    /// key for ever. The default is 10 s.
    pub fn load_timeout(self, limit: Duration) -> Self {
        Self { load_timeout: limit, ..self }
    }

    /// How many keys can be hot at once, from 1 to 16,000; any other number means the nearest of
    /// those. The default is `max_entries`, or 1,000 without it.
    pub fn top_k(self, keys: usize) -> Self {
        Self { top_k: Some(keys), ..self }
    }

    /// The count of reads from which a key in the top K is hot. The default is 3.
    pub fn min_count(self, reads: u64) -> Self {
        Self { min_count: reads, ..self }
    }

    /// How often the counts of the hot list halve, so that yesterday's hot keys make way. The default is 20 s.
    pub fn half_life(self, period: Duration) -> Self {
        Self { half_life: period, ..self }
    }

    /// Makes an empty cache. It starts no task, and needs no runtime until its first load.
    #[must_use]
    pub fn build(self) -> HotCache<K, V> {
        let entries = self.max_entries.unwrap_or(DEFAULT_ENTRIES);
        let k = self.top_k.unwrap_or(entries.try_into().unwrap_or(usize::MAX));
        let hot = HotList::new(FadingTopK::new(k, self.min_count, millis(self.half_life)));

        let (bytes, weigher) = self.max_bytes.unzip();
        let entries = self.max_entries.or(bytes.map(|_| u64::MAX)).unwrap_or(DEFAULT_ENTRIES);
        let policy = Replacement::new(entries, bytes, fastrand::u64(..));
        let policy = if self.is_hot_only { policy.hot_only() } else { policy };
        let weigher = weigher.unwrap_or_else(|| Box::new(|_, _| 0));
        HotCache(Arc::new(Shared {
            table: Table::new(policy, weigher, Some(hot), self.is_hot_only),
            lifetimes: Lifetimes {
                time_to_live_ms: millis(self.time_to_live),
                expire_after: self.expire_after,
                refresh_after_ms: self.refresh_after.map(millis),
                stale_if_error_ms: millis(self.stale_if_error),
            },
            is_hot_only: self.is_hot_only,
            stale_if_slow: self.stale_if_slow,
            load_timeout: self.load_timeout,
            stale: 0.into(),
        }))
    }
}

impl<K, V> fmt::Debug for Builder<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
