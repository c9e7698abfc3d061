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
        let owner = self.owners.get(usize::from(thumbup_redis::slot(key)));
        &self.nodes[owner.map_or(0, |&index| index.into())]
    }

    pub(crate) fn find(&self, address: &Address) -> Option<&Arc<Node>> {
        self.nodes.iter().find(|node| node.address == *address)
    }

    /// For a client's commands without keys. A node that is tracked is known to be up.
    pub(crate) fn any(&self) -> &Arc<Node> {
        let first = fastrand::usize(..self.nodes.len());
        let mut nodes = self.nodes[first..].iter().chain(&self.nodes[..first]);
        nodes.find(|node| node.is_tracked()).unwrap_or(&self.nodes[first])
    }
}
