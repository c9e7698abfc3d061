//! Faults that do not pass by themselves are named, and make the host unready.

use serde_json::json;
use thumbup_tests::{Database, Host, Kind, MysqlServer, Proxy, Stack, eventually, sleep_ms};

use crate::fault_plans::patched_binary;
use crate::starting::assert_refused;

/// The flag for an account that, unlike root, cannot write to a read-only server.
fn as_user(port: u16) -> String {
    format!("--database={}", MysqlServer::app_url(port))
}

async fn expect_unready(host: &Host, cause: &str) {
    eventually(&format!("/readyz says {cause:?}"), async || {
        let reply = host.call("GET", "/readyz").await;
        reply.status == 503 && reply.text().contains(cause)
    })
    .await;
}

#[tokio::test]
async fn each_is_named_while_serving_and_refused_at_the_start() {
    let mut stack = Stack::with_binlog(Kind::Mysql, &[]).await;
    let url = as_user(stack.database.server().port);
    let host = stack.host_with(&[&url]).await;
    host.create_posts([1]).await;
    for (user, (harm, mend, detail, at_start)) in (1..).zip([
        ("SET GLOBAL read_only = 1", "SET GLOBAL read_only = 0", "is read-only", "is read-only"),
        (
            "REVOKE INSERT ON thumbup.* FROM app",
            "GRANT INSERT ON thumbup.* TO app",
            "lacks a right",
            "INSERT command denied",
        ),
        (
            "ALTER TABLE thumb RENAME COLUMN createTime TO made",
            "ALTER TABLE thumb RENAME COLUMN made TO createTime",
            "missing or has changed",
            "`thumb` has no column createTime",
        ),
        (
            "ALTER TABLE thumb ADD tenant INT NOT NULL",
            "ALTER TABLE thumb DROP tenant",
            "missing or has changed",
            "tenant",
        ),
        ("ALTER USER app ACCOUNT LOCK", "ALTER USER app ACCOUNT UNLOCK", "is locked", "is locked"),
        (
            "ALTER TABLE thumb MODIFY id INT AUTO_INCREMENT; \
             INSERT INTO thumb (id, userId, blogId) VALUES (2147483647, 9, 9)",
            "ALTER TABLE thumb MODIFY id BIGINT AUTO_INCREMENT, AUTO_INCREMENT = 3000000000",
            "is full",
            "is full",
        ),
        (
            "SET GLOBAL binlog_format = STATEMENT",
            "SET GLOBAL binlog_format = ROW",
            "binlog_format",
            "binlog_format",
        ),
    ]) {
        change(&stack.database, harm).await;
        let like = host.set_like(user, 1, true).await;
        assert!(like.status == 503 && like.text().contains(detail), "{}", like.text());
        expect_unready(&host, detail).await;
        assert_refused(&stack.run("serve", &["--listen=127.0.0.1:0", &url]).await, at_start);
        change(&stack.database, mend).await;
        host.wait_until_ready().await;
        assert!(host.like(user, 1).await);
    }
}

/// Rights and global settings reach only new connections.
async fn change(database: &Database, sql: &str) {
    database.query(sql).await;
    let list = "SELECT id FROM information_schema.processlist WHERE user = 'app'";
    for id in database.query(list).await.concat() {
        let _has_ended = database.try_query(&format!("KILL {id}")).await;
    }
}

#[tokio::test]
async fn a_servers_cautious_defaults_change_nothing() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let cautious = "SET GLOBAL sql_safe_updates = 1, GLOBAL sql_select_limit = 1, \
                    GLOBAL max_join_size = 1000, GLOBAL completion_type = 1";
    stack.database.query(cautious).await;
    let host = stack.host().await;
    host.create_posts(1..=3).await;
    for post in 1..=3 {
        assert!(host.like(7, post).await);
    }
    stack.database.expect_rows(3).await;
    assert_eq!(host.as_user(7, "GET", "/v1/me/likes").await.ok()["items"][2]["post_id"], "1");
    host.call("PUT", "/v1/hot/post:1/pin").await.ok();
    assert!(stack.run("switch", &["--ack=database"]).await.status.success());
}

#[tokio::test]
async fn text_that_a_column_cannot_hold_is_the_callers_fault() {
    let stack = Stack::start(Kind::Mysql).await;
    let host = stack.host().await;
    stack.database.query("ALTER TABLE blog MODIFY title VARCHAR(9) CHARACTER SET utf8mb3").await;
    for title in ["👍", "Over nine letters"] {
        let reply = host.put_post(1, json!({"title": title})).await;
        assert!(reply.status == 422 && reply.text().contains("utf8mb4"), "{}", reply.text());
    }
    host.put_post(1, json!({"title": "Größe"})).await.ok();
}

#[tokio::test]
async fn a_dropped_index_is_named_until_upgrade_adds_it_again() {
    let stack = Stack::start(Kind::Mysql).await;
    let host = stack.host().await;
    host.create_posts([1]).await;
    stack.database.query("DROP INDEX thumbup_user_time ON thumb").await;
    assert_eq!(host.set_like(7, 1, true).await.status, 503);
    assert!(host.process.log().contains("thumbup_user_time"));
    assert!(stack.run("upgrade", &[]).await.status.success());
    assert!(host.like(7, 1).await);
    assert_eq!(host.as_user(7, "GET", "/v1/me/likes").await.ok()["items"][0]["post_id"], "1");
}

#[tokio::test]
async fn a_table_without_transactions_is_refused() {
    let stack = Stack::start(Kind::Mysql).await;
    drop(stack.host().await);
    stack.database.query("ALTER TABLE thumb ENGINE = MyISAM").await;
    assert_refused(&stack.run("serve", &["--listen=127.0.0.1:0"]).await, "`thumb` needs InnoDB");
}

#[tokio::test]
async fn a_redis_that_takes_no_writes_makes_a_journal_host_unready() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host().await;
    stack.redis().run::<()>("CONFIG SET maxmemory 1").await;
    expect_unready(&host, "out of memory").await;
    stack.redis().run::<()>("CONFIG SET maxmemory 0").await;
    host.wait_until_ready().await;
}

#[tokio::test]
async fn a_host_that_only_reads_follows_a_failover() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let link = Proxy::start(stack.database.server().port).await;
    let host = Host::start(&[as_user(link.port)]).await;
    let promoted = stack.database.server().fail_over().await;
    link.retarget(promoted.port);
    let promoted = Database::Mysql(promoted.into());
    promoted.insert_posts([1]).await;
    eventually("the new post is found", async || host.read(1).await.status == 200).await;
}

#[tokio::test]
async fn a_panic_in_the_flusher_ends_the_process() {
    // The flusher then asks for a column that the row lacks.
    let (_folder, binary) =
        patched_binary("SELECT id, latestEpoch, epoch, seq FROM", "SELECT id, latestEpoch FROM");
    let stack = Stack::start(Kind::SqliteJournal).await;
    let mut serve = std::process::Command::new(binary);
    serve
        .args(["serve", "--listen=127.0.0.1:0", "--api-key=a-key-for-tests-only"])
        .args(stack.args(&[]));
    let folder = tempfile::tempdir().unwrap();
    let mut process = thumbup_tests::Process::start(serve, folder.path().join("log"));
    eventually("the process ends", async || process.exit_status().is_some()).await;
    assert_eq!(process.exit_status().unwrap().code(), Some(2));
    assert!(process.log().contains("stopped because the task \"flusher\" failed"));
}

#[tokio::test]
async fn the_first_like_after_a_failover_is_not_read_back_from_the_old_primary() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let link = Proxy::start(stack.database.server().port).await;
    let database = format!("--database={}", MysqlServer::app_url(link.port));
    let host = stack.host_with(&[&database]).await;
    host.create_posts([1]).await;
    let promoted = stack.database.server().fail_over().await;
    assert_eq!(host.as_user(7, "PUT", "/v1/posts/1/like").await.status, 503);
    // Real time: the connections from before the error must age, so that the read opens another.
    sleep_ms(300).await;
    assert_eq!(host.as_user(8, "GET", "/v1/posts/1").await.ok()["liked"], false);

    link.retarget(promoted.port);
    host.like(7, 1).await;
    assert_eq!(host.as_user(7, "GET", "/v1/posts/1").await.ok()["liked"], true);
}
