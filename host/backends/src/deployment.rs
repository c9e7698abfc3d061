//! Connects to the back ends, and makes sure that they are the ones which the database records.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use thumbup_redis::Redis;
use thumbup_store::{Adoption, PARTITIONS, Setup, Store};

use crate::journal::Streams;
use crate::key_names::KeyNames;
use crate::l2::L2;
use crate::migration::Migration;
use crate::pulse::Pulse;
use crate::settings::BackEnds;
use crate::tasks;
use crate::throttled_warning::ThrottledWarning;

const ANNOUNCE_PERIOD: Duration = Duration::from_secs(1);
const SHARD_POLL_PERIOD: Duration = Duration::from_millis(250);
pub const SWITCH_UNFINISHED: &str = "`thumbup switch` is running, or must be run again";

#[derive(Clone)]
pub struct Deployment {
    pub store: Store,
    pub setup: Setup,
    pub l2: Option<Arc<L2>>,
    /// Where likes go, if not straight to the database.
    pub journal: Option<Arc<Streams>>,
}

impl Deployment {
    /// Makes the tables, and records the set-up if this is the first start. Redis is tried before
    /// that, so that a mistyped URL is not what gets recorded.
    pub async fn start(settings: &BackEnds, adoption: Adoption) -> anyhow::Result<Self> {
        let redis = connect_redis(settings).await?;
        let store = settings.open_store(true).await?;
        Self::create(settings, &store, &redis, adoption).await?;
        Self::recorded(settings, store, redis).await
    }

    /// As [`Self::start`], but an earlier format is handed to `migrate`. Only then is the host announced,
    /// so that hosts which wait do not see each other, and before its first write, so that an import
    /// yields to it.
    pub async fn for_host(
        settings: &BackEnds,
        migrate: impl AsyncFnOnce(Migration) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let redis = connect_redis(settings).await?;
        let store = settings.open_store(true).await?;
        if let Some(migration) = Migration::of(&store, settings, redis.clone()).await? {
            migrate(migration).await?;
        }
        // Whatever keeps this from working is reported by other tasks.
        let _ = store.announce_host().await;
        let announced = store.clone();
        tasks::service("presence", async move {
            loop {
                tokio::time::sleep(ANNOUNCE_PERIOD).await;
                let _ = announced.announce_host().await;
            }
        });
        Self::create(settings, &store, &redis, Adoption::None).await?;
        if store.is_sharded() {
            store.poll_shards().await?;
            tasks::service("watch of the shards", watch_shards(store.clone()));
        }
        let setup = recorded_setup(&store).await?;
        setup.expect_settings(settings.mode()?)?;
        if let Some(redis) = &redis {
            Pulse::new(settings, &store, &setup, redis).start().await?;
        }
        Self::join(settings, store, setup, redis).await
    }

    async fn create(
        settings: &BackEnds,
        store: &Store,
        redis: &Option<Redis>,
        adoption: Adoption,
    ) -> anyhow::Result<()> {
        let is_new = store.setup().await?.is_none();
        store.migrate().await?;
        store.check_writable().await.context("cannot write likes")?;
        if is_new {
            let new = Setup { adoption, ..Setup::generate(settings.mode()?)? };
            // Another database's keys may also be those of a host that started a moment ago.
            if let Err(error) =
                Self::join(settings, store.clone(), new.clone(), redis.clone()).await
            {
                store.setup().await?.ok_or(error)?;
            }
            store.create_setup(&new).await?;
        }
        Ok(())
    }

    /// Creates nothing, so it needs a database that a host has started on.
    pub async fn existing(settings: &BackEnds) -> anyhow::Result<Self> {
        let redis = connect_redis(settings).await?;
        Self::recorded(settings, settings.open_store(false).await?, redis).await
    }

    pub async fn recorded(
        settings: &BackEnds,
        store: Store,
        redis: Option<Redis>,
    ) -> anyhow::Result<Self> {
        let setup = recorded_setup(&store).await?;
        setup.expect_settings(settings.mode()?)?;
        if let Some(redis) = &redis {
            Pulse::new(settings, &store, &setup, redis).check().await?;
        }
        Self::join(settings, store, setup, redis).await
    }

    /// Takes `setup` on trust, but refuses a journal that is another database's.
    pub async fn join(
        settings: &BackEnds,
        store: Store,
        setup: Setup,
        redis: Option<Redis>,
    ) -> anyhow::Result<Self> {
        let keys = KeyNames::new(&settings.redis_prefix, setup.partitions);
        let l2 = match redis.clone() {
            Some(redis) => Some(L2::open(redis, keys.clone(), &setup).await?),
            None => None,
        };
        let journal = redis.filter(|_| setup.mode.journal);
        let journal =
            journal.map(|redis| Streams::new(redis, keys, setup.deployment, settings.limits()));
        if let Some(journal) = &journal {
            journal.check_owner().await?;
        }
        Ok(Self { store, setup, l2, journal: journal.map(Arc::new) })
    }
}

/// In a task of its own, since a shard that goes down holds up the others until it is noticed.
async fn watch_shards(store: Store) {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot ask the shards");
    loop {
        tokio::time::sleep(SHARD_POLL_PERIOD).await;
        store.poll_shards().await.unwrap_or_else(|error| FAILING.report(&error));
    }
}

pub async fn recorded_setup(store: &Store) -> anyhow::Result<Setup> {
    store.setup().await?.context("no host has started on this database; run `serve` or `adopt`")
}

pub fn refuse_unfinished_switch(setup: &Setup) -> anyhow::Result<()> {
    ensure!(!setup.draining, SWITCH_UNFINISHED);
    Ok(())
}

pub fn refuse_unfinished_adoption(setup: &Setup) -> anyhow::Result<()> {
    ensure!(setup.adoption != Adoption::Begun, "`thumbup adopt` was interrupted; run it again");
    Ok(())
}

pub async fn connect_redis(settings: &BackEnds) -> anyhow::Result<Option<Redis>> {
    let mode = settings.mode()?;
    let Some(url) = settings.redis_url()? else { return Ok(None) };
    let context = format!("cannot use the Redis {}", url.name());
    let redis = Redis::new(settings.redis_endpoint(url)?);
    let keys = KeyNames::new(&settings.redis_prefix, PARTITIONS);
    if mode.journal {
        check_fit_for_journal(&redis, &keys).await.context(context)?;
    } else {
        redis.ping(&keys.name(0, "meta")).await.context(context)?;
    }
    Ok(Some(redis))
}

async fn check_fit_for_journal(redis: &Redis, keys: &KeyNames) -> anyhow::Result<()> {
    let key = keys.name(0, "meta");
    redis.ping(&key).await?;
    ensure!(
        redis.shows_replid(&key).await?,
        "it does not let scripts read the replication id with INFO, and without that --ack journal \
         cannot tell when a restart or a failover has lost likes; use --ack database, or grant \
         +info if an ACL is the cause"
    );
    Streams::check_eviction_policy(redis, keys).await
}
