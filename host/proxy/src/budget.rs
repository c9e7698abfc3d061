//! Keeps the proxy from costing Redis more than it saves.
//!
//! Caching takes commands of the proxy's own. Those are paid for by hits, and by a sixteenth of each
//! command that a client sends. So whatever the traffic, Redis gets at most that many more commands.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

/// Credit is counted in sixteenths of a command.
const COMMAND: i64 = 16;
const FIRST_CREDIT: i64 = 16 * COMMAND;
/// Enough for a fill of the most keys.
const MAX_CREDIT: i64 = 160 * COMMAND;
/// A reply of this size costs Redis about as much again as the command did.
pub(crate) const BYTES_PER_READ: usize = 4 << 10;

pub(crate) struct Budget {
    credit: AtomicI64,
    is_enforced: AtomicBool,
    own_commands: AtomicU64,
}

impl Budget {
    pub(crate) fn new() -> Self {
        Self { credit: FIRST_CREDIT.into(), is_enforced: true.into(), own_commands: 0.into() }
    }

    pub(crate) fn enforce(&self, is_enforced: bool) {
        self.is_enforced.store(is_enforced, Relaxed);
    }

    /// Takes commands that clients have sent, and those that hits have saved.
    pub(crate) fn earn(&self, sent: u64, saved: u64) {
        let more = sent as i64 + COMMAND * saved as i64;
        let room = MAX_CREDIT - self.credit.load(Relaxed);
        if more.min(room) > 0 {
            self.credit.fetch_add(more.min(room), Relaxed);
        }
    }

    pub(crate) fn allows(&self, commands: usize) -> bool {
        !self.is_enforced.load(Relaxed) || self.credit.load(Relaxed) >= COMMAND * commands as i64
    }

    /// For the commands that caching takes.
    pub(crate) fn spend(&self, commands: usize) {
        self.credit.fetch_sub(COMMAND * commands as i64, Relaxed);
        self.count(commands);
    }

    /// For those that the proxy needs whether it caches or not.
    pub(crate) fn count(&self, commands: usize) {
        self.own_commands.fetch_add(commands as u64, Relaxed);
    }

    pub(crate) fn own_commands(&self) -> u64 {
        self.own_commands.load(Relaxed)
    }
}
