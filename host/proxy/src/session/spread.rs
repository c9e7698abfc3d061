//! The commands that no one node of a cluster can answer.

use thumbup_redis::slot;

use super::fold::Fold;
use super::pending::{Pending, Sink};
use super::policy::{Nodes, policy};
use super::scan::Cursor;
use super::state::{HOME, Session};
use crate::command::{Effect, Kind, Meaning};
use crate::resp::{Request, encode};

/// Each part is remembered until it is answered.
const MAX_PARTS: usize = 10_000;

/// The commands that are split when their keys are in several slots, and the arguments of each part.
const SPLITS: [(&str, usize); 6] =
    [("del", 1), ("exists", 1), ("mget", 1), ("mset", 2), ("touch", 1), ("unlink", 1)];

impl Session {
    /// Says whether it has taken the command.
    pub(super) fn spread(&mut self, request: &Request<'_>, meaning: &Meaning<'_>) -> bool {
        let Meaning { kind, keys, .. } = meaning;
        let is_it = |(name, step): &&(&str, usize)| {
            request.has(0, name) && (request.args.len() - 1).is_multiple_of(*step)
        };
        if keys.len() > 1
            && keys.iter().any(|key| slot(key) != slot(keys[0]))
            && let Some(&(name, step)) = SPLITS.iter().find(is_it)
        {
            self.split(name, &request.args[1..], step);
        } else if !keys.is_empty() {
            return false;
        } else if let Some((among, fold)) = policy(request) {
            let mut nodes = self.routes.nodes.clone();
            if among == Nodes::All {
                nodes.extend_from_slice(&self.shared.upstream.replicas.load());
            }
            // The first to answer wins a tie, and `RANDOMKEY` must favour no node.
            fastrand::shuffle(&mut nodes);
            let links = nodes.into_iter().map(|node| self.link_to(node)).collect();
            self.share(request, links, fold, meaning);
        } else if *kind == Kind::Blocking && std::mem::take(&mut self.cluster.has_lost_writes) {
            let error =
                "-ERR the proxy has lost a connection that this client's writes went on\r\n";
            self.queue.push(Pending::ready(error));
        } else if *kind == Kind::Blocking {
            // WAIT holds for a connection's own writes, so each link that has any is asked.
            let replicas = self.shared.upstream.replicas.load();
            let has_written = |&link: &usize| {
                let link = &self.links[link];
                link.has_written && !replicas.iter().any(|it| it.address == link.node.address)
            };
            let links = Vec::from_iter((0..self.links.len()).filter(has_written));
            self.share(
                request,
                if links.is_empty() { vec![HOME] } else { links },
                Fold::Least,
                meaning,
            );
        } else if request.has(0, "scan") {
            return self.scan(request).is_some();
        } else if let Some(reply) = self.describe_cluster(request) {
            self.queue.push(Pending::ready(reply));
        } else {
            return false;
        }
        true
    }

    fn share(
        &mut self,
        request: &Request<'_>,
        links: Vec<usize>,
        fold: Fold,
        meaning: &Meaning<'_>,
    ) {
        self.shared.budget.count(links.len() - 1);
        for (index, &link) in links.iter().enumerate() {
            let pending =
                Pending::new(link, Sink::Share { fold, is_last: index + 1 == links.len() });
            let (effect, may_block) = (meaning.effect.clone(), meaning.kind == Kind::Blocking);
            self.send(request.raw, Pending { effect, is_fence: true, may_block, ..pending });
        }
    }

    fn split(&mut self, name: &str, args: &[&[u8]], step: usize) {
        let count = args.len() / step;
        if count > MAX_PARTS {
            let refusal = format!("-ERR the proxy takes at most {MAX_PARTS} keys across slots\r\n");
            return self.queue.push(Pending::ready(refusal));
        }
        self.shared.budget.count(count - 1);
        if name == "mget" {
            self.queue.push(Pending::new(HOME, Sink::Array(count)));
        }
        for (index, part) in args.chunks(step).enumerate() {
            let command = encode(&[&[name.as_bytes()], part].concat());
            let request = Request::from_encoded(&command);
            let Meaning { keys, effect, .. } = Meaning::of(&request, &self.shared.versions);
            let sink = if name == "mget" {
                Sink::Element
            } else {
                Sink::Share { fold: Fold::Sum, is_last: index + 1 == count }
            };
            let link = self.link_to(self.routes.owner(part[0]).clone());
            let usage = self.shared.traffic.usage(&keys, matches!(effect, Effect::Keys(_)));
            let retry = self.retain(&request, Kind::Plain);
            self.send(&command, Pending { effect, usage, retry, ..Pending::new(link, sink) });
        }
    }

    /// `None` leaves a bad cursor to Redis.
    fn scan(&mut self, request: &Request<'_>) -> Option<()> {
        let cursor = Cursor::parse(request.args.get(1)?, &self.routes)?;
        let link = self.link_to(self.routes.nodes[cursor.node].clone());
        let (position, mut args) = (cursor.position.to_string(), request.args.to_vec());
        args[1] = position.as_bytes();
        self.send(&encode(&args), Pending::new(link, Sink::Page(Box::new(cursor))));
        Some(())
    }
}
