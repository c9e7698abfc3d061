//! `thumbup watch`

use std::collections::HashMap;
use std::process::Child;

use futures_util::future::join_all;
use itertools::Itertools;
use redis::Value;
use rustix::process::{Pid, Signal, kill_process};
use thumbup_tests::{RedisGroup, RedisServer, Topology, eventually, free_port, sleep_ms};

use super::{Ran, run, spawn};

pub fn interrupt(child: Child) -> Ran {
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::of(child)
}

async fn is_monitored(redis: &RedisServer) -> bool {
    redis.run::<String>("CLIENT LIST").await.contains("flags=O")
}

pub async fn until_monitored(redis: &RedisServer) {
    // The first MONITOR only asks whether it may.
    eventually("it is monitored", async || redis.calls("monitor").await >= 2).await;
}

/// Returns as a new session begins, which shows that the watch has got past its start.
async fn until_tracked(redis: &RedisServer) {
    let tracks = async || redis.info("hotkeys-tracking-active").await == "1";
    eventually("it is tracked", tracks).await;
    let first = redis.calls("hotkeys|start").await;
    eventually("a second has been sampled", async || redis.calls("hotkeys|start").await > first)
        .await;
}

/// Real time: the watch must read what Redis has sent it, and shows nothing of that until it ends.
async fn interrupt_after_reading(watch: Child) -> Ran {
    sleep_ms(200).await;
    interrupt(watch)
}

#[tokio::test]
async fn hotkeys_covers_every_primary_and_leaves_no_trace() {
    let (mut nodes, buses) = (Vec::new(), [free_port(), free_port()]);
    for (index, bus) in buses.into_iter().enumerate() {
        let node =
            RedisServer::start_new(&format!("cluster-enabled yes\ncluster-port {bus}")).await;
        node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {} {}", 8192 * index, 8192 * index + 8191))
            .await;
        nodes.push(node);
    }
    nodes[1].run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[0].port, buses[0])).await;
    for (node, key) in nodes.iter().zip(["b", "a"]) {
        eventually("the cluster is up", async || node.try_args::<()>(&["GET", key]).await.is_ok())
            .await;
    }
    let settings = async || nodes[0].run::<HashMap<String, String>>("CONFIG GET *").await;
    let before = settings().await;

    for (by, unit) in [("bytes", "bytes"), ("time", "microseconds")] {
        let watch = spawn(&format!("watch {} --json --seconds 100 --by {by}", nodes[0].url()));
        join_all(nodes.iter().map(until_tracked)).await;
        for (node, key) in nodes.iter().zip(["b", "a"]) {
            node.try_args::<()>(&["EVAL", "for i = 1, 1e5 do end", "1", key]).await.unwrap();
        }
        let ran = interrupt(watch);
        let places = ran.each(|row| format!("{}@{}", row["slot"], row["node"].as_str().unwrap()));
        let expected =
            format!("a=15495@127.0.0.1:{} b=3300@127.0.0.1:{}", nodes[1].port, nodes[0].port);
        assert_eq!(places.split(' ').sorted().join(" "), expected);
        assert_eq!(ran.json()["unit"], unit);
        for node in &nodes {
            assert_eq!(node.run::<Value>("HOTKEYS GET").await, Value::Nil);
            assert_eq!(node.info("rdb_changes_since_last_save").await, "0");
        }
    }
    assert_eq!(settings().await, before);
}

#[tokio::test]
async fn someone_elses_hotkeys_session_is_left_alone() {
    let redis = RedisServer::start_new("").await;
    let watch = format!("watch {} --seconds 1", redis.url());
    redis.run::<()>("HOTKEYS START METRICS 1 NET").await;
    run(&watch, "").fails_with("someone else is using HOTKEYS; --monitor");
    assert_eq!(redis.info("hotkeys-tracking-active").await, "1");
    redis.run::<()>("HOTKEYS STOP").await;
    run(&watch, "").fails_with("HOTKEYS RESET");
    assert_ne!(redis.run::<Value>("HOTKEYS GET").await, Value::Nil);
    redis.run::<()>("HOTKEYS RESET").await;
    assert!(run(&watch, "").out.contains("\nNo keys.\n"));

    // Our own is removed even if the last sample fails.
    let watch = spawn(&format!("watch {} --seconds 100", redis.url()));
    until_tracked(&redis).await;
    redis.run::<()>("CLIENT KILL TYPE normal").await;
    assert!(interrupt(watch).err.contains(&format!("{} could not be reached", redis.port)));
    assert_eq!(redis.run::<Value>("HOTKEYS GET").await, Value::Nil);
}

#[tokio::test]
async fn a_missing_permission_is_named_with_a_rule_that_grants_it() {
    let config = format!("cluster-enabled yes\ncluster-port {}", free_port());
    let redis = RedisServer::start_new(&config).await;
    redis.run::<()>("ACL SETUSER sre on >secret").await;
    let url = redis.url().replace("//", "//sre:secret@");
    for (flag, rule) in [("", "+cluster|slots"), ("", "+hotkeys"), ("--monitor", "+monitor")] {
        let ran = run(&format!("watch {url} --seconds 1 {flag}"), "");
        ran.fails_with(&format!("ACL SETUSER sre {rule}\n"));
        assert!(!ran.err.contains("secret"));
        redis.run::<()>(&format!("ACL SETUSER sre {rule}")).await;
    }
    for flag in ["", "--monitor"] {
        assert_eq!(run(&format!("watch {url} --seconds 1 --json {flag}"), "").counts(), "");
    }
    run(&format!("watch {}", url.replace("secret", "wrong")), "")
        .fails_with("refused the password");
}

#[tokio::test]
async fn monitor_needs_its_flag_and_ends_by_itself() {
    let redis = RedisServer::start_new("rename-command HOTKEYS \"\"").await;
    let watch = |flags: &str| run(&format!("watch {} {flags}", redis.url()), "");
    watch("").fails_with("no HOTKEYS, which came with Redis 8.6; --monitor");
    watch("--by client").fails_with("add --monitor");
    assert_eq!(redis.info("cmdstat_monitor").await, "");
    assert_eq!(watch("--monitor --seconds 1").status, Some(0));
    eventually("it has left", async || !is_monitored(&redis).await).await;
    run(&format!("watch redis://127.0.0.1:{}", free_port()), "").fails_with("cannot reach Redis");
}

#[tokio::test]
async fn monitor_covers_a_cluster_through_a_failover() {
    let mut group = RedisGroup::start(Topology::Cluster).await;
    // The one node in the URL is the one that dies.
    let url = group.nodes[group.owner("a").await].url();
    let watch = spawn(&format!("watch {url} --monitor --json --seconds 200"));
    let (mut owners, keys) = (Vec::new(), ["a", "b", "c"]);
    for key in keys {
        owners.push(group.owner(key).await);
        until_monitored(&group.nodes[owners[owners.len() - 1]]).await;
    }
    for (key, &owner) in keys.iter().zip(&owners) {
        group.nodes[owner].run::<()>(&format!("SET {{{key}}}1 secret")).await;
    }
    let replica = group.lag_replica(owners[0]).await;
    group.nodes[owners[0]].process.kill();
    until_monitored(&group.nodes[replica]).await;
    group.finish_failover(owners[0], replica).await;
    group.nodes[replica].run::<()>("GET {a}1").await;

    let ran = interrupt_after_reading(watch).await;
    let uses = ran.each(|row| format!("{}/{}", row["reads"], row["writes"]));
    assert!(["{a}1=1/1", "{b}1=0/1", "{c}1=0/1"].iter().all(|it| uses.contains(it)), "{uses}");
    assert!(ran.err.contains("could not be reached"), "{ran:?}");
}

#[tokio::test]
async fn sentinel_leads_to_the_master() {
    let group = RedisGroup::start(Topology::Sentinel).await;
    let watch = spawn(&format!("watch {} --monitor --json --seconds 100 --prefix", group.url()));
    until_monitored(&group.nodes[0]).await;
    group.nodes[0].run::<()>("MGET user:1 user:2").await;
    assert_eq!(interrupt_after_reading(watch).await.counts(), "user:*=2");
}

#[tokio::test]
async fn a_socket_or_a_bare_address_will_do() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock").display().to_string();
    let redis = RedisServer::start(&format!("unixsocket {socket}")).await;
    let bare = format!("127.0.0.1:{}", redis.port);
    for (url, node) in [(&format!("unix://{socket}"), &socket), (&socket, &socket), (&bare, &bare)]
    {
        let ran = run(&format!("watch {url} --monitor --seconds 1 --json"), "");
        assert_eq!(
            (ran.counts().as_str(), &ran.json()["nodes"][0]["node"]),
            ("", &node.as_str().into())
        );
    }
}
