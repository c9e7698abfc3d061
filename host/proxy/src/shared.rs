//! What every client's session uses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::cache::ReplyCache;
use crate::report::Traffic;
use crate::settings::Live;
use crate::upstream::Upstream;
use crate::versions::Versions;

pub(crate) struct Shared {
    pub(crate) settings: Live,
    pub(crate) versions: Arc<Versions>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) cache: Arc<ReplyCache>,
    pub(crate) upstream: Upstream,
    pub(crate) traffic: Traffic,
    pub(crate) sentinel_name: Option<String>,
    /// From then on, every write stays on its client's own connection.
    pub(crate) has_seen_wait: AtomicBool,
    pub(crate) draining: CancellationToken,
}
