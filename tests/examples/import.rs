//! `thumbup import` against each engine's own bulk loader. Needs sqlite3, MariaDB and Linux. Prints
//! Markdown.
//!
//! `cargo run --release -p thumbup-tests --example import -- [ROWS] [sqlite] [mysql] [tenfold]`
//!
//! Both sides put the same rows, in the same random order, into the same empty table with its three
//! indexes. The loader's file has each value as the table stores it, and the loader keeps no counts.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use thumbup_tests::{Database, MysqlServer, thumbup};

const ROWS: u64 = 2_000_000;
const ROWS_PER_TARGET: u64 = 20;
const ROWS_PER_USER: u64 = 4;
/// As large as the numbers that ThumbUp gives its targets.
const FIRST_NUMBER: i64 = -3_770_000_000_000_000_000;

/// Targets have a chance of about 1 / rank, so the first has an eighteenth of all rows.
fn write_files(folder: &Path, rows: u64, with_raw: bool) {
    let create = |name| BufWriter::new(File::create(folder.join(name)).unwrap());
    let (mut ours, mut raw) = (create("likes.csv"), create("raw.csv"));
    let (targets, users) = (rows / ROWS_PER_TARGET, rows / ROWS_PER_USER);
    let (mut rng, mut counts) = (fastrand::Rng::with_seed(1), vec![0; targets as usize]);
    writeln!(ours, "id,user_id,reacted_at").unwrap();
    for row in 1..=rows {
        let rank = (targets as f64).powf(rng.f64()) as u64;
        counts[rank as usize] += 1;
        // The factor is a prime, so no user comes twice for one target.
        let user = 1 + (rank * 104_729 + counts[rank as usize] * 15_485_863) % users;
        let (target, seconds) = (rank * 7_919 % 10_000_019, rng.u64(1_600_000_000..1_700_000_000));
        let time = humantime::format_rfc3339(std::time::UNIX_EPOCH + Duration::from_secs(seconds));
        writeln!(ours, "{target},{user},{time}").unwrap();
        if with_raw {
            writeln!(raw, "{row},{},{user},0,{seconds}000,comment", FIRST_NUMBER - target as i64)
                .unwrap();
        }
    }
    for file in [ours, raw] {
        file.into_inner().unwrap().sync_all().unwrap();
    }
}

/// Returns the seconds that it took, and its peak memory in MB.
fn measure(command: &mut Command) -> (f64, f64) {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        if let Some(kb) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak = kb.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    (start.elapsed().as_secs_f64(), peak)
}

fn command(folder: &Path, name: &str, database: &Database) -> Command {
    let mut command = thumbup(folder);
    command.args([name, "--log=warn", "--database", &database.url()]).stderr(Stdio::null());
    command
}

/// With ThumbUp's tables, and nothing in them.
async fn empty(folder: &Path, engine: &str) -> Database {
    // Commits stay as durable as by default. Only the caches are sized for a server.
    let options = ["--innodb-buffer-pool-size=2G".into(), "--innodb-log-file-size=1G".into()];
    let database = match engine {
        "sqlite" => Database::sqlite(),
        _ => Database::Mysql(MysqlServer::start(&options).await.into()),
    };
    measure(command(folder, "import", &database).arg("/dev/null"));
    database
}

async fn expect_rows(database: &Database, rows: u64) {
    assert_eq!(database.number("SELECT COUNT(*) FROM thumbup_reaction").await, rows as i64);
}

async fn bulk_load(folder: &Path, engine: &str, rows: u64) -> f64 {
    let (database, start) = (empty(folder, engine).await, Instant::now());
    let seconds = if let Some(file) = database.url().strip_prefix("sqlite://") {
        // The same cache and durability as the import has. With its own 2 MB it is far slower.
        let tuning = "PRAGMA cache_size = -65536; PRAGMA synchronous = FULL";
        let args = [file, tuning, ".import --csv raw.csv thumbup_reaction"];
        measure(Command::new("sqlite3").current_dir(folder).args(args)).0
    } else {
        let file = folder.join("raw.csv");
        let table = "INTO TABLE thumbup_reaction FIELDS TERMINATED BY ','";
        database.query(&format!("LOAD DATA INFILE '{}' {table}", file.display())).await;
        start.elapsed().as_secs_f64()
    };
    expect_rows(&database, rows).await;
    seconds
}

/// Prints a line of the table.
async fn compare(folder: &Path, engine: &str, rows: u64, with_loader: bool) {
    let loader = if with_loader { Some(bulk_load(folder, engine, rows).await) } else { None };
    let database = empty(folder, engine).await;
    let flags = ["--type=comment", "--declare", "likes.csv"];
    let (seconds, megabytes) = measure(command(folder, "import", &database).args(flags));
    expect_rows(&database, rows).await;
    let (export_seconds, export_megabytes) = measure(&mut command(folder, "export", &database));
    let against = loader.map_or(" | ".into(), |it| format!("{it:.1} s | {:.2}x", seconds / it));
    let name = if engine == "sqlite" { "SQLite" } else { "MariaDB" };
    println!(
        "| {name} | {rows} | {seconds:.1} s | {against} | {megabytes:.0} MB \
         | {export_seconds:.1} s, {export_megabytes:.0} MB |"
    );
}

#[tokio::main]
async fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let rows = args.iter().find_map(|arg| arg.parse().ok()).unwrap_or(ROWS);
    let parts = ["sqlite", "mysql", "tenfold"];
    let is_named = |part: &str| args.iter().any(|arg| arg == part);
    let is_wanted = |part: &str| is_named(part) || !parts.into_iter().any(is_named);

    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path(), rows, true);
    println!("| Engine | Rows | Import | Bulk loader | Ratio | Import's peak memory | Export |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for engine in ["sqlite", "mysql"].into_iter().filter(|engine| is_wanted(engine)) {
        compare(folder.path(), engine, rows, true).await;
    }
    // On SQLite, where the engine's memory counts as the import's.
    if is_wanted("tenfold") {
        write_files(folder.path(), 10 * rows, false);
        compare(folder.path(), "sqlite", 10 * rows, false).await;
    }
}
