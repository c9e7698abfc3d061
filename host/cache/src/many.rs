//! Many reads with one load.

use std::collections::HashMap;
use std::hash::Hash;

use tokio::time::Instant;

use crate::cache::HotCache;
use crate::error::Error;
use crate::load::{Fill, Joined, Need};
use crate::miss::Miss;
use crate::report::Source;
use crate::table::Found;

impl<K, V> HotCache<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// As [`get`](Self::get) for each key, with one call of `loader` for all that need a load and have none
    /// under way.
    ///
    /// `loader` gives pairs of key and value, in any order. A key that it leaves out has no value: it is left out
    /// of the result, loses its old value, and is asked for again next time.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let squares = thumbup_cache::HotCache::<u32, u32>::new(10);
    /// let load = |ids: Vec<u32>| async { std::io::Result::Ok(ids.into_iter().map(|n| (n, n * n))) };
    /// assert_eq!(squares.get_many([2, 3], load).await?[&3], 9);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If a load fails and one of its keys has no old value to give.
    ///
    /// # Panics
    /// If it has to load outside a Tokio runtime with timers.
    pub async fn get_many<F, I, E>(
        &self,
        keys: impl IntoIterator<Item = K>,
        mut loader: impl FnMut(Vec<K>) -> F,
    ) -> Result<HashMap<K, V>, Error<E>>
    where
        F: Future<Output = Result<I, E>> + Send + 'static,
        I: IntoIterator<Item = (K, V)>,
        E: Send + Sync + 'static,
    {
        let (table, at) = (&self.0.table, Instant::now());
        let (mut values, mut misses, mut fills) = (HashMap::new(), Vec::new(), Vec::new());
        for key in keys {
            let hash = table.hash(&key);
            match table.read(hash, &key, at) {
                Found::Fresh(value) => _ = values.insert(key, value),
                Found::Aging(value) => {
                    if let Joined::Begun(fill) = table.join_for(Need::Refresh, hash, &key, at) {
                        fills.push(fill);
                    }
                    values.insert(key, value);
                }
                Found::Missing { has_stale } => misses.push(Miss { key, hash, at, has_stale }),
            }
        }
        // An old value is not needed if its load ends while the others are waited for.
        misses.sort_by_key(|miss| miss.has_stale);

        let mut need = Need::Miss;
        while !misses.is_empty() || !fills.is_empty() {
            let (mut waits, now) = (Vec::new(), Instant::now());
            for miss in misses.drain(..) {
                let mut turn = match table.join_for(need, miss.hash, &miss.key, now) {
                    Joined::Begun(fill) => fill.into_turn(),
                    Joined::Shared(turn) => turn,
                    Joined::Fresh(value) => {
                        values.insert(miss.key, value);
                        continue;
                    }
                    Joined::Refreshing => unreachable!("a miss waits"),
                };
                fills.extend(turn.fill.take());
                waits.push((miss, turn));
            }
            if !fills.is_empty() {
                let load = loader(fills.iter().map(|fill| fill.key().clone()).collect());
                self.spawn_many(std::mem::take(&mut fills), load);
            }
            for (miss, turn) in waits {
                match self.0.wait(&miss, turn, Source::Load).await {
                    Ok((value, _)) => _ = values.insert(miss.key, value),
                    Err(failure) if failure.is_absent() => {}
                    Err(failure) => match failure.downcast() {
                        Some(error) => return Err(error),
                        None => misses.push(miss),
                    },
                }
            }
            need = Need::Retry;
        }
        Ok(values)
    }

    fn spawn_many<I: IntoIterator<Item = (K, V)>, E: Send + Sync + 'static>(
        &self,
        fills: Vec<Fill<K, V>>,
        load: impl Future<Output = Result<I, E>> + Send + 'static,
    ) {
        self.0.spawn(load, |shared, outcome| match outcome {
            Ok(pairs) => {
                let mut values: HashMap<K, V> = pairs.into_iter().collect();
                for fill in fills {
                    match values.remove(fill.key()) {
                        Some(value) => drop(shared.store(fill, value)),
                        None => fill.finish_absent(),
                    }
                }
            }
            Err(failure) => fills.into_iter().for_each(|fill| fill.fail(failure.clone())),
        });
    }
}
