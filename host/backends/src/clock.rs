//! The time, in the units that the core and the tables take.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

/// Milliseconds on a clock that never goes back. It is tokio's, so a test can pause and move it.
pub fn now_ms() -> u64 {
    // In the past, since a clock may have been paused before the first call.
    static ORIGIN: LazyLock<Instant> = LazyLock::new(|| {
        Instant::now().checked_sub(Duration::from_secs(60)).unwrap_or_else(Instant::now)
    });
    tokio::time::Instant::now().into_std().duration_since(*ORIGIN).as_millis() as u64
}

/// For tests: moves a paused clock. Timers on the way fire in order, and their tasks run.
pub async fn advance_ms(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

pub fn unix_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

pub fn unix_seconds() -> i64 {
    unix_ms() / 1_000
}
