//! The command line.

mod config_file;
mod demo;
mod handover;
mod listen;
mod proxy;
mod serve;
mod signals;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use thumbup_admin::{adopt, check, export, import, sinks, switch, upgrade};
use thumbup_terminal as terminal;
use thumbup_tools::{replay, top};

use crate::logging::{self, LogFormat, LogLevel};

/// The exit status of a command that could not do its job.
pub(crate) const FAILED: u8 = 2;

/// A like service that survives a viral post.
#[derive(Parser)]
#[command(version, args_override_self = true)]
#[command(after_help = "A flag beats its THUMBUP_* variable, which beats the configuration file.

Examples:
  thumbup demo
  thumbup serve --config thumbup.toml
  thumbup proxy redis://cache
  thumbup top --format access /var/log/nginx/access.log")]
struct Cli {
    /// A TOML file whose keys are the flags' names
    #[arg(
        long,
        value_name = "FILE",
        global = true,
        help_heading = "Every command",
        env = "THUMBUP_CONFIG"
    )]
    config: Option<PathBuf>,
    /// The least severe messages to log
    #[arg(
        long,
        value_name = "LEVEL",
        global = true,
        help_heading = "Every command",
        ignore_case = true,
        default_value = "info"
    )]
    log: LogLevel,
    /// How the log is written, to standard error
    #[arg(
        long,
        value_name = "FORMAT",
        global = true,
        help_heading = "Every command",
        ignore_case = true,
        default_value = "text"
    )]
    log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run sample posts, reactions, traffic and the dashboard; keeps nothing
    Demo(demo::Args),
    /// Run the like service
    Serve(Box<serve::Args>),
    /// Compare Redis, rows and counts, beside live traffic; exit 1 on drift
    Check(check::Args),
    /// Drain the journal, then record the ack mode and Redis given here
    Switch(switch::Args),
    /// Migrate a database that an earlier release made, one way
    Upgrade(upgrade::Args),
    /// Add reactions from CSV or JSONL files, beside live traffic; exit 1 if rows are refused
    Import(Box<import::Args>),
    /// Write all types, posts and reactions as JSONL that import reads
    Export(export::Args),
    /// Show how far each sink of events is behind, or move one
    Sinks(sinks::Args),
    /// Take over a stopped Java ThumbUP deployment
    Adopt(adopt::Args),
    /// Stand in front of any Redis, and answer its hot reads from memory
    Proxy(Box<proxy::Args>),
    /// List the most frequent keys of a log
    Top(Box<top::Args>),
    /// Show the hot keys of a running Redis
    Watch(thumbup_tools::watch::Args),
    /// Show what each cache policy would save on a trace
    Replay(Box<replay::Args>),
    /// Print completions for a shell
    #[command(after_help = "Examples:
  thumbup completions bash > ~/.local/share/bash-completion/completions/thumbup
  thumbup completions fish > ~/.config/fish/completions/thumbup.fish
  thumbup completions zsh > ~/.zfunc/_thumbup    # or another folder in $fpath")]
    Completions { shell: clap_complete::Shell },
}

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    let (matches, warnings) = config_file::matches(Cli::command())?;
    let cli = Cli::from_arg_matches(&matches)?;
    logging::start(cli.log, cli.log_format);
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if matches!(cli.command, Command::Import(_)) {
        // It runs one statement at a time, and the C allocator keeps SQLite's peak for each thread.
        runtime.max_blocking_threads(1);
    }
    if let Command::Proxy(args) = &cli.command {
        runtime.worker_threads(args.threads());
    }
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(async {
        match cli.command {
            Command::Demo(args) => demo::run(args).await?,
            Command::Serve(args) => serve::run(*args).await?,
            Command::Check(args) => return check::run(args).await,
            Command::Switch(args) => switch::run(args).await?,
            Command::Upgrade(args) => upgrade::run(args).await?,
            Command::Import(args) => return import::run(*args).await,
            Command::Export(args) => export::run(args).await?,
            Command::Sinks(args) => sinks::run(args).await?,
            Command::Adopt(args) => return adopt::run(args).await,
            Command::Proxy(args) => proxy::run(*args, reread_proxy).await?,
            Command::Top(args) => return top::run(*args).await,
            Command::Watch(args) => watch::run(args).await?,
            Command::Replay(args) => return replay::run(*args).await,
            Command::Completions { shell } => print_completions(shell)?,
        }
        Ok(ExitCode::SUCCESS)
    });
    // A statement that is stuck must not keep the process alive.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    match (outcome, cli.log_format) {
        (Err(error), LogFormat::Json) => {
            tracing::error!("{error:#}");
            Ok(ExitCode::from(FAILED))
        }
        (outcome, _) => outcome,
    }
}

/// The flags and variables cannot have changed, but the file can.
fn reread_proxy() -> anyhow::Result<proxy::Args> {
    match Cli::from_arg_matches(&config_file::matches(Cli::command())?.0)?.command {
        Command::Proxy(args) => Ok(*args),
        _ => unreachable!("the command is the same"),
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "thumbup", &mut script);
    Ok(terminal::print(str::from_utf8(&script)?)?)
}
