//! Takes the client's commands, and sends each on its way.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Buf;
use futures_util::FutureExt;

use super::pending::{Pending, Sink};
use super::state::{Draining, HOME, Input, Session};
use crate::buffers::FULL;
use crate::cache::Decision;
use crate::command::{Effect, Kind, Meaning, Sharing, is_script, may_be_renamed};
use crate::reason::Reason;
use crate::resp::{Parsed, Request, Scanner, parse};

/// A command that is held whole can be split, and sent again to another node.
const MAX_HELD_IN_CLUSTER: usize = 1 << 20;
/// Past so many unanswered commands, plain ones are only counted. A client may send any number
/// before it reads a reply, so refusing more would leave both sides waiting.
const DEEP_PIPELINE: usize = 2_048;

impl Session {
    /// A larger command passes piece by piece.
    pub(super) fn max_held_bytes(&self) -> usize {
        if self.routes.is_cluster() { MAX_HELD_IN_CLUSTER } else { FULL }
    }

    /// Whether the client has sent something that can be passed on without more.
    pub(super) fn has_command(&self) -> bool {
        let input = &self.client.inbound;
        match self.input {
            Input::Commands => !matches!(parse(input, self.max_held_bytes()), Parsed::Incomplete),
            _ => !input.is_empty() && self.links.iter().any(|it| it.buffers.room() == 0),
        }
    }

    /// Says whether anything has moved.
    pub(super) fn dispatch(&mut self, cx: &mut Context<'_>) -> bool {
        if self.client.inbound.is_empty() || self.is_ending || self.cluster.is_closing {
            return false;
        }
        // A lost link is opened again once its errors have been delivered.
        let has_room = self.client.room() > 0;
        let is_stuck =
            self.links.iter().any(|link| link.buffers.room() == 0 || link.is_lost() && has_room);
        if is_stuck || self.links[HOME].buffers.has_ended || !self.follow_routes() {
            // Others would wait for a fill that cannot be sent.
            self.lookup = None;
            return false;
        }
        self.keep_home();
        if self.is_at_rest() {
            let current = self.shared.settings.load();
            if current.generation != self.settings.generation {
                self.settings = Arc::clone(&current);
            }
        }
        let mut input = std::mem::take(&mut self.client.inbound);
        let mut has_moved = false;
        while !input.is_empty() && !self.is_ending {
            if let Some(lookup) = &mut self.lookup {
                let Poll::Ready(decision) = lookup.poll_unpin(cx) else { break };
                self.lookup = None;
                match decision {
                    Decision::Confirmed => self.hits.confirm(),
                    decision => self.decision = Some(decision),
                }
            }

            match self.take(&input) {
                0 if self.lookup.is_some() => continue,
                0 => match self.hits.first.take() {
                    Some(first) => self.gather(first, &input),
                    None => break,
                },
                length => input.advance(length),
            }
            has_moved = true;
        }
        self.client.inbound = input;
        self.decision = None;
        has_moved
    }

    /// Whether nothing has been begun for the next command.
    fn is_at_rest(&self) -> bool {
        self.lookup.is_none() && self.split.is_none() && self.hits.len() == 0
    }

    /// Whether the client could send all that has not been taken again, on another connection.
    pub(super) fn may_stop(&self) -> bool {
        let is_between = matches!(self.input, Input::Commands) && !self.mode.is_in_transaction();
        is_between && self.is_at_rest() && self.decision.is_none()
    }

    /// Moves to new routes once nothing is under way, so that no command overtakes another.
    fn follow_routes(&mut self) -> bool {
        let current = self.shared.upstream.routes.load();
        if Arc::ptr_eq(&current, &self.routes) || matches!(self.input, Input::Tail(..)) {
            return true;
        }
        self.leave_retired_nodes();
        if self.is_ending
            || self.cluster.is_closing
            || !self.is_answered() && self.client.room() > 0
        {
            return false;
        }
        // A client that sends all before it reads any goes on by the old routes.
        if self.is_answered() {
            (self.routes, self.lookup) = (Arc::clone(&current), None);
        }
        true
    }

    /// Gives how many bytes it has used, which is 0 if it must wait.
    fn take(&mut self, input: &[u8]) -> usize {
        if self.split.is_some()
            && let Some(length) = self.resume_split()
        {
            return length;
        }
        if self.draining == Draining::Now && self.may_stop() {
            return 0;
        }
        // A TLS record's type and version. It would be taken for the start of a line.
        if !self.mode.has_had_reply && self.queue.is_empty() && input.starts_with(b"\x16\x03") {
            let cause = format_args!("{} uses TLS, and the proxy has no --tls-cert", self.peer);
            self.shared.traffic.note_failed_handshake(cause);
            self.is_ending = true;
            return input.len();
        }
        let max_bytes = self.max_held_bytes();
        match &mut self.input {
            Input::Commands => {}
            Input::Raw => {
                self.links[HOME].buffers.outbound.extend_from_slice(input);
                return input.len();
            }
            Input::Tail(link, scanner) => {
                let Ok(length) = scanner.scan(input) else { return self.reject(input) };
                if let Some(link) = *link {
                    self.links[link].buffers.outbound.extend_from_slice(&input[..length]);
                }
                if scanner.is_done() {
                    self.input = Input::Commands;
                }
                return length;
            }
        }
        let mut take = |request: &Request<'_>, length: usize| {
            (self.is_last_command, self.command_bytes) = (length == input.len(), length);
            let is_multi = request.args.len() == 1 && request.is_whole() && request.has(0, "multi");
            let is_taken =
                !(is_multi && self.split_transaction(input, length)) && self.command(request);
            if is_taken {
                length
            } else if self.split.is_some() {
                self.take(input)
            } else {
                0
            }
        };
        match parse(input, max_bytes) {
            Parsed::Request(request) => take(&request, request.raw.len()),
            Parsed::Inline(array, length) => take(&Request::from_encoded(&array), length),
            Parsed::Nothing(length) => length,
            Parsed::Incomplete => 0,
            Parsed::Invalid => self.reject(input),
        }
    }

    /// Leaves bytes that are no command to Redis, which has its own words for them.
    fn reject(&mut self, input: &[u8]) -> usize {
        if self.routes.is_cluster() {
            if self.is_answered() || matches!(self.input, Input::Tail(..)) {
                if self.is_answered() {
                    self.client.outbound.extend_from_slice(b"-ERR Protocol error\r\n");
                }
                self.is_ending = true;
            }
            return 0;
        }
        (self.input, self.is_unpaired) = (Input::Raw, true);
        self.queue.extend(Sink::Rest, &Effect::Everything);
        self.take(input)
    }

    /// Says whether the command has been taken.
    fn command(&mut self, request: &Request<'_>) -> bool {
        let (meaning, hits) = (Meaning::of(request, &self.shared.versions), self.hits.len());
        self.cover_writes(request, &meaning);
        let link = if let Some(reply) = self.as_sentinel(request) {
            self.queue.push(Pending::ready(reply));
            None
        } else if self.routes.is_cluster() {
            let Some(link) = self.route(request, meaning) else { return false };
            link
        } else if self.is_unpaired || self.breaks_pairing(request, meaning.kind) {
            self.is_unpaired = true;
            self.queue.extend(Sink::Rest, &meaning.effect);
            self.links[HOME].send(request.raw);
            Some(HOME)
        } else if self.queue.len() >= DEEP_PIPELINE && is_plain(request, meaning.kind) {
            let Meaning { kind, mut effect, .. } = meaning;
            self.mode.send(request, kind, &mut effect);
            self.queue.extend(Sink::Run(1), &effect);
            self.links[HOME].has_written = true;
            self.links[HOME].send(request.raw);
            Some(HOME)
        } else if self.forward(HOME, request, meaning) {
            Some(HOME)
        } else {
            return false;
        };
        // The hits that are left belong to the next commands only if this one took its own.
        if self.hits.len() == hits || self.hits.len() == 0 {
            self.hits.clear();
        }
        (self.decision, self.is_unsplit) = (None, false);
        self.totals.commands += 1;
        self.has_skipped_home = self.links[HOME].idle_ticks > 0;
        if !request.is_whole() {
            self.input = Input::Tail(link, Scanner::new(request.unread));
        }
        true
    }

    /// Whether the proxy could not tell which reply is this command's, or what it has changed.
    pub(super) fn breaks_pairing(&self, request: &Request<'_>, kind: Kind) -> bool {
        let is_queued = self.mode.transaction.is_some();
        match kind {
            Kind::Unpairing => true,
            Kind::Auth | Kind::Hello | Kind::Select | Kind::Tracking if !request.is_whole() => true,
            Kind::Auth | Kind::Hello | Kind::Select if is_queued => true,
            Kind::Subscribe(_) | Kind::Unsubscribe(_) if is_queued => true,
            _ => {
                self.queue.len() >= 2 * DEEP_PIPELINE
                    && !is_plain(request, kind)
                    && !self.routes.is_cluster()
            }
        }
    }

    /// Answers it from memory, or sends it on a link. False if it must wait for a fill.
    pub(super) fn forward(
        &mut self,
        link: usize,
        request: &Request<'_>,
        meaning: Meaning<'_>,
    ) -> bool {
        let Meaning { kind, keys, mut effect } = meaning;
        let (is_alone, mut usage) =
            (self.is_alone(), self.usage(&keys, matches!(effect, Effect::Keys(_))));
        (usage.is_read, usage.since) =
            (kind == Kind::Cacheable, usage.since.filter(|_| kind != Kind::Blocking));
        let mut pending = Pending { usage, ..Pending::new(link, Sink::Client) };
        if kind == Kind::Cacheable && self.queue.len() < DEEP_PIPELINE {
            match self.read(request, &keys, pending) {
                Poll::Pending => return false,
                Poll::Ready(None) => return true,
                Poll::Ready(Some(unanswered)) => pending = unanswered,
            }
        }
        if self.mode.transaction.is_some() {
            pending.usage.outcome = Err(Reason::Connection);
        }
        if kind == Kind::Blocking {
            self.ask_for_id(link);
        }
        pending.change = self.mode.send(request, kind, &mut effect).map(Box::new);
        pending.is_fence = !matches!(kind, Kind::Cacheable | Kind::Plain | Kind::Mutating)
            || matches!(effect, Effect::Unknown | Effect::Everything);
        pending.effect = effect;
        pending.may_block = kind == Kind::Blocking || kind == Kind::Unknown && !is_script(request);
        if let Kind::Subscribe(channels) | Kind::Unsubscribe(channels) = kind {
            let count = request.args.len() as u64 + request.unread - 1;
            pending.sink = Sink::Confirmations(channels, (count > 0).then_some(count));
        }
        pending.retry = self.retain(request, kind);
        self.send(request.raw, pending);
        if is_alone && let Some(sharing) = Sharing::of(request, kind) {
            self.take_lane(sharing);
        }
        true
    }
}

/// It has one reply, which changes nothing about the connection.
fn is_plain(request: &Request<'_>, kind: Kind) -> bool {
    use Kind::*;
    match kind {
        Cacheable | Plain | Mutating | Blocking | Sweeping | Multi | Exec | Watch | Unwatch => true,
        Unknown => !may_be_renamed(request),
        _ => false,
    }
}
