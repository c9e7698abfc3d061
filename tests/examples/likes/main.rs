//! Likes a second through HTTP on one viral post, against one transaction for each like.
//!
//! `cargo run --release -p thumbup-tests --example likes -- ARGUMENTS`, which are one of:
//!
//! - `[ROWS]`: on MariaDB
//! - `toggles [COUNT]`: whether a hot row bloats on PostgreSQL
//! - `distant`: on a database 2 ms away
//! - `text [ROWS]`: text ids against numbers
//! - `events`: what those cost
//! - `jobs [ROWS]`: what a ban and a merge do to other likes
//! - `lookup`: `/v1/lookup` against SQL

mod baseline;
mod distance;
mod events;
mod jobs;
mod load;
mod lookup;
mod text_ids;
mod timing;

use std::process::Command;
use std::time::{Duration, Instant};

use thumbup_tests::{
    Client, Database, Engine, Host, Kind, MysqlServer, PostgresServer, Process, RedisServer, Stack,
    eventually, free_port, sleep_ms,
};

use self::distance::distant_url;
use self::timing::{Timing, VIRAL, new_users, time, time_batches};

const HEAVY_USER: i64 = 1 << 40;

/// Commits stay as durable as by default. Only the caches are sized for a server.
async fn stack(kind: Kind, buffer_pool: &str) -> Stack {
    let database = if kind.engine() == Engine::Postgres {
        let options = [&format!("shared_buffers={buffer_pool}B"), "max_wal_size=4GB"];
        Database::Postgres(PostgresServer::start(&options).await.into())
    } else {
        let pool = format!("--innodb-buffer-pool-size={buffer_pool}");
        Database::Mysql(
            MysqlServer::start(&[pool, "--innodb-log-file-size=512M".into()]).await.into(),
        )
    };
    Stack { kind, database, redis: Some(RedisServer::start("appendonly yes").await) }
}

fn print_row(what: &str, timing: &Timing, against: &Timing) {
    let ms = |duration: Duration| duration.as_secs_f64() * 1e3;
    let (rate, ratio) = (timing.per_second, timing.per_second / against.per_second);
    println!(
        "| {what} | {rate:.0} | {ratio:.2}x | {:.1} | {:.1} |",
        ms(timing.p50),
        ms(timing.p99)
    );
}

/// The best of several pool sizes.
async fn time_baseline(count: i64, is_distant: bool) -> Timing {
    let mut stack = stack(Kind::Mysql, "1G").await;
    let url = if is_distant { distant_url(&mut stack) } else { stack.database.url() };
    stack.host().await.create_posts([VIRAL]).await;
    let (logs, mut timings) = (tempfile::TempDir::new().unwrap(), Vec::new());
    for (round, connections) in (0..).zip(["2", "8", "32"]) {
        let (mut command, port) = (Command::new(std::env::current_exe().unwrap()), free_port());
        command.args(["baseline", &port.to_string(), &url, connections]);
        let _server = Process::start(command, logs.path().join("log"));
        eventually("it listens", async || Client::new(port).call("GET", "/").await.status == 404)
            .await;
        timings.push(time(&mut stack, port, true, count, new_users(round * count)).await);
    }
    timings.into_iter().max_by(|a, b| a.per_second.total_cmp(&b.per_second)).unwrap()
}

async fn time_mode(kind: Kind, rows: i64, baseline: &Timing) {
    let (mut stack, step) = (stack(kind, "1G").await, rows / 10);
    // Only for the one user below, who is far over any sensible limit.
    let host = stack.host_with(&["--user-rate=1000000"]).await;
    host.create_posts([VIRAL]).await;
    let (mode, port) = (if kind.is_journal() { "`journal`" } else { "`database`" }, host.port);

    let likes = time(&mut stack, port, true, step, new_users(0)).await;
    print_row(&format!("**{mode}**, the first {step} likes"), &likes, baseline);
    let unlikes = time(&mut stack, port, false, step, new_users(0)).await;
    print_row("Unliking those", &unlikes, baseline);
    let batches = time_batches(&stack, port, step, new_users(step)).await;
    print_row(&format!("As many, {} to a request", load::BATCH), &batches, baseline);
    time_batches(&stack, port, rows - 2 * step, new_users(2 * step)).await;
    let late = time(&mut stack, port, true, step, new_users(rows)).await;
    print_row(&format!("The last {step} of {rows} likes"), &late, baseline);
    let late = time(&mut stack, port, false, step, new_users(rows)).await;
    print_row("Unliking those", &late, baseline);
    time_one_user(&mut stack, &host, step, baseline).await;
    assert_eq!(stack.database.miscounted().await, 0);
}

/// With many clients, and with one that waits for each reply.
async fn time_distant() {
    println!("| Run | A second | To baseline | p50, ms | p99, ms |\n|---|--:|--:|--:|--:|");
    let baseline = time_baseline(1_000, true).await;
    print_row("**Baseline**", &baseline, &baseline);
    for (mode, kind) in [("database", Kind::Mysql), ("journal", Kind::MysqlJournal)] {
        let mut stack = stack(kind, "1G").await;
        let database = format!("--database={}", distant_url(&mut stack));
        let host = stack.host_with(&[&database]).await;
        host.create_posts(1..=2).await;
        let crowd = time(&mut stack, host.port, true, 100_000, new_users(0)).await;
        print_row(&format!("`{mode}`, a crowd"), &crowd, &baseline);
        for (who, post) in [("a new user", VIRAL), ("a user who has just liked another post", 2)] {
            let mut waits = Vec::new();
            for user in 1..=200 {
                let start = Instant::now();
                host.like(HEAVY_USER + user, post).await;
                waits.push(start.elapsed().as_secs_f64() * 1e3);
            }
            waits.sort_by(f64::total_cmp);
            println!(
                "| `{mode}`, one at a time, {who} | | | {:.1} | {:.1} |",
                waits[100], waits[198]
            );
        }
    }
}

/// One user likes post after post, which no batch can fold into one row of `blog`.
async fn time_one_user(stack: &mut Stack, host: &Host, likes: i64, baseline: &Timing) {
    let more = likes / 10;
    stack.database.insert_posts(2..2 + likes + 2 * more).await;
    // Until the host has seen the new ids, it takes them for made-up ones.
    sleep_ms(3_000).await;
    let posts = |first: i64| move |index| (HEAVY_USER, 2 + first + index);
    let early = time(stack, host.port, true, more, posts(0)).await;
    print_row(&format!("One user's first {more} posts"), &early, baseline);
    time(stack, host.port, true, likes - more, posts(more)).await;
    sleep_ms(500).await;
    let late = time(stack, host.port, true, more, posts(likes)).await;
    print_row(&format!("The same after {likes}"), &late, baseline);
}

/// The same users like and unlike one post, round after round, while autovacuum has its defaults.
async fn time_toggles(toggles: i64) {
    const ROUNDS: i64 = 50;
    let (mut stack, users) = (stack(Kind::Postgres, "1G").await, toggles / ROUNDS / 2);
    let host = stack.host().await;
    host.create_posts([VIRAL]).await;
    let mut rates = Vec::new();
    for _ in 0..ROUNDS {
        let likes = time(&mut stack, host.port, true, users, new_users(0)).await;
        let unlikes = time(&mut stack, host.port, false, users, new_users(0)).await;
        rates.push(2.0 / (1.0 / likes.per_second + 1.0 / unlikes.per_second));
    }
    let tenths = rates.chunks(5).map(|it| 5.0 / it.iter().map(|rate| 1.0 / rate).sum::<f64>());
    let tenths: Vec<f64> = tenths.collect();
    println!("\nToggles a second in each tenth of {toggles}: {tenths:.0?}");
    let size = |table| format!("pg_size_pretty(pg_total_relation_size('{table}'))");
    let sizes = stack.database.query(&format!("SELECT {}, {}", size("blog"), size("thumb"))).await;
    println!(
        "The last against the first: {:.2}; `blog` and `thumb`: {:?}",
        tenths[9] / tenths[0],
        sizes[0]
    );
    assert_eq!(stack.database.miscounted().await, 0);
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [_, port, url, connections] = &args[..] {
        let (port, connections) = (port.parse().unwrap(), connections.parse().unwrap());
        let serve = baseline::serve(port, url, connections);
        return tokio::runtime::Runtime::new().unwrap().block_on(serve);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    if args.first().is_some_and(|first| first == "text") {
        let rows = args.get(1).map_or(10_000_000, |rows| rows.parse().unwrap());
        return runtime
            .block_on(async { text_ids::run(stack(Kind::Mysql, "8G").await, rows).await });
    }
    if args == ["distant"] {
        return runtime.block_on(time_distant());
    }
    if args == ["events"] {
        return runtime.block_on(async { events::run(stack(Kind::Mysql, "1G").await).await });
    }
    if let Some(which) = args.first().filter(|first| ["jobs", "lookup"].contains(&first.as_str())) {
        let rows = args.get(1).map_or(1_000_000, |rows| rows.parse().unwrap());
        let kinds =
            [("SQLite", Kind::Sqlite), ("PostgreSQL", Kind::Postgres), ("MariaDB", Kind::Mysql)];
        return kinds.into_iter().for_each(|(name, kind)| {
            runtime.block_on(async {
                let stack = if kind == Kind::Sqlite {
                    Stack::start(kind).await
                } else {
                    stack(kind, "1G").await
                };
                if which == "jobs" {
                    jobs::run(name, stack, rows).await
                } else {
                    lookup::run(name, stack).await
                }
            })
        });
    }
    if args.first().is_some_and(|first| first == "toggles") {
        return runtime
            .block_on(time_toggles(args.get(1).map_or(5_000_000, |it| it.parse().unwrap())));
    }
    let rows: i64 = args.first().map_or(1_000_000, |rows| rows.parse().unwrap());
    runtime.block_on(async {
        println!("{} connections.\n", load::CONNECTIONS);
        println!("| Run | A second | To baseline | p50, ms | p99, ms |\n|---|--:|--:|--:|--:|");
        let baseline = time_baseline(rows / 100, false).await;
        print_row("**Baseline**", &baseline, &baseline);
        for kind in [Kind::Mysql, Kind::MysqlJournal] {
            time_mode(kind, rows, &baseline).await;
        }
    });
}
