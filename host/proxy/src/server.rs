//! Accepts clients, and lets them finish when it stops.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch::Sender;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::budget::Budget;
use crate::cache::ReplyCache;
use crate::report::{Reporter, Traffic};
use crate::session;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::upstream::Upstream;
use crate::versions::Versions;

const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// For tracking, topology and the dashboard.
const SPARE_FILES: u64 = 512;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Proxy {
    shared: Arc<Shared>,
    /// What the dashboard shows, once a second.
    pub page: Sender<Value>,
    pub metrics: Sender<String>,
}

impl Proxy {
    /// Fails if Redis cannot be reached. Keys are counted by name only if something `shows_keys`.
    pub async fn open(settings: Settings, shows_keys: bool) -> anyhow::Result<Self> {
        let (settings, versions) = (Arc::new(settings), Arc::new(Versions::new()));
        let budget = Arc::new(Budget::new(settings.min_rate > 0));
        let shared = Shared {
            upstream: Upstream::open(&settings, versions.clone(), budget.clone()).await?,
            cache: ReplyCache::new(settings.clone(), versions.clone(), budget.clone()),
            traffic: Traffic::new(shows_keys, budget.clone()),
            budget,
            is_draining: false.into(),
            settings,
            versions,
        };
        Ok(Self { shared: Arc::new(shared), page: Sender::default(), metrics: Sender::default() })
    }

    /// Serves until `stop`, and then until each client is between commands.
    pub async fn run(&self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let Shared { settings, cache, upstream, traffic, is_draining, .. } = &*self.shared;
        let mut reporter = Reporter::new(settings, traffic, cache, upstream);
        let sessions = TaskTracker::new();
        let serve = async {
            tokio::select! {
                () = self.accept(listener, &sessions) => {}
                () = stop => {}
            }
            is_draining.store(true, Relaxed);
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

    async fn accept(&self, listener: TcpListener, sessions: &TaskTracker) {
        let max_clients = self.max_clients();
        loop {
            let Ok((socket, peer)) = listener.accept().await else {
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            if sessions.len() >= max_clients {
                self.shared.traffic.refused_clients.fetch_add(1, Relaxed);
                // The words that clients know from Redis.
                let refusal = b"-ERR max number of clients reached\r\n";
                _ = socket.into_std().and_then(|mut it| std::io::Write::write(&mut it, refusal));
            } else {
                sessions.spawn(session::serve(self.shared.clone(), socket, peer.ip()));
            }
        }
    }

    /// A client takes a descriptor, and one more for each node that it uses.
    fn max_clients(&self) -> usize {
        let each = 1 + self.shared.upstream.routes.load().nodes.len() as u64;
        let wanted = u64::from(self.shared.settings.max_clients);
        let files = rlimit::increase_nofile_limit(wanted * each + SPARE_FILES).unwrap_or(u64::MAX);
        let clients = wanted.min(files.saturating_sub(SPARE_FILES) / each).max(1);
        if clients < wanted {
            tracing::warn!("the limit on open files leaves room for only {clients} clients");
        }
        clients as usize
    }
}
