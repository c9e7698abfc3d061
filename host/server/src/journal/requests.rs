//! Calls the like script, and reads its replies.

use std::fmt::{self, Write};
use std::sync::LazyLock;

use itertools::Itertools;
use redis::ToRedisArgs;
use thumbup_backends::clock::unix_seconds;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::journal::{PRELUDE, Streams};
use thumbup_core::CachePolicy;
use thumbup_redis::Script;
use thumbup_store::{Change, Kinds, Position, Target, User};

static LIKE: LazyLock<Script> =
    LazyLock::new(|| Script::with_replid(&[PRELUDE, include_str!("like.lua")]));

pub(super) struct Request {
    pub(super) user: User,
    /// One to change, or any number to ask about.
    pub(super) targets: Vec<Target>,
    /// With the version of the bans and locks that allow it. `None` only asks.
    pub(super) change: Option<(Change, i64)>,
    /// What the database says of the user.
    pub(super) loaded: Option<(Lease, thumbup_store::Answer)>,
}

#[derive(Clone)]
pub(super) struct Lease {
    text: String,
    /// The database must have reached this before it can answer.
    pub(super) after: Position,
    /// Whether to try for all that the user has.
    pub(super) whole: bool,
}

/// What the journal had of a user and a target, before the request.
#[derive(Clone, Copy)]
pub(crate) struct PriorKinds {
    pub(crate) kinds: Kinds,
    /// The user changed this so recently that cached counts may not show it.
    pub(crate) is_recent: bool,
}

pub(super) enum Reply {
    Answers(Vec<PriorKinds>),
    Load(Lease),
    Full,
    /// The version of the bans and locks that the journal requires.
    Behind(i64),
}

impl ToRedisArgs for Request {
    fn write_redis_args<W: ?Sized + redis::RedisWrite>(&self, out: &mut W) {
        let Self { user, targets, change, loaded } = self;
        let change = change.as_ref().map(|(change, _)| change);
        out.write_arg(user.escaped().as_bytes());
        match change {
            Some(it) => out.write_arg_fmt(format_args!("{}{}", it.action as u8, it.kind)),
            None => out.write_arg(b"?"),
        }
        out.write_arg_fmt(targets.iter().format(" "));
        out.write_arg_fmt(change.map_or(&"" as &dyn fmt::Display, |line| line));
        let mut answers = String::new();
        if let Some((_, thumbup_store::Answer { own, is_whole, .. })) = loaded {
            own.iter().for_each(|(target, own)| _ = write!(answers, "{target}={} ", own.kinds));
            let others = targets.iter().filter(|target| !is_whole && !own.contains_key(target));
            others.for_each(|target| _ = write!(answers, "{target}=0 "));
            _ = write!(answers, "whole={}", u8::from(*is_whole));
        }
        out.write_arg(loaded.as_ref().map_or("", |(lease, _)| &lease.text).as_bytes());
        out.write_arg(answers.as_bytes());
    }
}

impl Reply {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let answer = |state: &str| {
            let kinds = Kinds::parse(state.trim_end_matches('~'))?;
            Some(PriorKinds { kinds, is_recent: state.ends_with('~') })
        };
        Some(match (text, text.strip_prefix('=')) {
            (_, Some(states)) => {
                Self::Answers(states.split(' ').map(answer).collect::<Option<_>>()?)
            }
            ("full", _) => Self::Full,
            _ if text.starts_with("behind ") => Self::Behind(text.split_once(' ')?.1.parse().ok()?),
            _ => {
                let (scope, lease) = text.strip_prefix("load ")?.split_once(' ')?;
                let after = Position::parse(lease.split_once(' ')?.0)?;
                Self::Load(Lease { text: lease.into(), after, whole: scope == "whole" })
            }
        })
    }
}

/// `call` must grow with each call for the partition.
pub(super) async fn serve(
    streams: &Streams,
    partition: usize,
    call: u64,
    requests: &[Request],
) -> Result<Vec<Reply>> {
    let mut keys = streams.partition_keys(partition);
    keys.push(streams.keys.name(partition, format_args!("host:{}", streams.host)));
    keys.push(streams.keys.name(partition, "edited"));
    keys.extend(requests.iter().map(|request| streams.key_of(&request.user)));
    let restrictions = requests.iter().filter_map(|request| Some(request.change.as_ref()?.1)).min();
    let writes = restrictions.is_some();
    let settings = (
        &streams.owner,
        call,
        &streams.host,
        unix_seconds(),
        CachePolicy::default().jitter(streams.limits.user_lifetime_ms, fastrand::u32(..)),
        streams.limits.max_backlog.div_ceil(streams.keys.partitions() as u64),
        restrictions.unwrap_or(0),
        writes,
    );
    let replies = streams.redis.eval::<Vec<String>>(&LIKE, &keys, (settings, requests)).await;
    if writes {
        streams.wake_flusher.notify_one();
    }
    let replies: Option<Vec<_>> = replies?.iter().map(|reply| Reply::parse(reply)).collect();
    let replies = replies.filter(|replies| replies.len() == requests.len());
    replies.ok_or_else(|| Error::redis("the like script gave an unknown reply"))
}
