//! `--ack database`: changes that arrive together share a transaction.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use itertools::Itertools;
use parking_lot::Mutex;
use thumbup_backends::batcher::{Batcher, Shape};
use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_store::{Change, Committed, Error, Mode, Presence, Store, Target, Written};

use crate::tiers::Tiers;

const MAX_CHANGES_PER_COMMIT: usize = 1_000;
/// How long replies wait for the new counts to reach the cache in Redis. The next commit does not wait.
const CACHE_WRITE_TIMEOUT: Duration = Duration::from_millis(20);

type Outcome = Result<Presence<Written>>;
type CacheWrite = Option<Shared<BoxFuture<'static, ()>>>;

pub(super) struct Commits(Batcher<Vec<Change>, (Vec<Outcome>, CacheWrite)>);

struct Committer {
    store: Store,
    mode: Mode,
    tiers: Arc<Tiers>,
    /// Targets that another program may have locked for long. They are not waited for until they have
    /// been found free, so one stuck row holds up only its own changes.
    suspects: Mutex<HashSet<Target>>,
}

impl Commits {
    pub(super) fn new(store: Store, mode: Mode, tiers: Arc<Tiers>) -> Self {
        let committer = Arc::new(Committer { store, mode, tiers, suspects: Mutex::default() });
        let shape = Shape { lanes: 1, max_weight: MAX_CHANGES_PER_COMMIT, weight: Vec::len };
        Self(Batcher::shaped(shape, move |requests| committer.clone().commit(requests)))
    }

    /// They go into one transaction, in order.
    pub(super) async fn write(&self, changes: Vec<Change>) -> Vec<Outcome> {
        let count = changes.len();
        if count == 0 {
            return Vec::new();
        }
        let (outcomes, cache_write) =
            self.0.call(changes).await.unwrap_or_else(|error| (vec![Err(error); count], None));
        if let Some(cache_write) = cache_write {
            cache_write.await;
        }
        outcomes
    }
}

impl Committer {
    async fn commit(
        self: Arc<Self>,
        requests: Vec<Vec<Change>>,
    ) -> Result<Vec<(Vec<Outcome>, CacheWrite)>> {
        let (sizes, changes) =
            (requests.iter().map(Vec::len).collect_vec(), Itertools::concat(requests.into_iter()));
        let Committed { outcomes, counts } = match self.apply(&changes).await {
            Err(Error::Locked(_)) => {
                self.suspects.lock().extend(changes.iter().map(|change| change.target.clone()));
                self.apply(&changes).await?
            }
            committed => committed?,
        };
        // In this mode a count is brief in L2, so a missed overwrite heals by itself.
        let (tiers, counts) = (self.tiers.clone(), counts.into_iter().collect_vec());
        tiers.note_counts(&counts);
        let sharing = async move { tiers.share_counts(&counts).await };
        let cache_write = match self.tiers.l2 {
            Some(_) => {
                let sharing = tasks::job("update of cached counts", sharing);
                Some(tokio::time::timeout(CACHE_WRITE_TIMEOUT, sharing).map(drop).boxed().shared())
            }
            None => sharing.map(|_| None).await,
        };
        let mut outcomes = outcomes.into_iter().map(|outcome| Ok(outcome?));
        Ok(sizes
            .into_iter()
            .map(|size| (outcomes.by_ref().take(size).collect(), cache_write.clone()))
            .collect())
    }

    async fn apply(&self, changes: &[Change]) -> Result<Committed, Error> {
        let targets = changes.iter().map(|change| &change.target);
        let suspects = {
            let suspects = self.suspects.lock();
            targets.clone().filter(|it| suspects.contains(it)).cloned().collect_vec()
        };
        let committed = self.store.apply(&self.mode, changes, &suspects).await?;
        for (target, outcome) in targets.zip(&committed.outcomes).filter(|_| !suspects.is_empty()) {
            if !matches!(outcome, Err(Error::Locked(_))) {
                self.suspects.lock().remove(target);
            }
        }
        Ok(committed)
    }
}
