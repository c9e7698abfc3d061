//! Sums up the last seconds, once a second.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use thumbup_terminal::{MetricLabels, grouped, percent};
use tokio::sync::watch::Sender;
use tokio::time::{Instant, sleep};

use super::ledger::Rows;
use super::traffic::{Totals, Traffic};
use super::view::View;
use super::{metrics, page};
use crate::cache::ReplyCache;
use crate::settings::Live;
use crate::upstream::Upstream;

const PERIOD: Duration = Duration::from_secs(1);
const PERIODS_SHOWN: usize = 5;
const KEYS_SHOWN: usize = 100;
/// With `--observe`, the totals are logged this often.
const PERIODS_BETWEEN_LOGS: u64 = 60;

struct Period {
    began: Instant,
    totals_before: Totals,
    rows: Rows,
}

pub(crate) struct Reporter<'a> {
    settings: &'a Live,
    traffic: &'a Traffic,
    cache: &'a ReplyCache,
    upstream: &'a Upstream,
    periods: VecDeque<Period>,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(
        settings: &'a Live,
        traffic: &'a Traffic,
        cache: &'a ReplyCache,
        upstream: &'a Upstream,
    ) -> Self {
        Self { settings, traffic, cache, upstream, periods: VecDeque::new() }
    }

    /// Never returns. The first report is made at once.
    pub(crate) async fn run(&mut self, page: &Sender<Value>, metrics: &Sender<String>) {
        let mut labels = MetricLabels::default();
        for period in 1.. {
            let (began, totals_before) = (Instant::now(), self.traffic.totals());
            let view = self.view(totals_before);
            page.send_replace(page::json(&view));
            metrics.send_replace(metrics::text(&view, &mut labels));
            sleep(PERIOD).await;
            let rows = self.traffic.take_rows().unwrap_or_default();
            self.periods.push_front(Period { began, totals_before, rows });
            self.periods.truncate(PERIODS_SHOWN);
            if self.settings.load().observe && period % PERIODS_BETWEEN_LOGS == 0 {
                self.log_totals();
            }
        }
    }

    fn view(&self, totals: Totals) -> View<'a> {
        let mut rows = Rows::default();
        for (key, row) in self.periods.iter().flat_map(|period| &period.rows) {
            rows.entry(key.clone()).or_default().add(row);
        }
        let keys = rows.into_iter().k_smallest_by(KEYS_SHOWN, |(a, a_row), (b, b_row)| {
            (Reverse(a_row.weight()), a).cmp(&(Reverse(b_row.weight()), b))
        });
        let oldest = self.periods.back();
        View {
            settings: self.settings.load_full(),
            invalidations: self.upstream.versions.invalidations.load(Relaxed),
            traffic: self.traffic,
            cache: self.cache,
            routes: self.upstream.routes.load_full(),
            seconds: oldest.map_or(PERIOD, |it| it.began.elapsed()).as_secs_f64(),
            recent: totals.since(oldest.map_or(totals, |it| it.totals_before)),
            keys: keys.collect(),
        }
    }

    pub(crate) fn log_totals(&self) {
        let totals = self.traffic.totals();
        let (commands, bytes) = totals.spared();
        let (was, got) = match self.settings.load().observe {
            true => ("would have been", "would have got"),
            false => ("was", "got"),
        };
        let (sent, share) = (grouped(totals.commands), percent(commands.abs()));
        let commands = match commands < 0.0 {
            true => format!("{got} {share} more than the clients' {sent} commands"),
            false => format!("{was} spared {share} of {sent} commands"),
        };
        tracing::info!(
            "since the start, Redis {commands}, and {was} spared {} of their replies' bytes",
            percent(bytes),
        );
    }
}
