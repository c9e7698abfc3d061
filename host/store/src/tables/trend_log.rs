//! What transactions have changed, until it is folded into the summaries for trending. Deltas add up
//! in any order, so the log needs no lock, and writers never wait for each other here.

use std::fmt::Write;

use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;

use super::counters::{self, Counter};
use crate::buckets::Bucket;
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::now_unix_ms;
use crate::names::TargetId;
use crate::row::Value;
use crate::shards::{Slot, first_serial};
use crate::store::MAX_LIST;

const LINES_PER_ROW: usize = 2_000;

/// The reactions that a target got of one kind, in one second.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TrendKey<'a> {
    pub(crate) type_name: &'a str,
    pub(crate) target: TargetId,
    pub(crate) kind: Kind,
    pub(crate) second: i64,
}

/// Takes 1 for each reaction that the transaction adds, and -1 for each that it removes.
pub(crate) async fn record(tx: &mut Session, deltas: &[(TrendKey<'_>, i64)]) -> Result<()> {
    let now = now_unix_ms() / 1_000;
    let mut sums = HashMap::<TrendKey, i64>::new();
    for &(key, delta) in deltas {
        *sums.entry(key).or_default() += delta;
    }
    let sums = sums.into_iter().filter(|(key, _)| Bucket::all_at(key.second, now).next().is_some());
    let is_sharded = tx.shards().is_some();
    let by_slot = sums
        .filter(|&(_, sum)| sum != 0)
        .into_group_map_by(|(key, _)| is_sharded.then(|| Slot::of_number(key.target.0)));
    let parts =
        by_slot.iter().flat_map(|(slot, all)| all.chunks(LINES_PER_ROW).map(move |it| (slot, it)));
    let rows = (first_serial()..).zip(parts).map(|(serial, (slot, lines))| {
        let mut text = String::new();
        for (TrendKey { type_name, target, kind, second }, sum) in lines {
            _ = writeln!(text, "{type_name} {target} {} {second} {sum}", kind.place());
        }
        let place = slot.map(|slot| format!(",{slot},{}", slot.row_id(serial)));
        (format!("({now},{},?{})", lines.len(), place.unwrap_or_default()), Value::Text(text))
    });
    let (mut rows, mut texts): (Vec<_>, Vec<_>) = rows.unzip();
    let (place, at_once) = if is_sharded { (", slot, id", MAX_LIST) } else { ("", 1) };
    while !rows.is_empty() {
        let count = rows.len().min(at_once);
        let values = rows.drain(..count).join(",");
        let sql =
            format!("INSERT INTO thumbup_trend_log (logged, size, deltas{place}) VALUES {values}");
        tx.defer(sql, texts.drain(..count).collect()).await?;
    }
    Ok(())
}

/// Passes over whatever no host could have written.
pub(crate) fn parse(text: &str) -> impl Iterator<Item = (TrendKey<'_>, i64)> {
    text.lines().filter_map(|line| {
        let (type_name, target, kind, second, delta) = line.split(' ').collect_tuple()?;
        crate::names::check_type_name(type_name).ok()?;
        let (target, kind) = (TargetId(target.parse().ok()?), Kind::at(kind.parse().ok()?)?);
        let key = TrendKey { type_name, target, kind, second: second.parse::<u32>().ok()?.into() };
        Some((key, delta.parse::<i32>().ok()?.into()))
    })
}

/// Starts the backfill, which counts the likes that are older than the log. No writer may be at work.
pub(crate) async fn start(tx: &mut Session) -> Result<()> {
    let last = tx.rows("SELECT MAX(id) FROM thumb").await?[0].integer(0)?;
    counters::set(tx, Counter::Backfill, last).await
}
