//! The rows of `thumbup_counter`. One that is not there yet is 0.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;

/// A transaction locks them in this order.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    /// Imports only lock it, so that each sees all runs of the others.
    Imports = 0,
    /// How often the trends have been folded.
    Folds = 2,
    /// The highest id in `thumb` that is older than the trends' log, and has yet to be counted.
    Backfill = 3,
    /// The last event. Its lock makes a transaction the sequencer.
    Events = 4,
    /// The last entry of the change log.
    Log = 1,
    /// The last event to have expired.
    Expired = 5,
    /// When the journal last began anew, in ms since 1970.
    Recovery = 6,
    /// When an entry was last set aside, the same.
    DeadLetter = 7,
    /// The version of the bans and locks. It changes only under the exclusive barrier.
    Restrictions = 8,
    // On Vitess, 9 is when a host last ran.
    /// The highest id in `thumbup_reaction` that a migration has yet to give its type.
    Untyped = 20,
}

/// As of one moment.
pub(crate) async fn read<const N: usize>(
    session: &mut Session,
    counters: [Counter; N],
) -> Result<[i64; N]> {
    let each =
        counters.map(|it| format!("(SELECT used FROM thumbup_counter WHERE id = {})", it as u8));
    let row = session.rows(&format!("SELECT {}", each.join(", "))).await?.remove(0);
    let values: Vec<i64> = (0..N).map(|column| row.integer(column)).try_collect()?;
    Ok(std::array::from_fn(|column| values[column]))
}

/// It stays locked until the transaction ends.
pub(crate) async fn lock(tx: &mut Session, counter: Counter) -> Result<i64> {
    let (id, dialect) = (counter as u8, tx.dialect());
    let select = format!("SELECT used FROM thumbup_counter WHERE id = {id}{}", dialect.for_update);
    loop {
        if let Some(row) = tx.rows(&select).await?.pop() {
            return row.integer(0);
        }
        let keep = (dialect.on_conflict)("id", &["id"]);
        tx.execute(&format!("INSERT INTO thumbup_counter VALUES ({id}, 0) {keep}")).await?;
    }
}

/// The numbers of events and of log entries are at least the time in these units, so none is given
/// twice after a restore.
pub(crate) const NUMBERS_PER_MS: i64 = 1_000;

pub(crate) async fn set(tx: &mut Session, counter: Counter, value: i64) -> Result<()> {
    let upsert = (tx.dialect().on_conflict)("id", &["used"]);
    let sql = format!("INSERT INTO thumbup_counter VALUES ({}, {value}) {upsert}", counter as u8);
    tx.defer(sql, Vec::new()).await
}
