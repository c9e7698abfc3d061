//! Chooses a node of a cluster for each command, and keeps a transaction on one.
//!
//! A command without keys goes to the client's home, the first primary that was up when it connected, unless
//! [`policy`] names more nodes. So `PUBLISH` counts only that node's subscribers, and a client's name is lost with it.
//! A connection's shard channels must all be on one node.

use bytes::Bytes;

use super::pending::{Pending, Retry, Sink};
use super::policy::policy;
use super::state::{HOME, Session};
use crate::command::{Channels, Effect, Kind, Meaning, is_script};
use crate::resp::{Request, encode, number};

/// Each unanswered command is remembered with its node, so their number needs a limit.
const MAX_UNANSWERED: usize = 65_536;
const MAX_RETAINED_BYTES: usize = 2 << 20;
/// Of a transaction's commands without keys, before one with a key shows its node.
const MAX_DEFERRED: usize = 1_000;
const MAX_DEFERRED_BYTES: usize = 1 << 20;

impl Session {
    /// `None` if the command must wait. Otherwise, the link that gets the rest of a large one.
    pub(super) fn route(
        &mut self,
        request: &Request<'_>,
        meaning: Meaning<'_>,
    ) -> Option<Option<usize>> {
        let kind = meaning.kind;
        let is_change =
            matches!(kind, Kind::Auth | Kind::Hello | Kind::Select | Kind::Reset | Kind::Tracking);
        let is_for_home = is_change || kind == Kind::Closing;
        // WAIT must know where each redirected write has ended up.
        let must_be_alone = is_for_home || kind == Kind::Blocking && meaning.keys.is_empty();
        if self.must_wait() || must_be_alone && !self.is_answered() {
            return None;
        }
        if let Some(refusal) = self.refusal(request, kind) {
            if self.mode.transaction.is_some() {
                // A command without its arguments makes Redis abort the transaction.
                let link = self.pin(None)?;
                self.send_own(link, &encode(&["GET"]), Sink::Discard);
            }
            self.queue.push(Pending::ready(format!("-ERR {refusal}\r\n")));
            return Some(None);
        }
        let owner = self.owner(request, &meaning);
        let link = match self.mode.transaction.is_some() {
            _ if is_for_home => HOME,
            true if owner.is_none() && self.defer(request, &meaning) => return Some(None),
            true => self.pin(owner)?,
            false if kind == Kind::Multi && request.args.len() == 1 => {
                self.mode.send(request, kind, &mut Effect::Nothing);
                self.cluster.deferred = Some(Vec::new());
                self.queue.push(Pending::ready("+OK\r\n"));
                return Some(None);
            }
            false if request.is_whole() && self.spread(request, &meaning) => return Some(None),
            false => self.choose_link(request, kind, owner),
        };
        self.forward(link, request, meaning).then_some(())?;
        self.cluster.may_close |= kind == Kind::Closing;
        self.cluster.change = is_change.then(|| request.raw.into());
        if !self.mode.is_in_transaction() {
            (self.cluster.pinned, self.cluster.deferred) = (None, None);
        }
        Some(Some(link))
    }

    fn must_wait(&self) -> bool {
        self.cluster.change.is_some()
            || self.cluster.is_redirecting
            || self.is_backlogged()
            || self.queue.retained > MAX_RETAINED_BYTES && self.client.room() > 0
    }

    pub(super) fn is_backlogged(&self) -> bool {
        self.queue.len() >= MAX_UNANSWERED
    }

    fn refusal(&self, request: &Request<'_>, kind: Kind) -> Option<&'static str> {
        let has = |word| (2..request.args.len()).any(|at| request.has(at, word));
        if self.breaks_pairing(request, kind)
            || kind == Kind::Tracking && self.mode.transaction.is_some()
        {
            Some("the proxy cannot pass this command to a cluster")
        } else if kind == Kind::Tracking && ["redirect", "optin", "optout"].into_iter().any(has) {
            Some("on a cluster, the proxy takes CLIENT TRACKING without REDIRECT, OPTIN and OPTOUT")
        } else if self.mode.transaction.is_some() && policy(request).is_some() {
            Some("this command needs every node of the cluster, and a transaction runs on one")
        } else if !request.is_whole() && policy(request).is_some() {
            Some("the proxy sends at most 1 MiB to every node of a cluster")
        } else {
            None
        }
    }

    /// The link for the command's first key, shard channel or slot.
    fn owner(&mut self, request: &Request<'_>, meaning: &Meaning<'_>) -> Option<usize> {
        if request.has(0, "cluster")
            && (request.has(1, "countkeysinslot") || request.has(1, "getkeysinslot"))
        {
            let slot = number(request.args.get(2)?)?.try_into().ok()?;
            return Some(self.link_to(self.routes.slot_owner(slot).clone()));
        }
        // A wrong guess at an unknown command's key is put right by MOVED.
        let is_keyed = is_sharded(meaning.kind)
            || request.has(0, "spublish")
            || meaning.kind == Kind::Unknown && !is_script(request);
        let key = meaning.keys.first().or(request.args.get(1).filter(|_| is_keyed))?;
        Some(self.link_to(self.routes.owner(key).clone()))
    }

    fn choose_link(&mut self, request: &Request<'_>, kind: Kind, owner: Option<usize>) -> usize {
        let is_in_use =
            |&link: &usize| self.links[link].subscriptions.any() || self.links[link].awaited > 0;
        let sharded = self.cluster.sharded.filter(is_in_use);
        match kind {
            Kind::Watch => *self.cluster.pinned.get_or_insert(owner.unwrap_or(HOME)),
            Kind::Unwatch => self.cluster.pinned.unwrap_or(HOME),
            _ if is_sharded(kind) => {
                *self.cluster.sharded.insert(sharded.or(owner).unwrap_or(HOME))
            }
            // A subscriber's PING has another reply.
            _ if request.has(0, "ping") && !self.links[HOME].subscriptions.any() => {
                sharded.unwrap_or(HOME)
            }
            _ => owner.unwrap_or(HOME),
        }
    }

    /// Answers a transaction's command without keys, and keeps it until the node is known. If Redis
    /// then refuses it, `EXEC` fails.
    fn defer(&mut self, request: &Request<'_>, meaning: &Meaning<'_>) -> bool {
        let is_queued = matches!(meaning.kind, Kind::Plain | Kind::Unknown | Kind::Sweeping);
        let Some(deferred) = &mut self.cluster.deferred else { return false };
        let bytes = request.raw.len() + deferred.iter().map(Vec::len).sum::<usize>();
        if !is_queued
            || !request.is_whole()
            || deferred.len() >= MAX_DEFERRED
            || bytes > MAX_DEFERRED_BYTES
        {
            return false;
        }
        deferred.push(request.raw.into());
        self.mode.send(request, meaning.kind, &mut meaning.effect.clone());
        self.queue.push(Pending::ready("+QUEUED\r\n"));
        true
    }

    /// The transaction's link, which its first key chooses. `None` while Redis has yet to accept this
    /// login's first `MULTI`: if it refused, the commands behind it would run one by one.
    fn pin(&mut self, owner: Option<usize>) -> Option<usize> {
        let link = *self.cluster.pinned.get_or_insert(owner.unwrap_or(HOME));
        if self.cluster.deferred.is_some()
            && !std::mem::replace(&mut self.cluster.has_sent_multi, true)
        {
            self.send(&encode(&["MULTI"]), Pending::new(link, Sink::Setup));
        }
        self.cluster.may_transact |= self.is_answered();
        self.cluster.may_transact.then_some(())?;
        for command in self.cluster.deferred.take().into_iter().flatten() {
            self.send(&command, Pending::new(link, Sink::Discard));
        }
        self.cluster.has_sent_multi = false;
        Some(link)
    }

    /// Keeps a command for a redirection, if it can go to another node by itself.
    pub(super) fn retain(&self, request: &Request<'_>, kind: Kind) -> Option<Box<Retry>> {
        let stands_alone = matches!(
            kind,
            Kind::Cacheable | Kind::Plain | Kind::Mutating | Kind::Blocking | Kind::Unknown
        );
        let is_kept = self.routes.is_cluster()
            && stands_alone
            && request.is_whole()
            && self.mode.transaction.is_none()
            && self.queue.retained <= 2 * MAX_RETAINED_BYTES;
        let command = is_kept.then(|| Bytes::copy_from_slice(request.raw))?;
        Some(Box::new(Retry { command, attempts: 0, is_script: is_script(request) }))
    }

    /// Redis has answered a change to the home link. Another link that holds something of the client's
    /// gets the same change, and the rest are opened again when they are needed.
    pub(super) fn finish_change(&mut self, command: &[u8], is_reset: bool) {
        self.cluster.may_transact = false;
        for link in (0..self.links.len()).filter(|&link| link != HOME) {
            let is_kept = self.depends_on(link) || self.links[link].has_written;
            if is_kept && !is_reset && !self.links[link].is_unopened() {
                self.send_own(link, command, Sink::Setup);
            } else {
                self.links[link].reset();
            }
        }
    }
}

fn is_sharded(kind: Kind) -> bool {
    matches!(kind, Kind::Subscribe(Channels::Sharded) | Kind::Unsubscribe(Channels::Sharded))
}
