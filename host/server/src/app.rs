//! Puts a host's parts together.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use futures_util::FutureExt;
use thumbup_backends::deployment::{Deployment, refuse_unfinished_adoption};
use thumbup_backends::journal::Flusher;
use thumbup_backends::migration::Migration;
use thumbup_backends::settings::BackEnds;
use thumbup_backends::tasks;
use thumbup_core::TopK;
use thumbup_store::{Store, UserIds};

use crate::delivery::announcer::Announcer;
use crate::delivery::brokers::{self, Broker, Bus};
use crate::delivery::events::{self, Feed, Webhook};
use crate::gate::Gate;
use crate::http::credentials::Logins;
use crate::http::guest_quotas::GuestQuotas;
use crate::journal::Journal;
use crate::observe::dashboard::Dashboard;
use crate::observe::edge::Edge;
use crate::observe::fleet::Fleet;
use crate::observe::hot_keys::HotKeys;
use crate::service::live::Render;
use crate::service::readiness::Readiness;
use crate::service::trending::Trends;
use crate::service::types::Types;
use crate::service::{self, Eraser, Follower, Jobs, Live, Memory, Moderator, Reader, Writer};
use crate::settings::{Caching, Events};
use crate::tiers::Tiers;
use crate::tiers::l1::L1;
use crate::tiers::load_limiter::LimitedStore;

/// What the routes work with.
pub(crate) struct App {
    pub(crate) reader: Arc<Reader>,
    pub(crate) writer: Arc<Writer>,
    pub(crate) tiers: Arc<Tiers>,
    pub(crate) types: Arc<Types>,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) dashboard: Arc<Dashboard>,
    pub(crate) edge: Edge,
    pub(crate) logins: Arc<Logins>,
    /// Every user id that a caller gives goes through this.
    pub(crate) user_ids: UserIds,
    pub(crate) guest_quotas: GuestQuotas,
    pub(crate) eraser: Arc<Eraser>,
    pub(crate) moderator: Moderator,
    pub(crate) feed: Arc<Feed>,
    pub(crate) live: Arc<Live>,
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
        render: Render,
        migrate: impl AsyncFnOnce(Migration) -> anyhow::Result<()>,
    ) -> anyhow::Result<(Arc<Self>, Option<Flusher>)> {
        // Each message begins with its setting's name, as in "k must be 1 to ...".
        TopK::new(caching.detector()).map_err(|error| anyhow!("--hot-{error}"))?;
        let (webhook, brokers) = (Webhook::from_settings(events)?, brokers::from_settings(events)?);
        let deployment = Deployment::for_host(back_ends, migrate).await?;
        let Deployment { store, setup, l2, journal: streams } = deployment.clone();
        refuse_unfinished_adoption(&setup)?;
        let log_position = store.backlog().await?.log_end;
        let loads = LimitedStore::new(store.clone(), back_ends.max_loads.into(), caching.load_rate);
        let hot = Arc::new(HotKeys::new(TopK::new(caching.detector().seed(setup.seed))?));
        let settings = store.settings().await?;
        let logins = Logins::open(store.clone(), loads.clone(), &setup.mode, &settings).await?;
        let (l1, mode) = (L1::new(caching.l1_entries), setup.mode);
        let buses = brokers.iter().map(|broker| Bus::start(broker.clone(), setup.deployment));
        let announcer = Announcer::new(l2.clone(), buses.collect());
        let tiers =
            Tiers::start(&deployment, loads.clone(), l1.clone(), hot.clone(), announcer.clone());
        let flusher = streams.clone().map(|streams| {
            let tiers = tiers.clone();
            let on_counts = Box::new(move |counts| {
                let (tiers, counts) = (tiers.clone(), Vec::from_iter(counts));
                tiers.note_counts(&counts);
                async move { tiers.share_counts(&counts).await }.boxed()
            });
            Flusher::new(streams, store.clone(), mode.clone(), on_counts)
        });

        let follow_database = || service::follow_database(store.clone(), tiers.clone());
        if store.always_logs_changes() {
            follow_database().await.context("cannot follow changes to the posts")?;
        } else if caching.binlog {
            follow_database().await.context("cannot use --binlog")?;
        }
        brokers.iter().for_each(|broker| service::follow_queue(broker.clone(), tiers.clone()));
        tiers.known.start(store.clone());
        let gate = Gate::new(store.clone());
        let journal = flusher
            .as_ref()
            .map(|flusher| Journal::new(flusher, tiers.lanes.clone(), gate.clone()));
        let reader = Reader::new(tiers.clone(), journal);
        let writer = Writer::new(store.clone(), mode.clone(), reader.clone(), gate);
        let types = Types::start(store.clone(), mode.clone(), announcer).await?;
        let fleet = Fleet::join(tiers.clone(), store.clone(), caching.warm_posts as usize).await?;
        let dashboard = Dashboard::start(loads.clone(), l1.clone(), hot.clone(), fleet.clone());
        let memory = Memory {
            l1: l1.clone(),
            hot: hot.clone(),
            fleet: fleet.clone(),
            dashboard: dashboard.clone(),
            others: <_>::default(),
        };
        let eraser =
            Eraser::start(store.clone(), (mode.clone(), setup.deployment), reader.clone(), memory);
        let jobs = Jobs::start(writer.clone(), eraser.clone());
        let follower = Follower {
            store: store.clone(),
            mode: mode.clone(),
            tiers: tiers.clone(),
            types: types.clone(),
            rules: fleet.rules.clone(),
            jobs: jobs.clone(),
            eraser: eraser.clone(),
        };
        follower.start(log_position);
        let feed = Feed::start(store.clone(), mode.clone(), loads.clone(), setup.deployment);
        start_sinks(&feed, &store, events, (webhook, brokers));
        let app = Self {
            feed,
            live: Live::start(tiers.clone(), types.clone(), render),
            eraser,
            guest_quotas: GuestQuotas::new(logins.guest_key.clone(), l2.clone()),
            trends: Trends::start(store.clone(), mode.clone(), loads.clone()),
            ack: mode.ack(),
            engine: store.engine_name(),
            has_redis: l2.is_some(),
            moderator: Moderator::new(writer.clone(), jobs),
            writer,
            reader,
            dashboard,
            edge: Edge::new(hot.clone(), l2, fleet.clone(), types.clone()),
            readiness: Readiness::new(store, mode, streams),
            tiers,
            types,
            fleet,
            logins,
            user_ids: settings.user_ids,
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
    (webhook, brokers): (Option<Webhook>, Vec<Arc<dyn Broker>>),
) {
    let has_sinks = webhook.is_some() || !brokers.is_empty();
    events::start_upkeep(store.clone(), settings.event_retention, has_sinks);
    if let Some(webhook) = webhook {
        tasks::service("webhook", events::serve_sink(feed.clone(), webhook));
    }
    for broker in brokers {
        tasks::service("events to the broker", broker.serve_sink(feed.clone()));
    }
}
