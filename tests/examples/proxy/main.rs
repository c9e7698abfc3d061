//! `thumbup proxy` beside direct Redis, nutcracker and haproxy. Needs those two, and redis-benchmark.
//! Prints Markdown.
//!
//! `cargo run --release -p thumbup-tests --example proxy`

mod costs;
mod load;
mod memory;
mod routes;
mod shapes;

use itertools::Itertools;
use thumbup_tests::{RedisServer, Resp, sleep_ms};

use self::load::{Load, Outcome};
use self::routes::{Route, Routes};

const ROUNDS: usize = 3;
const UNIFORM: &str = "-r 1000000 GET key:__rand_int__";
/// A name, redis-benchmark's arguments, and the requests of one turn without a pipeline and with.
const LOADS: [(&str, &str, [u32; 2]); 5] = [
    ("One hot `GET`", "GET hot", [100_000, 1_000_000]),
    ("Hot `HGETALL`", "HGETALL hash", [8_000, 8_000]),
    ("Hot `ZRANGE`", "ZRANGE board 0 99 WITHSCORES", [30_000, 30_000]),
    ("Uniform `GET`s", UNIFORM, [100_000, 400_000]),
    ("Uniform `SET`s", "-r 1000000 SET other:__rand_int__ value", [100_000, 400_000]),
];

async fn fill(redis: &RedisServer) {
    let value = "x".repeat(100);
    let script = format!(
        "redis.call('SET', 'hot', '{value}')
         for i = 1, 1000 do redis.call('HSET', 'hash', 'field:' .. i, 'value:' .. i) end
         for i = 1, 1000 do redis.call('ZADD', 'board', i * 1.5, 'player:' .. i) end
         for i = 0, 999999 do redis.call('SET', string.format('key:%012d', i), '{value}') end"
    );
    let mut client = Resp::connect(redis.port).await;
    client.write(&Resp::encode(&["EVAL", &script, "0"])).await;
    assert_eq!(client.hear(1).await, "$-1");
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    values.sorted_by(f64::total_cmp).nth(ROUNDS / 2).unwrap()
}

/// Each route's outcomes, from rounds in which the routes take turns.
async fn rounds(routes: &[Route], turn: impl AsyncFn(u16) -> Outcome) -> Vec<Vec<Outcome>> {
    let mut outcomes = vec![Vec::new(); routes.len()];
    for _ in 0..ROUNDS {
        for (route, outcomes) in routes.iter().zip(&mut outcomes) {
            outcomes.push(turn(route.port).await);
        }
    }
    outcomes
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let redis = RedisServer::start("").await;
    fill(&redis).await;
    let all = Routes::start(&redis).await;
    let names = all.routes.iter().map(|route| route.name).join(" | ");
    println!("| Load | Pipeline | {names} | Reaching Redis | Redis's CPU for a read, µs |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for (name, command, counts) in LOADS {
        for (pipeline, requests) in [1, 16].into_iter().zip(counts) {
            let load = Load { command, clients: 50, pipeline, requests };
            let outcomes = rounds(&all.routes, async |port| load.run(&redis, port).await).await;
            let of = |route: usize, figure: fn(&Outcome) -> f64| {
                median(outcomes[route].iter().map(figure))
            };
            let rates = (0..outcomes.len())
                .map(|route| format!("{:.0}", of(route, |it| it.rate)))
                .join(" | ");
            let ours = outcomes.len() - 1;
            let (direct, proxied) = (of(0, |it| it.redis_micros), of(ours, |it| it.redis_micros));
            let reaching = 100.0 * of(ours, |it| it.reaching);
            println!(
                "| {name} | {pipeline} | {rates} | {reaching:.2}% | {direct:.2} to {proxied:.3}, {:.1}x less |",
                direct / proxied
            );
        }
    }

    println!("\n| A bystander's p99, ms, beside a hot `HGETALL` with a pipeline of | {names} |");
    println!("|---|--:|--:|--:|--:|");
    for pipeline in [1, 16] {
        let outcomes = rounds(&all.routes, async |port| {
            let _crowd =
                Load { command: "HGETALL hash", clients: 50, pipeline, requests: 1_000_000 }
                    .start(port);
            // Until the crowd is at its full rate.
            sleep_ms(500).await;
            load::bystander(port).await
        });
        let p99 = |it: &Vec<Outcome>| format!("{:.2}", median(it.iter().map(|it| it.p99_ms)));
        println!("| {pipeline} | {} |", outcomes.await.iter().map(p99).join(" | "));
    }
    shapes::run(&redis).await;
    costs::run(&redis).await;
    memory::run(&redis).await;
}
