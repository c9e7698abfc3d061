//! Whether a client's connection leads to the server that is tracked.
//!
//! Behind a DNS name or a balancer, one address leads to another server after a failover, while open
//! connections stay where they are. A server's `run_id` tells the two apart. Where a login may not run
//! `INFO`, both ends must be a primary instead, which `HELLO` tells to anyone. That cannot tell two primaries apart,
//! so the logins need `INFO` if the name can move while the old server stays a primary.

use memchr::memmem;

use crate::resp::{encode, integer};

pub(crate) type RunId = Box<[u8]>;

/// What a connection has told of its server.
#[derive(Default)]
pub(crate) struct Identity {
    /// Once it has been asked for.
    run_id: Option<Option<RunId>>,
    /// Whether it was a primary, while the tracker of this number ran.
    role: Option<(u64, bool)>,
    /// The connection's own, as `CLIENT` commands name it, once it has been asked for.
    pub(crate) id: Option<Option<i64>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Match {
    Same,
    /// It is the same for as long as the tracked server stays a primary.
    Primary,
    Other,
    Unknown(Question),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Question {
    RunId,
    Role { tracker: u64 },
    Id,
}

impl Question {
    pub(crate) fn command(self, is_resp3: bool) -> Vec<u8> {
        match self {
            Self::RunId => encode(&["INFO", "server"]),
            Self::Role { .. } => encode(&["HELLO", if is_resp3 { "3" } else { "2" }]),
            // Unlike `CLIENT ID`, it needs no right.
            Self::Id => encode(&["HELLO"]),
        }
    }
}

impl Identity {
    /// With the server of the tracker that has this number.
    pub(super) fn compare(&self, tracker: u64, run_id: Option<&RunId>) -> Match {
        match (&self.run_id, run_id, self.role) {
            (None, Some(_), _) => Match::Unknown(Question::RunId),
            (Some(Some(ours)), Some(theirs), _) if ours == theirs => Match::Same,
            (Some(Some(_)), Some(_), _) => Match::Other,
            (.., Some((number, true))) if number == tracker => Match::Primary,
            (.., Some((number, false))) if number == tracker => Match::Other,
            _ => Match::Unknown(Question::Role { tracker }),
        }
    }

    pub(crate) fn run_id(&self) -> Option<&RunId> {
        self.run_id.as_ref()?.as_ref()
    }

    pub(crate) fn learn(&mut self, question: Question, reply: &[u8]) {
        match question {
            Question::RunId => self.run_id = Some(run_id(reply)),
            Question::Id => {
                let mut lines = reply.split_inclusive(|&byte| byte == b'\n');
                let line = lines.find(|&line| line == b"id\r\n").and(lines.next());
                self.id = Some(line.and_then(integer));
            }
            Question::Role { tracker } => {
                self.role = Some((tracker, memmem::find(reply, b"role\r\n$6\r\nmaster").is_some()));
            }
        }
    }
}

pub(super) fn run_id(info: &[u8]) -> Option<RunId> {
    let id = info.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"run_id:"))?;
    Some(id.trim_ascii().into())
}
