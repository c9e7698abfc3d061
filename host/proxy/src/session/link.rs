//! A client's way to one node: a connection of its own, and at times a shared one.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, MaybeDone};
use smallvec::SmallVec;
use thumbup_redis::{Dialer, Stream};
use tokio::io::AsyncWrite;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::subscriptions::Subscriptions;
use crate::buffers::{Buffers, FULL};
use crate::upstream::{Identity, Lane, Node, Question, Returned, connect};

enum Socket {
    Unopened,
    Connecting(BoxFuture<'static, io::Result<Box<dyn Stream>>>),
    Open(Box<dyn Stream>),
}

pub(super) struct Link {
    pub(super) node: Arc<Node>,
    /// It carries only redirected commands, one at a time, so their replies wait behind no others.
    pub(super) is_detour: bool,
    socket: Socket,
    pub(super) buffers: Buffers,
    /// How many commands have no reply yet.
    pub(super) awaited: u64,

    pub(super) subscriptions: Subscriptions,
    /// Whether a barrier has passed since it was last read.
    pub(super) is_settled: bool,
    /// Since its own connection last had any command, and one of the client's.
    pub(super) idle_ticks: u32,
    pub(super) unused_ticks: u32,
    /// What those were before the commands that are yet to be sent.
    ticks_before: (u32, u32),
    /// Commands that are on a lane. Later ones wait for their replies.
    flight: Option<oneshot::Receiver<Returned>>,
    /// Its client pipelines, or reads large values, so a lane would only slow it.
    pub(super) is_unsuited: bool,
    /// Its next reply is to a `PING` that keeps it open, and that nobody waits for.
    pub(super) owes_pong: bool,
    pub(super) has_written: bool,
    is_shut: bool,
    pub(super) opened: Instant,
    pub(super) identity: Identity,
    /// Those that have been sent, and are unanswered.
    questions: SmallVec<[Question; 2]>,
    /// Whether `CLIENT UNBLOCK` has worked.
    pub(super) unblocking: Option<MaybeDone<BoxFuture<'static, bool>>>,
    /// How many reads have gone to Redis because a question about its server was not worth asking.
    pub(super) missed_hits: u8,
    /// Seconds in which it has awaited replies, and nothing has come.
    pub(super) silent_ticks: u32,
    /// No more will come, and the commands that it has not answered get this error.
    pub(super) loss: Option<String>,
}

impl Link {
    pub(super) fn new(node: Arc<Node>, is_detour: bool) -> Self {
        Self {
            node,
            is_detour,
            socket: Socket::Unopened,
            buffers: Buffers::default(),
            awaited: 0,

            subscriptions: Subscriptions::default(),
            is_settled: false,
            idle_ticks: 0,
            unused_ticks: 0,
            ticks_before: (0, 0),
            flight: None,
            is_unsuited: false,
            owes_pong: false,
            has_written: false,
            is_shut: false,
            opened: Instant::now(),
            identity: Identity::default(),
            questions: SmallVec::new(),
            unblocking: None,
            missed_hits: 0,
            silent_ticks: 0,
            loss: None,
        }
    }

    /// Closes it. The next command opens it again.
    pub(super) fn reset(&mut self) {
        *self = Self::new(self.node.clone(), self.is_detour);
    }

    /// Closes it, and keeps the replies that have come.
    pub(super) fn lose(&mut self, error: String) {
        (self.socket, self.loss) = (Socket::Unopened, Some(error));
        (self.buffers.has_ended, self.owes_pong) =
            (false, self.owes_pong && !self.buffers.inbound.is_empty());
        self.buffers.outbound.clear();
    }

    pub(super) fn send(&mut self, command: &[u8]) {
        if self.buffers.outbound.is_empty() {
            self.ticks_before = (self.idle_ticks, self.unused_ticks);
        }
        self.buffers.outbound.extend_from_slice(command);
        (self.awaited, self.idle_ticks, self.unused_ticks) = (self.awaited + 1, 0, 0);
        self.is_unsuited |= self.flight.is_some();
    }

    /// All that it awaits must still be in its buffer.
    pub(super) fn send_by(&mut self, lane: &Lane) {
        self.flight = Some(lane.send(std::mem::take(&mut self.buffers.outbound), self.awaited));
        (self.idle_ticks, self.unused_ticks) = self.ticks_before;
    }

    pub(super) fn is_on_lane(&self) -> bool {
        self.flight.is_some()
    }

    /// Whether its own connection is open, and has nothing under way.
    pub(super) fn has_idle_socket(&self) -> bool {
        let Buffers { inbound, outbound, has_ended, .. } = &self.buffers;
        matches!(self.socket, Socket::Open(_))
            && (self.awaited == 0 || self.is_on_lane())
            && inbound.is_empty()
            && outbound.is_empty()
            && !has_ended
    }

    /// Closes only its own connection.
    pub(super) fn close(&mut self) {
        (self.socket, self.has_written, self.is_unsuited) = (Socket::Unopened, false, false);
        self.identity.id = None;
    }

    /// Notes a question that is about to be sent. False if it is under way already.
    pub(super) fn add_question(&mut self, question: Question) -> bool {
        let is_new = !self.questions.contains(&question);
        self.questions.extend(is_new.then_some(question));
        is_new
    }

    pub(super) fn learn(&mut self, question: Question, reply: &[u8]) {
        self.questions.retain(|it| *it != question);
        self.identity.learn(question, reply);
    }

    pub(super) fn awaits_only_a_question(&self) -> bool {
        self.awaited == 1 && !self.questions.is_empty()
    }

    pub(super) fn is_lost(&self) -> bool {
        self.loss.is_some()
    }

    pub(super) fn is_unopened(&self) -> bool {
        matches!(self.socket, Socket::Unopened)
    }

    /// Nothing else is sent until Redis has accepted the commands of the `handshake`.
    pub(super) fn open(&mut self, dialer: Arc<Dialer>, handshake: Vec<Vec<u8>>) {
        let node = self.node.clone();
        let connect = async move { Ok(connect(&dialer, &node.address, handshake).await?.0) };
        (self.socket, self.opened) = (Socket::Connecting(connect.boxed()), Instant::now());
        // The address may lead to another server by now.
        (self.identity, self.missed_hits) = Default::default();
    }

    fn receive_from_lane(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(Poll::Ready(returned)) = self.flight.as_mut().map(|it| it.poll_unpin(cx)) else {
            return false;
        };
        (self.flight, self.is_settled, self.silent_ticks) = (None, false, 0);
        self.is_unsuited |= matches!(returned, Ok(Returned::Oversized(_)));
        let mut unsent = match returned {
            Ok(Returned::Replies(mut replies)) => {
                self.is_unsuited |= replies.len() > FULL;
                self.buffers.inbound.extend_from_slice(&replies);
                replies.clear();
                replies
            }
            Ok(Returned::Commands(commands) | Returned::Oversized(commands)) => commands,
            Err(_) => {
                self.close();
                self.buffers.has_ended = true;
                return true;
            }
        };
        unsent.extend_from_slice(&self.buffers.outbound);
        self.buffers.outbound = unsent;
        true
    }

    /// Says whether anything has changed. It fails only in connecting.
    pub(super) fn receive(&mut self, cx: &mut Context<'_>) -> io::Result<bool> {
        if self.receive_from_lane(cx) {
            return Ok(true);
        }
        match &mut self.socket {
            Socket::Unopened => Ok(false),
            Socket::Connecting(connect) => {
                let Poll::Ready(outcome) = connect.poll_unpin(cx) else { return Ok(false) };
                self.socket = Socket::Unopened;
                self.socket = Socket::Open(outcome?);
                Ok(true)
            }
            Socket::Open(socket) => {
                let has_changed = self.buffers.receive(socket, FULL, cx);
                if has_changed {
                    (self.is_settled, self.silent_ticks) = (false, 0);
                }
                Ok(has_changed)
            }
        }
    }

    /// Once the client `has_ended`, Redis is told so, and stops a command that blocks.
    pub(super) fn transmit(&mut self, has_ended: bool, cx: &mut Context<'_>) -> bool {
        let socket = match &mut self.socket {
            _ if self.flight.is_some() => return false,
            Socket::Open(socket) => socket,
            Socket::Unopened if has_ended && self.awaited == 0 => {
                return !std::mem::replace(&mut self.buffers.has_ended, true);
            }
            _ => return false,
        };
        let has_sent = self.buffers.transmit(socket, cx).unwrap_or_else(|_| {
            // Redis may have said why it closed, and that is still to be read.
            self.buffers.outbound.clear();
            true
        });
        if has_ended && !self.is_shut && self.buffers.outbound.is_empty() {
            self.is_shut = Pin::new(socket).poll_shutdown(cx).is_ready();
        }
        has_sent
    }
}
