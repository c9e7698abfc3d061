//! Servers that fall silent, and commits that wait for a standby.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use thumbup_tests::{
    Database, Engine, Host, MysqlServer, PostgresServer, Proxy, RedisGroup, RedisServer, Topology,
    eventually, sleep_ms,
};

/// A statement's 5 s, a head start, and room for a busy machine.
const FAILOVER: Duration = Duration::from_secs(15);
/// The rows, but for the one that [`start_host`] adds.
const ROWS: &str = "SELECT (SELECT COUNT(*) FROM thumb) + COUNT(*) - 1 FROM thumbup_reaction";

/// Waits until a round of new likes, by enough users to reach every node of a cluster, all succeed.
async fn expect_likes(host: &Host, first_user: i64) {
    let start = Instant::now();
    eventually("likes succeed", async || {
        let likes = (first_user..first_user + 50).map(|user| host.set_like(user, 1, true));
        join_all(likes).await.iter().all(|reply| reply.status == 200)
    })
    .await;
    eprintln!("likes succeed after {:?}", start.elapsed());
    assert!(start.elapsed() < FAILOVER, "it took {:?}", start.elapsed());
}

#[tokio::test]
async fn a_silent_postgres_is_left_for_the_next_in_the_url() {
    let primary = PostgresServer::start(&[]).await;
    let (standby, link) = (primary.add_standby().await, Proxy::start(primary.port).await);
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", link.port, standby.port);
    let args = [format!("--database=postgres://app@{hosts}/thumbup")];
    let host = Host::start(&args).await;
    host.create_posts([1]).await;
    expect_likes(&host, 1).await;

    link.go_silent();
    standby.query("SELECT pg_promote()").await.unwrap();
    expect_likes(&host, 51).await;
    assert_eq!(standby.query("SELECT thumbCount FROM blog").await.unwrap(), [["100"]]);

    // A host that knows the new primary spends no time on the old one.
    let started = Host::start(&args).await;
    let before = link.count_connections();
    standby
        .query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'")
        .await
        .unwrap();
    drop(host);
    expect_likes(&started, 101).await;
    assert!(link.count_connections() <= before + 2, "{before}, {}", link.count_connections());
}

async fn outlasts_a_frozen_master(topology: Topology) {
    let (mut group, database) = (RedisGroup::start(topology).await, Database::sqlite());
    let mut silent = RedisServer::start("").await;
    silent.process.freeze();
    let redis = group.url().replace("://", &format!("://127.0.0.1:{},", silent.port));
    let args = [
        format!("--database={}", database.url()),
        format!("--redis={redis}"),
        "--ack=journal".into(),
    ];
    let host = Host::start(&args).await;
    host.create_posts([1]).await;
    expect_likes(&host, 1).await;
    database.expect_rows(50).await;

    let master = group.owner("thumb:{0}:meta").await;
    let replica = group.replica_of(master).await;
    group.nodes[master].process.freeze();
    group.wait_for_promotion(replica).await;
    expect_likes(&host, 51).await;
    expect_likes(&Host::start(&args).await, 101).await;
    database.expect_rows(150).await;
}

#[tokio::test]
async fn a_silent_sentinel_and_a_frozen_master_are_passed_over() {
    outlasts_a_frozen_master(Topology::Sentinel).await;
}

#[tokio::test]
async fn a_clusters_silent_seed_and_frozen_primary_are_passed_over() {
    outlasts_a_frozen_master(Topology::Cluster).await;
}

/// While commits wait for a standby, two likes fail. Neither may show.
async fn expect_unseen(host: &Host, database: &Database) {
    let (post, named) = tokio::join!(host.set_like(7, 1, true), async {
        // So that each has a batch of its own.
        sleep_ms(200).await;
        host.react("ann", "article/a/like", true).await
    });
    assert_eq!((post.status, named.status), (503, 503));
    // Time for a cancellation to arrive.
    sleep_ms(1_500).await;
    assert_eq!(database.number(ROWS).await, 0);
}

async fn start_host(database: &Database) -> Host {
    let host = Host::start(&[format!("--database={}", database.url())]).await;
    host.create_posts([1]).await;
    host.declare("article", json!({})).await;
    host.react("bo", "article/a/like", true).await.ok();
    host
}

#[tokio::test]
async fn a_like_that_the_synchronous_standby_lacks_is_not_shown() {
    let database = Database::start(Engine::Postgres).await;
    let (host, primary) = (start_host(&database).await, database.postgres());
    let mut standby = primary.add_standby().await;
    standby.process.quit();
    expect_unseen(&host, &database).await;
    assert!(!primary.process.log().contains("canceling wait for synchronous replication"));

    // The commits that wait still have their connections, so they count towards the host's limit.
    let waiting = "SELECT client_port FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let (ports, sockets) =
        (database.query(waiting).await, std::fs::read_to_string("/proc/net/tcp"));
    let (sockets, server) = (sockets.unwrap(), primary.port);
    assert!(ports.len() >= 2, "{ports:?}");
    for port in ports.concat().iter().map(|it| it.parse::<u16>().unwrap()) {
        let established = format!(":{port:04X} 0100007F:{server:04X} 01");
        assert!(sockets.contains(&established), "a commit's connection was closed");
    }

    standby.process.restart();
    eventually("the commits end", async || database.number(ROWS).await == 2).await;
    expect_likes(&host, 101).await;
}

#[tokio::test]
async fn a_like_that_no_semi_synchronous_replica_has_is_not_shown() {
    let options = [
        "--log-bin=log",
        "--server-id=1",
        "--binlog-format=ROW",
        "--loose-plugin-load-add=semisync_master.so",
        "--rpl-semi-sync-master-wait-point=AFTER_SYNC",
        "--rpl-semi-sync-master-timeout=600000",
    ];
    let is_mysql = std::env::var_os("TEST_MYSQLD").is_some();
    let options = options.iter().filter(|it| is_mysql || !it.contains("plugin"));
    let server = MysqlServer::start(&Vec::from_iter(options.map(|&it| it.into()))).await;
    let database = Database::Mysql(server.into());
    let host = start_host(&database).await;
    database.query("SET GLOBAL rpl_semi_sync_master_enabled = 1").await;
    expect_unseen(&host, &database).await;
    assert_eq!(database.query("SHOW GLOBAL STATUS LIKE 'Com_kill'").await[0][1], "0");

    database.query("SET GLOBAL rpl_semi_sync_master_enabled = 0").await;
    expect_likes(&host, 101).await;
}
