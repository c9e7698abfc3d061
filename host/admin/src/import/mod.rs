//! `thumbup import`
//!
//! The files are read twice, and each time their rows become items (`columns`, `cells`, `interpreter`).
//! `survey` looks at them all, and stops the import if they could mean two things. Then one thread reads them
//! again (`reading`), and `loader` takes them to the store in batches whose size `pace` chooses. After an
//! earlier import, a dry run comes in between.

mod cells;
mod columns;
mod interpreter;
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
mod words;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use tempfile::TempDir;
use thumbup_backends::deployment::{
    Deployment, connect_redis, refuse_unfinished_adoption, refuse_unfinished_switch,
};
use thumbup_backends::settings::BackEnds;
use thumbup_store::{Adoption, Importer, Location, Manner, Mode, Setup, Store};
use thumbup_terminal as terminal;
use thumbup_tools::records::File;

use self::interpreter::Interpreter;
use self::loader::{Loader, Types};
use self::options::Options;
use self::reading::Message;
use self::summary::{Summary, Totals};
use self::survey::{Purpose, Survey};
use crate::report::counted;

const DETAILS: &str = "\
If no host has started on the database, the import makes its tables, and records the ack mode and
Redis given here. Beside hosts it works in batches of about 100 ms, and rests as long after each.
With no host, other programs may find a SQLite database locked for 10 s at a time.

Rows are recognised in runs of up to 256, by their targets, kinds and users, in a file of any name
or format. Rows may be added at the start or the end, and refused rows may be corrected. Taken rows
that are edited or sorted anew are not recognised, and those that are missing from the database may
have been taken back. So it stops if most unrecognised rows are there already, and asks for
--previous or --again. Always import a new dump of the same table with --previous. The record is
the table thumbup_import; empty it when you will not run those files again.

In a table, NULL and \\N are no value, and spaces around a cell do not count. A row may have 1 MiB
in a table, and 4 MiB in JSONL. A time before 1970, or over a day ahead, is refused. Memory does
not grow with the files, except that --user-map is held whole, --previous takes up to 50 bytes for
each row, and a dry run keeps each new post's id.

Exit status:
  0    Every row was taken
  1    Some rows were refused, or were imported before and are gone
  2    It stopped; run it again with what the message asks for
  130  Ctrl-C; run it again to go on";

const HELP: &str = "Give the back ends that `serve` has, or will get. It writes nothing if the rows could mean \
two things, and names the flag that settles it. Running it again applies only the rows that it has not \
taken before.

Examples:
  thumbup import --config thumbup.toml likes.csv
  thumbup import --type comment --declare --dry-run likes.csv.gz
  thumbup import --declare --rename-type Post=article votes.csv
  thumbup export --with-guest-keys | thumbup import --database mysql://thumbup@db/thumbup";

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{DETAILS}\n\n{HELP}"))]
pub struct Args {
    /// CSV or JSONL, plain or gzipped; none, or -, is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Say what would be added and refused, and change nothing
    ///
    /// It does not see what a constraint or trigger of yours would refuse, and may count a reaction twice
    /// that is twice in the files.
    #[arg(long)]
    dry_run: bool,
    /// Declare the types and kinds that are missing
    ///
    /// They get the default rules: anyone may read the counts, and a user may give several kinds. A new
    /// type with just a vote up and a vote down is exclusive. For other rules, declare the type first.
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

/// Takes files to the store. With `--previous`, one pass withdraws and a second adds.
struct Pass {
    files: Arc<[File]>,
    /// Digests of the reactions to pass over, since the other dump has them too.
    except: HashSet<u64>,
    importer: Importer,
    manner: Manner,
    types: Types,
    is_quiet: bool,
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

    let (mut passes, mut except) = (Vec::new(), HashSet::new());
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
        let kept = survey.digests.take().unwrap_or_default();
        passes.push(Pass {
            files: previous,
            except: kept,
            importer,
            manner,
            types,
            is_quiet: false,
        });
        except = earlier.digests.unwrap_or_default();
    }
    let types = Types { stored, declarations, usage: survey.types };
    if !manner.again && !withdraw && deployment.store.has_import_record().await? {
        let (files, types, manner) =
            (files.clone(), types.clone(), Manner { dry_run: true, ..manner });
        let importer = deployment.store.importer(&deployment.setup, manner).await?;
        let rehearsal =
            Pass { files, except: HashSet::new(), importer, manner, types, is_quiet: true };
        let Some(summary) = load(&deployment, interpreter.clone(), rehearsal).await? else {
            return Ok(interrupted());
        };
        refuse_another_dump(&summary.totals)?;
    }
    passes.push(Pass { files, except, importer, manner, types, is_quiet: false });

    let mut has_failed = false;
    for pass in passes {
        let Some(summary) = load(&deployment, interpreter.clone(), pass).await? else {
            return Ok(interrupted());
        };
        has_failed |= summary.refused + summary.totals.gone > 0;
    }
    Ok(ExitCode::from(u8::from(has_failed)))
}

fn interrupted() -> ExitCode {
    terminal::note("interrupted; run it again to go on from here");
    terminal::exit_code(true)
}

/// The record has no digest of single rows, since that would confirm a guess at an erased user's like. So a
/// dump that is sorted anew or edited shows only by the rows that are there without a record.
fn refuse_another_dump(foreseen: &Totals) -> anyhow::Result<()> {
    let missing = foreseen.reactions + foreseen.replaced;
    ensure!(
        missing == 0 || foreseen.present <= missing,
        "this looks like another dump of rows that were imported before: {} are there already, so users \
         may have taken back the {} that it would add. Name the earlier dump in --previous, or add them \
         with --again",
        counted(foreseen.present, "row"),
        counted(missing, "reaction"),
    );
    Ok(())
}

fn surveyed(
    files: Vec<File>,
    interpreter: &Interpreter,
    purpose: Purpose,
) -> anyhow::Result<(Arc<[File]>, Survey)> {
    let files: Arc<[_]> = files.into_iter().map(File::rereadable).collect::<Result<_, _>>()?;
    let bar = summary::bar(&files).with_message("checking");
    let survey = Survey::of(&files, interpreter.clone(), purpose, &bar);
    bar.finish_and_clear();
    Ok((files, survey?))
}

/// Returns `None` after Ctrl-C.
async fn load(
    deployment: &Deployment,
    interpreter: Interpreter,
    Pass { files, except, importer, manner, types, is_quiet }: Pass,
) -> anyhow::Result<Option<Summary>> {
    let summary = Summary::new(&files, manner.dry_run, manner.withdraw, is_quiet);
    let mut loader = Loader::new(deployment, importer, manner, types, summary).await?;
    let mut messages = reading::start(files, interpreter, except, loader.summary.bar());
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
    if !is_quiet && (read.is_ok() || loader.summary.has_added()) {
        loader.summary.print();
    }
    read?;
    Ok((!was_interrupted).then_some(loader.summary))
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
