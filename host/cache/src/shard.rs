//! The entries and loads of the keys that share a lock.

use std::borrow::Borrow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use hashbrown::HashTable;
use thumbup_core::Lifetime;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::error::Failure;

pub(crate) type Outcome<V> = Option<Result<V, Failure>>;
type Amendment<V> = Box<dyn Fn(V) -> V + Send + Sync>;

pub(crate) struct Entry<K, V> {
    pub(crate) key: K,
    pub(crate) hash: u64,
    /// What the policy knows it by.
    pub(crate) slot: u32,
    /// Those that the policy and the hot list have yet to hear of.
    pub(crate) hits: AtomicU64,
    pub(crate) stored: Stored<V>,
}

pub(crate) struct Stored<V> {
    pub(crate) value: V,
    pub(crate) lifetime: Lifetime,
    /// The first deadline of `lifetime`, which spares a hit all arithmetic.
    pub(crate) fresh_until: Instant,
}

pub(crate) struct Load<K, V> {
    pub(crate) key: K,
    pub(crate) id: LoadId,
    /// The reads that have missed and wait for it.
    pub(crate) reads: u32,
    pub(crate) waiters: Waiters<V>,
    pub(crate) amendment: Option<Amendment<V>>,
}

/// The readers who wait for a load. Their channel is made when the first one has to wait.
pub(crate) struct Waiters<V>(Option<watch::Sender<Outcome<V>>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LoadId {
    pub(crate) hash: u64,
    pub(crate) serial: u64,
}

pub(crate) struct Shard<K, V> {
    pub(crate) entries: HashTable<Entry<K, V>>,
    /// The half-life in which all the entries' `hits` were made, and its end.
    pub(crate) period_end: Instant,
    pub(crate) period: u64,
    pub(crate) misses: u64,
    pub(crate) loads_begun: u64,
    /// At most one for each key. Only these are joined, and only these may store their values.
    pub(crate) loads: HashTable<Load<K, V>>,
    /// Those that a write has overtaken. They still answer their readers.
    voided: HashMap<LoadId, Load<K, V>>,
}

impl<K, V> Entry<K, V> {
    pub(crate) fn take_hits(&self) -> u64 {
        if self.hits.load(Relaxed) == 0 { 0 } else { self.hits.swap(0, Relaxed) }
    }
}

impl<V> Waiters<V> {
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn subscribe(&mut self) -> watch::Receiver<Outcome<V>> {
        self.0.get_or_insert_default().subscribe()
    }

    /// Calls `result` only if someone has waited, since it may clone a value.
    pub(crate) fn answer(self, result: impl FnOnce() -> Result<V, Failure>) {
        if let Some(channel) = self.0 {
            channel.send_replace(Some(result()));
        }
    }
}

impl<K, V> Shard<K, V> {
    pub(crate) fn new(period_end: Instant) -> Self {
        let (entries, loads, voided) = Default::default();
        Self { entries, period_end, period: 0, misses: 0, loads_begun: 0, loads, voided }
    }

    #[inline]
    pub(crate) fn entry<Q: Eq + ?Sized>(&self, hash: u64, key: &Q) -> Option<&Entry<K, V>>
    where
        K: Borrow<Q>,
    {
        self.entries.find(hash, |entry| entry.key.borrow() == key)
    }

    pub(crate) fn take_entry(
        &mut self,
        hash: u64,
        is_it: impl Fn(&Entry<K, V>) -> bool,
    ) -> Option<Entry<K, V>> {
        Some(self.entries.find_entry(hash, is_it).ok()?.remove().0)
    }

    /// Void or not.
    pub(crate) fn load(&mut self, id: LoadId) -> &mut Load<K, V> {
        let load = self.loads.find_mut(id.hash, |load| load.id == id);
        load.or_else(|| self.voided.get_mut(&id)).expect("a load stays until it ends")
    }

    /// Also says whether it may store its value.
    pub(crate) fn end_load(&mut self, id: LoadId) -> (Load<K, V>, bool) {
        match self.loads.find_entry(id.hash, |load| load.id == id) {
            Ok(load) => (load.remove().0, true),
            Err(_) => (self.voided.remove(&id).expect("a load stays until it ends"), false),
        }
    }

    pub(crate) fn void_load(&mut self, hash: u64, is_it: impl Fn(&Load<K, V>) -> bool) {
        if let Ok(load) = self.loads.find_entry(hash, is_it) {
            let (load, _) = load.remove();
            self.voided.insert(load.id, load);
        }
    }

    pub(crate) fn void_loads(&mut self) {
        self.voided.extend(self.loads.drain().map(|load| (load.id, load)));
    }
}
