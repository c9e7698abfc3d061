//! What is hot, and what fits.

use crate::*;

async fn read_often(cache: &Cache, key: u32, times: usize) {
    for _ in 0..times {
        read(cache, key, key).await;
    }
}

#[tokio::test(start_paused = true)]
async fn when_hot_only_a_scan_stores_nothing_and_evicts_nothing() {
    let cache = Cache::builder().hot_only().max_entries(2).min_count(5).build();
    read_often(&cache, 1, 20).await;
    read_often(&cache, 2, 10).await;
    for key in 100..5_000 {
        assert_eq!(read(&cache, key, 0).await.1, Source::Load);
    }
    assert_eq!(cache.hot_keys(), [(1, 20), (2, 10)]);
    assert_eq!(
        [read(&cache, 1, 0).await, read(&cache, 2, 0).await],
        [1, 2].map(|it| (it, Source::Cache))
    );
}

#[tokio::test(start_paused = true)]
async fn counts_fade_without_a_task_and_a_new_key_takes_over() {
    let cache = Cache::builder().hot_only().max_entries(1).build();
    read_often(&cache, 1, 100).await;
    read_often(&cache, 2, 10).await;
    assert_eq!(read(&cache, 2, 2).await.1, Source::Load);
    pass(40_000).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    assert_eq!(cache.hot_keys(), [(1, 25)]);
    pass(3_600_000).await;
    read_often(&cache, 2, 3).await;
    assert_eq!(read(&cache, 2, 2).await.1, Source::Cache);
    assert_eq!(cache.hot_keys(), [(2, 4)]);
}

#[tokio::test(start_paused = true)]
async fn hits_from_before_a_long_silence_do_not_count_after_it() {
    let cache = Cache::new(10);
    read_often(&cache, 1, 100).await;
    pass(3_600_000).await;
    assert_eq!(cache.hot_keys(), []);
}

#[tokio::test(start_paused = true)]
async fn the_hot_list_has_keys_that_cannot_be_loaded_and_keys_that_return_by_hits() {
    let cache = eager().top_k(1).build();
    for key in 1..=10 {
        read_often(&cache, key, key as usize).await;
    }
    read_often(&cache, 1, 50).await;
    assert_eq!(cache.hot_keys(), [(1, 51)]);
    for _ in 0..60 {
        slow_read(&cache, 99, 0, Err("down")).await.unwrap().unwrap_err();
    }
    assert_eq!(cache.hot_keys(), [(99, 60)]);
}

#[tokio::test(start_paused = true)]
async fn each_limit_holds_alone_and_with_the_other() {
    let by_bytes = || eager().max_bytes(10_000, |_, &bytes| bytes as usize);
    let cases = [
        (eager().max_entries(7).top_k(100), 1, 7),
        (by_bytes(), 1_000, 10),
        (by_bytes(), 0, 10_000 / 256),
        (by_bytes().max_entries(7).top_k(100), 1, 7),
        (by_bytes().max_entries(7).top_k(100), 3_000, 3),
    ];
    for (builder, bytes, entries) in cases {
        let cache = builder.build();
        for key in 0..50 {
            read(&cache, key, bytes).await;
        }
        assert_eq!(cache.stats().entries, entries, "values of {bytes} bytes");
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_outgrows_the_cache_leaves_alone() {
    let cache = eager().max_bytes(10_000, |_, &bytes| bytes as usize).build();
    for key in 0..5 {
        read(&cache, key, 1_000).await;
    }
    assert_eq!(cache.stats().entries, 5);
    pass(2_000).await;
    assert_eq!(read(&cache, 0, 20_000).await, (20_000, Source::Load));
    assert_eq!(cache.stats().entries, 4);
}

#[tokio::test(start_paused = true)]
async fn an_entry_with_hits_outlasts_those_without() {
    for builder in [eager(), eager().hot_only()] {
        let cache = builder.max_entries(3).top_k(100).build();
        for key in 0..20 {
            read(&cache, key, key).await;
            assert_eq!(read(&cache, 0, 9).await, (0, Source::Cache));
        }
        assert_eq!(read(&cache, 17, 0).await.1, Source::Load);
    }
}

#[tokio::test(start_paused = true)]
async fn a_scan_of_values_of_any_size_evicts_no_hot_key() {
    let cache = Cache::builder().max_bytes(100_000, |_, &bytes| bytes as usize).build();
    let mut random = fastrand::Rng::with_seed(1);
    for key in (0..50).cycle().take(500) {
        read(&cache, key, 1_000).await;
    }
    for key in 100..5_000 {
        read(&cache, key, 100_000 >> random.u32(..10)).await;
    }
    for key in 0..50 {
        assert_eq!(read(&cache, key, 0).await, (1_000, Source::Cache));
    }
}

#[tokio::test(start_paused = true)]
async fn the_hot_list_and_the_counters_tell_the_truth_through_evictions() {
    let cache = eager().max_entries(5).top_k(50).build();
    let (mut random, mut reads, mut hits) = (fastrand::Rng::with_seed(1), [0; 40], 0);
    for _ in 0..5_000 {
        let key = random.u32(..40).min(random.u32(..40));
        reads[key as usize] += 1;
        hits += u64::from(read(&cache, key, 0).await.1 == Source::Cache);
        if random.u8(..20) == 0 {
            cache.invalidate(&key);
        }
    }
    let mut listed = cache.hot_keys();
    listed.sort_unstable();
    assert_eq!(listed, Vec::from_iter((0..).zip(reads)));
    assert_eq!((cache.stats().hits, cache.stats().misses), (hits, 5_000 - hits));
}

#[tokio::test(start_paused = true)]
async fn large_counts_are_close_and_their_total_is_exact() {
    let cache = Cache::new(10);
    for key in (0..8).cycle().take(160_000) {
        cache.get(&key, |_| async { Ok::<_, ()>(0) }).await.unwrap();
    }
    let counts: Vec<_> = cache.hot_keys().into_iter().map(|(_, count)| count / 200).collect();
    assert!(counts.len() == 8 && counts.iter().all(|it| (99..=100).contains(it)), "{counts:?}");
    assert_eq!(cache.stats().hits, 160_000 - 8);
}

#[tokio::test(start_paused = true)]
async fn what_has_expired_makes_way_however_often_it_was_read() {
    for builder in [Cache::builder(), Cache::builder().hot_only()] {
        let cache = builder.build();
        for key in (0..1_000).cycle().take(20_000) {
            read(&cache, key, 0).await;
        }
        pass(86_400_000).await;
        for key in (2_000..3_000).cycle().take(5_000) {
            read(&cache, key, 0).await;
        }
        let hits = cache.stats().hits;
        for key in 2_000..3_000 {
            read(&cache, key, 0).await;
        }
        assert!(cache.stats().hits - hits > 950);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_only_hits_fades_like_any_other() {
    let cache = Cache::builder().time_to_live(Duration::MAX).build();
    for _ in 0..3 {
        read_often(&cache, 1, 100).await;
        pass(20_000).await;
    }
    assert_eq!(cache.hot_keys(), [(1, ((100 / 2 + 100) / 2 + 100) / 2)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_race_of_stores_and_evictions_leaves_an_entry_beyond_the_limit() {
    let cache = eager().max_entries(4).top_k(100).time_to_live(ms(1)).build();
    let churn = |seed| {
        let (cache, mut random) = (cache.clone(), fastrand::Rng::with_seed(seed));
        tokio::spawn(async move {
            for _ in 0..2_000 {
                match random.u8(..50) {
                    0 => cache.invalidate_all(),
                    1..5 => cache.invalidate(&random.u32(..12)),
                    _ => _ = read(&cache, random.u32(..12), 0).await,
                }
            }
        })
    };
    for task in [0, 1, 2, 3].map(churn) {
        task.await.unwrap();
    }
    for key in 20..40 {
        read(&cache, key, 0).await;
    }
    assert!(cache.stats().entries <= 4, "{:?}", cache.stats());
}
