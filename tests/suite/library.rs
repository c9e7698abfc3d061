//! The example of `docs/reference/library.md`, as it is written there.

use std::error::Error;

use futures_util::future::try_join_all;
use thumbup_tests::RedisServer;

const PAGE: &str = include_str!("../../docs/reference/library.md");
const THIS_FILE: &str = include_str!("library.rs");

#[test]
fn the_example_below_is_the_manuals() {
    let example = PAGE.split("```").nth(1).unwrap().strip_prefix("rust\n").unwrap();
    assert!(example.lines().count() <= 10);
    assert!(THIS_FILE.replace("\n    ", "\n").contains(example));
}

#[tokio::test]
#[rustfmt::skip]
async fn the_example_shields_redis_and_sees_its_own_write() -> Result<(), Box<dyn Error>> {
    let server = RedisServer::start("").await;
    let url = server.url();
    server.run::<()>("SET title:42 Old").await;

    use redis::AsyncTypedCommands;
    use thumbup_cache::HotCache;

    let redis = redis::Client::open(url)?.get_multiplexed_async_connection().await?;
    let cache: HotCache<String, Option<String>> = HotCache::new(1_000);
    let load = |key: String| { let mut redis = redis.clone(); async move { redis.get(key).await } };

    let title = cache.get("title:42", load).await?; // from memory, after the first time
    redis.clone().set("title:42", "A new title").await?;
    cache.invalidate("title:42"); // no later read gets the old title

    assert_eq!(title.as_deref(), Some("Old"));
    let titles = try_join_all((0..1_000).map(|_| cache.get("title:42", load))).await?;
    assert!(titles.iter().all(|title| title.as_deref() == Some("A new title")));
    // One load for the example and one for the crowd, which a busy machine may have to refresh.
    let reads: u64 = server.info("keyspace_hits").await.parse()?;
    assert!((2..10).contains(&reads), "{reads} reads reached Redis");
    assert_eq!(cache.hot_keys()[0].0, "title:42");

    drop(server);
    assert_eq!(cache.get("title:42", load).await?.as_deref(), Some("A new title"));
    assert!(cache.get("title:43", load).await.is_err());
    Ok(())
}
