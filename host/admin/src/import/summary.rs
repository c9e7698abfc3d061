//! What the user is told: progress and refused rows on standard error, and totals on standard output.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use itertools::Itertools;
use thumbup_store::Definition;
use thumbup_terminal::{self as terminal, grouped};
use thumbup_tools::records::{Fault, File};

use crate::report::{counted, say};

/// Refusals wait for their batch, so that they come in the order of their lines.
const MAX_WAITING: usize = 10_000;
/// Between lines of progress, where there is no terminal for a bar.
const LOG_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Totals {
    /// Added, or withdrawn.
    pub(super) reactions: u64,
    pub(super) posts: u64,
    pub(super) deleted_posts: u64,
    /// Bans and locks.
    pub(super) sanctions: u64,
    pub(super) present: u64,
    pub(super) replaced: u64,
    pub(super) outdated: u64,
    pub(super) earlier: u64,
    pub(super) gone: u64,
    pub(super) left_out: u64,
    pub(super) erased: u64,
    pub(super) timeless: u64,
}

pub(super) struct Summary {
    pub(super) totals: Totals,
    pub(super) refused: u64,
    dry_run: bool,
    withdraws: bool,
    /// Shows only its progress.
    is_quiet: bool,
    bar: ProgressBar,
    file: String,
    waiting: Vec<(u64, Fault)>,
    last_logged: Instant,
}

/// It counts the bytes read.
pub(super) fn bar(files: &[File]) -> ProgressBar {
    terminal::bar(Some(files.iter().map(File::bytes).sum()), "{bar:30} {msg}, {eta} left")
}

impl Summary {
    pub(super) fn new(files: &[File], dry_run: bool, withdraws: bool, is_quiet: bool) -> Self {
        let bar = bar(files);
        let (totals, file, waiting) = Default::default();
        Self {
            totals,
            refused: 0,
            dry_run,
            withdraws,
            is_quiet,
            bar,
            file,
            waiting,
            last_logged: Instant::now(),
        }
    }

    pub(super) fn bar(&self) -> ProgressBar {
        self.bar.clone()
    }

    pub(super) fn begin(&mut self, file: String) {
        self.file = file;
    }

    pub(super) fn note(&self, text: &str) {
        if !self.is_quiet {
            self.bar.suspend(|| terminal::note(format!("{}: {text}", self.file)));
        }
    }

    pub(super) fn note_declared(
        &self,
        name: &str,
        Definition { kinds, exclusive, .. }: &Definition,
    ) {
        let verb = if self.dry_run { "would declare" } else { "declared" };
        let rule = if *exclusive { ", of which a user has one" } else { "" };
        self.note(&format!("{verb} the type {name} with {}{rule}", kinds.join(", ")));
    }

    pub(super) fn refuse(&mut self, line: u64, fault: Fault) {
        self.refused += 1;
        self.waiting.extend((!self.is_quiet).then_some((line, fault)));
        if self.waiting.len() >= MAX_WAITING {
            self.show_refusals();
        }
    }

    /// After each batch.
    pub(super) fn show_progress(&mut self) {
        self.show_refusals();
        let rows = self.added() + self.others().iter().map(|(count, _)| count).sum::<u64>();
        self.bar.set_message(counted(rows, "row"));
        if self.bar.is_hidden() && self.last_logged.elapsed() >= LOG_PERIOD {
            self.last_logged = Instant::now();
            let share =
                self.bar.length().and_then(|all| (100 * self.bar.position()).checked_div(all));
            let share = share.map(|percent| format!(", {percent}%")).unwrap_or_default();
            tracing::info!("{} so far{share}", counted(rows, "row"));
        }
    }

    pub(super) fn close(&mut self) {
        self.show_refusals();
        self.bar.finish_and_clear();
    }

    fn added(&self) -> u64 {
        self.totals.reactions
            + self.totals.posts
            + self.totals.deleted_posts
            + self.totals.sanctions
    }

    pub(super) fn has_added(&self) -> bool {
        self.added() + self.totals.replaced > 0
    }

    /// What has become of the other rows.
    fn others(&self) -> [(u64, &'static str); 8] {
        let totals = &self.totals;
        [
            (totals.replaced, "changed from an earlier kind"),
            (totals.present, if self.withdraws { "not there" } else { "there already" }),
            (totals.outdated, "passed over for a later reaction"),
            (totals.earlier, "imported before"),
            (totals.gone, "imported before and no longer there"),
            (totals.left_out, "left out as deleted or not wanted"),
            (totals.erased, "left out since their user has just been erased"),
            (self.refused, "refused"),
        ]
    }

    pub(super) fn print(&self) {
        let Totals { reactions, posts, deleted_posts, sanctions, gone, timeless, .. } = self.totals;
        let more = [(posts, "post"), (deleted_posts, "deleted post")];
        let more = more.into_iter().filter(|(count, _)| *count > 0);
        let added = [(reactions, "reaction")].into_iter().chain(more);
        let verb = match (self.dry_run, self.withdraws) {
            (false, false) => "Added",
            (false, true) => "Withdrew",
            (true, false) => "Would add",
            (true, true) => "Would withdraw",
        };
        let mut text =
            format!("{verb} {}", added.map(|(count, noun)| counted(count, noun)).join(", "));
        if sanctions > 0 {
            text += &format!(
                ", {} {}",
                grouped(sanctions),
                if sanctions == 1 { "ban or lock" } else { "bans and locks" }
            );
        }
        for (count, what) in self.others().into_iter().filter(|(count, _)| *count > 0) {
            text += &format!("; {} {what}", grouped(count));
        }
        say(text + ".");
        if gone > 0 {
            terminal::note(format!(
                "skipped {} whose reaction has been taken back or deleted since its import; --again \
                 brings such reactions back",
                counted(gone, "row")
            ));
        }
        if timeless > 0 {
            let rows = counted(timeless, "row");
            terminal::note(format!(
                "{rows} had no time; such rows get --default-time, or else now"
            ));
        }
    }

    fn show_refusals(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        self.waiting.sort_by_key(|&(line, _)| line);
        self.bar.suspend(|| {
            for (line, fault) in self.waiting.drain(..) {
                terminal::note(format!("{}: line {line} {fault}", self.file));
            }
        });
    }
}
