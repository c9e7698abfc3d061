//! What a command means to the proxy.

use std::sync::LazyLock;

use foldhash::HashMap;
use thumbup_redis::{Command, Use};

use self::Kind::*;
use crate::resp::{Args, Request};
use crate::versions::{Stripes, Versions};

const MAX_NAME_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A read whose reply depends on nothing but its keys' values.
    Cacheable,
    Plain,
    /// A write that the table of keys lists as a read.
    Mutating,
    /// Later commands on the connection may be meant to wait for it.
    Blocking,
    /// A script, or a command that we do not know.
    Unknown,
    /// It can change any key, or who may read it, without a word to those who track.
    Sweeping,
    Auth,
    Hello,
    Select,
    Reset,
    Multi,
    Exec,
    Discard,
    Watch,
    Unwatch,
    Subscribe(Channels),
    Unsubscribe(Channels),
    Tracking,
    /// It may end the connection.
    Closing,
    /// After it, replies no longer pair with commands.
    Unpairing,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Channels {
    Named,
    Patterns,
    Sharded,
}

const KINDS: &[(Kind, &str)] = &[
    // It keeps its result in the key's string.
    (Mutating, "pfcount"),
    (
        Blocking,
        "blmove blmpop blpop brpop brpoplpush bzmpop bzpopmax bzpopmin wait waitaof xread xreadgroup",
    ),
    (Unknown, "migrate"),
    (Sweeping, "debug failover flushall flushdb module replicaof slaveof swapdb trimslots"),
    (Auth, "auth"),
    (Hello, "hello"),
    (Select, "select"),
    (Reset, "reset"),
    (Multi, "multi"),
    (Exec, "exec"),
    (Discard, "discard"),
    (Watch, "watch"),
    (Unwatch, "unwatch"),
    (Subscribe(Channels::Named), "subscribe"),
    (Subscribe(Channels::Patterns), "psubscribe"),
    (Subscribe(Channels::Sharded), "ssubscribe"),
    (Unsubscribe(Channels::Named), "unsubscribe"),
    (Unsubscribe(Channels::Patterns), "punsubscribe"),
    (Unsubscribe(Channels::Sharded), "sunsubscribe"),
    (Closing, "quit"),
    (Unpairing, "monitor psync replconf sync"),
];

const SUBCOMMANDS: &[(&str, &str, Kind)] = &[
    ("acl", "deluser", Sweeping),
    ("acl", "load", Sweeping),
    ("acl", "setuser", Sweeping),
    ("client", "kill", Closing),
    ("client", "reply", Unpairing),
    ("client", "tracking", Tracking),
    ("cluster", "reset", Sweeping),
    ("config", "set", Sweeping),
    ("script", "debug", Unpairing),
];

/// The writes whose replies are always small. So is `SET`'s, without `GET`.
const SMALL_WRITES: &str = "append decr decrby del expire expireat hdel hincrby hincrbyfloat hmset hset hsetnx incr \
     incrby incrbyfloat lpush ltrim mset persist pexpire pexpireat pfadd psetex publish rpush sadd setbit setex \
     setnx srem unlink xadd zadd zincrby zrem zremrangebyscore";
/// Beside the cacheable ones, the reads that mean the same on any connection, and can be sent twice.
const OTHER_READS: &str = "ping pttl ttl";

/// The kind of shared connection that a command can take.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Sharing {
    Reads,
    Writes,
}

impl Sharing {
    pub(crate) fn of(request: &Request<'_>, kind: Kind) -> Option<Self> {
        static KNOWN: LazyLock<HashMap<&[u8], Sharing>> = LazyLock::new(|| {
            let lists =
                [(SMALL_WRITES, Sharing::Writes), (OTHER_READS, Sharing::Reads)].into_iter();
            lists
                .flat_map(|(names, it)| names.split(' ').map(move |name| (name.as_bytes(), it)))
                .collect()
        });
        match kind {
            _ if !request.is_whole() => None,
            Cacheable => Some(Self::Reads),
            Plain if request.has(0, "set") => {
                (3..request.args.len()).all(|at| !request.has(at, "get")).then_some(Self::Writes)
            }
            Plain => KNOWN.get(lowercase(request.args[0], &mut [0; MAX_NAME_BYTES])?).copied(),
            _ => None,
        }
    }
}

/// Which cached replies a command may make wrong.
#[derive(Clone, Default)]
pub(crate) enum Effect {
    #[default]
    Nothing,
    Keys(Stripes),
    /// Redis knows which, and tells the tracking connection.
    Unknown,
    Everything,
}

impl Effect {
    const MAX_KEYS: usize = 1_024;

    pub(crate) fn add(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Everything, _) | (_, Self::Nothing) => {}
            (Self::Keys(ours), Self::Keys(more)) if ours.len() < Self::MAX_KEYS => {
                ours.extend_from_slice(more);
            }
            (Self::Nothing, _) | (_, Self::Everything) => *self = other.clone(),
            _ => *self = Self::Unknown,
        }
    }

    /// The same in a fixed size: a list of keys becomes `Unknown`.
    pub(crate) fn without_keys(&self) -> Self {
        if matches!(self, Self::Keys(_)) { Self::Unknown } else { self.clone() }
    }
}

pub(crate) struct Meaning<'a> {
    pub(crate) kind: Kind,
    pub(crate) keys: Args<'a>,
    pub(crate) effect: Effect,
}

impl<'a> Meaning<'a> {
    pub(crate) fn of(request: &Request<'a>, versions: &Versions) -> Self {
        let (mut kind, command) = named(request.args.first().copied().unwrap_or_default());
        if kind == Plain && command.is_some_and(|it| !it.has_keys()) {
            let is_it = |it: &&(_, _, _)| request.has(0, it.0) && request.has(1, it.1);
            kind = SUBCOMMANDS.iter().find(is_it).map_or(Plain, |it| it.2);
        }
        let (mut keys, mut written) = (Args::new(), Stripes::new());
        if let Some(command) = command {
            command.keys(&request.args, |key, usage| {
                keys.push(key);
                written
                    .extend((usage != Use::Read || kind == Mutating).then(|| versions.stripe(key)));
            });
        }
        let may_hide_keys =
            |it: Command| it.has_keys() && (keys.is_empty() || !it.has_only_first_key());
        let effect = match kind {
            Sweeping => Effect::Everything,
            Unknown => Effect::Unknown,
            Cacheable => Effect::Nothing,
            _ if !request.is_whole() && command.is_some_and(may_hide_keys) => Effect::Unknown,
            _ if written.is_empty() => Effect::Nothing,
            _ => Effect::Keys(written),
        };
        Self { kind, keys, effect }
    }
}

pub(crate) fn is_script(request: &Request<'_>) -> bool {
    request.args.first().and_then(|name| Command::named(name)).is_some_and(Command::is_script)
}

/// Whether it could be `AUTH`, `HELLO` or `SELECT` under a name from `rename-command`. A name with a dot is taken
/// for a module's command.
pub(crate) fn may_be_renamed(request: &Request<'_>) -> bool {
    request.args.first().is_some_and(|name| !name.contains(&b'.') && Command::named(name).is_none())
}

/// A name's kind, and where its keys are if that is known.
type Named = (Kind, Option<Command>);

fn named(name: &[u8]) -> Named {
    static KNOWN: LazyLock<HashMap<&[u8], Named>> = LazyLock::new(|| {
        let names = KINDS.iter().flat_map(|&(kind, it)| it.split(' ').map(move |it| (it, kind)));
        names.map(|(it, kind)| (it.as_bytes(), (kind, Command::named(it.as_bytes())))).collect()
    });
    let buffer = &mut [0; MAX_NAME_BYTES];
    let Some(lower) = lowercase(name, buffer) else { return (Unknown, None) };
    KNOWN.get(lower).copied().unwrap_or_else(|| {
        let command = Command::named(lower);
        let may_write_anything = command.is_none_or(Command::is_script) && !lower.ends_with(b"_ro");
        match command {
            Some(it) if it.is_cacheable() => (Cacheable, command),
            _ => (if may_write_anything { Unknown } else { Plain }, command),
        }
    })
}

fn lowercase<'a>(name: &[u8], buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let lower = buffer.get_mut(..name.len())?;
    lower.copy_from_slice(name);
    lower.make_ascii_lowercase();
    Some(lower)
}
