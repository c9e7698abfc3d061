//! `thumbup import`
//!
//! The files are read twice, and each time their rows become items (`columns`, `cells`, `items`). `survey`
//! looks at them all, and stops the import if they could mean two things. Then one thread reads them again
//! (`reading`), and `loader` takes them to the store in batches whose size `pace` chooses.

mod cells;
mod columns;
mod items;
mod kinds;
mod loader;
mod options;
mod pace;
mod reading;
mod summary;
mod survey;
mod unused;
mod user_map;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use tempfile::TempDir;
use thumbup_backends::deployment::{
    Deployment, connect_redis, refuse_unfinished_adoption, refuse_unfinished_switch,
};
use thumbup_backends::settings::BackEnds;
use thumbup_store::{Adoption, Location, Manner, Mode, Setup, Store};
use thumbup_terminal as terminal;
use thumbup_tools::records::File;

use self::items::Interpreter;
use self::loader::{Loader, Types};
use self::options::Options;
use self::reading::Message;
use self::summary::Summary;
use self::survey::{Purpose, Survey};

#[derive(clap::Args)]
#[command(
    after_help = "Give the back ends that `serve` has, or will get. It writes nothing if the rows could mean \
two things, and names the flag that settles it. Running it again applies only the rows that it has not \
taken before.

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
    /// Declare the types and kinds that are missing
    #[arg(long)]
    declare: bool,
    /// Whether a user has only one kind on a target, for the types that --declare adds or extends
    #[arg(long, value_name = "BOOL", requires = "declare")]
    exclusive: Option<bool>,
    /// Take the rows' reactions back, except those that were made after the row's time
    #[arg(long)]
    withdraw: bool,
    /// The dump of the same table that was imported last. Only the difference is applied: what it alone
    /// has is withdrawn, and what it lacks is added
    #[arg(long, value_name = "FILE", conflicts_with = "withdraw")]
    previous: Option<PathBuf>,
    /// Also apply rows that an earlier import took; this brings back what users have unliked since
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    back_ends: BackEnds,
}

/// Exits with 1 if any row was refused, or was skipped and is not there.
pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { files, dry_run, declare, exclusive, withdraw, previous, again, options, back_ends } =
        args;
    let (files, interpreter) = (File::list(&files)?, Interpreter::new(options)?);
    let previous = previous.map(|path| File::list(&[path])).transpose()?;
    let (deployment, _scratch) = open(&back_ends, dry_run).await?;
    let (undated_ms, compares) = (interpreter.now_ms, previous.is_some());
    let manner = Manner { dry_run, again: again || compares, withdraw, undated_ms };
    // From here on, a user who is erased is left out.
    let importer = deployment.store.importer(&deployment.setup, manner).await?;
    let purpose = Purpose { needs_times: withdraw || compares, compares };
    let (files, mut survey) = surveyed(files, &interpreter, purpose)?;
    let stored = deployment.store.types().await?.into_iter();
    let stored: HashMap<_, _> = stored.map(|it| (it.name.clone(), it)).collect();
    let declarations = match declare && !withdraw {
        true => survey.declarations(&stored, exclusive),
        false => HashMap::new(),
    };
    survey.ask_questions()?;

    let (mut except, mut has_failed) = (HashSet::new(), false);
    if let Some(previous) = previous {
        if let Some(fault) = &survey.first_fault {
            bail!("{fault}; its reaction would seem withdrawn, so correct it or use --where");
        }
        let (previous, earlier) = surveyed(previous, &interpreter, purpose)?;
        earlier.ask_questions()?;
        let manner = Manner { withdraw: true, ..manner };
        let importer = deployment.store.importer(&deployment.setup, manner).await?;
        // A row without a kind was no vote, if either dump has kinds.
        for (name, usage) in &earlier.types {
            usage.kinds.iter().for_each(|it| survey.types.entry(name.clone()).or_default().add(it));
        }
        let types =
            Types { stored: stored.clone(), declarations: HashMap::new(), usage: earlier.types };
        let summary = Summary::new(&previous, dry_run, true);
        let loader = Loader::new(&deployment, (importer, manner), types, summary).await?;
        let rows = (interpreter.clone(), survey.digests.take().unwrap_or_default());
        let Some(failed) = load(loader, previous, rows).await? else { return Ok(interrupted()) };
        (except, has_failed) = (earlier.digests.unwrap_or_default(), failed);
    }
    let types = Types { stored, declarations, usage: survey.types };
    let summary = Summary::new(&files, dry_run, withdraw);
    let loader = Loader::new(&deployment, (importer, manner), types, summary).await?;
    let failed = load(loader, files, (interpreter, except)).await?;
    Ok(failed.map_or_else(interrupted, |failed| ExitCode::from(u8::from(failed || has_failed))))
}

fn surveyed(
    files: Vec<File>,
    interpreter: &Interpreter,
    purpose: Purpose,
) -> anyhow::Result<(Vec<File>, Survey)> {
    let files: Vec<_> = files.into_iter().map(File::rereadable).collect::<Result<_, _>>()?;
    let bar = summary::bar(&files).with_message("checking");
    let survey = Survey::of(&files, interpreter.clone(), purpose, &bar);
    bar.finish_and_clear();
    Ok((files, survey?))
}

fn interrupted() -> ExitCode {
    terminal::note("interrupted; run it again to go on from here");
    terminal::exit_code(true)
}

/// Returns whether any row has failed, or `None` after Ctrl-C.
async fn load(
    mut loader: Loader<'_>,
    files: Vec<File>,
    rows: (Interpreter, HashSet<u64>),
) -> anyhow::Result<Option<bool>> {
    let mut messages = reading::start(files, rows, loader.summary.bar());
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
                message = messages.recv() => message,
            };
            match message {
                None => break Ok(()),
                Some(Message::Begin(name)) => loader.summary.begin(name),
                Some(Message::Items(items)) => loader.take(items).await?,
                Some(Message::End) => loader.end_file().await?,
                Some(Message::Failed(error)) => break Err(error),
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
    Ok((!was_interrupted).then_some(loader.summary.refused + loader.summary.totals.gone > 0))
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
