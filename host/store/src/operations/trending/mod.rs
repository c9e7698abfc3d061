//! Ranks targets by the reactions of a recent window.
//!
//! A transaction that adds or removes reactions appends one row to a log, which says in which second
//! each was made. Hosts fold the log into [summaries](summary): one for each type, kind and
//! [bucket](crate::buckets) of time, with the counts of its leading targets. A ranking adds up a window's
//! summaries to find the finalists, and counts their rows wherever that is cheap. It then counts
//! the [rivals] that the summaries cannot rule out, so that no target is missing that has twice the
//! last count.
//!
//! A reaction counts if it was made in the window and still stands, an imported one at its own time. A count
//! of up to 1,000 is exact to the second. A larger one is exact too, except that:
//!
//! - The window may start inside a bucket. If a target has over 1,000 reactions there, they are taken to be
//!   spread evenly over it.
//! - A full summary drops its least targets. A count can then be too low by up to the sum of the summaries'
//!   slack, and among targets with under twice the last count the list may be only a sample.
//! - Likes that another program writes to `thumb` after the first host has started are in no summary.

mod fold;
mod rank;
mod rivals;
mod summary;

pub use self::rank::{MAX_TRENDING, Trending};
