//! Redis as providers run it: without `INFO`, with replicas that come and go, and as a cluster
//! behind a plain URL or one certificate.

use std::fs;
use std::process::Command;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use tempfile::TempDir;
use thumbup_core::{Config, TopK};
use thumbup_tests::{
    Database, Host, JWT_FLAGS, RedisGroup, RedisProxy, RedisServer, Reply, Resp, Topology,
    eventually, free_port, run,
};
use tokio::time::timeout;

use crate::starting::assert_refused;

const WITHOUT_INFO: &str = "user app on >pass ~* &* +@all -info";
/// No post is hot, so every read shows what L2 has.
const NO_L1: &str = "--hot-min-count=1000000";
const RECOVERIES: &str = "thumbup_journal_recoveries_total";

fn as_app(url: &str) -> String {
    url.replace("://", "://app:pass@")
}

fn args(database: &Database, redis: &str, more: &[&str]) -> Vec<String> {
    let back_ends = [
        format!("--database={}", database.url()),
        format!("--redis={redis}"),
        "--ack=journal".into(),
    ];
    back_ends.into_iter().chain(more.iter().map(|&arg| arg.into())).collect()
}

async fn until_in_l2(host: &Host, post: i64, title: &str) {
    eventually("L2 has the title", async || {
        let reply = host.read(post).await;
        reply.tier() == "l2" && reply.ok()["title"] == title
    })
    .await;
}

async fn assert_checks(args: &[String]) {
    let output = run("check", args).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn database_acks_work_fully_without_info() {
    let (database, redis) = (Database::sqlite(), RedisServer::start(WITHOUT_INFO).await);
    let back_ends = args(&database, &as_app(&redis.url()), &["--ack=database"]);
    let flags = JWT_FLAGS.iter().chain(&["--edge-key=a-key-for-the-edge"]).map(|&it| it.into());
    let serving: Vec<_> = back_ends.iter().cloned().chain(flags).collect();
    let (one, other) = (Host::start(&serving).await, Host::start(&serving).await);

    one.put_post(1, json!({"title": "Old"})).await.ok();
    other.heat(1).await;
    let mut events = redis::Client::open(redis.url()).unwrap().get_async_pubsub().await.unwrap();
    events.psubscribe("thumb:events:*").await.unwrap();
    one.put_post(1, json!({"title": "New"})).await.ok();
    let event = timeout(Duration::from_secs(60), events.on_message().next()).await;
    assert!(event.unwrap().unwrap().get_payload::<String>().unwrap().contains("edited"));
    eventually("the edit shows", async || other.read(1).await.ok()["title"] == "New").await;

    let cookie = one.log_in(7).await;
    let like = other.anonymous("PUT", "/v1/posts/1/like").header("cookie", cookie);
    assert_eq!(Reply::of(like).await.ok()["changed"], true);
    let hosts = async || one.call("GET", "/v1/hot").await.ok()["hosts"] == 2;
    eventually("the hosts see each other", hosts).await;

    let mut reads = TopK::new(Config::new(8).width(8)).unwrap();
    reads.add(b"post:1", 5).unwrap();
    for host in [&one, &other] {
        let report = host.anonymous("PUT", "/v1/edge/reports/a").bearer_auth("a-key-for-the-edge");
        Reply::of(report.body(reads.to_bytes())).await.ok();
    }
    assert_eq!(other.metric("thumbup_edge_reads_total").await, 0);
    assert_checks(&back_ends).await;
    assert!(!one.process.log().contains("user_script"), "{}", one.process.log());

    // Heartbeats keep what is cached, also through an edit.
    let cold = Host::start(&[&back_ends[..], &[NO_L1.into()]].concat()).await;
    one.put_post(2, json!({"title": "Cold"})).await.ok();
    until_in_l2(&cold, 2, "Cold").await;
    eventually("a generation outlasts its lifetime", async || {
        let generation = async || redis.run::<Option<String>>("GET thumb:{9}:generation").await;
        let before = generation().await;
        one.put_post(1, json!({"title": "New"})).await.ok();
        // Real time: the key must outlive its TTL of 2 s on the hosts' own heartbeats.
        thumbup_tests::sleep_ms(2_200).await;
        before.is_some() && generation().await == before
    })
    .await;
}

#[tokio::test]
async fn without_info_an_edit_that_redis_loses_still_shows() {
    let (database, mut redis) = (Database::sqlite(), RedisServer::start(WITHOUT_INFO).await);
    redis.append_config("enable-debug-command yes");
    redis.restart().await;
    let args = args(&database, &as_app(&redis.url()), &["--ack=database", NO_L1]);
    let (mut editor, mut reader) = (Host::start(&args).await, Host::start(&args).await);
    editor.put_post(1, json!({"title": "0"})).await.ok();
    let none_pending = async || database.number("SELECT COUNT(*) FROM thumbup_job").await == 0;

    for step in 1..=3 {
        until_in_l2(&reader, 1, &(step - 1).to_string()).await;
        redis.run::<()>("SAVE").await;
        editor.put_post(1, json!({"title": step.to_string()})).await.ok();
        eventually("the edit is finished", none_pending).await;
        match step {
            // As a failover behind a proxy: at once, and with every connection kept.
            1 => redis.run("DEBUG RELOAD NOSAVE").await,
            2 => redis.restart().await,
            // With no host left that saw the edit.
            _ => {
                editor.process.kill();
                reader.process.kill();
                redis.restart().await;
                let ended = async || !redis.run::<bool>("EXISTS thumb:{9}:generation").await;
                eventually("the generation expires", ended).await;
                reader.restart().await;
            }
        }
        // The old text would stay for minutes, which is longer than this waits.
        until_in_l2(&reader, 1, &step.to_string()).await;
    }
}

#[tokio::test]
async fn without_info_sentinel_finds_the_master_and_a_failover_empties_the_cache() {
    let (database, mut group) = (Database::sqlite(), RedisGroup::start(Topology::Sentinel).await);
    for node in &group.nodes {
        node.run::<()>(&WITHOUT_INFO.replace("user", "ACL SETUSER")).await;
    }
    let host =
        Host::start(&args(&database, &as_app(&group.url()), &["--ack=database", NO_L1])).await;
    host.put_post(1, json!({"title": "Old"})).await.ok();
    until_in_l2(&host, 1, "Old").await;
    let copied = async || {
        let held: Option<String> = group.nodes[1].run("GET thumb:{9}:post:1").await;
        held.is_some_and(|held| held.contains("Old"))
    };
    eventually("the replica has the post", copied).await;
    let replica = group.lag_replica(0).await;
    host.put_post(1, json!({"title": "New"})).await.ok();
    group.nodes[0].process.kill();
    group.finish_failover(0, replica).await;
    until_in_l2(&host, 1, "New").await;
}

#[tokio::test]
async fn hosts_with_and_without_info_drop_each_others_values() {
    let (database, redis) = (Database::sqlite(), RedisServer::start(WITHOUT_INFO).await);
    let host =
        async |url: &str| Host::start(&args(&database, url, &["--ack=database", NO_L1])).await;
    let (with, without) = (host(&redis.url()).await, host(&as_app(&redis.url())).await);
    for (editor, reader) in [(&with, &without), (&without, &with)] {
        for title in ["Old", "New"] {
            editor.put_post(1, json!({"title": title})).await.ok();
            until_in_l2(reader, 1, title).await;
        }
    }
}

#[tokio::test]
async fn what_redis_forbids_is_named_at_the_start() {
    let (database, redis) = (Database::sqlite(), RedisServer::start(WITHOUT_INFO).await);
    let renamed = RedisServer::start("rename-command INFO \"\"").await;
    let url = as_app(&redis.url());
    for url in [&url, &renamed.url()] {
        let refused = run("serve", args(&database, url, &["--listen=127.0.0.1:0"])).await;
        assert_refused(&refused, "use --ack database");
    }
    let args = args(&database, &url, &["--ack=database"]);
    drop(Host::start(&args).await);
    for (rule, cause) in [("-@scripting", "Lua script"), ("-pttl", "PTTL"), ("-set", "SET")] {
        redis.run::<()>(&format!("ACL SETUSER app +@all {rule}")).await;
        // Were it let through, `check` would end, and `serve` would not.
        assert_refused(&run("check", &args).await, cause);
        assert_refused(&run("serve", &args).await, cause);
    }
    redis.run::<()>("ACL SETUSER app +@all -publish").await;
    // A lack of memory passes, so it does not stop a start.
    redis.run::<()>("CONFIG SET maxmemory 1").await;
    assert!(Host::start(&args).await.process.log().contains("forbids PUBLISH"));
}

/// Waits until every partition has begun an epoch under the present replication id.
async fn until_recovered(redis: &RedisServer, host: &Host) {
    eventually("the journal is intact", async || {
        let replid = Some(redis.info("master_replid").await + "/3");
        for partition in 0..16 {
            let read = format!("HGET thumb:{{{partition}}}:meta replid");
            if redis.run::<Option<String>>(&read).await != replid {
                return false;
            }
        }
        true
    })
    .await;
    host.wait_until_ready().await;
}

#[tokio::test]
async fn only_a_change_of_redis_that_can_lose_likes_raises_the_alarm() {
    let (database, mut redis) = (Database::sqlite(), RedisServer::start("").await);
    let mut host = Host::start(&args(&database, &redis.url(), &[])).await;
    host.create_posts([1]).await;
    assert!(host.like(1, 1).await);
    let replica = RedisServer::start("").await;
    let follow = async |replica: &RedisServer, master: &RedisServer| {
        replica.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", master.port)).await;
        eventually("it is in sync", async || replica.info("master_link_status").await == "up")
            .await;
    };
    let free_backlog = async |redis: &RedisServer| {
        redis.run::<()>("CONFIG SET repl-backlog-ttl 1").await;
        eventually("the backlog is freed", async || redis.info("repl_backlog_active").await == "0")
            .await;
    };

    let folder = TempDir::new().unwrap();
    let mut backup = Command::new("redis-cli");
    backup.args(["-p", &redis.port.to_string(), "--rdb"]).arg(folder.path().join("dump.rdb"));
    for step in 2..=5 {
        let before = redis.info("master_replid").await;
        match step {
            2 => assert!(backup.output().unwrap().status.success()),
            3 => free_backlog(&redis).await,
            4 => follow(&replica, &redis).await,
            _ => {
                replica.run::<()>("REPLICAOF NO ONE").await;
                free_backlog(&redis).await;
            }
        }
        assert_ne!(redis.info("master_replid").await, before);
        until_recovered(&redis, &host).await;
        assert!(!host.like(1, 1).await && host.like(step, 1).await);
        assert_eq!(host.metric(RECOVERIES).await, 0, "step {step}");
    }
    assert!(!host.process.log().contains("are gone"));
    database.expect_rows(5).await;

    // The host looks away, so that it finds only what each fault leaves behind.
    for fault in ["demotion", "demotion long ago", "restart", "wipe"] {
        let before = host.metric(RECOVERIES).await;
        host.process.freeze();
        match fault {
            "restart" => {
                redis.run::<()>("SAVE").await;
                redis.restart().await;
            }
            "wipe" => redis.run("FLUSHALL").await,
            _ => {
                redis.run::<()>("CONFIG SET repl-backlog-ttl 3600").await;
                follow(&replica, &redis).await;
                replica.run::<()>("REPLICAOF NO ONE").await;
                replica.run::<()>("SET written-meanwhile 1").await;
                follow(&redis, &replica).await;
                let caught_up = async || redis.run::<bool>("EXISTS written-meanwhile").await;
                eventually("it has followed", caught_up).await;
                redis.run::<()>("REPLICAOF NO ONE").await;
                redis.run::<()>("DEL written-meanwhile").await;
                if fault == "demotion long ago" {
                    free_backlog(&redis).await;
                }
            }
        }
        host.process.thaw();
        until_recovered(&redis, &host).await;
        assert!(host.metric(RECOVERIES).await >= before + 16, "{fault}");
    }
}

async fn one_shard(config: &str) -> RedisServer {
    let config = format!("cluster-enabled yes\ncluster-port {}\n{config}", free_port());
    let redis = RedisServer::start(&config).await;
    redis.run::<()>("CLUSTER ADDSLOTSRANGE 0 16383").await;
    let is_up = async || redis.run::<String>("CLUSTER INFO").await.contains("cluster_state:ok");
    eventually("the cluster is up", is_up).await;
    redis
}

/// Likes posts of many partitions, and waits until the journal is trimmed.
async fn assert_serves(database: &Database, args: &[String]) {
    let host = Host::start(&[args, &[NO_L1.into()]].concat()).await;
    for post in 1..=8 {
        host.put_post(post, json!({"title": "A"})).await.ok();
        assert!(host.like(post, post).await);
    }
    database.expect_rows(8).await;
    host.call("GET", "/v1/posts?limit=8").await.ok();
    until_in_l2(&host, 1, "A").await;
    eventually("it is trimmed", async || host.metric("thumbup_journal_backlog").await == 0).await;
    assert!(!host.process.log().contains("CROSSSLOT"), "{}", host.process.log());
    assert_checks(args).await;
}

#[tokio::test]
async fn a_plain_url_may_lead_to_a_cluster() {
    let redis = one_shard(WITHOUT_INFO).await;
    for (url, ack) in [(redis.url(), "--ack=journal"), (as_app(&redis.url()), "--ack=database")] {
        let database = Database::sqlite();
        assert_serves(&database, &args(&database, &url, &[ack])).await;
        let recorded = format!("{:?}", database.query("SELECT * FROM thumbup_setup").await);
        assert!(recorded.contains(&format!(" 127.0.0.1:{}/0 thumb\"", redis.port)), "{recorded}");
    }
}

/// Writes `ca.pem`, and `<name>.pem` and `<name>.key` for each name.
fn certify(names: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut ca = rcgen::CertificateParams::default();
    ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    ca.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
    let ca = rcgen::CertifiedIssuer::self_signed(ca, rcgen::KeyPair::generate().unwrap()).unwrap();
    fs::write(folder.path().join("ca.pem"), ca.pem()).unwrap();
    for &name in names {
        let key = rcgen::KeyPair::generate().unwrap();
        let server = rcgen::CertificateParams::new([name.into()]).unwrap().signed_by(&key, &ca);
        fs::write(folder.path().join(format!("{name}.pem")), server.unwrap().pem()).unwrap();
        fs::write(folder.path().join(format!("{name}.key")), key.serialize_pem()).unwrap();
    }
    folder
}

#[tokio::test]
async fn a_tls_cluster_that_announces_addresses_is_verified_against_the_urls_name() {
    let folder = certify(&["localhost", "127.0.0.1", "other.test"]);
    let (path, database) = (folder.path().display(), Database::sqlite());
    let files = |name| format!("tls-cert-file {path}/{name}.pem\ntls-key-file {path}/{name}.key");
    let (ports, buses) = ([free_port(), free_port()], [free_port(), free_port()]);
    let mut nodes = Vec::new();
    for (index, (port, bus)) in ports.into_iter().zip(buses).enumerate() {
        let node = RedisServer::start(&format!(
            "cluster-enabled yes\ncluster-port {bus}\ncluster-announce-ip 127.0.0.1\n\
             tls-port {port}\ntls-cluster yes\ntls-auth-clients no\n\
             tls-ca-cert-file {path}/ca.pem\n{}\nuser app on >pass ~* &* +@all",
            files("localhost")
        ))
        .await;
        let slots = format!("CLUSTER ADDSLOTSRANGE {} {}", 8192 * index, 8192 * index + 8191);
        node.run::<()>(&slots).await;
        nodes.push(node);
    }
    nodes[1].run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", ports[0], buses[0])).await;
    for node in &nodes {
        let is_up = async || node.run::<String>("CLUSTER INFO").await.contains("cluster_state:ok");
        eventually("the cluster is up", is_up).await;
    }

    let ca = format!("--redis-ca={path}/ca.pem");
    let url = |scheme| format!("{scheme}://app:pass@localhost:{}", ports[0]);
    let args = |scheme| args(&database, &url(scheme), &[&ca, "--redis-name=a"]);
    assert_serves(&database, &args("rediss+cluster")).await;
    assert_checks(&args("rediss")).await;
    let watched = run("watch", [&url("rediss"), &ca, "--monitor", "--json", "--seconds=1"]).await;
    assert!(watched.status.success(), "{}", String::from_utf8_lossy(&watched.stderr));
    let proxy = RedisProxy::start(&url("rediss"), &[&ca]).await;
    let mut client = proxy.client().await;
    assert_eq!(client.ask("MSET a 1 b 2; MGET a b").await, "+OK *2 $1 1 $1 2");

    // A node's own address is good too. Another name is not, though the same CA signed it.
    nodes[1].run::<()>(&format!("CONFIG SET {}", files("127.0.0.1"))).await;
    assert_checks(&args("rediss+cluster")).await;
    nodes[1].run::<()>(&format!("CONFIG SET {}", files("other.test"))).await;
    let mut client = Resp::connect(proxy.port).await;
    assert!(client.ask("GET a").await.contains("certificate"));
    let refused = run("check", args("rediss+cluster")).await;
    let error = String::from_utf8_lossy(&refused.stderr);
    assert!(!refused.status.success() && error.contains("certificate"), "{error}");
}
