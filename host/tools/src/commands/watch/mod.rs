//! `thumbup watch`

mod advice;
mod json;
mod metrics;
mod text;

use std::time::Duration;

use anyhow::{bail, ensure};
use serde_json::Value;
use thumbup_redis::{Endpoint, RedisUrl, TlsFiles};
use thumbup_terminal::{self as terminal, Screen};
use tokio::sync::watch::Sender;
use tokio::time::{Instant, Interval, MissedTickBehavior, sleep_until};

use self::metrics::Metrics;
use super::help;
use crate::ranking::Grouping;
use crate::sampling::{By, History, Method, Plan, Span, Watch};

const REDRAW: Duration = Duration::from_millis(500);
/// A line waits so much longer than its interval, so that it has the sample that ends with it.
const LINE_DELAY: Duration = Duration::from_millis(300);
const DEFAULT_SECONDS: u32 = 10;
const DASHBOARD_KEYS: usize = 100;

const EXAMPLES: &str = "Examples:
  thumbup watch cache:6379
  thumbup watch redis://cache --monitor --by client
  thumbup watch redis+cluster://a:6379,b:6379 --dashboard
  thumbup watch redis://cache --metrics 127.0.0.1:9198 --jsonl=1m";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, after_long_help = [help::WATCH, EXAMPLES].join("\n\n"))]
pub struct Args {
    /// host:port, redis://, redis+cluster:// or redis+sentinel://, the same with rediss, or unix://.
    /// Other users can see a password here, but not in the variable
    #[arg(env = "THUMBUP_WATCH_URL", hide_env_values = true)]
    url: String,
    /// How many keys to list
    #[arg(short, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=100))]
    k: u8,
    /// What to list
    #[arg(long, ignore_case = true, default_value = "time")]
    by: By,
    /// Use MONITOR in place of HOTKEYS, which came with Redis 8.6. On a busy server it takes short samples
    #[arg(long)]
    monitor: bool,
    /// When to stop [default: 10, but never with --metrics or --jsonl, nor while HOTKEYS is shown live]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    #[command(flatten)]
    grouping: Grouping,
    /// How long Redis may take over one reply
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = terminal::duration)]
    timeout: Duration,
    /// Show the keys in a browser too [default: 127.0.0.1:9199]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "127.0.0.1:9199", conflicts_with_all = ["json", "jsonl"])]
    pub dashboard: Option<String>,
    /// Serve /metrics for Prometheus on this address, to anyone who can reach it
    #[arg(long, value_name = "ADDR")]
    pub metrics: Option<String>,
    /// Print JSON at the end, in place of a table
    #[arg(long)]
    json: bool,
    /// Print a line of JSON for each interval of this length [default: 1s]
    #[arg(long, value_name = "TIME", num_args = 0..=1, require_equals = true, conflicts_with = "json")]
    #[arg(default_missing_value = "1s", value_parser = terminal::duration)]
    jsonl: Option<Duration>,
    #[command(flatten)]
    redis_tls: TlsFiles,
    /// The login of the Sentinels themselves
    #[arg(long, value_name = "USER:PASSWORD")]
    sentinel_login: Option<String>,
}

/// Where a watch puts what the dashboard and `/metrics` show, from the moment that it has begun.
#[derive(Default)]
pub struct Outlets {
    pub page: Sender<Value>,
    pub metrics: Sender<String>,
}

impl Args {
    fn plan(&self) -> anyhow::Result<Plan> {
        let method = match (self.by, self.monitor) {
            (By::Command, _) => Method::Info,
            (By::Bytes, true) => bail!("--by bytes needs HOTKEYS, so leave out --monitor"),
            (_, true) => Method::Monitor,
            (By::Client | By::Count, false) => bail!("only MONITOR sees that; add --monitor"),
            (By::Time | By::Bytes, false) => Method::Hotkeys,
        };
        let Self { by, grouping, timeout, .. } = *self;
        ensure!(
            !grouping.is_on() || by.has_keys(),
            "--prefix and --pattern group keys, and not clients or commands"
        );
        ensure!(
            self.monitor || grouping.prefix.is_none(),
            "--prefix needs --monitor, which sees every key"
        );
        ensure!(self.jsonl.is_none_or(|it| it.as_secs() > 0), "--jsonl takes 1s or more");
        Ok(Plan { by, method, grouping, timeout })
    }
}

/// Watches until the time is up, or until `stop`.
pub async fn run(
    args: Args,
    outlets: &Outlets,
    stop: impl Future<Output = ()> + Clone,
) -> anyhow::Result<()> {
    let (plan, url) = (args.plan()?, RedisUrl::parse_loosely(&args.url)?);
    let endpoint = Endpoint::new(url, &args.redis_tls, args.sentinel_login.as_deref())?;
    let mut watch = tokio::select! {
        watch = Watch::open(endpoint.with_timeout(args.timeout), plan) => watch?,
        () = stop.clone() => bail!("stopped before Redis answered"),
    };
    let mut presenter = Presenter::new(&args, outlets);
    let watched = tokio::select! {
        watched = presenter.follow(&mut watch) => watched,
        () = stop => Ok(()),
    };
    watch.close().await;
    if watch.history.began.is_some() {
        presenter.finish(&mut watch.history)?;
    }
    watched
}

struct Presenter<'a> {
    args: &'a Args,
    outlets: &'a Outlets,
    screen: Option<Screen>,
    metrics: Metrics,
    length: Option<Duration>,
}

impl<'a> Presenter<'a> {
    fn new(args: &'a Args, outlets: &'a Outlets) -> Self {
        let screen = Screen::open().filter(|_| !args.json && args.jsonl.is_none());
        let is_seen = screen.is_some() || args.dashboard.is_some();
        let is_endless = args.metrics.is_some() || args.jsonl.is_some() || is_seen && !args.monitor;
        let seconds = args.seconds.or((!is_endless).then_some(DEFAULT_SECONDS));
        let length = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        Self { args, outlets, screen, metrics: Metrics::default(), length }
    }

    /// Returns when the time is up, or nobody reads the lines. It is safe to cancel.
    async fn follow(&mut self, watch: &mut Watch) -> anyhow::Result<()> {
        while watch.history.began.is_none() {
            watch.advance().await?;
        }
        let (began, k) = (Instant::now(), self.args.k.into());
        let (end, mut redraws) = (self.length.map(|it| began + it), ticks(began, REDRAW));
        let mut lines = self.args.jsonl.map(|period| ticks(began + period + LINE_DELAY, period));
        loop {
            tokio::select! {
                advanced = watch.advance() => advanced?,
                _ = redraws.tick() => self.draw(&watch.history, end.map(|it| it - Instant::now())),
                Some(_) = async { Some(lines.as_mut()?.tick().await) } => {
                    if !print_line(&mut watch.history, k)? {
                        return Ok(());
                    }
                }
                () = sleep_until(end.unwrap_or(began)), if end.is_some() => return Ok(()),
            }
        }
    }

    fn draw(&mut self, history: &History, left: Option<Duration>) {
        let mut summary = history.summary(Span::Recent, DASHBOARD_KEYS);
        let left = left.map(|left| left.as_secs_f64().ceil() as u64);
        if self.args.metrics.is_some() {
            self.outlets.metrics.send_replace(self.metrics.text(&summary));
        }
        if self.args.dashboard.is_some() {
            self.outlets.page.send_replace(json::page(&summary, left, false));
        }
        summary.rows.truncate(self.args.k.into());
        self.screen.iter_mut().for_each(|screen| screen.show(&text::live(&summary, left)));
    }

    fn finish(&mut self, history: &mut History) -> anyhow::Result<()> {
        let (mut summary, k) = (history.summary(Span::Whole, DASHBOARD_KEYS), self.args.k.into());
        self.outlets.page.send_replace(json::page(&summary, None, true));
        self.screen.iter_mut().for_each(|screen| screen.show(""));
        summary.rows.truncate(k);
        if self.args.jsonl.is_some() {
            print_line(history, k)?;
        } else if self.args.json {
            terminal::print_json(&json::result(&summary))?;
        } else {
            terminal::print(&text::result(&summary))?;
        }
        text::gaps(&summary).iter().chain(&text::warnings(&summary)).for_each(terminal::note);
        Ok(())
    }
}

fn ticks(first: Instant, period: Duration) -> Interval {
    let mut ticks = tokio::time::interval_at(first, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    ticks
}

/// Returns false once nobody reads them.
fn print_line(history: &mut History, k: usize) -> anyhow::Result<bool> {
    let mut line = json::result(&history.summary(Span::Interval, k));
    line["time"] = format!("{:.3}", jiff::Timestamp::now()).into();
    history.begin_interval();
    Ok(terminal::print_more(&(terminal::json(&line)? + "\n"))?)
}
