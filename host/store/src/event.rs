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
    /// By a job.
    CountChanged {
        target: Target,
        kind: String,
        count: i64,
    },
    TargetDeleted(Target),
    /// `into` is an id of the same type.
    TargetMerged {
        target: Target,
        into: String,
    },
    UserErased(User),
    UserBanned {
        user: User,
        keeps_reactions: bool,
    },
    UserUnbanned(User),
    /// `into` is `None` once that user has been erased.
    UserMerged {
        user: User,
        into: Option<User>,
    },
}

impl EventKind {
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Reaction { target, .. }
            | Self::CountChanged { target, .. }
            | Self::TargetDeleted(target)
            | Self::TargetMerged { target, .. } => Some(target),
            _ => None,
        }
    }

    pub fn user(&self) -> Option<&User> {
        match self {
            Self::Reaction { user, .. }
            | Self::UserErased(user)
            | Self::UserBanned { user, .. }
            | Self::UserUnbanned(user)
            | Self::UserMerged { user, .. } => Some(user),
            _ => None,
        }
    }
}
