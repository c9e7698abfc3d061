//! `thumbup export`

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, ensure};
use futures_util::FutureExt;
use indicatif::ProgressBar;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use thumbup_backends::deployment::{Deployment, refuse_unfinished_switch};
use thumbup_backends::journal::Flusher;
use thumbup_backends::settings::BackEnds;
use thumbup_store::{Exported, Party, Reaction, Sanction, UserIds};
use thumbup_terminal as terminal;

use crate::export_format::{ReactionLine, Tagged};
use crate::report::{counted, progress};

const DETAILS: &str = "\
The lines are the types, the bans and locks, and then each type's posts and reactions. With
--type, all bans are still written. An erased user's ban has a digest in place of user_id. A
database that reads the user 007 as 7 says so in a first line, and an import gives that rule to a
database with no reactions and no running host.

With --ack journal it first flushes the journal, so it has every reaction that was acknowledged
before it began. On Vitess, the file is not one moment of all shards.

Exit status:
  0  Everything was written, or the reader closed the pipe
  2  It failed, and the file is incomplete";

const HELP: &str = "It writes one moment of the database to standard output, while hosts go on.

Examples:
  thumbup export --config thumbup.toml | gzip > likes.jsonl.gz
  thumbup export --type comment > comments.jsonl
  thumbup export --with-guest-keys | thumbup import --database mysql://thumbup@db/thumbup";

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{DETAILS}\n\n{HELP}"))]
pub struct Args {
    /// Only this type; may be repeated. Posts belong to the type post
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Also write the secret keys that guests' tokens are signed with, as a move needs; whoever reads
    /// the file can then react as any guest
    #[arg(long)]
    with_guest_keys: bool,
    #[command(flatten)]
    back_ends: BackEnds,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let deployment = Deployment::existing(&args.back_ends).await?;
    refuse_unfinished_switch(&deployment.setup)?;
    drain(&deployment).await.context("cannot move the journal's likes to the database")?;

    let settings = deployment.store.settings().await?;
    let mut snapshot = deployment.store.snapshot().await?;
    let mut types = snapshot.types().await?;
    for name in &args.types {
        let known = || types.iter().map(|it| &it.name);
        ensure!(known().contains(name), "there is no type {name:?}, but {}", known().join(", "));
    }
    types.retain(|it| args.types.is_empty() || args.types.contains(&it.name));

    let mut out = Output {
        lines: BufWriter::with_capacity(1 << 16, io::stdout()),
        progress: if io::stdout().is_terminal() {
            ProgressBar::hidden()
        } else {
            progress("lines")
        },
        posts: 0,
        reactions: 0,
        bans: 0,
        locks: 0,
    };
    let written = async {
        if settings.user_ids == UserIds::Numeric {
            out.write(&Tagged::NumericUserIds)?;
        }
        if args.with_guest_keys {
            for key in settings.guest_keys.into_iter().chain(settings.signing_key).sorted().dedup()
            {
                out.write(&Tagged::GuestKey { key })?;
            }
        } else if types.iter().any(|it| it.definition.guests) {
            terminal::note("to move guests' tokens to another database, add --with-guest-keys");
        }
        for it in &types {
            out.write(&Tagged::Type {
                name: it.name.clone(),
                definition: it.definition.clone().into(),
            })?;
        }
        // Before the reactions, so that an import never counts a hidden one.
        let is_wanted = |name: &str| types.iter().any(|it| it.name == name);
        snapshot
            .sanctions(|party, sanction| match &party {
                Party::Target(target) if !is_wanted(target.type_name()) => Ok(()),
                _ => out.take_sanction(party, sanction),
            })
            .await?;
        for it in &types {
            snapshot.read(it, &mut |exported| out.take(exported)).await?;
        }
        anyhow::Ok(out.lines.flush()?)
    };
    let written = written.await;
    out.progress.finish_and_clear();
    let has_left = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    if written.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(has_left)) {
        return Ok(());
    }
    written.context("the export is incomplete")?;
    let sanctions = [(out.bans, "ban"), (out.locks, "lock")].into_iter().filter(|it| it.0 > 0);
    let all = [(types.len() as u64, "type"), (out.posts, "post")].into_iter().chain(sanctions);
    let all = all.map(|(count, noun)| counted(count, noun)).join(", ");
    terminal::note(format!("Exported {all} and {}.", counted(out.reactions, "reaction")));
    Ok(())
}

/// Flushes as a host does, since none may be running.
async fn drain(Deployment { store, setup, l2, journal }: &Deployment) -> anyhow::Result<()> {
    let (Some(journal), Some(l2)) = (journal.clone(), l2.clone()) else { return Ok(()) };
    let on_counts = Box::new(move |counts| {
        let (l2, counts) = (l2.clone(), Vec::from_iter(counts));
        async move { l2.overwrite_counts(&counts).await }.boxed()
    });
    Ok(Flusher::new(journal, store.clone(), setup.mode.clone(), on_counts).drain().await?)
}

struct Output {
    lines: BufWriter<io::Stdout>,
    progress: ProgressBar,
    posts: u64,
    reactions: u64,
    bans: u64,
    locks: u64,
}

impl Output {
    fn take(&mut self, exported: Exported) -> anyhow::Result<()> {
        Ok(match exported {
            Exported::Post(post) => {
                self.posts += 1;
                self.write(&Tagged::Post(post.clone()))
            }
            Exported::DeletedPost(id) => self.write(&Tagged::DeletedPost { id }),
            Exported::Reaction(reaction, kind) => self.take_reaction(reaction, kind, None),
            Exported::Hidden(reaction, kind) => {
                self.take_reaction(reaction, kind, Some(Tagged::HiddenReaction {}))
            }
        }?)
    }

    fn take_reaction(
        &mut self,
        reaction: &Reaction,
        kind: &str,
        mark: Option<Tagged>,
    ) -> io::Result<()> {
        let Reaction { user, target, unix_ms, .. } = reaction;
        self.reactions += 1;
        let time = Timestamp::from_millisecond((*unix_ms).max(0)).unwrap_or(Timestamp::MAX);
        self.write(&ReactionLine {
            mark,
            r#type: target.type_name(),
            id: &target.id(),
            kind,
            user_id: user,
            reacted_at: &time.to_string(),
        })
    }

    fn take_sanction(&mut self, party: Party, sanction: Sanction) -> anyhow::Result<()> {
        *if sanction == Sanction::Lock { &mut self.locks } else { &mut self.bans } += 1;
        let keep_reactions = sanction == Sanction::BanKeepingReactions;
        Ok(self.write(&match party {
            Party::User(user) => Tagged::Ban { user_id: Some(user), digest: None, keep_reactions },
            Party::ErasedUser(it) => {
                Tagged::Ban { user_id: None, digest: Some(it.to_string()), keep_reactions }
            }
            Party::Target(it) => Tagged::Lock { r#type: it.type_name().into(), id: it.id().into() },
        })?)
    }

    fn write(&mut self, line: &impl Serialize) -> io::Result<()> {
        self.progress.inc(1);
        writeln!(self.lines, "{}", terminal::json(line)?)
    }
}
