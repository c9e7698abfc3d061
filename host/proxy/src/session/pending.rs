//! The commands that have not been answered, in the client's order.

use std::collections::VecDeque;

use bytes::Bytes;
use foldhash::HashMap;

use super::fold::Fold;
use super::mode::Change;
use super::scan::Cursor;
use crate::cache::Filling;
use crate::command::{Channels, Effect};
use crate::report::Usage;
use crate::upstream::Question;

/// Where a reply goes.
pub(super) enum Sink {
    Client,
    /// The proxy has the reply, and asked Redis nothing.
    Ready(Bytes),
    /// To the client and the cache.
    Fill(Box<Filling>),
    /// A key's `PTTL`, for the fill that follows.
    Expiry,
    /// An array of some parts of a read, for the [`Split`](super::pieces::Split).
    Parts,
    /// What the link says of its server.
    Identity(Question),
    Discard,
    /// Discarded too, but the client is closed if it is an error.
    Setup,
    /// One for each channel, or with `None` until no subscription of the kind is left.
    Confirmations(Channels, Option<u64>),
    /// So many commands' replies, of which nothing else is remembered.
    Run(u64),
    /// Every byte from now on.
    Rest,
    /// The proxy begins an array of so many elements.
    Array(usize),
    /// An array of one, whose element joins an array that the proxy has begun.
    Element,
    /// One of several nodes' replies, which the client gets as one.
    Share {
        fold: Fold,
        is_last: bool,
    },
    /// A page of `SCAN`, whose cursor is to name the node too.
    Page(Box<Cursor>),
}

/// A command that can be sent again, to another node.
pub(super) struct Retry {
    pub(super) command: Bytes,
    pub(super) attempts: u8,
    /// A script can make up a redirection.
    pub(super) is_script: bool,
}

pub(super) struct Pending {
    pub(super) link: usize,
    pub(super) sink: Sink,
    pub(super) effect: Effect,
    /// No later read is answered from memory while this is unanswered.
    pub(super) is_fence: bool,
    pub(super) may_block: bool,
    pub(super) change: Option<Box<Change>>,
    pub(super) retry: Option<Box<Retry>>,
    pub(super) usage: Usage,
}

impl Pending {
    pub(super) fn new(link: usize, sink: Sink) -> Self {
        let (effect, usage) = Default::default();
        Self {
            link,
            sink,
            effect,
            is_fence: false,
            may_block: false,
            change: None,
            retry: None,
            usage,
        }
    }

    pub(super) fn ready(reply: impl Into<Bytes>) -> Self {
        Self::new(0, Sink::Ready(reply.into()))
    }

    pub(super) fn is_retried(&self) -> bool {
        self.retry.as_ref().is_some_and(|retry| retry.attempts > 0)
    }

    fn ready_bytes(&self) -> usize {
        if let Sink::Ready(reply) = &self.sink { reply.len() } else { 0 }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    items: VecDeque<Pending>,
    fences: usize,
    /// How many unanswered writes each stripe has.
    writes: HashMap<u32, u32>,
    /// The bytes that are kept for redirections.
    pub(super) retained: usize,
    /// The bytes of the replies that wait in a `Sink::Ready`.
    pub(super) ready_bytes: usize,
    may_have_fills: bool,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn front(&self) -> Option<&Pending> {
        self.items.front()
    }

    pub(super) fn push(&mut self, pending: Pending) {
        self.enter(&pending);
        self.items.push_back(pending);
    }

    pub(super) fn push_front(&mut self, pending: Pending) {
        self.enter(&pending);
        self.items.push_front(pending);
    }

    fn enter(&mut self, pending: &Pending) {
        self.fences += usize::from(pending.is_fence);
        self.retained += pending.retry.as_ref().map_or(0, |it| it.command.len());
        self.ready_bytes += pending.ready_bytes();
        self.may_have_fills |= matches!(pending.sink, Sink::Fill(_));
        if let Effect::Keys(stripes) = &pending.effect {
            stripes.iter().for_each(|&stripe| *self.writes.entry(stripe).or_default() += 1);
        }
    }

    pub(super) fn pop(&mut self) -> Option<Pending> {
        let pending = self.items.pop_front()?;
        self.ready_bytes -= pending.ready_bytes();
        self.fences -= usize::from(pending.is_fence);
        self.retained -= pending.retry.as_ref().map_or(0, |it| it.command.len());
        if let Effect::Keys(stripes) = &pending.effect {
            for stripe in stripes {
                match self.writes.get_mut(stripe) {
                    Some(count @ 2..) => *count -= 1,
                    _ => _ = self.writes.remove(stripe),
                }
            }
        }
        Some(pending)
    }

    /// Adds a command to the `Run` or the `Rest` at the end, or else begins one with `first`.
    pub(super) fn extend(&mut self, first: Sink, effect: &Effect) {
        let effect = effect.without_keys();
        match (self.items.back_mut(), &first) {
            (Some(Pending { sink: Sink::Rest, effect: all, .. }), _) => all.add(&effect),
            (Some(Pending { sink: Sink::Run(count), effect: all, .. }), Sink::Run(more)) => {
                *count += more;
                all.add(&effect);
            }
            _ => self.push(Pending { effect, is_fence: true, ..Pending::new(0, first) }),
        }
    }

    /// Whether a read of these keys may be answered before the commands in the queue are.
    pub(super) fn lets_pass(&self, stripes: &[u32]) -> bool {
        self.fences == 0
            && (self.writes.is_empty() || !stripes.iter().any(|it| self.writes.contains_key(it)))
    }

    /// Lets other clients do the fills that this one has not begun to receive.
    pub(super) fn give_up_fills(&mut self) {
        if std::mem::take(&mut self.may_have_fills) {
            let fills = self.items.iter_mut().filter(|it| matches!(it.sink, Sink::Fill(_)));
            fills.for_each(|pending| pending.sink = Sink::Client);
        }
    }

    pub(super) fn blocks_on(&self, link: usize) -> bool {
        self.fences > 0 && self.items.iter().any(|it| it.may_block && it.link == link)
    }

    /// Whether the link's first command may block, and all its others are reads.
    pub(super) fn has_only_reads_behind_block(&self, link: usize) -> bool {
        let mut items = self.items.iter().filter(|it| it.link == link);
        items.next().is_some_and(|it| it.may_block) && items.all(|it| it.usage.is_read)
    }

    /// Whether the first command could run after those behind it, and nobody could tell.
    pub(super) fn front_may_run_last(&self) -> bool {
        let only_reads = self.fences == 0 && self.writes.is_empty();
        only_reads || self.items.iter().skip(1).all(|it| matches!(it.sink, Sink::Ready(_)))
    }

    pub(super) fn shrink(&mut self) {
        if self.items.is_empty() {
            *self = Self::default();
        }
    }
}
