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
    for &(made, delta) in deltas {
        *sums.entry(made).or_default() += delta;
    }
    let sums =
        sums.into_iter().filter(|(made, _)| Bucket::all_at(made.second, now).next().is_some());
    for lines in sums.filter(|&(_, sum)| sum != 0).collect_vec().chunks(LINES_PER_ROW) {
        let mut text = String::new();
        for (TrendKey { type_name, target, kind, second }, sum) in lines {
            _ = writeln!(text, "{type_name} {target} {} {second} {sum}", kind.place());
        }
        let params = vec![now.into(), (lines.len() as i64).into(), Value::Text(text)];
        tx.defer("INSERT INTO thumbup_trend_log (logged, size, deltas) VALUES (?, ?, ?)", params)
            .await?;
    }
    Ok(())
}

/// Passes over whatever no host could have written.
pub(crate) fn parse(text: &str) -> impl Iterator<Item = (TrendKey<'_>, i64)> {
    text.lines().filter_map(|line| {
        let (type_name, target, kind, second, delta) = line.split(' ').collect_tuple()?;
        crate::names::check_type_name(type_name).ok()?;
        let (target, kind) = (TargetId(target.parse().ok()?), Kind::at(kind.parse().ok()?)?);
        let made = TrendKey { type_name, target, kind, second: second.parse::<u32>().ok()?.into() };
        Some((made, delta.parse::<i32>().ok()?.into()))
    })
}

/// Starts the backfill, which counts the likes that are older than the log. No writer may be at work.
pub(crate) async fn start(tx: &mut Session) -> Result<()> {
    let last = tx.rows("SELECT MAX(id) FROM thumb").await?[0].integer(0)?;
    counters::set(tx, Counter::Backfill, last).await
}
