//! What the proxy costs where it can save little: commands for Redis, and round trips for a client.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use itertools::Itertools;
use thumbup_tests::{Proxy, RedisProxy, RedisServer, Resp};

use crate::load::usage;

const SECONDS: u64 = 5;
const COMMANDS_PER_SECOND: u64 = 240;
const DELAY: Duration = Duration::from_millis(10);
const TURNS: usize = 150;

pub async fn run(redis: &RedisServer) {
    let wide = format!("MGET {}", (0..100).map(|key| format!("key:{key:012}")).join(" "));
    println!(
        "\n| 240 commands a second, from 50 clients | Redis's commands, against direct |\n|---|--:|"
    );
    for (name, commands) in [
        ("Three `GET`s to each `SET`", ["GET a", "GET a", "GET a", "SET a 1"]),
        ("An `MGET` of 100 keys", [&wide; 4].map(String::as_str)),
        ("Three of those to each `SET`", [&wide, &wide, &wide, "SET key:000000000001 1"]),
    ] {
        println!("| {name} | {:.2} |", commands_per_request(redis, &commands).await);
    }
    println!("\n| Pipeline | Round trips beyond direct: median | 95th percentile |\n|---|--:|--:|");
    for pipeline in [
        "GET hot",
        "GET hot; HGET hash field:1",
        "GET hot; INCR n",
        "INCR n; GET hot",
        "EVAL return~~1 0",
    ] {
        let [median, high] = extra_round_trips(redis, pipeline).await;
        println!("| `{}` | {median:.2} | {high:.2} |", pipeline.replace("~~", " "));
    }
}

async fn commands_per_request(redis: &RedisServer, commands: &[&str]) -> f64 {
    let proxy = RedisProxy::start_bare(&redis.url(), &[]).await;
    let mut clients = join_all((0..50).map(|_| proxy.client())).await;
    let mut ticks = tokio::time::interval(Duration::from_micros(1_000_000 / COMMANDS_PER_SECOND));
    let (before, count) = (usage(redis).await.0, (SECONDS * COMMANDS_PER_SECOND) as usize);
    for turn in 0..count {
        ticks.tick().await;
        clients[turn % 50].ask(commands[turn % commands.len()]).await;
    }
    (usage(redis).await.0 - before) / count as f64
}

/// With Redis far away, and a hit before each turn.
async fn extra_round_trips(redis: &RedisServer, pipeline: &str) -> [f64; 2] {
    let link = Proxy::start(redis.port).await;
    let proxy =
        RedisProxy::start_bare(&format!("127.0.0.1:{}", link.port), &["--min-rate=5"]).await;
    link.delay(DELAY);
    let times = async |port| {
        let (mut client, mut times) = (Resp::connect(port).await, Vec::new());
        for _ in 0..TURNS {
            client.ask("GET hot").await;
            let start = Instant::now();
            client.ask(pipeline).await;
            times.push(start.elapsed().as_secs_f64());
        }
        times.sort_by(f64::total_cmp);
        times
    };
    let (direct, proxied) = tokio::join!(times(link.port), times(proxy.port));
    [TURNS / 2, TURNS * 95 / 100].map(|at| (proxied[at] - direct[at]) / direct[TURNS / 2])
}
