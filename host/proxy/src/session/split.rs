//! Answers a read of [`Parts`] from memory and from Redis together.
//!
//! Redis is asked for the parts that are not cached, and after its reply it confirms the others. Those were then
//! unchanged from before that read until after it, so the whole is one snapshot. If anything is amiss, the client's
//! own bytes go to Redis as they came. They stay in its buffer until then, so nothing behind them is taken.

use std::time::Duration;

use itertools::Itertools;

use super::hits::Keys;
use super::parts::{Part, Parts, elements};
use super::pending::{Pending, Sink};
use super::pieces::{Piece, Split};
use super::state::{HOME, Session};
use crate::cache::{Count, Decision, Id, Lookup};
use crate::command::Sharing;
use crate::reason::Reason;
use crate::report::Usage;
use crate::upstream::Match;
use crate::versions::Stripes;

/// Beside parts for Redis, a smaller hit is not worth the second round trip.
const MIN_BYTES: usize = 256;
const MAX_PART_BYTES: usize = 16 << 10;

impl Session {
    /// Takes over a transaction that begins with this `MULTI` and ends the input, if it has a hot read.
    pub(super) fn split_transaction(&mut self, input: &[u8], multi_bytes: usize) -> bool {
        let may_begin =
            self.is_answered() && self.is_idle() && !self.is_unpaired && !self.is_unsplit;
        let parts = (may_begin && self.may_use_cache())
            .then(|| Parts::of_transaction(&input[multi_bytes..], &self.shared.versions));
        let Some(parts) = parts.flatten() else { return false };
        let mut keys = parts.each.iter().flat_map(|part| &part.keys);
        let link = match self.routes.is_cluster() {
            false => HOME,
            true if !keys.clone().map(|key| thumbup_redis::slot(key)).all_equal() => return false,
            true => self.link_to(self.routes.owner(keys.next().expect("a key")).clone()),
        };
        self.split_read(&parts, link, input.len())
    }

    /// Says whether it has taken the read over.
    pub(super) fn split_read(&mut self, parts: &Parts<'_>, link: usize, length: usize) -> bool {
        let Some(mut pieces) = self.look_up(parts, link) else { return false };
        let is_large = |it: &Piece| it.hit.as_ref().is_some_and(|it| it.0.length >= MIN_BYTES);
        let is_worthwhile = pieces.iter().all(|it| it.hit.is_some())
            || pieces.iter().any(is_large)
            || self.settings.min_rate == 0;
        let (mut unconfirmed, mut is_confirming) = (Keys::new(), false);
        for (piece, Part { keys, .. }) in pieces.iter_mut().zip(&parts.each) {
            if piece.hit.take_if(|_| !is_worthwhile).is_some() {
                piece.usage.outcome = Err(Reason::Cost);
            }
            if piece.hit.is_some() {
                unconfirmed.extend(keys.iter().map(|&key| (link, key.into())));
                is_confirming |= self.settings.staleness(keys).is_none();
            }
            piece.is_sent = piece.hit.is_none() || self.settings.observe;
        }
        if pieces.iter().all(|piece| piece.hit.is_none() && piece.fill.is_none()) {
            return false;
        }

        for (piece, part) in pieces.iter_mut().zip(&parts.each) {
            piece.usage = Usage { outcome: piece.usage.outcome, ..self.usage(&part.keys, false) };
            if let Some((filling, asked)) = &mut piece.fill {
                *asked = self.prepare(link, filling, &part.keys);
            }
        }
        let is_needed = pieces.iter().any(|piece| piece.is_sent);
        let commands = if is_needed { parts.commands(|at| pieces[at].is_sent) } else { Vec::new() };
        for (at, command) in commands.iter().enumerate() {
            let sink = if at + 1 == commands.len() { Sink::Parts } else { Sink::Discard };
            self.send(command, Pending::new(link, sink));
        }
        if is_needed && !parts.is_transaction() {
            self.take_lane(Sharing::Reads);
        }
        self.split = Some(Box::new(Split {
            link,
            length,
            opening: parts.opening(),
            is_transaction: parts.is_transaction(),
            pieces,
            unconfirmed,
            is_confirming,
            sent: commands.len(),
            fetched: None,
        }));
        true
    }

    /// Counts the parts. `None` if none is hot, or the link's replies cannot be cached.
    fn look_up(&mut self, parts: &Parts<'_>, link: usize) -> Option<Vec<Piece>> {
        let (shared, min_rate, prefix) =
            (self.shared.clone(), self.settings.min_rate, parts.prefix());
        let heat = &shared.cache.heat;
        self.begin_cache_key();
        let (reader, read) = (heat.hash(&self.cache_key), heat.hash(&prefix));
        let counts = heat.count_all(parts.each.iter().map(|part| Id {
            command: heat.hash((reader, read, part.text)),
            key: part.has_arguments.then(|| heat.hash((reader, part.keys[0]))),
        }));
        counts.iter().any(|count| count.is_warm(min_rate)).then_some(())?;
        match self.server(link)? {
            Match::Same | Match::Primary => {}
            Match::Other => return None,
            Match::Unknown(question) => {
                if self.is_worth_asking(link, 0) {
                    self.ask_about_server(link, question);
                }
                return None;
            }
        }
        let each = parts.each.iter().zip(counts).map(|(part, count)| {
            let mut piece = Piece::default();
            piece.usage.outcome = Err(Reason::Cold);
            if count.is_warm(min_rate) && prefix.len() + part.text.len() <= MAX_PART_BYTES {
                self.look_up_one(&mut piece, (&prefix, part), link, count);
            }
            piece
        });
        Some(each.collect())
    }

    fn look_up_one(
        &mut self,
        piece: &mut Piece,
        name: (&[u8], &Part<'_>),
        link: usize,
        count: Count,
    ) {
        let (prefix, Part { text, name, keys, .. }) = name;
        self.begin_cache_key();
        self.cache_key.extend_from_slice(prefix);
        self.cache_key.extend_from_slice(text);
        let stripes: Stripes = keys.iter().map(|key| self.shared.versions.stripe(key)).collect();
        let read = self.describe(link, name, keys, &stripes);
        match self.shared.cache.lookup(&read, |_| count) {
            Lookup::Now(Decision::Hit(entry)) => {
                (piece.hit, piece.usage.outcome) = (Some((entry, stripes)), Ok(()));
            }
            Lookup::Now(Decision::Fill(filling)) => {
                (piece.fill, piece.usage.outcome) = (Some((filling, 0)), Err(Reason::Changing));
            }
            Lookup::Now(Decision::Forward(reason)) => piece.usage.outcome = Err(reason),
            _ => unreachable!("a part waits for no fill"),
        }
    }

    /// Gives how much of the input has been answered, which is 0 while it waits. `None` if it is for Redis after all.
    pub(super) fn resume_split(&mut self) -> Option<usize> {
        if !self.is_answered() {
            return Some(0);
        }
        let mut split = self.split.take()?;
        let is_whole = self.take_fetched(&mut split).is_some();
        if is_whole && split.is_confirming && !split.unconfirmed.is_empty() {
            self.hits.clear();
            let hits = split.pieces.iter().filter_map(|piece| Some(piece.hit.as_ref()?.0.clone()));
            self.hits.entries.extend(hits);
            if self.ask_for_confirmation(std::mem::take(&mut split.unconfirmed)).is_ok() {
                self.split = Some(split);
                return Some(0);
            }
        }
        let mut hits = split.pieces.iter().filter_map(|piece| piece.hit.as_ref());
        let is_current = self.settings.observe
            || !split.is_confirming
            || hits.all(|(_, stripes)| self.hits.take(&self.shared.cache, stripes).is_ok());
        self.hits.clear();
        self.decision = None;
        if is_whole && is_current {
            return Some(self.answer(*split));
        }
        self.shared.budget.spend(split.sent);
        self.is_unsplit = true;
        None
    }

    /// Deals out Redis's reply, and stores the fills. `None` if it lacks a part.
    fn take_fetched(&mut self, split: &mut Split) -> Option<()> {
        let mut lacking =
            split.pieces.iter_mut().filter(|it| it.is_sent && it.reply.is_none()).collect_vec();
        let mut expiries = std::mem::take(&mut self.expiries).into_iter();
        let fetched = split.fetched.take().unwrap_or_default();
        let Some(ranges) = elements(&fetched, lacking.len()) else {
            let fills = lacking.iter_mut().filter_map(|piece| piece.fill.take());
            fills.for_each(|(filling, _)| filling.pass(Reason::Reply));
            return lacking.is_empty().then_some(());
        };
        for (piece, range) in lacking.into_iter().zip(ranges) {
            let reply = piece.reply.insert(fetched.slice(range));
            let Some((filling, asked)) = piece.fill.take() else { continue };
            let left: Vec<Option<Duration>> = expiries.by_ref().take(asked).collect();
            // A copy, or the entry would keep the other parts in memory.
            let mut capture = self.shared.cache.capture();
            match capture.push(reply) {
                true => self.store(split.link, *filling, capture.into_bytes(), &left),
                false => filling.pass(Reason::Reply),
            }
        }
        Some(())
    }

    fn answer(&mut self, Split { length, opening, is_transaction, pieces, .. }: Split) -> usize {
        let (hits, parts) = (pieces.iter().filter(|it| it.hit.is_some()).count(), pieces.len());
        let commands = if is_transaction { parts + 2 } else { 1 };
        let spared = if hits == parts { commands } else { hits * usize::from(is_transaction) };
        self.totals.commands += commands as u64;
        self.totals.spared_commands += spared as u64;
        // A large part of a list pays for its confirmation too.
        self.shared.budget.earn(0, u64::from(hits > 0 && spared == 0));
        self.has_skipped_home = self.links[HOME].idle_ticks > 0;

        let usage = Usage { since: self.received_at, ..Usage::default() };
        self.queue.push(Pending { usage, ..Pending::ready(opening) });
        for Piece { usage, hit, reply, .. } in pieces {
            let cached = hit.map(|(entry, _)| entry.hit());
            let usage = Usage { is_read: true, is_part: true, since: None, ..usage };
            self.queue
                .push(Pending { usage, ..Pending::ready(reply.or(cached).expect("a reply")) });
        }
        length
    }
}
