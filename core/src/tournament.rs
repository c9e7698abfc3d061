//! Finds the lowest of a set of counts that grow without telling it.
//!
//! It plays a knock-out tournament on the counts it last saw. Those are lower bounds, so a winner
//! whose count is unchanged is the true minimum, and any other winner is replayed. An add that only
//! raises a count therefore pays nothing here.

use alloc::{boxed::Box, vec};

#[derive(Clone)]
pub(crate) struct Tournament {
    seen: Box<[u64]>,
    /// A binary tree in an array: the root is at 1, and player `p` at `seen.len() + p`.
    winners: Box<[u16]>,
}

impl Tournament {
    pub(crate) const BYTES_PER_PLAYER: usize = size_of::<u64>() + 2 * size_of::<u16>();

    pub(crate) fn new(players: usize) -> Self {
        let mut new = Self { seen: vec![0; players].into(), winners: vec![0; 2 * players].into() };
        new.restart(|_| 0);
        new
    }

    /// Replays every match.
    pub(crate) fn restart(&mut self, count: impl Fn(usize) -> u64) {
        let players = self.seen.len();
        for player in 0..players {
            self.seen[player] = count(player);
            self.winners[players + player] = player as u16;
        }
        (1..players).rev().for_each(|node| self.play(node));
    }

    /// Records a count, which unlike the others may have fallen.
    pub(crate) fn set(&mut self, player: usize, count: u64) {
        self.seen[player] = count;
        let mut node = (self.seen.len() + player) / 2;
        while node > 0 {
            self.play(node);
            node /= 2;
        }
    }

    /// No count is lower than this.
    pub(crate) fn bound(&self) -> u64 {
        self.seen[usize::from(self.winners[1])]
    }

    /// The first player with the lowest count, if that is below `limit`.
    pub(crate) fn lowest_below(
        &mut self,
        limit: u64,
        count: impl Fn(usize) -> u64,
    ) -> Option<usize> {
        // When many counts have risen, one pass over all is quicker than replaying each.
        let mut replays_left = self.seen.len() / 8;
        while self.bound() < limit {
            let player = usize::from(self.winners[1]);
            if self.seen[player] == count(player) {
                return Some(player);
            }
            match replays_left.checked_sub(1) {
                Some(left) => {
                    replays_left = left;
                    self.set(player, count(player));
                }
                None => self.restart(&count),
            }
        }
        None
    }

    fn play(&mut self, node: usize) {
        let rank = |player: u16| u128::from(self.seen[usize::from(player)]) << 16 | player as u128;
        let (left, right) = (self.winners[2 * node], self.winners[2 * node + 1]);
        self.winners[node] =
            core::hint::select_unpredictable(rank(left) < rank(right), left, right);
    }
}
