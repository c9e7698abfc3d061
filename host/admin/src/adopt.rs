//! `thumbup adopt`

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use thumbup_backends::deployment::{Deployment, connect_redis};
use thumbup_backends::settings::BackEnds;
use thumbup_redis::Redis;
use thumbup_store::{Adoption, Store};

use crate::counts;
use crate::java::{self, Comparison};
use crate::report::{Findings, say};

const DETAILS: &str = "\
It reconciles the likes in the Java system's Redis with those in its database, and never changes
that system's keys. It shows its plan and asks first; without a terminal it needs --yes.

What it finds, and what it does:
  A like only in a thumb:<user> hash    Adds a row, dated now
  A like only in the database           Keeps and reports it
  A missing post, or an unknown value   Skips and reports it
  thumb:temp:* keys                     Ignores them, as they may be applied already
  Counts                                Recomputes them from the rows

An interrupted run must be repeated before `serve` can start. After a finished run it does
nothing, since the old hashes would bring back likes that users have removed.

Exit status:
  0  The database is adopted
  1  The plan was only shown
  2  It was refused, or is unfinished";

const HELP: &str = "Stop the Java system first, and give the back ends as `serve` will get them.

Examples:
  thumbup adopt --database mysql://thumbup@db/thumb_db --redis redis://cache
  thumbup adopt --config thumbup.toml --yes";

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{DETAILS}\n\n{HELP}"))]
pub struct Args {
    /// The Java system's Redis, if it is not --redis; it is only read
    #[arg(long, value_name = "URL", env = "THUMBUP_FROM_REDIS", hide_env_values = true)]
    from_redis: Option<String>,
    /// Carry out the plan without asking
    #[arg(long, short)]
    yes: bool,
    /// Go ahead although Redis has no likes, or ThumbUp has served this database
    #[arg(long)]
    force: bool,
    /// List every finding, not only the first 20 of each kind
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    back_ends: BackEnds,
}

/// Exits with 1 if the plan was only shown.
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let store = args.back_ends.open_store(false).await?;
    ensure!(
        store.engine_name() != "postgres" && !store.is_sharded(),
        "`adopt` takes over the Java system's MySQL; do that, and then move to PostgreSQL or Vitess \
         with `thumbup export` and `thumbup import`"
    );
    if let Some(setup) = store.setup().await? {
        // The Java system's hashes know nothing of what users have unliked since.
        if setup.adoption == Adoption::Done {
            say("This database has been adopted already, so there is nothing to do.");
            return Ok(ExitCode::SUCCESS);
        }
        setup.expect_settings(args.back_ends.mode()?)?;
        ensure!(
            setup.adoption == Adoption::Begun || args.force,
            "ThumbUp has served this database, so likes that users removed would return; \
             --force accepts that"
        );
    }
    connect_redis(&args.back_ends).await?;
    let java_redis = java_redis(&args).await?;

    show_plan(&java_redis, &store, &args).await?;
    if !args.yes && !confirmed()? {
        say("Nothing was changed. Run it with --yes to carry out the plan.");
        return Ok(ExitCode::FAILURE);
    }

    let Deployment { store, setup, l2, .. } =
        Deployment::start(&args.back_ends, Adoption::Begun).await?;
    let mut added =
        Comparison { users: 0, only_in_redis: Findings::silent(), skipped: Findings::silent() };
    java::compare(&java_redis, &store, Some(&setup.mode), &mut added).await?;
    let mut recounted = Findings::silent();
    counts::check(&store, l2.as_deref(), true, &mut recounted).await?;
    store.outdate_epochs().await?;
    store.update_setup(&setup.mode, |setup| setup.adoption = Adoption::Done).await?;
    say(format_args!(
        "Adopted: {} likes added, {} counts corrected. The keys thumb:[0-9]* and thumb:temp:* can go.",
        added.only_in_redis.count, recounted.count
    ));
    Ok(ExitCode::SUCCESS)
}

async fn java_redis(args: &Args) -> anyhow::Result<Redis> {
    let settings = args.back_ends.with_source_redis(args.from_redis.as_deref());
    let redis = connect_redis(&settings).await?;
    let redis = redis.context("give the Java system's Redis with --redis or --from-redis")?;
    ensure!(!redis.is_cluster(), "the Java system does not run on a cluster; use --from-redis");
    Ok(redis)
}

async fn show_plan(redis: &Redis, store: &Store, args: &Args) -> anyhow::Result<()> {
    let findings = || Findings::new(args.all);
    let (mut kept, mut miscounted) = (findings(), findings());
    let mut found = Comparison { users: 0, only_in_redis: findings(), skipped: findings() };
    let posts = counts::check(store, None, false, &mut miscounted).await;
    let posts = posts.context("cannot read the Java system's tables")?.posts;
    java::compare(redis, store, None, &mut found).await?;
    java::only_in_database(redis, store, &mut kept).await?;

    say(format_args!("Plan, for {posts} posts and {} users in Redis:", found.users));
    say(format_args!("  add ThumbUp's tables and an index, and record {}", args.back_ends.mode()?));
    say(format_args!("  add {} likes that only Redis has", found.only_in_redis.count));
    say(format_args!("  keep {} likes that only the database has", kept.count));
    say(format_args!(
        "  skip {} fields in Redis, and every thumb:temp:* slice",
        found.skipped.count
    ));
    say(format_args!("  recompute every count; {} are wrong now", miscounted.count));
    ensure!(
        found.users > 0 || args.force,
        "Redis has no thumb:<user> hashes; check the database number in its URL, or use --force"
    );
    Ok(())
}

fn confirmed() -> std::io::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    eprint!("Carry out this plan? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
