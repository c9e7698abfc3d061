//! Text for a terminal. Nothing that a log or a server holds reaches one as a control code.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde::Serialize;

/// A key with all that is invisible or not UTF-8 escaped. Different keys give different texts.
pub fn escape(key: &[u8]) -> String {
    let mut text = String::new();
    for chunk in key.utf8_chunks() {
        for part in chunk.valid().split_inclusive(['"', '\'']) {
            let (words, quote) = part.split_at(part.trim_end_matches(['"', '\'']).len());
            text.extend(words.escape_debug().chain(quote.chars()));
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    if text.ends_with(' ') {
        text.replace_range(text.len() - 1.., "\\x20");
    }
    text
}

/// `1,234,567`
pub fn grouped(number: u64) -> String {
    HumanCount(number).to_string()
}

/// Prints a result. A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) -> io::Result<()> {
    print_more(text).map(drop)
}

/// The same for a command that would print for ever. Returns false once the reader has gone.
pub fn print_more(text: &str) -> io::Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(&(json(value)? + "\n"))
}

/// On one line.
pub fn json(value: &impl Serialize) -> io::Result<String> {
    let (json, mut text) = (serde_json::to_string(value)?, String::new());
    if json.bytes().all(|byte| byte < 0x7f) {
        return Ok(json);
    }
    for character in json.chars() {
        // JSON allows these as they are, and a terminal would obey them.
        if character.is_control() || is_bidi_control(character) {
            let _ = write!(text, "\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    Ok(text)
}

/// One line on standard error.
pub fn note(text: impl AsRef<str>) {
    let text = text.as_ref().replace(|c: char| c.is_control() || is_bidi_control(c), " ");
    let _ = writeln!(io::stderr(), "{text}");
}

fn is_bidi_control(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A bar of bytes read, on standard error if that is a terminal.
pub fn progress(total_bytes: Option<u64>) -> ProgressBar {
    match total_bytes {
        Some(bytes) => bar(Some(bytes), "{bar:30} {bytes} of {total_bytes}, {eta} left"),
        None => bar(None, "{spinner} {bytes} read; Ctrl-C shows the result so far"),
    }
}

pub fn bar(length: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style)
}

/// Leaves out the middle of a long label, since keys differ most often at their end.
pub fn shortened(label: &str, most: usize) -> String {
    let letters: Vec<char> = label.chars().collect();
    if letters.len() <= most {
        return label.into();
    }
    let (start, end) = (&letters[..most / 2], &letters[letters.len() - (most - 1) / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}

/// For a flag: `500ms`, `5s`, `2m`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let limits = Duration::from_millis(1)..=Duration::from_secs(366 * 86_400);
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration
        .filter(|it| limits.contains(it))
        .ok_or("give a time such as 500ms, 5s or 2m, up to a year")
}

pub fn percent(share: f64) -> String {
    if share < 0.0005 { "<0.1%".into() } else { format!("{:.1}%", 100.0 * share) }
}

/// A shell gives 130 for a command that Ctrl-C ended.
pub fn exit_code(was_interrupted: bool) -> ExitCode {
    ExitCode::from(if was_interrupted { 130 } else { 0 })
}
