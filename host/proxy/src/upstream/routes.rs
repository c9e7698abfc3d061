//! Which node has which key.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use thumbup_redis::{Address, Primaries, SLOTS};

use super::node::Node;

pub(crate) struct Routes {
    pub(crate) nodes: Vec<Arc<Node>>,
    /// Each slot's index in `nodes`. Empty outside a cluster.
    owners: Vec<u16>,
    pub(super) primaries: Primaries,
    /// The same in every proxy that has these routes.
    pub(crate) fingerprint: u64,
}

impl Routes {
    pub(super) fn new(primaries: Primaries, node: impl FnMut(&Address) -> Arc<Node>) -> Self {
        let mut owners = Vec::new();
        for (index, ranges) in (0..).zip(primaries.values()) {
            for slot in ranges.iter().cloned().flatten() {
                owners.resize(SLOTS.into(), 0);
                owners[usize::from(slot % SLOTS)] = index;
            }
        }
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one(&primaries);
        Self { nodes: primaries.keys().map(node).collect(), owners, primaries, fingerprint }
    }

    pub(crate) fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    pub(crate) fn owner(&self, key: &[u8]) -> &Arc<Node> {
        self.slot_owner(thumbup_redis::slot(key))
    }

    pub(crate) fn slot_owner(&self, slot: u16) -> &Arc<Node> {
        let owner = self.owners.get(usize::from(slot));
        &self.nodes[owner.map_or(0, |&index| index.into())]
    }

    pub(crate) fn find(&self, address: &Address) -> Option<&Arc<Node>> {
        self.nodes.iter().find(|node| node.address == *address)
    }

    /// For commands without keys. With all subscribers on one node, `PUBLISH` counts them.
    pub(crate) fn home(&self) -> &Arc<Node> {
        self.nodes.iter().find(|node| !node.is_down()).unwrap_or(&self.nodes[0])
    }
}
