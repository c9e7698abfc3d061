//! Many keys with one load.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::*;

type Calls = Arc<Mutex<Vec<Vec<u32>>>>;

/// The source has `base + key` for each key below 100, backwards. Also gives the keys of each call.
async fn read_many(
    cache: &Cache,
    keys: &[u32],
    delay_ms: u64,
    base: Result<u32, &'static str>,
) -> (Result<Vec<(u32, u32)>, Error<&'static str>>, Vec<Vec<u32>>) {
    let calls = Calls::default();
    let loader = |keys: Vec<u32>| {
        calls.lock().unwrap().push(keys.clone());
        async move {
            pass(delay_ms).await;
            base.map(|base| {
                keys.into_iter().rev().filter(|&it| it < 100).map(move |it| (it, base + it))
            })
        }
    };
    let sorted = |values: HashMap<u32, u32>| {
        let mut pairs = Vec::from_iter(values);
        pairs.sort_unstable();
        pairs
    };
    let values = cache.get_many(keys.iter().copied(), loader).await.map(sorted);
    (values, calls.lock().unwrap().clone())
}

#[tokio::test(start_paused = true)]
async fn one_load_takes_the_keys_that_neither_memory_nor_another_load_has() {
    let cache = Cache::new(10);
    read(&cache, 1, 1).await;
    let other = slow_read(&cache, 2, 50, Ok(2));
    pass(1).await;
    let (values, calls) = read_many(&cache, &[1, 2, 3, 4, 3, 100], 10, Ok(10)).await;
    assert_eq!(values.unwrap(), [(1, 1), (2, 2), (3, 13), (4, 14)]);
    assert_eq!((calls, other.await.unwrap()), (vec![vec![3, 4, 100]], Ok((2, Source::Load))));
    assert_eq!(read_many(&cache, &[3, 4], 0, Ok(20)).await, (Ok(vec![(3, 13), (4, 14)]), vec![]));
    assert_eq!(read_many(&cache, &[], 0, Ok(20)).await, (Ok(vec![]), vec![]));
    assert_eq!(cache.stats().failed_loads, 0);
}

#[tokio::test(start_paused = true)]
async fn aging_values_are_refreshed_together_and_nobody_waits_for_that() {
    let cache = Cache::new(10);
    read_many(&cache, &[1, 2], 0, Ok(10)).await.0.unwrap();
    pass(1_100).await;
    let old = Ok(vec![(1, 11), (2, 12)]);
    assert_eq!(read_many(&cache, &[1, 2], 50, Ok(20)).await, (old.clone(), vec![vec![1, 2]]));
    assert_eq!(read_many(&cache, &[1, 2], 50, Ok(30)).await, (old, vec![]));
    pass(60).await;
    assert_eq!(read(&cache, 2, 0).await, (22, Source::Cache));
}

#[tokio::test(start_paused = true)]
async fn old_values_stand_in_only_if_every_key_has_one() {
    let cache = Cache::new(10);
    read_many(&cache, &[1, 2], 0, Ok(10)).await.0.unwrap();
    pass(2_000).await;
    let old = Ok(vec![(1, 11), (2, 12)]);
    assert_eq!(read_many(&cache, &[1, 2], 0, Err("down")).await.0, old);
    assert_eq!(read_many(&cache, &[1, 3], 0, Err("down")).await.0, Err(Error::Load("down".into())));
    let start = tokio::time::Instant::now();
    assert_eq!(read_many(&cache, &[1, 2], 1_000, Ok(20)).await.0, old);
    assert_eq!(start.elapsed(), ms(400));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_the_source_has_lost_is_not_served_again() {
    let cache = Cache::new(10);
    read(&cache, 100, 1).await;
    pass(2_000).await;
    let (many, single) = tokio::join!(read_many(&cache, &[100], 50, Ok(0)), async {
        slow_read(&cache, 100, 0, Err("no such row")).await.unwrap()
    });
    assert_eq!((many.0, single), (Ok(vec![]), Err(Error::Load("no such row".into()))));
}

#[tokio::test(start_paused = true)]
async fn an_invalidation_voids_only_its_own_key_of_a_slow_load() {
    let cache = Cache::new(10);
    let invalidate = async {
        pass(10).await;
        cache.invalidate(&1);
    };
    let ((values, _), ()) = tokio::join!(read_many(&cache, &[1, 2], 50, Ok(10)), invalidate);
    assert_eq!(values.unwrap(), [(1, 11), (2, 12)]);
    assert_eq!(read_many(&cache, &[1, 2], 0, Ok(20)).await.0.unwrap(), [(1, 21), (2, 12)]);
}
