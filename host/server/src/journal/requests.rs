//! The text that goes to and from the like script.

use std::collections::HashMap;
use std::fmt::{self, Write};

use itertools::Itertools;
use redis::ToRedisArgs;
use thumbup_store::{Change, Kinds, Position, Table, TargetId, User};

use crate::key_names::KeyNames;

/// Whose hash it is. A user has one for each table, which is loaded from that table alone.
#[derive(Clone)]
pub(crate) struct Holder {
    pub(crate) user: User,
    pub(crate) table: Table,
}

impl Holder {
    pub(super) fn kind_of_key(table: Table) -> &'static str {
        match table {
            Table::Likes => "user",
            Table::Reactions => "reactions",
        }
    }

    pub(super) fn key(&self, keys: &KeyNames) -> String {
        keys.of_user(Self::kind_of_key(self.table), &self.user)
    }
}

/// Its name in the scripts, and in the set of those with unflushed changes.
impl ToRedisArgs for Holder {
    fn write_redis_args<W: ?Sized + redis::RedisWrite>(&self, out: &mut W) {
        match (self.table, &self.user) {
            (Table::Likes, User::Number(id)) => id.get().write_redis_args(out),
            (_, user) => out.write_arg_fmt(format_args!("r{}", user.escaped())),
        }
    }
}

/// Where the targets' numbers came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// The script refuses those that a deletion is retiring.
    Cache,
    /// Read after the request began, so any deletion overlaps it.
    Database,
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) holder: Holder,
    /// One to change, or any number to ask about.
    pub(super) targets: Vec<TargetId>,
    pub(super) source: Source,
    /// `None` only asks.
    pub(super) change: Option<Change>,
    pub(super) loaded: Option<(Lease, Answers)>,
}

#[derive(Clone)]
pub(super) struct Lease {
    text: String,
    /// The database must have reached this before it can answer.
    pub(super) after: Position,
    /// Whether to try for all that the user has.
    pub(super) whole: bool,
}

/// What the database says of a user.
#[derive(Clone)]
pub(super) struct Answers {
    pub(super) kinds: HashMap<TargetId, Kinds>,
    /// The user has given nothing to any other target.
    pub(super) whole: bool,
}

/// What the journal had of a user and a target, before the request.
#[derive(Clone, Copy)]
pub(crate) struct Answer {
    pub(crate) kinds: Kinds,
    /// The user changed this so recently that cached counts may not show it.
    pub(crate) is_recent: bool,
}

pub(super) enum Reply {
    Answers(Vec<Answer>),
    Load(Lease),
    Retired,
    Full,
}

impl ToRedisArgs for Request {
    fn write_redis_args<W: ?Sized + redis::RedisWrite>(&self, out: &mut W) {
        let Self { holder, targets, source, change, loaded } = self;
        holder.write_redis_args(out);
        match change {
            Some(it) => out.write_arg_fmt(format_args!("{}{}", it.action as u8, it.kind)),
            None => out.write_arg(b"?"),
        }
        out.write_arg_fmt(targets.iter().format(" "));
        out.write_arg_fmt(change.as_ref().map_or(&"" as &dyn fmt::Display, |line| line));
        let may_be_retired = targets.iter().any(|target| target.post().is_none());
        (may_be_retired && *source == Source::Cache).write_redis_args(out);
        let mut answers = String::new();
        if let Some((_, Answers { kinds, whole })) = loaded {
            kinds.iter().for_each(|(target, kinds)| _ = write!(answers, "{target}={kinds} "));
            _ = write!(answers, "whole={}", u8::from(*whole));
        }
        out.write_arg(loaded.as_ref().map_or("", |(lease, _)| &lease.text).as_bytes());
        out.write_arg(answers.as_bytes());
    }
}

impl Reply {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let answer = |state: &str| {
            let kinds = Kinds::parse(state.trim_end_matches('~'))?;
            Some(Answer { kinds, is_recent: state.ends_with('~') })
        };
        Some(match (text, text.strip_prefix('=')) {
            (_, Some(states)) => {
                Self::Answers(states.split(' ').map(answer).collect::<Option<_>>()?)
            }
            ("full", _) => Self::Full,
            ("retired", _) => Self::Retired,
            _ => {
                let (scope, lease) = text.strip_prefix("load ")?.split_once(' ')?;
                let after = Position::parse(lease.split_once(' ')?.0)?;
                Self::Load(Lease { text: lease.into(), after, whole: scope == "whole" })
            }
        })
    }
}
