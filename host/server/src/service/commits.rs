//! `--ack database`: changes that arrive together share a transaction.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use itertools::{Either, Itertools};
use parking_lot::Mutex;
use thumbup_backends::batcher::{Batcher, Shape};
use thumbup_backends::error::Result;
use thumbup_backends::tasks;
use thumbup_store::{Change, Committed, Counts, Error, Mode, Presence, Store, Target, Written};
use tokio::sync::RwLock;

use crate::tiers::Tiers;

const MAX_CHANGES_PER_COMMIT: usize = 1_000;
/// Fewer requests are not worth a second transaction at the same time.
const MIN_OVERLAP: usize = 12;
/// How long replies wait for the new counts to reach the cache in Redis. The next commit does not wait.
const CACHE_WRITE_TIMEOUT: Duration = Duration::from_millis(20);

type Outcome = Result<Presence<Written>>;
type CacheWrite = Option<Shared<BoxFuture<'static, ()>>>;

pub(super) struct Commits(Batcher<Vec<Change>, (Vec<Outcome>, CacheWrite)>);

struct Committer {
    store: Store,
    mode: Mode,
    tiers: Arc<Tiers>,
    /// Targets that another program may have locked for long, with their counts when they were last found
    /// locked. Nobody waits for one until it is found free or its counts move, so a stuck row holds up
    /// other changes only once.
    suspects: Mutex<HashMap<Target, Option<Presence<Counts>>>>,
    /// A batch with suspects runs alone, or it would find the other lane's locks.
    lanes: RwLock<()>,
}

impl Commits {
    pub(super) fn new(store: Store, mode: Mode, tiers: Arc<Tiers>) -> Self {
        let committer = Arc::new(Committer {
            store,
            mode,
            tiers,
            suspects: Mutex::default(),
            lanes: RwLock::new(()),
        });
        let shape = Shape {
            lanes: 2,
            min_overlap: MIN_OVERLAP,
            max_weight: MAX_CHANGES_PER_COMMIT,
            weight: Vec::len,
        };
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
                self.suspects
                    .lock()
                    .extend(changes.iter().map(|change| (change.target.clone(), None)));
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
            targets.clone().filter(|it| suspects.contains_key(it)).unique().cloned().collect_vec()
        };
        let _turn = match suspects.is_empty() {
            true => Either::Left(self.lanes.read().await),
            false => Either::Right(self.lanes.write().await),
        };
        let committed = self.store.apply(&self.mode, changes, &suspects).await?;
        let outcomes = targets.zip(&committed.outcomes);
        let locked =
            outcomes.filter(|it| matches!(it.1, Err(Error::Locked(_)))).map(|it| it.0.clone());
        // One shard's part of a batch can meet a lock by itself.
        let (locked, new): (Vec<_>, Vec<_>) = locked.unique().partition(|it| suspects.contains(it));
        if !new.is_empty() {
            self.suspects.lock().extend(new.into_iter().map(|target| (target, None)));
        }
        if !suspects.is_empty() {
            self.review(&suspects, locked).await;
        }
        Ok(committed)
    }

    /// Other hosts may keep a viral target locked all the time, and then its counts move.
    async fn review(&self, probed: &[Target], locked: Vec<Target>) {
        let counts = self.store.counts(&locked).await.unwrap_or_default();
        let (mut now, mut suspects) =
            (HashMap::<_, _>::from_iter(locked.iter().zip(counts)), self.suspects.lock());
        for target in probed {
            let (before, now) = (suspects.remove(target).flatten(), now.remove(target));
            if now.is_some() && (before.is_none() || before == now) {
                suspects.insert(target.clone(), now);
            }
        }
    }
}
