//! Follows the primaries through failovers and moving slots.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;
use futures_util::future::join_all;
use thumbup_redis::{Dialer, Endpoint, Primaries, RedisUrl};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::node::{Node, Tracking};
use super::routes::Routes;
use super::tracker::Manner;
use crate::budget::Budget;
use crate::settings::Settings;
use crate::versions::Versions;

const POLL_PERIOD: Duration = Duration::from_secs(1);
const COMMANDS_PER_POLL: usize = 2;
/// Between two look-ups, however many redirections ask for one.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Upstream {
    tracking: Arc<Tracking>,
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) routes: ArcSwap<Routes>,
    /// Those of a cluster.
    pub(crate) replicas: ArcSwap<Vec<Arc<Node>>>,
    versions: Arc<Versions>,
    refresh_requested: Notify,
}

impl Upstream {
    pub(crate) async fn open(
        settings: &Settings,
        versions: Arc<Versions>,
        budget: Arc<Budget>,
    ) -> anyhow::Result<Self> {
        let url =
            settings.url.as_ref().context("name the Redis, as in thumbup proxy cache:6379")?;
        let url = RedisUrl::parse_loosely(url)?;
        ensure!(
            url.db() == 0,
            "leave the database's number out of the URL; each client selects its own"
        );
        let (name, anonymous_node) = (url.name(), url.anonymous_node());
        let (ca, login) = (settings.redis_ca.as_deref(), settings.sentinel_login.as_deref());
        let endpoint = Endpoint::new(url, ca, login)?;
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
        let manner = Manner { is_cluster: routes.is_cluster(), observes: settings.observe };
        let tracking = Arc::new(Tracking { endpoint, budget, manner });
        join_all(routes.nodes.iter().map(|it| it.clone().start_tracking(tracking.clone()))).await;
        let (routes, (replicas, refresh_requested)) =
            (ArcSwap::from_pointee(routes), <_>::default());
        let upstream = Self { tracking, dialer, routes, replicas, versions, refresh_requested };
        upstream.adopt_replicas();
        Ok(upstream)
    }

    /// Asks for the routes to be looked up before the next poll is due.
    pub(crate) fn request_refresh(&self) {
        self.refresh_requested.notify_one();
    }

    /// Never returns.
    pub(crate) async fn follow(&self) {
        let Tracking { endpoint, budget, .. } = &*self.tracking;
        if !endpoint.has_sentinels() && !self.routes.load().is_cluster() {
            return std::future::pending().await;
        }
        loop {
            _ = timeout(POLL_PERIOD, self.refresh_requested.notified()).await;
            // While nobody answers, the last routes are the best that there are.
            if let Ok(primaries) = endpoint.primaries().await {
                budget.count(COMMANDS_PER_POLL);
                self.adopt(primaries);
                self.adopt_replicas();
            }
            sleep(LEAST_PAUSE).await;
        }
    }

    fn adopt(&self, primaries: Primaries) {
        let old = self.routes.load_full();
        if primaries == old.primaries {
            return;
        }
        let new = Arc::new(Routes::new(primaries, |address| {
            old.find(address).cloned().unwrap_or_else(|| {
                let node = Node::new(address.clone(), self.versions.clone());
                tracing::info!("{} is now a primary", node.name());
                tokio::spawn(node.clone().start_tracking(self.tracking.clone()));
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

    fn adopt_replicas(&self) {
        let (routes, old) = (self.routes.load(), self.replicas.load());
        let mut addresses = self.tracking.endpoint.members();
        addresses.retain(|it| routes.find(it).is_none());
        old.iter().filter(|it| !addresses.contains(&it.address)).for_each(|it| it.retired.cancel());
        let nodes = addresses.into_iter().map(|address| {
            let known = old.iter().find(|it| it.address == address).cloned();
            known.unwrap_or_else(|| Node::new(address, self.versions.clone()))
        });
        self.replicas.store(Arc::new(nodes.collect()));
    }
}
