//! Has Redis confirm the hits of a pipeline, all at once.
//!
//! The entries are gathered before their commands are taken, and only while Redis has nothing else of this
//! client's. Each that is still valid after the confirmation was Redis's value at that moment. From the first
//! that is not, the commands go to Redis, so they take effect in their order.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use itertools::Itertools;
use smallvec::SmallVec;
use tokio::time::Instant;

use super::hits::Keys;
use super::state::{HOME, Session};
use crate::budget::BYTES_PER_READ;
use crate::cache::{Decision, Entry};
use crate::command::{Kind, Meaning};
use crate::reason::Reason;
use crate::resp::{Parsed, Request, parse};
use crate::upstream::{Checks, Match, Outcome};

/// A longer pipeline goes to Redis, since each part would take a round trip.
const MAX_GATHERED: usize = 1_024;
/// Large values keep their clients busy, so few of those would share a confirmation by chance. A client that
/// asks no more often than this loses little by waiting a millisecond for others.
const UNHURRIED: Duration = Duration::from_millis(4);

impl Session {
    /// Asks for the confirmation of `first`, and of the hits behind it in `input`. If any of those commands
    /// is for Redis, they all go there, which takes no more time.
    pub(super) fn gather(&mut self, first: Arc<Entry>, input: &[u8]) {
        self.hits.clear();
        let mut keys = Keys::new();
        let gathered = self.gather_all(first, input, &mut keys);
        if let Err(reason) = gathered.and_then(|()| self.ask_for_confirmation(keys)) {
            self.hits.clear();
            self.decision = Some(Decision::Forward(reason));
        }
    }

    fn gather_all(
        &mut self,
        first: Arc<Entry>,
        mut input: &[u8],
        keys: &mut Keys,
    ) -> Result<(), Reason> {
        let (mut first, mut weight) = (Some(first), 0);
        loop {
            let (entry, length) = match parse(input, self.max_held_bytes()) {
                Parsed::Request(it) => (self.gather_one(&it, first.take(), keys), it.raw.len()),
                Parsed::Inline(array, length) => {
                    (self.gather_one(&Request::from_encoded(&array), first.take(), keys), length)
                }
                Parsed::Nothing(_) | Parsed::Incomplete | Parsed::Invalid => break,
            };
            let has_room =
                self.hits.len() < MAX_GATHERED && weight * BYTES_PER_READ <= self.max_ready_bytes();
            let entry = entry.filter(|_| has_room).ok_or(Reason::Pipeline)?;
            if !self.hits.entries.back().is_some_and(|last| Arc::ptr_eq(last, &entry)) {
                weight += entry.weight();
            }
            self.hits.entries.push_back(entry);
            input = &input[length..];
        }
        self.hits.lone_since = (self.hits.len() == 1).then(Instant::now);
        Ok(())
    }

    fn gather_one(
        &mut self,
        request: &Request<'_>,
        known: Option<Arc<Entry>>,
        all: &mut Keys,
    ) -> Option<Arc<Entry>> {
        let Meaning { kind, keys, .. } = Meaning::of(request, &self.shared.versions);
        (kind == Kind::Cacheable).then_some(())?;
        let entry = known.or_else(|| {
            let stripes = self.name(request, &keys)?;
            self.shared.cache.peek(&self.cache_key, &stripes)
        })?;
        let link = match self.routes.is_cluster() {
            true => self.link_to(self.routes.owner(keys[0]).clone()),
            false => HOME,
        };
        all.extend(keys.iter().map(|&key| (link, key.into())));
        Some(entry)
    }

    pub(super) fn ask_for_confirmation(&mut self, mut keys: Keys) -> Result<(), Reason> {
        let now = Instant::now();
        let is_unhurried = self.hits.last_asked.replace(now).is_none_or(|at| now - at >= UNHURRIED);
        let may_wait = is_unhurried && self.hits.entries.iter().any(|entry| entry.weight() > 0);
        keys.sort_by_key(|(link, _)| *link);
        let mut receipts = SmallVec::<[_; 1]>::new();
        for keys in keys.chunk_by(|a, b| a.0 == b.0) {
            let link = keys[0].0;
            // Taken first, so that the comparison is with this tracker or a later one, and then this has closed.
            let tracker = self.links[link].node.tracker().clone().ok_or(Reason::Untracked)?;
            let role = match self.server(link).ok_or(Reason::Untracked)? {
                Match::Same => false,
                Match::Primary if self.shared.budget.allows(2) => true,
                Match::Primary => return Err(Reason::Cost),
                Match::Other => return Err(Reason::OtherServer),
                Match::Unknown(question) => {
                    self.ask_about_server(link, question);
                    return Err(Reason::Connection);
                }
            };
            let checks =
                Checks { role, fields: false, may_wait, is_simulated: self.settings.observe };
            receipts.push(tracker.ask(keys.iter().map(|(_, key)| &key[..]), checks).outcome());
        }
        let versions = self.shared.versions.clone();
        let confirmation = async move {
            if !join_all(receipts).await.contains(&Outcome::Refused) {
                return Decision::Confirmed;
            }
            // So the next read finds out whether they can still be tracked.
            keys.iter()
                .map(|(_, key)| versions.stripe(key))
                .unique()
                .for_each(|it| versions.invalidate(it));
            Decision::Forward(Reason::Untracked)
        };
        self.lookup = Some(confirmation.boxed());
        Ok(())
    }
}
