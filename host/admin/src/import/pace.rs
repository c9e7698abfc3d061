//! How large a batch is, and how long to rest after it.
//!
//! A batch holds locks that hosts need: on its targets, or on SQLite on the whole database. So beside
//! hosts a batch is short, and is followed by a rest as long as itself. SQLite's writers do not queue
//! but look now and then, and without that rest would never find the lock free.

use std::time::Duration;

const MIN_ROWS: usize = 200;
const FIRST_ROWS: usize = 1_000;
/// This bounds the memory.
const MAX_ROWS: usize = 50_000;
const BESIDE_HOSTS: Duration = Duration::from_millis(100);
/// A host that starts waits for a batch, and gives up on a lock after 2 s.
const ALONE: Duration = Duration::from_millis(1_200);
const MIN_REST: Duration = Duration::from_millis(20);
const MAX_REST: Duration = Duration::from_secs(1);
/// Hosts may go unseen for a second.
const UNSURE_FOR: Duration = Duration::from_millis(1_500);

pub(super) struct Pace {
    rows: usize,
    /// It stays true, since a host that has gone may be restarting.
    has_seen_host: bool,
    is_sure: bool,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { rows: FIRST_ROWS, has_seen_host: false, is_sure: false }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn has_seen_host(&self) -> bool {
        self.has_seen_host
    }

    pub(super) fn is_alone(&self) -> bool {
        self.is_sure && !self.has_seen_host
    }

    pub(super) fn note_host(&mut self) {
        if !std::mem::replace(&mut self.has_seen_host, true) {
            self.rows = self.rows.min(FIRST_ROWS);
        }
    }

    /// Hears how long a batch took, and for how long the import has run. Returns the rest.
    pub(super) fn after(&mut self, rows: usize, took: Duration, age: Duration) -> Duration {
        self.is_sure = age >= UNSURE_FOR;
        let goal = if self.is_alone() { ALONE } else { BESIDE_HOSTS };
        let fitting = rows as f64 * goal.as_secs_f64() / took.as_secs_f64().max(1e-6);
        // A batch that was not full says little of a larger one, unless it was too slow already.
        if rows >= self.rows || took > goal {
            self.rows = (fitting as usize).min(2 * self.rows).clamp(MIN_ROWS, MAX_ROWS);
        }
        if self.has_seen_host { took.clamp(MIN_REST, MAX_REST) } else { Duration::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size and the rest after some batches, on a database that takes 20,000 rows a second.
    fn settle(pace: &mut Pace, age_seconds: u64) -> (usize, Duration) {
        let mut rest = Duration::MAX;
        for _ in 0..12 {
            let took = Duration::from_micros(50) * pace.rows() as u32;
            rest = pace.after(pace.rows(), took, Duration::from_secs(age_seconds));
        }
        (pace.rows().next_multiple_of(100), rest)
    }

    #[test]
    fn batches_are_large_only_while_no_host_has_been_seen() {
        let mut pace = Pace::new();
        assert_eq!(settle(&mut pace, 1), (2_000, Duration::ZERO));
        assert_eq!(settle(&mut pace, 2), (24_000, Duration::ZERO));
        pace.note_host();
        assert_eq!((pace.rows(), pace.is_alone()), (FIRST_ROWS, false));
        let (rows, rest) = settle(&mut pace, 3);
        assert!(rows == 2_000 && rest > Duration::from_millis(99), "{rows} {rest:?}");
    }
}
