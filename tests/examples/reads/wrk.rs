//! Load from wrk, and what it costs the server.

use std::path::Path;
use std::process::Command;

use thumbup_tests::KEY;

pub const CONNECTIONS: u32 = 64;

pub struct Run {
    pub requests: f64,
    pub per_second: f64,
    pub refused: f64,
    pub p99: String,
}

/// Fails on any reply but a success.
pub async fn run(port: u16, path: &str, seconds: u32) -> Run {
    run_as(None, port, path, seconds).await
}

pub async fn run_as(user: Option<&str>, port: u16, path: &str, seconds: u32) -> Run {
    let mut wrk = Command::new("wrk");
    if let Some(user) = user {
        wrk.args([format!("-HAuthorization: Bearer {KEY}"), format!("-HX-User-Id: {user}")]);
    }
    let run = measure(wrk, port, path, (CONNECTIONS, seconds)).await;
    assert_eq!(run.refused, 0.0);
    run
}

/// Sends the requests in a file round and round. A NUL byte ends each.
pub async fn replay(connections: u32, requests: &Path, port: u16, seconds: u32) -> Run {
    let (mut wrk, script) = (Command::new("wrk"), requests.with_extension("lua"));
    std::fs::write(&script, include_str!("replay.lua")).unwrap();
    wrk.arg("--script").arg(script).env("REQUESTS", requests);
    measure(wrk, port, "/", (connections, seconds)).await
}

async fn measure(
    mut wrk: Command,
    port: u16,
    path: &str,
    (connections, seconds): (u32, u32),
) -> Run {
    wrk.args([
        "-t1",
        &format!("-c{connections}"),
        "--latency",
        &format!("-d{seconds}"),
        &format!("http://127.0.0.1:{port}{path}"),
    ]);
    let output = tokio::task::spawn_blocking(move || wrk.output()).await.unwrap();
    let text = String::from_utf8(output.expect("wrk is installed").stdout).unwrap();
    assert!(!text.contains("Socket errors"), "{text}");
    let words: Vec<_> = text.split_whitespace().collect();
    let beside = |word, offset| {
        Some(words[words.iter().position(|found| *found == word)?.wrapping_add_signed(offset)])
    };
    let number = |word, offset| beside(word, offset).map_or(0.0, |it| it.parse().unwrap());
    Run {
        requests: number("requests", -1),
        per_second: number("Requests/sec:", 1),
        refused: number("responses:", 1),
        p99: beside("99%", 1).unwrap().into(),
    }
}

pub fn resident_megabytes(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1_024.0 / 1e6
}
