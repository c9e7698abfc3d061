//! Posts that plain SQL changes.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use thumbup_store::{EditLog, Location, Store};
use thumbup_tests::{Host, Kind, PgBouncer, PostgresServer, Stack, eventually};

use crate::freshness::{CATCH_UP, shows, until_dropped_from_l1};

#[tokio::test]
async fn plain_sql_reaches_every_host_through_a_pooler_and_after_a_break() {
    let stack = Stack::start(Kind::PostgresJournal).await;
    let (database, pooler) =
        (&stack.database, PgBouncer::start(stack.database.postgres().port).await);
    let url = format!("--database={}", PostgresServer::app_url(pooler.port));
    let hosts = [stack.host_with(&[&url]).await, stack.host_with(&[&url, "--binlog"]).await];
    hosts[0].create_posts([1, 2]).await;
    hosts[0].like(5, 1).await;
    database.expect_rows(1).await;
    assert_eq!(database.number("SELECT COUNT(*) FROM thumbup_change").await, 0);

    // This role has no right to the log.
    let editor = "CREATE ROLE editor; GRANT USAGE ON SCHEMA thumbup TO editor; \
                  GRANT SELECT, UPDATE ON blog TO editor";
    database.query(editor).await;
    join_all(hosts.iter().map(|host| host.heat(1))).await;
    database.query("SET ROLE editor; UPDATE blog SET title = 'By SQL' WHERE id = 1").await;
    for host in &hosts {
        until_dropped_from_l1(host).await;
        shows(host, "title", json!("By SQL"), Duration::from_secs(1)).await;
    }

    assert_eq!(hosts[0].read(3).await.status, 404);
    database.insert_posts([3]).await;
    database.query("DELETE FROM blog WHERE id = 2").await;
    let status = async |host: &Host, post| host.read(post).await.status;
    eventually("both show", async || {
        (status(&hosts[0], 2).await, status(&hosts[0], 3).await) == (404, 200)
    })
    .await;

    let saved = async || {
        let keys: Vec<String> = stack.redis().run("KEYS *binlog").await;
        !keys.is_empty()
    };
    eventually("a place in the log is saved", saved).await;
    hosts[0].heat(1).await;
    drop(hosts);
    database.query("UPDATE blog SET title = 'With no host' WHERE id = 1").await;
    let host = stack.host_with(&[&url]).await;
    shows(&host, "title", json!("With no host"), CATCH_UP).await;
    host.heat(1).await;
    database.query("TRUNCATE blog").await;
    eventually("the post is gone", async || status(&host, 1).await == 404).await;
}

/// Reads until a whole round has found nothing.
async fn drain(log: &mut EditLog) -> Vec<i64> {
    let (mut all, mut empty_pages) = (Vec::new(), 0);
    while empty_pages < 2 {
        let page = log.next().await.unwrap();
        empty_pages = if page.is_empty() { empty_pages + 1 } else { 0 };
        all.extend(page.iter().map(|post| post.get()));
    }
    all
}

#[tokio::test]
async fn the_log_skips_no_late_commit_and_repeats_nothing() {
    let stack = Stack::start(Kind::Postgres).await;
    let (database, url) = (&stack.database, stack.database.url());
    let store = Store::open(Location::url(&url), true, 2).await.unwrap();
    store.migrate().await.unwrap();
    let mut log = EditLog::open(store.clone(), None).await.unwrap();
    database.insert_posts(1..=2_500).await;
    assert_eq!(drain(&mut log).await, Vec::from_iter(1..=2_500));

    let slow = database.postgres().connect().await;
    slow.batch_execute("BEGIN; UPDATE blog SET title = '' WHERE id <= 1200").await.unwrap();
    database.query("UPDATE blog SET id = 9000 WHERE id = 2000").await;
    assert_eq!(drain(&mut log).await, [2_000, 9_000]);
    let saved = log.position();
    slow.batch_execute("COMMIT").await.unwrap();
    database.query("DELETE FROM blog WHERE id = 9000").await;
    let late = Vec::from_iter((1..=1_200).chain([9_000]));
    assert_eq!(log.next().await.unwrap().len(), 1_000);
    log.rewind();
    assert_eq!(drain(&mut log).await, late);

    let reopened = async |saved| EditLog::open(store.clone(), Some(saved)).await.unwrap();
    assert_eq!(drain(&mut reopened(&saved).await).await, late);
    // A place from before a restore is ahead of the server. Only expiry keeps rows from being read.
    database.query("UPDATE thumbup_change SET logged = '2020-01-01' WHERE blogId < 9000").await;
    drain(&mut reopened(&saved).await).await;
    let mut log = reopened(&saved).await;
    eventually("old rows expire", async || {
        log.next().await.unwrap();
        database.number("SELECT COUNT(*) FROM thumbup_change").await == 2
    })
    .await;
    assert_eq!(drain(&mut reopened(":999999999:").await).await, [9_000]);
}
