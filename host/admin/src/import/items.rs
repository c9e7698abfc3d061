//! What a row of a file can ask for.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use thumbup_store::{Declaration, Party, PostRecord, Sanction, Target, User};
use thumbup_tools::records::Fault;

/// What to do about a row that lacks its kind.
pub(super) const EMPTY_KIND: &str =
    "give such rows a kind with --kind, or leave them out with --where";

pub(super) enum Item {
    Reaction {
        user: User,
        target: Target,
        kind: KindName,
        unix_ms: i64,
        has_time: bool,
    },
    Post(Box<PostRecord>),
    Type(Box<(String, Declaration)>),
    Sanction(Party, Sanction),
    NumericUserIds,
    GuestKey(String),
    Refused(Fault),
    /// Marked as deleted, or not wanted.
    LeftOut,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum KindName {
    Given(Arc<str>),
    Unsaid,
    Up,
    Down,
}

impl KindName {
    /// A cell may be huge, and this much is still too long to be any kind.
    pub(super) fn cut(text: &str) -> Self {
        Self::Given(text[..text.floor_char_boundary(512)].into())
    }
}

/// Recognises a reaction in another dump, whatever its row's time and other cells.
pub(super) fn digest(user: &User, target: &Target, kind: &KindName) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((user, target, kind))
}

/// Why a row gave no item.
pub(super) enum ItemError {
    Row(Fault),
    /// The user has to say how the file is meant.
    File(anyhow::Error),
}

impl From<Fault> for ItemError {
    fn from(fault: Fault) -> Self {
        Self::Row(fault)
    }
}
