//! What becomes of each row of an import.

use crate::error::Error;

#[derive(Clone, Debug)]
pub enum Fate {
    Added,
    /// It has taken the place of an earlier kind, on an exclusive type.
    Replaced,
    Withdrawn,
    /// What it asks for is so already.
    Present,
    /// It would undo a reaction that is not known to be older, and that stays as it is.
    Outdated,
    /// An earlier import took it, so it is not applied again.
    Earlier,
    /// The same, but it is no longer there.
    Gone,
    NoSuchPost,
    /// Its post has been deleted, and so can never have it.
    PostDeleted,
    /// Its user has been erased since the import began.
    Erased,
    Refused(Error),
}
