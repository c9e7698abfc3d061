//! The cache through its public API, on a paused clock.

mod admission;
mod invalidation;
mod lifetime;
mod loading;
mod many;

use std::time::Duration;

use thumbup_cache::{Builder, Error, HotCache, Source};
use tokio::task::JoinHandle;

type Cache = HotCache<u32, u32>;
type Answer = Result<(u32, Source), Error<&'static str>>;

/// Every key is in the hot list from its first read.
fn eager() -> Builder<u32, u32> {
    Cache::builder().min_count(1)
}

fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

/// Moves the paused clock, and lets every task run that is due on the way.
async fn pass(time_ms: u64) {
    tokio::time::sleep(ms(time_ms)).await;
}

/// A read whose loader would give `value` at once.
async fn read(cache: &Cache, key: u32, value: u32) -> (u32, Source) {
    slow_read(cache, key, 0, Ok(value)).await.unwrap().unwrap()
}

/// Starts a read whose loader would give `outcome` after `delay_ms`.
fn slow_read(
    cache: &Cache,
    key: u32,
    delay_ms: u64,
    outcome: Result<u32, &'static str>,
) -> JoinHandle<Answer> {
    let cache = cache.clone();
    let loader = move |_| async move {
        if delay_ms > 0 {
            pass(delay_ms).await;
        }
        outcome
    };
    tokio::spawn(async move { cache.get_with_source(&key, loader).await })
}
