//! Follows the primaries through failovers and moving slots.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;
use futures_util::future::join_all;
use thumbup_redis::{Dialer, Endpoint, Primaries, RedisUrl};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::node::Node;
use super::routes::Routes;
use crate::settings::Settings;
use crate::versions::Versions;

const POLL_PERIOD: Duration = Duration::from_secs(1);
/// Between two look-ups, however many redirections ask for one.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Upstream {
    endpoint: Arc<Endpoint>,
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) routes: ArcSwap<Routes>,
    versions: Arc<Versions>,
    refresh_requested: Notify,
}

impl Upstream {
    pub(crate) async fn open(settings: &Settings, versions: Arc<Versions>) -> anyhow::Result<Self> {
        let url = RedisUrl::parse_loosely(&settings.url)?;
        ensure!(
            url.db() == 0,
            "leave the database's number out of the URL; each client selects its own"
        );
        let (name, anonymous_node) = (url.name(), url.anonymous_node());
        let (ca, login) = (settings.redis_ca.as_deref(), settings.sentinel_login.as_deref());
        let endpoint = Arc::new(Endpoint::new(url, ca, login)?);
        let dialer = Arc::new(Dialer::new(&endpoint)?);
        let primaries = match (endpoint.primaries().await, anonymous_node) {
            // Clients bring their own passwords, so one server can be used without ours.
            (Err(error), Some(node)) if error.code() == Some("NOAUTH") => {
                tracing::warn!(
                    "the URL has no login, so the proxy takes {name} for one server; a cluster needs a login"
                );
                [(node, vec![])].into()
            }
            (found, _) => found.with_context(|| format!("cannot use Redis at {name}"))?,
        };
        let routes = Routes::new(primaries, |address| Node::new(address.clone(), versions.clone()));
        join_all(routes.nodes.iter().map(|it| it.clone().start_tracking(endpoint.clone()))).await;
        let routes = ArcSwap::from_pointee(routes);
        Ok(Self { endpoint, dialer, routes, versions, refresh_requested: Notify::new() })
    }

    /// Asks for the routes to be looked up before the next poll is due.
    pub(crate) fn request_refresh(&self) {
        self.refresh_requested.notify_one();
    }

    /// Never returns.
    pub(crate) async fn follow(&self) {
        if !self.endpoint.has_sentinels() && !self.routes.load().is_cluster() {
            return std::future::pending().await;
        }
        loop {
            _ = timeout(POLL_PERIOD, self.refresh_requested.notified()).await;
            // While nobody answers, the last routes are the best that there are.
            if let Ok(primaries) = self.endpoint.primaries().await {
                self.adopt(primaries);
            }
            sleep(LEAST_PAUSE).await;
        }
    }

    fn adopt(&self, primaries: Primaries) {
        let old = self.routes.load_full();
        // A node that has come back empty knows no slots.
        if primaries == old.primaries || old.is_cluster() && primaries.values().all(Vec::is_empty) {
            return;
        }
        let new = Arc::new(Routes::new(primaries, |address| {
            old.find(address).cloned().unwrap_or_else(|| {
                let node = Node::new(address.clone(), self.versions.clone());
                tracing::info!("{} is now a primary", node.name());
                tokio::spawn(node.clone().start_tracking(self.endpoint.clone()));
                node
            })
        }));
        self.routes.store(new.clone());
        old.nodes
            .iter()
            .filter(|it| new.find(&it.address).is_none())
            .for_each(|it| it.retired.cancel());
        // A key's new node was never asked to track it.
        self.versions.invalidate_all();
    }
}
