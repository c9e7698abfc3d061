//! Runs the scripts that make the tables.
//!
//! Every release reads the format from `thumbup_migration`, and takes turns by one named lock. A
//! migration library would bring a table and a lock of its own, so this does the few steps itself.

use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use itertools::Itertools;

use crate::connection::Session;
use crate::engine::{BY_POST_AND_TIME, BY_USER_AND_TIME, BY_USER_AND_TYPE, FORMAT};
use crate::error::{Error, Fault, Result};
use crate::shards::Slot;
use crate::store::Store;
use crate::tables::counters::{self, Counter};

/// Each with its table and columns. A database of format 1 or 2 may have the first two or not, and the
/// last is quicker to build once its column is filled, so no script adds them.
const INDEXES: [(&str, &str, &str); 3] = [
    (BY_USER_AND_TIME, "thumb", "userId, createTime, id"),
    (BY_POST_AND_TIME, "thumb", "blogId, createTime, id"),
    // With the last two columns, a feed need not read the table.
    (BY_USER_AND_TYPE, "thumbup_reaction", "userId, type, createTime, id, target, kind"),
];
/// The scripts up to this format only add to the tables, so they can run beside earlier hosts.
const LAST_ADDITIVE_FORMAT: usize = 2;
const ROWS_PER_STEP: i64 = 50_000;
const PROGRESS_PERIOD: Duration = Duration::from_secs(2);
/// As in the engines' own locks.
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(3_600);

impl Store {
    /// Brings the tables to the present format. If hosts of an earlier one have used them, those must
    /// have been fenced off.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let migrated = async {
            if self.is_sharded() {
                return fill_shards(self).await;
            }
            if format(&mut self.reader().await?).await? < FORMAT {
                // First, since one of them takes the place of an index that format 3 drops.
                to_format(self, LAST_ADDITIVE_FORMAT, &INDEXES[..2]).await?;
                to_format(self, FORMAT, &[]).await?;
            }
            fill_types(self).await?;
            to_format(self, FORMAT, &INDEXES).await?;
            add_views(self).await?;
            let draining = "SELECT 1 FROM thumbup_setup WHERE draining = 1";
            if self.reader().await?.rows(draining).await?.is_empty() {
                drop_retired(self).await?;
            }
            anyhow::Ok(())
        };
        migrated.await.map_err(|error| explain(self, error))
    }
}

/// There the operator makes the tables, and the first host gives them the rows that each slot has.
async fn fill_shards(store: &Store) -> anyhow::Result<()> {
    let mut session = store.writer().await?;
    if format(&mut session).await? == 0 {
        let slots = Slot::all().map(|slot| format!("({slot})")).join(",");
        for table in ["thumbup_barrier", "thumbup_fold"] {
            session.execute(&format!("INSERT IGNORE INTO {table} (slot) VALUES {slots}")).await?;
        }
        let formats = (1..=FORMAT).map(|format| format!("({format})")).join(",");
        session.execute(&format!("INSERT IGNORE INTO thumbup_migration VALUES {formats}")).await?;
    }
    Ok(())
}

/// Does all that earlier hosts do not notice, and tries the rights that the rest needs.
pub(crate) async fn prepare(store: &Store) -> anyhow::Result<()> {
    let mut session = take_turn(store).await?;
    for statement in session.dialect().catalog.rehearsal {
        session.execute(statement).await?;
    }
    end_turn(session).await?;
    to_format(store, LAST_ADDITIVE_FORMAT, &INDEXES[..2]).await
}

/// The one table of format 2 that is needed until its journal has been drained.
pub(crate) async fn has_retired(session: &mut Session) -> Result<bool> {
    has_table_or_view(session, "thumbup_retired").await
}

pub(crate) async fn drop_retired(store: &Store) -> Result<()> {
    if has_retired(&mut store.reader().await?).await? {
        store.write("DROP TABLE IF EXISTS thumbup_retired", Vec::new()).await?;
    }
    Ok(())
}

/// Nothing of ours needs them, so a host does without if it may not create them. An application's own
/// table of the same name stays.
async fn add_views(store: &Store) -> Result<()> {
    /// MariaDB's and MySQL's collations that compare text byte for byte. Each skips the other's comment.
    const EXACT: &str = "/*M! utf8mb4_nopad_bin */ /*!80017 utf8mb4_0900_bin */";
    let catalog = &store.engine().dialect().catalog;
    for (name, query) in catalog.views {
        if !has_table_or_view(&mut store.reader().await?, name).await? {
            let sql = format!("CREATE VIEW {name} AS {}", query.replace("$exact", EXACT));
            // Another host may have been quicker.
            if let Err(error) = store.write(sql, Vec::new()).await
                && !has_table_or_view(&mut store.reader().await?, name).await?
            {
                tracing::info!("going on without the view {name}, since {error}");
            }
        }
    }
    Ok(())
}

/// Gives each reaction of an earlier format its type, from the last row down.
async fn fill_types(store: &Store) -> Result<()> {
    let (mut first, mut reported) = (None, Instant::now());
    while counters::read(&mut store.reader().await?, [Counter::Untyped]).await? > [0] {
        let mut tx = store.begin().await?;
        tx.be_patient();
        let last = match counters::lock(&mut tx, Counter::Untyped).await {
            // Another process is taking a step.
            Err(Error::Locked(_)) => continue,
            last => last?,
        };
        let next = format!(
            "SELECT id FROM thumbup_reaction WHERE id <= {last} ORDER BY id DESC LIMIT 1 OFFSET {ROWS_PER_STEP}"
        );
        let next = tx.rows(&next).await?.pop().map_or(Ok(0), |row| row.integer(0))?;
        let type_name = tx.dialect().catalog.type_in_name;
        tx.execute(&format!(
            "UPDATE thumbup_reaction SET type = CASE WHEN target > 0 THEN 'post' \
             ELSE COALESCE((SELECT {type_name} FROM thumbup_target t WHERE t.id = target), '') END \
             WHERE id > {next} AND id <= {last}"
        ))
        .await?;
        counters::set(&mut tx, Counter::Untyped, next).await?;
        tx.commit().await?;
        let all = *first.get_or_insert(last.max(1));
        if next == 0 || reported.elapsed() >= PROGRESS_PERIOD {
            tracing::info!(
                "migrating the reactions: {:.0}%",
                100.0 - 100.0 * next as f64 / all as f64
            );
            reported = Instant::now();
        }
    }
    Ok(())
}

pub(crate) fn explain(store: &Store, error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Error::Lasting(Fault::Rights, cause)) => anyhow!(
            "this account may not migrate the database ({cause}); grant it {}, or run \
             `thumbup upgrade` with an account that may",
            store.engine().dialect().catalog.migration_rights
        ),
        _ => error.context("cannot migrate the database"),
    }
}

async fn to_format(
    store: &Store,
    goal: usize,
    indexes: &[(&str, &str, &str)],
) -> anyhow::Result<()> {
    let mut session = take_turn(store).await?;
    let (catalog, format) = (&session.dialect().catalog, format(&mut session).await?);
    let is_used = format > 0 && session.rows("SELECT 1 FROM thumbup_setup").await?.len() == 1;
    if format == 0 {
        let table = "CREATE TABLE IF NOT EXISTS thumbup_migration (version INT PRIMARY KEY)";
        session.execute(table).await?;
    }
    for (next, script) in (1..).zip(&catalog.migrations[..goal]).skip(format) {
        if is_used {
            tracing::info!("migrating the tables to format {next}");
        }
        for statement in script.split(|it| it == ';' && !catalog.runs_scripts).map(str::trim) {
            if !statement.is_empty() && is_due(&mut session, statement).await? {
                session.execute(statement).await?;
            }
        }
        session.execute(&format!("INSERT INTO thumbup_migration VALUES ({next})")).await?;
    }
    for (name, table, columns) in indexes {
        if !has_index(&mut session, name).await? {
            if is_used {
                tracing::info!("adding the index {name}");
            }
            for statement in (catalog.add_index)(name, table, columns) {
                session.execute(&statement).await?;
            }
        }
    }
    Ok(end_turn(session).await?)
}

async fn end_turn(mut session: Session) -> Result<()> {
    for statement in session.dialect().catalog.unlock {
        session.execute(statement).await?;
    }
    session.commit().await
}

/// A transaction, once no other host is migrating.
async fn take_turn(store: &Store) -> anyhow::Result<Session> {
    let start = Instant::now();
    let mut session = loop {
        match store.begin().await {
            // On SQLite the transaction is the lock.
            Err(Error::Locked(_)) if start.elapsed() < LONGEST_WAIT_FOR_TURN => {
                tracing::info!("waiting for another program that writes to the database");
            }
            begun => break begun?,
        }
    };
    session.be_patient();
    if let Some(lock) = session.dialect().catalog.lock {
        let is_locked = session.rows(lock).await?[0].integer(0)? == 1;
        ensure!(is_locked, "another host has been migrating for an hour");
    }
    Ok(session)
}

pub(crate) async fn has_tables(session: &mut Session) -> Result<bool> {
    has_table(session, "thumbup_target").await
}

/// 0 if there are no tables. Reads only, so that a host with current tables needs no right to create
/// any.
pub(crate) async fn format(session: &mut Session) -> anyhow::Result<usize> {
    if !has_table(session, "thumbup_migration").await? {
        return Ok(0);
    }
    let format = session.rows("SELECT MAX(version) FROM thumbup_migration").await?[0].integer(0)?;
    ensure!(
        format <= FORMAT as i64,
        "the tables have format {format}, and this release knows only {FORMAT}; upgrade thumbup"
    );
    Ok(format as usize)
}

/// MySQL has no `IF EXISTS` for indexes and columns. So a statement that adds or drops an index is
/// skipped if that is done, and any other may start with `-- if <table>.<column>` or `-- unless`.
async fn is_due(session: &mut Session, statement: &str) -> Result<bool> {
    Ok(match statement.split_whitespace().next_tuple() {
        Some((verb @ ("CREATE" | "DROP"), "INDEX", name)) => {
            has_index(session, name).await? == (verb == "DROP")
        }
        Some(("--", word @ ("if" | "unless"), name)) => {
            let (table, column) = name.split_once('.').expect("a table and a column");
            let list = session.dialect().catalog.list_columns;
            let mut columns = session.run(list, vec![table.into()]).await?.rows.into_iter();
            columns.any(|mut row| row.text(0) == column) == (word == "if")
        }
        _ => true,
    })
}

/// Shards are not opened unless they have their tables.
async fn has_table(session: &mut Session, name: &str) -> Result<bool> {
    Ok(session.shards().is_some() || has_table_or_view(session, name).await?)
}

async fn has_table_or_view(session: &mut Session, name: &str) -> Result<bool> {
    session.exists(session.dialect().catalog.find_table, vec![name.into()]).await
}

async fn has_index(session: &mut Session, name: &str) -> Result<bool> {
    session.exists(session.dialect().catalog.find_index, vec![name.into()]).await
}
