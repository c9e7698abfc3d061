//! The last 15 minutes, a frame for each second. A frame's figures are final when it is recorded:
//! with age it has fewer keys, but those that stay keep their rates and ranks.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use thumbup_core::TopK;

use crate::observe::fleet::{ActiveRule, Report, Scope, Vitals, leaders};
use crate::observe::measures::{Measure, Rates};

/// A minute more than a viewer's timeline, whose first moment must still be here when it is asked for.
const FRAMES: usize = 16 * 60;
/// A single second's rates would shuffle the rows too much to read.
pub(super) const SMOOTHING: usize = 3;
/// So many keys are kept for each measure in the newest frames, and fewer in the rest.
const KEYS: usize = 100;
pub(super) const DETAILED_FRAMES: usize = 60;
const OLD_KEYS: usize = 15;
/// The heaviest of those that entered in one second, and as many that left.
const CHANGES: usize = 3;

/// A key with its rates.
#[derive(Clone)]
pub(super) struct BusyKey {
    pub(super) key: Arc<str>,
    pub(super) rates: Rates,
    pub(super) cached: bool,
}

/// One second of a host, or of the fleet. In a frame, the total and the keys' rates are means of the
/// last [`SMOOTHING`] seconds.
pub(super) struct Second {
    pub(super) vitals: Vitals,
    pub(super) total: Rates,
    pub(super) keys: Vec<BusyKey>,
    /// How far down each ranking is complete.
    pub(super) depth: usize,
}

/// The same second in each scope.
struct Scopes {
    host: Second,
    /// Only if there were other hosts.
    fleet: Option<Second>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Change {
    Entered,
    /// Heavier keys pushed it out.
    Expelled,
    /// It faded below the minimum count.
    Cooled,
}

pub(super) struct Frame {
    pub(super) at: i64,
    scopes: Scopes,
    pub(super) changes: Vec<(Change, Arc<str>)>,
    /// How many keys entered, and how many left.
    pub(super) turnover: [usize; 2],
    /// Shared with the frame before, unless they changed.
    pub(super) rules: Arc<[ActiveRule]>,
}

#[derive(Default)]
pub(super) struct History {
    /// Oldest first.
    pub(super) frames: VecDeque<Frame>,
    /// The keys that were hot in the last frame, hottest first.
    hot: Vec<Arc<str>>,
    /// The last seconds before smoothing, newest first.
    raw: VecDeque<Scopes>,
}

impl History {
    pub(super) fn record(
        &mut self,
        at: i64,
        (own, peers): (&Report, &[Report]),
        top: &TopK,
        rules: Vec<ActiveRule>,
    ) {
        // If the clock was set back, the frames must still be in order.
        self.frames.retain(|frame| frame.at < at);
        let known: HashMap<&str, &Arc<str>> = self.hot.iter().map(|key| (&**key, key)).collect();
        let share = |key: &str| known.get(key).map_or_else(|| key.into(), |&key| key.clone());

        let list = top.list().into_iter();
        let hot = list.map(|item| share(&String::from_utf8_lossy(item.key))).collect_vec();
        let entered = hot.iter().filter(|key| !known.contains_key(&***key)).collect_vec();
        let left = self.hot.iter().filter(|key| !top.is_hot(key.as_bytes())).collect_vec();
        let why = |key: &str| match top.estimate(key.as_bytes()) {
            count if count < top.min_count() && hot.len() < top.k() => Change::Cooled,
            _ => Change::Expelled,
        };
        let changes = (entered.iter().take(CHANGES).map(|&key| (Change::Entered, key.clone())))
            .chain(left.iter().take(CHANGES).map(|&key| (why(key), key.clone())));

        let fleet = (!peers.is_empty()).then(|| Second::of([own].into_iter().chain(peers), share));
        self.raw.truncate(SMOOTHING - 1);
        self.raw.push_front(Scopes { host: Second::of([own], share), fleet });
        let mean = |scope| Second::mean(&self.raw.iter().map(|it| it.of(scope)).collect_vec());
        let last_rules = self.frames.back().map(|frame| &frame.rules);
        let frame = Frame {
            at,
            scopes: Scopes {
                host: mean(Scope::Host),
                fleet: (!peers.is_empty()).then(|| mean(Scope::Fleet)),
            },
            rules: last_rules.filter(|last| ***last == *rules).cloned().unwrap_or(rules.into()),
            changes: changes.collect(),
            turnover: [entered.len(), left.len()],
        };
        self.hot = hot;
        self.frames.push_back(frame);
        if let Some(aged) = self.frames.iter_mut().nth_back(DETAILED_FRAMES) {
            aged.scopes.iter_mut().for_each(|second| second.keep(OLD_KEYS));
        }
        if self.frames.len() > FRAMES {
            self.frames.pop_front();
        }
    }

    pub(super) fn forget(&mut self, is_erased: impl Fn(&str) -> bool) {
        self.hot.retain(|key| !is_erased(key));
        for frame in &mut self.frames {
            frame.changes.retain(|(_, key)| !is_erased(key));
        }
        let recorded = self.frames.iter_mut().map(|frame| &mut frame.scopes);
        for second in recorded.chain(&mut self.raw).flat_map(Scopes::iter_mut) {
            second.keys.retain(|busy| !is_erased(&busy.key));
        }
        let runs =
            self.frames.make_contiguous().chunk_by_mut(|a, b| Arc::ptr_eq(&a.rules, &b.rules));
        for run in runs {
            let kept = run[0].rules.iter().filter(|rule| !is_erased(&rule.key.name()));
            let kept: Arc<[_]> = kept.cloned().collect();
            run.iter_mut().for_each(|frame| frame.rules = kept.clone());
        }
    }
}

impl Frame {
    pub(super) fn of(&self, scope: Scope) -> &Second {
        self.scopes.of(scope)
    }
}

impl Scopes {
    fn of(&self, scope: Scope) -> &Second {
        self.fleet.as_ref().filter(|_| scope == Scope::Fleet).unwrap_or(&self.host)
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Second> {
        [&mut self.host].into_iter().chain(&mut self.fleet)
    }
}

impl Second {
    fn of<'a>(
        reports: impl IntoIterator<Item = &'a Report>,
        share: impl Fn(&str) -> Arc<str>,
    ) -> Self {
        let (mut vitals, mut total) = (Vitals::default(), Rates::default());
        let mut keys = HashMap::<&str, (Rates, bool)>::new();
        for report in reports {
            (vitals, total) = (vitals.plus(&report.vitals), total.plus(report.total));
            for hot in &report.keys {
                let (rates, cached) = keys.entry(&hot.key).or_default();
                (*rates, *cached) = (rates.plus(hot.rates), *cached || hot.cached);
            }
        }
        let keys = keys.into_iter().map(|(key, (rates, cached))| BusyKey {
            key: share(key),
            rates,
            cached,
        });
        Self { vitals, total, keys: keys.collect(), depth: KEYS }
    }

    /// `seconds` runs back in time.
    fn mean(seconds: &[&Self]) -> Self {
        let part = |rates: Rates| rates.over(seconds.len() as f64);
        let mut keys = HashMap::<&str, BusyKey>::new();
        for busy in seconds.iter().flat_map(|second| &second.keys) {
            let none = || BusyKey { rates: Rates::default(), ..busy.clone() };
            let sum = keys.entry(&busy.key).or_insert_with(none);
            sum.rates = sum.rates.plus(busy.rates);
        }
        let keys = keys.into_values().map(|busy| BusyKey { rates: part(busy.rates), ..busy });
        let total = part(seconds.iter().map(|it| it.total).fold(Rates::default(), Rates::plus));
        let mut mean =
            Self { vitals: seconds[0].vitals.clone(), total, keys: keys.collect(), depth: KEYS };
        mean.keep(KEYS);
        mean
    }

    /// Busiest first. Only the first [`depth`](Self::depth) have no gap between them, unless they are
    /// of one type.
    pub(super) fn leaders(&self, by: Measure) -> Vec<&BusyKey> {
        leaders(self.keys.iter(), self.depth, |&busy| (busy.rates.of(by), &*busy.key))
    }

    /// Keeps the leaders by each measure.
    fn keep(&mut self, depth: usize) {
        self.depth = depth;
        let kept = Measure::ALL.into_iter().flat_map(|by| self.leaders(by));
        self.keys = kept.unique_by(|busy| &busy.key).cloned().collect();
        self.keys.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use thumbup_core::Config;

    use super::*;

    #[test]
    fn keys_are_seen_to_enter_be_expelled_and_cool() {
        let mut top = TopK::new(Config::new(1).min_count(10)).unwrap();
        let mut history = History::default();
        let mut changes = |at, top: &TopK| {
            history.record(at, (&Report::default(), &[]), top, Vec::new());
            let changes = history.frames.back().unwrap().changes.iter();
            changes.map(|(change, key)| format!("{change:?} {key}")).join(", ")
        };
        top.add(b"a", 10).unwrap();
        assert_eq!(changes(1, &top), "Entered a");
        assert_eq!(changes(2, &top), "");
        top.add(b"b", 15).unwrap();
        assert_eq!(changes(3, &top), "Entered b, Expelled a");
        top.fade();
        assert_eq!(changes(4, &top), "Cooled b");
    }

    #[test]
    fn it_holds_sixteen_minutes_in_order() {
        let (top, mut history) = (TopK::new(Config::new(1)).unwrap(), History::default());
        for at in (0..1_000).chain([990]) {
            history.record(at, (&Report::default(), &[]), &top, Vec::new());
        }
        assert!(history.frames.iter().map(|frame| frame.at).eq(40..=990));
    }
}
