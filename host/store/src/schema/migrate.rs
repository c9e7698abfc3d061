//! Runs the scripts that make the tables.
//!
//! Every release reads the format from `thumbup_migration`, and takes turns by one named lock. A
//! migration library would bring a table and a lock of its own, so this does the few steps itself.

use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};

use crate::connection::Session;
use crate::engine::{BY_POST_AND_TIME, BY_USER_AND_TIME, FORMAT};
use crate::error::{Error, Fault, Result};
use crate::store::Store;

/// Each with its columns. A database of format 1 or 2 may have them or not, so no script adds them.
const TIME_INDEXES: [(&str, &str); 2] =
    [(BY_USER_AND_TIME, "userId, createTime"), (BY_POST_AND_TIME, "blogId, createTime")];
/// As in the engines' own locks.
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(3_600);

impl Store {
    /// Brings the tables to the present format. If hosts of an earlier one have used them, those must
    /// have been fenced off.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        to_format(self, FORMAT).await.map_err(|error| explain(self, error))
    }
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

pub(crate) async fn to_format(store: &Store, goal: usize) -> anyhow::Result<()> {
    let mut session = take_turn(store).await?;
    let (catalog, format) = (&session.dialect().catalog, format(&mut session).await?);
    if format == 0 {
        let table = "CREATE TABLE IF NOT EXISTS thumbup_migration (version INT PRIMARY KEY)";
        session.execute(table).await?;
    }
    for (next, script) in (1..).zip(&catalog.migrations[..goal]).skip(format) {
        if format > 0 {
            tracing::info!("migrating the tables to format {next}");
        }
        for statement in script.split(|it| it == ';' && !catalog.runs_scripts).map(str::trim) {
            if !statement.is_empty() && !is_existing_index(&mut session, statement).await? {
                session.execute(statement).await?;
            }
        }
        session.execute(&format!("INSERT INTO thumbup_migration VALUES ({next})")).await?;
    }
    add_time_indexes(&mut session).await?;
    for statement in catalog.unlock {
        session.execute(statement).await?;
    }
    Ok(session.commit().await?)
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

async fn add_time_indexes(session: &mut Session) -> Result<()> {
    for (name, columns) in TIME_INDEXES {
        if !has_index(session, name).await? {
            tracing::info!("adding the index {name}");
            for statement in (session.dialect().catalog.add_index)(name, columns) {
                session.execute(&statement).await?;
            }
        }
    }
    Ok(())
}

pub(crate) async fn has_tables(session: &mut Session) -> Result<bool> {
    exists(session, session.dialect().catalog.find_table, "thumbup_target").await
}

/// 0 if there are no tables. Reads only, so that a host with current tables needs no right to create
/// any.
pub(crate) async fn format(session: &mut Session) -> anyhow::Result<usize> {
    if !exists(session, session.dialect().catalog.find_table, "thumbup_migration").await? {
        return Ok(0);
    }
    let format = session.rows("SELECT MAX(version) FROM thumbup_migration").await?[0].integer(0)?;
    ensure!(
        format <= FORMAT as i64,
        "the tables have format {format}, and this release knows only {FORMAT}; upgrade thumbup"
    );
    Ok(format as usize)
}

/// MySQL has no `CREATE INDEX IF NOT EXISTS`.
async fn is_existing_index(session: &mut Session, statement: &str) -> Result<bool> {
    match statement.strip_prefix("CREATE INDEX ").and_then(|rest| rest.split(' ').next()) {
        Some(name) => has_index(session, name).await,
        None => Ok(false),
    }
}

async fn has_index(session: &mut Session, name: &str) -> Result<bool> {
    exists(session, session.dialect().catalog.find_index, name).await
}

async fn exists(session: &mut Session, query: &str, name: &str) -> Result<bool> {
    Ok(!session.run(query, vec![name.into()]).await?.rows.is_empty())
}
