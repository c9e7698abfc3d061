//! The speed of `HotCache` against `quick_cache`: hits on one thread and two, and a load that mostly misses.
//! Prints Markdown.
//!
//! `quick_cache` has its defaults, and so no time to live and no counters. The two take turns in short rounds,
//! and the ratio is the median of the rounds' ratios.

use std::hash::Hash;
use std::hint::black_box;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use clap::Parser;
use thumbup_cache::HotCache;
use tokio::runtime::Runtime;

#[expect(dead_code, reason = "one of its loads is enough here")]
#[path = "../loads.rs"]
mod loads;

const CAPACITY: usize = 1_000;
/// Longer than a run, so that nothing expires.
const TIME_TO_LIVE: Duration = Duration::from_secs(3_600);

type Value = Arc<[u8]>;

#[derive(Parser)]
struct Args {
    /// Turns that each cache takes
    #[arg(long, default_value_t = 41, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Reads by each thread in a turn
    #[arg(long, default_value_t = 200_000)]
    reads: usize,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build()?;
    println!("| Keys | Threads | Misses | `quick_cache`, million a second | `HotCache` | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|");
    let text = |id| format!("post:{id}");
    let among = |keys| move |seed| loads::zipf(0.0, keys, seed).take(4_096);
    compare(&args, &runtime, "1 string", |seed| among(1)(seed).map(text).collect());
    compare(&args, &runtime, "500 strings", |seed| among(500)(seed).map(text).collect());
    compare(&args, &runtime, "500 numbers", |seed| among(500)(seed).collect());
    let long_tail = |seed| loads::zipf(0.8, 100 * CAPACITY, seed).take(args.reads);
    compare(&args, &runtime, "100,000 strings", |seed| long_tail(seed).map(text).collect());
    compare(&args, &runtime, "100,000 numbers", |seed| long_tail(seed).collect());
    Ok(())
}

fn compare<K>(args: &Args, runtime: &Runtime, name: &str, stream: impl Fn(u64) -> Vec<K>)
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
{
    let quick = quick_cache::sync::Cache::<K, Value>::new(CAPACITY);
    let hot = HotCache::builder().max_entries(CAPACITY as u64).time_to_live(TIME_TO_LIVE).build();
    let load = || async { Ok::<_, ()>(Value::from([0; 100])) };

    for threads in [1, 2] {
        let streams: Vec<Vec<K>> = (0..threads).map(&stream).collect();
        let of_hot = || {
            rate(&streams, args.reads, |stream| {
                runtime.block_on(async {
                    for key in stream.iter().cycle().take(args.reads) {
                        black_box(hot.get(key, |_| load()).await.expect("a value"));
                    }
                })
            })
        };
        let of_quick = || {
            rate(&streams, args.reads, |stream| {
                runtime.block_on(async {
                    for key in stream.iter().cycle().take(args.reads) {
                        black_box(quick.get_or_insert_async(key, load()).await.expect("a value"));
                    }
                })
            })
        };
        // Its plain `get` is faster, so that is the peer where every read hits.
        let of_quick_hits = || {
            rate(&streams, args.reads, |stream| {
                for key in stream.iter().cycle().take(args.reads) {
                    black_box(quick.get(key));
                }
            })
        };
        of_hot();
        of_quick();
        let before = hot.stats();
        let always_hits = streams.iter().flatten().all(|key| quick.contains_key(key));
        let of_peer = || if always_hits { of_quick_hits() } else { of_quick() };
        let rounds: Vec<_> = (0..args.rounds).map(|_| (of_peer(), of_hot())).collect();
        let median = |figure: fn(&(f64, f64)) -> f64| {
            let mut figures: Vec<_> = rounds.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        let (hits, misses) = (hot.stats().hits - before.hits, hot.stats().misses - before.misses);
        let missed = 100.0 * misses as f64 / (hits + misses) as f64;
        let (peer, hot, ratio) = (median(|it| it.0), median(|it| it.1), median(|it| it.1 / it.0));
        println!("| {name} | {threads} | {missed:.0}% | {peer:.1} | {hot:.1} | {ratio:.2} |");
    }
}

/// Millions of reads a second, with a thread for each stream.
fn rate<S: Sync>(streams: &[S], reads: usize, read: impl Fn(&S) + Sync) -> f64 {
    let ready = Barrier::new(streams.len());
    let timed = |stream| {
        ready.wait();
        let start = Instant::now();
        read(stream);
        start.elapsed()
    };
    let slowest = std::thread::scope(|scope| {
        let threads: Vec<_> = streams.iter().map(|stream| scope.spawn(|| timed(stream))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic")).max()
    });
    (streams.len() * reads) as f64 / slowest.unwrap_or_default().as_secs_f64() / 1e6
}
