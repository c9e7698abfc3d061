//! Whole rows of CSV or JSONL, for a caller who needs several fields of each.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use csv::ByteRecord;
use indicatif::ProgressBar;

pub use super::batch::Fault;
pub use super::condition::Condition;
pub use super::fields::is_alike;
use super::format::Format;
use super::header::{self, Columns};
pub use super::header::{Dialect, SEPARATORS, separator};
use super::input::{self, Input};
pub use super::jsonl::unwrapped;
use super::jsonl::{self, Object};
use super::observer::Observer;
use super::{csv as table, skipped};

/// The format is told from so many lines that are not blank, within so many bytes.
const HEAD_LINES: usize = 5;
const HEAD_BYTES: u64 = 1 << 20;

/// What to tell a user whose table could be in either.
pub const DIALECTS: &str =
    "give --dialect mysql if it is from mysql --batch or a plain COPY, or else --dialect csv";

/// Takes the rows of one file, in order.
pub trait Consumer {
    /// The inner error refuses this row, and the outer one ends the reading.
    fn take(&mut self, line: u64, record: &Record) -> anyhow::Result<Result<(), Fault>>;

    fn refuse(&mut self, line: u64, fault: &str);
}

/// How to recognise a table's header.
pub struct Header<'a> {
    /// It has one of these. A number stands for that column of a table without a header.
    pub names: &'a [&'a str],
    /// What to tell a user whose table has none of them.
    pub advice: &'a str,
    /// The table has one of these.
    pub separators: &'a [u8],
    /// Without one, a row that the dialects would read differently ends the reading.
    pub dialect: Option<Dialect>,
}

/// A file, or standard input.
pub struct File(Input);

impl File {
    /// No paths, or `-`, is standard input. Fails now for a file that is missing.
    pub fn list(paths: &[PathBuf]) -> anyhow::Result<Vec<Self>> {
        Ok(Input::list(paths)?.into_iter().map(Self).collect())
    }

    /// Waits for the end of a pipe, and keeps a copy. The result can be read again, though not by two at once.
    pub fn rereadable(self) -> anyhow::Result<Self> {
        self.0.rereadable().map(Self)
    }

    pub fn name(&self) -> String {
        self.0.name()
    }

    pub fn bytes(&self) -> u64 {
        self.0.bytes().unwrap_or_default()
    }

    /// The first lines tell JSONL from CSV. `progress` counts the bytes as they are stored.
    pub fn read(
        &self,
        header: &Header,
        progress: &ProgressBar,
        consumer: &mut impl Consumer,
    ) -> anyhow::Result<()> {
        let (mut text, mut head) = (BufReader::new(self.0.open(progress)?), Vec::new());
        let (mut start, mut lines) = (text.by_ref().take(HEAD_BYTES), Vec::new());
        while let (at, true) = (head.len(), lines.len() < HEAD_LINES)
            && start.read_until(b'\n', &mut head)? > 0
        {
            lines.extend(Some(head[at..].trim_ascii().to_vec()).filter(|line| !line.is_empty()));
        }
        let first = lines.first().map_or(&[][..], Vec::as_slice);
        ensure!(!first.starts_with(b"SQLite format 3\0"), "this is a SQLite database, not text");
        ensure!(
            first != b"{",
            "its objects span several lines; jq -c . puts each object on a line"
        );
        let is_json = skipped::likely_format(first) == Format::Jsonl
            || lines.iter().any(|line| jsonl::object(line).is_ok_and(|it| !it.is_empty()));
        ensure!(
            !is_json || !first.starts_with(b"["),
            "this is a JSON array; jq -c '.[]' puts each object on a line"
        );

        let (text, out) = (Cursor::new(head).chain(text), &mut Adapter(consumer));
        if is_json {
            return input::each_numbered_line(text, out, |number, line, out| {
                match jsonl::object(line) {
                    Ok(object) => {
                        Ok(out.0.take(number, &Record(Form::Object(object)))?.map(|()| true))
                    }
                    Err(fault) => Ok(Err(fault)),
                }
            });
        }
        let layout = |head: &[u8]| {
            let name = match header.names {
                [only] => only,
                names => Columns::among(None, header.separators)
                    .first_named(head, names)
                    .map_err(|found| anyhow!("{}: {found}", header.advice))?,
            };
            Columns::among(Some(name), header.separators).layout(head)
        };
        let dialect = header.dialect.unwrap_or(Dialect::Csv);
        let read = table::each_row(text, (layout, dialect), out, |layout, number, cells, out| {
            let is_clear = header.dialect.is_some() || !has_stray_quote(cells, layout.separator);
            ensure!(is_clear, "line {number} has a quote that takes in further cells; {DIALECTS}");
            let may_have_escapes = header.dialect.is_none() && layout.separator == b'\t';
            let header = layout.header.as_ref().map(|(names, _)| names);
            out.0.take(number, &Record(Form::Row { header, cells, may_have_escapes }))
        });
        read.map_err(|error| match error.is::<table::OpenQuote>() && header.dialect.is_none() {
            true => anyhow!("{error}; if quotes are plain text in this file, give --dialect mysql"),
            false => error,
        })
    }
}

/// Programs that write tabs seldom quote anything.
fn has_stray_quote(cells: &ByteRecord, separator: u8) -> bool {
    let bytes = cells.as_slice();
    separator == b'\t' && memchr::memchr2(b'\t', b'\n', bytes).is_some()
        || bytes.contains(&b'\n') && table::holds_rows(cells, separator)
}

struct Adapter<'a, C>(&'a mut C);

impl<C: Consumer> Observer for Adapter<'_, C> {
    fn skip(&mut self, number: u64, fault: &str, _: &[u8]) {
        self.0.refuse(number, fault);
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Record<'a>(Form<'a>);

enum Form<'a> {
    Row { header: Option<&'a ByteRecord>, cells: &'a ByteRecord, may_have_escapes: bool },
    Object(Object<'a>),
}

/// Where a field is, in any record with the same names.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// From 0, in a table.
    pub column: usize,
}

/// A field's text, and how far the format vouches for it.
pub enum Value<'a> {
    /// A table's cell, with any spaces around it.
    Cell(&'a str),
    /// A JSON string.
    Text(Cow<'a, str>),
    /// A JSON number, `true` or `false`.
    Literal(Cow<'a, str>),
}

impl Record<'_> {
    /// Whether it is a table's row. All rows of a file have the same names.
    pub fn is_row(&self) -> bool {
        matches!(self.0, Form::Row { .. })
    }

    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let (header, object) = match &self.0 {
            Form::Row { header, .. } => (*header, None),
            Form::Object(object) => (None, Some(object)),
        };
        let columns = header.into_iter().flatten();
        let columns = columns.map(|name| String::from_utf8_lossy(name.trim_ascii()));
        columns.chain(object.into_iter().flatten().map(|(name, _)| Cow::from(&*name.0)))
    }

    /// Whether a backslash may stand for an escape that has not been undone.
    pub fn may_have_escapes(&self) -> bool {
        matches!(self.0, Form::Row { may_have_escapes: true, .. })
    }

    /// Every column, or every member at the top. A column without a name is called by its number.
    pub fn fields(&self) -> Vec<Field> {
        let names = match &self.0 {
            Form::Row { header: None, cells, .. } => vec!["".into(); cells.len()],
            _ => self.names().collect(),
        };
        let field = |(name, column): (Cow<str>, usize)| match name.is_empty() && self.is_row() {
            true => Field { name: format!("column {}", column + 1), column },
            false => Field { name: name.into(), column },
        };
        names.into_iter().zip(0..).map(field).collect()
    }

    /// Finds a column by its name or its number, or a member by its path. Case and punctuation need
    /// not match.
    pub fn field(&self, name: &str) -> anyhow::Result<Option<Field>> {
        let header = match &self.0 {
            Form::Row { header, .. } => *header,
            Form::Object(object) => {
                let name = jsonl::plain_path(name);
                return Ok(jsonl::find(object, &name).map(|_| Field { name, column: 0 }));
            }
        };
        let columns = header.map(|header| header::matches(header, name)).unwrap_or_default();
        ensure!(columns.len() < 2, "several columns could be {name:?}");
        let numbered = || name.parse::<usize>().ok()?.checked_sub(1);
        Ok(match columns.first() {
            Some(&column) => self.names().nth(column).map(|it| Field { name: it.into(), column }),
            None => numbered().map(|column| Field { name: format!("column {name}"), column }),
        })
    }

    /// `None` for JSON's `null`, and for what is not there.
    pub fn get(&self, Field { name, column }: &Field) -> Result<Option<Value<'_>>, Fault> {
        match &self.0 {
            Form::Row { header, cells, .. } => match cells.get(*column).map(str::from_utf8) {
                None if header.is_some() => Err(format!("ends before {name}").into()),
                None => Ok(None),
                Some(Ok(text)) => Ok(Some(Value::Cell(text))),
                Some(Err(_)) => {
                    Err(format!("has bytes in {name} that are not UTF-8; save it as UTF-8").into())
                }
            },
            Form::Object(object) => match jsonl::find(object, name).map(|json| json.get()) {
                None | Some("null") => Ok(None),
                Some(json) if json.starts_with(['"', '{']) => {
                    Ok(Some(Value::Text(jsonl::text_of(json, name)?)))
                }
                Some(json) => Ok(Some(Value::Literal(jsonl::text_of(json, name)?))),
            },
        }
    }

    /// Whether it is an object with exactly this member.
    pub fn has_member(&self, name: &str) -> bool {
        matches!(&self.0, Form::Object(object) if object.keys().any(|it| it.0 == name))
    }

    /// An object as a whole.
    pub fn deserialize<T: serde::de::DeserializeOwned>(&self) -> Result<T, String> {
        let Form::Object(object) = &self.0 else { return Err("it is not JSON".into()) };
        let members = object.iter().map(|(name, json)| {
            serde_json::from_str(json.get()).map(|value| (name.0.to_string(), value))
        });
        let whole = members.collect::<Result<_, _>>().map(serde_json::Value::Object);
        whole.and_then(serde_json::from_value).map_err(|error| error.to_string())
    }
}
