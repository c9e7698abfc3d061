//! The SQLite driver. Its calls block, so they run off the async threads.

use std::cell::Cell;
use std::fmt;
use std::fs::{self, File};

#[cfg(unix)]
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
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
use crate::row::{Output, Row, Sql, Value, expect_changed};

const BUSY_TIMEOUT: Duration = Duration::from_secs(4);
/// SQLite's own pauses grow to 100 ms, and then nearly always miss the moment between two of another
/// host's transactions.
const BUSY_PAUSE: Duration = Duration::from_micros(250);
/// How long writers may be held up by a scrub that waits for a reader.
const SCRUB_TIMEOUT: Duration = Duration::from_millis(200);
/// Writers wait while the file is rewritten, and must not reach [`BUSY_TIMEOUT`].
const MAX_REWRITTEN_BYTES: u64 = 128 << 20;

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
        // SQLite gives its log the same mode. It also reports whatever keeps this from working.
        let mut private = File::options();
        #[cfg(unix)]
        private.mode(0o600);
        let _ = private.write(true).create_new(true).open(&file.0);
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
        blocking(move || Ok(Box::new(open(&path)?) as _)).boxed()
    }

    fn announce_host(&self) {
        self.1.announce(&self.0);
    }

    fn has_hosts(&self) -> bool {
        Presence::is_announced(&self.0)
    }

    fn scrub(&self, rewrite: bool) -> BoxFuture<'_, Result<bool>> {
        let path = self.0.clone();
        let scrubbed = blocking(move || {
            let connection = open(&path)?;
            // `secure_delete` misses the copy that a row can leave behind as it moves to another page.
            if rewrite && fs::metadata(&path).is_ok_and(|it| it.len() <= MAX_REWRITTEN_BYTES) {
                connection.execute_batch("VACUUM")?;
            }
            empty_log(&connection)
        });
        scrubbed.boxed()
    }

    fn secure_earlier_files(&self) -> BoxFuture<'_, Result<()>> {
        let path = self.0.clone();
        let secured = blocking(move || {
            let connection = open(&path)?;
            #[cfg(unix)]
            for ending in ["", "-wal", "-shm"] {
                let file = [connection.path().unwrap_or_default(), ending].concat();
                // Only its owner may do this.
                let _ = fs::metadata(&file).and_then(|it| {
                    fs::set_permissions(
                        &file,
                        PermissionsExt::from_mode(it.permissions().mode() & !0o007),
                    )
                });
            }
            connection.execute_batch("VACUUM")?;
            empty_log(&connection).map(drop)
        });
        secured.boxed()
    }
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_handler(Some(wait_for_lock))?;
    use_write_ahead_log(&connection)?;
    // Anything less can lose an acknowledged commit when the power fails.
    connection.pragma_update(None, "synchronous", "FULL")?;
    connection.pragma_update(None, "secure_delete", "ON")?;
    Ok(connection)
}

/// Returns whether to try again.
fn wait_for_lock(earlier_tries: i32) -> bool {
    thread_local!(static SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if earlier_tries == 0 {
        SINCE.set(Instant::now());
    }
    std::thread::sleep(BUSY_PAUSE);
    SINCE.get().elapsed() < BUSY_TIMEOUT
}

/// Returns false if a reader or a writer was in the way.
fn empty_log(connection: &Connection) -> rusqlite::Result<bool> {
    connection.busy_timeout(SCRUB_TIMEOUT)?;
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| Ok(!row.get::<_, bool>(0)?))
}

impl Driver for Connection {
    fn run(self: Box<Self>, script: Arc<[Sql]>) -> BoxFuture<'static, Reply> {
        let finished = blocking(move || {
            let in_transaction = !self.is_autocommit();
            let output = script.iter().try_fold(Output::default(), |all, sql| {
                let output = query(&self, &sql.text, &sql.params).map_err(error)?;
                Ok(all.then(expect_changed(sql.rows, output)?))
            });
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
