//! Tables, as programs and spreadsheets save them. The names that the user gave tell which row is the
//! header, and with it the separator.

use std::io::Read;

use anyhow::{Context, anyhow, bail, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder};
use itertools::Itertools;

use super::batch::{Batcher, Fault, Sink};
use super::fields::{self, is_alike};
use super::{Format, input, skipped};

/// Of two that fit equally well the later wins: commas turn up in cells most often.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// The header must be among so many rows and bytes.
const HEAD: (usize, usize) = (100, 256 * 1024);
const MAX_ROW_BYTES: u64 = 1 << 20;
/// A last row of our own. An open quote swallows it, which the reader would not report.
const END: &[u8] = b"\n\0end\0\n";

pub(super) struct Columns {
    key: Option<String>,
    weight: Option<String>,
}

struct Layout {
    separator: u8,
    /// Its cells, and how many rows end with it.
    header: Option<(ByteRecord, usize)>,
    key: usize,
    weight: Option<usize>,
}

impl Columns {
    pub(super) fn new(key: Option<&str>, weight: Option<&str>) -> Self {
        Self { key: key.map(Into::into), weight: weight.map(Into::into) }
    }

    pub(super) fn parse(&self, text: impl Read, out: &mut Batcher) -> anyhow::Result<()> {
        let (head, text) = input::peek(text, HEAD.1)?;
        let mut lines = head.split(|byte| b"\r\n".contains(byte));
        let Some(first) = lines.find(|line| !line.trim_ascii().is_empty()) else { return Ok(()) };
        let layout = self.layout(&head).map_err(|error| match skipped::likely_format(first) {
            Format::Csv | Format::Lines => error,
            other => anyhow!("this is not csv; {}", skipped::advice(other)),
        })?;

        let mut rows = reader(Unix::new(text).chain(END).take(MAX_ROW_BYTES), layout.separator);
        let (mut row, above) = (ByteRecord::new(), layout.header.as_ref().map_or(0, |h| h.1));
        for index in 0.. {
            ensure!(rows.read_byte_record(&mut row)?, "over 1 MiB of it is blank lines");
            if row.len() == 1 && row[0] == END[1..END.len() - 1] {
                break;
            }
            // A row's own position is before the blank lines above it.
            let line = || {
                let breaks = row.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
                let is_whole = rows.get_ref().limit() > 0 && !row.as_slice().ends_with(END);
                rows.position().line() - breaks - u64::from(is_whole)
            };
            ensure!(rows.get_ref().limit() > 0, "line {} is too long: over 1 MiB", line());
            ensure!(
                !row.as_slice().ends_with(END),
                "line {} opens a quote that never ends",
                line()
            );
            if index >= above && !row.iter().all(|cell| cell.trim_ascii().is_empty()) {
                match layout.read(&row, out) {
                    Ok(()) => out.note_readable(),
                    Err(fault) => {
                        let cells = row.iter().collect_vec().join(&layout.separator);
                        out.skip(line(), &fault, &cells);
                    }
                }
            }
            rows.get_mut().set_limit(MAX_ROW_BYTES);
        }
        Ok(())
    }

    fn layout(&self, head: &[u8]) -> anyhow::Result<Layout> {
        let tables = SEPARATORS.map(|separator| {
            let rows = reader(Unix::new(head), separator).into_byte_records().map_while(Result::ok);
            (separator, rows.take(HEAD.0).collect_vec())
        });
        let rows = || {
            tables.iter().flat_map(|(separator, rows)| {
                rows.iter().enumerate().rev().map(move |(index, row)| (*separator, index, row))
            })
        };
        // A title may be a column's name too, but has fewer cells than the header.
        let header = |name: &str| {
            let named = rows().filter(|(_, _, row)| !matches(row, name).is_empty());
            named.max_by_key(|&(_, index, row)| (filled(row), std::cmp::Reverse(index)))
        };
        let names = || {
            let widest =
                rows().max_by_key(|&(_, index, row)| (filled(row), std::cmp::Reverse(index)));
            widest.map(|(_, _, row)| cells(row)).unwrap_or_default()
        };
        let key = self.key.as_deref();
        let key =
            key.with_context(|| format!("name the key's column with --field: {}", names()))?;

        if let Ok(number @ 1..) = key.parse::<usize>() {
            let fits = |row: &&ByteRecord| row.len() >= number.max(2);
            let best = tables.iter().max_by_key(|(_, rows)| rows.iter().filter(fits).count());
            let weight = self.weight.as_ref().map(|weight| {
                let number = weight.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
                number.context("with a number for --field, --weight is a number too")
            });
            let (separator, weight) = (best.map_or(b',', |best| best.0), weight.transpose()?);
            return Ok(Layout { separator, header: None, key: number - 1, weight });
        }
        let (separator, index, header) =
            header(key).with_context(|| format!("there is no column {key:?}, but {}", names()))?;
        let column = |name: &str| match matches(header, name)[..] {
            [column] => Ok(column),
            [] => bail!("there is no column {name:?}, but {}", cells(header)),
            _ => bail!("several columns could be {name:?}: {}", cells(header)),
        };
        Ok(Layout {
            separator,
            header: Some((header.clone(), index + 1)),
            key: column(key)?,
            weight: self.weight.as_deref().map(column).transpose()?,
        })
    }
}

impl Layout {
    fn read(&self, row: &ByteRecord, out: &mut impl Sink) -> Result<(), Fault> {
        if let Some((header, _)) = &self.header {
            // Files that were joined repeat it.
            if row == header {
                return Ok(());
            }
            if row.iter().skip(header.len()).any(|cell| !cell.trim_ascii().is_empty()) {
                return Err("has more cells than the header".into());
            }
            if row.len() == 1 && filled(header) > 1 {
                return Err("has only one cell".into());
            }
        }
        let cell = |column| row.get(column).map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty());
        let weight = match self.weight {
            Some(column) => fields::weight(cell(column).ok_or("has no weight")?)?,
            None => 1,
        };
        out.add(cell(self.key).ok_or("has no key")?, weight, false)
    }
}

/// Ends lines with `\n` alone, which is all that the reader counts.
struct Unix<R> {
    text: R,
    follows_return: bool,
}

impl<R> Unix<R> {
    fn new(text: R) -> Self {
        Self { text, follows_return: false }
    }
}

impl<R: Read> Read for Unix<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let (read, mut kept) = (self.text.read(buffer)?, 0);
            for at in 0..read {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(byte != b'\n' || !self.follows_return);
                self.follows_return = byte == b'\r';
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}

fn reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// The columns of exactly this name, or else those of a like one.
fn matches(row: &ByteRecord, name: &str) -> Vec<usize> {
    let exact = row.iter().positions(|cell| cell.trim_ascii() == name.as_bytes()).collect_vec();
    // `user,id` is two names that the wrong separator left together.
    let is_one_name = |cell: &[u8]| !cell.iter().any(|byte| SEPARATORS.contains(byte));
    let alike = |cell| is_one_name(cell) && is_alike(&String::from_utf8_lossy(cell), name);
    if exact.is_empty() { row.iter().positions(alike).collect() } else { exact }
}

fn filled(row: &ByteRecord) -> usize {
    row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

fn cells(row: &ByteRecord) -> String {
    let names = row.iter().map(|cell| String::from_utf8_lossy(cell.trim_ascii()));
    names.filter(|name| !name.is_empty()).take(30).map(|name| format!("{name:.40}")).join(", ")
}
