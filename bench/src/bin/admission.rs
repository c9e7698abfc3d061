//! The hit ratio of `HotCache` against other caches of the same capacity. Prints Markdown.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use thumbup_cache::{Builder, HotCache, Source};

#[path = "../loads.rs"]
mod loads;
#[path = "../rivals.rs"]
mod rivals;
#[path = "../trace.rs"]
mod trace;

const CAPACITIES: [usize; 3] = [100, 1_000, 10_000];
/// Reads a second, on a clock that is moved by hand.
const RATES: [usize; 2] = [1_000, 100_000];
const HOT_KEYS: u64 = 100;

#[derive(Parser)]
struct Args {
    /// One key on each line, plain or .gz
    traces: Vec<PathBuf>,
}

/// Nothing expires, as in the other caches.
fn builder(capacity: usize, is_hot_only: bool) -> Builder<u64, ()> {
    let builder = HotCache::builder().max_entries(capacity as u64).time_to_live(Duration::MAX);
    if is_hot_only { builder.hot_only() } else { builder }
}

/// Returns the share of hits.
async fn play(cache: &HotCache<u64, ()>, keys: &[u64], rate: usize) -> f64 {
    let mut hits = 0;
    for keys in keys.chunks(rate / 10) {
        for key in keys {
            let read = cache.get_with_source(key, |_| async { Ok::<_, ()>(()) }).await;
            hits += usize::from(read == Ok(((), Source::Cache)));
        }
        tokio::time::advance(Duration::from_millis(100)).await;
    }
    hits as f64 / keys.len() as f64
}

/// Prints a row. Returns our worse ratio of the two rates, and then the rivals'.
async fn compare(name: &str, capacity: usize, keys: &[u64]) -> Vec<f64> {
    let mut ours = Vec::new();
    for (is_hot_only, rate) in [false, true].into_iter().flat_map(|it| RATES.map(|rate| (it, rate)))
    {
        ours.push(play(&builder(capacity, is_hot_only).build(), keys, rate).await);
    }
    let theirs = rivals::all(capacity)
        .map(|mut read| keys.iter().filter(|&&key| read(key)).count() as f64 / keys.len() as f64);
    let (worse, best) = (ours[0].min(ours[1]), theirs.into_iter().fold(0.0, f64::max));
    let cells: String = ours.iter().chain(&theirs).map(|ratio| format!(" {ratio:.3} |")).collect();
    println!("| {name} | {capacity} |{cells} {:+.1} |", 100.0 * (worse - best));
    [worse].into_iter().chain(theirs).collect()
}

/// How many of the top keys of a steady load a scan of a hundred caches' worth evicts.
async fn evicted_by_scan(capacity: usize, is_hot_only: bool, rate: usize) -> u64 {
    let cache = builder(capacity, is_hot_only).build();
    let steady = loads::zipf(1.0, 100 * capacity, 1).take(200 * capacity);
    let scan = (1 << 40..).take(100 * capacity);
    play(&cache, &steady.chain(scan).collect::<Vec<_>>(), rate).await;
    let misses = cache.stats().misses;
    play(&cache, &Vec::from_iter(0..HOT_KEYS), rate).await;
    cache.stats().misses - misses
}

fn numbered(path: &Path) -> anyhow::Result<(String, Vec<u64>)> {
    let ((name, text), mut numbers) = (trace::read(path)?, HashMap::new());
    let keys = trace::keys(&text)?.into_iter().map(|key| {
        let next = numbers.len() as u64;
        *numbers.entry(key.to_owned()).or_insert(next)
    });
    Ok((format!("`{name}`"), keys.collect()))
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> anyhow::Result<()> {
    let read = |path: &PathBuf| numbered(path).with_context(|| path.display().to_string());
    let traces = Args::parse().traces.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
    let ours = "`HotCache`, slow | fast | Hot-only, slow | fast";
    println!("| Load | Entries | {ours} | {} | Points to the best |", rivals::NAMES.join(" | "));
    println!("|---|{}", "--:|".repeat(6 + rivals::NAMES.len()));
    let mut rows = Vec::new();
    for capacity in CAPACITIES {
        for (name, keys) in &traces {
            rows.push(compare(name, capacity, keys).await);
        }
        for (name, keys) in loads::generated(capacity, 100 * capacity.max(2_000)) {
            rows.push(compare(name, capacity, &keys).await);
        }
    }
    println!();
    for (column, name) in ["`HotCache`"].into_iter().chain(rivals::NAMES).enumerate() {
        let mean = rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64;
        println!("- Mean of {name}: {mean:.3}");
    }
    for (form, is_hot_only) in [("by default", false), ("when hot-only", true)] {
        let mut evicted = 0;
        for (capacity, rate) in CAPACITIES[1..].iter().flat_map(|&it| RATES.map(|rate| (it, rate)))
        {
            evicted += evicted_by_scan(capacity, is_hot_only, rate).await;
        }
        println!("- Of the top {HOT_KEYS} keys, evicted by scans {form}: {evicted}");
    }
    Ok(())
}
