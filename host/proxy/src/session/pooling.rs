//! When a client's command takes a shared [`Lane`], and when the client gives up its own connection.
//!
//! Every client begins on a connection of its own, so Redis itself admits it. A command is shared only if the
//! client awaits nothing else, so none can overtake another. Pipelines, scripts, transactions and commands that
//! block use the client's own connection. Nothing is shared on a cluster, with `--observe`, or without `INFO` and
//! tracking.
//!
//! A client without a connection of its own connects again unnoticed, also after a restart or a failover, and with
//! another id than `HELLO` gave it. Only then does it learn of a changed password, or of Redis's `maxclients`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::pending::Sink;
use super::state::{HOME, Input, Session};
use crate::command::{Effect, Meaning, Sharing};
use crate::resp::{Request, encode};
use crate::upstream::{Lane, Match, Question};

/// A shorter connection is not worth a question about its server.
const COMMANDS_BEFORE_ASKING: u8 = 16;
/// For how long its own connection may go unused: at first, and once it has had to be opened again.
const UNUSED_TICKS: [u32; 2] = [2, 60];
const MAX_KEY_BYTES: usize = 1_024;

impl Session {
    /// Whether Redis still keeps a connection with this client's login, as it would the client's own.
    pub(super) fn is_connected(&self) -> bool {
        self.routes.is_cluster() || !self.links[HOME].is_unopened() || self.pooling.has_lane()
    }

    /// Whether the next command will be the only one under way.
    pub(super) fn is_alone(&self) -> bool {
        self.is_last_command && self.is_answered() && self.is_idle()
    }

    /// Takes a lane for what has been sent since the client [was alone](Self::is_alone), if it can.
    pub(super) fn take_lane(&mut self, sharing: Sharing) {
        let is_write = sharing == Sharing::Writes;
        if !self.is_plain()
            || !self.mode.may_use_cache()
            || self.links[HOME].is_unsuited
            || is_write && self.shared.has_seen_wait.load(Relaxed)
        {
            return;
        }
        if !self.pooling.lanes[sharing as usize].as_ref().is_some_and(|lane| lane.is_open()) {
            self.pooling.lanes[sharing as usize] = self.find_lane(sharing);
        }
        if let Some(lane) = &self.pooling.lanes[sharing as usize] {
            self.links[HOME].send_by(lane);
            self.pooling.has_written_elsewhere |= is_write;
        }
    }

    fn find_lane(&mut self, sharing: Sharing) -> Option<Arc<Lane>> {
        self.pooling.lone_commands = self.pooling.lone_commands.saturating_add(1);
        (self.pooling.lone_commands >= COMMANDS_BEFORE_ASKING).then_some(())?;
        let server = self.server(HOME)?;
        if server == Match::Unknown(Question::RunId) && self.shared.budget.allows(1) {
            self.ask_about_server(HOME, Question::RunId);
        }
        let home = &self.links[HOME];
        let run_id = home.identity.run_id().filter(|_| server == Match::Same)?.clone();
        self.shared.upstream.lanes.get(&home.node.address, (sharing, run_id, self.mode.handshake()))
    }

    /// Whether another connection could be brought into its state.
    fn is_plain(&self) -> bool {
        self.mode.can_be_repeated()
            && !(self.routes.is_cluster() || self.settings.observe)
            && !(self.is_unpaired || self.is_subscribed())
    }

    /// Closes its own connection if that has gone unused. `is_overdue` if Redis might soon do so.
    pub(super) fn give_up_own(&mut self, is_overdue: bool) {
        let (home, pooling) = (&self.links[HOME], &self.pooling);
        let is_unused = home.unused_ticks >= UNUSED_TICKS[usize::from(pooling.has_given_up_own)];
        // One that has only hits would need it again at once.
        let can_do_without = pooling.has_lane() || !self.has_skipped_home;
        if (is_unused || is_overdue)
            && can_do_without
            && home.has_idle_socket()
            && self.frame.is_none()
            && matches!(self.input, Input::Commands)
            && !(home.has_written && self.shared.has_seen_wait.load(Relaxed))
            && self.is_plain()
        {
            self.pooling.has_written_elsewhere |= home.has_written;
            self.pooling.has_given_up_own = true;
            self.links[HOME].close();
        }
    }

    /// `WAIT` waits for the last write of its own connection. So if the client has written elsewhere, a later write
    /// goes first. Its key begins as the client's last does, since an ACL may allow no other.
    pub(super) fn cover_writes(&mut self, request: &Request<'_>, meaning: &Meaning<'_>) {
        let pooling = &mut self.pooling;
        if let (Effect::Keys(_) | Effect::Unknown, Some(key)) =
            (&meaning.effect, meaning.keys.first())
        {
            key[..key.len().min(MAX_KEY_BYTES)].clone_into(&mut pooling.written_key);
        }
        if !(request.has(0, "wait") || request.has(0, "waitaof")) || self.is_unpaired {
            return;
        }
        self.shared.has_seen_wait.store(true, Relaxed);
        if self.mode.transaction.is_none() && std::mem::take(&mut pooling.has_written_elsewhere) {
            let mut key = pooling.written_key.clone();
            key.extend(format!(":thumbup-wait:{:x}", fastrand::u128(..)).bytes());
            self.send_own(HOME, &encode(&[b"SET", &key[..], b"", b"PX", b"1"]), Sink::Setup);
            self.links[HOME].has_written = true;
        }
    }
}
