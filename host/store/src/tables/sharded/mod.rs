//! What the shared steps do differently on shards.
//!
//! A target's row is found by its name, and its reactions by its number. They are on one shard, but a vtgate
//! cannot know that, and would join them row by row. So the reactions are read in a second round trip.

pub(crate) mod barrier;
mod read;
mod write;

pub(crate) use self::read::{lock, read};
pub(crate) use self::write::write;
