//! A detector for each way in which a key can be hot, and the rates that follow from them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use thumbup_core::{Config, TopK};

use super::recall::Recall;

pub(super) const WINDOW: Duration = Duration::from_secs(1);
/// How many keys lead by each rate. The fleet's rates are sums of those, so lower keys are undercounted.
pub(super) const RANKED_KEYS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    /// Reads and writes together. This one decides what enters L1.
    Accesses,
    Reads,
    Writes,
    Bytes,
    /// Microseconds spent waiting for Redis and the database.
    Time,
}

impl Measure {
    pub(crate) const ALL: [Self; 5] =
        [Self::Accesses, Self::Reads, Self::Writes, Self::Bytes, Self::Time];
}

/// For each [`Measure`], the amount per second.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Rates([f64; 5]);

impl Rates {
    pub(crate) fn of(self, measure: Measure) -> f64 {
        self.0[measure as usize]
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }

    pub(crate) fn over(self, divisor: f64) -> Self {
        Self(self.0.map(|rate| rate / divisor))
    }
}

#[derive(Clone)]
pub(crate) struct Detectors {
    tops: [TopK; 5],
    /// Of targets alone, since each access to a user's key comes with one to its target. They do not
    /// fade.
    totals: [u64; 5],
}

impl Detectors {
    pub(super) fn new(accesses: TopK) -> Self {
        // The others only rank, so their size does not follow the settings.
        let ranking = Config::new(RANKED_KEYS).width(1_024).seed(fastrand::u64(..));
        let ranking = TopK::new(ranking).expect("a valid shape");
        let tops = [accesses, ranking.clone(), ranking.clone(), ranking.clone(), ranking];
        Self { tops, totals: [0; 5] }
    }

    pub(crate) fn of(&self, measure: Measure) -> &TopK {
        &self.tops[measure as usize]
    }

    pub(crate) fn total(&self, measure: Measure) -> u64 {
        self.totals[measure as usize]
    }

    pub(super) fn add_to_total(&mut self, measure: Measure, weight: u64) {
        self.totals[measure as usize] += weight;
    }

    /// Returns whether the key is hot by this measure.
    pub(super) fn add(&mut self, measure: Measure, key: &str, weight: u64) -> bool {
        self.tops[measure as usize].add(key.as_bytes(), weight).is_ok_and(|added| added.hot)
    }

    /// The keys that any of them lists.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.tops.iter().flat_map(keys)
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.tops.iter_mut().for_each(|top| top.remove(key.as_bytes()));
    }

    pub(super) fn fade(&mut self) {
        self.tops.iter_mut().for_each(TopK::fade);
    }
}

pub(super) fn keys(top: &TopK) -> impl Iterator<Item = &str> {
    top.tracked().filter_map(|it| str::from_utf8(it.key?).ok())
}

/// The detectors at two moments with no fade in between, so that their difference is what happened.
#[derive(Clone)]
pub(crate) struct Window {
    pub(super) start: Instant,
    pub(crate) before: Detectors,
    pub(crate) after: Detectors,
    pub(super) length: Duration,
    /// How many windows follow before the next fade.
    pub(crate) until_fade: u64,
    pub(crate) recall: Option<Recall>,
}

impl Window {
    pub(super) fn rates(&self, amount: impl Fn(&Detectors, Measure) -> u64) -> Rates {
        let seconds = self.length.max(WINDOW).as_secs_f64();
        Rates(Measure::ALL.map(|measure| {
            let [before, after] = [&self.before, &self.after].map(|all| amount(all, measure));
            after.saturating_sub(before) as f64 / seconds
        }))
    }
}

/// The last whole window, and the one under way.
pub(crate) struct Reading {
    pub(super) last: Arc<Window>,
    pub(super) current: Window,
}

impl Reading {
    /// The keys that lead by a measure, by their faded sums.
    pub(crate) fn leaders(&self, measure: Measure) -> impl Iterator<Item = &str> {
        let items = self.current.after.of(measure).list().into_iter();
        items.filter_map(|item| str::from_utf8(item.key).ok())
    }

    /// Accesses, halved every 20 seconds.
    pub(crate) fn count(&self, key: &str) -> u64 {
        self.current.after.of(Measure::Accesses).estimate(key.as_bytes())
    }

    pub(crate) fn rates(&self, key: &str) -> Rates {
        self.best(|all, measure| all.of(measure).estimate(key.as_bytes()))
    }

    /// Of all targets together.
    pub(crate) fn total_rates(&self) -> Rates {
        self.best(Detectors::total)
    }

    /// The window under way gives a lower bound, which shows a surge at once.
    fn best(&self, amount: impl Fn(&Detectors, Measure) -> u64) -> Rates {
        let (last, current) = (self.last.rates(&amount), self.current.rates(&amount));
        Rates(std::array::from_fn(|index| last.0[index].max(current.0[index])))
    }
}
