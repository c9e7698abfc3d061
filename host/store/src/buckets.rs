//! How time is divided for trending. Each reaction is in one bucket of each width, and a window uses
//! the narrowest buckets that reach back far enough.

use std::ops::RangeInclusive;

/// In seconds.
pub const TRENDING_WINDOW: RangeInclusive<i64> = 60..=REACH * WIDTHS[WIDTHS.len() - 1];

/// In seconds. Stored summaries depend on these.
const WIDTHS: [i64; 6] = [5, 30, 180, 900, 5_400, 21_600];
/// The longest window, in buckets.
const REACH: i64 = 120;
/// How far hosts' clocks may differ.
pub(crate) const SKEW_SECONDS: i64 = 60;
pub(crate) const SKEW_MS: i64 = SKEW_SECONDS * 1_000;
/// A reaction that is dated further ahead is never ranked.
const MAX_AHEAD_SECONDS: i64 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bucket {
    pub(crate) width: i64,
    pub(crate) start: i64,
}

impl Bucket {
    /// The first of a window of this length.
    pub(crate) fn first_of(window: i64, now: i64) -> Self {
        let width = WIDTHS.into_iter().find(|width| window <= width * REACH);
        Self::at(now - window, width.unwrap_or(WIDTHS[WIDTHS.len() - 1]))
    }

    /// Those that hold this second, and that a window can still reach.
    pub(crate) fn all_at(second: i64, now: i64) -> impl Iterator<Item = Self> {
        let widths = WIDTHS.into_iter().filter(move |_| second <= now + MAX_AHEAD_SECONDS);
        widths.map(move |width| Self::at(second, width)).filter(move |it| now < it.expiry())
    }

    pub(crate) fn end(self) -> i64 {
        self.start + self.width
    }

    pub(crate) fn expiry(self) -> i64 {
        self.end() + self.width * REACH + SKEW_SECONDS
    }

    fn at(second: i64, width: i64) -> Self {
        Self { width, start: second - second.rem_euclid(width) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_first_bucket_is_kept_and_is_at_most_a_twelfth_of_it() {
        assert_eq!(*TRENDING_WINDOW.end(), 30 * 86_400);
        for window in TRENDING_WINDOW.step_by(7) {
            let now = 1_800_000_000 + window % 1_009;
            let first = Bucket::first_of(window, now);
            assert!(Bucket::all_at(now - window, now + SKEW_SECONDS).any(|it| it == first));
            assert!(first.width * 12 <= window, "{window}");
        }
    }
}
