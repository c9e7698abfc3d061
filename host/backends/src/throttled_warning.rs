//! Keeps an outage from flooding the log.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::clock::now_ms;
use crate::request_id;

const QUIET_MS: u64 = 5_000;

/// One thing that can go wrong again and again.
pub struct ThrottledWarning {
    what: &'static str,
    quiet_until_ms: AtomicU64,
}

impl ThrottledWarning {
    pub const fn new(what: &'static str) -> Self {
        Self { what, quiet_until_ms: AtomicU64::new(0) }
    }

    pub fn report(&self, error: &impl Display) {
        if self.is_due() {
            tracing::warn!(request_id = request_id::current(), "{}: {error}", self.what);
        }
    }

    /// True for one caller, who begins the next quiet period.
    fn is_due(&self) -> bool {
        let now = now_ms();
        let next = |until| (now >= until).then_some(now + QUIET_MS);
        self.quiet_until_ms.fetch_update(Relaxed, Relaxed, next).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::advance_ms;

    #[tokio::test(start_paused = true)]
    async fn a_lasting_failure_is_logged_at_once_and_then_every_five_seconds() {
        let (warning, mut logged_at_ms) = (ThrottledWarning::new("it fails"), Vec::new());
        for ms in (0..12_000).step_by(10) {
            logged_at_ms.extend([ms, ms].into_iter().filter(|_| warning.is_due()));
            advance_ms(10).await;
        }
        assert_eq!(logged_at_ms, [0, 5_000, 10_000]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_report_silences_only_its_own_warning() {
        let [one, other] = ["one", "other"].map(ThrottledWarning::new);
        one.report(&"a cause");
        assert_eq!([one.is_due(), other.is_due()], [false, true]);
    }
}
