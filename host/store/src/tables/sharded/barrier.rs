//! The barrier on shards: a row for each slot, with a stamp.
//!
//! A write holds its slots' rows in shared mode. Whoever changes the set-up, a type, a ban or an erasure first
//! locks the set-up, and then gives all rows a new stamp, which waits for the writes that are under way. A host
//! that meets a new stamp reads those things again, and so waits for the set-up. As long as the stamp stays,
//! it goes by what it has read, and a like touches nothing unsharded.

use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::batch::{Lock, tag};
use crate::connection::Session;
use crate::error::{Error, Result};
use crate::row::{Row, Sql};
use crate::shards::{Shards, Slot, Stamped};
use crate::tables::jobs::{self, ERASE};

/// For what raises no stamp, such as a restore.
const MAX_AGE: Duration = Duration::from_secs(10);
/// Erasures are read from so much earlier than a batch needs, so that the terms also serve a later batch
/// whose changes are older.
const LOOKBACK_MS: i64 = 60_000;
/// Shards differ in their stamps only after a failure.
const MAX_STAMPS: usize = 4;

/// The set-up must be locked exclusively.
pub(crate) async fn raise(tx: &mut Session) -> Result<()> {
    tx.reach_all()?;
    let mut other = tx.another().await?;
    other.begin().await?;
    // It gives up on a silent shard before the likes that wait for it on the others do.
    let update = "UPDATE /*vt+ QUERY_TIMEOUT_MS=1500 */ thumbup_barrier";
    other.execute(&format!("{update} SET stamp = {}", fastrand::i64(..))).await?;
    other.commit().await
}

pub(super) fn hold(slots: &[Slot]) -> Sql {
    Sql::plain(format!(
        "SELECT {},stamp FROM thumbup_barrier WHERE slot IN ({}) LOCK IN SHARE MODE",
        tag::STAMP,
        slots.iter().join(",")
    ))
}

/// Takes the rows of [`hold`] out. `None` unless they agree.
pub(super) fn take_stamp(rows: &mut Vec<Row>, slots: usize) -> Result<Option<i64>> {
    let stamps = rows.extract_if(.., |row| row.integer(0).is_ok_and(|it| it == tag::STAMP));
    let stamps: Vec<i64> = stamps.map(|row| row.integer(1)).try_collect()?;
    match stamps.len() == slots {
        true => Ok(stamps.into_iter().all_equal_value().ok()),
        false => Err(Error::schema("thumbup_barrier lacks a row")),
    }
}

/// Locks the set-up in shared mode, and reads all that a stamp stands for.
pub(super) async fn read_terms(tx: &mut Session, lock: &Lock<'_>) -> Result<Vec<Row>> {
    let (keys, numbers, types) = Default::default();
    let mut script =
        (tx.dialect().batches.lock)(&Lock { keys, numbers, types, since_ms: i64::MAX });
    script
        .push(Sql::plain(format!("SELECT {},name,0,0,0,definition FROM thumbup_type", tag::TYPE)));
    let mut terms = tx.run_all(script).await?;
    let lately =
        format!("kind = {ERASE} AND startedMs >= {}", lock.since_ms.saturating_sub(LOOKBACK_MS));
    terms.extend(jobs::select(tx, &format!("{}, id, startedMs", tag::ERASURE), &lately).await?);
    Ok(terms)
}

/// The stamp must have been seen after [`read_terms`], in the same transaction.
pub(super) fn remember(shards: &Shards, stamp: i64, lock: &Lock, rows: Vec<Row>) {
    let since_ms = lock.since_ms.saturating_sub(LOOKBACK_MS);
    let all = &mut *shards.stamped.lock();
    all.retain(|it| it.stamp != stamp);
    all.insert(0, Stamped { stamp, read_at: Instant::now(), since_ms, rows });
    all.truncate(MAX_STAMPS);
}

pub(super) fn recall(shards: &Shards, stamp: i64, lock: &Lock) -> Option<Vec<Row>> {
    let all = shards.stamped.lock();
    let found = all.iter().find(|it| it.stamp == stamp && serves(it, lock, MAX_AGE))?;
    Some(select(&found.rows, lock))
}

/// Whether [`recall`] is likely to succeed, before the stamp is known.
///
/// If not, a batch would lock only to roll back. InnoDB then gives gap locks to all that waited for its new rows,
/// and those deadlock. Half of the age is left for the wait for locks.
pub(super) fn may_recall(shards: &Shards, lock: &Lock) -> bool {
    shards.stamped.lock().iter().any(|it| serves(it, lock, MAX_AGE / 2))
}

/// Whether the terms are young enough, and have every erasure that the lock asks for.
fn serves(terms: &Stamped, lock: &Lock, max_age: Duration) -> bool {
    terms.read_at.elapsed() < max_age && terms.since_ms <= lock.since_ms
}

/// Those of the terms that the lock asks for.
pub(super) fn select(terms: &[Row], lock: &Lock) -> Vec<Row> {
    let is_wanted = |row: &&Row| match row.integer(0) {
        Ok(tag::TYPE) => lock.types.iter().any(|name| row.has_text(1, name)),
        Ok(tag::ERASURE) => row.integer(2).is_ok_and(|at| at >= lock.since_ms),
        _ => true,
    };
    terms.iter().filter(is_wanted).cloned().collect()
}
