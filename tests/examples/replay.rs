//! Replays a trace as reads and likes, on SQLite and on Redis with MySQL, and checks the outcome.
//!
//! `cargo run --release -p thumbup-tests --example replay -- TRACE`
//!
//! A trace has one number from 0 up on each line, and may be gzipped. Key `n` becomes post `n + 1`.

use std::process::Command;

use thumbup_tests::{Kind, Stack, replay};

#[tokio::main]
async fn main() {
    let path = std::env::args().nth(1).expect("give the trace's path");
    let text = Command::new("gzip").args(["-cdf", "--", &path]).output().unwrap();
    assert!(text.status.success(), "{}", String::from_utf8_lossy(&text.stderr));
    let text = String::from_utf8(text.stdout).unwrap();
    let posts: Vec<i64> =
        text.split_whitespace().map(|key| key.parse::<i64>().unwrap() + 1).collect();
    for kind in [Kind::Sqlite, Kind::Mysql, Kind::MysqlJournal] {
        println!("{kind:?}: {}", replay(&Stack::start(kind).await, &posts).await);
    }
}
