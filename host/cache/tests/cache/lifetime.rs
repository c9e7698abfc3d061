//! An entry's life: fresh, refreshed ahead, stale, gone.

use std::sync::Arc;

use tokio::time::Instant;

use crate::*;

async fn holding_one(builder: Builder<u32, u32>) -> Cache {
    let cache = builder.build();
    assert_eq!(read(&cache, 1, 1).await, (1, Source::Load));
    cache
}

#[tokio::test(start_paused = true)]
async fn an_aging_value_is_served_while_one_load_refreshes_it() {
    let cache = holding_one(eager()).await;
    pass(799).await;
    assert_eq!((read(&cache, 1, 2).await, cache.stats().loads), ((1, Source::Cache), 1));
    pass(201).await;
    for _ in 0..100 {
        assert_eq!(slow_read(&cache, 1, 50, Ok(2)).await.unwrap(), Ok((1, Source::Cache)));
    }
    pass(60).await;
    assert_eq!((read(&cache, 1, 3).await, cache.stats().loads), ((2, Source::Cache), 2));
}

#[tokio::test(start_paused = true)]
async fn the_time_to_live_runs_from_the_start_of_the_load() {
    let cache = eager().time_to_live(ms(300)).refresh_after(Duration::MAX).build();
    slow_read(&cache, 1, 200, Ok(1)).await.unwrap().unwrap();
    pass(100).await;
    assert_eq!(read(&cache, 1, 2).await, (2, Source::Load));
}

#[tokio::test(start_paused = true)]
async fn an_old_value_stands_in_for_a_failed_load_for_a_while() {
    let cache = holding_one(eager().stale_if_error(ms(10_000))).await;
    pass(1_500).await;
    assert_eq!(slow_read(&cache, 1, 0, Err("down")).await.unwrap(), Ok((1, Source::Stale)));
    pass(10_000).await;
    let outcome = slow_read(&cache, 1, 0, Err("down")).await.unwrap();
    assert_eq!((outcome, cache.stats().stale), (Err(Error::Load(Arc::new("down"))), 1));
}

#[tokio::test(start_paused = true)]
async fn an_old_value_stands_in_for_a_slow_load_which_goes_on() {
    let cache = holding_one(eager().stale_if_slow(ms(100))).await;
    pass(1_500).await;
    let start = Instant::now();
    assert_eq!(slow_read(&cache, 1, 500, Ok(2)).await.unwrap(), Ok((1, Source::Stale)));
    assert_eq!(start.elapsed(), ms(100));
    pass(410).await;
    assert_eq!(read(&cache, 1, 3).await, (2, Source::Cache));
}

#[tokio::test(start_paused = true)]
async fn stale_values_can_be_switched_off() {
    let cache = holding_one(eager().stale_if_error(Duration::ZERO)).await;
    pass(1_500).await;
    assert!(slow_read(&cache, 1, 0, Err("down")).await.unwrap().is_err());
    assert_eq!(slow_read(&cache, 1, 5_000, Ok(2)).await.unwrap(), Ok((2, Source::Load)));
}

#[tokio::test(start_paused = true)]
async fn no_setting_is_too_small_or_too_large() {
    for (time, number) in [(Duration::ZERO, 0), (Duration::MAX, u64::MAX)] {
        let sizes = eager().max_entries(number).max_bytes(number, |_, _| 1).top_k(number as usize);
        let ages = sizes.time_to_live(time).refresh_after(time).stale_if_error(time);
        let cache = ages.stale_if_slow(time).load_timeout(time).half_life(time).build();
        read(&cache, 1, 1).await;
        pass(1_000_000_000).await;
        let expected = if number == 0 { (2, Source::Load) } else { (1, Source::Cache) };
        assert_eq!(read(&cache, 1, 2).await, expected);
        assert_eq!(cache.hot_keys().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn each_value_can_have_a_lifetime_of_its_own() {
    let cache = eager().expire_after(|_, &age_ms| ms(age_ms.into())).build();
    for (key, age_ms) in [(1, 30), (2, 30_000), (3, 0)] {
        read(&cache, key, age_ms).await;
    }
    assert_eq!(read(&cache, 3, 1).await, (1, Source::Load));
    pass(30).await;
    assert_eq!(read(&cache, 1, 2).await, (2, Source::Load));
    pass(15_000).await;
    assert_eq!((read(&cache, 2, 9).await, cache.stats().loads), ((30_000, Source::Cache), 5));
    pass(5_000).await;
    assert_eq!((read(&cache, 2, 9).await, cache.stats().loads), ((30_000, Source::Cache), 6));
}
