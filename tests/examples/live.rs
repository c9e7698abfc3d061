//! What live streams cost a host, and how late they show a like that another host has acknowledged.
//!
//! `cargo run --release -p thumbup-tests --example live`

use std::time::{Duration, Instant};

use itertools::Itertools;
use serde_json::json;
use thumbup_tests::{Host, Kind, Stack};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// 5,000 likes a second, for 20 s.
const BATCH: u64 = 50;
const PERIOD: Duration = Duration::from_millis(10);
const BATCHES: u64 = 2_000;

async fn open(port: u16) -> TcpStream {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    socket.write_all(b"GET /v1/live/video?id=viral HTTP/1.1\r\nhost: a\r\n\r\n").await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    socket
}

/// When it saw each count, up to the last.
async fn view(mut socket: TcpStream) -> Vec<(u64, Instant)> {
    let (mut seen, mut text) = (Vec::<(u64, Instant)>::new(), Vec::with_capacity(512));
    while seen.last().is_none_or(|(count, _)| *count < BATCH * BATCHES) {
        assert!(socket.read_buf(&mut text).await.unwrap() > 0, "the stream has ended");
        let Some(end) = memchr::memmem::rfind(&text, b"}}") else { continue };
        let digits = text[..end].rsplit(|&byte| byte == b':').next().unwrap();
        seen.push((str::from_utf8(digits).unwrap().parse().unwrap(), Instant::now()));
        text.drain(..end + 2);
    }
    seen
}

/// When each batch was acknowledged.
async fn like(host: &Host) -> Vec<Instant> {
    let (mut acknowledged, mut ticks) = (Vec::new(), tokio::time::interval(PERIOD));
    while (acknowledged.len() as u64) < BATCHES {
        // One that is late takes those that are due along.
        let (first, due) = (acknowledged.len() as u64, ticks.tick().await);
        let late = (due.elapsed().as_micros() / PERIOD.as_micros()) as u64;
        let batches = (1 + late).min(1_000 / BATCH).min(BATCHES - first);
        for _ in 1..batches {
            ticks.tick().await;
        }
        let item = |user| json!({"type": "video", "id": "viral", "kind": "like", "user_id": user});
        let items = (first * BATCH..(first + batches) * BATCH).map(item).collect_vec();
        host.send("POST", "/v1/reactions", json!({"items": items})).await.ok();
        acknowledged.extend((0..batches).map(|_| Instant::now()));
    }
    acknowledged
}

async fn run(name: &str, kind: Kind, viewers: usize) {
    let mut stack = Stack::start(kind).await;
    stack.redis.take_if(|_| !kind.is_journal());
    let (writer, host) = (stack.host().await, stack.host().await);
    writer.declare("video", json!({})).await;
    let mut streams = JoinSet::new();
    while streams.len() < viewers {
        let opening = (0..500.min(viewers)).map(|_| open(host.port));
        for socket in futures_util::future::join_all(opening).await {
            streams.spawn(view(socket));
        }
    }
    let loads = async || host.metric("thumbup_database_loads_total").await as f64;
    let (before, start) = (loads().await, Instant::now());
    let acknowledged = like(&writer).await;
    let seconds = start.elapsed().as_secs_f64();
    let reads = (loads().await - before) / seconds;
    let mut delays = Vec::new();
    for seen in streams.join_all().await {
        for (batch, &at) in (1..).zip(&acknowledged).step_by(7) {
            delays.push(seen[seen.partition_point(|(count, _)| *count < batch * BATCH)].1 - at);
        }
    }
    delays.sort_unstable();
    let [p50, p99] = [50, 99].map(|percent| delays[delays.len() * percent / 100].as_millis());
    let (rate, mb) = ((BATCH * BATCHES) as f64 / seconds, host.process.peak_mb());
    println!("| {name} | {viewers} | {rate:.0} | {p50} | {p99} | {reads:.1} | {mb} |");
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    println!("| Back ends | Viewers | Likes a second | p50, ms | p99, ms | Reads a second | MB |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    run("PostgreSQL", Kind::Postgres, 10).await;
    run("PostgreSQL", Kind::Postgres, 10_000).await;
    run("With Redis and `journal`", Kind::PostgresJournal, 10_000).await;
}
