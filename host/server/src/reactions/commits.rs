//! `--ack database`: changes that arrive together share a transaction.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use thumbup_store::{Change, Committed, Error, Mode, Presence, Store, Target, Written};
use tokio::sync::SetOnce;

use crate::batcher::Batcher;
use crate::error::Result;
use crate::targets::Targets;
use crate::tasks;

const MAX_CHANGES_PER_COMMIT: usize = 2_000;
/// How long replies wait for the new counts to reach the cache in Redis.
const CACHE_PATIENCE: Duration = Duration::from_millis(20);
/// The same if a target is new: until their filters have it, only Redis tells the other hosts.
const FIRST_PATIENCE: Duration = Duration::from_millis(250);

type Outcome = Result<Presence<Written>, Error>;

/// Set once a batch's counts are in Redis, or have taken too long. Its replies wait for that, and the
/// next batch does not.
type Shared = Arc<SetOnce<()>>;

pub(crate) struct Commits(Batcher<Change, (Outcome, Shared)>);

struct Committer {
    store: Store,
    mode: Mode,
    targets: Arc<Targets>,
    /// Targets that another program may have locked for long. They are not waited for until they have
    /// been found free, so one stuck row holds up only its own changes.
    suspects: Mutex<HashSet<Target>>,
}

impl Commits {
    pub(crate) fn new(store: Store, mode: Mode, targets: Arc<Targets>) -> Self {
        let committer = Arc::new(Committer { store, mode, targets, suspects: Mutex::default() });
        Self(Batcher::spawn(MAX_CHANGES_PER_COMMIT, move |changes| {
            committer.clone().commit(changes)
        }))
    }

    pub(super) async fn write(&self, change: Change) -> Result<Presence<Written>> {
        let (outcome, shared) = self.0.call(change).await?;
        shared.wait().await;
        Ok(outcome?)
    }
}

impl Committer {
    async fn commit(self: Arc<Self>, changes: Vec<Change>) -> Result<Vec<(Outcome, Shared)>> {
        let Committed { outcomes, counts } = match self.apply(&changes).await {
            Err(Error::Locked(_)) => {
                self.suspects.lock().extend(changes.iter().map(|change| change.target.clone()));
                self.apply(&changes).await?
            }
            committed => committed?,
        };
        // In this mode a count is brief in L2, so a missed overwrite heals by itself.
        let (targets, counts) = (self.targets.clone(), counts.into_iter().collect_vec());
        let has_new = counts.iter().any(|(target, _)| !targets.is_known(target));
        targets.note_counts(&counts);
        let caching =
            tasks::job(
                "update of cached counts",
                async move { targets.share_counts(&counts).await },
            );
        let patience = if has_new { FIRST_PATIENCE } else { CACHE_PATIENCE };
        let shared = Shared::default();
        let replies = outcomes.into_iter().map(|outcome| (outcome, shared.clone())).collect();
        tasks::job("wait for cached counts", async move {
            let _ = tokio::time::timeout(patience, caching).await;
            let _ = shared.set(());
        });
        Ok(replies)
    }

    async fn apply(&self, changes: &[Change]) -> Result<Committed, Error> {
        let suspects = {
            let suspects = self.suspects.lock();
            changes
                .iter()
                .map(|it| &it.target)
                .filter(|it| suspects.contains(it))
                .cloned()
                .collect_vec()
        };
        let committed = self.store.apply(&self.mode, changes, &suspects).await?;
        if !suspects.is_empty() {
            let mut suspects = self.suspects.lock();
            for (change, outcome) in changes.iter().zip(&committed.outcomes) {
                if !matches!(outcome, Err(Error::Locked(_))) {
                    suspects.remove(&change.target);
                }
            }
        }
        Ok(committed)
    }
}
