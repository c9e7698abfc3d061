//! What stands between a read and the database: L1, the count table, L2, the filter of known ids, and the lanes on which
//! waiting requests share a query.

mod count_table;
mod known;
pub(crate) mod l1;
pub(crate) mod lanes;
mod leases;
mod load;
pub(crate) mod load_limiter;
mod pages;
pub(crate) mod read;
mod recent;
pub(crate) mod tier;
mod updates;
pub(crate) mod view;

use std::sync::Arc;

use thumbup_backends::batcher::Batcher;
use thumbup_backends::deployment::Deployment;
use thumbup_backends::journal::Streams;
use thumbup_backends::l2::L2;
use thumbup_backends::tasks;
use thumbup_store::{PostId, Store, Target};

use self::count_table::CountTable;
pub(crate) use self::known::{Budget, KnownIds};
use self::lanes::{Lanes, Recent};
use crate::delivery::announcer::Announcer;
use crate::observe::hot_keys::HotKeys;
use crate::tiers::l1::L1;
use crate::tiers::load_limiter::LimitedStore;

pub(crate) struct Tiers {
    pub(crate) store: Store,
    pub(crate) loads: Arc<LimitedStore>,
    pub(crate) l1: Arc<L1>,
    pub(crate) l2: Option<Arc<L2>>,
    /// Its users' hashes are a cache too.
    journal: Option<Arc<Streams>>,
    pub(crate) announcer: Announcer,
    pub(crate) hot: Arc<HotKeys>,
    pub(crate) known: Arc<KnownIds>,
    pub(crate) counts: CountTable,
    pub(crate) lanes: Arc<Lanes>,
    newest: Batcher<(), Arc<[PostId]>>,
    recents: Batcher<Vec<Target>, Vec<Recent>>,
}

impl Tiers {
    pub(crate) fn start(
        Deployment { store, l2, journal, .. }: &Deployment,
        loads: Arc<LimitedStore>,
        l1: Arc<L1>,
        hot: Arc<HotKeys>,
        announcer: Announcer,
    ) -> Arc<Self> {
        let known = KnownIds::new();
        tasks::service("detector clock", hot.clone().keep_time());
        if let Some(l2) = l2 {
            tasks::service("L2 heartbeat", l2.clone().keep_alive());
        }
        Arc::new(Self {
            counts: CountTable::new(),
            lanes: lanes::start(loads.clone()).into(),
            newest: lanes::newest_batcher(loads.clone()),
            recents: lanes::recent_batcher(loads.clone()),
            store: store.clone(),
            l2: l2.clone(),
            journal: journal.clone(),
            loads,
            l1,
            announcer,
            hot,
            known,
        })
    }
}
