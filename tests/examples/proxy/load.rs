//! Load from redis-benchmark, and what it costs Redis.

use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use thumbup_tests::{Process, RedisServer, Resp, eventually, sleep_ms};

const BYSTANDER_TIME: Duration = Duration::from_secs(3);

pub struct Load {
    pub command: &'static str,
    pub clients: u32,
    pub pipeline: u32,
    pub requests: u32,
}

#[derive(Clone, Default)]
pub struct Outcome {
    pub rate: f64,
    /// Commands that Redis ran, of any kind, for each request.
    pub reaching: f64,
    pub redis_micros: f64,
    pub p99_ms: f64,
}

impl Load {
    /// It stops when the result is dropped.
    pub fn start(&self, port: u16) -> (Process, TempDir) {
        let Self { command, clients, pipeline, requests } = self;
        let args = format!("--csv -p {port} -c {clients} -P {pipeline} -n {requests} {command}");
        let (mut benchmark, folder) = (Command::new("redis-benchmark"), TempDir::new().unwrap());
        benchmark.args(args.split(' '));
        (Process::start(benchmark, folder.path().join("log")), folder)
    }

    pub async fn run(&self, redis: &RedisServer, port: u16) -> Outcome {
        let before = usage(redis).await;
        let (mut process, _folder) = self.start(port);
        eventually("the load ends", async || process.exit_status().is_some()).await;
        let (after, log, requests) = (usage(redis).await, process.log(), f64::from(self.requests));
        let rate = log.lines().last().and_then(|line| line.split('"').nth(3)?.parse().ok());
        Outcome {
            rate: rate.unwrap_or_else(|| panic!("{log}")),
            reaching: (after.0 - before.0) / requests,
            redis_micros: 1e6 * (after.1 - before.1) / requests,
            p99_ms: 0.0,
        }
    }
}

/// Commands, and seconds of processor time.
pub async fn usage(redis: &RedisServer) -> (f64, f64) {
    let info: String = redis.run("INFO stats cpu").await;
    let field = |name: &str| {
        let value = info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap().parse::<f64>().unwrap()
    };
    (field("total_commands_processed"), field("used_cpu_sys") + field("used_cpu_user"))
}

/// One client that reads a cold key now and then.
pub async fn bystander(port: u16) -> Outcome {
    let (mut client, mut times, start) = (Resp::connect(port).await, Vec::new(), Instant::now());
    while start.elapsed() < BYSTANDER_TIME {
        let asked = Instant::now();
        let reply = client.ask(&format!("GET key:{:012}", fastrand::u32(..1_000_000))).await;
        times.push(asked.elapsed());
        assert!(reply.starts_with("$100 "));
        sleep_ms(2).await;
    }
    times.sort();
    Outcome { p99_ms: times[times.len() * 99 / 100].as_secs_f64() * 1e3, ..Outcome::default() }
}
