//! `thumbup replay`

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use thumbup_terminal::{self as terminal, Align, Table, exit_code, grouped};

use super::help;
use crate::formats::{Format, Needs, Outcome, Requests, Source, Step};
use crate::simulation::{Score, Trace};

const MAX_CAPACITIES: usize = 20;
const CONFIRMATIONS: &str = "thumbup is the proxy. Its hits spare Redis the reply, and also the command \
                             if many clients read at once; thumbup proxy --observe measures that\n";

const EXAMPLES: &str = "Examples:
  thumbup replay keys.txt.gz
  thumbup replay --format monitor --invalidate --capacity 100,1000,10000 monitor.log
  thumbup replay --format access --ttl 10s access.log";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, after_long_help = [help::REPLAY, help::LOGS, EXAMPLES].join("\n\n"))]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// How many entries the cache holds; several with commas
    #[arg(long, value_name = "N", default_value = "1000", value_delimiter = ',')]
    #[arg(action = clap::ArgAction::Set, value_parser = capacity)]
    capacity: Vec<NonZeroUsize>,
    /// A write takes its key out of the cache, and does not update it in place
    #[arg(long)]
    invalidate: bool,
    /// An entry expires so long after it was stored, by the trace's own times
    #[arg(long, value_name = "TIME", value_parser = terminal::duration)]
    ttl: Option<Duration>,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
}

fn capacity(text: &str) -> Result<NonZeroUsize, &'static str> {
    // `1,000` would be a capacity of 1 and one of 0.
    let number = text.trim().parse().ok().filter(|it: &NonZeroUsize| it.get() <= 10_000_000);
    number.ok_or("a capacity is 1 to 10000000, without separators")
}

#[derive(Serialize)]
struct Run {
    capacity: NonZeroUsize,
    policies: Vec<Score>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(args.capacity.len() <= MAX_CAPACITIES, "give at most {MAX_CAPACITIES} capacities");
    let format = args.source.options.format;
    ensure!(
        !args.invalidate || matches!(format, Format::Monitor | Format::Access),
        "--invalidate needs --format monitor or access, which have writes"
    );
    let requests =
        if args.invalidate { Requests::CacheableOrChanging } else { Requests::Cacheable };
    let needs = Needs { weight: None, decimal: None, times: args.ttl.is_some(), requests };
    let mut trace = Trace::new(args.invalidate, args.ttl);
    let take =
        |step: Step| if let Step::Events(batch) = step { trace.extend(batch) } else { Ok(()) };
    let outcome = args.source.read(&needs, None, take).await?;
    let sizes = [trace.events(), trace.reads(), trace.keys()];
    ensure!(trace.reads() > 0, "the trace has no reads that a cache could answer");

    let progress = terminal::bar(None, "{bar:30} {percent}% played, {eta} left");
    let (bar, capacities) = (progress.clone(), args.capacity.clone());
    let playing = tokio::task::spawn_blocking(move || {
        bar.set_length(trace.events() * (Trace::POLICIES * capacities.len()) as u64);
        let run = |capacity| Run { capacity, policies: trace.scores(capacity, &bar) };
        capacities.into_iter().map(run).collect_vec()
    });
    let runs = tokio::select! {
        runs = playing => Some(runs?),
        _ = tokio::signal::ctrl_c() => None,
    };
    progress.finish_and_clear();
    let Some(runs) = runs else { return Ok(exit_code(true)) };
    print(&runs, sizes, &outcome, args.json)?;
    if args.source.options.has_redis_keys() && !args.json {
        terminal::print(CONFIRMATIONS)?;
    }
    outcome.exit_code()
}

fn print(
    runs: &[Run],
    [events, reads, keys]: [u64; 3],
    outcome: &Outcome,
    as_json: bool,
) -> std::io::Result<()> {
    if as_json {
        let mut json = json!({
            "policies": runs[0].policies,
            "capacity": runs[0].capacity,
            "events": events,
            "reads": reads,
            "keys": keys,
            "skipped": outcome.skipped,
        });
        if runs.len() > 1 {
            json["runs"] = json!(runs);
        }
        if !outcome.damage.is_empty() {
            json["damaged"] = json!(outcome.damage);
        }
        return terminal::print_json(&json);
    }
    let [reads, writes, keys] = [reads, events - reads, keys].map(grouped);
    let summary = format!("reads: {reads}; writes: {writes}; keys: {keys}");
    let capacity = |run: &Run| grouped(run.capacity.get() as u64);
    terminal::print(&match runs {
        [only] => {
            format!("{}\n{summary}; capacity: {}\n", in_detail(&only.policies), capacity(only))
        }
        _ => {
            let mut table =
                Table::of(runs).column("CAPACITY", Align::Right, |run| Some(capacity(run)));
            for (index, score) in runs[0].policies.iter().enumerate() {
                let cell = |run: &Run| Some(hit_ratio(&run.policies[index]));
                table = table.column(&score.name.to_uppercase(), Align::Right, cell);
            }
            format!("{}\nhit ratios; {summary}\n", table.text())
        }
    })
}

fn hit_ratio(score: &Score) -> String {
    format!("{:.1}%", 100.0 * score.hit_ratio)
}

fn in_detail(scores: &[Score]) -> String {
    Table::of(scores)
        .column("POLICY", Align::Left, |score| Some(score.name.into()))
        .column("HIT RATIO", Align::Right, |score| Some(hit_ratio(score)))
        .column("BACK-END READS", Align::Right, |score| Some(grouped(score.backend_reads)))
        .column("INSERTIONS", Align::Right, |score| Some(grouped(score.insertions)))
        .text()
}
