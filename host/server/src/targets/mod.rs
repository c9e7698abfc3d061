//! Targets with their counts, and posts with their text too, in the database and in both caches.

mod follow;
mod known;
mod load;
mod numbers;
mod pages;
mod read;
mod recent;
mod shared_queries;
mod write;

use std::sync::Arc;

use thumbup_store::{Counts, Mode, Store, Target};

pub(crate) use self::known::Budget;
use self::known::KnownIds;
use self::shared_queries::{CountBatcher, NewestBatcher, Recent};
pub(crate) use self::shared_queries::{MAX_RECENT, NEWEST};
use crate::announcer::Announcer;
use crate::batcher::Batcher;
use crate::cache::{HotKeys, L1, L2};
use crate::journal::Streams;
use crate::load_limiter::LimitedStore;
use crate::tasks;

pub(crate) struct Targets {
    store: Store,
    loads: Arc<LimitedStore>,
    mode: Mode,
    l1: Arc<L1>,
    l2: Option<Arc<L2>>,
    pub(crate) announcer: Announcer,
    hot: Arc<HotKeys>,
    known: Arc<KnownIds>,
    cold_counts: CountBatcher,
    newest: NewestBatcher,
    numbering: Batcher<Target, Counts>,
    following: Batcher<(), ()>,
    recents: Batcher<Vec<Target>, Vec<Recent>>,
}

impl Targets {
    pub(crate) fn new(
        store: Store,
        loads: Arc<LimitedStore>,
        mode: Mode,
        l1: Arc<L1>,
        l2: Option<Arc<L2>>,
        announcer: Announcer,
        hot: Arc<HotKeys>,
    ) -> Arc<Self> {
        let (cold_counts, known) = (shared_queries::count_batcher(loads.clone()), KnownIds::new());
        let newest = shared_queries::newest_batcher(loads.clone());
        let numbering = shared_queries::number_batcher(store.clone(), mode.clone());
        let following = shared_queries::follow_batcher(loads.clone(), known.clone());
        let recents = shared_queries::recent_batcher(loads.clone());
        Arc::new(Self {
            store,
            loads,
            mode,
            l1,
            l2,
            announcer,
            hot,
            known,
            cold_counts,
            newest,
            numbering,
            following,
            recents,
        })
    }

    /// False for nearly every id that has never been in use.
    pub(crate) fn is_known(&self, target: &Target) -> bool {
        self.known.knows(target)
    }

    /// Waits until the ids in use have been listed once.
    pub(crate) async fn ids_listed(&self) {
        self.known.built().await;
    }

    /// Starts the tasks that keep the parts current.
    pub(crate) fn start_upkeep(self: &Arc<Self>, journal: Option<Arc<Streams>>) {
        tasks::service("detector clock", self.hot.clone().keep_time());
        tasks::service("lookup budget", self.known.clone().refill_budgets());
        tasks::service("id filter", self.known.clone().keep_current(self.store.clone()));
        tasks::service("list of targets", self.clone().keep_caught_up());
        tasks::service("purge of deleted targets", self.clone().purge_deleted());
        if let Some(l2) = &self.l2 {
            tasks::service("L2 heartbeat", l2.clone().keep_alive());
            tasks::service("pending invalidations", self.clone().finish_edits(journal));
        }
    }
}
