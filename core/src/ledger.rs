//! Exact counts for the heaviest keys, under their whole hash.
//!
//! The first `k` slots are the list, and keep their keys' text. The rest are the reserve: the
//! runners-up, whose text is taken from the add that lifts them into the list. A slot whose count
//! is 0 is vacant.

use alloc::{boxed::Box, vec, vec::Vec};
use core::mem;

use crate::bounds::MAX_K;
use crate::tournament::Tournament;

const MIN_RESERVE: usize = 16;
/// A sparse index keeps nearly every chain to one slot, where the vector code is fastest.
const HEADS_PER_SLOT: usize = 8;

const _: () = assert!(2 * MAX_K < u16::MAX as usize);

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub(crate) hash: u64,
    pub(crate) count: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Slot {
    pub(crate) entry: Entry,
    /// All ones for a runner-up, whose count may lift it into the list, and else 0.
    #[allow(dead_code, reason = "only the vector code asks, and some targets have none")]
    pub(crate) reserve_mask: u64,
    /// A [`link`] to the next slot in the chain, or 0 at its end.
    pub(crate) next: u32,
}

/// A link has this many bits set below its slot, which tell the vector code that the chain goes on.
pub(crate) const LINK_BITS: u32 = 2;

fn link(slot: usize) -> u32 {
    ((slot as u32 + 1) << LINK_BITS) - 1
}

#[derive(Clone)]
pub(crate) struct Ledger {
    /// The slots, and then one that stays vacant, for the heads of empty chains.
    pub(crate) slots: Box<[Slot]>,
    pub(crate) keys: Box<[Vec<u8>]>,
    /// The first slot of each chain of the index.
    heads: Box<[u16]>,
    list: Tournament,
    reserve: Tournament,
    /// The key that last left the list. Its buffer serves the next one that enters.
    expelled: Vec<u8>,
}

impl Ledger {
    pub(crate) fn capacity(k: usize) -> usize {
        k + k.max(MIN_RESERVE)
    }

    fn head_count(k: usize) -> usize {
        (Self::capacity(k) * HEADS_PER_SLOT).next_power_of_two()
    }

    pub(crate) fn memory_bytes(k: usize) -> usize {
        const KEY_HANDLE_BYTES: usize = 24;
        const SLOT_BYTES: usize = 32;
        const _: () = assert!(size_of::<Slot>() <= SLOT_BYTES);
        let slot_bytes = SLOT_BYTES + Tournament::BYTES_PER_PLAYER;
        (Self::capacity(k) + 1) * slot_bytes
            + Self::head_count(k) * size_of::<u16>()
            + k * KEY_HANDLE_BYTES
    }

    pub(crate) fn new(k: usize) -> Self {
        let capacity = Self::capacity(k);
        Self {
            slots: vec![Slot::default(); capacity + 1].into(),
            keys: vec![Vec::new(); k].into(),
            heads: vec![capacity as u16; Self::head_count(k)].into(),
            list: Tournament::new(k),
            reserve: Tournament::new(capacity - k),
            expelled: Vec::new(),
        }
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.slots[..self.slots.len() - 1].iter().map(|slot| slot.entry)
    }

    pub(crate) fn count(&self, slot: usize) -> u64 {
        self.slots[slot].entry.count
    }

    /// The occupied slots, with the text of those in the list.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Entry, Option<&[u8]>)> {
        let occupied = self.entries().enumerate().filter(|(_, entry)| entry.count > 0);
        occupied.map(|(slot, entry)| (entry, self.keys.get(slot).map(Vec::as_slice)))
    }

    #[inline(always)]
    fn head_index(&self, hash: u64) -> usize {
        (hash >> 32) as usize & (self.heads.len() - 1)
    }

    /// The first slot of the key's chain.
    #[inline(always)]
    pub(crate) fn head(&self, hash: u64) -> usize {
        self.heads[self.head_index(hash)].into()
    }

    /// The key's slot, or else the last of its chain.
    pub(crate) fn search(&self, hash: u64) -> Result<usize, usize> {
        let mut slot = self.head(hash);
        while self.slots[slot].entry.hash != hash {
            slot = self.next(slot).ok_or(slot)?;
        }
        Ok(slot)
    }

    pub(crate) fn find(&self, hash: u64) -> Option<usize> {
        self.search(hash).ok()
    }

    fn next(&self, slot: usize) -> Option<usize> {
        let next = self.slots[slot].next;
        (next != 0).then_some((next >> LINK_BITS) as usize)
    }

    pub(crate) fn raise(&mut self, slot: usize, weight: u64) {
        self.slots[slot].entry.count = self.count(slot).saturating_add(weight);
    }

    /// Lower bounds on the counts in the list and in the reserve.
    #[allow(dead_code, reason = "only the vector code asks, and some targets have none")]
    pub(crate) fn bounds(&self) -> (u64, u64) {
        (self.list.bound(), self.reserve.bound())
    }

    /// Takes a new key into the reserve if it outweighs one there. Returns its slot, and the entry
    /// that had to go.
    pub(crate) fn admit(&mut self, entry: Entry) -> Option<(usize, Entry)> {
        let k = self.keys.len();
        let seat =
            self.reserve.lowest_below(entry.count, |seat| self.slots[k + seat].entry.count)?;
        let old = self.take(k + seat);
        self.put(k + seat, entry);
        self.reserve.set(seat, entry.count);
        Some((k + seat, old))
    }

    /// Moves a key from the reserve to the list if it outweighs one there. Returns the count of the
    /// key that it changed places with, whose text is then [`expelled`](Self::expelled).
    pub(crate) fn promote(&mut self, slot: usize, key: &[u8]) -> Option<u64> {
        let count = self.count(slot);
        let seat = self.list.lowest_below(count, |seat| self.slots[seat].entry.count)?;
        let (rising, falling) = (self.take(slot), self.take(seat));
        self.put(seat, rising);
        self.put(slot, falling);
        self.list.set(seat, rising.count);
        self.reserve.set(slot - self.keys.len(), falling.count);
        mem::swap(&mut self.keys[seat], &mut self.expelled);
        self.keys[seat].clear();
        self.keys[seat].reserve_exact(key.len());
        self.keys[seat].extend_from_slice(key);
        Some(falling.count)
    }

    pub(crate) fn expelled(&self) -> &[u8] {
        &self.expelled
    }

    pub(crate) fn halve(&mut self) {
        for slot in 0..self.slots.len() {
            match self.count(slot) / 2 {
                0 => drop(self.take(slot)),
                half => self.slots[slot].entry.count = half,
            }
        }
        self.rerank();
    }

    pub(crate) fn vacate(&mut self, slot: usize) {
        self.take(slot);
        self.keys.get_mut(slot).into_iter().for_each(Vec::clear);
        self.rerank();
    }

    /// Must follow any [`put`](Self::put) from outside.
    pub(crate) fn rerank(&mut self) {
        let k = self.keys.len();
        self.list.restart(|seat| self.slots[seat].entry.count);
        self.reserve.restart(|seat| self.slots[k + seat].entry.count);
    }

    /// Fills a vacant slot. A chain keeps its heaviest key first, where the vector code looks first.
    pub(crate) fn put(&mut self, slot: usize, entry: Entry) {
        if entry.count == 0 {
            return;
        }
        let head = self.head_index(entry.hash);
        let first = usize::from(self.heads[head]);
        let next = if self.count(first) >= entry.count {
            mem::replace(&mut self.slots[first].next, link(slot))
        } else {
            self.heads[head] = slot as u16;
            if self.count(first) == 0 { 0 } else { link(first) }
        };
        let reserve_mask = if slot < self.keys.len() { 0 } else { u64::MAX };
        self.slots[slot] = Slot { entry, reserve_mask, next };
    }

    /// Vacates a slot.
    fn take(&mut self, slot: usize) -> Entry {
        let after = self.next(slot);
        let Slot { entry, next, .. } = mem::take(&mut self.slots[slot]);
        if entry.count > 0 {
            let head = self.head_index(entry.hash);
            let mut before = usize::from(self.heads[head]);
            if before == slot {
                self.heads[head] = after.unwrap_or(self.slots.len() - 1) as u16;
            } else {
                while let Some(other) = self.next(before).filter(|&other| other != slot) {
                    before = other;
                }
                self.slots[before].next = next;
            }
        }
        entry
    }
}
