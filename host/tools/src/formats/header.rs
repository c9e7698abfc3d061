//! Finds a table's separator and header. The names that the user gave tell which row that is.

use std::io::Read;

use anyhow::{Context, bail, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};
use itertools::Itertools;
use thumbup_terminal as terminal;

use super::fields::is_alike;

/// Of two that fit a header equally well the later wins: commas turn up in cells most often.
pub const SEPARATORS: &[u8] = b",|;\t";
/// The header must be among so many lines.
pub(super) const HEAD_ROWS: usize = 100;

pub(super) struct Columns {
    key: Option<String>,
    separators: Vec<u8>,
}

pub(super) struct Layout {
    pub(super) separator: u8,
    /// Its cells, and how many rows end with it.
    pub(super) header: Option<(ByteRecord, usize)>,
}

impl Layout {
    /// By its name, or without a header by its number.
    pub(super) fn column(&self, name: &str) -> anyhow::Result<usize> {
        let Some((header, _)) = &self.header else {
            let number = name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            return number.context("with a number for --field, every other field is a number too");
        };
        match matches(header, name)[..] {
            [column] => Ok(column),
            [] => bail!("there is no column {name:?}, but {}", cells(header)),
            _ => bail!("several columns could be {name:?}: {}", cells(header)),
        }
    }
}

/// The first rows, as one separator splits them.
struct Table {
    separator: u8,
    rows: Vec<ByteRecord>,
    /// The usual number of cells, among rows that have several.
    width: usize,
}

impl Columns {
    pub(super) fn new(key: Option<&str>, separator: Option<u8>) -> Self {
        Self::among(key, separator.as_ref().map_or(SEPARATORS, std::slice::from_ref))
    }

    pub(super) fn among(key: Option<&str>, separators: &[u8]) -> Self {
        Self { key: key.map(Into::into), separators: separators.into() }
    }

    pub(super) fn layout(&self, head: &[u8]) -> anyhow::Result<Layout> {
        let tables = self.tables(head);
        let names = || likely_names(&tables);
        let key = self.key.as_deref();
        let key =
            key.with_context(|| format!("name the key's column with --field: {}", names()))?;

        let headers = tables.iter().filter_map(|table| Some((table, table.header(key)?)));
        let found = headers.max_by_key(|(table, index)| table.rows[*index].len());
        // In a table without a header, a number may well be a value too.
        let number = key.parse::<usize>().ok().filter(|&number| number > 0);
        let is_column = |number| tables.iter().any(|table| number <= table.width);
        if let Some(number) = number.filter(|&number| found.is_none() || is_column(number)) {
            return self.without_header(&tables, number);
        }
        let (table, index) =
            found.with_context(|| format!("there is no column {key:?}, but {}", names()))?;
        let (header, below) = (&table.rows[index], &table.rows[index + 1..]);
        // In `# a b`, the first cell marks a comment and names no column.
        let is_comment =
            header.get(0) == Some(b"#") && below.iter().all(|row| row.len() < header.len());
        let header: ByteRecord = header.iter().skip(is_comment.into()).collect();
        let layout =
            Layout { separator: table.separator, header: Some((header.clone(), index + 1)) };
        let column = layout.column(key)? + usize::from(is_comment);
        let is_rival = |row| filled(row) > 1 && matches(row, key).iter().any(|&it| it != column);
        if table.rows.iter().any(is_rival) {
            terminal::note(format!("several rows have {key:?}; the header is: {}", cells(&header)));
        }
        Ok(layout)
    }

    /// The first of these names that a header in `head` has.
    pub(super) fn first_named<'a>(
        &self,
        head: &[u8],
        names: &[&'a str],
    ) -> Result<&'a str, String> {
        let tables = self.tables(head);
        let is_there = |name: &&str| tables.iter().any(|table| table.header(name).is_some());
        names.iter().copied().find(is_there).ok_or_else(|| likely_names(&tables))
    }

    fn tables(&self, head: &[u8]) -> Vec<Table> {
        self.separators.iter().map(|&separator| Table::new(head, separator)).collect()
    }

    fn without_header(&self, tables: &[Table], key: usize) -> anyhow::Result<Layout> {
        let fitting = |table: &&Table| {
            table
                .rows
                .iter()
                .filter(|row| row.len() == table.width && row.len() >= key.max(2))
                .count()
        };
        let best = tables.iter().max_set_by_key(fitting);
        ensure!(
            best.len() == 1 || fitting(&best[0]) == 0,
            "the separator could be {}; name it with --separator",
            best.iter().map(|table| format!("{:?}", char::from(table.separator))).join(" or ")
        );
        Ok(Layout { separator: best[0].separator, header: None })
    }
}

impl Table {
    fn new(head: &[u8], separator: u8) -> Self {
        let rows = reader(head, separator, Dialect::Csv)
            .into_byte_records()
            .map_while(Result::ok)
            .collect_vec();
        let widths = rows.iter().map(ByteRecord::len).filter(|&width| width > 1).counts();
        let usual = widths.into_iter().max_by_key(|&(width, rows)| (rows, width));
        Self { separator, rows, width: usual.map_or(1, |(width, _)| width) }
    }

    /// The first row that has the name, passing over those that look like a title.
    fn header(&self, name: &str) -> Option<usize> {
        let named = self.rows.iter().positions(|row| !matches(row, name).is_empty());
        named.min_by_key(|&index| {
            let row = &self.rows[index];
            (row.len() != self.width, filled(row) == 1 && self.width > 2)
        })
    }
}

pub fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("give one ASCII character, or tab"),
    }
}

/// How a table's cells hold separators and line breaks.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Dialect {
    /// In quotes, as spreadsheets write them
    Csv,
    /// After a backslash, as `mysql --batch` and PostgreSQL's plain COPY write them; quotes are text
    #[value(alias = "postgres")]
    Mysql,
}

pub(super) fn reader<R: Read>(text: R, separator: u8, dialect: Dialect) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    if dialect == Dialect::Mysql {
        builder.quoting(false).terminator(Terminator::Any(b'\n'));
    }
    builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// The cells of the row that looks most like a header.
fn likely_names(tables: &[Table]) -> String {
    let rows = tables.iter().flat_map(|table| table.rows.iter().rev());
    rows.max_by_key(|row| row.len().min(filled(row) + 1)).map(cells).unwrap_or_default()
}

/// The columns of exactly this name, or else those of a like one.
pub(super) fn matches(row: &ByteRecord, name: &str) -> Vec<usize> {
    let exact = row.iter().positions(|cell| cell.trim_ascii() == name.as_bytes()).collect_vec();
    // `user,id` is two names that the wrong separator left together.
    let is_one_name = |cell: &[u8]| !cell.iter().any(|byte| SEPARATORS.contains(byte));
    let alike = |cell| is_one_name(cell) && is_alike(&String::from_utf8_lossy(cell), name);
    if exact.is_empty() { row.iter().positions(alike).collect() } else { exact }
}

pub(super) fn filled(row: &ByteRecord) -> usize {
    row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

fn cells(row: &ByteRecord) -> String {
    let names = row.iter().map(|cell| String::from_utf8_lossy(cell.trim_ascii()));
    names.filter(|name| !name.is_empty()).take(30).map(|name| format!("{name:.40}")).join(", ")
}
