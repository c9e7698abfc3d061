//! Follows the primaries through failovers and moving slots.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::bail;
use arc_swap::ArcSwap;
use futures_util::future::join_all;
use redis::RedisResult;
use thumbup_redis::{Dialer, Endpoint, Primaries, RedisUrl};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::lane::Lanes;
use super::node::{Node, Tracking, is_down};
use super::routes::Routes;
use super::tracker::TrackerConfig;
use crate::budget::Budget;
use crate::settings::Live;
use crate::versions::Versions;

const POLL_PERIOD: Duration = Duration::from_secs(1);
const COMMANDS_PER_POLL: usize = 2;
/// Between two look-ups, however many redirections ask for one.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Upstream {
    endpoint: Endpoint,
    settings: Live,
    budget: Arc<Budget>,
    /// Set once Redis has first answered. Until then the routes have only the URL's node.
    tracking: OnceLock<Arc<Tracking>>,
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) lanes: Lanes,
    pub(crate) routes: ArcSwap<Routes>,
    /// Those of a cluster.
    pub(crate) replicas: ArcSwap<Vec<Arc<Node>>>,
    pub(crate) versions: Arc<Versions>,
    refresh_requested: Notify,
}

impl Upstream {
    /// Fails if Redis refuses the proxy. One that is down is waited for in [`follow`](Self::follow).
    pub(crate) async fn open(
        settings: Live,
        versions: Arc<Versions>,
        budget: Arc<Budget>,
    ) -> anyhow::Result<Self> {
        let (given, (tracking, replicas, refresh_requested)) =
            (settings.load_full(), <_>::default());
        let url = given.url()?;
        let (name, unreached) =
            (url.name(), unreached(&url, &versions, "it has not been asked".into()));
        let endpoint = Endpoint::new(url, &given.redis_tls, given.sentinel_login.as_deref())?;
        let dialer = Arc::new(Dialer::new(&endpoint)?);
        let (lanes, routes) = (Lanes::new(dialer.clone(), budget.clone()), ArcSwap::new(unreached));
        let upstream = Self {
            endpoint,
            settings,
            budget,
            tracking,
            dialer,
            lanes,
            routes,
            replicas,
            versions,
            refresh_requested,
        };
        match upstream.find().await {
            Err(error) if is_down(&error) && !thumbup_redis::is_about_certificate(&error) => {
                tracing::warn!("waiting for Redis at {name}: {error}");
            }
            Err(error) => bail!("cannot use Redis at {name}: {error}"),
            Ok(()) => {}
        }
        Ok(upstream)
    }

    pub(crate) fn is_found(&self) -> bool {
        self.tracking.get().is_some()
    }

    async fn find(&self) -> RedisResult<()> {
        let url = self.endpoint.url();
        let primaries = match (self.endpoint.primaries().await, url.anonymous_node()) {
            // Clients bring their own passwords, so one server can be used without ours.
            (Err(error), Some(node)) if error.code() == Some("NOAUTH") => {
                tracing::warn!(
                    "the URL has no login, so the proxy takes {} for one server; a cluster needs a login",
                    url.name()
                );
                [(node, vec![])].into()
            }
            (found, _) => found.inspect_err(|error| {
                self.routes.store(unreached(url, &self.versions, error.to_string()));
            })?,
        };
        let routes = Routes::new(primaries, |it| Node::new(it.clone(), self.versions.clone()));
        let config =
            TrackerConfig { is_cluster: routes.is_cluster(), settings: self.settings.clone() };
        let (endpoint, budget) = (self.endpoint.clone(), self.budget.clone());
        let tracking = Arc::new(Tracking { endpoint, budget, config });
        join_all(routes.nodes.iter().map(|it| it.clone().start_tracking(tracking.clone()))).await;
        self.routes.store(routes.into());
        self.adopt_replicas();
        _ = self.tracking.set(tracking);
        Ok(())
    }

    /// Asks for the routes to be looked up before the next poll is due.
    pub(crate) fn request_refresh(&self) {
        self.refresh_requested.notify_one();
    }

    /// Never returns.
    pub(crate) async fn follow(&self) {
        let (Self { endpoint, budget, .. }, mut has_told) = (self, false);
        let tracking = loop {
            if let Some(tracking) = self.tracking.get() {
                break tracking;
            }
            sleep(2 * LEAST_PAUSE).await;
            if let Err(error) = self.find().await
                && !is_down(&error)
                && !std::mem::replace(&mut has_told, true)
            {
                tracing::error!("Redis refuses the proxy, which keeps trying: {error}");
            }
        };
        if !endpoint.has_sentinels() && !self.routes.load().is_cluster() {
            return std::future::pending().await;
        }
        loop {
            _ = timeout(POLL_PERIOD, self.refresh_requested.notified()).await;
            // While nobody answers, the last routes are the best that there are.
            if let Ok(primaries) = endpoint.primaries().await {
                budget.count(COMMANDS_PER_POLL);
                self.adopt(primaries, tracking);
                self.adopt_replicas();
            }
            sleep(LEAST_PAUSE).await;
        }
    }

    fn adopt(&self, primaries: Primaries, tracking: &Arc<Tracking>) {
        let old = self.routes.load_full();
        if primaries == old.primaries {
            return;
        }
        let new = Arc::new(Routes::new(primaries, |address| {
            old.find(address).cloned().unwrap_or_else(|| {
                let node = Node::new(address.clone(), self.versions.clone());
                tracing::info!("{} is now a primary", node.name());
                tokio::spawn(node.clone().start_tracking(tracking.clone()));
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
        let mut addresses = self.endpoint.members();
        addresses.retain(|it| routes.find(it).is_none());
        old.iter().filter(|it| !addresses.contains(&it.address)).for_each(|it| it.retired.cancel());
        let nodes = addresses.into_iter().map(|address| {
            let known = old.iter().find(|it| it.address == address).cloned();
            known.unwrap_or_else(|| Node::new(address, self.versions.clone()))
        });
        self.replicas.store(Arc::new(nodes.collect()));
    }
}

fn unreached(url: &RedisUrl, versions: &Arc<Versions>, cause: String) -> Arc<Routes> {
    let node = Node::unreached(url.first_node().clone(), versions.clone(), cause);
    Routes::new([(node.address.clone(), Vec::new())].into(), |_| node.clone()).into()
}
