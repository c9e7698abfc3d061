//! Accepts clients, and lets them finish when it stops.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use futures_util::future::join_all;
use rustls::ServerConfig;
use serde_json::Value;
use tokio::sync::watch::Sender;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::budget::Budget;
use crate::cache::ReplyCache;
use crate::listener::{self, Accepted, Listener};
use crate::report::{Reporter, Traffic};
use crate::session;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::upstream::Upstream;
use crate::versions::Versions;

const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// For tracking, topology, shared connections and the dashboard.
const SPARE_FILES: u64 = 512;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Proxy {
    shared: Arc<Shared>,
    tls: ArcSwapOption<ServerConfig>,
    /// What the dashboard shows, once a second.
    pub page: Sender<Value>,
    pub metrics: Sender<String>,
}

impl Proxy {
    /// Fails if Redis refuses it, but not if Redis is down. Keys are counted by name only if something `shows_keys`.
    pub async fn open(settings: Settings, shows_keys: bool) -> anyhow::Result<Self> {
        let (tls, versions) = (listener::tls(&settings)?.into(), Arc::new(Versions::new()));
        let (budget, sentinel_name) = (Arc::new(Budget::new()), settings.sentinel_name()?);
        budget.enforce(settings.min_rate > 0);
        let cache = ReplyCache::new(settings.memory, versions.clone(), budget.clone());
        let settings = Arc::new(ArcSwap::from_pointee(settings));
        let shared = Shared {
            upstream: Upstream::open(settings.clone(), versions.clone(), budget.clone()).await?,
            traffic: Traffic::new(shows_keys, budget.clone()),
            cache,
            budget,
            sentinel_name,
            has_seen_wait: false.into(),
            draining: <_>::default(),
            settings,
            versions,
        };
        Ok(Self {
            shared: Arc::new(shared),
            tls,
            page: Sender::default(),
            metrics: Sender::default(),
        })
    }

    /// Takes the settings that can change while it runs, and names the others that differ.
    pub fn reload(&self, mut settings: Settings) -> anyhow::Result<Vec<&'static str>> {
        self.tls.store(listener::tls(&settings)?);
        let unchanged = settings.succeed(&self.shared.settings.load());
        self.shared.budget.enforce(settings.min_rate > 0);
        self.shared.settings.store(settings.into());
        Ok(unchanged)
    }

    /// Gives a check that fails with the reason why clients should not be sent here.
    pub fn readiness(&self) -> impl Fn() -> Result<(), &'static str> + Clone + use<> {
        let shared = self.shared.clone();
        move || {
            if shared.draining.is_cancelled() {
                return Err("the proxy is stopping");
            }
            let has_redis = shared.upstream.routes.load().nodes.iter().any(|node| !node.is_down());
            has_redis.then_some(()).ok_or("Redis does not answer")
        }
    }

    /// Serves until `stop`, and then until each client is between commands.
    pub async fn run(&self, listeners: Vec<Listener>, stop: impl Future<Output = ()>) {
        let Shared { settings, cache, upstream, traffic, draining, .. } = &*self.shared;
        let mut reporter = Reporter::new(settings, traffic, cache, upstream);
        let (sessions, max_clients) = (TaskTracker::new(), self.max_clients());
        let accept = async |listener: &Listener| {
            loop {
                match listener.accept().await {
                    Ok(client) => self.admit(client, &sessions, max_clients),
                    Err(_) => sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
                }
            }
        };
        let serve = async {
            tokio::select! {
                _ = join_all(listeners.iter().map(accept)) => {}
                () = stop => {}
            }
            // Those that wait would be reset, though another proxy listens on the same port.
            for listener in listeners {
                let waiting = Vec::from_iter(std::iter::from_fn(|| listener.accept_now().ok()));
                drop(listener);
                waiting.into_iter().for_each(|client| self.admit(client, &sessions, max_clients));
            }
            draining.cancel();
            sessions.close();
            if timeout(DRAIN_LIMIT, sessions.wait()).await.is_err() {
                tracing::warn!("closed {} connections that were still waiting", sessions.len());
            }
        };
        tokio::select! {
            biased;
            () = reporter.run(&self.page, &self.metrics) => {}
            () = upstream.follow() => {}
            () = serve => {}
        }
        reporter.log_totals();
    }

    fn admit(&self, client: Accepted, sessions: &TaskTracker, max_clients: usize) {
        let (shared, tls) = (self.shared.clone(), self.tls.load_full());
        if sessions.len() >= max_clients {
            shared.traffic.refused_clients.fetch_add(1, Relaxed);
            // The words that clients know from Redis.
            client.refuse("-ERR max number of clients reached\r\n", tls.is_some());
        } else if !shared.upstream.is_found() {
            client.refuse("-ERR the proxy cannot reach Redis yet\r\n", tls.is_some());
        } else {
            sessions.spawn(async move {
                match client.open(tls).await {
                    Ok(client) => session::serve(shared, client).await,
                    Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                        shared.traffic.note_failed_handshake(format_args!("TLS failed: {error}"));
                    }
                    // As a probe of the port does.
                    Err(_) => {}
                }
            });
        }
    }

    /// A client takes a descriptor, and one more for each node that it uses.
    fn max_clients(&self) -> usize {
        let each = 1 + self.shared.upstream.routes.load().nodes.len() as u64;
        let wanted = u64::from(self.shared.settings.load().max_clients);
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
        let clients = wanted.min(files.saturating_sub(SPARE_FILES) / each).max(1);
        if clients < wanted {
            tracing::warn!("the limit on open files leaves room for only {clients} clients");
        }
        clients as usize
    }
}
