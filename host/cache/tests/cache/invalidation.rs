//! No read that begins after an invalidation sees what came before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use crate::*;

const WAYS: [fn(&Cache); 2] = [|cache| cache.invalidate(&1), Cache::invalidate_all];
const KEYS: u32 = 3;

#[tokio::test(start_paused = true)]
async fn a_slow_load_is_neither_joined_nor_stored_after_an_invalidation() {
    for invalidate in WAYS {
        let cache = eager().build();
        let slow = slow_read(&cache, 1, 100, Ok(1));
        pass(10).await;
        invalidate(&cache);
        assert_eq!(read(&cache, 1, 2).await, (2, Source::Load));
        assert_eq!(slow.await.unwrap(), Ok((1, Source::Load)));
        assert_eq!(read(&cache, 1, 3).await, (2, Source::Cache));
    }
}

#[tokio::test(start_paused = true)]
async fn an_invalidated_value_is_not_served_as_stale() {
    for invalidate in WAYS {
        let cache = eager().build();
        read(&cache, 1, 1).await;
        pass(2_000).await;
        let waiting = slow_read(&cache, 1, 1_000, Err("down"));
        pass(10).await;
        invalidate(&cache);
        assert!(waiting.await.unwrap().is_err());
        assert_eq!(cache.stats().entries, 0);
    }
}

/// A source whose values are version numbers, and the latest that each reader is owed.
struct World {
    cache: Cache,
    versions: [AtomicU32; KEYS as usize],
    owed: [AtomicU32; KEYS as usize],
}

impl World {
    fn new(builder: Builder<u32, u32>) -> Arc<Self> {
        Arc::new(Self { cache: builder.build(), versions: <_>::default(), owed: <_>::default() })
    }

    /// Writes, reads and cancelled reads at random. `pause` stands for the time that things take.
    async fn act<P>(self: Arc<Self>, seed: u64, steps: usize, pause: fn(u64) -> P)
    where
        P: Future<Output = ()> + Send + 'static,
    {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..steps {
            pause(random.u64(..40)).await;
            let key = random.u32(..KEYS);
            let (version, owed) = (&self.versions[key as usize], &self.owed[key as usize]);
            if random.u8(..6) == 0 {
                let written = version.fetch_add(1, SeqCst) + 1;
                match random.u8(..4) {
                    0 => self.cache.invalidate_all(),
                    _ => self.cache.invalidate(&key),
                }
                owed.fetch_max(written, SeqCst);
                continue;
            }
            let (world, delay, fails) = (self.clone(), random.u64(..150), random.u8(..5) == 0);
            let least = owed.load(SeqCst);
            let read = self.cache.get(&key, move |key| async move {
                let version = world.versions[key as usize].load(SeqCst);
                pause(delay).await;
                if fails { Err("down") } else { Ok(version) }
            });
            tokio::select! {
                biased;
                Ok(seen) = read => assert!(seen >= least, "seed {seed}: saw {seen} after {least}"),
                () = pause(random.u64(..300)) => {}
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_order_of_loads_and_invalidations_shows_an_overwritten_value() {
    let (mut hits, mut stale) = (0, 0);
    for seed in 0..100 {
        let builder = Cache::builder().min_count(1 + seed % 3).max_entries(2 + seed % 2);
        let builder = if seed % 5 < 2 { builder.hot_only() } else { builder };
        let world = World::new(builder.time_to_live(ms(120)).stale_if_slow(ms(50)));
        let actors =
            (0..6).map(|actor| tokio::spawn(world.clone().act(seed * 6 + actor, 60, pass)));
        for actor in actors.collect::<Vec<_>>() {
            actor.await.unwrap();
        }
        (hits, stale) = (hits + world.cache.stats().hits, stale + world.cache.stats().stale);
    }
    assert!(hits > 500 && stale > 500, "{hits} hits and {stale} stale values prove little");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn nor_does_a_race_of_threads() {
    async fn spin(turns: u64) {
        for _ in 0..turns / 30 {
            tokio::task::yield_now().await;
        }
    }
    let world = World::new(eager());
    let actors = (0..8).map(|seed| tokio::spawn(world.clone().act(seed, 5_000, spin)));
    for actor in actors.collect::<Vec<_>>() {
        actor.await.unwrap();
    }
    assert!(world.cache.stats().hits > 0);
}
