//! The change log, which tells every host what it must read again.
//!
//! An entry is numbered under a lock that its transaction takes last, and holds until its commit. So
//! entries appear in order. Each names the one before it, which shows a reader who has missed any.

use serde::{Deserialize, Serialize};

use super::counters::{self, Counter, NUMBERS_PER_MS};
use crate::connection::Session;
use crate::error::Result;
use crate::model::now_unix_ms;
use crate::row::Value;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEntry {
    Types,
    /// The pins or bars.
    Rules,
    /// An erasure has begun.
    Erasures,
    /// By their [digests](crate::Target::digest), and without posts.
    Targets {
        /// Those that have got their first reaction.
        new: Vec<u64>,
        /// The low halves, of all whose counts have changed.
        changed: Vec<u32>,
    },
}

pub(crate) async fn append(tx: &mut Session, entry: &LogEntry) -> Result<()> {
    let previous = counters::lock(tx, Counter::Log).await?;
    let seq = previous.max(now_unix_ms() * NUMBERS_PER_MS) + 1;
    let json = Value::Text(serde_json::to_string(entry).expect("plain data"));
    tx.defer(format!("INSERT INTO thumbup_log VALUES ({seq}, {previous}, ?)"), vec![json]).await?;
    counters::set(tx, Counter::Log, seq).await
}
