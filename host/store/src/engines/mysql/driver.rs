//! The MySQL and MariaDB driver.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder};
use tokio::time::timeout;

use super::dialect::DIALECT;
use super::vitess::{self, Vitess};
use super::{tls, url};
use crate::engine::{CONNECT_TIMEOUT, Dialect, Driver, Engine, Reply};
use crate::error::{Error, Fault, Refusal, Result};
use crate::row::{Output, Row, Sql, Value, expect_changed};
use crate::shards::Shards;

/// `wait_timeout` ends the transaction of a frozen host, and so frees its locks. Strict mode keeps
/// the server from cutting text short in silence. The rest undo global settings that would refuse
/// statements, cut results short, or keep a transaction open after its commit.
const SESSION_SETUP: [&str; 2] = [
    "SET NAMES utf8mb4, autocommit = 1, wait_timeout = 5, innodb_lock_wait_timeout = 2, \
     sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0, \
     sql_select_limit = 18446744073709551615, sql_big_selects = 1, completion_type = 0",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];

/// A message ends with the statement that takes it past this, far below `max_allowed_packet`.
const MESSAGE_BYTES: usize = 512 << 10;
/// The largest INT, INT UNSIGNED and BIGINT.
const LAST_IDS: [&str; 3] = ["2147483647", "4294967295", "9223372036854775807"];

#[derive(Clone)]
pub(crate) struct Mysql {
    connector: Arc<tls::Connector>,
    /// If the server is a vtgate.
    vitess: Option<Arc<Vitess>>,
}

impl Mysql {
    /// Connects once, to see what kind of server it is.
    pub(crate) async fn new(url: &str, ca: Option<&Path>) -> anyhow::Result<Self> {
        let options = OptsBuilder::from_opts(url::options(url, ca)?);
        // Or the driver asks for these, and a vtgate passes that on to a shard, which may be down.
        let quiet = options.clone().max_allowed_packet(Some(16 << 20)).wait_timeout(Some(60));
        let bare =
            Self { connector: tls::Connector::new(quiet.clone().into()).into(), vitess: None };
        let with = |options: OptsBuilder, vitess| Self {
            connector: bare.connector.with_options(options.into()).into(),
            vitess,
        };
        let vitess = async {
            let conn = timeout(CONNECT_TIMEOUT, Box::pin(bare.open())).await;
            Vitess::find(conn.map_err(|_| Error::database("connecting timed out"))??).await
        };
        Ok(match vitess.await.with_context(|| format!("cannot open {bare}"))? {
            Some(vitess) => with(vitess.set_up(quiet), Some(vitess.into())),
            None => with(options.setup(SESSION_SETUP.to_vec()), None),
        })
    }

    pub(super) fn options(&self) -> &Opts {
        &self.connector.options
    }

    pub(super) async fn open(&self) -> Result<Conn> {
        self.connector.connect().await.map_err(error)
    }
}

impl fmt::Display for Mysql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MySQL at {}:{}", self.options().ip_or_hostname(), self.options().tcp_port())
    }
}

impl Engine for Mysql {
    fn dialect(&self) -> &'static Dialect {
        if self.vitess.is_some() { &vitess::DIALECT } else { &DIALECT }
    }

    fn shards(&self) -> Option<&Shards> {
        self.vitess.as_ref().map(|it| &it.shards)
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Driver>>> {
        async {
            let conn = self.open().await?;
            Ok(Box::new(Connection { conn, server: self.clone(), streams: false }) as _)
        }
        .boxed()
    }
}

struct Connection {
    conn: Conn,
    server: Mysql,
    /// Whether a vtgate has been told to stream its results.
    streams: bool,
}

impl Connection {
    async fn send(&mut self, script: &[Sql]) -> mysql_async::Result<Vec<Output>> {
        let vitess = self.server.vitess.as_deref();
        if vitess.is_some() && script[0].is_large != self.streams {
            self.conn.query_drop(vitess::set_workload(!self.streams)).await?;
            self.streams = !self.streams;
        }
        let (text, statements) = next_message(script, vitess);
        send(&mut self.conn, text, statements).await
    }
}

impl Driver for Connection {
    fn run(mut self: Box<Self>, script: Arc<[Sql]>) -> BoxFuture<'static, Reply> {
        async move {
            let mut output = Output::default();
            let mut rest = &script[..];
            while !rest.is_empty() {
                let outputs = match self.send(rest).await {
                    Ok(outputs) => outputs,
                    Err(cause) => {
                        return ((!cause.is_fatal()).then_some(self as _), Err(error(cause)));
                    }
                };
                let message = rest.split_off(..outputs.len()).expect("part of the script");
                let mut each = message.iter().zip(outputs);
                match each.try_fold(output, |all, (sql, next)| {
                    Ok(all.then(expect_changed(sql.rows, next)?))
                }) {
                    Ok(all) => output = all,
                    refusal => return (Some(self as _), refusal),
                }
            }
            (Some(self as _), Ok(output))
        }
        .boxed()
    }

    /// Every account may stop its own statements. One that has ended meanwhile is no loss.
    fn canceller(&self) -> BoxFuture<'static, ()> {
        let (id, server) = (self.conn.id(), self.server.clone());
        async move {
            if let Ok(mut other) = Box::pin(server.open()).await {
                let _ = other.query_drop(format!("KILL QUERY {id}")).await;
            }
        }
        .boxed()
    }
}

/// The first statements of a script as one text, and how many they are. The server stops at the first
/// that fails. It knows nothing of [`Sql::rows`], so a commit goes alone.
fn next_message(script: &[Sql], vitess: Option<&Vitess>) -> (String, usize) {
    let mut text = String::new();
    for (index, sql) in script.iter().enumerate() {
        if index > 0 && (sql.text == "COMMIT" || text.len() > MESSAGE_BYTES) {
            return (text, index);
        }
        text.extend((index > 0).then_some(';'));
        let mut params = sql.params.iter();
        let statement = vitess.map_or(Cow::from(&sql.text), |it| it.qualify(&sql.text).into());
        for part in statement.split('?') {
            text.push_str(part);
            // A prepared statement would cost a round trip of its own. In hexadecimal, text cannot be
            // taken for SQL under any setting. A vtgate has no such settings, and routes only by plain literals.
            match params.next() {
                Some(Value::Text(it)) if vitess.is_some() => {
                    text.push_str(&mysql_async::Value::from(it).as_sql(false))
                }
                Some(Value::Text(it)) => text.extend(["_utf8mb4 X'", &hex::encode(it), "'"]),
                Some(Value::Integer(it)) => text.push_str(&it.to_string()),
                Some(Value::Null) => text.push_str("NULL"),
                None => {}
            }
        }
    }
    (text, script.len())
}

/// One round trip. Gives each statement's output.
async fn send(
    conn: &mut Conn,
    text: String,
    statements: usize,
) -> mysql_async::Result<Vec<Output>> {
    let mut result = conn.query_iter(text).await?;
    let mut outputs = Vec::with_capacity(statements);
    for _ in 0..statements {
        // Reading a statement's rows moves on to the next statement, and to its count. The error of a
        // statement other than the first shows only when its rows are read, even if it has none.
        let changed = if result.columns_ref().is_empty() { result.affected_rows() } else { 0 };
        let rows = result.map(|row| Row(row.unwrap().into_iter().map(value).collect())).await?;
        outputs.push(Output { rows, changed });
    }
    Ok(outputs)
}

fn value(value: mysql_async::Value) -> Value {
    match value {
        mysql_async::Value::NULL => Value::Null,

        mysql_async::Value::Bytes(bytes) => Value::Text(String::from_utf8_lossy(&bytes).into()),
        other => Value::Text(other.as_sql(true)),
    }
}

pub(super) fn error(error: mysql_async::Error) -> Error {
    let mysql_async::Error::Server(server) = error else {
        // The driver wraps an I/O error in several layers that each repeat it.
        return Error::database(anyhow::Error::new(error).root_cause());
    };
    // MySQL tells of an AUTO_INCREMENT column at its end by repeating its last value.
    let is_last = |id: &&str| server.message.contains(&format!("'{id}' for key"));
    let is_exhausted = server.message.ends_with("PRIMARY'") && LAST_IDS.iter().any(is_last);
    // A vtgate goes on to quote the statement, with users' ids and texts.
    let cause = server.message.split(" (CallerID: ").next().unwrap_or_default();
    let cause = cause.split(": Sql: ").next().unwrap_or_default().into();
    // The server's number where that is telling, and otherwise the class of the SQLSTATE.
    match (server.code, server.state.get(..2).unwrap_or_default()) {
        (1213, _) => Error::Conflict(cause),
        (1205, _) => Error::Locked(cause),
        // Too many connections or queries for this account.
        (1203 | 1226, _) => Error::Database(cause),
        (1036 | 1290 | 1792 | 1836 | 1874, _) => Error::Lasting(Fault::ReadOnly, cause),
        (1044 | 1142 | 1143 | 1227, _) | (_, "28") => Error::Lasting(Fault::Rights, cause),
        // The account's host is not allowed, its password has expired, or it is locked.
        (1130 | 1820 | 1862 | 3118 | 3955 | 4151, _) => Error::Lasting(Fault::Rights, cause),
        (1062, _) if is_exhausted => Error::Lasting(Fault::Full, cause),
        // The disk, the table, or the range of its AUTO_INCREMENT column.
        (167 | 1021 | 1114 | 1467, _) => Error::Lasting(Fault::Full, cause),
        (1665, _) => Error::Lasting(Fault::StatementLog, cause),
        (1194 | 1195 | 1712, _) => Error::Lasting(Fault::Damaged, cause),
        (1136, _) => Error::Lasting(Fault::Schema, cause),
        // A trigger's subquery found no row, or several.
        (1172, _) | (_, "02" | "20" | "21" | "2F") => Error::Refused(Refusal::Constraint, cause),
        // The first is a column that a statement does not fill.
        (1364, _) | (_, "42") => Error::Lasting(Fault::Schema, cause),
        (1062 | 1586, _) => Error::Refused(Refusal::Duplicate, cause),
        // No partition for the row, a trigger's SIGNAL, and MySQL's CHECK.
        (1526 | 1644 | 3819, _) | (_, "23" | "45") => Error::Refused(Refusal::Constraint, cause),
        // MySQL's numbers for characters that the column cannot hold.
        (1366 | 3988, _) | (_, "22") => Error::Refused(Refusal::Value, cause),
        _ => Error::Database(cause),
    }
}
