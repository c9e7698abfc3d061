//! `thumbup check`

use std::process::ExitCode;

use thumbup_backends::deployment::{Deployment, refuse_unfinished_switch};
use thumbup_backends::settings::BackEnds;

use crate::report::{Findings, say};
use crate::{counts, journal, users};

const DETAILS: &str = "\
It looks for drift, which comes from other programs that write to the tables. For every type, it
compares each count with its reaction rows, each count in Redis with the database, and each user's
reactions in Redis with that user's rows. It reads a page at a time, and skips whatever changes
while it looks.

With --ack journal, it also reports a journal that holds likes and makes no progress for 8 s. It
counts the dead letters: journal entries that could not be decoded, or that the database refused.

Exit status:
  0  All is well, or --repair has mended the drift
  1  There is drift, or the journal is not draining
  2  It could not check";

const HELP: &str = "Examples:
  thumbup check
  thumbup check --config /etc/thumbup/thumbup.toml --repair";

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{DETAILS}\n\n{HELP}"))]
pub struct Args {
    /// Mend the drift, taking the rows as the truth; then exit 0
    #[arg(long)]
    repair: bool,
    /// List every finding, not only the first 20
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    back_ends: BackEnds,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Deployment { store, l2, journal, setup } = Deployment::existing(&args.back_ends).await?;
    refuse_unfinished_switch(&setup)?;
    let (mut drift, mut stuck) = (Findings::new(args.all), Findings::new(args.all));
    let counted = counts::check(&store, l2.as_deref(), args.repair, &mut drift).await?;
    let users = match &journal {
        Some(streams) => {
            let users = users::check(&store, streams, args.repair, &mut drift).await?;
            journal::check(&store, streams, &mut stuck).await?;
            format!(" and {users} users in Redis")
        }
        None => String::new(),
    };
    if counted.orphans > 0 {
        say(format_args!(
            "note: {} likes are of posts that do not exist, or of deleted targets, and count nowhere",
            counted.orphans
        ));
    }
    let dead_letters = store.count_dead_letters().await?;
    if dead_letters > 0 {
        say(format_args!("note: thumbup_dead_letter has {dead_letters} entries for you to read"));
    }
    let verdict = match (drift.count, args.repair) {
        (0, _) if stuck.count > 0 => "the journal is not draining".into(),
        (0, _) => "no drift".into(),
        (found, true) => format!("{found} repaired"),
        (found, false) => format!("{found} drifted; --repair mends them"),
    };
    let others = match counted.other_targets {
        0 => String::new(),
        count => format!(", {count} other targets"),
    };
    say(format_args!("Checked {} posts{others}{users}: {verdict}", counted.posts));
    Ok(ExitCode::from(u8::from(stuck.count > 0 || drift.count > 0 && !args.repair)))
}
