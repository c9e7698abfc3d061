//! `thumbup upgrade`

use thumbup_backends::deployment::{Deployment, connect_redis, refuse_unfinished_switch};
use thumbup_backends::migration::Migration;
use thumbup_backends::settings::BackEnds;

use crate::report::say;

const DETAILS: &str = "\
New hosts migrate by themselves once no earlier host runs. Use this command to migrate while
earlier hosts run, or with an account that may change tables if the hosts' may not.

It first checks the account's rights and Redis, and adds missing tables and indexes, which can
take minutes. If that fails, the earlier hosts go on. Then it fences them off, changes the tables,
and moves the journal's likes and the logins to the database. If that fails, writes are refused
until this command or a host's start finishes it.

If the recorded Redis is gone for good, run `thumbup switch --discard-journal` instead, which
migrates without its likes and logins. To rehearse, run `thumbup switch --fork` on a copy.

Exit status:
  0  The database is up to date
  2  It was refused, or is unfinished";

const HELP: &str = "Give the back ends as `serve` gets them. Hosts of the earlier release refuse writes \
from then on, and cannot start. Logins and unflushed likes are kept. Without --ack journal, the ack \
mode becomes database. If it is interrupted, run it again. There is no way back but a backup.

Examples:
  thumbup upgrade
  thumbup upgrade --config /etc/thumbup/thumbup.toml";

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{DETAILS}\n\n{HELP}"))]
pub struct Args {
    #[command(flatten)]
    back_ends: BackEnds,
}

pub async fn run(Args { back_ends }: Args) -> anyhow::Result<()> {
    let redis = connect_redis(&back_ends).await?;
    let store = back_ends.open_store(false).await?;
    if let Some(migration) = Migration::of(&store, &back_ends, redis.clone()).await? {
        migration.run().await?;
        say("The database is upgraded. Stop any host of an earlier release that still runs.");
    } else {
        refuse_unfinished_switch(
            &Deployment::recorded(&back_ends, store.clone(), redis).await?.setup,
        )?;
        // It adds an index that is missing, which a host's own account may not be able to.
        store.migrate().await?;
        say("The database is up to date already.");
    }
    Ok(())
}
