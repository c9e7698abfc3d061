//! The entries of the two parts, each oldest first: two rings in one array.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

/// Each is also the slot of its ring's head, which is no entry.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Part {
    #[default]
    Window,
    Main,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub(super) hash: u64,
    pub(super) weight: u64,
    /// When it was inserted, or last found to have hits.
    pub(super) used_at: u32,
    /// The same, from its last stay in the cache.
    pub(super) used_before: Option<u32>,
    /// The age at which `count` was right.
    pub(super) age: u16,
    pub(super) count: u8,
    /// Reads that are not yet in `count`.
    pub(super) hits: u8,
    pub(super) link: Link,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    part: Part,
    previous: u32,
    next: u32,
}

pub(super) struct Queues {
    nodes: Vec<Node>,
    free: Vec<u32>,
    weights: [u64; 2],
}

impl Queues {
    pub(super) fn new() -> Self {
        let head = |part: Part| {
            let link = Link { part, previous: part as u32, next: part as u32 };
            Node { link, ..Node::default() }
        };
        let nodes = [Part::Window, Part::Main].map(head).into();
        Self { nodes, free: Vec::new(), weights: [0; 2] }
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len() - self.free.len() - self.weights.len()
    }

    pub(super) fn weight(&self, part: Part) -> u64 {
        self.weights[part as usize]
    }

    pub(super) fn total_weight(&self) -> u64 {
        self.weights.iter().sum()
    }

    pub(super) fn front(&self, part: Part) -> Option<u32> {
        Some(self[part as u32].link.next).filter(|&slot| slot != part as u32)
    }

    pub(super) fn add(&mut self, node: Node, part: Part) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        });
        self[slot] = node;
        self.link(slot, part);
        slot
    }

    pub(super) fn remove(&mut self, slot: u32) {
        self.unlink(slot);
        self.free.push(slot);
    }

    pub(super) fn move_to_back(&mut self, slot: u32, part: Part) {
        self.unlink(slot);
        self.link(slot, part);
    }

    pub(super) fn reweigh(&mut self, slot: u32, weight: u64) {
        let old = core::mem::replace(&mut self[slot].weight, weight);
        let part = self[slot].link.part;
        self.weights[part as usize] = self.weight(part) - old + weight;
    }

    fn link(&mut self, slot: u32, part: Part) {
        let previous = core::mem::replace(&mut self[part as u32].link.previous, slot);
        self[previous].link.next = slot;
        self[slot].link = Link { part, previous, next: part as u32 };
        self.weights[part as usize] += self[slot].weight;
    }

    fn unlink(&mut self, slot: u32) {
        let Link { part, previous, next } = self[slot].link;
        self[previous].link.next = next;
        self[next].link.previous = previous;
        self.weights[part as usize] -= self[slot].weight;
    }
}

impl Index<u32> for Queues {
    type Output = Node;

    fn index(&self, slot: u32) -> &Node {
        &self.nodes[slot as usize]
    }
}

impl IndexMut<u32> for Queues {
    fn index_mut(&mut self, slot: u32) -> &mut Node {
        &mut self.nodes[slot as usize]
    }
}
