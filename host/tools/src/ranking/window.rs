//! The counts of the last few periods.

use std::collections::VecDeque;

use super::{Counter, Ranked};
use crate::amount::Amount;

/// How many more keys than are shown each period keeps, so that steady ones add up right.
const SPARE_KEYS: usize = 300;

pub(crate) struct Window {
    k: usize,
    /// The newest first.
    periods: VecDeque<Period>,
    length: usize,
}

struct Period {
    leaders: Vec<Ranked>,
    events: u64,
    total: Amount,
}

impl Window {
    pub(crate) fn new(k: usize, length: usize) -> Self {
        Self { k, periods: VecDeque::new(), length }
    }

    pub(crate) fn len(&self) -> usize {
        self.periods.len()
    }

    /// Adds a period that has ended, and returns the sums over the window.
    pub(crate) fn push(&mut self, period: &Counter) -> anyhow::Result<Counter> {
        let leaders = period.top(self.k + SPARE_KEYS);
        self.periods.push_front(Period { leaders, events: period.events, total: period.total });
        self.periods.truncate(self.length);
        let (mut sums, mut events, mut total) = (Counter::exact(), 0, Amount::ZERO);
        for period in &self.periods {
            period.leaders.iter().try_for_each(|it| sums.add(&it.key, it.count, it.writes))?;
            events += period.events;
            total += period.total;
        }
        (sums.events, sums.total) = (events, total);
        Ok(sums)
    }
}
