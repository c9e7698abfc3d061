//! Rewrites what a cluster's nodes say, so that it seems to come from one server.

use bytes::Buf;

use super::fold::Fold;
use super::pending::Sink;
use super::state::{Frame, Session};
use crate::report::Usage;
use crate::resp::{Request, bulk, first_word, map, number};

/// A node's id has 40 hexadecimal digits.
const ID: &str = "7468756d6275702070726f787920202020202020";

impl Session {
    /// Names the proxy as the one node, so that a client that knows clusters does not go around it.
    pub(super) fn describe_cluster(&self, request: &Request<'_>) -> Option<String> {
        request.has(0, "cluster").then_some(())?;
        let (ip, port, last) = (
            self.local.ip().to_canonical().to_string(),
            self.local.port(),
            thumbup_redis::SLOTS - 1,
        );
        let map = |fields: &[(&str, String)]| map(self.mode.is_resp3, fields);
        if request.has(1, "slots") {
            Some(format!("*1\r\n*3\r\n:0\r\n:{last}\r\n*3\r\n{}:{port}\r\n{}", bulk(&ip), bulk(ID)))
        } else if request.has(1, "nodes") {
            Some(bulk(&format!("{ID} {ip}:{port}@0 myself,master - 0 0 1 connected 0-{last}\n")))
        } else if request.has(1, "myid") {
            Some(bulk(ID))
        } else if request.has(1, "shards") {
            let node = map(&[
                ("id", bulk(ID)),
                ("port", format!(":{port}\r\n")),
                ("ip", bulk(&ip)),
                ("endpoint", bulk(&ip)),
                ("role", bulk("master")),
                ("replication-offset", ":0\r\n".into()),
                ("health", bulk("online")),
            ]);
            let slots = format!("*2\r\n:0\r\n:{last}\r\n");
            Some(format!("*1\r\n{}", map(&[("slots", slots), ("nodes", format!("*1\r\n{node}"))])))
        } else {
            None
        }
    }

    /// Drops or replaces the start of an array, which has come whole. One value of it remains.
    pub(super) fn rewrite_head(&mut self, frame: &mut Frame) {
        let inbound = &mut self.links[frame.link].buffers.inbound;
        match frame.pending.as_ref().map(|pending| &pending.sink) {
            Some(Sink::Element) if inbound.starts_with(b"*1\r\n") => inbound.advance(4),
            Some(Sink::Page(cursor)) => {
                let Some((word, length @ 1..)) = first_word(inbound) else { return };
                let cursor = cursor.next(number(word).map_or(0, i64::unsigned_abs)).to_string();
                let head = format!("*2\r\n{}", bulk(&cursor));
                self.client.outbound.extend_from_slice(head.as_bytes());
                inbound.advance(length);
            }
            _ => {}
        }
    }

    pub(super) fn add_element(&mut self, usage: Usage, bytes: usize) {
        self.account(usage, bytes);
        self.cluster.open_elements -= 1;
        if self.cluster.open_elements == 0 {
            self.spool = std::mem::take(&mut self.cluster.held_pushes).into();
        }
    }

    pub(super) fn add_share(&mut self, fold: Fold, is_last: bool, usage: Usage) {
        self.cluster.shares.fold(fold);
        if is_last {
            self.spool = self.cluster.shares.finish().into();
        }
        self.account(usage, self.spool.len());
    }
}
