//! The entries, within their limits.
//!
//! A hit takes only its shard's lock, shared, and raises a counter in the entry. The policy and the hot list
//! collect those counters when they need them. Whatever adds or removes an entry holds the lock of the
//! [`Books`], and takes that before any shard's.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use foldhash::fast::RandomState;
use thumbup_core::{CachePolicy, Freshness, Replacement};
use tokio::time::Instant;

use crate::books::{Books, Gone};
use crate::hits::Hits;
use crate::hot_list::HotList;
use crate::report::Stats;
use crate::shard::{Entry, Shard, Stored};
use crate::sync::{Mutex, Padded, RwLock, lock, read, try_lock, write};

/// With one, loom finds every race in far fewer tries.
const SHARDS: usize = if cfg!(test) { 1 } else { 64 };
/// A later deadline might not fit in an [`Instant`].
const CENTURY_MS: u64 = 100 * 365 * 86_400_000;

type LockedShard<K, V> = Padded<RwLock<Shard<K, V>>>;

pub(crate) type Weigher<K, V> = Box<dyn Fn(&K, &V) -> usize + Send + Sync>;

/// The part of a [`HotCache`](crate::HotCache) that holds values and loads.
pub struct Table<K, V> {
    shards: Box<[LockedShard<K, V>; SHARDS]>,
    hasher: RandomState,
    start: Instant,
    weigher: Weigher<K, V>,
    hits: Hits,
    /// The hot list must be current if it decides what gets in.
    collects_each_hit: bool,
    pub(crate) books: Padded<Mutex<Books<K>>>,
    pub(crate) failed_loads: AtomicU64,
    pub(crate) dropped_samples: AtomicU64,
}

/// What a read finds.
pub(crate) enum Found<V> {
    Fresh(V),
    Aging(V),
    Missing { has_stale: bool },
}

impl<K, V> Table<K, V> {
    #[inline]
    pub(crate) fn shard(&self, hash: u64) -> &RwLock<Shard<K, V>> {
        // A shard's tables use the lowest bits and the highest.
        &self.shards[(hash >> 40) as usize % self.shards.len()].0
    }

    pub(crate) fn millis(&self, time: Instant) -> u64 {
        let elapsed = time - self.start;
        elapsed.as_secs() * 1_000 + u64::from(elapsed.subsec_millis())
    }

    fn instant(&self, time_ms: u64) -> Instant {
        self.start + Duration::from_millis(time_ms.min(CENTURY_MS))
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Table<K, V> {
    /// A table whose caller says what is hot.
    pub fn hot_only(
        entries: u64,
        bytes: u64,
        size: impl Fn(&K, &V) -> usize + Send + Sync + 'static,
    ) -> Arc<Self> {
        let policy = Replacement::new(entries, Some(bytes), 0).hot_only();
        Self::new(policy, Box::new(size), None, false)
    }

    pub(crate) fn new(
        policy: Replacement,
        weigher: Weigher<K, V>,
        hot: Option<HotList<K>>,
        collects_each_hit: bool,
    ) -> Arc<Self> {
        let start = Instant::now();
        let period_ms = hot.as_ref().map_or(u64::MAX, |hot| hot.counts.period_end_ms());
        let period_end = start + Duration::from_millis(period_ms.min(CENTURY_MS));
        Arc::new(Self {
            shards: Box::new(std::array::from_fn(|_| Padded(RwLock::new(Shard::new(period_end))))),
            hasher: RandomState::default(),
            start,
            weigher,
            hits: Hits::default(),
            collects_each_hit,
            books: Padded(Mutex::new(Books { policy, hashes: Vec::new(), hot })),
            failed_loads: AtomicU64::new(0),
            dropped_samples: AtomicU64::new(0),
        })
    }

    #[inline]
    pub(crate) fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> u64 {
        self.hasher.hash_one(key)
    }

    /// Counts a hit, if it is one.
    #[inline]
    pub(crate) fn read<Q: Eq + ?Sized>(&self, hash: u64, key: &Q, now: Instant) -> Found<V>
    where
        K: Borrow<Q>,
    {
        let shard = read(self.shard(hash));
        if now >= shard.period_end {
            drop(shard);
            return self.read_in_new_period(hash, key, now);
        }
        let Some(entry) = shard.entry(hash, key) else {
            return Found::Missing { has_stale: false };
        };
        let found = match now < entry.stored.fresh_until {
            true => Found::Fresh(entry.stored.value.clone()),
            false => match entry.stored.lifetime.freshness(self.millis(now)) {
                Freshness::Fresh | Freshness::Refresh => Found::Aging(entry.stored.value.clone()),
                other => return Found::Missing { has_stale: other == Freshness::Stale },
            },
        };
        self.hits.count(&entry.hits);
        drop(shard);
        if self.collects_each_hit {
            self.collect_entry(hash, key);
        }
        found
    }

    /// While another thread has the books, the hits wait for the next one.
    #[inline(never)]
    fn collect_entry<Q: Eq + ?Sized>(&self, hash: u64, key: &Q)
    where
        K: Borrow<Q>,
    {
        let Some(mut books) = try_lock(&self.books.0) else { return };
        let shard = read(self.shard(hash));
        if let Some(entry) = shard.entry(hash, key) {
            books.collect(entry, shard.period);
        }
    }

    #[cold]
    fn read_in_new_period<Q: Eq + ?Sized>(&self, hash: u64, key: &Q, now: Instant) -> Found<V>
    where
        K: Borrow<Q>,
    {
        self.begin_period(self.shard(hash), now);
        self.read(hash, key, now)
    }

    /// Collects a shard's hits, and drops the entries that have expired, whose counts would keep others out.
    fn begin_period(&self, shard: &RwLock<Shard<K, V>>, now: Instant) {
        let (now_ms, mut gone) = (self.millis(now), Gone::new());
        let (books, shard) = (&mut *lock(&self.books.0), &mut *write(shard));
        let Some(HotList { counts, .. }) = &mut books.hot else { return };
        counts.advance(now_ms);
        let (period, end_ms) = (counts.period(), counts.period_end_ms());
        let has_expired =
            |it: &mut Entry<K, V>| it.stored.lifetime.freshness(now_ms) == Freshness::Expired;
        gone.extend(shard.entries.extract_if(has_expired).map(|it| books.remove(it, shard.period)));
        for entry in shard.entries.iter().filter(|entry| entry.hits.load(Relaxed) > 0) {
            books.collect(entry, shard.period);
        }
        (shard.period, shard.period_end) = (period, self.instant(end_ms));
    }

    /// Never gives an expired entry. It keeps the entry in the table, but is not counted as a read.
    pub fn get<Q>(&self, key: &Q) -> Option<(V, Freshness)>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.look(key, true)
    }

    pub(crate) fn look<Q>(&self, key: &Q, is_use: bool) -> Option<(V, Freshness)>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let (hash, now_ms) = (self.hash(key), self.millis(Instant::now()));
        let shard = read(self.shard(hash));
        let entry = shard.entry(hash, key)?;
        if is_use && entry.hits.load(Relaxed) == 0 {
            entry.hits.store(1, Relaxed);
        }
        let freshness = entry.stored.lifetime.freshness(now_ms);
        (freshness != Freshness::Expired).then(|| (entry.stored.value.clone(), freshness))
    }

    /// Does not count as a use of the entry.
    pub fn holds(&self, key: &K) -> bool {
        let hash = self.hash(key);
        read(self.shard(hash)).entry(hash, key).is_some()
    }

    /// How many more small entries fit without evicting one.
    pub fn room(&self) -> u64 {
        lock(&self.books.0).policy.room()
    }

    /// In no order.
    pub fn keys(&self) -> Vec<K> {
        let mut keys = Vec::new();
        for shard in self.shards.iter() {
            keys.extend(read(&shard.0).entries.iter().map(|entry| entry.key.clone()));
        }
        keys
    }

    pub(crate) fn hot_keys(&self) -> Vec<(K, u64)> {
        let now = Instant::now();
        // A shard at a time, so that misses go on.
        self.shards.iter().for_each(|it| self.begin_period(&it.0, now));
        let cached = |hash| {
            let shard = read(self.shard(hash));
            Some(shard.entries.find(hash, |entry| entry.hash == hash)?.key.clone())
        };
        lock(&self.books.0).hot.as_ref().map(|hot| hot.list(cached)).unwrap_or_default()
    }

    /// All but `stale`.
    pub fn stats(&self) -> Stats {
        let _no_entry_comes_or_goes = lock(&self.books.0);
        let mut stats = Stats {
            hits: self.hits.total(),
            failed_loads: self.failed_loads.load(Relaxed),
            dropped_samples: self.dropped_samples.load(Relaxed),
            ..Stats::default()
        };
        for shard in self.shards.iter().map(|shard| read(&shard.0)) {
            stats.misses += shard.misses;
            stats.loads += shard.loads_begun;
            stats.entries += shard.entries.len() as u64;
        }
        stats
    }

    /// Drops the entry, and voids the key's load.
    pub fn invalidate<Q>(&self, key: &Q)
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let hash = self.hash(key);
        let _gone = {
            let (mut books, mut shard) = (lock(&self.books.0), write(self.shard(hash)));
            shard.void_load(hash, |load| load.key.borrow() == key);
            let entry = shard.take_entry(hash, |entry| entry.key.borrow() == key);
            entry.map(|entry| books.remove(entry, shard.period))
        };
    }

    pub(crate) fn invalidate_all(&self) {
        for shard in self.shards.iter() {
            let _gone: Vec<V> = {
                let (mut books, mut shard) = (lock(&self.books.0), write(&shard.0));
                shard.void_loads();
                let period = shard.period;
                shard.entries.drain().map(|entry| books.remove(entry, period)).collect()
            };
        }
    }

    /// Records a write whose value is known: updates the entry if there is one, and voids the load.
    pub fn replace(&self, key: &K, value: V, policy: CachePolicy) {
        let (hash, mut gone) = (self.hash(key), Gone::new());
        let new = self.stamp(key, value, policy, self.millis(Instant::now()));
        let (mut books, mut shard) = (lock(&self.books.0), write(self.shard(hash)));
        shard.void_load(hash, |load| load.key == *key);
        Self::update(&mut books, &mut shard, (hash, key), new, &mut gone);
        drop(shard);
        self.trim(&mut books, &mut gone);
    }

    /// Changes a part of the value, in the entry and in the result of a load under way. It is for a
    /// part that changes so often that no load would survive being voided. The entry gets no
    /// younger, and a load keeps only the latest change.
    pub fn amend(&self, key: &K, change: impl Fn(V) -> V + Send + Sync + 'static) {
        let (hash, mut gone) = (self.hash(key), Gone::new());
        let (mut books, mut shard) = (lock(&self.books.0), write(self.shard(hash)));
        if let Some(entry) = shard.entry(hash, key) {
            let value = change(entry.stored.value.clone());
            let bytes = (self.weigher)(key, &value) as u64;
            let new = (Stored { value, ..entry.stored }, bytes);
            Self::update(&mut books, &mut shard, (hash, key), new, &mut gone);
        }
        if let Some(load) = shard.loads.find_mut(hash, |load| load.key == *key) {
            load.amendment = Some(Box::new(change));
        }
        drop(shard);
        self.trim(&mut books, &mut gone);
    }

    /// A value that was current at this time, with its deadlines and its bytes.
    pub(crate) fn stamp(
        &self,
        key: &K,
        value: V,
        policy: CachePolicy,
        at_ms: u64,
    ) -> (Stored<V>, u64) {
        let (bytes, random) = ((self.weigher)(key, &value) as u64, fastrand::u32(..));
        let fresh_until =
            self.instant(at_ms.saturating_add(policy.jitter(policy.fresh_ms, random)));
        (Stored { value, lifetime: policy.lifetime(at_ms, random), fresh_until }, bytes)
    }

    /// Gives the value back if the key has no entry. One that could never fit takes the entry with it.
    pub(crate) fn update(
        books: &mut Books<K>,
        shard: &mut Shard<K, V>,
        (hash, key): (u64, &K),
        (stored, bytes): (Stored<V>, u64),
        gone: &mut Gone<V>,
    ) -> Option<(Stored<V>, u64)> {
        let Ok(mut entry) = shard.entries.find_entry(hash, |entry| entry.key == *key) else {
            return Some((stored, bytes));
        };
        gone.push(std::mem::replace(&mut entry.get_mut().stored, stored).value);
        if !books.policy.resize(entry.get().slot, bytes) {
            gone.push(books.remove(entry.remove().0, shard.period));
        }
        None
    }

    /// Evicts until the limits hold. No shard may be locked.
    pub(crate) fn trim(&self, Books { policy, hashes, hot }: &mut Books<K>, gone: &mut Gone<V>) {
        const HELD: &str = "each slot has an entry";
        while let Some(slot) = policy.evict(|slot| {
            let hash = hashes[slot as usize];
            let shard = read(self.shard(hash));
            let hits = shard.entries.find(hash, |it| it.slot == slot).expect(HELD).take_hits();
            if let Some(hot) = hot.as_mut().filter(|_| hits > 0) {
                hot.counts.add(hash, hits, shard.period);
            }
            hits.try_into().unwrap_or(u32::MAX)
        }) {
            let hash = hashes[slot as usize];
            let mut shard = write(self.shard(hash));
            let entry = shard.take_entry(hash, |entry| entry.slot == slot).expect(HELD);
            if let Some(hot) = hot
                && hot.counts.add(hash, entry.take_hits(), shard.period)
            {
                hot.remember(hash, entry.key);
            }
            gone.push(entry.stored.value);
        }
    }
}
