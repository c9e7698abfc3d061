//! Follows a cluster's `MOVED`, `ASK` and `TRYAGAIN`, wherever that is safe.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use thumbup_redis::Address;

use super::link::Link;
use super::pending::{Pending, Sink};
use super::state::Session;
use crate::command::Effect;
use crate::resp::{encode, first_word};
use crate::upstream::Node;

const MAX_LINE_BYTES: usize = 512;
const MAX_ATTEMPTS: u8 = 100;
/// The first attempts follow each other at once.
const HASTY_ATTEMPTS: u8 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(20);
const CANNOT_FOLLOW: &[u8] = b"-TRYAGAIN the key is on another node: its slot has just moved, \
                               or a transaction or subscription uses several nodes\r\n";

impl Session {
    /// Looks at the next reply before it is delivered. `Some` keeps it back, and says whether
    /// anything has moved.
    pub(super) fn intercept(&mut self, link: usize) -> Option<bool> {
        let (inbound, next) = (&self.links[link].buffers.inbound, self.queue.front()?);
        if inbound[0] != b'-' {
            let is_cut = match next.sink {
                Sink::Element => inbound.len() < 4,
                Sink::Page(_) => inbound[0] == b'*' && first_word(inbound).is_none(),
                _ => false,
            };
            return is_cut.then_some(false);
        }
        let Some(end) = memchr::memchr(b'\n', inbound) else {
            return (inbound.len() < MAX_LINE_BYTES).then_some(false);
        };
        let line = str::from_utf8(&inbound[1..end]).ok()?.trim_end();
        let (here, words) = (&self.links[link].node.address, Vec::from_iter(line.splitn(3, ' ')));
        let (target, is_asking) = match words[..] {
            [word @ ("MOVED" | "ASK"), _, target] => (address(target, here)?, word == "ASK"),
            // The commands behind it have run meanwhile.
            ["TRYAGAIN", ..] if next.retry.is_some() && self.queue.front_may_run_last() => {
                (here.clone(), false)
            }
            _ => return None,
        };
        if words[0] == "MOVED" {
            self.shared.upstream.request_refresh();
        }
        let is_known = self.shared.upstream.routes.load().find(&target).is_some();
        // A script's own error could send the client's password anywhere, or run the script twice.
        let is_sound = |is_script: bool| !is_script || is_known && target != *here;
        if next
            .retry
            .as_ref()
            .is_some_and(|it| it.attempts < MAX_ATTEMPTS && is_sound(it.is_script))
        {
            self.links[link].buffers.inbound.advance(end + 1);
            self.links[link].awaited -= 1;
            self.resend(target, is_asking);
            return Some(true);
        }
        if words[0] != "TRYAGAIN" {
            let mut replaced = BytesMut::from(CANNOT_FOLLOW);
            replaced.extend_from_slice(&inbound[end + 1..]);
            self.links[link].buffers.inbound = replaced;
        }
        None
    }

    fn resend(&mut self, target: Address, is_asking: bool) {
        let is_it = |it: &Link| it.is_detour && it.node.address == target && !it.node.is_retired();
        let found = self.links.iter().position(is_it);
        let link = found.unwrap_or_else(|| {
            let known = self.shared.upstream.routes.load().find(&target).cloned();
            let node = known.unwrap_or_else(|| Node::new(target, self.shared.versions.clone()));
            self.links.push(Link::new(node, true));
            self.links.len() - 1
        });
        let mut pending = self.queue.pop().expect("a command asked for it");
        if let Sink::Fill(_) = pending.sink {
            pending.sink = Sink::Client;
        }
        let retry = pending.retry.as_mut().expect("it was retained");
        retry.attempts += 1;
        if retry.attempts > HASTY_ATTEMPTS {
            self.pause = Some(tokio::time::sleep(RETRY_PAUSE).boxed());
        }
        if is_asking {
            self.links[link].send(&encode(&["ASKING"]));
        }
        self.links[link].send(&retry.command);
        self.links[link].has_written |= !matches!(pending.effect, Effect::Nothing);
        self.cluster.is_redirecting = true;
        self.shared.budget.count(1 + usize::from(is_asking));
        self.queue.push_front(Pending { link, ..pending });
        if is_asking {
            self.queue.push_front(Pending::new(link, Sink::Discard));
        }
    }
}

/// A node that does not know the target's host leaves it out, and means its own.
fn address(text: &str, here: &Address) -> Option<Address> {
    let (host, port) = text.rsplit_once(':')?;
    Some((if host.is_empty() { &here.0 } else { host }.into(), port.parse().ok()?))
}
