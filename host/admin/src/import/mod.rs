//! `thumbup import`
//!
//! One thread reads the files (`reading`), and makes items of their rows (`columns`, `cells`,
//! `items`). `loader` takes those to the store in batches whose size `pace` chooses.

mod cells;
mod columns;
mod items;
mod kinds;
mod loader;
mod options;
mod pace;
mod reading;
mod summary;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;
use thumbup_backends::deployment::{
    Deployment, connect_redis, refuse_unfinished_adoption, refuse_unfinished_switch,
};
use thumbup_backends::settings::BackEnds;
use thumbup_store::{Adoption, Location, Manner, Mode, Setup, Store};
use thumbup_terminal as terminal;
use thumbup_tools::records::File;

use self::loader::Loader;
use self::options::Options;
use self::reading::Message;
use self::summary::Summary;

/// When a pipe has been silent for so long, what it has sent is committed.
const SILENCE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(
    after_help = "Give the back ends that `serve` has, or will get. A reaction that is there \
already stays as it is. Running it again applies only the rows that it has not taken before.

Examples:
  thumbup import --config thumbup.toml likes.csv
  thumbup import --type comment --declare --dry-run likes.csv.gz
  thumbup import --declare --rename-type Post=article votes.csv
  thumbup export --with-guest-keys | thumbup import --database mysql://thumbup@db/thumbup"
)]
pub struct Args {
    /// CSV or JSONL, plain or gzipped; none, or -, is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Say what would be added and refused, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Declare the types and kinds that are missing, with the default rules
    #[arg(long)]
    declare: bool,
    /// Also apply rows that an earlier import took; this brings back what users have unliked since
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    back_ends: BackEnds,
}

/// Exits with 1 if any row was refused.
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { files, dry_run, declare, again, options, back_ends } = args;
    let files = File::list(&files)?;
    let (deployment, _scratch) = open(&back_ends, dry_run).await?;
    let summary = Summary::new(&files, dry_run);
    let mut messages = reading::start(files, options, summary.bar());
    let mut loader = Loader::new(deployment, Manner { dry_run, again }, declare, summary).await?;

    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    // A first Ctrl-C waits for the batch, and for a database that is away. A second ends at once, which
    // is safe too.
    tokio::spawn(async {
        if tokio::signal::ctrl_c().await.is_ok() && tokio::signal::ctrl_c().await.is_ok() {
            std::process::exit(130);
        }
    });
    let mut was_interrupted = false;
    // The outer error is the database's, and the inner one a file's.
    let loaded = async {
        let read = loop {
            let message = tokio::select! {
                biased;
                _ = &mut interrupt => {
                    was_interrupted = true;
                    break Ok(());
                }
                message = tokio::time::timeout(SILENCE, messages.recv()) => message,
            };
            match message {
                Err(_) => loader.catch_up().await?,
                Ok(None) => break Ok(()),
                Ok(Some(Message::Begin(name))) => loader.summary.begin(name),
                Ok(Some(Message::Items(items))) => loader.take(items).await?,
                Ok(Some(Message::End)) => loader.end_file().await?,
                Ok(Some(Message::Failed(error))) => break Err(error),
            }
        };
        loader.finish().await.map(|()| read)
    };
    let loaded = loaded.await;
    loader.summary.close();
    let read = loaded.context("the import stopped, and goes on from there if you run it again")?;
    if read.is_ok() || loader.summary.has_added() {
        loader.summary.print();
    }
    read?;
    if was_interrupted {
        terminal::note("interrupted; run it again to go on from here");
        return Ok(terminal::exit_code(true));
    }
    Ok(ExitCode::from(u8::from(loader.summary.refused > 0)))
}

/// Makes the tables if there are none. A dry run looks at an empty database of its own instead.
async fn open(
    back_ends: &BackEnds,
    dry_run: bool,
) -> anyhow::Result<(Deployment, Option<TempDir>)> {
    let file = back_ends.database.strip_prefix("sqlite://");
    let is_new = file.is_some_and(|file| !Path::new(file).exists())
        || back_ends.open_store(false).await?.setup().await?.is_none();
    if is_new && dry_run {
        let mode = back_ends.mode()?;
        connect_redis(back_ends).await?;
        terminal::note("no host has started on this database, so it is taken to be empty");
        let folder = TempDir::new()?;
        return Ok((scratch(folder.path(), mode).await?, Some(folder)));
    }
    let deployment = match is_new {
        true => Deployment::start(back_ends, Adoption::None).await?,
        false => Deployment::existing(back_ends).await?,
    };
    let setup = &deployment.setup;
    refuse_unfinished_switch(setup)?;
    refuse_unfinished_adoption(setup)?;
    if is_new {
        terminal::note(format!("this is a new database, and records {}", setup.mode));
    }
    Ok((deployment, None))
}

async fn scratch(folder: &Path, mode: Mode) -> anyhow::Result<Deployment> {
    let url = format!("sqlite://{}", folder.join("empty.db").display());
    let store = Store::open(Location::url(&url), true, 1).await?;
    let quiet = tracing::subscriber::NoSubscriber::new();
    tracing::instrument::WithSubscriber::with_subscriber(store.migrate(), quiet).await?;
    let setup = store.create_setup(&Setup::generate(mode)?).await?;
    Ok(Deployment { store, setup, l2: None, journal: None })
}
