//! Hot-only admission against caches that admit every miss, at equal capacity. Prints Markdown.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use thumbup_core::{CachePolicy, Config, Origin, TopK};

#[path = "../trace.rs"]
mod trace;

const CAPACITY: usize = 1_000;
/// The host fades every 20 seconds, so this is a trace played at 1,000 events a second.
const EVENTS_PER_FADE: usize = 20_000;
/// After every so many events, a scan reads so many keys that are never seen again.
const SCAN: (usize, usize) = (10_000, 5_000);
/// The keys that count as hot when a scan begins: the most used since the last.
const HOT_KEYS: usize = 100;

#[derive(Parser)]
struct Args {
    /// One key on each line, plain or .gz
    #[arg(required = true)]
    traces: Vec<PathBuf>,
}

struct Contender {
    name: &'static str,
    cache: Cache<String, ()>,
    detector: Option<TopK>,
    events: usize,
    insertions: usize,
}

impl Contender {
    fn all() -> [Self; 4] {
        let new = |name, eviction, detector: Option<Config>| Self {
            name,
            cache: Cache::builder().max_capacity(CAPACITY as u64).eviction_policy(eviction).build(),
            detector: detector.map(|config| TopK::new(config).expect("valid settings")),
            events: 0,
            insertions: 0,
        };
        let defaults = Config::new(1_000).width(2_048).min_count(3);
        let java = Config::new(100).width(100_000).depth(5).decay(0.92).min_count(10);
        [
            new("moka (TinyLFU)", EvictionPolicy::tiny_lfu(), None),
            new("moka (LRU)", EvictionPolicy::lru(), None),
            new("**The host's defaults**", EvictionPolicy::lru(), Some(defaults)),
            new("The Java system's settings", EvictionPolicy::lru(), Some(java)),
        ]
    }

    /// Returns whether it was a hit.
    fn read(&mut self, key: &str) -> bool {
        self.events += 1;
        let hot = self.detector.as_mut().is_none_or(|top| {
            if self.events.is_multiple_of(EVENTS_PER_FADE) {
                top.fade();
            }
            top.add(key.as_bytes(), 1).is_ok_and(|added| added.hot)
        });
        let hit = self.cache.get(key).is_some();
        if !hit && CachePolicy::default().stores(Origin::Read { hot }, false) {
            self.cache.insert(key.into(), ());
            self.insertions += 1;
            // Or moka would hold more than its capacity for a while.
            self.cache.run_pending_tasks();
        }
        hit
    }

    /// Returns the hit ratio of the trace's own events, and how many hot keys the scans evicted.
    fn play(&mut self, keys: &[&str], with_scans: bool) -> (f64, usize) {
        let (mut hits, mut evicted) = (0, 0);
        for (round, keys) in keys.chunks(SCAN.0).enumerate() {
            hits += keys.iter().filter(|key| self.read(key)).count();
            if with_scans {
                let mut hot = hottest(keys);
                hot.retain(|key| self.cache.contains_key(*key));
                (0..SCAN.1).for_each(|index| _ = self.read(&format!("scan {round} {index}")));
                evicted += hot.iter().filter(|key| !self.cache.contains_key(**key)).count();
            }
        }
        (hits as f64 / keys.len() as f64, evicted)
    }
}

fn hottest<'a>(keys: &[&'a str]) -> Vec<&'a str> {
    let mut counts = HashMap::<&str, usize>::new();
    keys.iter().for_each(|key| *counts.entry(key).or_default() += 1);
    let mut ranked: Vec<_> = counts.into_iter().map(|(key, count)| (count, key)).collect();
    ranked.sort_unstable();
    ranked.into_iter().rev().take(HOT_KEYS).map(|(_, key)| key).collect()
}

fn main() -> anyhow::Result<()> {
    println!("| Trace | Cache | Hit ratio | To moka | Insertions | To moka | Hot keys evicted |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for path in Args::parse().traces {
        let (name, text) = trace::read(&path).with_context(|| path.display().to_string())?;
        let keys = trace::keys(&text)?;
        for with_scans in [false, true] {
            let mut moka = None;
            for mut contender in Contender::all() {
                let (ratio, evicted) = contender.play(&keys, with_scans);
                let insertions = contender.insertions as f64;
                let moka = moka.get_or_insert((ratio, insertions));
                println!(
                    "| `{name}`{} | {} | {ratio:.3} | {:.0}% | {insertions} | {:.0}% | {} |",
                    if with_scans { ", scans" } else { "" },
                    contender.name,
                    100.0 * ratio / moka.0,
                    100.0 * insertions / moka.1,
                    if with_scans { evicted.to_string() } else { String::new() },
                );
            }
        }
    }
    Ok(())
}
