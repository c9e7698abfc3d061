//! Brings the caches up to date with what has been committed.

use thumbup_backends::error::Result;
use thumbup_backends::invalidation;
use thumbup_backends::l2::Announcement;
use thumbup_store::{Counts, Invalidation, Target};

use super::Tiers;
use crate::tiers::view::Value;

impl Tiers {
    /// Hands committed counts to this host. Call it before [`Self::share_counts`], which may be slow.
    /// A load that finds the old counts in L2 meanwhile keeps them until the next change, or for a
    /// second.
    pub(crate) fn note_counts(&self, all: &[(Target, Counts)]) {
        for (target, counts) in all {
            // An unlike must not teach the filter a made-up id.
            if !counts.is_zero() {
                self.known.learn(target.digest());
            }
            self.counts.forget(target.digest() as u32);
            self.l1.write_counts(target, counts);
        }
    }

    /// Hands committed counts to L2 and the other hosts.
    pub(crate) async fn share_counts(&self, all: &[(Target, Counts)]) -> Result<()> {
        let shared = match &self.l2 {
            Some(l2) => Some(l2.overwrite_counts(all).await),
            None => None,
        };
        // By one way only, or an older count could overtake a newer one.
        if !matches!(shared, Some(Ok(()))) && !all.is_empty() {
            self.announcer.relay(|| Announcement::counts(all));
        }
        shared.unwrap_or(Ok(()))
    }

    /// Takes what is stale out of Redis and out of every host's L1, and then ends its job.
    pub(crate) async fn invalidate(&self, stale: &Invalidation) -> Result<()> {
        self.replace(stale, None).await
    }

    /// The same for one target whose new value may be known, and then stays in this host's L1.
    pub(crate) async fn replace(&self, stale: &Invalidation, now: Option<Value>) -> Result<()> {
        let dropped =
            invalidation::drop_from_redis(stale, self.l2.as_deref(), self.journal.as_deref()).await;
        let targets = stale.targets();
        match now {
            Some(value) => self.l1.write((&targets[0]).into(), Some(value)),
            None => self.forget(&targets),
        }
        if !targets.is_empty() {
            self.announcer.relay(|| Announcement::Edited(targets));
        }
        dropped?;
        Ok(self.store.finish_invalidation(stale).await?)
    }

    /// For targets that have changed, or may be new.
    pub(crate) fn forget(&self, targets: &[Target]) {
        for target in targets {
            self.known.learn(target.digest());
            self.counts.forget(target.digest() as u32);
            self.l1.write(target.into(), None);
        }
    }
}
