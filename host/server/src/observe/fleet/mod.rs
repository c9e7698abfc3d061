//! The hot keys of all hosts together: who leads, what operators have ruled, and what a host that
//! starts should load.

mod leaders;
mod meter;
mod reports;
mod rules;
mod sharing;
mod vitals;
mod warm;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use itertools::Itertools;
use thumbup_backends::error::Result;
use thumbup_backends::l2::L2;
use thumbup_backends::tasks;
use thumbup_core::TopK;
use thumbup_store::Store;
use tokio::sync::{Mutex, watch};

pub(crate) use self::leaders::leaders;
use self::meter::Meter;
pub(crate) use self::reports::{HotKey, Report};
use self::reports::{LIVE, Reports};
pub(crate) use self::rules::{ActiveRule, MAX_RULES, Rules};
use self::vitals::Heartbeat;
pub(crate) use self::vitals::Vitals;
use crate::observe::erased::Erased;
use crate::observe::hot_keys::HotKeys;
use crate::observe::key::Key;
use crate::observe::measures::{Measure, Rates, Reading};
use crate::tiers::Tiers;
use crate::tiers::l1::L1;

const SHARED_FOR: Duration = Duration::from_millis(500);
const TITLE_CHARS: usize = 120;

/// Other hosts' reports, and when they were read.
type PeerReports = Option<(Instant, Arc<[Report]>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Host,
    Fleet,
}

pub(crate) struct Ranking {
    pub(crate) keys: Vec<HotKey>,
    pub(crate) total: Rates,
    pub(crate) hosts: usize,
}

pub(crate) struct Fleet {
    tiers: Arc<Tiers>,
    store: Store,
    l1: Arc<L1>,
    l2: Option<Arc<L2>>,
    hot: Arc<HotKeys>,
    pub(crate) rules: Arc<Rules>,
    reports: Option<Reports>,
    /// The other hosts' whole reports, which all who ask share for a moment.
    others: Mutex<PeerReports>,
    /// The same for the detectors of all hosts, merged.
    merged: Mutex<Option<(Instant, Arc<TopK>)>>,
    peers: parking_lot::Mutex<PeerReports>,
    watched_until_ms: AtomicU64,
    latest: watch::Sender<Arc<Report>>,
    redis: Heartbeat,
}

impl Fleet {
    /// Returns once the rules apply and L1 is warm, or that has taken too long.
    pub(crate) async fn join(
        tiers: Arc<Tiers>,
        store: Store,
        warm_posts: usize,
    ) -> Result<Arc<Self>> {
        let (l1, l2, hot) = (tiers.l1.clone(), tiers.l2.clone(), tiers.hot.clone());
        let meter = Meter::new(store.last_incidents().await?);
        let fleet = Arc::new(Self {
            rules: Rules::start(store.clone(), l1.clone(), tiers.announcer.clone()).await?,
            reports: l2.clone().map(Reports::new),
            others: Mutex::default(),
            merged: Mutex::default(),
            peers: parking_lot::Mutex::default(),
            watched_until_ms: AtomicU64::default(),
            latest: watch::Sender::default(),
            redis: Heartbeat::new(),
            tiers,
            store,
            l1,
            l2,
            hot,
        });

        fleet.warm_up(warm_posts).await;
        fleet.redis.beat();
        tasks::service("fleet exchange", fleet.clone().keep_sharing());
        tasks::service("host report", fleet.clone().keep_reporting(meter));
        Ok(fleet)
    }

    /// Accesses rank by their faded count, which is what admits a key to L1; the rest by their rate.
    pub(crate) async fn rank(&self, by: Measure, scope: Scope, limit: usize) -> Ranking {
        let others = if scope == Scope::Fleet { self.others().await } else { Arc::default() };
        let reading = self.hot.reading();
        let theirs = others.iter().flat_map(|report| &report.keys);
        let theirs: HashMap<&str, Vec<&HotKey>> = theirs.into_group_map_by(|hot| hot.key.as_str());
        let merged = if others.is_empty() { None } else { self.merged().await };
        let counted = merged.iter().flat_map(|top| top.list()).take(limit);
        let counted = counted.filter_map(|item| str::from_utf8(item.key).ok());
        let ours =
            reading.leaders(by).take(if by == Measure::Accesses { limit } else { usize::MAX });
        let keys = ours.chain(counted).chain(theirs.keys().copied()).unique().map(|key| {
            let seen = theirs.get(key).into_iter().flatten();
            let sum = seen.fold(self.describe(&reading, key), |sum, hot| HotKey {
                count: sum.count.saturating_add(hot.count),
                rates: sum.rates.plus(hot.rates),
                cached: sum.cached || hot.cached,
                title: sum.title.or_else(|| hot.title.clone()),
                key: sum.key,
            });
            // Each is a lower bound: the sum is more recent, and the merge has what no report lists.
            let count = merged.as_ref().map_or(0, |top| top.estimate(key.as_bytes()));
            HotKey { count: sum.count.max(count), ..sum }
        });
        let score = |hot: &HotKey| match by {
            Measure::Accesses => hot.count as f64,
            _ => hot.rates.of(by),
        };
        let keys = keys.filter(|hot| score(hot) > 0.0);
        let keys = keys.sorted_by(|a, b| score(b).total_cmp(&score(a)).then(a.key.cmp(&b.key)));
        let total =
            others.iter().map(|report| report.total).fold(reading.total_rates(), Rates::plus);
        Ranking { keys: keys.take(limit).collect(), total, hosts: others.len() + 1 }
    }

    /// Leaves these users out of the reports that this host holds, and of those that it reads until
    /// the next call.
    pub(crate) fn forget(&self, erased: &Erased) {
        self.reports.iter().for_each(|reports| *reports.erased.lock() = erased.clone());
        if erased.is_empty() {
            return;
        }
        self.latest.send_if_modified(|report| {
            *report = Report::clone(report).without(erased).into();
            false
        });
        if let Some((_, peers)) = &mut *self.peers.lock() {
            *peers = peers.iter().map(|report| report.clone().without(erased)).collect();
        }
        // If it is locked, it is being read anew.
        self.others.try_lock().into_iter().for_each(|mut others| *others = None);
        self.merged.try_lock().into_iter().for_each(|mut merged| *merged = None);
    }

    /// Takes the keys with this start out of what the hosts share: their rules and their reports.
    pub(crate) async fn erase(&self, prefix: &str) -> Result<()> {
        self.rules.lift_under(prefix).await?;
        match &self.reports {
            Some(reports) => reports.erase(prefix).await,
            None => Ok(()),
        }
    }

    fn describe(&self, reading: &Reading, key: &str) -> HotKey {
        let cached = Key::parse(key).and_then(|key| self.tiers.cached(&key));
        let title = cached.as_ref().and_then(|(value, _)| value.title()).map(shorten);
        let (count, rates) = (reading.count(key), reading.rates(key));
        HotKey { key: key.into(), count, rates, cached: cached.is_some(), title }
    }

    async fn merged(&self) -> Option<Arc<TopK>> {
        let mut last = self.merged.lock().await;
        if last.as_ref().is_none_or(|(at, _)| at.elapsed() >= SHARED_FOR) {
            let others = self.reports.as_ref()?.sketches().await.ok()?;
            let mut merged = self.hot.snapshot();
            // A host with other settings for its detector can give only its list.
            for other in &others {
                if merged.merge(other).is_err() {
                    other.list().iter().for_each(|item| drop(merged.add(item.key, item.count)));
                }
            }
            *last = Some((Instant::now(), merged.into()));
        }
        last.as_ref().map(|(_, merged)| merged.clone())
    }

    /// With Redis down, there are none.
    async fn others(&self) -> Arc<[Report]> {
        let Some(reports) = &self.reports else { return Arc::default() };
        let mut last = self.others.lock().await;
        if let Some((_, others)) = last.as_ref().filter(|(at, _)| at.elapsed() < SHARED_FOR) {
            return others.clone();
        }
        let others: Arc<[Report]> = reports.read(LIVE).await.unwrap_or_default().into();
        *last = Some((Instant::now(), others.clone()));
        others
    }
}

pub(crate) fn shorten(title: &str) -> String {
    title.chars().take(TITLE_CHARS).collect()
}
