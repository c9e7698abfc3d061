//! A connection that clients with the same login, database and protocol share.
//!
//! Many clients' commands then take one write and one read, here and in Redis. No reply may hold up those behind
//! it, so reads and writes have lanes of their own. Reads can be sent again: at a large reply their lane closes, and
//! each goes back to its client's own connection. Only writes with small replies are shared.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use foldhash::HashMap;
use parking_lot::Mutex;
use thumbup_redis::{Address, Dialer, Stream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval};

use super::connect::connect;
use super::identity::{self, Question, RunId};
use crate::budget::Budget;
use crate::buffers::Buffers;
use crate::command::Sharing;
use crate::resp::Scanner;

const MAX_LANES: usize = 64;
const MAX_REPLY_BYTES: usize = 256 << 10;
const TICK: Duration = Duration::from_secs(1);
/// It closes before Redis's `timeout` could close it under a write.
const MAX_IDLE_TICKS: u32 = 30;
/// Before a lane that has closed is replaced.
const PAUSE: Duration = Duration::from_secs(1);

/// What becomes of a client's commands. If nothing comes back, Redis may have run them.
pub(crate) enum Returned {
    Replies(BytesMut),
    /// They are for the client's own connection.
    Commands(BytesMut),
    /// The same, since their replies are too large.
    Oversized(BytesMut),
}

struct Batch {
    commands: BytesMut,
    replies: u64,
    back: oneshot::Sender<Returned>,
}

/// The handshake has the password, so a client gets only a lane that its own login would open.
type Name = (Sharing, RunId, Vec<Vec<u8>>);

pub(crate) struct Lanes {
    all: Mutex<HashMap<Name, Arc<Lane>>>,
    dialer: Arc<Dialer>,
    budget: Arc<Budget>,
}

pub(crate) struct Lane {
    batches: mpsc::UnboundedSender<Batch>,
    is_open: AtomicBool,
    retired_at: OnceLock<Instant>,
}

impl Lanes {
    pub(super) fn new(dialer: Arc<Dialer>, budget: Arc<Budget>) -> Self {
        Self { all: Mutex::default(), dialer, budget }
    }

    /// The lane to the server with this `run_id`, once it is open.
    pub(crate) fn get(&self, address: &Address, name: Name) -> Option<Arc<Lane>> {
        let mut all = self.all.lock();
        all.retain(|_, lane| lane.retired_at.get().is_none_or(|at| at.elapsed() < PAUSE));
        if let Some(lane) = all.get(&name) {
            return lane.is_open().then(|| lane.clone());
        }
        (all.len() < MAX_LANES).then_some(())?;
        let (batches, queue) = mpsc::unbounded_channel();
        let lane = Arc::new(Lane { batches, is_open: false.into(), retired_at: OnceLock::new() });
        all.insert(name.clone(), lane.clone());

        let ((sharing, run_id, mut handshake), address) = (name, address.clone());
        handshake.push(Question::RunId.command(false));
        self.budget.count(handshake.len());
        let dialer = self.dialer.clone();
        tokio::spawn(async move {
            if let Ok((socket, info)) = connect(&dialer, &address, handshake).await
                && identity::run_id(&info) == Some(run_id)
            {
                Driver::new(lane.clone(), socket, queue).run(sharing).await;
            }
            lane.retire();
        });
        None
    }
}

impl Lane {
    pub(crate) fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    pub(crate) fn send(&self, commands: BytesMut, replies: u64) -> oneshot::Receiver<Returned> {
        let (back, returned) = oneshot::channel();
        if let Err(unsent) = self.batches.send(Batch { commands, replies, back }) {
            unsent.0.give_back(Returned::Commands);
        }
        returned
    }

    fn retire(&self) {
        self.is_open.store(false, Relaxed);
        self.retired_at.get_or_init(Instant::now);
    }
}

impl Batch {
    fn give_back(self, how: fn(BytesMut) -> Returned) {
        _ = self.back.send(how(self.commands));
    }
}

struct Driver {
    lane: Arc<Lane>,
    socket: Box<dyn Stream>,
    buffers: Buffers,
    queue: mpsc::UnboundedReceiver<Batch>,
    sent: VecDeque<Batch>,
    /// Of the first batch's replies, with how far it has come.
    scanner: Option<(Scanner, usize)>,
    ticks: Interval,
    /// Since anything came from Redis, or was first awaited.
    silent_ticks: u32,
}

impl Driver {
    fn new(
        lane: Arc<Lane>,
        socket: Box<dyn Stream>,
        queue: mpsc::UnboundedReceiver<Batch>,
    ) -> Self {
        let (mut ticks, (buffers, sent)) = (interval(TICK), Default::default());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { lane, socket, buffers, queue, sent, scanner: None, ticks, silent_ticks: 0 }
    }

    async fn run(mut self, sharing: Sharing) {
        self.lane.is_open.store(true, Relaxed);
        while let Some(first) = poll_fn(|cx| self.poll(cx)).await {
            // The sessions that are ready to run join this write.
            tokio::task::yield_now().await;
            if self.sent.is_empty() {
                self.silent_ticks = 0;
            }
            for batch in
                [first].into_iter().chain(std::iter::from_fn(|| self.queue.try_recv().ok()))
            {
                self.buffers.outbound.extend_from_slice(&batch.commands);
                self.sent.push_back(batch);
            }
        }
        self.lane.retire();
        self.queue.close();
        if sharing == Sharing::Reads {
            let is_oversized = self.buffers.inbound.len() >= MAX_REPLY_BYTES;
            let culprit = self.sent.pop_front_if(|_| is_oversized);
            culprit.into_iter().for_each(|batch| batch.give_back(Returned::Oversized));
            self.sent.drain(..).for_each(|batch| batch.give_back(Returned::Commands));
        }
        self.sent.clear();
        while let Some(batch) = self.queue.recv().await {
            batch.give_back(Returned::Commands);
        }
    }

    /// Moves bytes until a batch comes. `None` if the lane is to close.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Batch>> {
        loop {
            let has_sent = self.buffers.transmit(&mut self.socket, cx);
            let has_received = self.buffers.receive(&mut self.socket, MAX_REPLY_BYTES, cx);
            if has_received {
                self.silent_ticks = 0;
            }
            if has_sent.is_err() || has_received && !self.hand_out() || self.buffers.has_ended {
                return Poll::Ready(None);
            }
            if !has_received && has_sent.is_ok_and(|it| !it) {
                break;
            }
        }
        while self.ticks.poll_tick(cx).is_ready() {
            self.silent_ticks += 1;
            // It may have died in silence, and a client that connects again must not meet it again.
            if self.silent_ticks >= if self.sent.is_empty() { MAX_IDLE_TICKS } else { 2 } {
                self.lane.retire();
            }
            if !self.lane.is_open() && self.sent.iter().all(|batch| batch.back.is_closed()) {
                return Poll::Ready(None);
            }
        }
        self.queue.poll_recv(cx)
    }

    /// Gives each batch whose replies have all come. False if what is left cannot be given to anyone.
    fn hand_out(&mut self) -> bool {
        let inbound = &mut self.buffers.inbound;
        while !inbound.is_empty() {
            let Some(first) = self.sent.front().filter(|_| inbound[0] != b'>') else {
                return false;
            };
            let (scanner, length) = self.scanner.get_or_insert((Scanner::new(first.replies), 0));
            let Ok(more) = scanner.scan(&inbound[*length..]) else { return false };
            *length += more;
            if !scanner.is_done() {
                break;
            }
            let mut batch = self.sent.pop_front().expect("the first");
            batch.commands.clear();
            batch.commands.extend_from_slice(&inbound[..*length]);
            batch.give_back(Returned::Replies);
            inbound.advance(*length);
            self.scanner = None;
        }
        inbound.len() < MAX_REPLY_BYTES
    }
}
