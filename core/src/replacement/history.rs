//! What is remembered of keys that are not in the cache: how often they were read, and when they left.

use alloc::{boxed::Box, vec};

use super::queues::{Node, Part};
use crate::bucket::LANES;
use crate::hash::SPREAD;
use crate::table::{Table, index};

/// A key has *just* left a part until that has lost a further cache's worth divided by this.
const JUST_LEFT_DIVISOR: usize = 10;
const MIN_JUST_LEFT: usize = 4;
const DECAY: f64 = 0.92;

/// A later key with the same index overwrites it.
#[derive(Clone, Copy, Default)]
struct Ghost {
    /// Part of the hash, and never 0.
    tag: u32,
    used_at: u32,
    /// How many keys its part had lost by then.
    losses: u32,
}

pub(super) struct Past {
    pub(super) count: u8,
    pub(super) used_at: Option<u32>,
    pub(super) just_left: Option<Part>,
}

pub(super) struct History {
    /// The size of cache that it was made for.
    entries: usize,
    counts: Table,
    /// For each part, or the window's flood would wash out the main part's few.
    ghosts: [Box<[Ghost]>; 2],
    losses: [u32; 2],
    random: u64,
}

impl History {
    pub(super) fn new(entries: usize) -> Self {
        let ghosts = [2 * entries, entries / 2].map(|it| vec![Ghost::default(); it + 16].into());
        let counts = Table::new(entries + 1, LANES, DECAY);
        Self { entries, counts, ghosts, losses: [0; 2], random: 0 }
    }

    /// A cache that never fills needs no history, and one with a limit in bytes knows its entries only then.
    pub(super) fn make_room(&mut self, entries: usize) {
        if entries > 2 * self.entries {
            *self = Self::new(entries);
        }
    }

    pub(super) fn take(&mut self, hash: u64) -> Past {
        let count = self.counts.remove(hash) as u8;
        let mut past = Past { count, used_at: None, just_left: None };
        for part in [Part::Window, Part::Main] {
            let ghosts = &mut self.ghosts[part as usize];
            let ghost = &mut ghosts[index(hash, ghosts.len())];
            if ghost.tag == hash as u32 {
                let since = self.losses[part as usize].wrapping_sub(ghost.losses) as usize;
                let is_recent = since < (self.entries / JUST_LEFT_DIVISOR).max(MIN_JUST_LEFT);
                (past.used_at, past.just_left) = (Some(ghost.used_at), is_recent.then_some(part));
                ghost.tag = 0;
            }
        }
        past
    }

    pub(super) fn add_count(&mut self, hash: u64, count: u8) {
        if count > 0 {
            self.random = (self.random ^ hash).wrapping_mul(SPREAD);
            self.counts.add(hash, count.into(), true, self.random);
        }
    }

    pub(super) fn add_ghost(&mut self, &Node { hash, used_at, .. }: &Node, part: Part) {
        let (ghosts, losses) = (&mut self.ghosts[part as usize], &mut self.losses[part as usize]);
        *losses = losses.wrapping_add(1);
        ghosts[index(hash, ghosts.len())] = Ghost { tag: hash as u32, used_at, losses: *losses };
    }

    pub(super) fn halve(&mut self) {
        self.counts.halve();
    }
}
