//! `thumbup switch`

use anyhow::{Context, ensure};
use thumbup_store::{Mode, Setup, Stage, Store};

use super::report::say;
use crate::deployment::{Deployment, connect_redis, recorded_setup};
use crate::journal::Flusher;
use crate::migration::Migration;
use crate::settings::{Ack, BackEnds};

#[derive(clap::Args)]
#[command(after_help = "Give the back ends as `serve` will get them. Running hosts refuse writes \
from the switch until they are restarted with the new settings.

Examples:
  thumbup switch --config thumbup.toml --ack database
  thumbup switch --config thumbup.toml --redis redis://new --from-redis redis://old")]
pub struct Args {
    /// The Redis that holds the journal now, if it is not --redis
    #[arg(long, value_name = "URL", env = "THUMBUP_FROM_REDIS", hide_env_values = true)]
    from_redis: Option<String>,
    /// Do not drain, because that Redis is gone for good; its unflushed likes are lost
    #[arg(long, conflicts_with = "from_redis")]
    discard_journal: bool,
    #[command(flatten)]
    back_ends: BackEnds,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut settings = args.back_ends.clone();
    // The certificates may be for the old Redis alone.
    let is_tls = settings.redis_url()?.is_some_and(|url| url.is_tls());
    settings.redis_ca = settings.redis_ca.filter(|_| is_tls);
    let store = settings.open_store(false).await?;
    // `thumbup upgrade` needs the recorded Redis, which may be gone.
    if let Stage::Earlier(earlier) = store.stage().await?
        && (args.discard_journal || !earlier.setup.mode.journal)
    {
        connect_redis(&settings).await?;
        Migration::without_redis(&store, &settings).run().await?;
    }
    let old = recorded_setup(&store).await?;
    let mode = Mode { switches: old.mode.switches + 1, ..settings.mode()? };
    let moves = args.from_redis.is_some() || args.discard_journal;
    if old.expect_settings(mode.clone()).is_ok() && !old.draining && !moves {
        say(format_args!("The database already records {mode}."));
        return Ok(());
    }

    // Everything that can be refused is tried before likes are stopped.
    let (new, redis) =
        (Setup { mode: mode.clone(), ..old.clone() }, connect_redis(&settings).await?);
    let new = Deployment::join(&settings, store.clone(), new, redis).await?;
    let drains = old.mode.journal && !args.discard_journal;
    if drains && let Some(mut journal) = flusher(old_journal(&args, &store, &old).await?) {
        ensure!(
            journal.holds_journal(false).await?,
            "that Redis does not have the current journal; name the right one with --from-redis, \
             or use --discard-journal if it is lost"
        );
        store.update_setup(&old.mode, |setup| setup.draining = true).await?;
        say("Likes are stopped. Draining the journal.");
        let drained = async {
            journal.seal().await?;
            journal.drain().await
        };
        drained
            .await
            .context("the switch is unfinished, and likes are refused until it is run again")?;
    }

    let record = |setup: &mut Setup| (setup.mode, setup.draining) = (mode.clone(), false);
    store.update_setup(&old.mode, record).await?;
    if let Some(journal) = flusher(new) {
        journal.open().await.context("the switch is recorded, but the new Redis fails")?;
    }
    say(format_args!("The database now records {mode}. Restart the hosts with these settings."));
    Ok(())
}

fn flusher(Deployment { store, setup, journal, .. }: Deployment) -> Option<Flusher> {
    Some(Flusher::without_cache(journal?, store, setup.mode))
}

async fn old_journal(args: &Args, store: &Store, old: &Setup) -> anyhow::Result<Deployment> {
    let (name, prefix) = old.mode.redis().context("thumbup_setup names no Redis")?;
    let mut settings = BackEnds {
        redis_prefix: prefix.into(),
        ack: Some(Ack::Database),
        ..args.back_ends.clone()
    };
    if let Some(url) = &args.from_redis {
        (settings.redis, settings.redis_name) = (Some(url.clone()), None);
        settings.redis_ca = settings.redis_ca.filter(|_| url.starts_with("rediss"));
    }
    let advice = format!("the journal is in the Redis {name:?}; give its URL with --from-redis");
    ensure!(args.from_redis.is_some() || settings.mode()?.redis == old.mode.redis, advice);
    Deployment::join(&settings, store.clone(), old.clone(), connect_redis(&settings).await?).await
}
