//! What one caller's requests may cost the others.

use std::time::Duration;

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use serde_json::json;
use thumbup_tests::{Database, Host, Kind, Reply, Stack, eventually};

const WAITING: &str = "SELECT COUNT(*) FROM information_schema.processlist \
                       WHERE info LIKE 'SELECT id FROM blog WHERE id BETWEEN%'";

/// Asks for a page that needs a query of its own, and leaves before the reply.
async fn hang_up(host: &Host, cursor: i64) {
    let page = host.anonymous("GET", &format!("/v1/posts?limit=1&cursor={cursor}"));
    assert_ne!(Reply::of(page.timeout(Duration::from_millis(50))).await.status, 200);
}

#[tokio::test]
async fn hang_ups_neither_free_permits_nor_open_the_breaker() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let (host, link, _redis) = stack.proxied_host(&["--max-loads=4", "--warm-posts=0"]).await;
    host.create_posts(1..=20).await;
    link.delay(Duration::from_millis(100));
    for post in 1..=5 {
        for cursor in 1..=3 {
            hang_up(&host, cursor).await;
        }
        assert_eq!(host.read(post).await.status, 200);
    }
    link.heal();

    let mut locker = stack.database.server().connect("thumbup").await;
    locker.query_drop("LOCK TABLES blog WRITE").await.unwrap();
    for _ in 0..5 {
        join_all((1..=3).map(|cursor| hang_up(&host, cursor))).await;
        assert!(stack.database.number(WAITING).await <= 3);
    }
}

#[tokio::test]
async fn a_statement_that_times_out_is_stopped_on_the_server() {
    let stack = Stack::start(Kind::Mysql).await;
    let host = stack.host_with(&["--dev-login"]).await;
    // Unlike a wait for a lock, work goes on when its connection closes.
    let digits = (0..10).map(|digit| format!("SELECT {digit} AS d")).collect::<Vec<_>>();
    let digits = digits.join(" UNION ALL ");
    let tables = (0..12).map(|n| format!("({digits}) t{n}")).collect::<Vec<_>>().join(", ");
    let sum = (0..12).map(|n| format!("t{n}.d")).collect::<Vec<_>>().join(" + ");
    stack.database.query("DROP TABLE `user`").await;
    let slow =
        format!("CREATE VIEW `user` AS SELECT 7 AS id, MAX({sum}) AS username FROM {tables}");
    stack.database.query(&slow).await;

    let running =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'SELECT username%'";
    let (reply, ()) = tokio::join!(
        host.as_user(7, "GET", "/api/user/get/login"),
        eventually("it runs", async || stack.database.number(running).await > 0)
    );
    assert_eq!(reply.status, 503);
    eventually("it has stopped", async || stack.database.number(running).await == 0).await;
}

/// Rows and index entries that the server has read.
async fn reads(database: &Database) -> i64 {
    let counters = database.query("SHOW GLOBAL STATUS LIKE 'Handler_read_%'").await;
    let pushed_down = database.query("SHOW GLOBAL STATUS LIKE 'Handler_icp_attempts'").await;
    counters.iter().chain(&pushed_down).map(|row| row[1].parse::<i64>().unwrap()).sum()
}

#[tokio::test]
async fn a_page_costs_the_same_however_long_its_list() {
    let stack = Stack::start(Kind::Mysql).await;
    let host = stack.host_with(&["--warm-posts=0"]).await;
    host.create_posts([1]).await;
    // An import gives many likes one time, and live traffic each its own.
    for chunk in 0..8 {
        let rows = (1..=5_000).map(|n| chunk * 5_000 + n).flat_map(|n| {
            let time = format!("FROM_UNIXTIME({})", 1_700_000_000 + n.max(20_000));
            [format!("(7, {}, {time})", 100 + n), format!("({}, 1, {time})", 100 + n)]
        });
        let rows = rows.collect::<Vec<_>>().join(",");
        let insert = format!("INSERT INTO thumb (userId, blogId, createTime) VALUES {rows}");
        stack.database.query(&insert).await;
    }
    for path in ["/v1/me/likes", "/v1/posts/1/likers"] {
        // Row ids are cursors too.
        for start in ["", "60000", "20000", "500"] {
            let (before, mut cursor) = (reads(&stack.database).await, start.to_owned());
            for _ in 0..2 {
                let page = host.as_user(7, "GET", &format!("{path}?cursor={cursor}")).await.ok();
                cursor = page["next_cursor"].as_str().unwrap().into();
            }
            let read = reads(&stack.database).await - before;
            assert!(read < 3_000, "{path} from {start:?} read {read} rows");
        }
    }
}

#[tokio::test]
async fn a_feed_answers_for_the_posts_that_it_knows() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    host.create_posts(1..=10).await;
    let mut unchecked_feeds = 0;
    for round in 1..=20 {
        let unknown: Vec<_> = (0..50).map(|n| (round * 1_000 + n).to_string()).collect();
        let path = format!("/v1/likes?posts=1,2,3,4,5,{},6,7,8,9,10", unknown.join(","));
        let reply = Reply::of(host.anonymous("GET", &path)).await;
        assert_eq!(reply.ok()["items"].as_array().unwrap().len(), 10);
        let unchecked = reply.json()["unchecked"].as_array().cloned().unwrap_or_default();
        assert!(unchecked.iter().all(|id| unknown.iter().any(|it| id == it)));
        assert_eq!(reply.tier() == "stale", !unchecked.is_empty());
        unchecked_feeds += usize::from(!unchecked.is_empty());
    }
    assert!(unchecked_feeds > 10);
}

#[tokio::test]
async fn without_the_database_a_feed_has_what_is_cached() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let host = stack.host_with(&["--warm-posts=0"]).await;
    host.create_posts([1, 2]).await;
    host.read(1).await.ok();
    stack.database.server().process.kill();
    let feed = host.call("GET", "/v1/likes?posts=1,2").await;
    assert_eq!(
        feed.ok(),
        json!({"items": [{"post_id": "1", "like_count": 0}], "unchecked": ["2"]})
    );
    assert_eq!(feed.tier(), "stale");
    assert_eq!(host.call("GET", "/v1/likes?posts=2").await.status, 503);
}
