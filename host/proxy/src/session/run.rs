//! Moves a session's bytes until one side has gone.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use thumbup_redis::Stream;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, sleep_until, timeout};

use super::pending::Sink;
use super::state::{Draining, HOME, Input, Session};
use crate::buffers::FULL;
use crate::listener::Client;
use crate::shared::Shared;

const TICK: Duration = Duration::from_secs(1);
/// Redis's `timeout` would close the connection of a client that only has hits.
const KEEPALIVE_TICKS: u32 = 5;
/// For a client that takes nothing, while it keeps cached replies in memory.
const MAX_STALLED_TICKS: u32 = 60;
/// A stop spares a connection for so long, since one that is made for a single request may have no retry.
const MIN_CONNECTION_AGE: Duration = Duration::from_secs(1);
/// From one step of a stop to the next.
const GRACE: Duration = Duration::from_millis(250);

pub(crate) async fn serve(shared: Arc<Shared>, Client { mut socket, peer, local }: Client) {
    let (start, mut session) =
        (Instant::now(), Session::new(shared.clone(), peer.ip().to_canonical(), local));
    let mut ticks = interval_at(start + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let stopping = async || {
        shared.draining.cancelled().await;
        sleep_until(start + MIN_CONNECTION_AGE).await;
    };
    let mut soon = pin!(stopping().fuse());
    let mut now = pin!(async { sleep(GRACE).await }.fuse());
    shared.traffic.clients.fetch_add(1, Relaxed);
    poll_fn(|cx| {
        while ticks.poll_tick(cx).is_ready() {
            session.tick();
        }
        if soon.poll_unpin(cx).is_ready() {
            session.draining = Draining::Soon;
        }
        if session.draining == Draining::Soon && now.poll_unpin(cx).is_ready() {
            session.draining = Draining::Now;
        }
        let outcome = session.poll(&mut socket, cx);
        shared.budget.earn(session.totals.commands, session.totals.spared_commands);
        shared.traffic.add(&mut session.totals);
        outcome
    })
    .await;
    shared.traffic.clients.fetch_sub(1, Relaxed);
    let is_drained = session.draining != Draining::No;
    drop(session);
    // To close with commands unread would reset the connection, and the client could lose its last replies.
    let close = async {
        socket.shutdown().await?;
        if is_drained { tokio::io::copy(&mut socket, &mut tokio::io::sink()).await } else { Ok(0) }
    };
    _ = timeout(GRACE, close).await;
}

impl Session {
    fn poll(&mut self, socket: &mut Box<dyn Stream>, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let mut has_moved = false;
            if !self.is_ending {
                // First, so that a client whose link Redis has closed gets no more hits.
                has_moved |= self.receive_replies(cx);
                has_moved |= self.replace_lost_links();
                if self.client.receive(socket, self.max_held_bytes() + FULL / 2, cx) {
                    (has_moved, self.received_at) = (true, self.shared.traffic.now());
                }
                has_moved |= self.dispatch(cx);
                has_moved |= self.transmit_commands(cx);
                has_moved |= self.deliver(cx);
            }
            let Ok(has_sent) = self.client.transmit(socket, cx) else { return Poll::Ready(()) };
            if self.is_ending && self.client.outbound.is_empty() {
                return Poll::Ready(());
            }
            if has_sent {
                self.stalled_ticks = 0;
            } else if !has_moved && !self.come_to_rest() {
                let is_abandoned = self.is_ending && self.stalled_ticks >= MAX_STALLED_TICKS;
                return if is_abandoned { Poll::Ready(()) } else { Poll::Pending };
            }
        }
    }

    fn receive_replies(&mut self, cx: &mut Context<'_>) -> bool {
        if self.pause.is_some() {
            return false;
        }
        let mut has_moved = false;
        for index in 0..self.links.len() {
            has_moved |= self.links[index].receive(cx).unwrap_or_else(|error| {
                self.fail_to_connect(index, &error);
                true
            });
        }
        has_moved
    }

    fn fail_to_connect(&mut self, index: usize, error: &std::io::Error) {
        self.shared.traffic.failed_connections.fetch_add(1, Relaxed);
        let (name, cause) = (self.links[index].node.name(), error.to_string());
        let cause = cause.replace(['\r', '\n'], " ");
        let is_refused = error.kind() == std::io::ErrorKind::PermissionDenied;
        let verb = if is_refused { "log this client in to" } else { "reach" };
        let reply = format!("-ERR the proxy cannot {verb} Redis at {name}: {cause}\r\n");
        if self.routes.is_cluster() {
            // A login that no longer works will not mend, so a pool must not keep the connection.
            self.cluster.is_closing |= is_refused;
            return self.lose(index, Some(reply));
        }
        self.shared.upstream.request_refresh();
        if self.frame.is_none() && self.spool.is_empty() {
            self.client.outbound.extend_from_slice(reply.as_bytes());
        }
        self.is_ending = true;
    }

    fn transmit_commands(&mut self, cx: &mut Context<'_>) -> bool {
        // A command that waits for a fill is still to be sent, and on a cluster any may be redirected.
        let (has_ended, is_cluster) = (self.client.has_ended, self.routes.is_cluster());
        let is_over = has_ended && !is_cluster && !self.has_command();
        let is_leaving = has_ended && is_cluster;
        let mut has_moved = false;
        for index in 0..self.links.len() {
            let link = &mut self.links[index];
            if link.is_lost() {
                link.buffers.outbound.clear();
            } else if link.is_unopened()
                && !link.buffers.outbound.is_empty()
                && !link.is_on_lane()
                && !link.buffers.has_ended
            {
                let handshake = self.mode.handshake().into_iter().chain(self.mode.labels());
                link.open(self.shared.upstream.dialer.clone(), handshake.collect());
                self.pooling.leave_lanes();
                has_moved = true;
            }
            let must_close = is_over
                || (is_leaving || self.draining == Draining::Now)
                    && self.queue.blocks_on(index)
                    && (is_leaving || self.unblock(index, cx));
            has_moved |= self.links[index].transmit(must_close, cx);
        }
        has_moved
    }

    /// Called when nothing can move. Says whether the session has just begun to end.
    fn come_to_rest(&mut self) -> bool {
        if self.is_ending {
            return false;
        }
        if self.client.room() == 0 {
            self.queue.give_up_fills();
        } else if self.pause.is_none() {
            let is_leaving = self.client.has_ended && self.routes.is_cluster();
            let is_lost = |index: usize| {
                let link = &self.links[index];
                // A reply that has begun to pass cannot be turned into an error.
                (link.buffers.has_ended || link.is_lost() && self.frame.is_some())
                    && self.is_next(index)
                    || link.buffers.has_ended && !self.routes.is_cluster()
            };
            let is_home_lost = self.links[HOME].buffers.has_ended;
            let has_nothing_to_come = self.is_answered() || matches!(self.input, Input::Tail(..));
            self.is_ending = (0..self.links.len()).any(is_lost)
                || self.cluster.is_closing && self.is_answered()
                || is_leaving && has_nothing_to_come && (!self.has_command() || is_home_lost)
                || self.draining != Draining::No && self.is_between_commands();
        }
        self.is_ending
    }

    fn is_between_commands(&self) -> bool {
        let is_unpaired = self.queue.front().is_some_and(|it| matches!(it.sink, Sink::Rest));
        (self.is_answered() || is_unpaired)
            && (self.client.inbound.is_empty() || self.draining == Draining::Now && self.may_stop())
            && !matches!(self.input, Input::Tail(..))
            && !self.mode.is_in_transaction()
    }

    fn tick(&mut self) {
        let is_waiting = !self.is_answered() || !self.client.outbound.is_empty();
        self.stalled_ticks = if is_waiting { self.stalled_ticks + 1 } else { 0 };
        // Its link may have died in silence, and others must be able to fill.
        if self.stalled_ticks >= 2 {
            self.queue.give_up_fills();
            self.frame.iter_mut().for_each(|frame| drop(frame.take_filling()));
            self.split.iter_mut().for_each(|split| split.give_up_fills());
        }
        let holds_memory =
            || !self.spool.is_empty() || self.queue.ready_bytes > 0 || self.is_backlogged();
        self.is_ending |=
            self.stalled_ticks >= MAX_STALLED_TICKS && self.client.room() == 0 && holds_memory();
        for (index, link) in self.links.iter_mut().enumerate() {
            link.silent_ticks = if link.awaited > 0 { link.silent_ticks + 1 } else { 0 };
            // Otherwise the tracker's own commands tell.
            let is_owed =
                self.settings.observe && link.buffers.inbound.is_empty() && !self.is_unpaired;
            if is_owed && link.silent_ticks >= 2 && !self.queue.blocks_on(index) {
                link.node.note_silence(2 * TICK);
            }
        }
        self.leave_retired_nodes();

        let home = &mut self.links[HOME];
        (home.idle_ticks, home.unused_ticks) = (home.idle_ticks + 1, home.unused_ticks + 1);
        // No `PING` can go out while a command is on a lane.
        let is_overdue = home.idle_ticks >= KEEPALIVE_TICKS && home.is_on_lane();
        self.give_up_own(is_overdue);
        let home = &self.links[HOME];
        let is_plain = matches!(self.input, Input::Commands) && !self.is_unpaired;
        if home.idle_ticks >= KEEPALIVE_TICKS
            && home.awaited == 0
            && !home.is_unopened()
            && !self.settings.observe
            && is_plain
            && self.mode.may_use_cache()
            && !self.is_subscribed()
            && std::mem::take(&mut self.has_skipped_home)
        {
            let (unused_ticks, home) = (home.unused_ticks, &mut self.links[HOME]);
            home.send(b"*1\r\n$4\r\nPING\r\n");
            (home.owes_pong, home.unused_ticks) = (true, unused_ticks);
            self.shared.budget.count(1);
        }
        if !is_waiting {
            self.client.shrink();
            self.queue.shrink();
            self.links.iter_mut().for_each(|link| link.buffers.shrink());
        }
    }
}
