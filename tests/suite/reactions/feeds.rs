use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_tests::{Kind, Reply, Stack, eventually};

use super::{batch, declare, expect_counts, expect_rows, feed_path, fleet, item};

on_every_stack!(
    a_feed_has_counts_mine_and_the_newest_in_order,
    a_target_can_be_hot_pinned_and_barred
);

async fn a_feed_has_counts_mine_and_the_newest_in_order(stack: Stack) {
    let hosts = fleet(&stack).await;
    let newest = async || {
        let feed = hosts[1].call("GET", "/v1/reactions/vote?id=none&id=a&recent=2").await.ok();
        assert_eq!(feed["items"][0]["recent"], json!([]));
        let recent = feed["items"][1]["recent"].as_array().unwrap().iter();
        recent.map(|it| format!("{} {}", it["user_id"], it["kind"]).replace('"', "")).join(", ")
    };
    for (user, kind, on, expected) in [
        ("ann", "up", true, "ann up"),
        ("bo", "down", true, "bo down, ann up"),
        ("cy", "up", true, "cy up, bo down"),
        ("cy", "up", false, "bo down, ann up"),
    ] {
        hosts[0].react(user, &format!("vote/a/{kind}"), on).await.ok();
        eventually(expected, async || newest().await == expected).await;
    }
    let a = json!({"type": "vote", "id": "a", "counts": {"up": 1, "down": 1}, "mine": ["down"]});
    let none = json!({"type": "vote", "id": "none", "counts": {"up": 0, "down": 0}, "mine": []});
    let feed = hosts[1].as_user("bo", "GET", &feed_path("vote", ["a", "none", "a"])).await.ok();
    assert_eq!(feed, json!({"items": [a, none, a]}));
    assert_eq!(hosts[1].call("GET", "/v1/reactions/vote").await.ok(), json!({"items": []}));

    hosts[0].create_posts([2]).await;
    hosts[0].like(7, 2).await;
    eventually("the like is listed", async || {
        let feed = hosts[1].call("GET", "/v1/reactions/post?id=1&id=2&recent=3").await.ok();
        feed["items"][0]["id"] == "2" && feed["items"][0]["recent"][0]["user_id"] == "7"
    })
    .await;
}

async fn a_target_can_be_hot_pinned_and_barred(stack: Stack) {
    let hosts = fleet(&stack).await;
    batch(&hosts[0], ["a b", "A b", "cold"].map(|id| item("vote", id, "up", "ann"))).await;
    let read = async |id: &str| {
        Reply::of(hosts[1].anonymous("GET", &format!("/v1/reactions/vote/{id}"))).await
    };
    expect_counts(&hosts[1], "vote/a%20b", json!({"up": 1, "down": 0})).await;
    eventually("it is in L1", async || read("a%20b").await.tier() == "l1").await;
    let hot = read("a%20b").await;
    assert!(hot.header("cache-control").starts_with("public"));
    let again = hosts[1]
        .anonymous("GET", "/v1/reactions/vote/a%20b")
        .header("if-none-match", hot.header("etag"));
    assert_eq!(Reply::of(again).await.status, 304);
    assert_eq!(read("none").await.header("cache-control"), "no-cache");
    let keys = hosts[1].call("GET", "/v1/hot?scope=host").await.ok();
    assert!(keys["keys"].as_array().unwrap().iter().any(|it| it["key"] == "vote:a%20b"));

    for (key, rule) in [("vote:a%2520b", "bar"), ("vote:A%2520b", "pin")] {
        hosts[0].call("PUT", &format!("/v1/hot/{key}/{rule}")).await.ok();
    }
    eventually("the bar holds", async || read("a%20b").await.tier() != "l1").await;
    eventually("the pin holds", async || read("A%20b").await.tier() == "l1").await;
    assert_ne!(read("a%20b").await.tier(), "l1");
}

/// Statements that name a target or a user, and so are not a host's own upkeep.
async fn lookups(stack: &Stack) -> i64 {
    let sql = "SELECT COUNT(*) FROM mysql.general_log WHERE command_type <> 'Prepare' \
               AND argument NOT LIKE '%general_log%' AND argument NOT LIKE '%1 = 0%' \
               AND (argument LIKE '%FROM thumbup_reaction%' OR argument LIKE '%counts FROM thumbup_target%')";
    stack.database.number(sql).await
}

#[tokio::test]
async fn a_cold_feed_makes_a_fixed_number_of_queries_and_a_warm_one_none() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let host = stack.host().await;
    declare(&host).await;
    let votes = (0..110)
        .step_by(2)
        .flat_map(|id| [item("vote", id, "up", id), item("vote", id, "down", "bo")]);
    batch(&host, votes).await;
    expect_rows(&stack, 110).await;
    drop(host);
    let () = stack.redis().run("FLUSHALL").await;
    let host = stack.host().await;
    host.wait_until_ready().await;
    let mut queries = Vec::new();
    for (user, ids) in [("100", 100..104), ("0", 0..100), ("0", 0..100)] {
        stack.database.start_counting().await;
        let feed =
            host.as_user(user, "GET", &format!("{}&recent=3", feed_path("vote", ids))).await.ok();
        let first = &feed["items"][0];
        assert_eq!(
            (&first["mine"], first["recent"].as_array().map(Vec::len)),
            (&json!(["up"]), Some(2))
        );
        queries.push(lookups(&stack).await);
    }
    assert_eq!(queries, [3, 3, 0]);
}

#[tokio::test]
async fn made_up_ids_store_nothing_refuse_nobody_and_seldom_reach_the_database() {
    const FEEDS: usize = 1_000;
    for kind in [Kind::Mysql, Kind::MysqlJournal] {
        let stack = Stack::start(kind).await;
        declare(&*stack.host().await).await;
        stack.database.query("INSERT INTO thumbup_target SELECT CONCAT('vote:real-', seq), -CAST(seq AS SIGNED), '1' FROM seq_1_to_99000").await;
        let host = stack.host_with(&["--user-rate=0"]).await;
        let made_up = async || host.call("GET", &feed_path("vote", [fastrand::u64(..)])).await;
        eventually("the filter is built", async || made_up().await.tier() == "l1").await;
        let keys = async || stack.redis().run::<usize>("DBSIZE").await;
        let keys_before = keys().await;
        stack.database.start_counting().await;
        assert_eq!(host.call("GET", "/v1/reactions/vote/real-99000").await.ok()["counts"]["up"], 1);
        let feeds = stream::iter(0..FEEDS).map(async |feed| {
            let path = feed_path("vote", (0..100).map(|n| format!("madeup{feed}x{n}")));
            let reply = match feed % 10 {
                0 => host.as_user("ann", "GET", &path).await,
                _ => Reply::of(host.anonymous("GET", &path)).await,
            };
            let is_zero = |it: &&Value| it["counts"] == json!({"up": 0, "down": 0});
            assert_eq!(reply.ok()["items"].as_array().unwrap().iter().filter(is_zero).count(), 100);
        });
        feeds.buffer_unordered(4).count().await;
        // Text reaches MySQL in hexadecimal.
        let start = hex::encode("vote:");
        let logged =
            format!("SELECT argument FROM mysql.general_log WHERE argument LIKE '%{start}%'");
        let logged = stack.database.query(&logged).await.concat().concat();
        let asked = logged.split('\'').filter(|part| part.starts_with(&start)).unique().count();
        // One of them is real.
        assert!((1..FEEDS * 100 / 500).contains(&asked), "{asked} ids reached the database");
        assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_target").await, 99_000);
        eventually("Redis has kept nothing", async || keys().await <= keys_before + 5).await;
    }
}

#[tokio::test]
async fn a_host_that_cannot_catch_up_does_not_answer_zero() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let other = stack.host().await;
    declare(&other).await;
    other.react("ann", "vote/hot/up", true).await.ok();
    let (host, database, _redis) = stack.proxied_host(&[]).await;
    expect_counts(&host, "vote/a", json!({"up": 0, "down": 0})).await;
    let is_hot = async || host.call("GET", "/v1/reactions/vote/hot").await.tier() == "l1";
    eventually("it is in L1", is_hot).await;
    database.cut();
    let refuses = async || host.call("GET", "/v1/reactions/vote/a").await.status == 503;
    eventually("the host stops answering zero", refuses).await;
    let feed = host.call("GET", "/v1/reactions/vote?id=hot&id=a&recent=3").await;
    let hot = json!({"type": "vote", "id": "hot", "counts": {"up": 1, "down": 0}});
    assert_eq!((feed.ok(), feed.tier()), (json!({"items": [hot], "unchecked": ["a"]}), "stale"));
    database.heal();
    other.react("ann", "vote/a/up", true).await.ok();
    eventually("it answers again", async || !refuses().await).await;
    expect_counts(&host, "vote/a", json!({"up": 1, "down": 0})).await;
}

#[tokio::test]
async fn readers_share_their_queries() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let (host, database, _redis) = stack.proxied_host(&[]).await;
    declare(&host).await;
    host.react("ann", "vote/a/up", true).await.ok();
    let loads = async || host.metric("thumbup_database_loads_total").await;
    database.delay(Duration::from_millis(50));
    let before = loads().await;
    let paths = (0..50).map(|id| format!("/v1/reactions/vote/made-up-{id}")).collect_vec();
    for reply in join_all(paths.iter().map(|path| host.as_user("ann", "GET", path))).await {
        assert_eq!(reply.ok()["mine"], json!([]));
    }
    assert!(loads().await - before < 25);

    let before = loads().await;
    for reply in join_all((0..100).map(|_| host.call("GET", "/v1/reactions/vote/a?recent=1"))).await
    {
        assert_eq!(reply.ok()["recent"][0]["user_id"], "ann");
    }
    assert!(loads().await - before < 15);
}
