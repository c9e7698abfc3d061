//! The SQLite driver. Its calls block, so they run off the async threads.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, ffi};

use super::dialect::DIALECT;
use super::presence::Presence;
use crate::engine::{Dialect, Driver, Engine, Reply};
use crate::error::{Error, Fault, Refusal, Result};
use crate::row::{Output, Row, Sql, Value};

const BUSY_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Sqlite(PathBuf, Presence);

impl Sqlite {
    pub(crate) fn new(text: &str, may_create: bool) -> anyhow::Result<Self> {
        // Each connection would get an empty database of its own.
        anyhow::ensure!(
            !text.is_empty() && text != ":memory:",
            "the SQLite URL must name a file, as in sqlite://thumbup.db"
        );
        anyhow::ensure!(!text.contains('?'), "a SQLite URL takes no ?parameters");
        let file = Self(std::path::absolute(text)?, Presence::default());
        anyhow::ensure!(may_create || file.0.exists(), "cannot open {file}: there is no such file");
        Ok(file)
    }
}

impl fmt::Display for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the SQLite file {}", self.0.display())
    }
}

impl Engine for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Driver>>> {
        let path = self.0.clone();
        let opened = blocking(move || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            use_write_ahead_log(&connection)?;
            // Anything less can lose an acknowledged commit when the power fails.
            connection.pragma_update(None, "synchronous", "FULL")?;
            Ok(Box::new(connection) as _)
        });
        opened.boxed()
    }

    fn announce_host(&self) {
        self.1.announce(&self.0);
    }

    fn has_hosts(&self) -> bool {
        Presence::is_announced(&self.0)
    }
}

impl Driver for Connection {
    fn run(self: Box<Self>, script: Arc<[Sql]>) -> BoxFuture<'static, Reply> {
        let finished = blocking(move || {
            let in_transaction = !self.is_autocommit();
            let run = |_, sql: &Sql| query(&self, &sql.text, &sql.params);
            let output = script.iter().try_fold(Output::default(), run).map_err(error);
            let rolled_back = output.is_err() && in_transaction && self.is_autocommit();
            Ok(((!rolled_back).then_some(self as _), output))
        });
        finished.map(|reply| reply.unwrap_or_else(|error| (None, Err(error)))).boxed()
    }

    fn canceller(&self) -> BoxFuture<'static, ()> {
        let handle = self.get_interrupt_handle();
        async move { handle.interrupt() }.boxed()
    }
}

/// In a new file this turns a read lock into a write lock. SQLite does not wait for that, since two
/// who did so at once would wait for each other, so the one who loses must try again.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && start.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..10)));
            }
            result => return result,
        }
    }
}

fn query(connection: &Connection, sql: &str, params: &[Value]) -> rusqlite::Result<Output> {
    let mut statement = connection.prepare(sql)?;
    let columns = statement.column_count();
    let rows = statement
        .query_map(rusqlite::params_from_iter(params.iter().map(parameter)), |row| {
            (0..columns).map(|column| row.get_ref(column).map(value)).collect::<Result<_, _>>()
        })?;
    let rows = rows.map(|values| values.map(Row)).collect::<Result<_, _>>()?;
    Ok(Output { rows, changed: connection.changes() })
}

fn parameter(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Integer(integer) => ValueRef::Integer(*integer),
        Value::Text(text) => text.as_str().into(),
    }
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
    tokio::task::spawn_blocking(work).await.map_err(Error::database)?.map_err(error)
}

fn error(error: rusqlite::Error) -> Error {
    use rusqlite::Error::{SqlInputError, SqliteFailure};
    let (code, cause) = match error {
        SqlInputError { error, msg, .. } => (error, msg.into()),
        SqliteFailure(code, _) => (code, error.to_string().into()),
        other => return Error::database(other),
    };
    match (code.code, code.extended_code.get()) {
        (_, ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY) => {
            Error::Refused(Refusal::Duplicate, cause)
        }
        // Its code for an unknown table, column or index.
        (_, ffi::SQLITE_ERROR) => Error::Lasting(Fault::Schema, cause),
        (ErrorCode::ConstraintViolation, _) => Error::Refused(Refusal::Constraint, cause),
        (ErrorCode::DatabaseBusy, _) => Error::Locked(cause),
        (ErrorCode::ReadOnly, _) => Error::Lasting(Fault::ReadOnly, cause),
        (ErrorCode::DiskFull, _) => Error::Lasting(Fault::Full, cause),
        (ErrorCode::DatabaseCorrupt, _) => Error::Lasting(Fault::Damaged, cause),
        _ => Error::Database(cause),
    }
}
