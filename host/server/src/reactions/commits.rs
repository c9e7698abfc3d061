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

/// Opens once a batch's counts are in Redis, or have taken too long. Its replies wait for that, and the
/// next commit does not.
#[derive(Clone)]
struct Gate(Arc<SetOnce<()>>);

impl Gate {
    fn open() -> Self {
        Self(SetOnce::new_with(Some(())).into())
    }

    /// The next batch's gate. It opens no earlier than this one, since that batch may react to a
    /// target whose number this one is still taking to Redis.
    fn next(&self, patience: Duration, caching: impl Future + Send + 'static) -> Self {
        let (earlier, next) = (self.clone(), Self(Arc::default()));
        let gate = next.clone();
        tasks::job("wait for cached counts", async move {
            let _ = tokio::time::timeout(patience, caching).await;
            earlier.wait().await;
            let _ = gate.0.set(());
        });
        next
    }

    async fn wait(&self) {
        self.0.wait().await;
    }
}

pub(crate) struct Commits(Batcher<Change, (Outcome, Gate)>);

struct Committer {
    store: Store,
    mode: Mode,
    targets: Arc<Targets>,
    /// Targets that another program may have locked for long. They are not waited for until they have
    /// been found free, so one stuck row holds up only its own changes.
    suspects: Mutex<HashSet<Target>>,
    last_gate: Mutex<Gate>,
}

impl Commits {
    pub(crate) fn new(store: Store, mode: Mode, targets: Arc<Targets>) -> Self {
        let (suspects, last_gate) = (Mutex::default(), Gate::open().into());
        let committer = Arc::new(Committer { store, mode, targets, suspects, last_gate });
        Self(Batcher::spawn(MAX_CHANGES_PER_COMMIT, move |changes| {
            committer.clone().commit(changes)
        }))
    }

    pub(super) async fn write(&self, change: Change) -> Result<Presence<Written>> {
        let (outcome, gate) = self.0.call(change).await?;
        gate.wait().await;
        Ok(outcome?)
    }
}

impl Committer {
    async fn commit(self: Arc<Self>, changes: Vec<Change>) -> Result<Vec<(Outcome, Gate)>> {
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
        let mut gate = self.last_gate.lock();
        *gate = gate.next(patience, caching);
        Ok(outcomes.into_iter().map(|outcome| (outcome, gate.clone())).collect())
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

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;
    use crate::clock::advance_ms;

    #[tokio::test(start_paused = true)]
    async fn a_reply_waits_for_an_earlier_batch_with_a_new_target() {
        for (redis_ms, waited_ms) in [(5, 5), (100, 100), (1_000, 250)] {
            let start = Instant::now();
            let first = Gate::open().next(FIRST_PATIENCE, advance_ms(redis_ms));
            first.next(CACHE_PATIENCE, advance_ms(redis_ms)).wait().await;
            assert_eq!(start.elapsed().as_millis(), waited_ms);
        }
    }
}
