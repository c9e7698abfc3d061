use serde_json::json;
use thumbup_core::TopK;
use thumbup_tests::{Host, Kind, Stack, eventually, replay};

on_every_stack!(only_a_hot_post_is_served_from_l1, skewed_traffic_is_detected_cached_and_counted);

async fn skewed_traffic_is_detected_cached_and_counted(stack: Stack) {
    let mut rng = fastrand::Rng::with_seed(1);
    let posts: Vec<_> = (0..3_000).map(|_| 200_f64.powf(rng.f64()) as i64).collect();
    replay(&stack, &posts).await;
}

async fn only_a_hot_post_is_served_from_l1(stack: Stack) {
    let host = Host::start(&stack.args(&["--hot-min-count=10"])).await;
    host.create_posts([1, 2]).await;
    assert_eq!(host.read(1).await.header("cache-status"), "thumbup; fwd=miss");
    let mut tiers = Vec::new();
    // The write was an access too.
    for _ in 3..=10 {
        tiers.push(host.read(1).await.tier().to_owned());
    }
    assert!(!tiers.contains(&"l1".into()), "{tiers:?}");
    assert_eq!(tiers.contains(&"l2".into()), stack.redis.is_some(), "{tiers:?}");
    let from_l1 = async || host.read(1).await.header("cache-status") == "thumbup; hit; detail=l1";
    eventually("the hot post is in L1", from_l1).await;

    host.put_post(1, json!({"title": "Edited"})).await.ok();
    assert_eq!(host.read(1).await.ok()["title"], "Edited");
    // A write alone does not put a post into L1.
    assert_eq!(host.read(2).await.tier(), "miss");

    let hot = host.call("GET", "/v1/hot").await.ok();
    assert_eq!(hot["keys"].as_array().unwrap().len(), 1);
    let key = &hot["keys"][0];
    assert_eq!(json!([key["key"], key["cached"], key["title"]]), json!(["post:1", true, "Edited"]));
    assert!(key["count"].as_u64().unwrap() >= 12);
}

#[tokio::test]
async fn a_fleet_shares_one_secret_seed() {
    let (ours, theirs) = (Stack::start(Kind::Sqlite).await, Stack::start(Kind::Sqlite).await);
    let mut detectors = Vec::new();
    for stack in [&ours, &ours, &theirs] {
        let host = stack.host().await;
        host.read(1).await;
        detectors.push(TopK::from_bytes(&host.call("GET", "/v1/hot/snapshot").await.body).unwrap());
    }
    let [mut first, second, stranger] = detectors.try_into().unwrap();
    first.merge(&second).unwrap();
    assert_eq!(first.estimate(b"post:1"), 2);
    assert_eq!(first.merge(&stranger), Err(thumbup_core::Error::Mismatch("seed")));
}

#[tokio::test]
async fn a_journal_write_whose_count_cannot_be_checked_is_marked_stale() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let host = stack.host().await;
    host.create_posts([1]).await;
    host.heat(1).await;
    assert_eq!(host.set_like(7, 1, true).await.ok()["like_count"], 1);
    let exact = host.set_like(7, 1, false).await;
    assert_eq!((&exact.ok()["like_count"], exact.header("cache-status")), (&json!(0), ""));

    stack.database.server().process.kill();
    let unsure = host.set_like(7, 1, true).await;
    assert_eq!((&unsure.ok()["changed"], unsure.tier()), (&json!(true), "stale"));
}

#[tokio::test]
async fn with_both_back_ends_down_a_hot_post_is_stale_and_a_cold_one_is_no_404() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let host = stack.host().await;
    host.create_posts([1, 2]).await;
    eventually("the post is in L1", async || host.read(1).await.tier() == "l1").await;

    stack.database.server().process.kill();
    stack.redis.as_mut().unwrap().process.kill();
    eventually("the post is stale", async || host.read(1).await.tier() == "stale").await;
    assert_eq!(host.read(1).await.ok()["id"], "1");
    for refused in
        [host.read(2).await, host.set_like(1, 1, true).await, host.call("GET", "/readyz").await]
    {
        assert_eq!((refused.status, refused.header("retry-after")), (503, "1"));
    }
    assert_eq!(host.call("GET", "/healthz").await.status, 200);

    stack.database.server().process.restart();
    stack.redis.as_mut().unwrap().restart().await;
    eventually("likes work again", async || host.set_like(1, 2, true).await.status == 200).await;
    stack.database.expect_rows(1).await;
}
