//! Lines that could not be read, and what to tell the user about them.

use anyhow::bail;
use clap::ValueEnum;
use thumbup_terminal::{self as terminal, escape, grouped};

use super::format::Format;
use super::{access, monitor};

const SHOWN_LINES: usize = 5;
const SHOWN_BYTES: usize = 80;

#[derive(Default)]
pub(super) struct Skipped {
    /// The one being read.
    pub(super) file: String,
    pub(super) readable: u64,
    /// Those of the readable ones that were not wanted.
    pub(super) left_out: u64,
    pub(super) count: u64,
    shown: Vec<Shown>,
    likely: Option<Format>,
}

struct Shown {
    fault: String,
    excerpt: String,
    /// Whether it is known to hold no value of a Redis command.
    is_safe: bool,
}

impl Skipped {
    pub(super) fn note_first_line(&mut self, line: &[u8]) {
        self.likely = Some(likely_format(line));
    }

    pub(super) fn add(&mut self, number: u64, fault: &str, line: &[u8]) {
        self.count += 1;
        if self.shown.len() < SHOWN_LINES {
            let head = monitor::without_arguments(line);
            let line = head.unwrap_or(line);
            let more = if line.len() > SHOWN_BYTES { "…" } else { "" };
            self.shown.push(Shown {
                fault: format!("{}: line {number} {fault}", self.file),
                excerpt: escape(&line[..line.len().min(SHOWN_BYTES)]).replace("\\\\", "\\") + more,
                is_safe: head.is_some(),
            });
        }
    }

    /// Fails if the only lines that might have counted could not be read.
    pub(super) fn report(&self, format: Format) -> anyhow::Result<u64> {
        let other = self.likely.filter(|&likely| likely != format);
        if self.count > 0 && self.readable == 0 {
            let advice = other.map(|other| format!("; {}", advice(other))).unwrap_or_default();
            bail!("no line can be read as {} ({}){advice}", name(format), self.shown[0].fault);
        }
        if self.count > 0 && self.readable <= self.left_out {
            bail!("no line that is wanted can be read ({})", self.shown[0].fault);
        }
        if self.count > 0 {
            let lines = if self.count == 1 { "line" } else { "lines" };
            terminal::note(format!("skipped {} {lines} that cannot be read", grouped(self.count)));
        }
        for Shown { fault, excerpt, is_safe } in &self.shown {
            let is_hidden = excerpt.is_empty() || (format == Format::Monitor && !is_safe);
            terminal::note(if is_hidden { fault.clone() } else { format!("{fault}: {excerpt}") });
        }
        // Keys may well have commas in them.
        if let (Format::Lines, Some(other)) = (format, other.filter(|&other| other != Format::Csv))
        {
            terminal::note(format!("each whole line was counted as a key; {}", advice(other)));
        }
        Ok(self.count)
    }
}

pub(super) fn likely_format(line: &[u8]) -> Format {
    match line.trim_ascii() {
        line if line == b"OK" || monitor::without_arguments(line).is_some() => Format::Monitor,
        [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(b"\"") => Format::Jsonl,
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [] | [b'{', ..]) => Format::Jsonl,
        line if access::is_entry(line) => Format::Access,
        line if line.iter().any(|byte| b",;\t".contains(byte)) => Format::Csv,
        _ => Format::Lines,
    }
}

pub(super) fn advice(likely: Format) -> String {
    let field = if matches!(likely, Format::Csv | Format::Jsonl) { " --field NAME" } else { "" };
    format!("it looks like --format {}{field}", name(likely))
}

fn name(format: Format) -> String {
    format.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
