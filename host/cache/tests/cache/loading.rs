//! One load for each key, whatever becomes of the load and its callers.

use std::sync::Arc;

use crate::*;

#[tokio::test(start_paused = true)]
async fn a_thousand_readers_share_one_load_and_make_the_key_hot() {
    let cache = Cache::new(10);
    let readers: Vec<_> = (0..1_000).map(|n| slow_read(&cache, 1, 50, Ok(n))).collect();
    for (n, reader) in readers.into_iter().enumerate() {
        let source = if n == 0 { Source::Load } else { Source::SharedLoad };
        assert_eq!(reader.await.unwrap(), Ok((0, source)));
    }
    assert_eq!(read(&cache, 1, 9).await, (0, Source::Cache));
    let stats = cache.stats();
    assert_eq!((stats.loads, stats.misses, stats.hits, stats.entries), (1, 1_000, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_load_outlives_the_caller_that_started_it() {
    let cache = eager().build();
    let (first, second) = (slow_read(&cache, 1, 50, Ok(1)), slow_read(&cache, 1, 50, Ok(2)));
    pass(10).await;
    first.abort();
    assert_eq!(second.await.unwrap(), Ok((1, Source::SharedLoad)));
    assert_eq!(cache.stats().loads, 1);
}

#[tokio::test(start_paused = true)]
async fn an_error_is_shared_and_not_stored() {
    let cache = eager().build();
    for reader in [slow_read(&cache, 1, 50, Err("down")), slow_read(&cache, 1, 50, Ok(2))] {
        assert_eq!(reader.await.unwrap(), Err(Error::Load(Arc::new("down"))));
    }
    assert_eq!(read(&cache, 1, 3).await, (3, Source::Load));
    assert_eq!((cache.stats().loads, cache.stats().failed_loads), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_panic_fails_its_own_load_and_no_later_one() {
    let cache = eager().build();
    let waiter = slow_read(&cache, 1, 0, Ok(2));
    let first = cache.get(&1, |_| async {
        pass(50).await;
        panic!("a bug in the loader")
    });
    assert_eq!(first.await, Err(Error::<()>::Aborted));
    assert_eq!(waiter.await.unwrap(), Err(Error::Aborted));
    assert_eq!((cache.stats().loads, cache.stats().failed_loads), (1, 1));
    assert_eq!(read(&cache, 1, 3).await, (3, Source::Load));
}

#[tokio::test(start_paused = true)]
async fn a_loader_that_ends_at_once_is_no_different() {
    let cache = eager().build();
    assert_eq!(cache.get(&1, |_| async { panic!("a bug") }).await, Err(Error::<()>::Aborted));
    assert_eq!(cache.get(&1, |_| async { Err(503) }).await, Err(Error::Load(Arc::new(503))));
    assert_eq!(read(&cache, 1, 3).await, (3, Source::Load));
    assert_eq!((cache.stats().loads, cache.stats().failed_loads), (3, 2));
}

#[tokio::test(start_paused = true)]
async fn a_panic_before_the_loader_has_a_future_frees_the_key() {
    let (cache, loader) =
        (eager().build(), |_| -> std::future::Ready<Result<u32, ()>> { panic!() });
    let clone = cache.clone();
    assert!(tokio::spawn(async move { clone.get(&1, loader).await }).await.unwrap_err().is_panic());
    assert_eq!(read(&cache, 1, 3).await, (3, Source::Load));
}

#[tokio::test(start_paused = true)]
async fn a_load_that_hangs_is_cancelled_and_frees_the_key() {
    let cache = eager().load_timeout(ms(2_000)).build();
    let error = slow_read(&cache, 1, 1_000_000, Ok(1)).await.unwrap().unwrap_err();
    assert_eq!(error, Error::TimedOut(ms(2_000)));
    assert_eq!(error.to_string(), "the cache's loader took more than 2s");
    assert_eq!(read(&cache, 1, 3).await, (3, Source::Load));
}

#[tokio::test(start_paused = true)]
async fn a_caller_with_another_type_of_error_tries_for_itself() {
    let cache = eager().build();
    let first = slow_read(&cache, 1, 50, Err("down"));
    pass(10).await;
    assert_eq!(cache.get(&1, |_| async { Err(503) }).await, Err(Error::Load(Arc::new(503))));
    assert_eq!(first.await.unwrap(), Err(Error::Load(Arc::new("down"))));
}

#[test]
fn a_cache_outlives_the_runtime_of_a_load() {
    let runtime = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap()
    };
    let cache = eager().build();
    runtime().block_on(async {
        slow_read(&cache, 1, 5_000, Ok(1));
        pass(10).await;
    });
    assert_eq!(runtime().block_on(read(&cache, 1, 2)), (2, Source::Load));
}

#[tokio::test]
async fn a_borrowed_key_and_a_boxed_error_work_in_a_spawned_task() {
    type Boxed = Box<dyn std::error::Error + Send + Sync>;
    let cache = HotCache::<String, u32>::new(10);
    let task = tokio::spawn(async move {
        let parse = |text: String| async move { Ok::<_, Boxed>(text.parse()?) };
        Ok::<_, Boxed>(cache.get("12", parse).await? + cache.get("twelve", parse).await?)
    });
    assert_eq!(task.await.unwrap().unwrap_err().to_string(), "invalid digit found in string");
}
