//! `thumbup switch`

use anyhow::{Context, ensure};
use thumbup_backends::deployment::{Deployment, connect_redis, recorded_setup};
use thumbup_backends::invalidation::clear_cache;
use thumbup_backends::journal::Flusher;
use thumbup_backends::key_names::KeyNames;
use thumbup_backends::migration::Migration;
use thumbup_backends::pulse::{OTHER_REDIS, Pulse, WATCH};
use thumbup_backends::settings::BackEnds;
use thumbup_store::{Earlier, Mode, Setup, Stage, Store};

use crate::report::say;

const DETAILS: &str = "\
All hosts on a database must use the same ack mode and Redis, and this command changes them. It
stops the old journal from taking likes, drains it into the database, and records the new settings
there. It refuses to drain a Redis that lacks the current journal. Logins are kept. If it is
interrupted, run it again.

After --fork, the copy keeps its types, posts and reactions. It sends none of the original's
undelivered events, and neither honours the other's logins or guests' tokens. Give it another
Redis, another --redis-prefix, or no Redis. Before --restored, stop the original's hosts.

Exit status:
  0  The database records these settings
  2  It was refused, or is unfinished";

const HELP: &str = "Give the back ends as `serve` will get them. Running hosts refuse writes \
and fail /readyz from the switch until they are restarted with the new settings.

Examples:
  thumbup switch --config thumbup.toml --ack journal
  thumbup switch --config thumbup.toml --redis redis://new --from-redis redis://old
  thumbup switch --config staging.toml --fork";

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{DETAILS}\n\n{HELP}"))]
pub struct Args {
    /// The Redis that holds the journal now, if it is not --redis
    #[arg(long, value_name = "URL", env = "THUMBUP_FROM_REDIS", hide_env_values = true)]
    from_redis: Option<String>,
    /// Do not drain, because that Redis is gone for good; its unflushed likes are lost
    #[arg(long, conflicts_with = "from_redis")]
    discard_journal: bool,
    /// This database is a copy: make it a deployment of its own, and touch nothing of the original's
    #[arg(long, conflicts_with_all = ["from_redis", "discard_journal", "restored"])]
    fork: bool,
    /// This database was restored at a new address, and takes over the original's Redis
    #[arg(long)]
    restored: bool,
    #[command(flatten)]
    back_ends: BackEnds,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut settings = args.back_ends.clone();
    // The certificates may be for the old Redis alone.
    let is_tls = settings.redis_url()?.is_some_and(|url| url.is_tls());
    settings.redis_tls = settings.redis_tls.only_if(is_tls);
    let store = settings.open_store(false).await?;
    let redis = connect_redis(&settings).await?;
    if args.fork {
        refuse_hosts(&store).await?;
    }
    let mode = settings.mode()?;
    // `thumbup upgrade` needs the recorded Redis, which may be gone or the original's.
    let migration = Migration::without_redis(&store, &settings);
    let mut old = match store.stage().await? {
        Stage::Earlier(earlier) if args.fork => earlier.setup,
        Stage::Earlier(Earlier { setup: Setup { mode: was, .. }, .. })
            if args.discard_journal || !was.journal && was.redis != mode.redis =>
        {
            migration.run().await?;
            recorded_setup(&store).await?
        }
        Stage::Earlier(Earlier { setup, .. })
            if args.restored
                && let Some(redis) = &redis =>
        {
            Pulse::new(&settings, &store, &setup, redis).reserve(true).await?;
            say("The Redis now belongs to this database. Start a host, or run `thumbup upgrade`.");
            return Ok(());
        }
        _ => recorded_setup(&store).await?,
    };
    if let Some(pulse) = redis.as_ref().map(|redis| Pulse::new(&settings, &store, &old, redis)) {
        if args.fork {
            let advice = "the original uses this Redis; give the copy another, or a --redis-prefix";
            ensure!(pulse.heard().await? == 0, advice);
        } else {
            // Running hosts may well use another Redis than the new one.
            pulse.claim(args.restored).await?;
        }
    }
    let mode = Mode { switches: old.mode.switches + 1, ..mode };
    let moves = args.from_redis.is_some() || args.discard_journal || args.fork;
    if old.expect_settings(mode.clone()).is_ok() && !old.draining && !moves {
        say(format_args!("The database already records {mode}."));
        return Ok(());
    }

    // Everything that can be refused is tried before likes are stopped.
    let deployment = match args.fork {
        true => Setup::generate(mode.clone())?.deployment,
        false => old.deployment,
    };
    let new = Setup { deployment, mode: mode.clone(), ..old.clone() };
    let new = Deployment::join(&settings, store.clone(), new, redis).await?;
    if args.fork {
        // Only now, since a copy that was migrated and not forked could pass for the original.
        migration.run().await?;
        old = recorded_setup(&store).await?;
    } else if old.mode.journal && !args.discard_journal {
        let settings = old_settings(&args, &old)?;
        let redis = connect_redis(&settings).await?.context("--from-redis is empty")?;
        let left = Deployment::join(&settings, store.clone(), old.clone(), Some(redis.clone()));
        let mut journal = flusher(left.await?).expect("the mode has a journal");
        ensure!(
            journal.holds_journal().await?,
            "that Redis does not have the current journal; name the right one with --from-redis, \
             or use --discard-journal if it is lost"
        );
        let pulse = Pulse::new(&settings, &store, &old, &redis);
        ensure!(!pulse.claim(args.restored).await?, OTHER_REDIS);
        store.update_setup(&old.mode, |setup| setup.draining = true).await?;
        say("Likes are stopped. Draining the journal.");
        let drained = async {
            journal.seal().await?;
            journal.drain().await?;
            // No later erasure would reach these users' hashes.
            clear_cache(&redis, &KeyNames::new(&settings.redis_prefix, old.partitions)).await
        };
        drained
            .await
            .context("the switch is unfinished, and likes are refused until it is run again")?;
    }

    let record = |setup: &mut Setup| {
        (setup.deployment, setup.mode, setup.draining) = (deployment, mode.clone(), false);
    };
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

/// A fork of the original would lose its journal and its events.
async fn refuse_hosts(store: &Store) -> anyhow::Result<()> {
    // A fresh copy may still have the last sign of the original's hosts.
    if store.has_hosts().await? {
        tokio::time::sleep(2 * WATCH).await;
    }
    ensure!(!store.has_hosts().await?, "hosts run on this database; --fork is for an unused copy");
    Ok(())
}

/// The settings that lead to the journal which is being left.
fn old_settings(args: &Args, old: &Setup) -> anyhow::Result<BackEnds> {
    let (name, prefix) = old.mode.redis().context("thumbup_setup names no Redis")?;
    let mut settings = args.back_ends.with_source_redis(args.from_redis.as_deref());
    settings.redis_prefix = prefix.into();
    let advice = format!("the journal is in the Redis {name:?}; give its URL with --from-redis");
    ensure!(args.from_redis.is_some() || settings.mode()?.redis == old.mode.redis, advice);
    Ok(settings)
}
