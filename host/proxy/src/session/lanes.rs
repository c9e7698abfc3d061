//! The shared connections that a client uses, and what it has sent where.

use std::sync::Arc;

use crate::upstream::Lane;

#[derive(Default)]
pub(super) struct Pooling {
    /// By [`Sharing`](crate::command::Sharing).
    pub(super) lanes: [Option<Arc<Lane>>; 2],
    pub(super) lone_commands: u8,
    pub(super) has_given_up_own: bool,
    pub(super) written_key: Vec<u8>,
    /// Its present connection has not seen all its writes.
    pub(super) has_written_elsewhere: bool,
}

impl Pooling {
    /// For when its mode or its server may have changed.
    pub(super) fn leave_lanes(&mut self) {
        (self.lanes, self.lone_commands) = Default::default();
    }

    pub(super) fn has_lane(&self) -> bool {
        self.lanes.iter().flatten().any(|lane| lane.is_open())
    }
}
