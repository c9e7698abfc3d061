//! One line of MONITOR's: who ran which command, and on which keys.

use std::borrow::Cow;

use smallvec::SmallVec;
use thumbup_redis::{Command, Use};

use crate::formats::batch::{Fault, check_length};
use crate::formats::fields::{quoted, unescape};

/// One line, or one whole run of a script.
pub(crate) struct Call<'a> {
    pub(crate) unix_us: i64,
    pub(crate) database: &'a [u8],
    /// Its address and port, or `lua`.
    pub(crate) client: &'a [u8],
    /// With their escapes. The first is the command; a run has only that.
    pub(crate) arguments: SmallVec<[&'a [u8]; 8]>,
    /// `None` if the command is not known.
    pub(crate) command: Option<Command>,
    pub(crate) keys: SmallVec<[(Cow<'a, [u8]>, Use); 4]>,
    /// Of a run: from its first line to its last.
    pub(crate) took_us: Option<i64>,
}

impl<'a> Call<'a> {
    /// `None` for the reply to MONITOR itself.
    pub(crate) fn parse(line: &'a [u8]) -> Result<Option<Self>, Fault> {
        let line = line.trim_ascii();
        if matches!(line, b"OK" | b"+OK") {
            return Ok(None);
        }
        let ([time, database, client], mut rest) = split(line).ok_or("is not MONITOR output")?;
        let mut arguments = SmallVec::<[&[u8]; 8]>::new();
        while !rest.is_empty() {
            let argument;
            (argument, rest) = quoted(rest).ok_or("is cut off")?;
            arguments.push(argument);
        }
        let (command, mut keys) = (Command::named(arguments[0]), SmallVec::<[_; 4]>::new());
        if let Some(command) = command {
            command.keys(&arguments, |key, kind| keys.push((unescape(key), kind)));
        }
        keys.iter().try_for_each(|(key, _)| check_length(key))?;
        let seconds = str::from_utf8(time).ok().and_then(|it| it.parse::<f64>().ok());
        let unix_us = (1e6 * seconds.unwrap_or_default()).round() as i64;
        Ok(Some(Self { unix_us, database, client, arguments, command, keys, took_us: None }))
    }

    pub(crate) fn is_from_script(&self) -> bool {
        self.client == b"lua"
    }

    pub(crate) fn name(&self) -> Vec<u8> {
        self.arguments[0].to_ascii_uppercase()
    }

    /// The most that it does to any key.
    pub(crate) fn kind(&self) -> Use {
        self.keys.iter().map(|(_, kind)| *kind).max().unwrap_or(Use::Read)
    }
}

/// A client without its port, since a program has many connections.
pub(crate) fn machine(client: &[u8]) -> &[u8] {
    match memchr::memrchr(b':', client).filter(|_| !client.starts_with(b"unix:")) {
        Some(end) => client[..end]
            .strip_prefix(b"[")
            .and_then(|it| it.strip_suffix(b"]"))
            .unwrap_or(&client[..end]),
        None => client,
    }
}

/// The time, the database and the client, and then the quoted command with its arguments.
fn split(line: &[u8]) -> Option<([&[u8]; 3], &[u8])> {
    let line = line.strip_prefix(b"+").unwrap_or(line);
    let time = line.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count();
    let rest = line[time..].strip_prefix(b" [").filter(|_| time > 0)?;
    let (database, rest) =
        rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let rest = rest.strip_prefix(b" ")?;
    // An IPv6 address has brackets of its own.
    let end = memchr::memchr_iter(b']', rest).find(|&at| rest[at..].starts_with(b"] \""))?;
    Some(([&line[..time], database, &rest[..end]], &rest[end + 2..]))
}

/// A line of MONITOR's up to the command's name, which is all that may be shown of it.
pub(crate) fn without_arguments(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii();
    let (_, command) = split(line)?;
    let name = command[1..].iter().take_while(|byte| !b"\" ".contains(byte)).count();
    Some(&line[..line.len().min(line.len() - command.len() + name + 2)])
}
