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

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use tempfile::TempDir;
use thumbup_backends::deployment::{
    Deployment, connect_redis, refuse_unfinished_adoption, refuse_unfinished_switch,
};
use thumbup_backends::settings::BackEnds;
use thumbup_store::{Adoption, Location, Manner, Mode, Setup, Store};
use thumbup_terminal as terminal;
use thumbup_tools::records::File;

use self::items::Interpreter;
use self::loader::Loader;
use self::options::Options;
use self::reading::Message;
use self::summary::Summary;
use self::survey::Survey;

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
    #[arg(long, conflicts_with_all = ["declare", "again"])]
    withdraw: bool,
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
    let Args { files, dry_run, declare, exclusive, withdraw, again, options, back_ends } = args;
    let (files, interpreter) = (File::list(&files)?, Interpreter::new(options)?);
    let (deployment, _scratch) = open(&back_ends, dry_run).await?;
    let manner = Manner { dry_run, again, withdraw, undated_ms: interpreter.now_ms };
    // From here on, a user who is erased is left out.
    let importer = deployment.store.importer(&deployment.setup, manner).await?;
    let files: Vec<_> = files.into_iter().map(File::rereadable).collect::<Result<_, _>>()?;
    let summary = Summary::new(&files, dry_run, withdraw);
    let surveyed = Survey::of(&files, interpreter.clone(), withdraw, &summary.bar());
    summary.bar().finish_and_clear();
    let (mut survey, types) = (surveyed?, deployment.store.types().await?.into_iter());
    let types: HashMap<_, _> = types.map(|it| (it.name.clone(), it)).collect();
    let declarations =
        if declare { survey.declarations(&types, exclusive) } else { HashMap::new() };
    survey.ask_questions()?;

    summary.bar().reset();
    let known = loader::Types { stored: types, declarations, usage: survey.types };
    let mut loader = Loader::new(deployment, (importer, manner), known, summary).await?;
    let mut messages = reading::start(files, interpreter, loader.summary.bar());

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
    if was_interrupted {
        terminal::note("interrupted; run it again to go on from here");
        return Ok(terminal::exit_code(true));
    }
    Ok(ExitCode::from(u8::from(loader.summary.refused + loader.summary.totals.gone > 0)))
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
