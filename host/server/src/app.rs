//! Puts a host's parts together.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use futures_util::FutureExt;
use thumbup_core::TopK;
use thumbup_store::Store;

use crate::amqp::{Broker, Bus, Exchange};
use crate::announcer::Announcer;
use crate::auth::Logins;
use crate::cache::{HotKeys, L1};
use crate::dashboard::Dashboard;
use crate::deployment::{Deployment, refuse_unfinished_adoption};
use crate::edge::Edge;
use crate::erasure::{Eraser, Memory};
use crate::events::{self, Feed, Webhook};
use crate::fleet::Fleet;
use crate::guest_quotas::GuestQuotas;
use crate::journal::{Flusher, Journal};
use crate::load_limiter::LimitedStore;
use crate::migration::Migration;
use crate::reactions::{Commits, Path, Reactions};
use crate::readiness::Readiness;
use crate::settings::{BackEnds, Caching, Events};
use crate::targets::Targets;
use crate::tasks;
use crate::trending::Trends;
use crate::types::Types;

/// What the routes work with.
pub(crate) struct App {
    pub(crate) targets: Arc<Targets>,
    pub(crate) reactions: Reactions,
    pub(crate) types: Arc<Types>,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) dashboard: Arc<Dashboard>,
    pub(crate) edge: Edge,
    pub(crate) logins: Arc<Logins>,
    pub(crate) guest_quotas: GuestQuotas,
    pub(crate) eraser: Arc<Eraser>,
    pub(crate) feed: Arc<Feed>,
    pub(crate) trends: Trends,
    pub(crate) readiness: Readiness,
    pub(crate) l1: Arc<L1>,
    pub(crate) hot: Arc<HotKeys>,
    /// For the dashboard to show.
    pub(crate) ack: &'static str,
    pub(crate) engine: &'static str,
    pub(crate) has_redis: bool,
}

impl App {
    /// Also returns the flusher, if there is one, for the caller to run.
    pub(crate) async fn start(
        back_ends: &BackEnds,
        caching: &Caching,
        events: &Events,
        migrate: impl AsyncFnOnce(Migration) -> anyhow::Result<()>,
    ) -> anyhow::Result<(Arc<Self>, Option<Flusher>)> {
        // Each message begins with its setting's name, as in "depth must be 1 to 8".
        TopK::new(caching.detector()).map_err(|error| anyhow!("--hot-{error}"))?;
        let (webhook, broker) = (Webhook::from_settings(events)?, Broker::from_settings(events)?);
        let Deployment { store, setup, l2, journal: streams } =
            Deployment::for_host(back_ends, migrate).await?;
        refuse_unfinished_adoption(&setup)?;
        let loads = LimitedStore::new(store.clone(), back_ends.max_loads.into(), caching.load_rate);
        let hot = Arc::new(HotKeys::new(TopK::new(caching.detector().seed(setup.seed))?));
        let logins =
            Arc::new(Logins::open(store.clone(), loads.clone(), l2.clone(), &setup).await?);
        let (l1, mode) = (L1::new(caching.l1_entries), setup.mode);
        let bus = broker.clone().map(|broker| Bus::start(broker, setup.deployment));
        let announcer = Announcer::new(l2.clone(), bus);
        let targets = Targets::new(
            store.clone(),
            loads.clone(),
            mode.clone(),
            l1.clone(),
            l2.clone(),
            announcer.clone(),
            hot.clone(),
        );
        let flusher = streams.clone().map(|streams| {
            let targets = targets.clone();
            let on_counts = Box::new(move |counts| {
                let (targets, counts) = (targets.clone(), Vec::from_iter(counts));
                targets.note_counts(&counts);
                async move { targets.share_counts(&counts).await }.boxed()
            });
            Flusher::new(streams, store.clone(), mode.clone(), on_counts)
        });

        if let Some(flusher) = &flusher {
            flusher.check_fleet().await?;
        }
        if store.always_logs_changes() {
            targets.follow_changes().await.context("cannot follow changes to the posts")?;
        } else if caching.binlog {
            targets.follow_changes().await.context("cannot use --binlog")?;
        }
        broker.iter().for_each(|broker| targets.follow_queue(broker.clone()));
        targets.start_upkeep(streams.clone());
        let journal = flusher.as_ref().map(|flusher| Journal::new(flusher, loads.clone()));
        let path = match journal.clone() {
            Some(journal) => Path::Journal(journal),
            None => Path::Database(Commits::new(store.clone(), mode.clone(), targets.clone())),
        };
        let types = Types::start(store.clone(), mode.clone(), announcer).await?;
        let warm_posts = caching.warm_posts as usize;
        let fleet = Fleet::join(
            types.clone(),
            targets.clone(),
            store.clone(),
            l1.clone(),
            l2.clone(),
            hot.clone(),
            warm_posts,
        )
        .await?;
        let dashboard = Dashboard::start(loads.clone(), l1.clone(), hot.clone(), fleet.clone());
        let memory = Memory {
            l1: l1.clone(),
            hot: hot.clone(),
            fleet: fleet.clone(),
            dashboard: dashboard.clone(),
            others: <_>::default(),
        };
        let feed = Feed::start(store.clone(), loads.clone(), setup.deployment);
        start_sinks(&feed, &store, events, (webhook, broker));
        let app = Self {
            feed,
            eraser: Eraser::start(
                store.clone(),
                (mode.clone(), setup.deployment),
                targets.clone(),
                journal,
                logins.clone(),
                memory,
            ),
            guest_quotas: GuestQuotas::new(logins.guest_key.clone(), l2.clone()),
            trends: Trends::start(store.clone(), mode.clone(), loads.clone()),
            ack: mode.ack(),
            engine: store.engine_name(),
            has_redis: l2.is_some(),
            reactions: Reactions::new(
                path,
                targets.clone(),
                loads.clone(),
                l1.clone(),
                hot.clone(),
            ),
            dashboard,
            edge: Edge::new(hot.clone(), l2, fleet.clone(), types.clone()),
            readiness: Readiness::new(store, mode, streams),
            targets,
            types,
            fleet,
            logins,
            l1,
            hot,
        };
        Ok((Arc::new(app), flusher))
    }
}

fn start_sinks(
    feed: &Arc<Feed>,
    store: &Store,
    settings: &Events,
    (webhook, broker): (Option<Webhook>, Option<Broker>),
) {
    let has_sinks = webhook.is_some() || broker.is_some();
    events::start_upkeep(store.clone(), settings.event_retention, has_sinks);
    if let Some(webhook) = webhook {
        tasks::service("webhook", events::serve_sink(feed.clone(), webhook));
    }
    if let Some(broker) = broker {
        tasks::service(
            "events to the broker",
            events::serve_sink(feed.clone(), Exchange::new(broker)),
        );
    }
}
