//! Exact counts for the heaviest keys, under their whole 64-bit hash.
//!
//! The first `k` slots are the list, and keep their keys' text. The rest are the reserve: the
//! runners-up, whose text is taken from the add that lifts them into the list. A slot whose count
//! is 0 is vacant.

use alloc::{boxed::Box, vec, vec::Vec};
use core::mem;

use crate::tournament::Tournament;

/// Set in a link when the chain goes on behind the slot that the link names.
pub(crate) const MORE: u16 = 1 << 15;
const MIN_RESERVE: usize = 16;
/// A sparse index keeps nearly every chain to one slot, which the vector code needs.
const HEADS_PER_SLOT: usize = 8;

const _: () = assert!(2 * crate::Config::MAX_K < MORE as usize);

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub(crate) hash: u64,
    pub(crate) count: u64,
}

#[derive(Clone)]
pub(crate) struct Ledger {
    /// The slots, and then a sentinel that ends every chain.
    pub(crate) entries: Box<[Entry]>,
    pub(crate) keys: Box<[Vec<u8>]>,
    pub(crate) heads: Box<[u16]>,
    next: Box<[u16]>,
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
        let slot_bytes = size_of::<Entry>() + size_of::<u16>() + Tournament::BYTES_PER_PLAYER;
        (Self::capacity(k) + 1) * slot_bytes
            + Self::head_count(k) * size_of::<u16>()
            + k * KEY_HANDLE_BYTES
    }

    pub(crate) fn new(k: usize) -> Self {
        let capacity = Self::capacity(k);
        let mut entries = vec![Entry::default(); capacity + 1];
        // A hash that happens to equal the sentinel's finds a count that cannot be raised.
        entries[capacity].count = u64::MAX;
        Self {
            entries: entries.into(),
            keys: vec![Vec::new(); k].into(),
            heads: vec![capacity as u16; Self::head_count(k)].into(),
            next: vec![capacity as u16; capacity].into(),
            list: Tournament::new(k),
            reserve: Tournament::new(capacity - k),
            expelled: Vec::new(),
        }
    }

    pub(crate) fn slots(&self) -> &[Entry] {
        &self.entries[..self.next.len()]
    }

    /// The occupied slots, with the text of those in the list.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Entry, Option<&[u8]>)> {
        let occupied = self.slots().iter().enumerate().filter(|(_, entry)| entry.count > 0);
        occupied.map(|(slot, &entry)| (entry, self.keys.get(slot).map(Vec::as_slice)))
    }

    #[inline(always)]
    pub(crate) fn head_index(&self, hash: u64) -> usize {
        (hash >> 16) as usize & (self.heads.len() - 1)
    }

    pub(crate) fn find(&self, hash: u64) -> Option<usize> {
        let mut slot = usize::from(self.heads[self.head_index(hash)] & !MORE);
        while let Some(&next) = self.next.get(slot) {
            if self.entries[slot].hash == hash {
                return Some(slot);
            }
            slot = next.into();
        }
        None
    }

    /// No key in the list has a lower count.
    pub(crate) fn list_bound(&self) -> u64 {
        self.list.bound()
    }

    /// No key in the reserve has a lower count.
    pub(crate) fn reserve_bound(&self) -> u64 {
        self.reserve.bound()
    }

    /// Takes a new key into the reserve if it outweighs one there. Returns its slot, and the entry
    /// that had to go.
    pub(crate) fn admit(&mut self, entry: Entry) -> Option<(usize, Entry)> {
        let k = self.keys.len();
        let seat = self.reserve.lowest_below(entry.count, |seat| self.entries[k + seat].count)?;
        let old = self.take(k + seat);
        self.put(k + seat, entry);
        self.reserve.set(seat, entry.count);
        Some((k + seat, old))
    }

    /// Moves a key from the reserve to the list if it outweighs one there. Returns the count of the
    /// key that it changed places with, whose text is then [`expelled`](Self::expelled).
    pub(crate) fn promote(&mut self, slot: usize, key: &[u8]) -> Option<u64> {
        let count = self.entries[slot].count;
        let seat = self.list.lowest_below(count, |seat| self.entries[seat].count)?;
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
        for slot in 0..self.next.len() {
            match self.entries[slot].count / 2 {
                0 => drop(self.take(slot)),
                half => self.entries[slot].count = half,
            }
        }
        self.rerank();
    }

    /// Must follow any [`put`](Self::put) from outside.
    pub(crate) fn rerank(&mut self) {
        let k = self.keys.len();
        self.list.restart(|seat| self.entries[seat].count);
        self.reserve.restart(|seat| self.entries[k + seat].count);
    }

    /// Fills a vacant slot. A chain keeps its heaviest key first, where the vector code looks.
    pub(crate) fn put(&mut self, slot: usize, entry: Entry) {
        if entry.count == 0 {
            return;
        }
        self.entries[slot] = entry;
        let head = self.head_index(entry.hash);
        let first = usize::from(self.heads[head] & !MORE);
        if first < self.next.len() && self.entries[first].count >= entry.count {
            self.next[slot] = mem::replace(&mut self.next[first], slot as u16);
            self.set_head(head, first);
        } else {
            self.next[slot] = first as u16;
            self.set_head(head, slot);
        }
    }

    /// Vacates a slot.
    fn take(&mut self, slot: usize) -> Entry {
        let entry = mem::take(&mut self.entries[slot]);
        if entry.count > 0 {
            let head = self.head_index(entry.hash);
            let mut first = usize::from(self.heads[head] & !MORE);
            if first == slot {
                first = self.next[slot].into();
            } else {
                let mut before = first;
                while usize::from(self.next[before]) != slot {
                    before = self.next[before].into();
                }
                self.next[before] = self.next[slot];
            }
            self.set_head(head, first);
        }
        entry
    }

    fn set_head(&mut self, head: usize, first: usize) {
        let more = self.next.get(first).is_some_and(|&next| usize::from(next) < self.next.len());
        self.heads[head] = first as u16 | if more { MORE } else { 0 };
    }
}
