//! One client's turn to read for everyone. If it is dropped, another takes over.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use thumbup_cache::internal::Fill;

use super::entry::{Entry, Key, Reader, Watch};
use super::subjects::{Expiry, Known, Subjects, until_evicted};
use crate::reason::Reason;

/// The longest that a command is left uncached before it is tried again.
const LONGEST_PASS: Duration = Duration::from_secs(1);

pub(crate) struct Filling {
    pub(super) fill: Fill<Key, Arc<Entry>>,
    pub(super) subject: (Arc<Subjects>, Key),
    /// From before anything was sent to Redis.
    pub(super) start: Reader,
    pub(super) lifetime: Duration,
    pub(super) watch: Watch,
    /// From an earlier fill of the same keys.
    pub(super) expiry: Option<Expiry>,
    pub(super) wasted: u8,
    /// With `--observe` only the reply's length is kept.
    pub(super) is_simulated: bool,
}

impl Filling {
    /// Whether later reads may get the reply, and its keys' expiry is not known.
    pub(crate) fn needs_expiry(&self) -> bool {
        !matches!(self.watch, Watch::Asked(_)) && self.expiry.is_none()
    }

    pub(crate) fn is_untracked(&self) -> bool {
        matches!(self.watch, Watch::Untracked)
    }

    /// `left` is the least time that any of its keys has left, if that was needed.
    pub(crate) fn store(self, reply: Bytes, left: Duration) {
        if self.needs_expiry() && !self.is_untracked() {
            let ((subjects, subject), Reader { stamp, at }) = (&self.subject, self.start);
            let expiry = Some(Expiry { asked_at: at, left });
            subjects.set(subject.clone(), Known { stamp, watch: Watch::Tracked, expiry });
        }
        let left = self.expiry.map_or(left, |known| known.left_at(self.start.at));
        let (length, lifetime) = (reply.len(), self.lifetime.min(left));
        let kept = if self.is_simulated { Bytes::new() } else { reply };
        self.finish(Ok(kept), length, lifetime);
    }

    /// Stores that the reply cannot be cached ("hit-for-pass"), so that readers do not wait for fills.
    pub(crate) fn pass(self, reason: Reason) {
        let lifetime = self.start.at.elapsed() + self.lifetime.min(LONGEST_PASS);
        self.finish(Err(reason), 0, lifetime);
    }

    fn finish(self, reply: Result<Bytes, Reason>, length: usize, lifetime: Duration) {
        let Self { fill, start, watch, wasted, .. } = self;
        let (until, (hits, is_claimed)) = (start.at + lifetime, Default::default());
        let refresh_at = if reply.is_ok() { start.at + self.lifetime * 4 / 5 } else { until };
        let entry =
            Entry { reply, length, start, watch, refresh_at, until, hits, is_claimed, wasted };
        // It is kept past its deadlines, to tell whether it was worthwhile.
        fill.finish(Arc::new(entry), Some(until_evicted()));
    }
}
