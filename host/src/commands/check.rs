//! `thumbup check`

use std::process::ExitCode;

use crate::deployment::Deployment;
use crate::maintenance::{Findings, counts, say, users};
use crate::settings::BackEnds;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  thumbup check
  thumbup check --config /etc/thumbup/thumbup.toml --repair")]
pub(super) struct Args {
    /// Mend the drift, taking the rows as the truth; then exit 0
    #[arg(long)]
    repair: bool,
    /// List every finding, not only the first 20
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    back_ends: BackEnds,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Deployment { database, l2, journal, setup } = Deployment::existing(&args.back_ends).await?;
    anyhow::ensure!(!setup.draining, "`thumbup switch` is running, or must be run again");
    let mut drift = Findings::new(args.all);
    let counted = counts::check(&database, l2.as_deref(), args.repair, &mut drift).await?;
    let users = match &journal {
        Some(store) => {
            let users = users::check(&database, store, args.repair, &mut drift).await?;
            format!(" and {users} users in Redis")
        }
        None => String::new(),
    };
    if counted.orphans > 0 {
        say(format_args!(
            "note: {} likes are of posts that do not exist, and count nowhere",
            counted.orphans
        ));
    }
    let verdict = match (drift.count, args.repair) {
        (0, _) => "no drift".into(),
        (found, true) => format!("{found} repaired"),
        (found, false) => format!("{found} drifted; --repair mends them"),
    };
    say(format_args!("Checked {} posts{users}: {verdict}", counted.posts));
    Ok(ExitCode::from(u8::from(drift.count > 0 && !args.repair)))
}
