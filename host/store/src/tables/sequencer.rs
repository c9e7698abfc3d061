//! Publishes what committed transactions have left in `thumbup_pending`.
//!
//! A row gets its id while its target is locked, so one target's rows are in the order of their commits. The
//! sequencer deletes what it has published, and keeps no position that a late commit could fall behind.
//!
//! On shards, the deletion commits after the events, and may fail alone. So the events come with a receipt
//! for their rows, in `thumbup_published`, which stays until those are seen to be gone.

use foldhash::HashSet;
use itertools::Itertools;

use super::apply::blind;
use super::counters::{self, Counter};
use super::events::EventRow;
use super::pending::{self, Pending};
use crate::batch::{Write, distinct};
use crate::connection::Session;
use crate::error::{Error, Result};
use crate::names::Target;
use crate::row::Value;
use crate::shards::Slot;
use crate::store::MAX_LIST;

const ROWS_PER_STEP: usize = 2 * MAX_LIST;
const BYTES_PER_STEP: i64 = 2 << 20;
const RUNS_PER_STATEMENT: usize = 100;
/// Every like waits meanwhile.
const MAX_STEPS_UNDER_BARRIER: usize = 3;

/// Which shards a step is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// It fails if any is down.
    All,
    Live,
}

/// Makes the transaction the sequencer, and publishes the first rows. Returns whether there may be more. The
/// transaction must not have begun with a shard, since a vtgate commits in the order of first use.
pub(crate) async fn step(tx: &mut Session, reach: Reach) -> Result<bool> {
    if reach == Reach::All {
        tx.reach_all()?;
    }
    counters::lock(tx, Counter::Events).await?;
    let slots = tx.shards().map(|shards| {
        Slot::all().filter(|&slot| reach == Reach::All || !shards.is_down(slot)).collect_vec()
    });
    let (among, key) = match slots.as_deref() {
        Some([]) => return Ok(false),
        Some(slots) => (format!("slot IN ({})", slots.iter().join(",")), "token"),
        None => ("1 = 1".into(), "id"),
    };
    let first = format!("ORDER BY id LIMIT {ROWS_PER_STEP}");
    let sizes =
        format!("SELECT id, OCTET_LENGTH(payload) FROM thumbup_pending WHERE {among} {first}");
    let (mut last, mut bytes) = (i64::MIN + 1, 0);
    for row in tx.rows(&sizes).await? {
        if bytes < BYTES_PER_STEP {
            (last, bytes) = (row.integer(0)?, bytes + row.integer(1)?);
        }
    }
    let sql = format!(
        "SELECT {key}, payload FROM thumbup_pending WHERE {among} AND id <= {last} {first}"
    );
    let mut rows = tx.rows(&sql).await?;
    let keys: Vec<i64> = rows.iter().map(|row| row.integer(0)).try_collect()?;
    let has_more = rows.len() == ROWS_PER_STEP || bytes >= BYTES_PER_STEP;
    match slots {
        Some(_) => {
            let published = add_receipt(tx, &keys).await?;
            rows.retain(|row| !row.integer(0).is_ok_and(|token| published.contains(&token)));
            for tokens in keys.chunks(MAX_LIST) {
                tx.defer(format!("DELETE {}", with_tokens(tokens)), Vec::new()).await?;
            }
        }
        None => delete_runs(tx, &keys).await?,
    }
    let mut all = Vec::new();
    for mut row in rows {
        // One that no host could have written is passed over.
        for line in row.text(1).lines() {
            match line.starts_with('[') {
                true => all.extend(blind::pending_of(line).into_iter().flatten()),
                false => all.extend(serde_json::from_str(line).ok()),
            }
        }
    }
    pending::publish(tx, &all).await.map(|()| has_more)
}

/// Tells what a moderator has done to a target, or else to users. Writers must be excluded, so that it
/// comes after all that they did.
pub(crate) async fn add_events(
    tx: &mut Session,
    target: Option<&Target>,
    events: Vec<EventRow>,
) -> Result<()> {
    if events.is_empty() || !pending::has_events(tx, target).await? {
        return Ok(());
    }
    let told = vec![Pending::of_events(target.cloned(), events)];
    if tx.shards().is_none() {
        return pending::write_with(tx, Write::default(), told).await;
    }
    // No one shard's rows come after those of all the others.
    for _ in 0..MAX_STEPS_UNDER_BARRIER {
        if !step(tx, Reach::All).await? {
            return pending::publish(tx, &told).await;
        }
    }
    Err(Error::Conflict("the sequencer is behind".into()))
}

/// A run of ids without a gap can have no row that was not seen.
async fn delete_runs(tx: &mut Session, ids: &[i64]) -> Result<()> {
    let runs =
        ids.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect_vec();
    for runs in runs.chunks(RUNS_PER_STATEMENT) {
        let each = runs.iter().map(|(first, last)| format!("id BETWEEN {first} AND {last}"));
        tx.defer(format!("DELETE FROM thumbup_pending WHERE {}", each.format(" OR ")), Vec::new())
            .await?;
    }
    Ok(())
}

/// Drops the receipts of rows that are gone. It must come before any step, whose deletions have yet to commit.
pub(crate) async fn drop_receipts(tx: &mut Session) -> Result<()> {
    if tx.shards().is_none() {
        return Ok(());
    }
    counters::lock(tx, Counter::Events).await?;
    for (id, listed) in receipts(tx).await? {
        let is_down = |&token| tx.shards().is_some_and(|it| it.is_down(Slot::of_row_id(token)));
        let mut is_needed = listed.iter().any(is_down);
        for tokens in listed.chunks(MAX_LIST) {
            let any = format!("SELECT 1 {} LIMIT 1", with_tokens(tokens));
            is_needed = is_needed || !tx.rows(&any).await?.is_empty();
        }
        if !is_needed {
            tx.defer(format!("DELETE FROM thumbup_published WHERE id = {id}"), Vec::new()).await?;
        }
    }
    Ok(())
}

/// Returns the tokens that had one already.
async fn add_receipt(tx: &mut Session, tokens: &[i64]) -> Result<HashSet<i64>> {
    let published: HashSet<_> = receipts(tx).await?.into_iter().flat_map(|it| it.1).collect();
    let new = tokens.iter().filter(|token| !published.contains(token)).join(",");
    if !new.is_empty() {
        tx.defer("INSERT INTO thumbup_published (tokens) VALUES (?)", vec![Value::Text(new)])
            .await?;
    }
    Ok(published)
}

async fn receipts(tx: &mut Session) -> Result<Vec<(i64, Vec<i64>)>> {
    let rows = tx.rows("SELECT id, tokens FROM thumbup_published").await?.into_iter();
    let tokens = |list: String| list.split(',').filter_map(|it| it.parse().ok()).collect();
    rows.map(|mut row| Ok((row.integer(0)?, tokens(row.text(1))))).collect()
}

fn with_tokens(tokens: &[i64]) -> String {
    let slots = distinct(tokens.iter().map(|&token| Slot::of_row_id(token)).collect());
    let (slots, tokens) = (slots.iter().join(","), tokens.iter().join(","));
    format!("FROM thumbup_pending WHERE slot IN ({slots}) AND token IN ({tokens})")
}
