//! Faults that need an exact order of events.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use serde_json::json;
use thumbup_tests::{Host, Kind, Proxy, Stack, Trap, eventually};

async fn through_proxy(stack: &mut Stack) -> (Host, Proxy) {
    let link = Proxy::start(stack.database.server().port).await;
    let url = format!("--database=mysql://root@127.0.0.1:{}/thumbup", link.port);
    (Host::start(&stack.args(&[&url])).await, link)
}

#[tokio::test]
async fn sigterm_flushes_the_journal() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let (mut host, link) = through_proxy(&mut stack).await;
    host.create_posts([1]).await;
    link.set_trap("INSERT INTO thumb ", Trap::Hold);
    host.like(1, 1).await;
    link.sprung().await;
    join_all((2..=200).map(|user| host.like(user, 1))).await;
    assert_eq!(stack.database.rows().await, 0);
    link.heal();
    assert!(host.process.terminate().await.success());
    assert_eq!((stack.database.rows().await, stack.database.miscounted().await), (200, 0));
}

#[tokio::test]
async fn sigterm_gives_up_on_a_dead_database_and_the_next_host_flushes() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let (mut host, link) = through_proxy(&mut stack).await;
    host.create_posts([1]).await;
    link.set_trap("INSERT INTO thumb ", Trap::Hold);
    host.like(1, 1).await;
    link.sprung().await;
    link.delay(std::time::Duration::from_secs(600));
    assert_eq!(host.process.terminate().await.code(), Some(2));
    assert!(host.process.log().contains("stopped without a last flush"));
    drop(link);
    let _next = stack.host().await;
    stack.database.expect_rows(1).await;
}

#[tokio::test]
async fn an_edit_reaches_the_fleet_though_its_host_dies_before_telling_redis() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let link = Proxy::start(stack.redis().port).await;
    let redis = format!("--redis=redis://127.0.0.1:{}", link.port);
    let mut editor = Host::start(&stack.args(&[&redis, "--redis-name=a"])).await;
    let reader = Host::start(&stack.args(&["--redis-name=a"])).await;
    editor.put_post(1, json!({"title": "Old"})).await.ok();
    eventually("the post is cached", async || reader.read(1).await.tier() == "l1").await;

    link.cut();
    editor.put_post(1, json!({"title": "New"})).await.ok();
    editor.process.kill();
    eventually("the edit shows", async || reader.read(1).await.ok()["title"] == "New").await;
    let pending = async || stack.database.number("SELECT COUNT(*) FROM thumbup_job").await;
    eventually("no invalidation is pending", async || pending().await == 0).await;
}

#[tokio::test]
async fn a_post_made_on_one_host_can_be_liked_on_another_at_once() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let (one, other) = (stack.host().await, stack.host().await);
    for _ in 0..10 {
        assert_eq!(other.read(1).await.status, 404);
    }
    one.create_posts([1]).await;
    assert!(other.like(1, 1).await);
}

#[tokio::test]
async fn the_whole_journal_is_flushed_while_redis_refuses_writes() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let (host, link) = through_proxy(&mut stack).await;
    host.create_posts([1]).await;
    host.like(1, 1).await;
    eventually("the post is in L1", async || host.read(1).await.tier() == "l1").await;
    link.cut();
    // Several pages of one partition.
    for step in 0..900 {
        host.set_like(1, 1, step % 2 == 1).await.ok();
    }
    assert!(host.metric("thumbup_journal_backlog").await > 0);
    stack.redis().run::<()>("CONFIG SET min-replicas-to-write 1").await;
    link.heal();
    let applied = async || stack.database.number("SELECT MAX(seq) FROM thumbup_cursor").await;
    eventually("every entry is applied", async || applied().await == 901).await;
    stack.redis().run::<()>("CONFIG SET min-replicas-to-write 0").await;
    eventually("it is trimmed", async || host.metric("thumbup_journal_backlog").await == 0).await;
}

#[tokio::test]
async fn a_locked_post_or_a_full_count_does_not_hold_up_other_posts() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let host = stack.host().await;
    host.create_posts(1..=3).await;
    stack.database.query("UPDATE blog SET thumbCount = 2147483647 WHERE id = 3").await;
    let mut other_program = stack.database.server().connect("thumbup").await;
    other_program.query_drop("BEGIN; SELECT 1 FROM blog WHERE id = 1 FOR UPDATE").await.unwrap();
    // These users are in different partitions.
    host.like(1, 1).await;
    host.like(2, 3).await;
    host.like(2, 2).await;
    eventually("the others are flushed", async || stack.database.rows().await == 2).await;
    eventually("the wait shows", async || host.metric("thumbup_journal_oldest_seconds").await > 0)
        .await;
    other_program.query_drop("ROLLBACK").await.unwrap();
    eventually("all are flushed", async || stack.database.rows().await == 3).await;
}

#[tokio::test]
async fn likes_go_on_after_the_database_is_restored_from_a_backup() {
    for redis_changed_since in [false, true] {
        let stack = Stack::start(Kind::SqliteJournal).await;
        let mut host = stack.host().await;
        host.create_posts([1]).await;
        if redis_changed_since {
            stack.redis().run::<()>("FLUSHALL").await;
        }
        host.like(1, 1).await;
        assert_eq!(host.metric("thumbup_journal_recoveries_total").await > 0, redis_changed_since);
        assert!(host.process.terminate().await.success());
        stack.database.query("DELETE FROM thumb").await;
        stack.database.query("UPDATE blog SET thumbCount = 0").await;
        stack.database.query("UPDATE thumbup_cursor SET latestEpoch = 1, epoch = 1, seq = 0").await;

        host.restart().await;
        // The loss shows at the partition's next flush, and then its users load again.
        host.create_posts([2]).await;
        host.like(1, 2).await;
        let forgotten = async || host.read_as(1, 1).await.json()["liked"] == false;
        eventually("Redis forgets the lost like", forgotten).await;
        assert!(host.like(1, 1).await);
        stack.database.expect_rows(2).await;
    }
}

#[tokio::test]
async fn an_idle_users_memory_expires_and_the_likes_stay() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let host = Host::start(&stack.args(&["--user-ttl=1"])).await;
    host.create_posts([1]).await;
    join_all((1..=50).map(|user| host.like(user, 1))).await;
    stack.database.expect_rows(50).await;

    for key in stack.redis().run::<Vec<String>>("KEYS *").await {
        let lasts = ["meta", "journal", "pending"].iter().any(|name| key.ends_with(name));
        let ttl_ms: i64 = stack.redis().run(&format!("PTTL {key}")).await;
        assert_eq!(ttl_ms == -1, lasts, "{key}");
        assert!(ttl_ms <= 1_000 || !key.contains(":user:"), "{key} has {ttl_ms} ms");
    }
    let users = async || stack.redis().run::<Vec<String>>("KEYS *:user:*").await;
    eventually("the users are gone", async || users().await.is_empty()).await;
    assert!(!host.like(1, 1).await);
}
