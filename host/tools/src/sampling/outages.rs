//! The times in which a primary gave no answer, and why.

use std::time::{Duration, Instant};

/// An outage that begins so soon after another is the same one.
const SAME: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Outage {
    /// `None` if the server was only silent, as it is during a long command.
    pub(crate) cause: Option<String>,
    pub(crate) length: Duration,
    pub(super) ended: Instant,
}

#[derive(Clone, Default)]
pub(super) struct Outages {
    pub(super) total: Duration,
    pub(super) last: Option<Outage>,
    pub(super) longest: Option<Outage>,
}

impl Outages {
    pub(super) fn add(&mut self, mut outage: Outage) {
        self.total += outage.length;
        let before = self.last.take().filter(|it| outage.ended - it.ended < outage.length + SAME);
        outage.length += before.map_or(Duration::ZERO, |it| it.length);
        if self.longest.as_ref().is_none_or(|it| it.length <= outage.length) {
            self.longest = Some(outage.clone());
        }
        self.last = Some(outage);
    }
}

/// Any outage counts as a second at least.
pub(crate) fn whole_seconds(length: Duration) -> u64 {
    length.as_secs_f64().round().max(1.0) as u64
}
