//! The jobs that go through the reactions of a user or a target.

use serde::{Deserialize, Serialize};

use crate::names::{Target, User, sha256_half};
use crate::restrictions::Subject;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sweep {
    /// Hides the user's reactions or brings them back, as their ban says at each step.
    Ban(User),
    /// Removes those of one type or of any, that were made at this time or later.
    Remove {
        user: User,
        type_name: Option<String>,
        since_ms: i64,
    },
    MergeUsers {
        from: User,
        into: User,
    },
    /// Both have the same type.
    MergeTargets {
        from: Target,
        into: Target,
    },
}

impl Sweep {
    /// That of its job.
    pub fn id(&self) -> String {
        hex::encode(sha256_half(&self.json()))
    }

    pub fn is_merge(&self) -> bool {
        self.sides().is_some()
    }

    pub(crate) fn users(&self) -> Vec<&User> {
        match self {
            Self::Ban(user) | Self::Remove { user, .. } => vec![user],
            Self::MergeUsers { from, into } => vec![from, into],
            Self::MergeTargets { .. } => Vec::new(),
        }
    }

    /// A merge's source and its destination.
    pub(crate) fn sides(&self) -> Option<[Subject; 2]> {
        match self {
            Self::MergeUsers { from, into } => Some([from.into(), into.into()]),
            Self::MergeTargets { from, into } => Some([from.into(), into.into()]),
            Self::Ban(_) | Self::Remove { .. } => None,
        }
    }

    /// Any number may share a destination, and nothing else.
    pub(crate) fn crosses(&self, other: &Self) -> bool {
        let both = self.sides().zip(other.sides());
        both.is_some_and(|(own, other)| other.contains(&own[0]) || own.contains(&other[0]))
    }

    pub(crate) fn json(&self) -> String {
        serde_json::to_string(self).expect("plain data")
    }
}
