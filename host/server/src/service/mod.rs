//! What the routes ask of a host: one read, one write, and the jobs and the change log behind them.

mod commits;
mod edits;
mod erasure;
mod follower;
mod foreign_edits;
mod jobs;
pub(crate) mod live;
mod memory;
mod moderation;
mod read;
pub(crate) mod readiness;
pub(crate) mod trending;
pub(crate) mod types;
mod write;

pub(crate) use self::erasure::Eraser;
pub(crate) use self::follower::Follower;
pub(crate) use self::foreign_edits::{follow_database, follow_queue};
pub(crate) use self::jobs::Jobs;
pub(crate) use self::live::Live;
pub(crate) use self::memory::Memory;
pub(crate) use self::moderation::Moderator;
pub(crate) use self::read::{Reader, Seen};
pub(crate) use self::write::Writer;
