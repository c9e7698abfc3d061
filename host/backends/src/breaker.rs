//! Leaves a failing back end alone, so that callers do not each wait for it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::clock::now_ms;

const OPEN_MS: u64 = 500;

pub struct Breaker {
    opens_at: u32,
    failures: AtomicU32,
    open_until_ms: AtomicU64,
}

impl Breaker {
    /// Opens after this many failures in a row.
    pub const fn new(opens_at: u32) -> Self {
        Self { opens_at, failures: AtomicU32::new(0), open_until_ms: AtomicU64::new(0) }
    }

    /// While it is open, one caller in each period is let through to try again.
    pub fn allows(&self) -> bool {
        if !self.is_open() {
            return true;
        }
        let now = now_ms();
        let next = |until| (now >= until).then_some(now + OPEN_MS);
        self.open_until_ms.fetch_update(Relaxed, Relaxed, next).is_ok()
    }

    fn is_open(&self) -> bool {
        self.failures.load(Relaxed) >= self.opens_at
    }

    pub fn record(&self, worked: bool) {
        if worked {
            self.failures.store(0, Relaxed);
        } else {
            self.open_until_ms.store(now_ms() + OPEN_MS, Relaxed);
            let _ = self.failures.fetch_update(Relaxed, Relaxed, |count| count.checked_add(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::advance_ms;

    fn opened() -> Breaker {
        let breaker = Breaker::new(1);
        breaker.record(false);
        breaker
    }

    #[tokio::test(start_paused = true)]
    async fn only_failures_in_a_row_open_it() {
        let breaker = Breaker::new(2);
        [false, true, false].into_iter().for_each(|worked| breaker.record(worked));
        assert!(breaker.allows());
        breaker.record(false);
        assert!(!breaker.allows());
    }

    #[tokio::test(start_paused = true)]
    async fn one_caller_tries_in_each_period_even_if_it_never_reports() {
        let breaker = opened();
        for _ in 0..3 {
            advance_ms(499).await;
            assert!(!breaker.allows());
            advance_ms(1).await;
            assert_eq!([breaker.allows(), breaker.allows()], [true, false]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_try_starts_the_period_again_and_a_good_one_closes_it() {
        let breaker = opened();
        advance_ms(500).await;
        assert!(breaker.allows());
        advance_ms(300).await;
        breaker.record(false);
        advance_ms(499).await;
        assert!(!breaker.allows());
        advance_ms(1).await;
        assert!(breaker.allows());
        breaker.record(true);
        assert!(breaker.allows() && breaker.allows());
    }
}
