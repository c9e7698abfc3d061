//! `check`, `switch` and `adopt`.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use serde_json::json;
use thumbup_store::{Location, Store};
use thumbup_tests::{Host, Kind, RedisServer, Stack, eventually};

use crate::starting::{assert_refused, assert_says};

on_every_stack!(check_finds_and_mends_counts_on_every_page);

async fn check_finds_and_mends_counts_on_every_page(stack: Stack) {
    assert_refused(&stack.run("check", &[]).await, "no ");
    let host = stack.host().await;
    let posts: Vec<_> = (1..=1_200).map(|id| format!("({id}, 0, '')")).collect();
    stack
        .database
        .query(&format!("INSERT INTO blog (id, userId, content) VALUES {}", posts.join(",")))
        .await;
    join_all([1, 501, 502, 1_200].map(|post| host.like(7, post))).await;
    stack.database.expect_rows(4).await;
    assert_says(&stack.run("check", &[]).await, 0, &["Checked 1200 posts", "no drift"]);

    stack.database.query("UPDATE blog SET thumbCount = -3 WHERE id IN (501, 502, 1200)").await;
    stack.database.query("INSERT INTO thumb (userId, blogId) VALUES (8, 5000)").await;
    let found =
        ["post 501: count -3, but 1 rows", "post 1200:", "3 drifted", "1 likes are of posts"];
    assert_says(&stack.run("check", &[]).await, 1, &found);
    assert_eq!(stack.database.miscounted().await, 3);
    assert_says(&stack.run("check", &["--repair"]).await, 0, &["3 repaired"]);
    assert_says(&stack.run("check", &[]).await, 0, &["no drift"]);

    // A post that takes over the id of those likes starts with their count.
    assert_eq!(host.put_post(5_000, json!({})).await.ok()["like_count"], 1);
    stack.database.expect_rows(5).await;
}

#[tokio::test]
async fn check_finds_and_mends_what_redis_has_wrong() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let host = Host::start(&stack.args(&["--hot-min-count=1000"])).await;
    host.create_posts(1..=3).await;
    for (user, post) in [(1, 1), (2, 2), (3, 3)] {
        host.like(user, post).await;
    }
    stack.database.expect_rows(3).await;
    host.call("DELETE", "/v1/posts/3").await;
    stack.database.expect_rows(2).await;
    // The count that a flush leaves in Redis is brief, and one that a read loads is not.
    eventually("a lasting count is cached", async || {
        host.read(1).await.ok();
        stack.redis().ttl_ms("thumb:*:count:1").await > 5_000
    })
    .await;
    assert_eq!(host.read(1).await.ok()["like_count"], 1);

    // Another program moves a like, and keeps the counts right.
    stack.database.query("UPDATE thumb SET userId = 2 WHERE blogId = 1").await;
    stack.database.query("INSERT INTO thumb (userId, blogId) VALUES (9, 1)").await;
    stack.database.query("UPDATE blog SET thumbCount = 2 WHERE id = 1").await;
    let found = [
        "post 1: count 2, but Redis has \"1\"",
        "user 1: Redis has a like of post 1 that the database lacks",
        "user 2: the database has a like of post 1 that Redis lacks",
        "2 users in Redis: 3 drifted",
    ];
    assert_says(&stack.run("check", &[]).await, 1, &found);
    assert_says(&stack.run("check", &["--repair"]).await, 0, &["3 repaired"]);
    let post = host.read_as(2, 1).await.ok();
    assert_eq!(json!([post["like_count"], post["liked"]]), json!([2, true]));
    assert!(host.like(1, 1).await);
}

/// Likes as ever new users until the host refuses. Returns how many it acknowledged.
async fn like_until_refused(host: &Host, first_user: i64) -> i64 {
    let clients = (0..8).map(async |client| {
        let mut liked = 0;
        while host.set_like(first_user + 8 * liked + client, 1, true).await.status == 200 {
            liked += 1;
        }
        liked
    });
    join_all(clients).await.iter().sum()
}

#[tokio::test]
async fn switch_loses_no_like_on_any_way_between_modes_and_redises() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let second = RedisServer::start("").await;
    let to_second = format!("--redis={}", second.url());
    let from_first = format!("--from-redis={}", stack.redis().url());
    let from_second = format!("--from-redis={}", second.url());
    let mut host = stack.host().await;
    host.create_posts([1, 2]).await;
    assert_says(&stack.run("switch", &[]).await, 0, &["already records"]);
    assert_refused(&stack.run("switch", &[&to_second]).await, "--from-redis");

    let steps: [(&[&str], &[&str]); 5] = [
        (&["--ack=database"], &[]),
        (&[], &[]),
        (&[&to_second], &[&from_first]),
        (&["--redis=", "--ack=database"], &[&from_second]),
        (&[], &[]),
    ];
    let mut rows = 0;
    for (step, (to, from)) in (1..).zip(steps) {
        // Redis must not remember this user, or this title, from an earlier turn.
        assert!(host.set_like(1, 2, step % 2 == 1).await.ok()["changed"] == true);
        assert_eq!(
            host.read(2).await.ok()["title"],
            if step == 1 { "".into() } else { format!("{}", step - 1) }
        );
        host.put_post(2, json!({"title": step.to_string()})).await.ok();
        host.read(2).await.ok();

        let likes = async || host.metric("thumbup_likes_total").await;
        let before = likes().await;
        let switch = async {
            eventually("likes are flowing", async || likes().await > before + 50).await;
            stack.run("switch", &[to, from].concat()).await
        };
        let (liked, output) = tokio::join!(like_until_refused(&host, step * 1_000_000), switch);
        assert_says(&output, 0, &["now records"]);
        rows += liked;
        assert!(liked > 0);
        assert_eq!(stack.database.number("SELECT thumbCount FROM blog WHERE id = 1").await, rows);
        assert_eq!(host.put_post(2, json!({})).await.status, 503);
        assert_eq!(host.call("GET", "/readyz").await.status, 503);

        host = Host::start(&stack.args(to)).await;
        assert_eq!(host.read(1).await.ok()["like_count"], rows);
        assert_eq!(host.metric("thumbup_journal_recoveries_total").await, 0);
    }
    assert_eq!(stack.database.miscounted().await, 0);
}

#[tokio::test]
async fn switch_drains_a_journal_that_no_host_is_flushing_or_discards_it_if_told() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let mut host = stack.host().await;
    host.create_posts([1]).await;
    host.unlike(1, 1).await;
    eventually("the post is in L1", async || host.read(1).await.tier() == "l1").await;
    stack.database.server().process.kill();
    host.like(1, 1).await;
    host.process.kill();
    stack.database.server().process.restart();
    assert_eq!(stack.database.rows().await, 0);
    assert_says(&stack.run("switch", &["--ack=database"]).await, 0, &["Draining"]);
    assert_eq!(stack.database.rows().await, 1);

    assert_says(&stack.run("switch", &[]).await, 0, &["--ack journal"]);
    let from = format!("--from-redis={}", stack.redis.take().unwrap().url());
    assert_refused(&stack.run("switch", &[&from]).await, "Connection refused");
    assert_says(&stack.run("switch", &["--discard-journal"]).await, 0, &["without Redis"]);
    assert!(!stack.host().await.like(1, 1).await);
}

#[tokio::test]
async fn two_redises_of_one_name_are_told_apart() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let second = RedisServer::start("").await;
    let (name, to_second) = ("--redis-name=main", format!("--redis={}", second.url()));
    let from_first = format!("--from-redis={}", stack.redis().url());
    let old = Host::start(&stack.args(&[name])).await;
    old.create_posts([1]).await;
    old.like(1, 1).await;
    let beats = async || stack.database.number("SELECT beats FROM thumbup_pulse").await > 0;
    eventually("the host has a heartbeat", beats).await;

    let serve = ["--listen=127.0.0.1:0", name, &to_second];
    assert_refused(&stack.run("serve", &serve).await, "another Redis of the same name");
    let not_the_journal = "does not have the current journal";
    assert_refused(
        &stack.run("switch", &[name, &to_second, "--ack=database"]).await,
        not_the_journal,
    );
    assert_says(&stack.run("switch", &[name, &to_second, &from_first]).await, 0, &["now records"]);
    assert_eq!(old.set_like(2, 1, true).await.status, 503);

    let new = Host::start(&stack.args(&[name, &to_second])).await;
    assert!(!new.like(1, 1).await && new.like(2, 1).await);
    assert_refused(&stack.run("switch", &["--ack=database", &from_first]).await, not_the_journal);
    stack.database.expect_rows(2).await;
}

#[tokio::test]
async fn a_discarded_journal_never_comes_back() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let mut host = stack.host().await;
    host.create_posts([1]).await;
    let mut other_program = stack.database.server().connect("thumbup").await;
    other_program.query_drop("BEGIN; SELECT 1 FROM blog FOR UPDATE").await.unwrap();
    host.like(1, 1).await;
    host.process.freeze();

    // The frozen host's transaction ends before the switch can be recorded.
    let discard = async || stack.run("switch", &["--ack=database", "--discard-journal"]).await;
    eventually("it is switched", async || discard().await.status.success()).await;
    other_program.query_drop("ROLLBACK").await.unwrap();
    host.process.thaw();
    eventually("the old host refuses", async || host.set_like(1, 1, true).await.status == 503)
        .await;
    assert_says(&stack.run("switch", &[]).await, 0, &["--ack journal"]);
    let new = stack.host().await;
    assert!(new.like(2, 1).await);
    stack.database.expect_rows(1).await;
    assert_eq!(stack.database.query("SELECT userId FROM thumb").await, [["2"]]);
}

const JAVA_TABLES: [&str; 5] = [
    "CREATE TABLE user (id BIGINT AUTO_INCREMENT PRIMARY KEY, username VARCHAR(128) NOT NULL)",
    "CREATE TABLE blog (id BIGINT AUTO_INCREMENT PRIMARY KEY, userId BIGINT NOT NULL, \
     title VARCHAR(512), coverImg VARCHAR(1024), content TEXT NOT NULL, thumbCount INT NOT NULL DEFAULT 0, \
     createTime DATETIME NOT NULL DEFAULT NOW(), updateTime DATETIME NOT NULL DEFAULT NOW() ON UPDATE NOW())",
    "CREATE TABLE thumb (id BIGINT AUTO_INCREMENT PRIMARY KEY, userId BIGINT NOT NULL, \
     blogId BIGINT NOT NULL, createTime DATETIME NOT NULL DEFAULT NOW(), UNIQUE KEY u (userId, blogId))",
    "INSERT INTO blog (id, userId, content, thumbCount) VALUES (1, 1, 'a', -2), (2, 1, 'b', 9), (3, 1, 'c', 0)",
    "INSERT INTO thumb (userId, blogId) VALUES (1, 1), (5, 2), (1, 3)",
];

#[tokio::test]
async fn adopt_shows_its_plan_then_takes_over_once() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    assert_refused(&stack.run("adopt", &["--yes"]).await, "Java system's tables");
    for sql in JAVA_TABLES {
        stack.database.query(sql).await;
    }
    for command in [
        "HSET thumb:1 1 1 2 true 99 1",
        "HSET thumb:9007199254740993 1 1234567890123456789 \"2\" [\"java.lang.Long\",5] 3 false",
        "HSET thumb:temp:11:20:00 1:1 1 4:3 1",
        "SET thumb:6 not-a-hash",
    ] {
        stack.redis().run::<()>(command).await;
    }
    // More than a page of a scan, and of the rows.
    let many = "for user = 100, 2599 do redis.call('HSET', 'thumb:' .. user, 3, 1) end";
    stack.redis().try_args::<()>(&["EVAL", many, "0"]).await.unwrap();
    let rows: Vec<_> = (100..2_600).map(|user| format!("({user}, 3)")).collect();
    stack
        .database
        .query(&format!("INSERT INTO thumb (userId, blogId) VALUES {}", rows.join(",")))
        .await;

    let plan = [
        "add: user 1 likes post 2",
        "keep: user 5 likes post 2",
        "skip: user 1 likes post 99",
        "3 posts and 2502 users",
        "add 3 likes",
        "keep 2 likes",
        "skip 2 fields",
        "3 are wrong",
    ];
    let shown = stack.run("adopt", &[]).await;
    assert_says(&shown, 1, &plan);
    assert_says(&shown, 1, &["Nothing was changed"]);
    assert_eq!(
        (stack.database.query("SHOW TABLES").await.len(), stack.database.rows().await),
        (3, 2_503)
    );

    let wrong_number = format!("--from-redis={}/1", stack.redis().url());
    assert_refused(&stack.run("adopt", &["--yes", &wrong_number]).await, "no thumb:<user> hashes");

    // A run that stops half-way must be finished before a host may start. The tables are migrated
    // first, or the lock would stop it before it has begun.
    let store = Store::open(Location::url(&stack.database.url()), false, 1).await.unwrap();
    store.migrate().await.unwrap();
    let mut other_program = stack.database.server().connect("thumbup").await;
    other_program.query_drop("BEGIN; SELECT 1 FROM blog WHERE id = 3 FOR UPDATE").await.unwrap();
    assert_refused(&stack.run("adopt", &["--yes"]).await, "Lock wait");
    other_program.query_drop("ROLLBACK").await.unwrap();
    assert_refused(&stack.run("serve", &["--listen=127.0.0.1:0"]).await, "was interrupted");

    let done = stack.run("adopt", &["--yes"]).await;
    assert_says(&done, 0, &["keep 2 likes", "Adopted"]);
    assert_eq!(
        stack.database.query("SELECT thumbCount FROM blog ORDER BY id").await,
        [["2"], ["3"], ["2501"]]
    );

    let host = stack.host().await;
    assert_eq!(host.read_as(9_007_199_254_740_993, 2).await.ok()["liked"], true);
    assert!(host.unlike(1, 2).await);
    stack.database.expect_rows(2_505).await;
    assert_says(&stack.run("adopt", &["--yes"]).await, 0, &["adopted already"]);
    assert_says(&stack.run("check", &[]).await, 0, &["no drift"]);
    assert_eq!(stack.database.rows().await, 2_505);
}
