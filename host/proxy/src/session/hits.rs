//! The entries that a session has gathered for its next commands.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::time::Instant;

use crate::cache::{Entry, ReplyCache};
use smallvec::SmallVec;

/// Each key with its link.
pub(super) type Keys = SmallVec<[(usize, SmallVec<[u8; 32]>); 2]>;

#[derive(Default)]
pub(super) struct Hits {
    /// The next command's, which wants a confirmation.
    pub(super) first: Option<Arc<Entry>>,
    /// Those of the next commands.
    pub(super) entries: VecDeque<Arc<Entry>>,
    is_confirmed: bool,
    /// When the next command arrived, if it was gathered alone.
    pub(super) lone_since: Option<Instant>,
    pub(super) last_asked: Option<Instant>,
    /// With `--observe`: the link and the time of a read that would have been a hit.
    pub(super) probe: Option<(usize, Instant)>,
}

impl Hits {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn confirm(&mut self) {
        self.is_confirmed = true;
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        (self.is_confirmed, self.lone_since) = (false, None);
    }

    /// The next command's confirmed entry. An error says whether it had one that is no longer valid.
    pub(super) fn take(&mut self, cache: &ReplyCache, stripes: &[u32]) -> Result<Arc<Entry>, bool> {
        let entry = self.entries.pop_front().filter(|_| self.is_confirmed).ok_or(false)?;
        if cache.is_valid(&entry, stripes) {
            return Ok(entry);
        }
        self.entries.clear();
        Err(true)
    }
}
