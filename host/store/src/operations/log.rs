//! Runs the sequencer, reads the change log, and clears away the rows that are only kept for a while.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::{Error, Result};
use crate::model::now_unix_ms;
use crate::shards::{Shards, Slot};
use crate::store::{Store, retry};
use crate::tables::counters::{Counter, NUMBERS_PER_MS};
use crate::tables::log::LogEntry;
use crate::tables::restrictions::{self, LIFTED_MS};
use crate::tables::sequencer::{self, Reach};
use crate::tables::setup::{self, Mode};

const ENTRIES_PER_PAGE: usize = 100;
const ROWS_PER_EXPIRY: usize = 5_000;
/// Far longer than a cache serves counts without calling them stale.
const REMOVAL_SECONDS: i64 = 15;
const LOG_MS: i64 = 120_000;
/// For so long an erasure's digest recognises a repeated request, and voids a late reaction.
const DONE_JOB_MS: i64 = 7 * 86_400_000;

/// What there is for a host to do.
pub struct Backlog {
    /// The position of the change log's last entry.
    pub log_end: i64,
    pub needs_sequencer: bool,
    pub has_jobs: bool,
    /// False while a shard is down, whose new targets the log may lack.
    pub is_whole: bool,
}

impl Store {
    /// Also brings the bans and locks in memory up to date.
    pub async fn backlog(&self) -> Result<Backlog> {
        let live = self.engine().shards().map(Shards::live_slots).map(|all| all.concat());
        let pending = match &live {
            Some(slots) if slots.is_empty() => return Err(Error::database("every shard is down")),
            Some(slots) => {
                format!("1 FROM thumbup_pending WHERE slot IN ({}) LIMIT 1", slots.iter().join(","))
            }
            None => "MAX(id) FROM thumbup_pending".into(),
        };
        let sql = format!(
            "SELECT (SELECT used FROM thumbup_counter WHERE id = {}), (SELECT {pending}), \
             (SELECT MIN(dueMs) FROM thumbup_job), (SELECT used FROM thumbup_counter WHERE id = {})",
            Counter::Log as u8,
            Counter::Restrictions as u8
        );
        let session = &mut self.reader().await?;
        let row = session.rows(&sql).await?.remove(0);
        restrictions::catch_up(session, &self.restrictions, row.integer(3)?).await?;
        Ok(Backlog {
            log_end: row.integer(0)?,
            needs_sequencer: !row.is_null(1),
            has_jobs: !row.is_null(2) && row.integer(2)? <= now_unix_ms(),
            is_whole: live.is_none_or(|slots| slots.len() == Slot::all().count()),
        })
    }

    /// Publishes the events, trends and changed targets of every transaction that has committed. Any
    /// number of hosts may do so at once.
    pub async fn sequence(&self, mode: &Mode) -> Result<()> {
        let step = || async {
            let mut tx = self.begin().await?;
            setup::guard(&mut tx, mode).await?;
            sequencer::drop_receipts(&mut tx).await?;
            let has_more = sequencer::step(&mut tx, Reach::Live).await?;
            tx.commit().await.map(|()| has_more)
        };
        while retry(step).await? {}
        Ok(())
    }

    /// For a transaction that excludes writers and tells of it. On shards, that must first number every pending
    /// event, so most are numbered here, while likes still go on.
    pub(super) async fn begin_with_events(&self, mode: &Mode) -> Result<Session> {
        if self.is_sharded() {
            self.sequence(mode).await?;
        }
        self.begin().await
    }

    /// The next entries after a position, each with its own. `None` if they do not follow on from there,
    /// as after a restore or once they have expired.
    pub async fn log_after(&self, mut position: i64) -> Result<Option<Vec<(i64, LogEntry)>>> {
        let sql = format!(
            "SELECT seq, previous, entry FROM thumbup_log WHERE seq > {position} \
             ORDER BY seq LIMIT {ENTRIES_PER_PAGE}"
        );
        let rows = self.reader().await?.rows(&sql).await?.into_iter();
        let entries = rows.map(|mut row| {
            let previous = std::mem::replace(&mut position, row.integer(0).ok()?);
            let entry = serde_json::from_str(&row.text(2)).ok()?;
            (row.integer(1).ok()? == previous).then_some((position, entry))
        });
        Ok(entries.collect())
    }

    /// Deletes old marks of removals, log entries, finished jobs and lifted restrictions.
    pub async fn expire(&self) -> Result<()> {
        let (now, now_ms) = (self.engine().dialect().now, now_unix_ms());
        let all = [
            ("thumbup_removal", "id", "logged", format!("{now} - {REMOVAL_SECONDS}")),
            ("thumbup_log", "seq", "seq", ((now_ms - LOG_MS) * NUMBERS_PER_MS).to_string()),
            ("thumbup_job", "doneMs", "doneMs", (now_ms - DONE_JOB_MS).to_string()),
            ("thumbup_restriction", "liftedMs", "liftedMs", (now_ms - LIFTED_MS).to_string()),
        ];
        // Shards have no marks of removals.
        for (table, key, time, cutoff) in all.into_iter().skip(self.is_sharded().into()) {
            let old = format!("FROM {table} WHERE {time} < {cutoff}");
            let select = format!("SELECT {key} {old} ORDER BY {key} LIMIT {ROWS_PER_EXPIRY}");
            let mut has_more = true;
            while has_more {
                let page = self.reader().await?.rows(&select).await?;
                if let Some(last) = page.last() {
                    let delete = format!("DELETE {old} AND {key} <= {}", last.integer(0)?);
                    retry(|| self.write(&delete, Vec::new())).await?;
                }
                has_more = page.len() == ROWS_PER_EXPIRY;
            }
        }
        Ok(())
    }
}
