//! One client's turn to read for everyone. If it is dropped, another takes over.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use thumbup_cache::internal::{Fill, Terms};
use thumbup_core::CachePolicy;

use super::entry::{Entry, Key, Reader};

/// The longest that a command is left uncached before it is tried again.
const LONGEST_PASS: Duration = Duration::from_secs(1);

pub(crate) struct Filling {
    pub(super) fill: Fill<Key, Arc<Entry>>,
    /// From before anything was sent to Redis.
    pub(super) start: Reader,
    pub(super) max_stale: Duration,
    pub(super) is_tracked: bool,
    pub(super) wasted: u8,
}

impl Filling {
    /// `expires_in` is the least time that any of its keys has left.
    pub(crate) fn store(self, reply: Bytes, expires_in: Duration) {
        let lifetime = self.max_stale.min(expires_in);
        self.finish(Some(reply), lifetime);
    }

    /// Stores that the reply cannot be cached ("hit-for-pass"), so that readers do not wait for fills.
    pub(crate) fn pass(self) {
        let lifetime = self.start.at.elapsed() + self.max_stale.min(LONGEST_PASS);
        self.finish(None, lifetime);
    }

    fn finish(self, reply: Option<Bytes>, lifetime: Duration) {
        let Self { fill, start: Reader { stamp, at }, max_stale, is_tracked, wasted } = self;
        let until = at + lifetime;
        let refresh_at = if reply.is_some() { at + max_stale * 4 / 5 } else { until };
        let entry = Entry { reply, stamp, is_tracked, refresh_at, until, hits: 0.into(), wasted };
        // The entry has its own deadlines, and is kept past them to tell whether it was worthwhile.
        let mut policy = CachePolicy::default();
        policy.keep_ms = u64::MAX;
        fill.finish(Arc::new(entry), Some(Terms { hot: true, policy }));
    }
}
