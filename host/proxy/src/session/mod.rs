//! One client's connection, and its links to Redis.
//!
//! Commands go out in `dispatch`, each leaving a `Pending` in a queue, and `deliver` pairs replies
//! with that queue. One task does both, so a session needs no lock. Nothing is read from a side
//! while the other has no room, so a slow client backs up into Redis as it would without a proxy.

mod cluster;
mod confirm;
mod deliver;
mod disguise;
mod dispatch;
mod fold;
mod hits;
mod lanes;
mod link;
mod loss;
mod mode;
mod parts;
mod pending;
mod pieces;
mod policy;
mod pooling;
mod reads;
mod redirect;
mod run;
mod scan;
mod sentinel;
mod split;
mod spread;
mod state;
mod subscriptions;
mod unblock;

pub(crate) use self::run::serve;
