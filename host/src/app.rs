//! Connects the back ends and puts the parts together.

use std::sync::Arc;

use anyhow::Context;
use futures_util::FutureExt;
use thumbup_core::TopK;

use crate::cache::{HotKeys, L1, L2};
use crate::db::Database;
use crate::db::setup::{self, Mode, PARTITIONS, Setup};
use crate::error::{Error, Result};
use crate::journal::{Flusher, Journal, Progress, Store};
use crate::likes::Likes;
use crate::posts::Posts;
use crate::redis::{Keys, Redis};
use crate::settings::{BackEnds, Caching};

/// Back ends that answer, and that are the ones which the database records.
pub(crate) struct Deployment {
    pub(crate) database: Database,
    pub(crate) setup: Setup,
    pub(crate) redis: Option<(Redis, Keys)>,
}

impl Deployment {
    /// Records the set-up if this is the first start. Redis is tried before that, so that a mistyped
    /// URL is not what gets recorded.
    pub(crate) async fn connect(settings: &BackEnds) -> anyhow::Result<Self> {
        let mode = settings.mode()?;
        let redis = connect_redis(settings).await?;
        let database = Database::open(&settings.database, settings.database_ca.as_deref()).await?;
        let recorded = setup::read(&mut database.reader().await?).await?;
        let setup = match recorded {
            Some(setup) => setup,
            None => {
                let new = Setup::generate(mode.clone())?;
                if let (Mode::Journal(_), Some(redis)) = (&mode, &redis) {
                    let keys = Keys::new(&settings.redis_prefix, new.partitions);
                    let store = Store::new(redis.clone(), keys, new.deployment, settings.limits());
                    // The keys may also be those of a host that started a moment before this one.
                    if let Err(error) = store.check_owner().await {
                        setup::read(&mut database.reader().await?).await?.ok_or(error)?;
                    }
                }
                setup::create(&database, &new).await?
            }
        };
        setup.expect(&mode)?;
        let redis = redis.map(|redis| (redis, Keys::new(&settings.redis_prefix, setup.partitions)));
        Ok(Self { database, setup, redis })
    }

    /// The journal's store, if likes go that way.
    pub(crate) fn journal(&self, settings: &BackEnds) -> Option<Arc<Store>> {
        let (redis, keys) = self.redis.clone().filter(|_| self.setup.mode != Mode::Database)?;
        Some(Arc::new(Store::new(redis, keys, self.setup.deployment, settings.limits())))
    }

    pub(crate) fn l2(&self) -> Option<Arc<L2>> {
        self.redis.clone().map(|(redis, keys)| L2::new(redis, keys, &self.setup))
    }
}

pub(crate) async fn connect_redis(settings: &BackEnds) -> anyhow::Result<Option<Redis>> {
    let Some(url) = settings.redis_url()? else { return Ok(None) };
    let context = format!("cannot use the Redis {}", url.name());
    let redis = Redis::new(settings.redis_endpoint(url)?);
    let keys = Keys::new(&settings.redis_prefix, PARTITIONS);
    match settings.mode()? {
        Mode::Journal(_) => Store::check_eviction_policy(&redis, &keys).await.context(context)?,
        Mode::Database => redis.ping(&keys.name(0, "meta")).await.context(context)?,
    }
    Ok(Some(redis))
}

pub(crate) struct App {
    pub(crate) mode: Mode,
    pub(crate) posts: Posts,
    pub(crate) likes: Likes,
    journal: Option<Arc<Store>>,
}

impl App {
    /// Also returns the flusher, if there is one, for the caller to run.
    pub(crate) async fn start(
        back_ends: &BackEnds,
        caching: &Caching,
    ) -> anyhow::Result<(Arc<Self>, Option<Flusher>)> {
        TopK::new(caching.detector()).context("bad --hot setting")?;
        let deployment = Deployment::connect(back_ends).await?;
        let Deployment { database, setup, .. } = &deployment;
        let posts = Posts {
            database: database.clone(),
            l1: L1::new(caching.l1_entries),
            l2: deployment.l2(),
            hot: Arc::new(HotKeys::new(TopK::new(caching.detector().seed(setup.seed))?)),
        };

        let store = deployment.journal(back_ends);
        let (mut journal, mut flusher) = (None, None);
        if let Some(store) = &store {
            store.check_owner().await?;
            let progress = Progress::new(database.clone(), setup.partitions);
            journal = Some(Journal::new(store.clone(), database.clone(), progress.clone()));
            let posts = posts.clone();
            let on_counts = Box::new(move |counts| {
                let posts = posts.clone();
                async move { posts.counts_changed(counts).await }.boxed()
            });
            let mode = setup.mode.clone();
            flusher =
                Some(Flusher::new(store.clone(), database.clone(), mode, progress, on_counts));
        }

        tokio::spawn(posts.hot.clone().keep_time());
        tokio::spawn(posts.clone().purge_deleted());
        let likes = Likes::new(posts.clone(), journal);
        Ok((Arc::new(Self { mode: setup.mode.clone(), posts, likes, journal: store }), flusher))
    }

    /// Whether this host can take a like now.
    pub(crate) async fn check_ready(&self) -> Result<()> {
        let setup = setup::read(&mut self.posts.database.reader().await?).await?;
        setup.ok_or(Error::database("thumbup_setup is empty"))?.expect(&self.mode)?;
        match &self.journal {
            Some(store) => store.check_intact().await,
            None => Ok(()),
        }
    }
}
