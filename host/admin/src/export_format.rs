//! The lines that `export` writes and `import` reads. Files outlive releases, so this only grows.

use serde::{Deserialize, Serialize};
use thumbup_store::{Declaration, Post, PostId, User};

/// The member that marks every line but a reaction's.
pub(crate) const TAG: &str = "thumbup";

#[derive(Serialize, Deserialize)]
#[serde(tag = "thumbup", rename_all = "snake_case")]
pub(crate) enum Tagged {
    /// The database reads digits as a number, so `007` is the user 7.
    NumericUserIds,
    /// A key that has signed guests' tokens.
    GuestKey {
        key: String,
    },
    Type {
        name: String,
        #[serde(flatten)]
        definition: Declaration,
    },
    /// Of a user, or by its digest of one who has been erased.
    Ban {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        user_id: Option<User>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        digest: Option<String>,
        #[serde(default)]
        keep_reactions: bool,
    },
    Lock {
        r#type: String,
        id: String,
    },
    /// A banned user's [`ReactionLine`]. It is marked so that nothing counts it by mistake.
    HiddenReaction {},
    Post(Post),
    DeletedPost {
        id: PostId,
    },
}

/// `import` finds these members as it finds those of any other program's lines.
#[derive(Serialize)]
pub(crate) struct ReactionLine<'a> {
    #[serde(flatten)]
    pub(crate) mark: Option<Tagged>,
    pub(crate) r#type: &'a str,
    pub(crate) id: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) user_id: &'a User,
    pub(crate) reacted_at: &'a str,
}
