//! What every client's session uses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::budget::Budget;
use crate::cache::ReplyCache;
use crate::report::Traffic;
use crate::settings::Settings;
use crate::upstream::Upstream;
use crate::versions::Versions;

pub(crate) struct Shared {
    pub(crate) settings: Arc<Settings>,
    pub(crate) versions: Arc<Versions>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) cache: Arc<ReplyCache>,
    pub(crate) upstream: Upstream,
    pub(crate) traffic: Traffic,
    pub(crate) is_draining: AtomicBool,
}
