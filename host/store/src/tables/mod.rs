//! The steps that several operations share. Each runs in its caller's transaction.

pub(crate) mod apply;
pub(crate) mod authors;
pub(crate) mod batches;
pub(crate) mod counters;
pub(crate) mod cursors;
pub(crate) mod dead_letters;
pub(crate) mod events;
pub(crate) mod hidden;
pub(crate) mod jobs;
pub(crate) mod log;
pub(crate) mod pending;
pub(crate) mod reactions;
pub(crate) mod restrictions;
pub(crate) mod sequencer;
pub(crate) mod setup;
mod sharded;
pub(crate) mod targets;
pub(crate) mod trend_log;
pub(crate) mod types;
