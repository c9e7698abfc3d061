//! Runs the statements of [`batch`](crate::batch): in one round trip, or on shards in two.

use super::sharded;
use crate::batch::{Lock, Read, Write};
use crate::connection::Session;
use crate::error::Result;
use crate::row::Row;

/// Shards answer only for its keys.
pub(crate) async fn read(session: &mut Session, read: &Read<'_>) -> Result<Vec<Row>> {
    if session.shards().is_some() {
        return sharded::read(session, &read.keys).await;
    }
    let sql = (session.dialect().batches.read)(read);
    if sql.text.is_empty() { Ok(Vec::new()) } else { session.run_all(vec![sql]).await }
}

/// If it `is_first`, the transaction has done nothing that must last, and may be begun anew.
pub(crate) async fn lock(tx: &mut Session, lock: &Lock<'_>, is_first: bool) -> Result<Vec<Row>> {
    match tx.shards() {
        Some(_) => sharded::lock(tx, lock, is_first).await,
        None => tx.run_all((tx.dialect().batches.lock)(lock)).await,
    }
}

/// It may be deferred.
pub(crate) async fn write(tx: &mut Session, write: Write<'_>) -> Result<()> {
    if tx.shards().is_some() {
        return sharded::write(tx, write).await;
    }
    tx.defer_all((tx.dialect().batches.write)(&write));
    Ok(())
}
