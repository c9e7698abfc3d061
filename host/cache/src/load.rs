//! The loads that are under way.
//!
//! Each is registered while it runs. Readers of the same key wait for it instead of starting their own, and a
//! write finds it there and keeps it from storing what it read before the write.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use thumbup_core::CachePolicy;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::books::Gone;
use crate::error::Failure;
use crate::shard::{Load, LoadId, Outcome, Waiters};
use crate::sync::{lock, try_lock, write};
use crate::table::Table;

/// A reader's part in loading a key.
pub struct Turn<K, V> {
    /// Given to the one reader that must do the load.
    pub fill: Option<Fill<K, V>>,
    id: LoadId,
    outcome: watch::Receiver<Outcome<V>>,
}

/// The right to store one load's result. Dropping it gives up the load.
pub struct Fill<K, V> {
    table: Arc<Table<K, V>>,
    /// `None` once the load has ended.
    key: Option<K>,
    id: LoadId,
    started_ms: u64,
}

/// How a loaded value may be stored.
#[derive(Clone, Copy)]
pub struct Terms {
    /// Lets the key in, even if the table's hot list lacks it.
    pub hot: bool,
    /// The entry's lifetime, which runs from the start of the load.
    pub policy: CachePolicy,
}

/// Why a key is to be loaded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Miss,
    /// For a read that has been counted.
    Retry,
    /// Nobody waits for the value.
    Refresh,
    /// Even if the entry is fresh.
    Always,
}

pub(crate) enum Joined<K, V> {
    /// A load has stored it since the caller looked.
    Fresh(V),
    Begun(Fill<K, V>),
    Shared(Turn<K, V>),
    /// Another caller is refreshing it.
    Refreshing,
}

impl<K: Hash + Eq + Clone, V: Clone> Table<K, V> {
    /// Joins the key's load, or starts one.
    pub fn join(self: &Arc<Self>, key: K) -> Turn<K, V> {
        match self.join_for(Need::Always, self.hash(&key), &key, Instant::now()) {
            Joined::Begun(fill) => fill.into_turn(),
            Joined::Shared(turn) => turn,
            Joined::Fresh(_) | Joined::Refreshing => unreachable!("the load is always needed"),
        }
    }

    pub(crate) fn join_for(
        self: &Arc<Self>,
        need: Need,
        hash: u64,
        key: &K,
        now: Instant,
    ) -> Joined<K, V> {
        let (reads, shard) = (u32::from(need == Need::Miss), &mut *write(self.shard(hash)));
        shard.misses += u64::from(reads);
        if let Some(load) = shard.loads.find_mut(hash, |load| load.key == *key) {
            if need == Need::Refresh {
                return Joined::Refreshing;
            }
            load.reads = load.reads.saturating_add(reads);
            return Joined::Shared(Turn {
                fill: None,
                id: load.id,
                outcome: load.waiters.subscribe(),
            });
        }
        if let Some(entry) = shard.entry(hash, key)
            && need != Need::Always
            && now < entry.stored.fresh_until
        {
            entry.hits.fetch_add(reads.into(), Relaxed);
            return Joined::Fresh(entry.stored.value.clone());
        }
        let (id, own) = (LoadId { hash, serial: shard.loads_begun }, key.clone());
        let load = Load { key: key.clone(), id, reads, waiters: Waiters::NONE, amendment: None };
        shard.loads.insert_unique(hash, load, |load| load.id.hash);
        shard.loads_begun += 1;
        Joined::Begun(Fill {
            table: self.clone(),
            key: Some(own),
            id,
            started_ms: self.millis(now),
        })
    }

    /// Voids the load that `turn` waits for, so that the next reader starts another.
    pub fn abandon(&self, turn: &Turn<K, V>) {
        write(self.shard(turn.id.hash)).void_load(turn.id.hash, |load| load.id == turn.id);
    }
}

impl<K, V: Clone> Turn<K, V> {
    /// Waits for the load to end. The wait can be cancelled and taken up again.
    pub async fn outcome(&mut self) -> Result<V, Failure> {
        let outcome = self.outcome.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        outcome.unwrap_or_else(|| Err(Failure::aborted()))
    }
}

impl<K, V> Fill<K, V> {
    /// The key to load.
    pub fn key(&self) -> &K {
        self.key.as_ref().expect("a fill ends with its load")
    }

    /// Hands the failure to those who wait. The entry stays as it is.
    pub fn fail(mut self, failure: Failure) {
        self.give_up(failure);
    }

    pub(crate) fn into_turn(self) -> Turn<K, V> {
        let outcome = write(self.table.shard(self.id.hash)).load(self.id).waiters.subscribe();
        Turn { id: self.id, outcome, fill: Some(self) }
    }

    fn give_up(&mut self, failure: Failure) {
        let (table, hash) = (&self.table, self.id.hash);
        let (load, _) = write(table.shard(hash)).end_load(self.id);
        self.key = None;
        table.failed_loads.fetch_add(1, Relaxed);
        // In an outage every read ends here, and need not queue up to be counted.
        if let Some(mut books) = try_lock(&table.books.0) {
            books.count_without_value(hash, load.key, load.reads, self.started_ms);
        } else {
            table.dropped_samples.fetch_add(load.reads.into(), Relaxed);
        }
        load.waiters.answer(|| Err(failure));
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Fill<K, V> {
    /// Hands the value to those who wait, and returns it. It is also stored, if the load has not been voided,
    /// there are `terms`, and the key is hot or has an entry.
    pub fn finish(mut self, mut value: V, terms: Option<Terms>) -> V {
        let (table, hash, mut gone) = (&*self.table, self.id.hash, Gone::new());
        let stamp = |it: Terms| table.stamp(self.key(), value.clone(), it.policy, self.started_ms);
        let mut new = terms.map(stamp);

        let (mut books, mut shard) = (lock(&table.books.0), write(table.shard(hash)));
        let (load, is_current) = shard.end_load(self.id);
        let key = self.key.take().expect("a fill ends with its load");
        let is_listed = books.count_misses(hash, load.reads, self.started_ms);
        if let Some(change) = load.amendment {
            value = change(value);
            new.iter_mut().for_each(|(stored, _)| stored.value = value.clone());
        }
        let mut is_nameless = is_listed;
        if let Some(new) = new.take_if(|_| is_current) {
            if let Some(entry) = shard.entry(hash, &key) {
                books.policy.hit(entry.slot, load.reads);
            }
            match Table::update(&mut books, &mut shard, (hash, &key), new, &mut gone) {
                Some(new) if is_listed || terms.is_some_and(|terms| terms.hot) => {
                    let too_large = books.add(&mut shard, (hash, key), new, load.reads);
                    is_nameless &= too_large.is_some();
                    gone.extend(too_large);
                }
                cold => gone.extend(cold.map(|(stored, _)| stored.value)),
            }
        }
        drop(shard);
        if is_nameless {
            books.remember(hash, load.key);
        }
        table.trim(&mut books, &mut gone);
        drop(books);

        load.waiters.answer(|| Ok(value.clone()));
        value
    }

    /// For a key that the source lacks: drops its entry too, if the load has not been voided.
    pub(crate) fn finish_absent(mut self) {
        let (table, hash) = (&*self.table, self.id.hash);
        let (mut books, mut shard) = (lock(&table.books.0), write(table.shard(hash)));
        let (load, is_current) = shard.end_load(self.id);
        self.key = None;
        let entry = shard.take_entry(hash, |entry| is_current && entry.key == load.key);
        let _gone = entry.map(|entry| books.remove(entry, shard.period));
        books.count_without_value(hash, load.key, load.reads, self.started_ms);
        drop((books, shard));
        load.waiters.answer(|| Err(Failure::absent()));
    }
}

impl<K, V> Drop for Fill<K, V> {
    fn drop(&mut self) {
        if self.key.is_some() {
            self.give_up(Failure::aborted());
        }
    }
}
