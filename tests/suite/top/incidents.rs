//! `thumbup watch` on a Redis that is in trouble. Each test knows the cause that it must name.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::time::Duration;

use redis::Cmd;
use serde_json::{Value, json};
use thumbup_tests::{
    Client, Proxy, RedisGroup, RedisServer, Topology, eventually, free_port, sleep_ms,
};
use tokio::task::JoinSet;

use super::watch::{interrupt, until_monitored};
use super::{Ran, run, spawn};

fn command(words: &[&str]) -> Cmd {
    redis::cmd(words[0]).arg(&words[1..]).clone()
}

/// So many clients repeat a command, with a pause, until the result is dropped.
async fn load(redis: &RedisServer, clients: usize, pause_ms: u64, words: &[&str]) -> JoinSet<()> {
    let (mut tasks, config) = (
        JoinSet::new(),
        redis::AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None),
    );
    for _ in 0..clients {
        let (client, command) = (redis::Client::open(redis.url()).unwrap(), command(words));
        let mut connection =
            client.get_multiplexed_async_connection_with_config(&config).await.unwrap();
        tasks.spawn(async move {
            while command.exec_async(&mut connection).await.is_ok() {
                tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            }
        });
    }
    tasks
}

/// Runs `call` for each `i` up to `count`.
async fn fill(redis: &RedisServer, count: usize, call: &str) {
    let script = format!("for i = 1, {count} do redis.call({call}) end");
    redis.try_args::<()>(&["EVAL", &script, "0"]).await.unwrap();
}

fn watch(url: &str, flags: &str) -> Value {
    run(&format!("watch {url} --json --seconds 3 {flags}"), "").json()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn row<'a>(result: &'a Value, key: &str) -> &'a Value {
    result["keys"].as_array().unwrap().iter().find(|row| row["key"] == key).unwrap_or(&Value::Null)
}

fn lines(child: &mut Child) -> impl Iterator<Item = Value> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().take(100);
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_saturated_server_is_watched_and_its_key_is_named() {
    let redis = RedisServer::start_new("").await;
    fill(&redis, 20_000, "'HSET', 'big', i, i").await;
    // 30 ms each, so a PING waits for 1.5 s. TIME stands still in a script.
    let script = "local stop = os.clock() + 0.03 \
                  repeat redis.call('HGETALL', KEYS[1]) until os.clock() > stop";
    // They wait while the others connect.
    redis.run::<()>("CLIENT PAUSE 1000 WRITE").await;
    let _load = load(&redis, 50, 0, &["EVAL", script, "1", "big"]).await;
    eventually("it is saturated", async || redis.try_args::<()>(&["PING"]).await.is_err()).await;
    run(&format!("watch {} --timeout 10ms", redis.url()), "").fails_with("within --timeout");
    let both = ["", "--monitor"]
        .map(|it| spawn(&format!("watch {} --json --seconds 2 {it}", redis.url())));
    for result in both.map(|watch| Ran::of(watch).json()) {
        let leader = &result["keys"][0];
        assert_eq!(
            json!([leader["key"], leader["type"], leader["size"]]),
            json!(["big", "hash", 20_000]),
            "{result}"
        );
        assert!(
            number(&leader["share"]) > 0.6 && number(&result["nodes"][0]["busy"]) > 0.6,
            "{result}"
        );
        assert!(
            result["advice"].as_str().unwrap().starts_with("big is large (hash, 20,000 fields)"),
            "{result}"
        );
        assert_eq!(result["gaps"], json!({}));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_without_keys_is_blamed_and_a_bystander_is_not() {
    let redis = RedisServer::start_new("").await;
    fill(&redis, 100_000, "'SET', 'user:' .. i, 1").await;
    let _loads = (
        load(&redis, 2, 0, &["KEYS", "cart:*"]).await,
        load(&redis, 1, 20, &["GET", "user:1"]).await,
    );
    for flags in ["", "--monitor"] {
        let result = watch(&redis.url(), flags);
        let (node, bystander) = (&result["nodes"][0], &result["keys"][0]);
        assert!(bystander["key"] == "user:1" && number(&bystander["share"]) < 0.05, "{result}");
        assert_eq!(node["keyless"][0]["command"], "KEYS");
        assert!(number(&node["keyless"][0]["cores"]) > 10.0 * number(&node["keyed"]), "{result}");
        assert!(result["advice"].as_str().unwrap().contains("replace it with SCAN"), "{result}");
    }
    for (flags, culprit) in [("--by command", "KEYS"), ("--monitor --by client", "127.0.0.1")] {
        let leader = watch(&redis.url(), flags)["keys"][0].take();
        assert!(leader["key"] == culprit && number(&leader["share"]) > 0.9, "{leader}");
    }
    let table = run(&format!("watch {} --seconds 1", redis.url()), "").out;
    assert!(
        table.lines().next().unwrap().contains("KEYS (no key)")
            && table.contains("\nNext: KEYS takes"),
        "{table}"
    );
}

/// The small hashes are read far more often, and by the same command.
#[tokio::test(flavor = "multi_thread")]
async fn before_hotkeys_a_rare_but_costly_key_ranks_first() {
    let redis = RedisServer::start("").await;
    fill(&redis, 20_000, "'HSET', 'cart:0', i, i").await;
    fill(&redis, 7, "'HSET', 'user:' .. i, 1, 1").await;
    let mut loads = vec![load(&redis, 1, 200, &["HGETALL", "cart:0"]).await];
    for user in 1..=7 {
        loads.push(load(&redis, 1, 10, &["HGETALL", &format!("user:{user}")]).await);
    }
    let by_cost = watch(&redis.url(), "--monitor");
    assert!(
        by_cost["keys"][0]["key"] == "cart:0" && number(&by_cost["keys"][0]["share"]) > 0.7,
        "{by_cost}"
    );
    assert_eq!(watch(&redis.url(), "--monitor --by count")["keys"][7]["key"], "cart:0");
    let patterns = watch(&redis.url(), "--monitor --pattern");
    assert_eq!(
        [0, 1].map(|at| patterns["keys"][at]["key"].as_str().unwrap()),
        ["cart:*", "user:*"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_range_and_a_small_string_get_no_share_of_a_large_ones_time() {
    let redis = RedisServer::start("").await;
    for key in ["board", "page"] {
        fill(&redis, 20_000, &format!("'ZADD', '{key}', i, i")).await;
    }
    fill(&redis, 1, "'MSET', 'blob', string.rep('x', 5e6), 'flag', 1").await;
    let mut loads = Vec::new();
    for words in ["ZRANGE board 0 9999", "ZRANGE page 0 1", "GET blob", "GET flag"] {
        loads.push(load(&redis, 1, 50, &Vec::from_iter(words.split(' '))).await);
    }
    let result = watch(&redis.url(), "--monitor");
    let share = |key| number(&row(&result, key)["share"]);
    assert!(
        share("board") > 50.0 * share("page") && share("blob") > 50.0 * share("flag"),
        "{result}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_costlier_client_leads_and_a_key_in_another_database_is_measured() {
    let redis = RedisServer::start("bind 127.0.0.1\nprotected-mode no").await;
    let url = format!("redis://127.0.0.1:{}/3", redis.port);
    let mut frequent = redis::Client::open(url).unwrap().get_connection().unwrap();
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 2], 0).into()).unwrap();
    let mut costly = socket.connect(([127, 0, 0, 1], redis.port).into()).await.unwrap();

    let watches = ["--by client", ""]
        .map(|it| spawn(&format!("watch {} --monitor --json --seconds 99 {it}", redis.url())));
    eventually("both listen", async || redis.calls("monitor").await >= 4).await;
    (0..50).for_each(|_| command(&["RPUSH", "jobs", "1"]).exec(&mut frequent).unwrap());
    let script = b"EVAL \"for i = 1, 3e7 do end\" 0\r\n";
    tokio::io::AsyncWriteExt::write_all(&mut costly, script).await.unwrap();
    tokio::io::AsyncReadExt::read_u8(&mut costly).await.unwrap();
    let [clients, keys] = watches.map(|watch| interrupt(watch).json());
    assert_eq!(
        json!([clients["keys"][0]["key"], clients["keys"][0]["count"]]),
        json!(["127.0.0.2", 1])
    );
    let jobs = row(&keys, "jobs");
    assert_eq!(
        json!([jobs["writes"], jobs["reads"], jobs["type"]]),
        json!([50, 0, "list"]),
        "{keys}"
    );
    assert_eq!(keys["nodes"][0]["keyless"][0]["command"], "EVAL");
}

#[tokio::test(flavor = "multi_thread")]
async fn silence_is_told_and_outlasted_whatever_its_cause() {
    let mut redis = RedisServer::start("").await;
    let link = Proxy::start(redis.port).await;
    let mut watch = spawn(&format!("watch 127.0.0.1:{} --monitor --jsonl --timeout 3s", link.port));
    let mut lines = lines(&mut watch);
    let mut until = |trouble: &str| {
        let has_it =
            |line: &Value| line["nodes"][0]["trouble"].as_str().unwrap_or("none").contains(trouble);
        lines.find(has_it).unwrap_or_else(|| panic!("no line says {trouble:?}"))
    };
    until("none");

    redis.process.freeze();
    assert_eq!(until("does not answer")["nodes"][0]["busy"], Value::Null);
    redis.process.thaw();
    until("none");
    let monitors = redis.calls("monitor").await;
    link.silence_those_that_sent("MONITOR");
    eventually("the connection is replaced", async || redis.calls("monitor").await > monitors)
        .await;

    redis.append_config("maxclients 1");
    redis.process.kill();
    until("Redis");
    let mut only = None;
    link.cut();
    redis.restart().await;
    eventually("the only place is taken", async || {
        only = redis::Client::open(redis.url()).unwrap().get_connection().ok();
        only.as_mut().is_some_and(|it| command(&["PING"]).exec(it).is_ok())
    })
    .await;
    link.heal();
    // Real time: it must try, and be turned away, more than once.
    sleep_ms(2_500).await;
    command(&["CONFIG", "SET", "maxclients", "100"]).exec(only.as_mut().unwrap()).unwrap();
    let _load = load(&redis, 1, 10, &["GET", "back"]).await;
    let line = lines.find(|line| line["keys"][0]["key"] == "back").unwrap();
    assert!(number(&line["gaps"][format!("127.0.0.1:{}", link.port)]) >= 8.0, "{line}");
    drop(lines);
    assert_eq!(Ran::of(watch).status, Some(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hung_node_neither_ends_the_run_nor_bends_the_others_rates() {
    let mut group = RedisGroup::start(Topology::Cluster).await;
    let (well, hung) = (group.owner("a").await, group.owner("b").await);
    for node in &group.nodes {
        node.run::<()>("CONFIG SET cluster-node-timeout 600000").await;
    }
    let _load = load(&group.nodes[well], 1, 5, &["GET", "a"]).await;
    group.nodes[hung].process.freeze();
    let (before, start) = (group.nodes[well].calls("get").await, std::time::Instant::now());
    let watch = spawn(&format!(
        "watch {} --monitor --json --seconds 6 --timeout 2s",
        group.nodes[well].url()
    ));
    let result = Ran::of(watch).json();
    let truth =
        (group.nodes[well].calls("get").await - before) as f64 / start.elapsed().as_secs_f64();
    assert!(
        (0.7..1.4).contains(&(number(&row(&result, "a")["per_second"]) / truth)),
        "{truth}: {result}"
    );
    let name = format!("127.0.0.1:{}", group.nodes[hung].port);
    assert!(
        number(&result["gaps"][&name]) >= 5.0 && result["advice"].as_str().unwrap().contains(&name),
        "{result}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_freeze_shorter_than_the_timeout_is_a_gap_and_dilutes_no_rate() {
    let mut redis = RedisServer::start("").await;
    let _load = load(&redis, 1, 5, &["GET", "a"]).await;
    let watch = spawn(&format!("watch {} --monitor --json --seconds 99", redis.url()));
    until_monitored(&redis).await;
    redis.process.freeze();
    // Real time: this is the outage.
    sleep_ms(6_000).await;
    redis.process.thaw();
    sleep_ms(1_500).await;
    let result = interrupt(watch).json();
    let watched = number(&result["keys"][0]["count"]) / number(&result["keys"][0]["per_second"]);
    let gap = number(&result["gaps"][format!("127.0.0.1:{}", redis.port)]);
    assert!(result["advice"].as_str().unwrap().contains("gave no answer for"), "{result}");
    assert!(gap >= 4.0 && (watched + gap - number(&result["seconds"])).abs() < 1.5, "{result}");
}

#[tokio::test(flavor = "multi_thread")]
async fn large_values_are_only_sampled_and_still_counted() {
    let (redis, value) = (RedisServer::start("").await, "x".repeat(20_000));
    let _load = load(&redis, 8, 0, &["SET", "blob", &value]).await;
    let sent = async || redis.info("total_net_output_bytes").await.parse::<f64>().unwrap();
    let before = (redis.calls("set").await, sent().await);
    let result = watch(&redis.url(), "--monitor");
    let (sets, copied) =
        ((redis.calls("set").await - before.0) as f64, (sent().await - before.1) / 20_000.0);
    assert!(
        result["sampled"] == true && copied < 1_000.0 && copied < sets / 2.0,
        "{copied} of {sets}"
    );
    assert!(
        (0.6..=1.0).contains(&(number(&row(&result, "blob")["writes"]) / sets)),
        "{sets}: {result}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn prometheus_gets_only_what_matters_and_the_sample_alerts_use_it() {
    let (redis, port) = (RedisServer::start_new("").await, free_port());
    let (hot, spin) = ("say \"hi\"\n", "for i = 1, 1e6 do end");
    let _loads = [
        load(&redis, 1, 0, &["EVAL", spin, "1", hot]).await,
        load(&redis, 1, 0, &["EVAL", spin, "0"]).await,
        load(&redis, 1, 100, &["GET", "cold"]).await,
    ];
    let (watch, mut text) =
        (spawn(&format!("watch {} --metrics 127.0.0.1:{port}", redis.url())), String::new());
    eventually("the key is there", async || {
        text = Client::new(port).call("GET", "/metrics").await.text();
        text.contains(r#"thumbup_watch_hot_busy_ratio{key="say \"hi\"\\n"} 0."#)
            && text.contains("keyless_ratio{")
    })
    .await;
    assert!(interrupt(watch).status == Some(0) && !text.contains("cold"), "{text}");

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    for args in ["check metrics", "test rules data/watch-alerts.test.yml"] {
        let checked =
            Command::new("promtool").args(args.split(' ')).stdin(file.reopen().unwrap()).output();
        assert!(checked.as_ref().unwrap().status.success(), "{checked:?}");
    }
    let words = include_str!("../../../deploy/watch-alerts.yml")
        .split(|it: char| !it.is_alphanumeric() && it != '_');
    words
        .filter(|it| it.starts_with("thumbup_"))
        .for_each(|it| assert!(text.contains(&format!("\n{it}{{")), "{it}"));
}
