//! A read that the cache may answer.

use std::task::Poll;

use tokio::time::Instant;

use super::parts::Parts;
use super::pending::{Pending, Sink};
use super::state::Session;
use crate::cache::{Decision, Filling, Id, Lookup, Read};
use crate::reason::Reason;
use crate::resp::{Request, encode};
use crate::upstream::{Checks, Match, Question};
use crate::versions::Stripes;

const MAX_COMMAND_BYTES: usize = 16 << 10;
/// A read of more keys is not cached, since a fill asks for each key's expiry.
const MAX_KEYS: usize = 128;
/// One client may hold `--memory` divided by this, and one reply more.
const MEMORY_DIVISOR: usize = 128;
/// A connection that makes fewer hot reads, of small values, is not worth a question about its server.
const HITS_BEFORE_ASKING: u8 = 3;

impl Session {
    /// Gives `pending` back if the command is still to be sent.
    pub(super) fn read(
        &mut self,
        request: &Request<'_>,
        keys: &[&[u8]],
        mut pending: Pending,
    ) -> Poll<Option<Pending>> {
        let link = pending.link;
        match std::task::ready!(self.decide(request, keys, &mut pending)) {
            Decision::Hit(entry) | Decision::Current(entry) => {
                pending.usage.outcome = Ok(());

                let reply = entry.hit();
                if self.settings.observe {
                    self.hits.probe.get_or_insert((link, Instant::now()));
                    return Poll::Ready(Some(pending));
                }
                if self.is_answered() && reply.len() <= self.client.room() {
                    self.client.outbound.extend_from_slice(&reply);
                    self.account(pending.usage, reply.len());
                } else {
                    self.queue.push(Pending { sink: Sink::Ready(reply), ..pending });
                }
                return Poll::Ready(None);
            }
            Decision::Fill(filling) => {
                self.prepare(link, &filling, keys);
                (pending.sink, pending.usage.outcome) =
                    (Sink::Fill(filling), Err(Reason::Changing));
            }
            Decision::Forward(reason) => {
                let may_have_hot_parts = matches!(
                    reason,
                    Reason::Cold | Reason::Changing | Reason::Command | Reason::Excluded
                );
                if may_have_hot_parts
                    && !self.is_unsplit
                    && self.is_alone()
                    && let Some(parts) = Parts::of_list(request)
                    && self.split_read(&parts, link, self.command_bytes)
                {
                    return Poll::Pending;
                }
                pending.usage.outcome = Err(reason);
            }
            Decision::Confirmed => unreachable!("it is no command's"),
        }
        Poll::Ready(Some(pending))
    }

    /// Any hit that it gives may be served.
    fn decide(
        &mut self,
        request: &Request<'_>,
        keys: &[&[u8]],
        pending: &mut Pending,
    ) -> Poll<Decision> {
        let (link, forward) = (pending.link, |reason| Poll::Ready(Decision::Forward(reason)));
        // Only an answer shows that Redis admits the client, so a first pipeline waits for one, if its hits
        // then take no round trip.
        let is_soon = || !self.queue.blocks_on(link) && self.client.room() > 0;
        let is_first = !self.mode.has_had_reply && !self.queue.is_empty();
        if is_first && self.settings.staleness(keys).is_some() && is_soon() {
            return Poll::Pending;
        }
        if !self.may_use_cache() {
            return forward(Reason::Connection);
        }
        let Some(stripes) = self.name(request, keys) else { return forward(Reason::Command) };
        if !self.queue.lets_pass(&stripes) {
            return forward(Reason::Pipeline);
        }
        // A reply that waits for its client keeps its memory, which other clients' fills need.
        let is_behind = self.queue.ready_bytes + self.spool.len() > self.max_ready_bytes();
        if is_behind || self.links[link].awaits_only_a_question() {
            // One that sends all before it reads any cannot be made to wait.
            return if self.stalled_ticks == 0 {
                Poll::Pending
            } else {
                forward(Reason::Connection)
            };
        }
        let id = *pending.usage.id.insert(self.id(request, keys));
        let confirmed = self.hits.take(&self.shared.cache, &stripes);
        if let Ok(entry) = confirmed {
            self.shared.cache.count(id, false);
            return Poll::Ready(Decision::Current(entry));
        }
        let (staleness, server) = (self.settings.staleness(keys), self.server(link));
        match server {
            None if staleness.is_none() => return forward(Reason::Untracked),
            Some(Match::Other) => return forward(Reason::OtherServer),
            _ => {}
        }
        let is_idle = self.is_idle();
        let lookup = self.decision.take().map(Lookup::Now).unwrap_or_else(|| {
            let may_wait = match staleness {
                Some(_) => !matches!(server, Some(Match::Unknown(_))),
                None => server == Some(Match::Same) && is_idle && self.is_last_command,
            };
            let read = Read {
                waits_since: may_wait.then(|| self.hits.lone_since.unwrap_or_else(Instant::now)),
                ..self.describe(link, request.args[0], keys, &stripes)
            };
            self.shared.cache.lookup(&read, |is_needed| self.shared.cache.count(id, is_needed))
        });
        match (lookup, server) {
            (Lookup::Later(lookup), _) => self.lookup = Some(lookup),
            (Lookup::Now(Decision::Hit(_)), _) if staleness.is_none() && !is_idle => {
                return forward(Reason::Pipeline);
            }
            (Lookup::Now(Decision::Hit(entry)), Some(Match::Unknown(question))) => {
                let is_asked = self.is_worth_asking(link, entry.weight());
                if is_asked {
                    self.ask_about_server(link, question);
                    self.shared.budget.earn(0, u64::from(entry.weight() > 0));
                }
                if !is_asked || !is_idle {
                    return forward(Reason::Connection);
                }
            }
            // It has waited for one confirmation, and the key had changed.
            (Lookup::Now(Decision::Hit(_)), _)
                if staleness.is_none() && matches!(confirmed, Err(true)) =>
            {
                return forward(Reason::Changing);
            }
            (Lookup::Now(Decision::Hit(entry)), _) if staleness.is_none() => {
                self.hits.first = Some(entry);
            }
            (Lookup::Now(decision), _) => return Poll::Ready(decision),
        }
        Poll::Pending
    }

    /// Sets `cache_key`, and gives the keys' stripes. `None` if the command is too large to be cached.
    pub(super) fn name(&mut self, request: &Request<'_>, keys: &[&[u8]]) -> Option<Stripes> {
        let is_small = request.is_whole() && request.raw.len() <= MAX_COMMAND_BYTES;
        (is_small && (1..=MAX_KEYS).contains(&keys.len())).then_some(())?;
        self.begin_cache_key();
        self.cache_key.extend_from_slice(request.raw);
        Some(keys.iter().map(|key| self.shared.versions.stripe(key)).collect())
    }

    /// Writes what sets this client's entries apart from others'.
    pub(super) fn begin_cache_key(&mut self) {
        self.cache_key.clear();
        self.cache_key.extend_from_slice(&self.settings.generation.to_le_bytes());
        self.mode.identify(&mut self.cache_key);
        self.reader_bytes = self.cache_key.len();
    }

    /// For the command in `cache_key`. A list's key makes only its parts hot, since few such lists come twice.
    fn id(&self, request: &Request<'_>, keys: &[&[u8]]) -> Id {
        let (heat, reader) = (&self.shared.cache.heat, &self.cache_key[..self.reader_bytes]);
        let is_partial = keys.len() == 1 && request.args.len() > 2 && !Parts::is_list(request);
        Id {
            command: heat.hash(&self.cache_key),
            key: is_partial.then(|| heat.hash((heat.hash(reader), keys[0]))),
        }
    }

    /// The read in `cache_key`, as one that waits for no fill.
    pub(super) fn describe<'a>(
        &'a self,
        link: usize,
        name: &[u8],
        keys: &'a [&'a [u8]],
        stripes: &'a [u32],
    ) -> Read<'a> {
        let (settings, staleness) = (&self.settings, self.settings.staleness(keys));
        Read {
            settings,
            cache_key: &self.cache_key,
            reader_bytes: self.reader_bytes,
            keys,
            stripes,
            node: &self.links[link].node,
            checks: Checks {
                role: self.server(link) == Some(Match::Primary),
                fields: name[0].eq_ignore_ascii_case(&b'h') && staleness.is_none(),
                may_wait: false,
                is_simulated: settings.observe,
            },
            staleness,
            may_fill: self.stalled_ticks < 2 && self.client.room() > 0,
            waits_since: None,
        }
    }

    pub(super) fn max_ready_bytes(&self) -> usize {
        self.settings.memory / MEMORY_DIVISOR
    }

    /// Whether Redis has answered all that it was sent.
    pub(super) fn is_idle(&self) -> bool {
        self.links.iter().all(|link| link.awaited == 0)
    }

    /// How the link's server compares with the tracked one. `None` if there is no such.
    pub(super) fn server(&self, link: usize) -> Option<Match> {
        let link = &self.links[link];
        let tracker = link.node.tracker();
        let tracker = tracker.as_ref()?;
        let found =
            if self.settings.observe { Match::Same } else { tracker.compare(&link.identity) };
        if found == Match::Other {
            tracker.doubt(link.opened);
        }
        Some(found)
    }

    pub(super) fn is_worth_asking(&mut self, link: usize, weight: usize) -> bool {
        let missed = &mut self.links[link].missed_hits;
        *missed = missed.saturating_add(1);
        let is_regular = *missed >= HITS_BEFORE_ASKING || self.settings.min_rate == 0;
        // One hit of a large value is worth more than the question.
        weight > 0 || is_regular && self.shared.budget.allows(1)
    }

    pub(super) fn ask_about_server(&mut self, link: usize, question: Question) {
        if self.links[link].add_question(question) {
            self.shared.budget.spend(1);
            let command = question.command(self.mode.is_resp3);
            self.send(&command, Pending::new(link, Sink::Identity(question)));
        }
    }

    /// Sends what a fill must know, ahead of its read. Gives how many keys' expiry it has asked for.
    pub(super) fn prepare(&mut self, link: usize, filling: &Filling, keys: &[&[u8]]) -> usize {
        if let Some(Match::Unknown(question)) = self.server(link) {
            self.ask_about_server(link, question);
        }
        // Before the read: after it, a key that had just expired would seem to have no expiry.
        let keys = if filling.needs_expiry() { keys } else { &[] };
        self.shared.budget.spend(keys.len());
        let keys = if self.settings.observe { &[] } else { keys };
        for key in keys {
            self.send(&encode(&[b"PTTL", *key]), Pending::new(link, Sink::Expiry));
        }
        keys.len()
    }

    pub(super) fn may_use_cache(&self) -> bool {
        // The reply that is passing has left the queue, but may not have done its work yet.
        let is_unsettled =
            self.frame.as_ref().is_some_and(|it| it.pending.as_ref().is_some_and(|it| it.is_fence));
        self.mode.may_use_cache() && !self.is_subscribed() && !is_unsettled && self.is_connected()
    }
}
