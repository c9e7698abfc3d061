//! How much of a hot key's bytes Redis is spared in the usual shapes, and how many connections idle clients take.

use futures_util::future::join_all;
use thumbup_tests::{RedisProxy, RedisServer, Resp, sleep_ms};

const CLIENTS: u64 = 20;
const READS_EACH: usize = 5_000;
const IDLE_CLIENTS: usize = 1_000;
/// Each `#` is one of 500 fields, and each `?` a key that is never read again.
const SHAPES: [&str; 5] = [
    "MGET ? ? page ? ?",
    "HGET fields #",
    "HMGET fields # # #",
    "ZSCORE scores #",
    "MULTI; GET page; EXEC",
];

/// The bytes that Redis sends for them, and the commands that it runs.
async fn cost(redis: &RedisServer, port: u16, shape: &str) -> [f64; 2] {
    let totals = async || {
        let fields =
            ["total_net_output_bytes", "total_commands_processed"].map(|it| redis.info(it));
        Vec::from_iter(join_all(fields).await.iter().map(|it| it.parse::<f64>().unwrap()))
    };
    let before = totals().await;
    join_all((0..CLIENTS).map(async |seed| {
        let (mut client, mut rng) = (Resp::connect(port).await, fastrand::Rng::with_seed(seed));
        for _ in 0..READS_EACH {
            let words = shape.split(' ').map(|word| match word {
                "#" => rng.u32(..500).to_string(),
                "?" => format!("cold:{}", rng.u64(..)),
                _ => word.into(),
            });
            client.ask(&Vec::from_iter(words).join(" ")).await;
        }
    }))
    .await;
    let after = totals().await;
    [0, 1].map(|at| after[at] - before[at])
}

pub async fn run(redis: &RedisServer) {
    let mut client = Resp::connect(redis.port).await;
    client.ask(&format!("SET page {}", "x".repeat(2_000))).await;
    for field in 0..500 {
        client
            .ask(&format!("HSET fields {field} {}; ZADD scores {field}.1 {field}", "x".repeat(100)))
            .await;
    }
    println!(
        "\n| Read | Of Redis's bytes, spared | Redis's commands, against direct |\n|---|--:|--:|"
    );
    for shape in SHAPES {
        let proxy = RedisProxy::start_bare(&redis.url(), &[]).await;
        let (direct, ours) =
            (cost(redis, redis.port, shape).await, cost(redis, proxy.port, shape).await);
        println!(
            "| `{shape}` | {:.1}% | {:.2} |",
            100.0 * (1.0 - ours[0] / direct[0]),
            ours[1] / direct[1]
        );
    }

    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let connections = async || redis.info("connected_clients").await.parse::<i64>().unwrap();
    let (before, proxy) = (connections().await, RedisProxy::start_bare(&redis.url(), &[]).await);
    let mut clients = join_all((0..IDLE_CLIENTS).map(|_| proxy.client())).await;
    join_all(clients.iter_mut().map(|client| client.ask("SET idle 1"))).await;
    sleep_ms(4_000).await;
    println!(
        "\nAfter 4 s, {IDLE_CLIENTS} idle clients take {} connections.",
        connections().await - before
    );
}
