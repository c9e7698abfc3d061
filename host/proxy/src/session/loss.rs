//! A node that dies, freezes or loses its place.
//!
//! With one server, the client's connection ends with its link. On a cluster, the other nodes have run
//! commands whose replies wait behind the lost node's. A client that was closed would send those again.
//! So the lost node's commands get errors, the other replies follow, and the client stays, unless it had a
//! transaction, a subscription or tracking there. A frozen node that is never replaced is waited for.

use super::link::Link;
use super::state::{Draining, HOME, Session};
use crate::resp::Scanner;

/// A node that was demoted in good order still answers what it was sent, and has so long for that.
const MAX_SILENT_TICKS: u32 = 2;

impl Session {
    pub(super) fn leave_retired_nodes(&mut self) {
        for index in 0..self.links.len() {
            let (link, is_needed) = (&self.links[index], self.depends_on(index));
            if !link.node.is_retired() || link.is_lost() {
                continue;
            }
            if !self.routes.is_cluster() {
                self.is_ending = true;
            } else if link.awaited == 0 && !is_needed && self.frame.is_none() {
                self.cluster.has_lost_writes |= link.has_written;
                self.links[index].reset();
            } else if link.awaited == 0 && is_needed || link.silent_ticks >= MAX_SILENT_TICKS {
                self.lose(index, None);
            }
        }
    }

    /// Says whether anything has changed.
    pub(super) fn replace_lost_links(&mut self) -> bool {
        let mut has_changed = false;
        for index in 0..self.links.len() {
            let link = &self.links[index];
            let is_passing = self.frame.as_ref().is_some_and(|frame| frame.link == index);
            // Redis closes a link when it hears that the client has finished sending.
            if link.buffers.has_ended
                && self.routes.is_cluster()
                && !self.client.has_ended
                && self.draining != Draining::Now
            {
                self.lose(index, None);
                has_changed = true;
            } else if link.is_lost() && link.awaited == 0 && !is_passing && !has_frame(link) {
                self.links[index].reset();
                has_changed = true;
            } else if let Some(error) = &link.loss
                && !is_passing
                && self.is_next(index)
                && !has_frame(link)
            {
                self.links[index].buffers.inbound = error.as_str().into();
                self.links[index].owes_pong = false;
                has_changed = true;
            }
        }
        has_changed
    }

    /// Gives the client another home if its own has gone. That link takes over from the node's other one, and
    /// must overtake nothing on it.
    pub(super) fn keep_home(&mut self) {
        let home = &self.links[HOME];
        let has_gone = home.is_unopened() && (home.node.is_retired() || home.node.is_down());
        if has_gone && self.is_answered() && self.routes.is_cluster() {
            self.links[HOME] = Link::new(self.routes.home().clone(), false);
        }
    }

    /// `refusal` is the error for a link that could not connect, and so has run nothing.
    pub(super) fn lose(&mut self, link: usize, refusal: Option<String>) {
        self.cluster.is_closing |= self.depends_on(link);
        let link = &mut self.links[link];
        self.cluster.has_lost_writes |= link.has_written && refusal.is_none();
        link.lose(refusal.unwrap_or_else(|| {
            format!("-ERR the proxy lost {}, which may have run the command\r\n", link.node.name())
        }));
        self.shared.upstream.request_refresh();
    }

    /// Whether the client's next bytes must come from this link.
    pub(super) fn is_next(&self, link: usize) -> bool {
        self.frame.as_ref().map(|it| it.link).or(self.queue.front().map(|it| it.link)) == Some(link)
    }
}

/// Whether its next reply has come whole.
fn has_frame(link: &Link) -> bool {
    let mut scanner = Scanner::new(1);
    scanner.scan(&link.buffers.inbound).is_ok() && scanner.is_done()
}
