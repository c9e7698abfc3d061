//! A read that is made of smaller ones, each of which can be cached by itself.

use std::ops::Range;

use bytes::Bytes;

use crate::command::{Kind, Meaning};
use crate::resp::{Args, Parsed, Request, Scanner, encode, parse};
use crate::versions::Versions;

const MAX_PARTS: usize = 1_024;
/// Their replies are arrays with an element for each argument after the first so many.
const LISTS: [(&str, usize); 5] =
    [("mget", 1), ("hmget", 2), ("zmscore", 2), ("smismember", 2), ("geopos", 2)];

pub(super) struct Parts<'a> {
    /// What a list's command begins with. A transaction has none.
    head: Option<&'a [&'a [u8]]>,
    pub(super) each: Vec<Part<'a>>,
}

pub(super) struct Part<'a> {
    /// A list's one argument, or a transaction's whole command.
    pub(super) text: &'a [u8],
    pub(super) name: &'a [u8],
    pub(super) keys: Args<'a>,
    /// Whether it reads only some of its key.
    pub(super) has_arguments: bool,
}

impl<'a> Parts<'a> {
    pub(super) fn is_list(request: &Request<'_>) -> bool {
        LISTS.iter().any(|&(name, head)| request.args.len() > head + 1 && request.has(0, name))
    }

    pub(super) fn of_list(request: &'a Request<'_>) -> Option<Self> {
        let &(_, head) = LISTS.iter().find(|(name, _)| request.has(0, name))?;
        let (head, rest) = request.args.split_at_checked(head)?;
        (request.is_whole() && (2..=MAX_PARTS).contains(&rest.len())).then_some(())?;
        let each = rest.iter().map(|&text| {
            let keys = [head.get(1).copied().unwrap_or(text)].into_iter().collect();
            Part { text, name: head[0], keys, has_arguments: head.len() > 1 }
        });
        Some(Self { head: Some(head), each: each.collect() })
    }

    /// For what follows a `MULTI`, if that is nothing but cacheable reads and an `EXEC`.
    pub(super) fn of_transaction(mut input: &'a [u8], versions: &Versions) -> Option<Self> {
        let mut each = Vec::new();
        while let Parsed::Request(request) = parse(input, usize::MAX) {
            input = &input[request.raw.len()..];
            let (Meaning { kind, keys, .. }, args) =
                (Meaning::of(&request, versions), &request.args);
            if kind != Kind::Cacheable || keys.is_empty() || each.len() == MAX_PARTS {
                let is_end = kind == Kind::Exec && args.len() == 1 && input.is_empty();
                return (is_end && !each.is_empty()).then_some(Self { head: None, each });
            }
            let has_arguments = args.len() > keys.len() + 1;
            each.push(Part { text: request.raw, name: args[0], keys, has_arguments });
        }
        None
    }

    pub(super) fn is_transaction(&self) -> bool {
        self.head.is_none()
    }

    /// Sets its parts apart from those of other reads, and from whole commands.
    pub(super) fn prefix(&self) -> Vec<u8> {
        [&b"part"[..], &encode(self.head.unwrap_or(&[b"multi"]))].concat()
    }

    /// The commands that read only some parts. The last one's reply is an array of theirs.
    pub(super) fn commands(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<Vec<u8>> {
        let wanted = self.each.iter().enumerate().filter(|(at, _)| is_wanted(*at));
        let wanted = wanted.map(|(_, part)| part.text);
        match self.head {
            Some(head) => vec![encode(&Vec::from_iter(head.iter().copied().chain(wanted)))],
            None => {
                let reads = wanted.map(Vec::from);
                [encode(&["MULTI"])].into_iter().chain(reads).chain([encode(&["EXEC"])]).collect()
            }
        }
    }

    /// What the client gets before the parts' replies.
    pub(super) fn opening(&self) -> Bytes {
        let count = self.each.len();
        match self.head {
            Some(_) => format!("*{count}\r\n").into(),
            None => format!("+OK\r\n{}*{count}\r\n", "+QUEUED\r\n".repeat(count)).into(),
        }
    }
}

/// Where each element lies, if the reply is an array of so many.
pub(super) fn elements(reply: &[u8], count: usize) -> Option<Vec<Range<usize>>> {
    let mut at = reply.len() - reply.strip_prefix(format!("*{count}\r\n").as_bytes())?.len();
    let each = (0..count).map(|_| {
        let start = at;
        at += Scanner::new(1).scan(&reply[at..]).ok()?;
        (start < at).then_some(start..at)
    });
    each.collect()
}
