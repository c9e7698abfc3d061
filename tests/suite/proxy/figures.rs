//! What the proxy and `replay` say that Redis is spared, against what Redis has run.

use futures_util::future::join_all;
use itertools::Itertools;
use thumbup_tests::{RedisProxy, RedisServer, Resp, eventually, run};

use super::fixture::start;

/// Without those of the test itself.
async fn commands_run(admin: &mut Resp) -> f64 {
    let stats = admin.ask("INFO commandstats").await;
    let calls = stats.split(' ').filter(|it| !it.starts_with("cmdstat_config"));
    calls.filter_map(|it| it.split_once(":calls=")?.1.split(',').next()?.parse::<f64>().ok()).sum()
}

/// So many clients each send the commands again and again, one at a time.
async fn send(proxy: &RedisProxy, clients: usize, commands: &str, rounds: usize) -> f64 {
    join_all((0..clients).map(async |_| {
        let mut client = Resp::connect(proxy.port).await;
        for command in (0..rounds).flat_map(|_| commands.split(';')) {
            client.ask(command).await;
        }
    }))
    .await;
    let sent = (clients * rounds * commands.split(';').count()) as f64;
    eventually("all are counted", async || proxy.metric("commands_total").await >= sent).await;
    sent
}

#[tokio::test]
async fn the_net_figure_is_what_redis_was_spared_and_redis_gets_at_most_a_tenth_more() {
    let wide = format!("MGET {}", (0..100).join(" "));
    let changing = format!("{wide}; {wide}; {wide}; SET 1 1");
    for (clients, commands, rounds, most) in [
        (1, "GET a; GET a; GET a; SET a 1", 500, 1.1),
        (1, &wide, 2_000, 1.1),
        (1, &changing, 500, 1.1),
        (1, "SETRANGE a 20000 x; GET a; GET a; GET a; GET a", 400, 1.1),
        (50, "GET a", 100, 0.6),
    ] {
        let redis = RedisServer::start("").await;
        let mut admin = Resp::connect(redis.port).await;
        admin.ask("CONFIG RESETSTAT").await;
        let proxy = RedisProxy::start(&redis.url(), &[]).await;
        let sent = send(&proxy, clients, commands, rounds).await;
        let (claimed, ran) =
            (proxy.metric("net_spared_commands").await, commands_run(&mut admin).await);
        assert!((sent - ran - claimed).abs() <= 5.0, "{commands}: {claimed}, not {sent} - {ran}");
        assert!(ran <= most * sent, "{commands}: {ran} for {sent}");
    }
}

#[tokio::test]
async fn observing_adds_no_command_and_predicts_the_net_figure() {
    for (clients, commands, rounds, shares) in
        [(1, "GET a; GET a; GET a; SET a 1", 500, -0.1..0.05), (50, "GET a", 100, 0.4..1.0)]
    {
        let redis = RedisServer::start("").await;
        let proxy = RedisProxy::start(&redis.url(), &["--observe"]).await;
        let mut admin = Resp::connect(redis.port).await;
        admin.ask("CONFIG RESETSTAT").await;
        let sent = send(&proxy, clients, commands, rounds).await;
        assert_eq!(commands_run(&mut admin).await, sent);
        let share = proxy.metric("net_spared_commands").await / sent;
        assert!(shares.contains(&share), "{commands}: {share}");
    }
}

#[tokio::test]
async fn a_frozen_redis_shows_as_down() {
    for flag in ["--observe", "--observe=false"] {
        let (mut redis, proxy, mut client) = start("", &[flag]).await;
        let up = format!("up{{node=\"127.0.0.1:{}\"}}", redis.port);
        eventually("it is up", async || proxy.metric(&up).await == 1.0).await;
        redis.process.freeze();
        client.send("GET a").await;
        eventually("it is down", async || proxy.metric(&up).await == 0.0).await;
        redis.process.thaw();
        eventually("it is up again", async || proxy.metric(&up).await == 1.0).await;
    }
}

#[tokio::test]
async fn hits_are_counted_by_key_and_in_bytes() {
    let (redis, proxy, mut client) = start("", &["--min-rate=0"]).await;
    client.ask("SET a 0123456789").await;
    send(&proxy, 1, "GET a", 1_000).await;
    eventually("all are counted", async || proxy.metric("commands_total").await == 1_002.0).await;
    let hits = 1_000.0 - redis.calls("get").await as f64;
    assert!(hits > 900.0 && proxy.metric(r#"hot_key_spared_per_second{key="a"}"#).await > 0.0);
    assert_eq!(proxy.metric("spared_commands_total").await, hits);
    assert_eq!(proxy.metric("spared_bytes_total").await, hits * 17.0);
    assert_eq!(proxy.metric("reply_bytes_total").await, 1_000.0 * 17.0 + 12.0);
}

#[tokio::test]
async fn replay_predicts_the_hits_of_the_proxy() {
    for shape in [
        "GET hot",
        "MGET hot other:#",
        "HGET hash #",
        "HGET hash %",
        "HMGET hash % 1 %",
        "MULTI; GET hot; EXEC",
        "GET hot; GET hot; GET hot; SET hot #",
        &format!("{}SET hot #", "GET hot; ".repeat(40)),
    ] {
        let rounds = 1_600 / shape.split(';').count();
        let commands = (0..rounds)
            .map(|n| shape.replace('#', &(n % 500).to_string()).replace('%', &(n % 19).to_string()))
            .join(";");
        let (direct, (_redis, proxy, _)) = (RedisServer::start("").await, start("", &[]).await);
        let (mut monitor, mut client) =
            (Resp::connect(direct.port).await, Resp::connect(direct.port).await);
        monitor.ask("MONITOR").await;
        let mut proxied = Resp::connect(proxy.port).await;
        for command in commands.split(';') {
            tokio::join!(client.ask(command), proxied.ask(command));
        }
        let count = commands.split(';').count();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, monitor.frames(count).await.unwrap()).unwrap();
        let output =
            run("replay", ["--json", "--format=monitor", file.path().to_str().unwrap()]).await;
        let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let predicted = json["policies"][0]["hit_ratio"].as_f64().unwrap();

        eventually("all are counted", async || proxy.metric("commands_total").await > count as f64)
            .await;
        let hits =
            proxy.metric("spared_commands_total").await / commands.matches("GET").count() as f64;
        assert!((predicted - hits).abs() < 0.1, "{shape}: {predicted}, not {hits}");
    }
}
