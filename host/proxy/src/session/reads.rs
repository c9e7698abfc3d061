//! A read that the cache may answer.

use std::task::Poll;

use super::pending::{Pending, Sink};
use super::state::Session;
use crate::cache::{Decision, Lookup, Read};
use crate::resp::{Request, encode};
use crate::versions::Stripes;

const MAX_COMMAND_BYTES: usize = 16 << 10;
/// A read of more keys is not cached, since a fill asks for each key's expiry.
const MAX_KEYS: usize = 128;
/// One client may hold `--memory` divided by this, and one reply more.
const MEMORY_DIVISOR: usize = 128;

impl Session {
    /// Gives `pending` back if the command is still to be sent.
    pub(super) fn read(
        &mut self,
        request: &Request<'_>,
        keys: &[&[u8]],
        mut pending: Pending,
    ) -> Poll<Option<Pending>> {
        // Only an answer shows that Redis admits the client, so a first pipeline waits for one.
        let is_soon = || !self.queue.blocks_on(pending.link) && self.client.room() > 0;
        if !self.mode.has_had_reply && !self.queue.is_empty() && is_soon() {
            return Poll::Pending;
        }
        let is_small = request.is_whole() && request.raw.len() <= MAX_COMMAND_BYTES;
        if !is_small || !(1..=MAX_KEYS).contains(&keys.len()) || !self.may_use_cache() {
            return Poll::Ready(Some(pending));
        }
        let stripes: Stripes = keys.iter().map(|key| self.shared.versions.stripe(key)).collect();
        if !self.queue.lets_pass(&stripes) {
            return Poll::Ready(Some(pending));
        }
        // A reply that waits for its client keeps its memory, which other clients' fills need.
        if self.queue.ready_bytes + self.spool.len() > self.shared.settings.memory / MEMORY_DIVISOR
        {
            // One that sends all before it reads any cannot be made to wait.
            return if self.stalled_ticks == 0 {
                Poll::Pending
            } else {
                Poll::Ready(Some(pending))
            };
        }
        self.cache_key.clear();
        self.mode.identify(&mut self.cache_key);
        self.cache_key.extend_from_slice(request.raw);
        let (cache, link) = (&self.shared.cache, pending.link);
        let id = *pending.usage.id.insert(cache.id(&self.cache_key));
        let lookup = self.decision.take().map(Lookup::Now).unwrap_or_else(|| {
            let may_fill = self.stalled_ticks < 2 && self.client.room() > 0;
            let (cache_key, node) = (&self.cache_key, &self.links[link].node);
            cache.lookup(id, &Read { cache_key, keys, stripes: &stripes, node, may_fill })
        });
        match lookup {
            Lookup::Later(lookup) => {
                self.lookup = Some(lookup);
                return Poll::Pending;
            }
            Lookup::Now(Decision::Forward) => {}
            Lookup::Now(Decision::Hit(_)) if self.shared.settings.observe => {
                pending.usage.is_spared = true;
            }
            Lookup::Now(Decision::Hit(reply)) => {
                pending.usage.is_spared = true;
                if self.is_answered() && reply.len() <= self.client.room() {
                    self.client.outbound.extend_from_slice(&reply);
                    self.account(pending.usage, reply.len());
                } else {
                    self.queue.push(Pending { sink: Sink::Ready(reply), ..pending });
                }
                return Poll::Ready(None);
            }
            Lookup::Now(Decision::Fill(filling)) => {
                // Before the read: after it, a key that had just expired would seem to have no expiry.
                for key in keys {
                    self.send_own(link, &encode(&[b"PTTL", *key]), Sink::Expiry);
                }
                pending.sink = Sink::Fill(filling);
            }
        }
        Poll::Ready(Some(pending))
    }

    fn may_use_cache(&self) -> bool {
        // The reply that is passing has left the queue, but may not have done its work yet.
        let is_unsettled =
            self.frame.as_ref().is_some_and(|it| it.pending.as_ref().is_some_and(|it| it.is_fence));
        self.mode.may_use_cache() && !self.is_subscribed() && !is_unsettled
    }
}
