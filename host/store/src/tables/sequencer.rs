//! Publishes what committed transactions have left in `thumbup_pending`.
//!
//! A row gets its id while its target is locked, so one target's rows are in the order of their commits. The
//! sequencer deletes what it has published, and keeps no position that a late commit could fall behind.

use itertools::Itertools;

use super::apply::blind;
use super::counters::{self, Counter};
use super::pending;
use crate::connection::Session;
use crate::error::Result;
use crate::store::MAX_LIST;

const ROWS_PER_STEP: usize = 2 * MAX_LIST;
const BYTES_PER_STEP: i64 = 2 << 20;
const RUNS_PER_STATEMENT: usize = 100;

/// Makes the transaction the sequencer, and publishes the first rows. Returns whether there may be more.
pub(crate) async fn step(tx: &mut Session) -> Result<bool> {
    counters::lock(tx, Counter::Events).await?;
    let first = format!("ORDER BY id LIMIT {ROWS_PER_STEP}");
    let sizes = format!("SELECT id, OCTET_LENGTH(payload) FROM thumbup_pending {first}");
    let (mut last, mut bytes) = (i64::MIN + 1, 0);
    for row in tx.rows(&sizes).await? {
        if bytes < BYTES_PER_STEP {
            (last, bytes) = (row.integer(0)?, bytes + row.integer(1)?);
        }
    }
    let sql = format!("SELECT id, payload FROM thumbup_pending WHERE id <= {last} {first}");
    let (mut ids, mut all) = (Vec::new(), Vec::new());
    for mut row in tx.rows(&sql).await? {
        ids.push(row.integer(0)?);
        // One that no host could have written is passed over.
        for line in row.text(1).lines() {
            match line.starts_with('[') {
                true => all.extend(blind::pending_of(line).into_iter().flatten()),
                false => all.extend(serde_json::from_str(line).ok()),
            }
        }
    }
    // A run of ids without a gap can have no row that was not seen.
    let runs =
        ids.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect_vec();
    for runs in runs.chunks(RUNS_PER_STATEMENT) {
        let each = runs.iter().map(|(first, last)| format!("id BETWEEN {first} AND {last}"));
        tx.defer(format!("DELETE FROM thumbup_pending WHERE {}", each.format(" OR ")), Vec::new())
            .await?;
    }
    pending::publish(tx, &all).await?;
    Ok(ids.len() == ROWS_PER_STEP || bytes >= BYTES_PER_STEP)
}
