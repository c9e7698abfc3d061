//! Ranks targets by the reactions of a recent window.
//!
//! A transaction that adds or removes reactions appends one row to a log, which says in which second
//! each was made. Hosts fold the log into [summaries](summary): one for each type, kind and
//! [bucket](crate::buckets) of time, with the counts of its leading targets. A ranking adds up a window's
//! summaries to find the finalists, and counts their rows wherever that is cheap. It then counts
//! the [rivals] that the summaries cannot rule out, so that no target is missing that has twice the
//! last count.

mod fold;
mod rank;
mod rivals;
mod summary;

pub use self::rank::{MAX_TRENDING, Trending};
