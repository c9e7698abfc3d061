//! Redis's side: which nodes there are, and hearing from each what has changed.

mod node;
mod routes;
mod topology;

pub(crate) use self::node::Node;
pub(crate) use self::routes::Routes;
pub(crate) use self::topology::Upstream;
