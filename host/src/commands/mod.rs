//! The command line.

mod adopt;
mod api_key;
mod check;
mod config_file;
mod demo;
mod replay;
mod serve;
mod signals;
mod switch;
mod top;
mod traffic;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// A like service that survives a viral post.
#[derive(Parser)]
#[command(version, args_override_self = true)]
#[command(after_help = "A flag beats its THUMBUP_* variable, which beats the configuration file.")]
struct Cli {
    /// A TOML file whose keys are the flags' names
    #[arg(long, value_name = "FILE", global = true, env = "THUMBUP_CONFIG")]
    config: Option<PathBuf>,
    /// The least severe messages to log: error, warn or info
    #[arg(long, value_name = "LEVEL", global = true, env = "THUMBUP_LOG", default_value = "info")]
    log: tracing::Level,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run sample posts, traffic and the dashboard; keeps nothing
    Demo(demo::Args),
    /// Run the like service
    Serve(Box<serve::Args>),
    /// Compare Redis, rows and counts, beside live traffic; exit 1 on drift
    Check(check::Args),
    /// Drain the journal, then record the ack mode and Redis given here
    Switch(switch::Args),
    /// Take over a stopped Java ThumbUP deployment
    Adopt(adopt::Args),
    /// List the most frequent keys of a log
    Top(top::Args),
    /// Show the hot keys of a running Redis
    Watch(watch::Args),
    /// Show what each cache policy would save on a trace
    Replay(replay::Args),
}

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    let cli = Cli::from_arg_matches(&config_file::matches(Cli::command())?)?;
    tracing_subscriber::fmt()
        .with_max_level(cli.log)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        match cli.command {
            Command::Demo(args) => demo::run(args).await?,
            Command::Serve(args) => serve::run(*args).await?,
            Command::Check(args) => return check::run(args).await,
            Command::Switch(args) => switch::run(args).await?,
            Command::Adopt(args) => return adopt::run(args).await,
            Command::Top(args) => return top::run(args).await,
            Command::Watch(args) => watch::run(args).await?,
            Command::Replay(args) => return replay::run(args).await,
        }
        Ok(ExitCode::SUCCESS)
    });
    // A statement that is stuck must not keep the process alive.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}

/// A shell gives 130 for a command that Ctrl-C ended.
fn exit_code(was_interrupted: bool) -> ExitCode {
    ExitCode::from(if was_interrupted { 130 } else { 0 })
}
