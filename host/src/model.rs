//! Posts and likes, as every layer sees them.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::ids::{PostId, UserId};

/// The part of a post that its author writes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub(crate) title: String,
    pub(crate) content: String,
    pub(crate) cover_img: String,
    pub(crate) author_id: Option<UserId>,
}

/// A post without its count, which changes far more often and is cached apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Post {
    pub(crate) id: PostId,
    #[serde(flatten)]
    pub(crate) draft: Draft,
    pub(crate) created_at: String,
    pub(crate) updated_at: String,
}

/// What is known of a post's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence<T> {
    Live(T),
    Absent,
    Deleted,
}

impl<T> Presence<T> {
    pub(crate) fn map<U>(self, f: impl FnOnce(T) -> U) -> Presence<U> {
        match self {
            Self::Live(value) => Presence::Live(f(value)),
            Self::Absent => Presence::Absent,
            Self::Deleted => Presence::Deleted,
        }
    }

    pub(crate) fn as_ref(&self) -> Presence<&T> {
        match self {
            Self::Live(value) => Presence::Live(value),
            Self::Absent => Presence::Absent,
            Self::Deleted => Presence::Deleted,
        }
    }

    pub(crate) fn live(self) -> Option<T> {
        match self {
            Self::Live(value) => Some(value),
            Self::Absent | Self::Deleted => None,
        }
    }
}

/// A final state, not a step, so applying it twice does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Like {
    pub(crate) user: UserId,
    pub(crate) post: PostId,
    pub(crate) liked: bool,
    pub(crate) unix_seconds: i64,
}

/// Which page of a list, that runs from high ids to low.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) highest: i64,
    pub(crate) limit: usize,
}

pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    /// The `highest` of the next page, if there is one.
    pub(crate) next: Option<i64>,
}

/// Where a read was answered, from the nearest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tier {
    L1,
    L2,
    Database,
    /// An old value, given because a back end failed.
    Stale,
}

pub(crate) fn rfc3339(unix_seconds: i64) -> String {
    const END_OF_9999: i64 = 253_402_300_799;
    let since = Duration::from_secs(unix_seconds.clamp(0, END_OF_9999) as u64);
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since).to_string()
}
