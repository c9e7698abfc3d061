//! What the feed tells.

use crate::names::{Target, User};

/// Events are in the order of these numbers, which have gaps. A cursor is the last one seen.
pub type Sequence = i64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub sequence: Sequence,
    pub unix_ms: i64,
    pub what: EventKind,
    /// Of a post: its author now, or when it was deleted.
    pub author: Option<User>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// `count` is that of this kind on this target, afterwards.
    Reaction {
        added: bool,
        target: Target,
        kind: String,
        user: User,
        count: i64,
    },
    TargetDeleted(Target),
    UserErased(User),
}

impl EventKind {
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Reaction { target, .. } | Self::TargetDeleted(target) => Some(target),
            Self::UserErased(_) => None,
        }
    }
}
