//! Reads one file in the format that was chosen.

use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{anyhow, ensure};
use thumbup_redis::Use;

use super::access::{self, Requests};
use super::batch::Sink;
use super::fields::is_alike;
use super::format::Format;
use super::header::HEAD_ROWS;
use super::options::{Needs, Options};
use super::query::Query;
use super::sender::BatchSender;
use super::{csv, input, jsonl, monitor};

const MAX_COMMENT_BYTES: u64 = 1 << 20;

pub(super) struct Parser {
    options: Options,
    query: Query<String>,
    requests: Requests,
}

impl Parser {
    /// Refuses what no file could make right.
    pub(super) fn new(options: &Options, needs: &Needs) -> anyhow::Result<Self> {
        let query = options.query(needs)?;
        match options.format {
            Format::Lines => ensure!(
                query
                    .conditions
                    .iter()
                    .all(|(name, _)| is_alike(name, "line") || is_alike(name, "key")),
                "--format lines has only the field line; for others, give the log's --format"
            ),
            Format::Monitor => drop(monitor::Parser::new(&query, false)?),
            Format::Jsonl | Format::Access => {
                ensure!(
                    !query.keys.is_empty(),
                    "name the key's path with --field, such as user.id"
                );
            }
            Format::Csv => {}
        }
        Ok(Self { options: options.clone(), query, requests: needs.requests })
    }

    pub(super) fn parse(&self, text: impl Read, out: &mut BatchSender) -> anyhow::Result<()> {
        let (query, field) = (&self.query, self.options.field.as_deref());
        match self.options.format {
            Format::Lines if query.conditions.is_empty() => {
                input::each_line(text, out, |line, out| out.read(line))
            }
            Format::Lines => input::each_line(text, out, |line, out| {
                query.ask(|_| Ok(line.into()), Use::Read, out)
            }),
            Format::Access => self.access(text, self.requests, out),
            Format::Jsonl => {
                let paths = jsonl::Paths::new(query, field.unwrap_or_default());
                input::each_line(text, out, |line, out| paths.parse(line, out))
            }
            Format::Csv => {
                let (mut text, mut head) = (BufReader::new(text), Vec::new());
                let is_w3c = starts_as_w3c(&mut text, &mut head)? && !query.keys.is_empty();
                let text = Cursor::new(head).chain(text);
                match is_w3c {
                    true => self.access(text, Requests::All, out),
                    false => csv::parse((query, field), self.options.separator, text, out),
                }
            }
            Format::Monitor => {
                let is_for_cache = self.requests != Requests::All && self.options.has_redis_keys();
                let mut parser = monitor::Parser::new(query, is_for_cache)?;
                let read = input::each_line(text, out, |line, out| parser.parse(line, out));
                read.and(parser.finish(out).map_err(|fault| anyhow!("its last script {fault}")))
            }
        }
    }

    fn access(
        &self,
        text: impl Read,
        requests: Requests,
        out: &mut BatchSender,
    ) -> anyhow::Result<()> {
        let mut query =
            self.query.map(|name| if name.is_empty() { "time".into() } else { name.clone() });
        query.decimal.get_or_insert('.');
        let mut parser = access::Parser::new(&query, requests, self.options.nginx_format.as_ref());
        input::each_numbered_line(text, out, |_, line, out| Ok(parser.parse(line, out)))
    }
}

/// Moves the comments at the start into `head`, and says whether one is a W3C header. To a reader of
/// tables, `#Fields:` would be the first column's name.
fn starts_as_w3c(text: &mut impl BufRead, head: &mut Vec<u8>) -> std::io::Result<bool> {
    for _ in 0..HEAD_ROWS {
        let start = head.len();
        if !text.fill_buf()?.starts_with(b"#") {
            break;
        }
        text.take(MAX_COMMENT_BYTES).read_until(b'\n', head)?;
        if access::is_w3c_header(&head[start..]) {
            return Ok(true);
        }
    }
    Ok(false)
}
