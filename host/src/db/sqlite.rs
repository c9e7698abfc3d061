//! The SQLite driver. Its calls block, so they run off the async threads.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::session::{Output, Row, Value};
use crate::error::{Error, Result};

pub(super) fn path(text: &str) -> anyhow::Result<PathBuf> {
    // Each connection would get an empty database of its own.
    anyhow::ensure!(
        !text.is_empty() && text != ":memory:",
        "the SQLite URL must name a file, as in sqlite://thumbup.db"
    );
    anyhow::ensure!(!text.contains('?'), "a SQLite URL takes no ?parameters");
    Ok(std::path::absolute(text)?)
}

pub(super) async fn connect(path: PathBuf) -> Result<Connection> {
    blocking(move || {
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(4))?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        // Anything less can lose an acknowledged commit when the power fails.
        connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(connection)
    })
    .await
}

pub(super) async fn run(
    connection: Connection,
    sql: &str,
    params: &[&str],
) -> Result<(Connection, Output)> {
    let sql = sql.to_owned();
    let params: Vec<String> = params.iter().map(|&param| param.into()).collect();
    blocking(move || {
        let mut statement = connection.prepare(&sql)?;
        let columns = statement.column_count();
        let rows = statement.query_map(rusqlite::params_from_iter(params), |row| {
            (0..columns).map(|column| row.get_ref(column).map(value)).collect::<Result<_, _>>()
        })?;
        let rows = rows.map(|values| values.map(Row)).collect::<Result<_, _>>()?;
        drop(statement);
        let changed = connection.changes();
        Ok((connection, Output { rows, changed }))
    })
    .await
}

fn value(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Text(real.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::Text(String::from_utf8_lossy(bytes).into())
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> rusqlite::Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::database)?.map_err(Error::database)
}
