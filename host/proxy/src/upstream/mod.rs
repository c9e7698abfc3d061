//! Redis's side: which nodes there are, and hearing from each what has changed.

mod connect;
mod identity;
mod lane;
mod node;
mod routes;
mod topology;
mod tracker;

pub(crate) use self::connect::connect;
pub(crate) use self::identity::{Identity, Match, Question};
pub(crate) use self::lane::{Lane, Returned};
pub(crate) use self::node::Node;
pub(crate) use self::routes::Routes;
pub(crate) use self::topology::Upstream;
pub(crate) use self::tracker::{Checks, Outcome, Receipt};
