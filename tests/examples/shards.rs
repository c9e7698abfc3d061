//! What a like and a feed cost each shard of Vitess, and the unsharded keyspace. Prints Markdown.
//!
//! `cargo run --release -p thumbup-tests --example shards`

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use serde_json::json;
use thumbup_store::{Action, Change, Declaration, Kind, Location, Store, Target};
use thumbup_tests::{Client, Database, Host, Vitess, run, sleep_ms};

const TARGETS: usize = 20_000;
const CONNECTIONS: usize = 64;
const SPAN: Duration = Duration::from_secs(10);
/// Longer than a host takes to fold the trends, which is part of a like's cost.
const AFTERWARDS_MS: u64 = 4_000;
const EVENTS: usize = 60_000;

#[derive(Clone, Copy)]
enum Load {
    Idle,
    Likes,
    Feeds,
}

/// Statements and rows, of the unsharded keyspace and then of each shard.
async fn counters(cluster: &Vitess) -> Vec<[f64; 2]> {
    let sql = "SHOW GLOBAL STATUS WHERE Variable_name = 'Questions' OR Variable_name LIKE 'Innodb_rows_%'";
    join_all([&cluster.global].into_iter().chain(&cluster.shards).map(async |tablet| {
        let rows = tablet.query(sql).await;
        let sum = |wanted| {
            let some = rows.iter().filter(|row| (row[0] == "Questions") == wanted);
            some.map(|row| row[1].parse::<f64>().unwrap()).sum()
        };
        [sum(true), sum(false)]
    }))
    .await
}

/// Returns how many requests were answered, and how far the counters moved.
async fn measure(
    cluster: &Vitess,
    host: &Client,
    load: Load,
    connections: usize,
) -> (f64, Vec<[f64; 2]>) {
    let (before, start) = (counters(cluster).await, Instant::now());
    let each = (0..connections).map(async |_| {
        let mut answered = 0.0;
        while start.elapsed() < SPAN {
            let (user, id) = (format!("u{}", fastrand::u32(..)), || fastrand::usize(..TARGETS));
            match load {
                Load::Idle => sleep_ms(10).await,
                Load::Likes => {
                    _ = host.react(&user, &format!("page/{}/like", id()), true).await.ok()
                }
                Load::Feeds => {
                    let feed = format!(
                        "/v1/reactions/page?id={}",
                        [0; 20].map(|_| id()).iter().join("&id=")
                    );
                    assert_eq!(
                        host.as_user(user, "GET", &feed).await.ok()["items"][19]["mine"],
                        json!([])
                    );
                }
            }
            answered += 1.0;
        }
        answered
    });
    let answered = join_all(each).await.iter().sum();
    sleep_ms(AFTERWARDS_MS).await;
    let moved = counters(cluster).await.into_iter().zip(before);
    (answered, moved.map(|(new, old)| [new[0] - old[0], new[1] - old[1]]).collect())
}

/// Events a second, from rows that wait.
async fn sequencer_ceiling(url: &str) -> f64 {
    let store = Store::open(Location::url(url), false, 4).await.unwrap();
    let mode = store.setup().await.unwrap().unwrap().mode;
    let with_events = Declaration { events: Some(true), ..Declaration::default() };
    store.put_type(&mode, "page", &with_events).await.unwrap().unwrap();
    let unix_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let changes = (0..EVENTS).map(|index| Change {
        user: format!("e{index}").parse().unwrap(),
        target: Target::new("page", &(index % TARGETS).to_string()).unwrap(),
        kind: Kind::LIKE,
        action: Action::On,
        unix_ms,
    });
    stream::iter(changes.collect_vec().chunks(1_000))
        .for_each(async |batch| _ = store.apply(&mode, batch, &[]).await.unwrap())
        .await;
    let start = Instant::now();
    store.sequence(&mode).await.unwrap();
    EVENTS as f64 / start.elapsed().as_secs_f64()
}

#[tokio::main]
async fn main() {
    println!(
        "| Shards | Load | A second | Statements, each shard | Rows, each shard | Unsharded statements | Unsharded rows |"
    );
    println!("|--:|---|--:|--:|--:|--:|--:|");
    let (file, mut ceilings) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    let rows = (0..TARGETS).map(|id| format!("page,{id},like,first,2020-01-01\n"));
    std::fs::write(&file, format!("type,id,kind,user_id,reacted_at\n{}", rows.format(""))).unwrap();
    for shards in [1, 2, 4] {
        let mut database = Database::Vitess(Vitess::start(shards).await.into());
        let (url, path) = (database.url(), file.path().display().to_string());
        let flag = format!("--database={url}");
        assert!(run("import", [&flag, "--declare", &path]).await.status.success());
        let (host, cluster) = (Host::start(&[flag]).await, &*database.vitess());
        sleep_ms(AFTERWARDS_MS).await;
        let (_, idle) = measure(cluster, &host, Load::Idle, 1).await;
        let seconds = SPAN.as_secs_f64() + AFTERWARDS_MS as f64 / 1e3;
        println!(
            "| {shards} | Idle | | | | {:.0} | {:.0} |",
            idle[0][0] / seconds,
            idle[0][1] / seconds
        );
        for (name, load, connections) in [
            ("Likes, one client", Load::Likes, 1),
            ("Likes", Load::Likes, CONNECTIONS),
            ("Signed-in feeds", Load::Feeds, CONNECTIONS),
        ] {
            let (answered, moved) = measure(cluster, &host, load, connections).await;
            let [statements, rows] = [0, 1].map(|column| {
                let each =
                    moved.iter().zip(&idle).skip(1).map(|(busy, idle)| busy[column] - idle[column]);
                each.fold(0.0, f64::max) / answered
            });
            println!(
                "| {shards} | {name} | {:.0} | {statements:.2} | {rows:.1} | {:.0} | {:.0} |",
                answered / SPAN.as_secs_f64(),
                moved[0][0] / seconds,
                moved[0][1] / seconds
            );
        }
        drop(host);
        ceilings.push(format!("{:.0} on {shards}", sequencer_ceiling(&url).await));
        assert_eq!(database.number("SELECT COUNT(*) FROM thumbup_event").await, EVENTS as i64);
    }
    println!("\nThe sequencer's events a second, by shards: {}", ceilings.join(", "));
}
