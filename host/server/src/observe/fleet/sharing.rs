//! Each second, a host draws up its report, tells the others and hears from them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use futures_util::future::try_join_all;
use itertools::Itertools;
use thumbup_backends::clock::now_ms;
use thumbup_backends::error::Result;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::Target;
use tokio::sync::watch;

use super::leaders::leaders;
use super::meter::Meter;
use super::reports::{LIVE, Report, Reports};
use super::{Fleet, HotKey};
use crate::observe::key::Key;
use crate::observe::measures::{Measure, RANKED_KEYS};

/// How many keys a host reports for each measure in the brief that every other host reads every second.
/// So the history of a fleet that nobody was watching has too low rates for the less busy keys.
const BRIEF_KEYS: usize = 5;
const REPORTED_TARGETS: usize = 1_000;
const WATCHED_MS: u64 = 5_000;

impl Fleet {
    /// This host's report, as it changes.
    pub(crate) fn own_reports(&self) -> watch::Receiver<Arc<Report>> {
        self.latest.subscribe()
    }

    /// What the other hosts last said: in brief, unless the fleet is being [watched](Self::watch).
    pub(crate) fn peers(&self) -> Arc<[Report]> {
        let peers = self.peers.lock().clone();
        peers.filter(|(at, _)| at.elapsed() < LIVE).map(|(_, peers)| peers).unwrap_or_default()
    }

    pub(crate) fn watch(&self) {
        self.watched_until_ms.store(now_ms() + WATCHED_MS, Relaxed);
    }

    /// Waits for no back end, so it goes on through an outage.
    pub(super) async fn keep_reporting(self: Arc<Self>, mut meter: Meter) {
        loop {
            self.hot.next_window().await;
            self.peers().iter().for_each(|peer| meter.hear(&peer.vitals));
            let redis_down = self.reports.is_some() && self.redis.is_silent();
            let vitals = meter.read(redis_down, self.rules.database.is_silent());
            self.latest.send_replace(Report { vitals, ..self.report() }.into());
        }
    }

    pub(super) async fn keep_sharing(self: Arc<Self>) {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot share this host's hot keys");
        let (mut own, mut saved) = (self.own_reports(), Vec::new());
        while own.changed().await.is_ok() {
            let report = own.borrow_and_update().clone();
            let outcome = match &self.reports {
                Some(reports) => self.exchange(reports, &report).await,
                None => self.save_hot_targets(&report.targets, &mut saved).await,
            };
            outcome.unwrap_or_else(|error| FAILING.report(&error));
        }
    }

    fn report(&self) -> Report {
        let reading = self.hot.reading();
        let fastest = Measure::ALL.into_iter().flat_map(|by| {
            let rates = reading.leaders(by).map(|key| (reading.rates(key).of(by), key));
            leaders(rates, RANKED_KEYS, |&it| it).into_iter().map(|(_, key)| key)
        });
        let keys = reading.leaders(Measure::Accesses).take(RANKED_KEYS).chain(fastest);
        let targets =
            reading.leaders(Measure::Accesses).filter_map(|key| Key::parse(key)?.into_target());
        Report {
            total: reading.total_rates(),
            keys: keys.unique().map(|key| self.describe(&reading, key)).collect(),
            targets: targets.take(REPORTED_TARGETS).collect(),
            ..Report::default()
        }
    }

    async fn exchange(&self, reports: &Reports, report: &Report) -> Result<()> {
        let busiest = Measure::ALL.into_iter().flat_map(|by| {
            let busy = report.keys.iter().filter(move |hot| hot.rates.of(by) > 0.0);
            busy.k_largest_by(BRIEF_KEYS, move |a, b| a.rates.of(by).total_cmp(&b.rates.of(by)))
        });
        let keys =
            busiest.unique_by(|hot| &hot.key).map(|hot| HotKey { title: None, ..hot.clone() });
        let (total, vitals) = (report.total, report.vitals.clone());
        let brief = Report { total, vitals, keys: keys.collect(), targets: Vec::new() };

        let mut peers = reports.exchange([report, &brief], &self.hot.snapshot()).await?.into();
        if now_ms() < self.watched_until_ms.load(Relaxed) {
            peers = self.others().await;
        }
        *self.peers.lock() = Some((Instant::now(), peers));
        if let Some(l2) = self.l2.as_ref().filter(|l2| l2.redis.is_cluster()) {
            let keys = (0..l2.keys.partitions()).map(|p| l2.keys.name(p, "")).collect_vec();
            try_join_all(keys.iter().map(|key| l2.redis.ping(key))).await?;
        }
        self.redis.beat();
        Ok(())
    }

    /// Without Redis, the database keeps the list of whichever host wrote last.
    async fn save_hot_targets(&self, targets: &[Target], saved: &mut Vec<Target>) -> Result<()> {
        let set = targets.iter().cloned().sorted_unstable().collect_vec();
        if !set.is_empty() && set != *saved {
            self.store.save_hot_targets(targets).await?;
            *saved = set;
        }
        Ok(())
    }
}
