//! What the dashboard shows. The host records it whether or not anyone is looking, because whoever
//! is paged arrives after the incident began.

mod audience;
mod history;
pub(crate) mod map;
mod overview;
mod rows;
mod titles;

use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use thumbup_backends::clock::unix_ms;
use thumbup_backends::tasks;
use thumbup_store::PostId;
use tokio::sync::mpsc;

pub(crate) use self::audience::Audience;
use self::history::History;
use self::map::Map;
pub(crate) use self::overview::{Overview, Question};
pub(crate) use self::titles::Name;
use self::titles::Titles;
use crate::observe::fleet::{Fleet, Scope};
use crate::observe::hot_keys::HotKeys;
use crate::observe::measures::Measure;
use crate::tiers::l1::L1;
use crate::tiers::load_limiter::LimitedStore;

pub(crate) struct Dashboard {
    hot: Arc<HotKeys>,
    fleet: Arc<Fleet>,
    history: RwLock<History>,
    pub(crate) titles: Arc<Titles>,
    map: Mutex<Option<Arc<Map>>>,
    /// Only in the demo: takes a post that is to go viral.
    pub(crate) demo: OnceLock<mpsc::Sender<PostId>>,
}

impl Dashboard {
    pub(crate) fn start(
        loads: Arc<LimitedStore>,
        l1: Arc<L1>,
        hot: Arc<HotKeys>,
        fleet: Arc<Fleet>,
    ) -> Arc<Self> {
        let (titles, (history, map, demo)) = (Titles::new(loads, l1), Default::default());
        let dashboard = Arc::new(Self { hot, fleet, history, titles, map, demo });
        tasks::service("dashboard history", dashboard.clone().keep_recording());
        dashboard
    }

    async fn keep_recording(self: Arc<Self>) {
        let mut reports = self.fleet.own_reports();
        while reports.changed().await.is_ok() {
            let (own, window) = (reports.borrow_and_update().clone(), self.hot.last_window());
            let top = window.after.of(Measure::Accesses);
            let (peers, rules) = (self.fleet.peers(), self.fleet.rules.list());
            self.history.write().record(unix_ms(), (&own, &peers), top, rules);
        }
    }

    pub(crate) fn overview(&self, question: &Question, audience: &Audience) -> Overview {
        if question.scope == Scope::Fleet {
            self.fleet.watch();
        }
        let rules = self.fleet.rules.list();
        let mut overview =
            overview::answer(&self.history.read(), question, &rules, audience.type_names());
        overview.mask(audience);
        self.titles.fill(overview.names_mut());
        overview
    }

    /// Takes such keys out of the history.
    pub(crate) fn forget(&self, is_erased: impl Fn(&str) -> bool) {
        self.history.write().forget(is_erased);
        self.map.lock().take();
    }

    /// All viewers share one map for each window.
    pub(crate) fn map(&self) -> Arc<Map> {
        let window = self.hot.last_window();
        let mut map = self.map.lock();
        map.take_if(|map| !Arc::ptr_eq(&map.window, &window));
        map.get_or_insert_with(|| Map::of(window).into()).clone()
    }
}
