//! `thumbup top` against the shell's ways of counting lines. Needs mawk, and Linux. Prints Markdown.
//!
//! `cargo run --release -p thumbup-tests --example top -- [TRACE...]`

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use thumbup_tests::thumbup;

const LINES: usize = 20_000_000;
const KEYS: usize = 1_000_000;
const ROUNDS: usize = 5;
const PEERS: [(&str, &str); 2] = [
    ("`sort` and `uniq`", "sort keys | uniq -c | sort -rn | head"),
    ("`mawk`", "mawk '{ n[$0]++ } END { for (k in n) print n[k], k }' keys | sort -rn | head"),
];

/// Each key once, among lines whose rank has a chance of about 1 / rank.
fn write_keys(file: &Path) {
    let (mut out, mut rng) =
        (BufWriter::new(File::create(file).unwrap()), fastrand::Rng::with_seed(1));
    let step = LINES / KEYS;
    for line in 0..LINES {
        let rank =
            if line % step == 0 { 1 + line / step } else { (KEYS as f64).powf(rng.f64()) as usize };
        writeln!(out, "post:{}", rank * 7_919 % 10_000_019).unwrap();
    }
    out.into_inner().unwrap().sync_all().unwrap();
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.env("LC_ALL", "C").output().unwrap().status.success());
    start.elapsed().as_secs_f64()
}

fn speed(folder: &Path) {
    let mut rounds = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        rounds[0].push(seconds(thumbup(folder).args(["top", "keys"])));
        for (times, (_, line)) in rounds[1..].iter_mut().zip(PEERS) {
            times.push(seconds(Command::new("sh").current_dir(folder).args(["-c", line])));
        }
    }
    let [ours, peers @ ..] = rounds.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    for ((name, _), theirs) in PEERS.iter().zip(peers) {
        println!("| Against {name} | {:.1}x ({ours:.2} s, {theirs:.1} s) |", theirs / ours);
    }
}

/// The peak is read while the command waits for the end of its input.
fn peak_megabytes(folder: &Path, copies: usize) -> f64 {
    let mut command = thumbup(folder);
    command.arg("top").args(vec!["keys"; copies]).arg("-");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&vec![b'\n'; 1 << 20]).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    assert!(child.wait().unwrap().success());
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

fn list(trace: &Path, flags: &[&str]) -> Vec<(String, u64)> {
    let output = thumbup(".".as_ref()).args(["top", "--json"]).args(flags).arg(trace).output();
    let json: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let rows = json["keys"].as_array().unwrap().iter();
    rows.map(|row| (row["key"].to_string(), row["count"].as_u64().unwrap())).collect()
}

fn accuracy(name: &str, trace: &Path) {
    let exact = list(trace, &["--exact", "-k", "10000"]);
    let (least, exact) = (exact[99].1, HashMap::<_, _>::from_iter(exact));
    let estimated = list(trace, &["-k", "100"]);
    let truth = |key| exact.get(key).copied().unwrap_or(0);
    let found = estimated.iter().filter(|(key, _)| truth(key) >= least).count();
    let error = estimated.iter().map(|(key, count)| truth(key).abs_diff(*count)).max().unwrap();
    println!(
        "| The exact top 100 of {name} | {found} found, and no count off by more than {error} |"
    );
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    write_keys(&folder.path().join("keys"));
    println!("| Measure | Result |\n|---|--:|");
    speed(folder.path());
    let [once, tenfold] = [1, 10].map(|copies| peak_megabytes(folder.path(), copies));
    println!("| Peak memory, and at ten times the input | {once:.1} MB, {tenfold:.1} MB |");
    accuracy("that file", &folder.path().join("keys"));
    for trace in std::env::args().skip(1) {
        let trace = Path::new(&trace);
        accuracy(&format!("`{}`", trace.file_prefix().unwrap().display()), trace);
    }
}
