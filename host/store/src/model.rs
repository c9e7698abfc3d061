//! Posts and reactions, as every layer sees them.

use std::fmt;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::ids::{PostId, UserId};
use crate::kinds::{Action, Kind};
use crate::names::{Target, User};

/// The part of a post that its author writes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Draft {
    pub title: String,
    pub content: String,
    pub cover_img: String,
    pub author_id: Option<User>,
}

impl Draft {
    // The sizes of MySQL's columns, which hold for SQLite too so that data can move.
    pub const MAX_TITLE_CHARS: usize = 512;
    pub const MAX_COVER_CHARS: usize = 1024;
    pub const MAX_CONTENT_BYTES: usize = 65_535;

    /// Says which field is too long, if one is.
    pub fn excess(&self) -> Option<String> {
        let fields = [
            ("title", self.title.chars().count(), Self::MAX_TITLE_CHARS, "characters"),
            ("cover_img", self.cover_img.chars().count(), Self::MAX_COVER_CHARS, "characters"),
            ("content", self.content.len(), Self::MAX_CONTENT_BYTES, "bytes"),
        ];
        let (field, length, max, unit) = fields.into_iter().find(|it| it.1 > it.2)?;
        Some(format!("{field} may have {max} {unit}, not {length}"))
    }
}

/// A post without its count, which changes far more often and is cached apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Post {
    pub id: PostId,
    #[serde(flatten)]
    pub draft: Draft,
    pub created_at: String,
    pub updated_at: String,
}

/// What is known of a target. Only a post can be absent or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence<T> {
    Live(T),
    Absent,
    Deleted,
}

impl<T> Presence<T> {
    pub fn map<U>(self, f: impl FnOnce(T) -> U) -> Presence<U> {
        match self {
            Self::Live(value) => Presence::Live(f(value)),
            Self::Absent => Presence::Absent,
            Self::Deleted => Presence::Deleted,
        }
    }

    pub fn as_ref(&self) -> Presence<&T> {
        match self {
            Self::Live(value) => Presence::Live(value),
            Self::Absent => Presence::Absent,
            Self::Deleted => Presence::Deleted,
        }
    }

    pub fn live(self) -> Option<T> {
        match self {
            Self::Live(value) => Some(value),
            Self::Absent | Self::Deleted => None,
        }
    }
}

/// A row of `thumb`.
pub type Like = (UserId, PostId);

/// Where reactions are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Table {
    /// Numbered users' likes of posts.
    Likes,
    Reactions,
    /// Those of banned users, whichever table they came from.
    Hidden,
}

impl Table {
    pub(crate) fn of(user: &User, target: &Target) -> Self {
        if target.post().and(user.number()).is_some() { Self::Likes } else { Self::Reactions }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Likes => "thumb",
            Self::Reactions => "thumbup_reaction",
            Self::Hidden => "thumbup_hidden",
        }
    }

    pub(crate) fn target_column(self) -> &'static str {
        match self {
            Self::Likes => "blogId",
            Self::Reactions | Self::Hidden => "target",
        }
    }
}

/// A user gives a kind of reaction to a target, or takes it back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub user: User,
    pub target: Target,
    pub kind: Kind,
    pub action: Action,
    pub unix_ms: i64,
}

/// A line of the journal, as `Change::parse` reads it.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, target, kind, action, unix_ms } = self;
        write!(f, "{} {target} {} {kind} {unix_ms}", user.escaped(), *action as u8)
    }
}

impl Change {
    /// Reads `<user> <type>:<id> <action> <kind> <milliseconds>`.
    pub fn parse(line: &str) -> Option<Self> {
        // The last that `thumb` takes on MySQL. A later time would block the partition for good.
        const LAST_LIKE_MS: u64 = i32::MAX as u64 * 1_000;
        let (user, target, action, kind, time) = line.split(' ').collect_tuple()?;
        let (user, target) = (User::unescape(user)?, Target::unescape(target)?);
        let last_ms = match Table::of(&user, &target) {
            Table::Likes => LAST_LIKE_MS,
            _ => i64::MAX as u64,
        };
        Some(Self {
            user,
            target,
            kind: Kind::parse(kind.bytes().exactly_one().ok()?)?,
            action: Action::parse(action)?,
            unix_ms: time.parse::<u64>().ok()?.min(last_ms) as i64,
        })
    }
}

/// One that stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reaction {
    pub user: User,
    pub target: Target,
    pub kind: Kind,
    pub unix_ms: i64,
}

impl Reaction {
    /// Gives it or takes it back, as of its own time.
    pub(crate) fn change(self, action: Action) -> Change {
        let Self { user, target, kind, unix_ms } = self;
        Change { user, target, kind, action, unix_ms }
    }
}

/// Which page of a list, that runs from high ids to low.
#[derive(Clone, Copy)]
pub struct Window {
    pub highest: i64,
    pub limit: usize,
}

pub struct Page<T, Start = i64> {
    pub items: Vec<T>,
    /// Where the next page starts, if there is one.
    pub next: Option<Start>,
}

pub(crate) fn now_unix_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

pub fn rfc3339(unix_seconds: i64) -> String {
    const END_OF_9999: i64 = 253_402_300_799;
    let since = Duration::from_secs(unix_seconds.clamp(0, END_OF_9999) as u64);
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_the_journal_is_read_whole_or_not_at_all() {
        for line in ["9007199254740993 post:2 1 1 5", "a%20b post:2 0 1 5001", "7 a:b%3A 2 z 5001"]
        {
            assert_eq!(Change::parse(line).unwrap().to_string(), line);
        }
        let bad = ["", "1 2 1 5", "1 post:0 1 1 5", "1 post:2 1 1 -5", "a a:b 3 1 5"];
        for line in bad.into_iter().chain(["a a:b 1 0 5", "a a:%FF 1 1 5", "a b 1 1 5"]) {
            assert_eq!(Change::parse(line), None, "{line}");
        }
    }
}
