//! Pooled connections with deadlines.
//!
//! A connection goes back to its pool only between statements and outside a transaction. After an
//! error, a timeout or a cancelled request it is closed, so the server rolls back, and no later
//! user can meet a half-read reply. The MySQL driver's own pool would wait on such a connection.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::{Dialect, mysql, sqlite};
use crate::error::{Error, Result};
use crate::ids::{PostId, UserId};

const MAX_WAIT_FOR_CONNECTION: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) enum Target {
    Mysql(mysql_async::Opts),
    Sqlite(PathBuf),
}

/// Leaves out the password.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mysql(to) => write!(f, "MySQL at {}:{}", to.ip_or_hostname(), to.tcp_port()),
            Self::Sqlite(path) => write!(f, "the SQLite file {}", path.display()),
        }
    }
}

enum Connection {
    Mysql(mysql_async::Conn),
    Sqlite(rusqlite::Connection),
}

pub(super) struct Pool {
    target: Target,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Pool {
    pub(super) fn new(target: Target, size: usize) -> Arc<Self> {
        Arc::new(Self { target, permits: Arc::new(Semaphore::new(size)), idle: Mutex::default() })
    }

    pub(super) fn dialect(&self) -> Dialect {
        match self.target {
            Target::Mysql(_) => Dialect::Mysql,
            Target::Sqlite(_) => Dialect::Sqlite,
        }
    }

    pub(super) fn mysql_options(&self) -> Option<mysql_async::Opts> {
        match &self.target {
            Target::Mysql(options) => Some(options.clone()),
            Target::Sqlite(_) => None,
        }
    }

    pub(super) async fn session(self: &Arc<Self>) -> Result<Session> {
        let Ok(Ok(permit)) =
            timeout(MAX_WAIT_FOR_CONNECTION, self.permits.clone().acquire_owned()).await
        else {
            return Err(Error::Busy("every database connection is in use"));
        };
        let idle = {
            let mut idle = self.idle.lock();
            if self.dialect() == Dialect::Mysql {
                idle.retain(|(_, since)| since.elapsed() < mysql::MAX_IDLE);
            }
            idle.pop()
        };
        let may_be_dead = idle.is_some();
        let connection = match idle {
            Some((connection, _)) => connection,
            None => self.connect().await?,
        };
        Ok(Session {
            pool: self.clone(),
            connection: Some(connection),
            may_be_dead,
            in_transaction: false,
            statement_timeout: STATEMENT_TIMEOUT,
            _permit: permit,
        })
    }

    async fn connect(&self) -> Result<Connection> {
        match &self.target {
            Target::Sqlite(path) => sqlite::connect(path.clone()).await.map(Connection::Sqlite),
            Target::Mysql(options) => timeout(CONNECT_TIMEOUT, mysql::connect(options.clone()))
                .await
                .map_err(|_| Error::database("connecting timed out"))?
                .map(Connection::Mysql),
        }
    }
}

pub(crate) struct Session {
    pool: Arc<Pool>,
    /// Taken out while a statement runs, and put back if it succeeds.
    connection: Option<Connection>,
    /// The server may have closed the connection while it was idle.
    may_be_dead: bool,
    in_transaction: bool,
    statement_timeout: Duration,
    _permit: OwnedSemaphorePermit,
}

/// What a statement returned.
#[derive(Default)]
pub(super) struct Output {
    pub(super) rows: Vec<Row>,
    pub(super) changed: u64,
}

impl Session {
    pub(super) fn dialect(&self) -> Dialect {
        self.pool.dialect()
    }

    /// For migrations and checks, which may take as long as the tables are large.
    pub(super) fn be_patient(&mut self) {
        self.set_timeout(Duration::MAX);
    }

    pub(super) fn set_timeout(&mut self, for_each_statement: Duration) {
        self.statement_timeout = for_each_statement;
    }

    /// Whether every statement so far has succeeded.
    pub(super) fn is_intact(&self) -> bool {
        self.connection.is_some()
    }

    pub(super) async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.execute(self.dialect().pick("BEGIN", "BEGIN IMMEDIATE")).await.map(drop)
    }

    pub(crate) async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, sql: &str) -> Result<()> {
        self.execute(sql).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub(super) async fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        Ok(self.run(sql, &[]).await?.rows)
    }

    /// Returns the number of rows changed.
    pub(super) async fn execute(&mut self, sql: &str) -> Result<u64> {
        Ok(self.run(sql, &[]).await?.changed)
    }

    pub(super) async fn run(&mut self, sql: &str, params: &[&str]) -> Result<Output> {
        timeout(self.statement_timeout, self.run_without_deadline(sql, params))
            .await
            .map_err(|_| Error::database("a statement timed out"))?
    }

    async fn run_without_deadline(&mut self, sql: &str, params: &[&str]) -> Result<Output> {
        loop {
            let may_be_dead = std::mem::take(&mut self.may_be_dead);
            match self.connection.take().ok_or(Error::database("the connection was lost"))? {
                Connection::Sqlite(connection) => {
                    let (connection, output) = sqlite::run(connection, sql, params).await?;
                    self.connection = Some(Connection::Sqlite(connection));
                    return Ok(output);
                }
                Connection::Mysql(mut connection) => {
                    match mysql::run(&mut connection, sql, params).await {
                        Ok(output) => {
                            self.connection = Some(Connection::Mysql(connection));
                            return Ok(output);
                        }
                        // A session's first statement is a read or BEGIN, and safe to repeat.
                        Err(error) if may_be_dead && error.is_fatal() => {
                            self.connection = Some(self.pool.connect().await?);
                        }
                        Err(error) => return Err(mysql::error(error)),
                    }
                }
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| !self.in_transaction) {
            self.pool.idle.lock().push((connection, Instant::now()));
        }
    }
}

pub(super) enum Value {
    Null,
    Integer(i64),
    /// MySQL's text protocol sends numbers this way too.
    Text(String),
}

pub(super) struct Row(pub(super) Vec<Value>);

impl Row {
    /// NULL counts as 0.
    pub(super) fn integer(&self, column: usize) -> Result<i64> {
        match &self.0[column] {
            Value::Null => Ok(0),
            Value::Integer(integer) => Ok(*integer),
            Value::Text(text) => text.parse().map_err(|_| Error::database("expected an integer")),
        }
    }

    /// NULL counts as empty.
    pub(super) fn text(&mut self, column: usize) -> String {
        match std::mem::replace(&mut self.0[column], Value::Null) {
            Value::Null => String::new(),
            Value::Integer(integer) => integer.to_string(),
            Value::Text(text) => text,
        }
    }

    pub(super) fn post(&self, column: usize) -> Result<PostId> {
        PostId::new(self.integer(column)?).ok_or_else(|| Error::database("a post id is below 1"))
    }

    pub(super) fn user(&self, column: usize) -> Result<UserId> {
        UserId::new(self.integer(column)?).ok_or_else(|| Error::database("a user id is below 1"))
    }
}
