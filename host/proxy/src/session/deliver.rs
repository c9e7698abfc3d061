//! Pairs Redis's replies with commands, and hands them to the client in order.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::FutureExt;

use super::mode::Change;
use super::pending::{Pending, Sink};
use super::state::{Frame, HOME, Session};
use super::subscriptions::{confirmed, is_message};
use crate::cache::{Capture, Filling};
use crate::command::{Channels, Effect};
use crate::reason::Reason;
use crate::resp::{Scanner, first_word, integer};
use crate::upstream::Match;

/// For a reply that the proxy reads itself. They are all a line or two.
const MAX_SCRATCH_BYTES: usize = 64 << 10;
const MAX_HELD_PUSH_BYTES: usize = 8 << 20;

/// What a frame is, by its first bytes.
struct Head {
    is_unasked: bool,
    confirms: Option<Channels>,
}

impl Session {
    /// Says whether anything has moved.
    pub(super) fn deliver(&mut self, cx: &mut Context<'_>) -> bool {
        let mut has_moved = false;
        while !self.is_ending {
            if !self.spool.is_empty() {
                let length = self.spool.len().min(self.client.room());
                self.client.outbound.extend_from_slice(&self.spool[..length]);
                has_moved |= length > 0;
                if length < self.spool.len() {
                    self.spool.advance(length);
                    break;
                }
                self.spool = Default::default();
            }
            if self.pause.as_mut().is_some_and(|pause| pause.poll_unpin(cx).is_pending()) {
                break;
            }
            has_moved |= self.pause.take().is_some();
            let has_stepped = if self.frame.is_some() { self.pass_frame() } else { self.begin() };
            if !has_stepped {
                break;
            }
            has_moved = true;
        }
        has_moved
    }

    /// Begins whatever is next for the client. False if nothing has come.
    fn begin(&mut self) -> bool {
        match self.queue.front().map(|next| (&next.sink, next.link)) {
            Some((Sink::Ready(_), _)) => {
                let Some(Pending { sink: Sink::Ready(reply), usage, .. }) = self.queue.pop() else {
                    unreachable!("it is at the front")
                };
                self.account(usage, reply.len());
                self.spool = reply;
                return true;
            }
            Some((&Sink::Array(count), _)) => {
                self.queue.pop();
                (self.spool, self.cluster.open_elements) = (format!("*{count}\r\n").into(), count);
                return true;
            }
            Some((Sink::Rest, _)) if !self.links[HOME].owes_pong => return self.pass_rest(),
            Some((_, link)) if self.head(link).is_some_and(|head| !head.is_unasked) => {
                return self.begin_reply(link);
            }
            _ => {}
        }
        let unasked = |link| Some((link, self.head(link).filter(|head| head.is_unasked)?));
        let Some((link, head)) = (0..self.links.len()).find_map(unasked) else { return false };
        let is_pong = self.links[link].buffers.inbound[0] != b'>'
            && std::mem::take(&mut self.links[link].owes_pong);
        let pending = is_pong.then(|| Pending::new(link, Sink::Discard));
        self.frame = Some(Frame::new(link, pending, head.confirms));
        true
    }

    /// `None` if too little of the link's next frame has come.
    fn head(&self, index: usize) -> Option<Head> {
        let link = &self.links[index];
        let expected = self.queue.front().filter(|next| next.link == index).and_then(|next| {
            if let Sink::Confirmations(channels, _) = next.sink { Some(channels) } else { None }
        });
        let is_push = *link.buffers.inbound.first()? == b'>';
        // RESP2 has no pushes, but gives a subscriber no arrays of its own that look like these.
        let may_be_push = !self.mode.is_resp3 && (link.subscriptions.any() || expected.is_some());
        if !(is_push || may_be_push && link.buffers.inbound[0] == b'*') {
            return Some(Head { is_unasked: link.awaited == 0 || link.owes_pong, confirms: None });
        }
        let (word, _) = first_word(&link.buffers.inbound)?;
        let confirms = confirmed(word);
        let is_unasked = match confirms {
            Some(_) => confirms != expected,
            None => is_push || is_message(word) || link.awaited == 0,
        };
        // It may confirm a command that is further back in the queue, behind another link's.
        let is_early = confirms.is_some() && link.awaited > 0 && !self.is_next_reply(index);
        (!is_early).then_some(Head { is_unasked, confirms })
    }

    fn is_next_reply(&self, link: usize) -> bool {
        self.queue.front().is_some_and(|next| next.link == link)
    }

    fn begin_reply(&mut self, link: usize) -> bool {
        let first_byte = self.links[link].buffers.inbound[0];
        if self.is_unblocked(link) {
            self.is_ending = true;
            return true;
        }
        if self.routes.is_cluster()
            && let Some(has_moved) = self.intercept(link)
        {
            return has_moved;
        }
        if self.invalidate(link) {
            return true;
        }
        let confirms = self.head(link).and_then(|head| head.confirms);
        let mut pending = self.queue.pop().expect("a command asked for it");
        match &mut pending.sink {
            Sink::Run(count @ 2..) => {
                let effect = pending.effect.clone();
                let rest = Pending::new(link, Sink::Run(*count - 1));
                self.queue.push_front(Pending { effect, is_fence: true, ..rest });
            }
            Sink::Confirmations(..) if confirms.is_none() => pending.sink = Sink::Client,
            _ => {}
        }
        let is_error = matches!(first_byte, b'-' | b'!');
        if is_error
            && matches!(pending.sink, Sink::Client | Sink::Fill(_) | Sink::Run(_) | Sink::Element)
        {
            self.shared.traffic.error_replies.fetch_add(1, Relaxed);
        }
        self.change_mode(link, pending.change.take().map(|it| *it), is_error);
        let mut frame = Frame::new(link, Some(pending), confirms);
        if let Some(Pending { sink: Sink::Fill(_) | Sink::Parts, .. }) = frame.pending {
            frame.capture = Some(self.shared.cache.capture());
        }
        if !is_error {
            self.rewrite_head(&mut frame);
        }
        self.frame = Some(frame);
        true
    }

    /// Voids what the next command has changed, before its client can hear that it is done. True if
    /// that takes a pause.
    fn invalidate(&mut self, link: usize) -> bool {
        let (link, versions) = (&mut self.links[link], &self.shared.versions);
        match &self.queue.front().expect("a command asked for it").effect {
            Effect::Nothing => {}
            Effect::Keys(stripes) => stripes.iter().for_each(|&it| versions.invalidate(it)),
            // Its keys may be tracked on the node that they are leaving.
            Effect::Unknown if link.is_detour => versions.invalidate_all(),
            // One barrier serves for all the replies that had come before it.
            Effect::Unknown if link.is_settled => {}
            Effect::Unknown => {
                link.is_settled = true;
                self.pause = link.node.barrier().map(FutureExt::boxed);
            }
            Effect::Everything => versions.invalidate_all(),
        }
        self.pause.is_some()
    }

    fn change_mode(&mut self, link: usize, change: Option<Change>, is_error: bool) {
        let is_reset = matches!(change, Some(Change::Reset));
        if is_reset && !is_error {
            self.links[link].subscriptions = Default::default();
        }
        if change.is_some() {
            self.pooling.leave_lanes();
        }
        self.mode.answer(change, is_error);
        self.cluster.is_redirecting &= self.queue.front().is_some_and(|next| next.is_retried());
        if let Some(command) = self.cluster.change.take().filter(|_| !is_error) {
            self.finish_change(&command, is_reset);
        }
    }

    fn pass_rest(&mut self) -> bool {
        if self.links[HOME].buffers.inbound.is_empty() || self.client.room() == 0 {
            return false;
        }
        if !self.invalidate(HOME) {
            let inbound = &mut self.links[HOME].buffers.inbound;
            self.client.outbound.extend_from_slice(inbound);
            self.totals.bytes += inbound.len() as u64;
            inbound.clear();
        }
        true
    }

    /// Passes on as much of the frame as has come. False if that is nothing.
    fn pass_frame(&mut self) -> bool {
        let frame = self.frame.as_mut().expect("it has begun");
        let sink = frame.pending.as_ref().map_or(&Sink::Client, |pending| &pending.sink);
        let is_ours = matches!(sink, Sink::Expiry | Sink::Identity(_) | Sink::Setup);
        let is_kept_back = matches!(sink, Sink::Discard | Sink::Parts);
        let is_share = matches!(sink, Sink::Share { .. });
        // Others wait for a fill, so it does not wait for the client.
        if !is_ours && !is_kept_back && frame.capture.is_none() && self.client.room() == 0 {
            return false;
        }
        let inbound = &mut self.links[frame.link].buffers.inbound;
        let Ok(length) = frame.scanner.scan(inbound) else {
            tracing::warn!("closed a client's connection, since Redis's reply is not RESP");
            self.is_ending = true;
            return true;
        };
        let piece = &inbound[..length];
        if is_ours {
            self.scratch.extend_from_slice(piece);
            self.is_ending |= self.scratch.len() > MAX_SCRATCH_BYTES;
        } else if is_kept_back {
            frame.capture.take_if(|capture| !capture.push(piece));
        } else if is_share {
            self.cluster.shares.push(piece);
        } else if frame.pending.is_none() && self.cluster.open_elements > 0 {
            self.cluster.held_pushes.extend_from_slice(piece);
            self.is_ending |= self.cluster.held_pushes.len() > MAX_HELD_PUSH_BYTES;
        } else if frame.capture.is_none() {
            self.client.outbound.extend_from_slice(piece);
        } else if let Some(capture) = frame.capture.take_if(|capture| !capture.push(piece)) {
            self.spool = capture.into_bytes();
            frame.take_filling().into_iter().for_each(|filling| filling.pass(Reason::Reply));
        }
        inbound.advance(length);
        frame.bytes += length;
        match self.frame.take_if(|frame| frame.scanner.is_done()) {
            Some(frame) => self.finish(frame),
            None => return length > 0,
        }
        true
    }

    fn finish(&mut self, Frame { link, scanner, pending, confirms, capture, bytes }: Frame) {
        let subscriptions = &mut self.links[link].subscriptions;
        confirms
            .into_iter()
            .for_each(|channels| subscriptions.confirm(channels, scanner.last_integer));
        let Some(mut pending) = pending else { return self.totals.bytes += bytes as u64 };
        if let Sink::Confirmations(channels, left) = &mut pending.sink {
            *left = left.map(|left| left - 1);
            if left.map_or(subscriptions.has(*channels), |left| left > 0) {
                self.totals.bytes += bytes as u64;
                return self.queue.push_front(pending);
            }
        }
        self.links[link].awaited -= 1;
        match pending.sink {
            Sink::Expiry => self.note_expiry(),
            Sink::Identity(question) => self.links[link].learn(question, &self.scratch),
            // On a lost link, the client's own commands get the error.
            Sink::Setup if self.scratch[0] == b'-' && !self.links[link].is_lost() => {
                self.client.outbound.extend_from_slice(&self.scratch);
                self.is_ending = true;
            }
            Sink::Discard | Sink::Setup => {}
            Sink::Parts => {
                self.split.as_mut().expect("it waits").fetched = capture.map(Capture::into_bytes);
            }
            Sink::Share { fold, is_last } => self.add_share(fold, is_last, pending.usage),
            Sink::Element => self.add_element(pending.usage, bytes),
            sink => {
                self.account(pending.usage, bytes);

                if let Some(capture) = capture {
                    self.spool = capture.into_bytes();
                    if let Sink::Fill(filling) = sink {
                        self.store(link, *filling, self.spool.clone(), &self.expiries);
                    }
                }
                // Also after a fill that was given up.
                self.expiries.clear();
            }
        }
        self.scratch.clear();
    }

    fn note_expiry(&mut self) {
        let left = integer(&self.scratch);
        // Redis rounds to a millisecond. A negative number means that there is no expiry.
        let duration = |ms| {
            u64::try_from(ms)
                .map_or(Duration::MAX, |ms: u64| Duration::from_millis(ms.saturating_sub(1)))
        };
        self.expiries.push(left.map(duration));
    }

    pub(super) fn store(
        &self,
        link: usize,
        filling: Filling,
        reply: Bytes,
        expiries: &[Option<Duration>],
    ) {
        // Only the tracked server's replies may serve others. The next reader takes the fill over.
        let is_same = |it| matches!(it, Match::Same | Match::Primary);
        if !self.server(link).map_or(filling.is_untracked(), is_same) {
            return;
        }
        let is_value = !matches!(reply[0], b'-' | b'!') && reply != "+QUEUED\r\n";
        match expiries.iter().try_fold(Duration::MAX, |least, &left| Some(least.min(left?))) {
            Some(left) if is_value => filling.store(reply, left),
            _ => filling.pass(Reason::Reply),
        }
    }
}

impl Frame {
    fn new(link: usize, pending: Option<Pending>, confirms: Option<Channels>) -> Self {
        Self { link, scanner: Scanner::new(1), pending, confirms, capture: None, bytes: 0 }
    }

    pub(super) fn take_filling(&mut self) -> Option<Box<Filling>> {
        match std::mem::replace(&mut self.pending.as_mut()?.sink, Sink::Client) {
            Sink::Fill(filling) => Some(filling),
            _ => None,
        }
    }
}
