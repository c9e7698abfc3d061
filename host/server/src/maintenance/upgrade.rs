//! `thumbup upgrade`

use super::report::say;
use crate::deployment::{Deployment, refuse_unfinished_switch};
use crate::settings::BackEnds;

#[derive(clap::Args)]
#[command(
    after_help = "Run it once every host has this release. Hosts keep running, and keep logins \
and unflushed likes. A host of an earlier release refuses writes from then on, and cannot start. \
There is no way back but a backup.

Examples:
  thumbup upgrade
  thumbup upgrade --config /etc/thumbup/thumbup.toml"
)]
pub struct Args {
    #[command(flatten)]
    back_ends: BackEnds,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Deployment { store, setup, .. } = Deployment::existing(&args.back_ends).await?;
    refuse_unfinished_switch(&setup)?;
    store.upgrade(&setup.mode).await?;
    say(match setup.upgraded {
        true => "The database is up to date already.",
        false => "The database is upgraded. Stop any host of an earlier release that still runs.",
    });
    Ok(())
}
