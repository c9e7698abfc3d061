//! `thumbup top`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use serde::Serialize;
use thumbup_terminal::{self as terminal, Screen, grouped};

use super::help;
use crate::formats::{Batch, Format, Needs, Requests, Source, Step};
use crate::ranking::{Counter, Grouping, Report, Row, Unit, Window};

const DEFAULT_WINDOW: Duration = Duration::from_secs(60);
const MAX_PERIODS: usize = 600;

const EXAMPLES: &str = "Examples:
  thumbup top keys.txt
  thumbup top --format access --weight bytes /var/log/nginx/access.log*
  thumbup top --format access --where 'status>=500' --since 5m --field method,path --pattern access.log
  tail -F access.log | thumbup top --format access --field ip --every 2s
  redis-cli monitor | thumbup top --format monitor --prefix
  thumbup top --format jsonl --field user.id --json events.jsonl.gz";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, after_long_help = [help::TOP, help::LOGS, EXAMPLES].join("\n\n"))]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// How many keys to list
    #[arg(short, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=10_000))]
    k: u16,
    /// Add up this field in place of counting lines, such as bytes or request_time
    #[arg(long, value_name = "NAME")]
    weight: Option<String>,
    /// The mark before a weight's fraction, where 2.500 could be thousands
    #[arg(long, value_name = "MARK", value_parser = [".", ","])]
    decimal: Option<String>,
    #[command(flatten)]
    grouping: Grouping,
    /// Count exactly, in memory that grows with the number of keys
    #[arg(long)]
    exact: bool,
    /// Show the lines that have arrived lately, this often, such as 2s
    #[arg(long, value_name = "TIME", value_parser = terminal::duration, conflicts_with = "exact")]
    every: Option<Duration>,
    /// How far back that goes [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = terminal::duration, requires = "every")]
    window: Option<Duration>,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    report: Report,
    events: u64,
    skipped: u64,
    /// Of a window.
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    damaged: &'a [String],
}

/// The error that ends `--every` once nobody reads what it prints.
#[derive(Debug)]
struct Unread;

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("standard output is closed")
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let k = args.k.into();
    let mut counter = if args.exact { Counter::exact() } else { Counter::estimating(k) };
    let mut live = args.every.map(|period| Live::new(&args, period)).transpose()?;
    let needs = Needs {
        weight: args.weight.clone(),
        decimal: args.decimal.as_ref().and_then(|mark| mark.chars().next()),
        times: false,
        requests: Requests::All,
    };
    let mut spare = Batch::default();
    let take = |step: Step| match step {
        Step::Events(batch) => {
            let batch = args.grouping.roll_up(batch, &mut spare);
            live.iter_mut().try_for_each(|live| live.current.add_batch(batch))?;
            counter.add_batch(batch)
        }
        Step::Tick { skipped } => live.iter_mut().try_for_each(|live| live.show(&args, skipped)),
    };
    let outcome = match args.source.read(&needs, args.every, take).await {
        Err(error) if error.is::<Unread>() => return Ok(ExitCode::SUCCESS),
        outcome => outcome?,
    };

    let is_binary =
        |key: &[u8]| str::from_utf8(key).is_err() && key.iter().any(u8::is_ascii_control);
    if args.source.options.format == Format::Lines
        && counter.top(k).iter().any(|it| is_binary(&it.key))
    {
        terminal::note("some keys are not text; is this a binary file?");
    }
    let (report, events) = (args.report(&counter), counter.events);
    if args.json {
        let (skipped, damaged) = (outcome.skipped, &outcome.damage);
        terminal::print_json(&Json { report, events, skipped, seconds: None, damaged })?;
    } else {
        let method = if args.exact { "exact" } else { "estimated" };
        terminal::print(&format!(
            "{}\n{}, {method}\n",
            report.table(|it| it.into()),
            some_events(events)
        ))?;
    }
    outcome.exit_code()
}

fn some_events(events: u64) -> String {
    format!("{} {}", grouped(events), if events == 1 { "event" } else { "events" })
}

impl Args {
    fn report(&self, counter: &Counter) -> Report {
        let options = &self.source.options;
        let has_slots = options.has_redis_keys() && !self.grouping.is_on();
        let rows = counter.top(self.k.into());
        let rows = rows.iter().map(|it| Row::new(it, options.format == Format::Monitor, has_slots));
        let is_size =
            |name: &str| ["bytes", "size"].iter().any(|it| name.to_lowercase().contains(it));
        let unit = match &self.weight {
            None => Unit::Count,
            Some(name) if options.format == Format::Access && is_size(name) => Unit::Bytes,
            Some(_) => Unit::Weight,
        };
        Report { keys: rows.collect(), total: counter.total, unit }
    }
}

/// What `--every` shows.
struct Live {
    period: Duration,
    current: Counter,
    window: Window,
    screen: Option<Screen>,
}

impl Live {
    fn new(args: &Args, period: Duration) -> anyhow::Result<Self> {
        let length = args.window.unwrap_or(DEFAULT_WINDOW).div_duration_f64(period).ceil() as usize;
        ensure!(length <= MAX_PERIODS, "--window may be at most {MAX_PERIODS} times --every");
        let (k, screen) = (args.k.into(), Screen::open().filter(|_| !args.json));
        Ok(Self { period, current: Counter::estimating(k), window: Window::new(k, length), screen })
    }

    fn show(&mut self, args: &Args, skipped: u64) -> anyhow::Result<()> {
        let ended = std::mem::replace(&mut self.current, Counter::estimating(args.k.into()));
        let sums = self.window.push(&ended)?;
        let (report, events) = (args.report(&sums), sums.events);
        let span = self.period * self.window.len() as u32;
        let mut summary =
            format!("{} in the last {}", some_events(events), humantime::format_duration(span));
        if skipped > 0 {
            summary += &format!("; {} lines so far cannot be read", grouped(skipped));
        }
        let text = match &mut self.screen {
            Some(screen) => {
                screen.show(&format!("{summary}; Ctrl-C stops\n\n{}", report.table(Screen::label)));
                return Ok(());
            }
            None if args.json => {
                let seconds = Some(span.as_secs_f64());
                terminal::json(&Json { report, events, skipped, seconds, damaged: &[] })? + "\n"
            }
            None => format!("{}\n{summary}\n\n", report.table(|it| it.into())),
        };
        ensure!(terminal::print_more(&text)?, Unread);
        Ok(())
    }
}
