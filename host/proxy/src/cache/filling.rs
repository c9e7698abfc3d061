//! One client's turn to read for everyone. If it is dropped, another takes over.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use thumbup_cache::internal::{Fill, Terms};
use thumbup_core::CachePolicy;

use super::entry::{Entry, Key, Reader, Watch};
use crate::reason::Reason;

/// The longest that a command is left uncached before it is tried again.
const LONGEST_PASS: Duration = Duration::from_secs(1);

pub(crate) struct Filling {
    pub(super) fill: Fill<Key, Arc<Entry>>,
    /// From before anything was sent to Redis.
    pub(super) start: Reader,
    pub(super) lifetime: Duration,
    pub(super) watch: Watch,
    pub(super) wasted: u8,
}

impl Filling {
    /// Whether later reads may get the reply, and so its keys' expiry matters.
    pub(crate) fn is_kept(&self) -> bool {
        !matches!(self.watch, Watch::Asked(_))
    }

    pub(crate) fn is_untracked(&self) -> bool {
        matches!(self.watch, Watch::Untracked)
    }

    /// `expires_in` is the least time that any of its keys has left.
    pub(crate) fn store(self, reply: Bytes, length: usize, expires_in: Duration) {
        let lifetime = self.lifetime.min(expires_in);
        self.finish(Ok(reply), length, lifetime);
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
        // The entry has its own deadlines, and is kept past them to tell whether it was worthwhile.
        let mut policy = CachePolicy::default();
        policy.keep_ms = u64::MAX;
        fill.finish(Arc::new(entry), Some(Terms { hot: true, policy }));
    }
}
