//! A live view.

use console::Term;

use crate::output::shortened;

/// Lines of the terminal that are drawn over and over.
pub struct Screen {
    term: Term,
    lines: usize,
}

impl Screen {
    /// `None` unless standard output is a terminal.
    pub fn open() -> Option<Self> {
        Some(Self { term: Term::buffered_stdout(), lines: 0 }).filter(|it| it.term.is_term())
    }

    /// Leaves room for a row's figures beside it.
    pub fn label(label: &str) -> String {
        shortened(label, usize::from(Term::stdout().size().1 * 2 / 5).clamp(16, 60))
    }

    /// Replaces the last text. It is cut to fit, since a line that wrapped or scrolled out could not
    /// be cleared.
    pub fn show(&mut self, text: &str) {
        let (height, width) = self.term.size();
        if self.lines > 0 {
            let _ = self.term.clear_last_lines(std::mem::take(&mut self.lines));
        }
        for line in text.lines().take(height.saturating_sub(1).into()) {
            let _ = self.term.write_line(&console::truncate_str(line, width.into(), "…"));
            self.lines += 1;
        }
        let _ = self.term.flush();
    }
}
