//! A format as nginx's `log_format` writes it: variables, and the text between them.

use std::str::FromStr;

use memchr::memmem;

use super::slots::Values;
use crate::formats::fields::closing_quote;

#[derive(Clone)]
pub(crate) struct Template {
    start: Vec<u8>,
    variables: Vec<Variable>,
    /// Whether more may follow, after a space.
    is_open: bool,
}

#[derive(Clone)]
struct Variable {
    name: String,
    shape: Shape,
    /// The text up to the next one.
    end: Vec<u8>,
}

/// What a value is like. That keeps one with spaces whole, and shows when the others have slipped.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Number,
    Status,
    Time,
    /// `01/Mar/2026:10:00:00 +0000`
    LocalTime,
    /// `GET / HTTP/1.1`
    Request,
    /// `a, b : c`
    List,
    /// Whatever a client has sent.
    Text,
    Word,
}

impl Shape {
    fn of(name: &str) -> Self {
        match name {
            "status" => Self::Status,
            "time_iso8601" | "msec" => Self::Time,
            "time_local" => Self::LocalTime,
            "request" => Self::Request,
            "body_bytes_sent" | "bytes_sent" | "bytes_received" | "request_length"
            | "request_time" | "duration" | "remote_port" | "server_port" => Self::Number,
            _ if name.starts_with("upstream_") || name.ends_with("_x_forwarded_for") => Self::List,
            _ if name.starts_with("http_") || name == "remote_user" => Self::Text,
            _ => Self::Word,
        }
    }

    /// How many of the first bytes belong to the value, whatever the text after it is.
    fn least(self, text: &[u8]) -> usize {
        let space = |from: usize| memchr::memchr(b' ', &text[from..]).map(|at| from + at);
        match self {
            Self::LocalTime if matches!(text.get(20..22), Some(b" +" | b" -")) => 22,
            Self::Time | Self::LocalTime => {
                text.len().min(if self == Self::Time { 10 } else { 20 })
            }
            Self::Request => {
                let version = space(0).and_then(|at| space(at + 1));
                version.filter(|&at| text[at..].starts_with(b" HTTP/")).map_or(0, |at| at + 6)
            }
            Self::List => {
                let mut least = 0;
                while let Some(at) = space(least) {
                    least = match text[at..].starts_with(b" : ") {
                        true => at + 3,
                        false if text[..at].ends_with(b",") => at + 1,
                        false => break,
                    };
                }
                least
            }
            _ => 0,
        }
    }

    fn fits(self, value: &[u8]) -> bool {
        let is_number = || value.iter().all(|byte| byte.is_ascii_digit() || b"+-.".contains(byte));
        match self {
            Self::Number => !value.is_empty() && is_number(),
            Self::Status => matches!(value, [_, _, _] | b"0" | b"-" | b"-1") && is_number(),
            Self::Time | Self::LocalTime => value.len() >= 10 && value[0].is_ascii_digit(),
            _ => true,
        }
    }
}

/// Takes the string alone, or the whole directive with its name and quotes.
impl FromStr for Template {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let format = match text.starts_with("log_format ") || text.starts_with('\'') {
            true => strings(text),
            false => text.into(),
        };
        let format = format.replace("\\t", "\t").replace("\\\"", "\"");
        let format = format.replace("$uri$is_args$args", "$request_uri");
        let mut pieces = format.split('$');
        let start = pieces.next().unwrap_or_default().into();
        let mut variables = Vec::<Variable>::new();
        for piece in pieces {
            let is_end = |it: char| !it.is_ascii_alphanumeric() && it != '_';
            let (name, end) = match piece.strip_prefix('{') {
                Some(rest) => rest.split_once('}').ok_or("a ${ has no }")?,
                None => piece.split_at(piece.find(is_end).unwrap_or(piece.len())),
            };
            // Nothing tells where the first of two ends, so they are one value.
            let name = match variables.pop_if(|last| last.end.is_empty()) {
                Some(last) => format!("{}+{name}", last.name),
                None => name.to_ascii_lowercase(),
            };
            variables.push(Variable { shape: Shape::of(&name), name, end: end.into() });
        }
        if variables.is_empty() {
            return Err("it has no $variable; in a shell, put it in single quotes");
        }
        Ok(Self { start, variables, is_open: false })
    }
}

/// The quoted strings of a directive, joined.
fn strings(directive: &str) -> String {
    let (mut joined, mut quote, mut letters) = (String::new(), None, directive.chars());
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, '\'' | '"') => quote = Some(letter),
            (None, _) => {}
            (Some(open), _) if open == letter => quote = None,
            (Some(_), '\\') => {
                joined.extend(letters.next().map(|it| if it == 't' { '\t' } else { it }))
            }
            (Some(_), _) => joined.push(letter),
        }
    }
    joined
}

impl Template {
    pub(super) fn built_in(format: &str) -> Self {
        Self { is_open: true, ..format.parse().expect("a fixed format") }
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.variables.iter().map(|it| &*it.name).collect()
    }

    pub(super) fn split<'a>(&self, line: &'a [u8]) -> Option<Values<'a>> {
        let (mut rest, mut values) = (line.strip_prefix(&self.start[..])?, Values::new());
        // Whether a value so far could have had the text that ends it.
        let mut is_in_doubt = false;
        for Variable { shape, end, .. } in &self.variables {
            let length = match end.first() {
                Some(b'"') => closing_quote(rest).filter(|&at| rest[at..].starts_with(end))?,
                Some(next) => {
                    is_in_doubt |= *shape == Shape::Text && *next == b' ';
                    let least = if *next == b'\t' { 0 } else { shape.least(rest) };
                    least + memmem::find(&rest[least..], end)?
                }
                None => {
                    let has_more =
                        rest[shape.least(rest)..].iter().any(|byte| b" \t".contains(byte));
                    let is_free = *shape == Shape::Text && !is_in_doubt;
                    (is_free || !has_more).then_some(rest.len())?
                }
            };
            values.push(Some(Some(&rest[..length]).filter(|value| shape.fits(value))?));
            rest = &rest[length + end.len()..];
        }
        (rest.is_empty() || self.is_open && rest.starts_with(b" ")).then_some(values)
    }
}
