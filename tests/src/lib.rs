//! Starts real servers and hosts for the tests and the benchmarks, on free loopback ports and in
//! temporary folders. Each stops when it is dropped.

mod client;
mod database;
pub mod faults;
mod host;
mod mysql;
mod nginx;
mod postgres;
mod process;
mod proxy;
mod rabbitmq;
mod redis_proxy;
mod redis_server;
mod remoting;
mod replay;
mod resp;
mod rocketmq;
mod stack;
mod staleness;
mod template;
mod tokens;
mod topology;
mod vitess;
mod webhook;

use std::time::{Duration, Instant};

pub use client::{Client, KEY, Reply};
pub use database::{Database, Engine};
pub use host::{Host, run, thumbup};
pub use mysql::MysqlServer;
pub use nginx::Nginx;
pub use postgres::{PgBouncer, PostgresServer};
pub use process::{Process, free_port};
pub use proxy::{Proxy, Trap};
pub use rabbitmq::{RabbitServer, Subscription};
pub use redis_proxy::RedisProxy;
pub use redis_server::RedisServer;
pub use replay::replay;
pub use resp::Resp;
pub use rocketmq::RocketServer;
pub use stack::{Kind, Stack};
pub use staleness::{Answer, MAX_STALENESS, right_by};
pub use tokens::{JWT_FLAGS, JWT_SECRET, claims, hs256, signed, token};
pub use topology::{RedisGroup, Topology};
pub use vitess::{Tablet, Vitess};
pub use webhook::{Call, Conduct, WEBHOOK_SECRET, Webhook};

/// Generous, since it only ends a test that would hang.
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);
const POLL_MS: u64 = 20;

/// Waits until `check` holds.
pub async fn eventually(what: &str, check: impl AsyncFnMut() -> bool) {
    within(GIVE_UP_AFTER, what, check).await;
}

async fn within(limit: Duration, what: &str, mut check: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !check().await {
        assert!(start.elapsed() < limit, "gave up waiting until {what}");
        sleep_ms(POLL_MS).await;
    }
}

/// Only for when time itself must pass in another process, and more of it does no harm. Say why at
/// the call. To wait for something to happen, use [`eventually`].
pub async fn sleep_ms(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}
