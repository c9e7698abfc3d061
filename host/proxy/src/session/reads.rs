//! A read that the cache may answer.

use std::sync::Arc;
use std::task::Poll;

use tokio::time::Instant;

use super::pending::{Pending, Sink};
use super::state::Session;
use crate::cache::{Decision, Entry, Filling, Lookup, Read};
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
                if self.shared.settings.observe {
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
            Decision::Forward(reason) => pending.usage.outcome = Err(reason),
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
        if is_first && self.shared.settings.staleness(keys).is_some() && is_soon() {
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
        if is_behind || self.links[link].is_asking && self.links[link].awaited == 1 {
            // One that sends all before it reads any cannot be made to wait.
            return if self.stalled_ticks == 0 {
                Poll::Pending
            } else {
                forward(Reason::Connection)
            };
        }
        let id = *pending.usage.id.insert(self.shared.cache.id(&self.cache_key));
        let confirmed = self.hits.take(&self.shared.cache, &stripes);
        if let Ok(entry) = confirmed {
            self.shared.cache.count(id);
            return Poll::Ready(Decision::Current(entry));
        }
        let (staleness, server) = (self.shared.settings.staleness(keys), self.server(link));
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
            let is_hash = request.args[0][0].eq_ignore_ascii_case(&b'h');
            let read = Read {
                cache_key: &self.cache_key,
                keys,
                stripes: &stripes,
                node: &self.links[link].node,
                checks: Checks {
                    role: server == Some(Match::Primary),
                    fields: is_hash && staleness.is_none(),
                    may_wait: false,
                },
                staleness,
                may_fill: self.stalled_ticks < 2 && self.client.room() > 0,
                waits_since: may_wait.then(|| self.hits.lone_since.unwrap_or_else(Instant::now)),
            };
            self.shared.cache.lookup(id, &read)
        });
        match (lookup, server) {
            (Lookup::Later(lookup), _) => self.lookup = Some(lookup),
            (Lookup::Now(Decision::Hit(_)), _) if staleness.is_none() && !is_idle => {
                return forward(Reason::Pipeline);
            }
            (Lookup::Now(Decision::Hit(entry)), Some(Match::Unknown(question))) => {
                let is_asked = self.is_worth_asking(link, &entry);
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
        self.cache_key.clear();
        self.mode.identify(&mut self.cache_key);
        self.cache_key.extend_from_slice(request.raw);
        Some(keys.iter().map(|key| self.shared.versions.stripe(key)).collect())
    }

    pub(super) fn max_ready_bytes(&self) -> usize {
        self.shared.settings.memory / MEMORY_DIVISOR
    }

    /// Whether Redis has answered all that it was sent.
    fn is_idle(&self) -> bool {
        self.links.iter().all(|link| link.awaited == 0)
    }

    /// How the link's server compares with the tracked one. `None` if there is no such.
    pub(super) fn server(&self, link: usize) -> Option<Match> {
        let link = &self.links[link];
        let tracker = link.node.tracker();
        let tracker = tracker.as_ref()?;
        let found = if self.shared.settings.observe {
            Match::Same
        } else {
            tracker.compare(&link.identity)
        };
        if found == Match::Other {
            tracker.doubt(link.opened);
        }
        Some(found)
    }

    fn is_worth_asking(&mut self, link: usize, entry: &Arc<Entry>) -> bool {
        let missed = &mut self.links[link].missed_hits;
        *missed = missed.saturating_add(1);
        let is_regular = *missed >= HITS_BEFORE_ASKING || self.shared.settings.min_rate == 0;
        // One hit of a large value is worth more than the question.
        entry.weight() > 0 || is_regular && self.shared.budget.allows(1)
    }

    pub(super) fn ask_about_server(&mut self, link: usize, question: Question) {
        if !std::mem::replace(&mut self.links[link].is_asking, true) {
            self.shared.budget.spend(1);
            let command = question.command(self.mode.is_resp3);
            self.send(&command, Pending::new(link, Sink::Identity(question)));
        }
    }

    /// Sends what a fill must know, ahead of its read.
    fn prepare(&mut self, link: usize, filling: &Filling, keys: &[&[u8]]) {
        if let Some(Match::Unknown(question)) = self.server(link) {
            self.ask_about_server(link, question);
        }
        // Before the read: after it, a key that had just expired would seem to have no expiry.
        for key in keys.iter().filter(|_| filling.is_kept()) {
            self.shared.budget.spend(1);
            if !self.shared.settings.observe {
                self.send(&encode(&[b"PTTL", *key]), Pending::new(link, Sink::Expiry));
            }
        }
    }

    fn may_use_cache(&self) -> bool {
        // The reply that is passing has left the queue, but may not have done its work yet.
        let is_unsettled =
            self.frame.as_ref().is_some_and(|it| it.pending.as_ref().is_some_and(|it| it.is_fence));
        self.mode.may_use_cache() && !self.is_subscribed() && !is_unsettled
    }
}
