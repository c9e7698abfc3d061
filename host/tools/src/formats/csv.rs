//! The rows of a table, as programs and spreadsheets save it.

use std::cell::OnceCell;
use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{Context, anyhow, ensure};
use csv::ByteRecord;
use itertools::Itertools;
use thumbup_redis::Use;
use thumbup_terminal as terminal;

use super::batch::{Fault, Sink};
use super::fields::unescape;
use super::format::Format;
use super::header::{Columns, Dialect, HEAD_ROWS, Layout, filled, reader};
use super::input::NOT_TEXT;
use super::observer::Observer;
use super::query::{Query, TIME_NAMES};
use super::sender::BatchSender;
use super::skipped;

const MAX_ROW_BYTES: u64 = 1 << 20;
/// A last row of our own. An open quote swallows it, which the reader would not report.
const END: &[u8] = b"\n\0end\0\n";

#[derive(Debug, thiserror::Error)]
#[error("line {0} opens a quote that never ends")]
pub(super) struct OpenQuote(u64);

/// `whole` is `--field` as it was typed, which may be one name with commas in it.
pub(super) fn parse(
    (query, whole): (&Query<String>, Option<&str>),
    separator: Option<u8>,
    text: impl Read,
    out: &mut BatchSender,
) -> anyhow::Result<()> {
    let columns = OnceCell::new();
    let layout = |head: &[u8]| {
        let named = |key| Columns::new(key, separator).layout(head);
        let (layout, query) =
            match whole.filter(|_| query.keys.len() > 1).map(|it| (it, named(Some(it)))) {
                Some((whole, Ok(layout))) => {
                    (layout, Query { keys: vec![whole.into()], ..query.clone() })
                }
                _ => (named(query.keys.first().map(String::as_str))?, query.clone()),
            };
        let mut found = query.try_map(|name| column(&layout, name))?;
        found.decimal = query.decimal.or((layout.separator == b',').then_some('.'));
        let _ = columns.set(found);
        anyhow::Ok(layout)
    };
    let layout = |head: &[u8]| {
        let first = head.split(|&byte| byte == b'\n').find(|line| !line.trim_ascii().is_empty());
        layout(head).map_err(|error| match first.map(skipped::likely_format) {
            None | Some(Format::Csv | Format::Lines) => error,
            Some(other) => anyhow!("this is not csv; {}", skipped::advice(other)),
        })
    };
    each_row(text, (layout, Dialect::Csv), out, |_, _, row, out| {
        Ok(read(columns.get().expect("the header comes first"), row, out))
    })
}

/// An empty name stands for whichever column has the time.
fn column(layout: &Layout, name: &str) -> anyhow::Result<usize> {
    if !name.is_empty() {
        return layout.column(name);
    }
    let found = TIME_NAMES.iter().find_map(|name| layout.column(name).ok());
    found.context("name the time's column with --time-field")
}

/// Gives `read` each row of data, with the line that it starts on. Its outer error ends the reading.
pub(super) fn each_row<O: Observer>(
    text: impl Read,
    (layout, dialect): (impl FnOnce(&[u8]) -> anyhow::Result<Layout>, Dialect),
    out: &mut O,
    mut read: impl FnMut(&Layout, u64, &ByteRecord, &mut O) -> anyhow::Result<Result<(), Fault>>,
) -> anyhow::Result<()> {
    let (mut text, mut head) =
        (BufReader::new(UnixNewlines::new(text, dialect)).take(MAX_ROW_BYTES), Vec::new());
    for _ in 0..HEAD_ROWS {
        text.read_until(b'\n', &mut head)?;
    }
    let layout = match layout(&head) {
        Err(_) if head.trim_ascii().is_empty() && text.fill_buf()?.is_empty() => return Ok(()),
        layout => layout?,
    };

    let text = Cursor::new(head).chain(text.into_inner()).chain(END).take(MAX_ROW_BYTES);
    let (mut rows, mut row) = (reader(text, layout.separator, dialect), ByteRecord::new());
    let (above, mut has_warned) = (layout.header.as_ref().map_or(0, |header| header.1), false);
    for index in 0.. {
        ensure!(rows.read_byte_record(&mut row)?, "over 1 MiB of it is blank lines");
        if row.len() == 1 && row[0] == END[1..END.len() - 1] {
            break;
        }
        let breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
        // A row's own position is before the blank lines above it.
        let line = rows.position().line() - breaks;
        ensure!(rows.get_ref().limit() > 0, "line {line} is too long: over 1 MiB");
        ensure!(!row.as_slice().ends_with(END), OpenQuote(line));
        let line = line - 1;
        if breaks > 0 && !has_warned && holds_rows(&row, layout.separator) {
            has_warned = true;
            terminal::note(format!("a quote in line {line} takes in what look like further rows"));
        }
        if dialect == Dialect::Mysql && row.as_slice().contains(&b'\\') {
            row = row.iter().map(unescape).collect();
        }
        if index >= above && filled(&row) > 0 {
            let outcome = match is_data(&layout, &row) {
                Ok(true) => read(&layout, line, &row, out)?,
                other => other.map(drop),
            };
            match outcome {
                Ok(()) => out.note_readable(),
                Err(fault) => {
                    out.skip(line, &fault, &row.iter().collect_vec().join(&layout.separator));
                }
            }
        }
        rows.get_mut().set_limit(MAX_ROW_BYTES);
        // A live pipe may be silent from here on.
        let received = rows.get_ref().get_ref().get_ref().0.get_ref().1.get_ref().bytes;
        if rows.position().byte() == received {
            out.flush()?;
        }
    }
    Ok(())
}

fn is_data(layout: &Layout, row: &ByteRecord) -> Result<bool, Fault> {
    if row.as_slice().contains(&0) {
        return Err(NOT_TEXT.into());
    }
    if let Some((header, _)) = &layout.header {
        // Files that were joined repeat it.
        let cells = row.as_slice().strip_prefix("\u{feff}".as_bytes()).unwrap_or(row.as_slice());
        if cells.eq_ignore_ascii_case(header.as_slice()) {
            return Ok(false);
        }
        if row.iter().skip(header.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            return Err("has more cells than the header".into());
        }
        if row.len() == 1 && filled(header) > 1 {
            return Err("has only one cell".into());
        }
    }
    Ok(true)
}

fn read(query: &Query<usize>, row: &ByteRecord, out: &mut impl Sink) -> Result<(), Fault> {
    let get = |column: &usize| match row.get(*column).map(<[u8]>::trim_ascii) {
        None | Some(b"") if query.keys == [*column] => Err("has no key".into()),
        None | Some(b"") if query.weight == Some(*column) => Err("has no weight".into()),
        None => Err(format!("ends before column {}", column + 1).into()),
        Some(cell) => Ok(cell.into()),
    };
    query.ask(get, Use::Read, out)
}

/// Whether a cell's second line has as many cells as the row, as it has after a stray quote.
pub(super) fn holds_rows(row: &ByteRecord, separator: u8) -> bool {
    let mut seconds = row.iter().filter_map(|cell| cell.split(|&byte| byte == b'\n').nth(1));
    row.len() > 1 && seconds.any(|line| line.split(|&byte| byte == separator).count() == row.len())
}

/// Ends lines with `\n` alone, which is all that the reader counts.
struct UnixNewlines<R> {
    text: R,
    /// MySQL leaves a `\r` in a cell as it is.
    keeps_returns: bool,
    follows_return: bool,
    bytes: u64,
}

impl<R> UnixNewlines<R> {
    fn new(text: R, dialect: Dialect) -> Self {
        Self { text, keeps_returns: dialect == Dialect::Mysql, follows_return: false, bytes: 0 }
    }
}

impl<R: Read> Read for UnixNewlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let (read, mut kept) = (self.text.read(buffer)?, 0);
            for at in 0..read {
                let byte = buffer[at];
                let is_return = byte == b'\r' && !self.keeps_returns;
                buffer[kept] = if is_return { b'\n' } else { byte };
                kept += usize::from(byte != b'\n' || !self.follows_return);
                self.follows_return = is_return;
            }
            if kept > 0 || read == 0 {
                self.bytes += kept as u64;
                return Ok(kept);
            }
        }
    }
}
