//! A hot read that the cache has no reply for. It waits for another client's fill, or begins one.

use std::sync::Arc;
use std::time::Duration;

use thumbup_cache::internal::Fill;
use tokio::time::{Instant, timeout};

use super::entry::{Entry, Key, Watch};
use super::filling::Filling;
use super::replies::{Decision, Read, ReplyCache, answer};
use super::subjects::Known;
use crate::reason::Reason;
use crate::resp::encode;
use crate::settings::{LIFETIME, Settings};
use crate::upstream::{Checks, Node, Outcome};
use crate::versions::Stripes;

const MAX_WASTED_FILLS: u8 = 3;
/// The first fill that a reader meets may be too old for it, and the next may be given up.
const MAX_WAITS: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Miss {
    cache: Arc<ReplyCache>,
    settings: Arc<Settings>,
    key: Key,
    subject: Key,
    keys: Vec<Box<[u8]>>,
    stripes: Stripes,
    node: Arc<Node>,
    checks: Checks,
    staleness: Option<Duration>,
    waits_since: Option<Instant>,
}

impl Miss {
    pub(super) fn new(cache: &Arc<ReplyCache>, read: &Read<'_>) -> Self {
        // A hash that is tracked for another command has not been checked for fields that expire.
        let reader = &read.cache_key[..read.reader_bytes];
        let subject = [reader, &[read.checks.fields.into()], &encode(read.keys)].concat();
        Self {
            cache: cache.clone(),
            settings: read.settings.clone(),
            subject: subject.into(),
            key: read.cache_key.into(),
            keys: read.keys.iter().map(|&key| key.into()).collect(),
            stripes: read.stripes.into(),
            node: read.node.clone(),
            checks: read.checks,
            staleness: read.staleness,
            waits_since: read.waits_since,
        }
    }

    pub(super) async fn resolve(self) -> Decision {
        let table = &self.cache.table;
        let serves = |entry: &Arc<Entry>| {
            self.waits_since.is_some_and(|at| at < entry.start.at)
                || entry.suits(self.cache.reader(&self.stripes))
        };
        for _ in 0..MAX_WAITS {
            let mut turn = table.join(self.key.clone());
            // Looked at after joining, since a fill may have ended just before.
            let last = self.cache.last(&self.key);
            if let Some(entry) = last.clone().filter(serves) {
                turn.fill.into_iter().for_each(|fill| drop(fill.finish(entry.clone(), None)));
                return answer(&entry, self.waits_since);
            }
            if let Some(fill) = turn.fill.take() {
                // It left together with the last fill, which has come back.
                if let Some(Watch::Asked(receipt)) = last.map(|entry| entry.watch.clone()) {
                    receipt.outcome().await;
                }
                return self.begin(fill);
            }
            match timeout(LONGEST_WAIT, turn.outcome()).await {
                Ok(Ok(entry)) if serves(&entry) => return answer(&entry, self.waits_since),
                Ok(_) => {}
                Err(_) => {
                    // The filler's connection may be dead, and must not hold up the next reader too.
                    table.abandon(&turn);
                    break;
                }
            }
        }
        Decision::Forward(Reason::Changing)
    }

    pub(super) fn begin(&self, fill: Fill<Key, Arc<Entry>>) -> Decision {
        let (cache, lifetime) = (&self.cache, self.staleness.unwrap_or(LIFETIME));
        if !cache.budget.allows(1 + self.keys.len()) {
            return Decision::Forward(Reason::Cost);
        }
        let (start, last) = (cache.reader(&self.stripes), cache.last(&self.key));
        if self.staleness.is_some() && !self.settings.observe {
            self.node.allow_stale(start.at + lifetime);
        }
        let wasted = last.as_ref().map_or(0, |entry| entry.next_wasted(start));
        // Redis tracks a key until it has told of a change.
        let known = cache.subjects.get(&self.subject, start);
        let filling = Filling {
            fill,
            subject: (cache.subjects.clone(), self.subject.clone()),
            start,
            lifetime,
            watch: Watch::Untracked,
            expiry: known.as_ref().and_then(|known| known.expiry),
            wasted,
            is_simulated: self.settings.observe,
        };
        let watch = if wasted >= MAX_WASTED_FILLS && self.settings.min_rate > 0 {
            Err(Reason::Changing)
        } else {
            let watch = self.watch(known.map(|known| known.watch));
            let (stamp, expiry) = (start.stamp, filling.expiry);
            let kept = watch.clone().unwrap_or(Watch::Untracked);
            cache.subjects.set(self.subject.clone(), Known { stamp, watch: kept, expiry });
            watch
        };
        match watch {
            Ok(watch) => Decision::Fill(Box::new(Filling { watch, ..filling })),
            Err(reason) => {
                filling.pass(reason);
                Decision::Forward(reason)
            }
        }
    }

    fn watch(&self, known: Option<Watch>) -> Result<Watch, Reason> {
        let untracked = || self.staleness.map(|_| Watch::Untracked).ok_or(Reason::Untracked);
        match &known {
            Some(Watch::Tracked) => Ok(Watch::Tracked),
            Some(Watch::Asked(receipt)) => match receipt.peek() {
                None => Ok(Watch::Asked(receipt.clone())),
                Some(Outcome::Tracked { fields_expire: true }) if self.checks.fields => {
                    Err(Reason::FieldExpiry)
                }
                Some(Outcome::Tracked { .. }) => Ok(Watch::Tracked),
                Some(Outcome::Refused) => untracked(),
            },
            Some(Watch::Untracked) | None => match &*self.node.tracker() {
                Some(tracker) => {
                    Ok(Watch::Asked(tracker.ask(self.keys.iter().map(|key| &**key), self.checks)))
                }
                None => untracked(),
            },
        }
    }
}
