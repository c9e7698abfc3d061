//! What is known of the keys of recent fills, so that other commands on them need not ask Redis again.

use std::sync::Arc;
use std::time::Duration;

use thumbup_cache::internal::{Table, Terms};
use thumbup_core::CachePolicy;
use tokio::time::Instant;

use super::entry::{Key, Reader, Watch};
use crate::settings::LIFETIME;
use crate::versions::Stamp;

/// By a read's *subject*: its cache key with only its keys in place of the command.
pub(super) struct Subjects(Arc<Table<Key, Known>>);

/// It holds for as long as the keys have this stamp.
#[derive(Clone)]
pub(super) struct Known {
    pub(super) stamp: Stamp,
    pub(super) watch: Watch,
    pub(super) expiry: Option<Expiry>,
}

/// The least time that any of the keys had left.
#[derive(Clone, Copy)]
pub(super) struct Expiry {
    pub(super) asked_at: Instant,
    pub(super) left: Duration,
}

impl Expiry {
    pub(super) fn left_at(self, now: Instant) -> Duration {
        self.left.saturating_sub(now - self.asked_at)
    }
}

impl Subjects {
    pub(super) fn new(bytes: u64) -> Self {
        Self(Table::hot_only(u64::MAX, bytes, |key: &Key, _| key.len() + size_of::<Known>()))
    }

    pub(super) fn get(&self, subject: &[u8], Reader { stamp, at }: Reader) -> Option<Known> {
        let (known, _) = self.0.get(subject).filter(|(it, _)| it.stamp.covers(stamp, true))?;
        let holds = |it: &Expiry| at - it.asked_at < LIFETIME && !it.left_at(at).is_zero();
        Some(Known { expiry: known.expiry.filter(holds), ..known })
    }

    pub(super) fn set(&self, subject: Key, known: Known) {
        if let Some(fill) = self.0.join(subject).fill {
            fill.finish(known, Some(until_evicted()));
        }
    }
}

/// For a value that has deadlines of its own.
pub(super) fn until_evicted() -> Terms {
    let mut policy = CachePolicy::default();
    policy.keep_ms = u64::MAX;
    Terms { hot: true, policy }
}
