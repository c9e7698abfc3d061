//! Files or standard input, read in one of the formats.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use parking_lot::Mutex;
use thumbup_terminal::{self as terminal, grouped};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior};

use super::batch::Batch;
use super::input::Input;
use super::observer::Observer;
use super::options::{Needs, Options};
use super::parser::Parser;
use super::sender::BatchSender;
use super::skipped::Skipped;

/// After Ctrl-C, how long the program that writes to the pipe has to end too.
const GRACE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Source {
    /// Plain, gzip or zstd; none, or -, is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) options: Options,
}

pub(crate) enum Step<'a> {
    Events(&'a Batch),
    /// Another period has passed. So many lines have been skipped in all.
    Tick {
        skipped: u64,
    },
}

/// How the reading ended.
pub(crate) struct Outcome {
    pub(crate) skipped: u64,
    was_interrupted: bool,
    /// Why some files were not read to their end.
    pub(crate) damage: Vec<String>,
}

impl Outcome {
    /// For after the result has been printed, so that a warning is the last thing on the screen.
    pub(crate) fn exit_code(self) -> anyhow::Result<ExitCode> {
        if self.damage.is_empty() {
            return Ok(terminal::exit_code(self.was_interrupted));
        }
        self.damage.iter().for_each(terminal::note);
        bail!(
            "the result is incomplete: it has only what came before that damage, and the other files"
        )
    }
}

impl Source {
    /// Gives every event to `take`, until the input ends or the user interrupts, and a tick after each
    /// `period`. Then it tells the user what could not be read.
    pub(crate) async fn read(
        &self,
        needs: &Needs,
        period: Option<Duration>,
        mut take: impl FnMut(Step) -> anyhow::Result<()>,
    ) -> anyhow::Result<Outcome> {
        let (parser, inputs) = (Parser::new(&self.options, needs)?, Input::list(&self.files)?);
        let progress = match period {
            Some(_) => ProgressBar::hidden(),
            None => terminal::progress(Input::total_bytes(&inputs)),
        };
        let skipped = Arc::new(Mutex::new(Skipped::default()));
        let (sender, mut batches) = mpsc::channel(4);
        let (mut out, spares) = BatchSender::new(sender, skipped.clone());
        let bar = progress.clone();
        let parsing = std::thread::spawn(move || read_all(&inputs, &parser, &bar, &mut out));

        let mut ticks = period.map(|it| tokio::time::interval_at(Instant::now() + it, it));
        ticks.iter_mut().for_each(|it| it.set_missed_tick_behavior(MissedTickBehavior::Delay));
        let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
        let mut grace = std::pin::pin!(tokio::time::sleep(GRACE));
        let mut was_interrupted = false;
        let damage = loop {
            let taken = tokio::select! {
                biased;
                _ = &mut interrupt, if !was_interrupted => {
                    was_interrupted = true;
                    grace.set(tokio::time::sleep(GRACE));
                    continue;
                }
                () = &mut grace, if was_interrupted => break Ok(Vec::new()),
                Some(_) = async { Some(ticks.as_mut()?.tick().await) } => {
                    let skipped = skipped.lock().count;
                    take(Step::Tick { skipped })
                }
                batch = batches.recv() => match batch {
                    Some(batch) => take(Step::Events(&batch)).map(|()| _ = spares.send(batch)),
                    // What was cut off in the middle is no fault of the input.
                    None if was_interrupted => break Ok(Vec::new()),
                    None => break Ok(parsing.join().expect("the parser does not panic")),
                },
            };
            if let Err(error) = taken {
                break Err(error);
            }
        };
        progress.finish_and_clear();
        let (mut damage, skipped) = (damage?, skipped.lock());
        if skipped.readable == 0 && !damage.is_empty() {
            return Err(damage.remove(0));
        }
        if was_interrupted {
            terminal::note("interrupted: this covers what was read so far");
        }
        if skipped.left_out > 0 {
            let [left_out, all] = [skipped.left_out, skipped.readable].map(grouped);
            terminal::note(format!("lines read: {all}; left out {left_out} that are not wanted"));
        }
        if skipped.left_out >= skipped.readable.max(1) && self.options.has_span() {
            terminal::note("times without a zone were taken to be in UTC, or in --time-zone");
        }
        let damage = damage.iter().map(|error| format!("{error:#}")).collect();
        Ok(Outcome { skipped: skipped.report(self.options.format)?, was_interrupted, damage })
    }
}

/// A file that fails does not stop the others. Returns the failures.
fn read_all(
    inputs: &[Input],
    parser: &Parser,
    progress: &ProgressBar,
    out: &mut BatchSender,
) -> Vec<anyhow::Error> {
    let mut failures = Vec::new();
    for input in inputs {
        out.begin(input.name());
        let read = input.open(progress).and_then(|text| parser.parse(text, out));
        failures.extend(read.with_context(|| input.name()).err());
        if out.flush().is_err() {
            break;
        }
    }
    failures
}
