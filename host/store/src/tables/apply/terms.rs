//! On what terms a batch of changes is applied.

use crate::restrictions::KnownRestrictions;
use crate::tables::setup::Mode;

/// Where changes come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Users made them, and each is answered after the commit.
    Requests,
    /// Users made them, and the journal has answered.
    Journal,
    /// They undo no later reaction, and no event tells of them. They are void if their user's erasure
    /// began at `since_ms` or later. One that is dated `undated_ms` has no time, and undoes nothing.
    Import { since_ms: i64, undated_ms: i64 },
    /// A job takes reactions away, and puts them elsewhere with their times. There they undo no later one.
    /// Its events tell only of counts.
    Job,
}

/// How a batch is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attempt {
    /// Together with the transaction's next statement. One refused change fails it all.
    Whole,
    /// Under savepoints, which find the changes that are refused and keep the rest.
    Bisecting,
}

#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub(super) mode: &'a Mode,
    pub(super) restrictions: &'a KnownRestrictions,
    pub(super) origin: Origin,
    pub(super) attempt: Attempt,
}
