//! `/v1/trending`

use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_tests::{Client, Kind, Reply, Stack, eventually};

use super::{batch, fleet, item};

on_every_stack!(only_reactions_that_stand_are_ranked);

/// `query` starts with the type.
async fn expect_ranking(host: &Client, query: &str, ranking: &[(&str, i64)]) {
    let items =
        Value::from_iter(ranking.iter().map(|(id, count)| json!({"id": id, "count": count})));
    let path = format!("/v1/trending/{query}");
    let is_right = async || host.call("GET", &path).await.ok() == json!({"items": items});
    eventually(&format!("{query} gives {items}"), is_right).await;
}

async fn only_reactions_that_stand_are_ranked(stack: Stack) {
    let [first, second] = fleet(&stack).await;
    first.create_posts(1..=3).await;
    let set = |mut item: Value, on: bool| {
        item["on"] = on.into();
        item
    };
    batch(&first, (1..=40).map(|user| item("post", 1, "like", user))).await;
    batch(&first, [item("post", 1, "like", "ann")]).await;
    batch(&second, (1..=100).map(|user| set(item("post", 2, "like", user), false))).await;
    batch(&second, (1..=11).map(|turn| set(item("post", 3, "like", 7), turn % 2 == 1))).await;
    let votes =
        [("a/é", "up", 1..=5), ("b", "up", 1..=4), ("b", "down", 3..=6), ("c", "up", 1..=9)];
    for (id, kind, users) in votes {
        batch(&first, users.map(|user| item("vote", id, kind, user))).await;
    }
    expect_ranking(&second, "post", &[("1", 41), ("3", 1)]).await;
    expect_ranking(&second, "vote?window=30d&limit=2", &[("c", 9), ("b", 6)]).await;

    assert_eq!(first.call("DELETE", "/v1/reactions/vote/c").await.status, 204);
    expect_ranking(&first, "vote?window=10m&kind=up", &[("a/é", 5), ("b", 2)]).await;
    expect_ranking(&first, "vote?window=&kind=down&limit=", &[("b", 4)]).await;
    expect_ranking(&first, "emoji", &[]).await;
}

#[tokio::test]
async fn a_steady_target_that_no_summary_keeps_is_listed() {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    // The target 5000 has one like in each quarter of an hour, and 1,100 others have two.
    let mut rows = String::from("type,id,kind,user_id,reacted_at\n");
    for (name, quarter) in ["post", "page"].into_iter().cartesian_product(1..=4) {
        let crowd = (1..=1_100).map(|id| id + 1_100 * (quarter - 1)).cartesian_product(1..=2);
        for (id, user) in crowd.chain([(5_000, quarter)]) {
            // A post's likes by numbers and by names are in two tables.
            let user = if user == 1 { "ann".into() } else { user.to_string() };
            rows += &format!("{name},{id},like,{user},{}\n", now - 900 * quarter);
        }
    }
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, rows).unwrap();
    for kind in [Kind::Sqlite, Kind::Mysql, Kind::Postgres] {
        let stack = Stack::start(kind).await;
        drop(stack.host().await);
        stack.database.insert_posts(1..6_000).await;
        let import = stack.run("import", &["--declare", file.path().to_str().unwrap()]).await;
        assert!(import.status.success(), "{import:?}");
        let host = stack.host().await;
        for name in ["post", "page"] {
            expect_ranking(&host, &format!("{name}?window=24h&limit=1"), &[("5000", 4)]).await;
        }
    }
}

#[tokio::test]
async fn a_bad_question_names_its_fault_and_the_type_says_who_may_ask() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    host.declare("note", json!({"read": "user"})).await;
    for (query, status, cause) in [
        ("post?window=59s", 400, "1m to 30d"),
        ("post?window=31d", 400, "1m to 30d"),
        ("post?window=3600", 400, "as in 15m"),
        ("post?window=99999999999999999999h", 400, "1m to 30d"),
        ("post?limit=101", 400, "1 to 100"),
        ("post?since=1h", 400, "window, kind, limit"),
        ("post?kind=up", 404, "its kinds are like"),
        ("video", 404, "there is no type video"),
        ("note", 401, "needs a user"),
    ] {
        let reply = Reply::of(host.anonymous("GET", &format!("/v1/trending/{query}"))).await;
        assert!(
            reply.status == status && reply.text().contains(cause),
            "{query}: {}",
            reply.text()
        );
    }
    let private = host.as_user("ann", "GET", "/v1/trending/note?window=1h30m").await;
    assert_eq!((private.status, private.header("cache-control")), (200, "private, no-cache"));
}

#[tokio::test]
async fn many_readers_share_a_ranking_and_it_is_marked_once_it_is_old() {
    let stack = Stack::start(Kind::Mysql).await;
    let host = stack.host().await;
    host.create_posts([1]).await;
    host.like(7, 1).await;
    expect_ranking(&host, "post", &[("1", 1)]).await;
    stack.database.start_counting().await;
    futures_util::future::join_all((0..200).map(|_| expect_ranking(&host, "post", &[("1", 1)])))
        .await;
    assert!(stack.database.counted("SELECT logged FROM%").await < 10);

    let refuse =
        "CREATE TRIGGER no BEFORE UPDATE ON thumbup_trend FOR EACH ROW SIGNAL SQLSTATE '45000'";
    stack.database.query(refuse).await;
    assert!(host.like(8, 1).await);
    eventually("it is marked", async || {
        host.call("GET", "/v1/trending/post").await.tier() == "stale"
    })
    .await;
    stack.database.query("DROP TRIGGER no").await;
    eventually("it is fresh", async || {
        host.call("GET", "/v1/trending/post").await.tier() != "stale"
    })
    .await;
    expect_ranking(&host, "post", &[("1", 2)]).await;
}
