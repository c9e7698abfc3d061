//! A pooled connection with deadlines.
//!
//! A connection goes back to its pool only between statements and outside a transaction; otherwise
//! it is closed, so the server rolls back. If the caller leaves during a statement, a task sees that
//! statement to its end, and holds the session's permits until then.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::pool::{Connection, Pool};
use super::statement::{Finished, Statement};
use crate::engine::Dialect;
use crate::error::{Error, Result};
use crate::row::{Output, Row, Sql, Value};
use crate::shards::Shards;

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(5);

/// A caller's right to use the database. It is kept for as long as the database works for that
/// caller, even after the caller has left.
pub trait Permit: Send + Sync {
    /// A statement that takes longer is cancelled, unless it commits.
    fn statement_timeout(&self) -> Duration;

    /// Hears after each statement whether the database answered. One that says what is wrong with
    /// a statement has answered.
    fn record(&self, answered: bool);
}

pub(crate) struct Session {
    pool: Arc<Pool>,
    /// Taken out while a statement runs.
    connection: Option<Connection>,
    running: Option<Statement>,
    /// Statements that wait to be sent with the next.
    deferred: Vec<Sql>,
    has_timed_out: bool,
    /// Whether nothing has been sent yet.
    is_unused: bool,
    in_transaction: bool,
    is_large: bool,
    statement_timeout: Duration,
    slot: Option<OwnedSemaphorePermit>,
    permit: Option<Arc<dyn Permit>>,
}

impl Session {
    /// Connects at the first statement, if the pool has no idle connection.
    pub(crate) async fn new(pool: &Arc<Pool>, permit: Option<Arc<dyn Permit>>) -> Result<Self> {
        let (slot, connection) = pool.take().await?;
        Ok(Self {
            pool: pool.clone(),
            connection,
            running: None,
            deferred: Vec::new(),
            has_timed_out: false,
            is_unused: true,
            in_transaction: false,
            is_large: false,
            statement_timeout: permit
                .as_ref()
                .map_or(STATEMENT_TIMEOUT, |it| it.statement_timeout()),
            slot: Some(slot),
            permit,
        })
    }

    pub(crate) fn dialect(&self) -> &'static Dialect {
        self.pool.server.engine.dialect()
    }

    pub(crate) fn shards(&self) -> Option<&Shards> {
        self.pool.server.engine.shards()
    }

    /// Fails at once if any shard did not answer a moment ago.
    pub(crate) fn reach_all(&self) -> Result<()> {
        self.shards().map_or(Ok(()), Shards::reach_all)
    }

    /// Another of the same pool, outside this one's transaction.
    pub(crate) fn another(&self) -> impl Future<Output = Result<Self>> + use<> {
        let (pool, permit) = (self.pool.clone(), self.permit.clone());
        async move { Self::new(&pool, permit).await }
    }

    /// For migrations and checks, which may take as long as the tables are large.
    pub(crate) fn be_patient(&mut self) {
        self.statement_timeout = Duration::MAX;
        self.expect_many_rows();
    }

    /// Without this, and in a transaction, a statement must give 10,000 rows at most.
    pub(crate) fn expect_many_rows(&mut self) {
        self.is_large = true;
    }

    /// `BEGIN` is deferred, so a failure to connect may show only at the next statement.
    pub(crate) async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        self.defer(self.dialect().begin, Vec::new()).await
    }

    /// It ends when the session is dropped, which closes the connection.
    pub(crate) async fn begin_snapshot(&mut self) -> Result<()> {
        self.in_transaction = true;
        for statement in self.dialect().bulk.begin_snapshot {
            self.execute(statement).await?;
        }
        Ok(())
    }

    pub(crate) async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, sql: &str) -> Result<()> {
        // A first statement may be sent twice, which a commit must never be.
        if self.is_unused {
            self.settle().await?;
        }
        self.execute(sql).await?;
        self.in_transaction = false;
        Ok(())
    }

    pub(crate) async fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        Ok(self.run(sql, Vec::new()).await?.rows)
    }

    /// Whether the query gives any row.
    pub(crate) async fn exists(&mut self, sql: &str, params: Vec<Value>) -> Result<bool> {
        Ok(!self.run(sql, params).await?.rows.is_empty())
    }

    /// Returns the number of rows changed.
    pub(crate) async fn execute(&mut self, sql: &str) -> Result<u64> {
        Ok(self.run(sql, Vec::new()).await?.changed)
    }

    /// For a statement of a transaction whose output is not needed. Where that saves a round trip it
    /// is sent with the next, which then reports its error.
    pub(crate) async fn defer(&mut self, sql: impl Into<String>, params: Vec<Value>) -> Result<()> {
        self.deferred.push(Sql::new(sql, params));
        if self.dialect().pipelines { Ok(()) } else { self.settle().await }
    }

    /// The same for several, which wait for the next statement on every engine.
    pub(crate) fn defer_all(&mut self, script: Vec<Sql>) {
        self.deferred.extend(script);
    }

    /// Runs what has been deferred.
    pub(crate) async fn settle(&mut self) -> Result<()> {
        if self.deferred.is_empty() { Ok(()) } else { self.send().await.map(drop) }
    }

    /// A transaction can go on after a refusal, from a savepoint, and after no other error.
    pub(crate) async fn run(&mut self, sql: &str, params: Vec<Value>) -> Result<Output> {
        self.deferred.push(Sql::new(sql, params));
        self.send().await
    }

    /// Gives the rows of them all.
    pub(crate) async fn run_all(&mut self, script: Vec<Sql>) -> Result<Vec<Row>> {
        self.defer_all(script);
        Ok(self.send().await?.rows)
    }

    /// Gives the rows of all the queries, as of one moment. Shards answer them one after another instead.
    pub(crate) async fn union(&mut self, queries: &[String]) -> Result<Vec<Row>> {
        match self.shards() {
            Some(_) => self.run_all(queries.iter().map(Sql::plain).collect()).await,
            None => self.rows(&queries.join(" UNION ALL ")).await,
        }
    }

    async fn send(&mut self) -> Result<Output> {
        let is_large = self.is_large && !self.in_transaction;
        let script = self.deferred.drain(..).map(|sql| Sql { is_large, ..sql }).collect();
        let (server, is_first) = (self.pool.server.clone(), std::mem::take(&mut self.is_unused));
        let (connection, time_limit) = (self.connection.take(), self.statement_timeout);
        let statement = Statement::new(server, connection, is_first, script, time_limit);
        let finished = self.running.insert(statement).finish().await;
        report(self.permit.as_deref(), finished.as_ref());
        let Some((connection, output)) = finished else {
            self.has_timed_out = true;
            return Err(Error::database("a statement timed out"));
        };
        self.running = None;
        if !self.in_transaction || matches!(output, Ok(_) | Err(Error::Refused(..))) {
            self.connection = connection;
        }
        output
    }
}

fn report(permit: Option<&dyn Permit>, finished: Option<&Finished>) {
    if let Some(permit) = permit {
        permit.record(match finished {
            Some((Some(_), output)) => {
                !matches!(output, Err(Error::Database(_) | Error::Locked(_)))
            }
            _ => false,
        });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let is_reusable = !self.in_transaction;
        if let Some(connection) = self.connection.take().filter(|_| is_reusable) {
            self.pool.give_back(connection);
        }
        if let Some(mut statement) = self.running.take() {
            let (pool, slot, permit) = (self.pool.clone(), self.slot.take(), self.permit.take());
            let has_timed_out = self.has_timed_out;
            self.pool.server.finish_in_background(async move {
                let finished = statement.finish().await;
                report(permit.as_deref().filter(|_| !has_timed_out), finished.as_ref());
                match finished {
                    Some((Some(connection), _)) if is_reusable => pool.give_back(connection),
                    Some(_) => {}
                    None => statement.give_up().await,
                }
                drop((slot, permit));
            });
        }
    }
}
