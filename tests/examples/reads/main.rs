//! Reads through HTTP, with everything switched on. Needs wrk, and Linux.
//!
//! `cargo run --release -p thumbup-tests --example reads`

mod common;
mod viewers;
#[expect(dead_code, reason = "the benchmark of everyday traffic uses the rest")]
mod wrk;

use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use serde_json::json;
use thumbup_tests::{Client, Host, Kind, Process, Stack, eventually, free_port, sleep_ms};
use warp::Filter;

use crate::common::{HOT, POSTS, feed, median, stack_and_host};

/// The host's allocator, so that the bare server has the same advantage.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 7;
const SECONDS: u32 = 3;

/// Answers every request with the headers and body that the host gives for the hot post.
async fn serve_bare(port: u16, host: u16) {
    let mut reply = Client::new(host).read(1).await;
    reply.headers.remove("date");
    reply.headers.remove("content-length");
    let (headers, body) = (&*Box::leak(reply.headers.into()), &*reply.body.leak());
    let route = warp::any().map(move || {
        let mut response = warp::reply::Response::new(body.into());
        *response.headers_mut() = headers.clone();
        response
    });
    warp::serve(route).run(([127, 0, 0, 1], port)).await;
}

async fn redis_commands(stack: &Stack) -> f64 {
    stack.redis().info("total_commands_processed").await.parse().unwrap()
}

async fn hot_reads(stack: &Stack, host: &Host) {
    let (mut command, port) = (Command::new(std::env::current_exe().unwrap()), free_port());
    command.args([port, host.port].map(|port| port.to_string()));
    let logs = tempfile::TempDir::new().unwrap();
    host.heat(1).await;
    let _bare = Process::start(command, logs.path().join("log"));
    eventually("it listens", async || Client::new(port).read(1).await.status == 200).await;

    let (mut rates, mut ratios, mut commands, mut upkeep) = (vec![], vec![], vec![], vec![]);
    for _ in 0..ROUNDS {
        let start = redis_commands(stack).await;
        let bare = wrk::run(port, HOT, SECONDS).await;
        let middle = redis_commands(stack).await;
        let ours = wrk::run(host.port, HOT, SECONDS).await;
        commands.push((redis_commands(stack).await - middle) / ours.requests);
        upkeep.push((middle - start) / f64::from(SECONDS));
        ratios.push(ours.per_second / bare.per_second);
        rates.push(ours.per_second);
    }
    let (low, high) = ratios.iter().copied().minmax().into_option().unwrap();
    println!("| Hot reads a second | {:.0} |", median(rates));
    println!("| Against bare warp | {:.2} ({low:.2} to {high:.2}) |", median(ratios));
    println!("| Redis commands for each, upkeep included | {:.4} |", median(commands));
    println!("| Redis commands a second with no reads at all | {:.0} |", median(upkeep));
}

/// The same reads of a target with a text id, without a user and with one.
async fn text_ids(host: &Host) {
    const UUID: &str = "0b9f3c52-7c1e-4b6a-9d57-2f8e41a6c3d0";
    host.declare("article", json!({})).await;
    host.react(UUID, &format!("article/{UUID}/like"), true).await.ok();
    host.like(7, 1).await;
    let article = format!("/v1/reactions/article/{UUID}");
    for (who, [number, text]) in [("no user", [None; 2]), ("one user", [Some("7"), Some(UUID)])] {
        let mut ratios = Vec::new();
        for _ in 0..ROUNDS {
            let post = wrk::run_as(number, host.port, HOT, SECONDS).await;
            ratios.push(
                wrk::run_as(text, host.port, &article, SECONDS).await.per_second / post.per_second,
            );
        }
        let (low, high) = ratios.iter().copied().minmax().into_option().unwrap();
        println!(
            "| A hot text id against a hot post, {who} | {:.2} ({low:.2} to {high:.2}) |",
            median(ratios)
        );
    }
}

/// While another post takes all that the host can serve, cold ones each get 20 reads a second.
async fn turning_viral(host: &Host) {
    let surges = stream::iter(100..120).then(async |post| {
        let start = Instant::now();
        while host.read(post).await.tier() != "l1" {
            sleep_ms(50).await;
        }
        start.elapsed()
    });
    let (times, _) = join(surges.collect::<Vec<Duration>>(), wrk::run(host.port, HOT, 5)).await;
    let slowest = times.into_iter().max().unwrap().as_secs_f64();
    println!("| From turning viral to L1, the slowest of 20 | {slowest:.2} s |");
}

async fn warm_feed(stack: &Stack, host: &Host) {
    let ask = async || drop(host.as_user(7, "GET", &feed(200, 20)).await.ok());
    ask().await;
    let loads = host.metric("thumbup_database_loads_total").await;
    let scripts = stack.redis().scripts_during(ask()).await;
    let calls = scripts.iter().filter(|s| s.contains(":count:2") || s.contains(":user:7")).count();
    let loads = host.metric("thumbup_database_loads_total").await - loads;
    println!("| A feed of 20 for a loaded user: calls to Redis, queries | {calls}, {loads} |");
    stack.redis().run::<()>("CONFIG SET slowlog-log-slower-than -1").await;
}

/// Each new user asks about 100 posts, which makes 100 new keys, and for one post that is made up.
async fn distinct_keys(host: &Host) {
    for users in [0..10_000, 10_000..100_000, 100_000..200_000] {
        let keys = users.end * 100;
        let visits = stream::iter(users).for_each_concurrent(16, async |user| {
            host.as_user(1_000 + user, "GET", &feed(1 + user * 100 % POSTS, 100)).await.ok();
            host.read((1 << 40) + user).await;
        });
        visits.await;
        let megabytes = wrk::resident_megabytes(host.process.id());
        println!("| Resident memory after {keys} distinct keys | {megabytes:.0} MB |");
    }
}

#[tokio::main]
async fn main() {
    if let Some((port, host)) = std::env::args().skip(1).collect_tuple() {
        return serve_bare(port.parse().unwrap(), host.parse().unwrap()).await;
    }
    let (stack, host) = stack_and_host(Kind::MysqlJournal, &[]).await;

    println!("| Measure | Result |\n|---|--:|");
    hot_reads(&stack, &host).await;
    text_ids(&host).await;
    viewers::cost(&host).await;
    turning_viral(&host).await;
    warm_feed(&stack, &host).await;
    distinct_keys(&host).await;
}
