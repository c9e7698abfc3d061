//! What the maintenance commands print.

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes a line of a report. A reader that has left, such as `head`, does not stop the work.
pub(crate) fn say(line: impl Display) {
    let _ = SCREEN.suspend(|| writeln!(std::io::stdout(), "{line}"));
}

/// `1 post`, `1,200 posts`
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Counts what has been looked at, on standard error if that is a terminal.
pub(crate) fn progress(what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{human_pos} {msg} so far").expect("a valid template");
    SCREEN.add(ProgressBar::no_length().with_style(style).with_message(what))
}

/// Counts findings of one kind, and prints the first few or all of them.
pub(crate) struct Findings {
    pub(crate) count: usize,
    shown: usize,
}

impl Findings {
    pub(crate) fn new(show_all: bool) -> Self {
        Self { count: 0, shown: if show_all { usize::MAX } else { 20 } }
    }

    pub(crate) fn silent() -> Self {
        Self { count: 0, shown: 0 }
    }

    pub(crate) fn add(&mut self, finding: impl Display) {
        if self.count < self.shown {
            say(finding);
        } else if self.count == self.shown && self.shown > 0 {
            say("... and more like these; --all lists them");
        }
        self.count += 1;
    }
}
