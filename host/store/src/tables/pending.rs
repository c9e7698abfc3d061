//! What a reaction's transaction leaves for the sequencer: one line for each target, in `thumbup_pending`.
//!
//! Events, trends and the change log are shared by all targets, so a writer that touched them
//! would wait for every other. The sequencer publishes them after the commit instead.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::events::{self, EventRow};
use super::log::{self, LogEntry};
use super::trend_log::{self, TrendKey};
use super::types;
use crate::batch::{Write, distinct};
use crate::buckets::Bucket;
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::now_unix_ms;
use crate::names::{Target, TargetId, User};

#[derive(Serialize, Deserialize)]
pub(crate) struct Pending {
    #[serde(rename = "t")]
    target: Target,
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
        Self { target, number: id.0, is_new: false, trend: Vec::new(), events: Vec::new() }
    }

    /// Any target but a post is logged as changed.
    pub(crate) fn is_empty(&self) -> bool {
        self.target.must_be_created() && self.trend.is_empty() && self.events.is_empty()
    }

    pub(crate) fn add_trend(&mut self, kind: Kind, second: i64, delta: i64) {
        match self.trend.last_mut() {
            Some((place, at, sum)) if (*place, *at) == (kind.place(), second) => *sum += delta,
            _ if Bucket::all_at(second, now_unix_ms() / 1_000).next().is_none() => {}
            _ => self.trend.push((kind.place(), second, delta)),
        }
    }

    pub(crate) fn add_reaction_event(
        &mut self,
        added: bool,
        (user, kind): (&User, &str),
        count: i64,
        unix_ms: i64,
    ) {
        let action = if added { events::ADDED } else { events::REMOVED };
        self.events.push(EventRow(unix_ms, action, count, kind.into(), user.to_string()));
    }

    pub(crate) fn to_row(&self) -> (i64, String) {
        (self.number, serde_json::to_string(self).expect("plain data"))
    }
}

/// Tells of the deletion of a locked target. `author` is that of a post.
pub(crate) async fn add_deletion(
    tx: &mut Session,
    (target, id): (&Target, TargetId),
    author: Option<User>,
) -> Result<()> {
    let mut pending = Pending::new(target.clone(), id);
    if types::select(tx, &[target.type_name()]).await?.iter().any(|it| it.definition.events) {
        let author = author.map(|it| it.to_string()).unwrap_or_default();
        pending.events.push(EventRow(now_unix_ms(), events::DELETED, 0, String::new(), author));
    }
    let write = Write { pending: vec![pending.to_row()], ..Write::default() };
    tx.defer_all((tx.dialect().batches.write)(&write));
    Ok(())
}

pub(crate) async fn publish(tx: &mut Session, all: &[Pending]) -> Result<()> {
    let events = all.iter().flat_map(|it| it.events.iter().map(|event| (it.target.short(), event)));
    events::append(tx, &events.collect_vec()).await?;
    let trends = all.iter().flat_map(|Pending { target, number, trend, .. }| {
        trend.iter().filter_map(|&(place, second, delta)| {
            let (type_name, target) = (target.type_name(), TargetId(*number));
            Some((TrendKey { type_name, target, kind: Kind::at(place)?, second }, delta))
        })
    });
    trend_log::record(tx, &trends.collect_vec()).await?;
    let named = all.iter().filter(|it| !it.target.must_be_created());
    let new = named.clone().filter(|it| it.is_new).map(|it| it.target.digest()).collect();
    let changed = distinct(named.map(|it| it.target.digest() as u32).collect());
    if changed.is_empty() {
        Ok(())
    } else {
        log::append(tx, &LogEntry::Targets { new, changed }).await
    }
}
