//! Which nodes of a cluster get a command without keys, and how their replies become one.
//!
//! It follows the `request_policy` and `response_policy` that `COMMAND` gives. Where the latter is `special`,
//! as for `INFO`, each reply describes its own node, and so one node is asked. So it is for `PING` and
//! `CLIENT SETNAME`, which must not fail while one shard is down. `PUBSUB` has no policy, but counts only
//! one node's subscribers. `SCRIPT LOAD` leaves out the replicas, so that it works while one is down: after a
//! failover, clients load their scripts again.

use super::fold::Fold::{self, *};
use crate::resp::Request;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nodes {
    Primaries,
    /// The replicas too, since any may become a primary.
    All,
}

const POLICIES: &[(Nodes, Fold, &[&str])] = &[
    (
        Nodes::All,
        AllSucceeded,
        &[
            "acl deluser",
            "acl save",
            "acl setuser",
            "config resetstat",
            "config rewrite",
            "config set",
            "script flush",
            "slowlog reset",
        ],
    ),
    (Nodes::All, Sum, &["latency reset", "slowlog len"]),
    (Nodes::All, Union, &["slowlog get"]),
    (
        Nodes::Primaries,
        AllSucceeded,
        &[
            "flushall",
            "flushdb",
            "function delete",
            "function flush",
            "function load",
            "function restore",
            "memory purge",
            "script load",
        ],
    ),
    (Nodes::Primaries, OneSucceeded, &["function kill", "randomkey", "script kill"]),
    (Nodes::Primaries, Least, &["script exists"]),
    (Nodes::Primaries, Sum, &["dbsize", "pubsub numpat", "pubsub numsub", "pubsub shardnumsub"]),
    (
        Nodes::Primaries,
        Union,
        &["cluster slot-stats", "keys", "pubsub channels", "pubsub shardchannels"],
    ),
];

/// `None` if one node answers it.
pub(super) fn policy(request: &Request<'_>) -> Option<(Nodes, Fold)> {
    let is_it = |name: &&str| name.split(' ').enumerate().all(|(at, word)| request.has(at, word));
    POLICIES
        .iter()
        .find(|(.., names)| names.iter().any(is_it))
        .map(|&(nodes, fold, _)| (nodes, fold))
}
