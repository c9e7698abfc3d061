//! Takes erased users out of this host's memory.

use std::sync::Arc;

use tokio::sync::watch;

use crate::observe::dashboard::Dashboard;
use crate::observe::erased::Erased;
use crate::observe::fleet::Fleet;
use crate::observe::hot_keys::HotKeys;
use crate::tiers::l1::L1;

/// The parts of a host that remember users.
pub(crate) struct Memory {
    pub(crate) l1: Arc<L1>,
    pub(crate) hot: Arc<HotKeys>,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) dashboard: Arc<Dashboard>,
    /// For the parts that start later.
    pub(crate) others: watch::Sender<Erased>,
}

impl Memory {
    /// In the order in which a key passes from one part to the next.
    pub(super) fn forget(&self, erased: &Erased) {
        self.l1.forget(|user| erased.has(user));
        self.hot.forget(|key| erased.is_in(key));
        self.fleet.forget(erased);
        self.dashboard.forget(|key| erased.is_in(key));
        self.others.send_replace(erased.clone());
    }
}
