//! A session's fields, and the links that it has.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::fold::Shares;
use super::hits::Hits;
use super::lanes::Pooling;
use super::link::Link;
use super::mode::Mode;
use super::pending::{Pending, Queue, Sink};
use super::pieces::Split;
use crate::buffers::Buffers;
use crate::cache::{Capture, Decision};
use crate::command::{Channels, Effect};
use crate::report::{Totals, Usage};
use crate::resp::Scanner;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::upstream::{Node, Routes};

/// The link that opens with the session. Outside a cluster, it is the only one.
pub(super) const HOME: usize = 0;

/// How the client's next bytes are taken.
pub(super) enum Input {
    Commands,
    /// As the rest of a large command, for this link or for none.
    Tail(Option<usize>, Scanner),
    /// As they are, since they could not be parsed. Redis will say why.
    Raw,
}

/// How far the proxy's stop has come for this client.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Draining {
    No,
    /// It ends when it is between commands.
    Soon,
    /// No further command is taken, and one that blocks is ended.
    Now,
}

/// A reply or a push that has begun to pass.
pub(super) struct Frame {
    pub(super) link: usize,
    pub(super) scanner: Scanner,
    /// `None` if no command asked for it.
    pub(super) pending: Option<Pending>,
    pub(super) confirms: Option<Channels>,
    pub(super) capture: Option<Capture>,
    pub(super) bytes: usize,
}

pub(super) struct Session {
    pub(super) shared: Arc<Shared>,
    /// A reload takes effect between two commands.
    pub(super) settings: Arc<Settings>,
    pub(super) peer: IpAddr,
    /// Where the client has reached the proxy.
    pub(super) local: SocketAddr,
    pub(super) client: Buffers,
    pub(super) mode: Mode,
    pub(super) routes: Arc<Routes>,
    pub(super) links: Vec<Link>,
    pub(super) queue: Queue,
    pub(super) totals: Totals,

    pub(super) input: Input,
    /// Replies no longer pair with commands. It lasts as long as the connection.
    pub(super) is_unpaired: bool,
    /// The next command waits for this, and then finds it in `decision`.
    pub(super) lookup: Option<BoxFuture<'static, Decision>>,
    pub(super) decision: Option<Decision>,
    pub(super) hits: Hits,
    pub(super) cache_key: Vec<u8>,
    /// How much of that comes before the command.
    pub(super) reader_bytes: usize,
    /// Nothing has come behind the command that is being taken.
    pub(super) is_last_command: bool,
    /// How much of the input that command takes.
    pub(super) command_bytes: usize,
    /// When the input last grew, if the time of replies is measured.
    pub(super) received_at: Option<Instant>,
    pub(super) split: Option<Box<Split>>,
    /// The next command was split in vain.
    pub(super) is_unsplit: bool,
    pub(super) pooling: Pooling,

    /// The client has sent commands since its home link last had one.
    pub(super) has_skipped_home: bool,

    pub(super) frame: Option<Frame>,
    /// A reply that goes to the client before anything else.
    pub(super) spool: Bytes,
    /// No reply is read or delivered until this ends.
    pub(super) pause: Option<BoxFuture<'static, ()>>,
    /// A reply that is for the proxy itself.
    pub(super) scratch: Vec<u8>,
    /// The time that each key of the next fills has left. `None` if Redis would not tell.
    pub(super) expiries: Vec<Option<Duration>>,

    pub(super) cluster: ClusterState,
    /// Seconds in which commands were waiting, and no reply moved.
    pub(super) stalled_ticks: u32,
    /// It ends once the client has taken what is in its buffer.
    pub(super) is_ending: bool,
    pub(super) draining: Draining,
}

#[derive(Default)]
pub(super) struct ClusterState {
    /// The link that has the transaction, or the `WATCH`.
    pub(super) pinned: Option<usize>,
    /// `MULTI` was answered, and waits with these commands until a key shows its node.
    pub(super) deferred: Option<Vec<Vec<u8>>>,
    /// The deferred `MULTI` has gone to its node, and its commands have not.
    pub(super) has_sent_multi: bool,
    /// Redis has accepted a `MULTI` from this login.
    pub(super) may_transact: bool,
    /// The link that has the shard channels.
    pub(super) sharded: Option<usize>,
    /// A command that changes the connection is under way, and goes alone.
    pub(super) change: Option<Vec<u8>>,
    /// A command is being sent again, and no new one may overtake it.
    pub(super) is_redirecting: bool,
    /// How many elements the array that the proxy has begun still lacks.
    pub(super) open_elements: usize,
    /// Pushes that came meanwhile.
    pub(super) held_pushes: Vec<u8>,
    /// The replies of a `Share` so far, as one.
    pub(super) shares: Shares,
    /// The client has sent a command that may make Redis close its home link.
    pub(super) may_close: bool,
    /// It has lost a link that cannot be replaced, and ends once every command is answered.
    pub(super) is_closing: bool,
    /// A link that it has written on has gone, and `WAIT` has yet to tell it.
    pub(super) has_lost_writes: bool,
}

impl Session {
    pub(super) fn new(shared: Arc<Shared>, peer: IpAddr, local: SocketAddr) -> Self {
        let routes = shared.upstream.routes.load_full();
        let mut home = Link::new(routes.home().clone(), false);
        home.open(shared.upstream.dialer.clone(), Vec::new());
        Self {
            settings: shared.settings.load_full(),
            shared,
            peer,
            local,
            client: Buffers::default(),
            mode: Mode::default(),
            routes,
            links: vec![home],
            queue: Queue::default(),
            totals: Totals::default(),
            input: Input::Commands,
            is_unpaired: false,
            lookup: None,
            decision: None,
            hits: Hits::default(),
            cache_key: Vec::new(),
            reader_bytes: 0,
            is_last_command: false,
            command_bytes: 0,
            received_at: None,
            split: None,
            is_unsplit: false,
            pooling: Pooling::default(),

            has_skipped_home: false,
            frame: None,
            spool: Bytes::new(),
            pause: None,
            scratch: Vec::new(),
            expiries: Vec::new(),
            cluster: ClusterState::default(),
            stalled_ticks: 0,
            is_ending: false,
            draining: Draining::No,
        }
    }

    /// The link for a node's keys. It connects when it is first sent something.
    pub(super) fn link_to(&mut self, node: Arc<Node>) -> usize {
        let found = self.links.iter().position(|it| Arc::ptr_eq(&it.node, &node) && !it.is_detour);
        found.unwrap_or_else(|| {
            self.links.push(Link::new(node, false));
            self.links.len() - 1
        })
    }

    pub(super) fn send(&mut self, command: &[u8], pending: Pending) {
        let link = &mut self.links[pending.link];
        link.send(command);
        link.has_written |= !matches!(pending.effect, Effect::Nothing);
        self.queue.push(pending);
    }

    /// Sends a command that the client did not.
    pub(super) fn send_own(&mut self, link: usize, command: &[u8], sink: Sink) {
        self.shared.budget.count(1);
        self.send(command, Pending::new(link, sink));
    }

    /// Whether every command has had its whole reply.
    pub(super) fn is_answered(&self) -> bool {
        self.queue.is_empty() && self.frame.is_none() && self.spool.is_empty()
    }

    pub(super) fn is_subscribed(&self) -> bool {
        let sharded = self.cluster.sharded.unwrap_or(HOME);
        self.links[HOME].subscriptions.any() || self.links[sharded].subscriptions.any()
    }

    /// Whether the client would notice if this link were replaced.
    pub(super) fn depends_on(&self, link: usize) -> bool {
        link == HOME
            && (!self.routes.is_cluster() || self.cluster.may_close || self.client.has_ended)
            || self.cluster.pinned == Some(link)
            || self.links[link].subscriptions.any()
            || self.mode.has_own_tracking
            || matches!(self.input, Input::Tail(Some(to), _) if to == link)
    }

    pub(super) fn usage(&self, keys: &[&[u8]], is_write: bool) -> Usage {
        Usage { since: self.received_at, ..self.shared.traffic.usage(keys, is_write) }
    }

    /// Counts a command whose reply has passed.
    pub(super) fn account(&mut self, usage: Usage, bytes: usize) {
        if let Some((link, sent)) = self.hits.probe.take_if(|_| usage.outcome.is_ok()) {
            self.links[link]
                .node
                .tracker()
                .iter()
                .for_each(|it| it.note_round_trip(sent.elapsed()));
        }
        usage.id.into_iter().for_each(|id| self.shared.cache.weigh(id, bytes));
        self.shared.traffic.record(&mut self.totals, usage, bytes, self.peer);
    }
}
