//! Ends a command that blocks, when the proxy stops.
//!
//! Closing the connection ends it too. But Redis may have popped an element for it at that moment, and drops the
//! reply. `CLIENT UNBLOCK` loses nothing, so closing is only for where that cannot be used:
//!
//! - The client's login, with which it is sent, may not run it.
//! - Anything but reads has been sent behind the command. Redis would run that at once, though it may be meant to
//!   wait, as for a lock. `CLIENT KILL` would prevent it, but drops a reply just as closing does.

use std::task::Context;

use futures_util::FutureExt;
use futures_util::future::{MaybeDone, maybe_done};

use super::pending::Sink;
use super::state::{Draining, Session};
use crate::resp::{encode, integer};
use crate::upstream::{Question, connect};

impl Session {
    /// For before a command that blocks, since the connection answers nothing after it. `--observe` asks too.
    pub(super) fn ask_for_id(&mut self, index: usize) {
        let may_ask = self.mode.transaction.is_none() && !self.is_subscribed();
        let link = &mut self.links[index];
        if may_ask && link.identity.id.is_none() && link.add_question(Question::Id) {
            self.send_own(index, &Question::Id.command(false), Sink::Identity(Question::Id));
        }
    }

    /// Says whether the link must be closed instead.
    pub(super) fn unblock(&mut self, index: usize, cx: &mut Context<'_>) -> bool {
        let link = &mut self.links[index];
        let is_harmless = link.awaited == 1 || self.queue.has_only_reads_behind_block(index);
        let Some(id) = link.identity.id.flatten().filter(|_| is_harmless) else { return true };
        let (dialer, node) = (&self.shared.upstream.dialer, &link.node);
        let unblocking = link.unblocking.get_or_insert_with(|| {
            let (dialer, node, mut commands) =
                (dialer.clone(), node.clone(), self.mode.handshake());
            commands.push(encode(&["CLIENT", "UNBLOCK", &id.to_string(), "ERROR"]));
            let ask = async move { connect(&dialer, &node.address, commands).await.ok() };
            maybe_done(ask.map(|it| it.and_then(|(_, reply)| integer(&reply)) == Some(1)).boxed())
        });
        unblocking.poll_unpin(cx).is_ready() && matches!(unblocking, MaybeDone::Done(false))
    }

    /// Whether the link's next reply is the error that this has caused. The client is closed without it.
    pub(super) fn is_unblocked(&self, index: usize) -> bool {
        self.draining == Draining::Now
            && self.links[index].buffers.inbound.starts_with(b"-UNBLOCKED")
    }
}
