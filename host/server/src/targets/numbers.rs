//! The numbers of targets other than posts, for callers who cannot take a cache's word.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use thumbup_store::{Counts, Invalidation, Presence, Target, TargetId};

use super::Targets;
use super::known::MAX_LAG;
use crate::cache::{Lookup, Slot};
use crate::error::{Error, Result};
use crate::throttled_warning::ThrottledWarning;

/// For catching up with the list of targets. It is short, since a whole feed waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(1);

impl Targets {
    /// From the database. One that has no row has zeros, and no number.
    pub(crate) async fn current(&self, targets: Vec<Target>) -> Result<Vec<Counts>> {
        let found = self.cold_counts.call(targets).await?.into_iter();
        Ok(found.map(|counts| counts.live().unwrap_or(Counts::zero(TargetId::NONE))).collect())
    }

    /// Gives the target a number, unless it has one. On return, every host can find it.
    pub(crate) async fn number(&self, target: Target) -> Result<Counts> {
        let counts = self.numbering.call(target.clone()).await?;
        let news = [(target, counts.clone())];
        self.note_counts(&news);
        self.share_counts(&news).await.map(|()| counts)
    }

    /// For targets that a cache calls absent: the counts of those that got their number too lately
    /// for it to know. It fails without Redis.
    pub(crate) async fn lately_numbered(&self, targets: &[&Target]) -> Result<Vec<Option<Counts>>> {
        let l2 = self.l2.as_ref().ok_or(Error::redis("there is none"))?;
        let slots = targets.iter().map(|&target| Slot::Count(target.clone())).collect_vec();
        let each = l2.peek(&slots).await.into_iter().map(|lookup| match lookup {
            Lookup::Unavailable => Err(Error::redis("the cached counts cannot be read")),
            lookup => Ok(lookup.counts().and_then(Presence::live)),
        });
        each.collect()
    }

    /// Makes [`Self::is_known`] true of every target that has a number now.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        let late = Err(Error::Busy("the list of targets is behind"));
        tokio::time::timeout(PATIENCE, self.following.call(())).await.unwrap_or(late)
    }

    pub(super) async fn keep_caught_up(self: Arc<Self>) {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot list the new targets");
        loop {
            tokio::time::sleep(MAX_LAG / 2).await;
            self.known.follow(&self.store).await.unwrap_or_else(|error| FAILING.report(&error));
        }
    }

    /// Deletes a target that is not a post, if it still has this number.
    pub(crate) async fn retire(self: &Arc<Self>, target: Target, id: TargetId) -> Result<()> {
        let (targets, edit) = (self.clone(), Invalidation::new(target, id));
        self.edit(edit.clone(), async move {
            targets.store.delete_target(&targets.mode, &edit).await?;
            // It may have been used again already.
            Ok((None, ()))
        })
        .await
    }
}
