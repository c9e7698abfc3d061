//! A client's own connection to one node.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use thumbup_redis::{Dialer, Stream};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use super::buffers::{Buffers, FULL};
use super::subscriptions::Subscriptions;
use crate::resp::Scanner;
use crate::upstream::{Identity, Node};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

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
    pub(super) idle_ticks: u32,
    /// Its next reply is to a `PING` that keeps it open, and that nobody waits for.
    pub(super) owes_pong: bool,
    pub(super) has_written: bool,
    is_shut: bool,
    pub(super) opened: Instant,
    pub(super) identity: Identity,
    /// A question about its server is unanswered.
    pub(super) is_asking: bool,
    /// How many reads have gone to Redis because that question was not worth asking.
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
            owes_pong: false,
            has_written: false,
            is_shut: false,
            opened: Instant::now(),
            identity: Identity::default(),
            is_asking: false,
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
        self.buffers.outbound.extend_from_slice(command);
        (self.awaited, self.idle_ticks) = (self.awaited + 1, 0);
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
        let connect = async move {
            let mut socket = dialer.dial(&node.address).await?;
            shake_hands(&mut socket, handshake).await?;
            Ok(socket)
        };
        let connect = timeout(CONNECT_TIMEOUT, connect).map(|outcome| outcome?);
        (self.socket, self.opened) = (Socket::Connecting(connect.boxed()), Instant::now());
    }

    /// Says whether anything has changed. It fails only in connecting.
    pub(super) fn receive(&mut self, cx: &mut Context<'_>) -> io::Result<bool> {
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
        let Socket::Open(socket) = &mut self.socket else { return false };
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

/// Sends each command, and waits for its reply.
async fn shake_hands(socket: &mut Box<dyn Stream>, handshake: Vec<Vec<u8>>) -> io::Result<()> {
    for command in handshake {
        socket.write_all(&command).await?;
        socket.flush().await?;
        let (mut reply, mut scanner, mut scanned) = (Vec::new(), Scanner::new(1), 0);
        while !scanner.is_done() {
            if socket.read_buf(&mut reply).await? == 0 || reply.len() > FULL {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            scanned += scanner.scan(&reply[scanned..]).or(Err(io::ErrorKind::InvalidData))?;
        }
        if let [b'-', error @ ..] = &reply[..] {
            let cause = String::from_utf8_lossy(error.trim_ascii());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
        }
    }
    Ok(())
}
