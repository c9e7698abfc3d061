//! What a reaction's transaction leaves for the sequencer: one line for each target, in `thumbup_pending`.
//!
//! Events, trends and the change log are shared by all targets, so a writer that touched them
//! would wait for every other. The sequencer publishes them after the commit instead.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::events::{self, EventRow};
use super::log::{self, LogEntry};
use super::trend_log::{self, TrendKey};
use super::{batches, types};
use crate::batch::{Write, distinct};
use crate::buckets::Bucket;
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::now_unix_ms;
use crate::names::{Target, TargetId, User};

#[derive(Serialize, Deserialize)]
pub(crate) struct Pending {
    /// `None` for events about a user.
    #[serde(rename = "t")]
    target: Option<Target>,
    #[serde(rename = "i")]
    number: i64,
    #[serde(rename = "n", default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_new: bool,
    /// A kind's place, a second, and by how much its reactions of that second have changed.
    #[serde(rename = "d")]
    trend: Vec<(usize, i64, i64)>,
    #[serde(rename = "e", default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<EventRow>,
}

impl Pending {
    pub(crate) fn new(target: Target, id: TargetId) -> Self {
        Self {
            target: Some(target),
            number: id.0,
            is_new: false,
            trend: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Of what a moderator has done.
    pub(super) fn of_events(target: Option<Target>, events: Vec<EventRow>) -> Self {
        Self { target, number: 0, is_new: false, trend: Vec::new(), events }
    }

    /// Any target but a post is logged as changed.
    pub(crate) fn is_empty(&self) -> bool {
        self.named().is_none() && self.trend.is_empty() && self.events.is_empty()
    }

    pub(crate) fn add_trend(&mut self, kind: Kind, second: i64, delta: i64) {
        match self.trend.last_mut() {
            Some((place, at, sum)) if (*place, *at) == (kind.place(), second) => *sum += delta,
            _ if Bucket::all_at(second, now_unix_ms() / 1_000).next().is_none() => {}
            _ => self.trend.push((kind.place(), second, delta)),
        }
    }

    pub(crate) fn tell(&mut self, event: EventRow) {
        self.events.push(event);
    }

    fn named(&self) -> Option<&Target> {
        self.target.as_ref().filter(|it| !it.must_be_created())
    }

    fn to_row(&self) -> (i64, String) {
        (self.number, serde_json::to_string(self).expect("plain data"))
    }
}

/// Writes a batch together with these. Each shard has its own trends, and no host there goes by a log of changed
/// counts, so only events and new targets are left for the sequencer.
pub(crate) async fn write_with(
    tx: &mut Session,
    write: Write<'_>,
    mut all: Vec<Pending>,
) -> Result<()> {
    if tx.shards().is_some() {
        record_trends(tx, &all).await?;
        all.iter_mut().for_each(|it| it.trend.clear());
        all.retain(|it| it.is_new || !it.events.is_empty());
    }
    batches::write(tx, Write { pending: all.iter().map(Pending::to_row).collect(), ..write }).await
}

/// Tells of the deletion of locked targets of one type. Each comes with its author, if it is a post.
pub(crate) async fn add_deletions(
    tx: &mut Session,
    all: &[(&Target, TargetId, Option<User>)],
) -> Result<()> {
    let Some((first, ..)) = all.first() else { return Ok(()) };
    let is_told = has_events(tx, Some(first)).await?;
    let each = all.iter().map(|(target, id, author)| {
        let (mut pending, author) = (Pending::new((*target).clone(), *id), author.as_ref());
        let author = author.map(User::to_string).unwrap_or_default();
        pending.events.extend(is_told.then(|| EventRow::now(events::DELETED, 0, author)));
        pending
    });
    write_with(tx, Write::default(), each.collect()).await
}

/// Whether the target's type has events, or without one whether any type has.
pub(crate) async fn has_events(session: &mut Session, of: Option<&Target>) -> Result<bool> {
    let types = types::select(session, of.map(Target::type_name).as_slice()).await?;
    Ok(types.iter().any(|it| it.definition.events))
}

pub(crate) async fn publish(tx: &mut Session, all: &[Pending]) -> Result<()> {
    let events = all.iter().flat_map(|Pending { target, events, .. }| {
        events.iter().map(|it| (target.as_ref().map(Target::short).unwrap_or_default(), it))
    });
    events::append(tx, &events.collect_vec()).await?;
    record_trends(tx, all).await?;
    let new =
        all.iter().filter(|it| it.is_new).filter_map(Pending::named).map(Target::digest).collect();
    let changed =
        distinct(all.iter().filter_map(Pending::named).map(|it| it.digest() as u32).collect());
    if changed.is_empty() {
        Ok(())
    } else {
        log::append(tx, &LogEntry::Targets { new, changed }).await
    }
}

async fn record_trends(tx: &mut Session, all: &[Pending]) -> Result<()> {
    let trends = all.iter().flat_map(|Pending { target, number, trend, .. }| {
        trend.iter().filter_map(|&(place, second, delta)| {
            let (type_name, target) = (target.as_ref()?.type_name(), TargetId(*number));
            Some((TrendKey { type_name, target, kind: Kind::at(place)?, second }, delta))
        })
    });
    trend_log::record(tx, &trends.collect_vec()).await
}
