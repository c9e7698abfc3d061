//! The PostgreSQL driver. It sends all statements of a call at once, and then reads their replies.

use std::fmt;
use std::sync::Arc;

use anyhow::ensure;
use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, TryStreamExt};
use itertools::Itertools;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::Type;

use super::connect::{Connector, Link};
use super::dialect::DIALECT;
use super::{calls, errors, url, values};
use crate::engine::{Dialect, Driver, Engine, Location, Reply};
use crate::error::{Error, Result};
use crate::row::{Output, Row, Sql, Value};

const DEFAULT_SCHEMA: &str = "thumbup";
/// Each transaction starts with these, and the functions in `3.sql` set them too. The first timeout ends the transaction of a frozen host, and so
/// frees its locks. Every statement is written for an index, so the planner is told to take one; the
/// cost that it then gives to an unavoidable sort would start the JIT compiler.
const SETTINGS: [&str; 13] = [
    "idle_in_transaction_session_timeout = '5s'",
    "lock_timeout = '2s'",
    "TimeZone = 'UTC'",
    "DateStyle = 'ISO'",
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_sort = off",
    "enable_incremental_sort = off",
    "enable_hashjoin = off",
    "enable_mergejoin = off",
    "max_parallel_workers_per_gather = 0",
    "jit = off",
    "client_min_messages = error",
];

pub(crate) struct Postgres {
    connector: Arc<Connector>,
    /// In quotes.
    schema: Arc<str>,
    /// What comes before a transaction's first statement, other than a call.
    preamble: Arc<str>,
}

impl Postgres {
    pub(crate) fn new(Location { url, ca, schema }: Location) -> anyhow::Result<Self> {
        let schema = schema.unwrap_or(DEFAULT_SCHEMA);
        let is_plain = schema.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        ensure!(
            is_plain && (1..=63).contains(&schema.len()) && !schema.starts_with("pg_"),
            "--database-schema is 1 to 63 of a-z, 0-9 and _, and does not start with pg_"
        );
        let own =
            [format!("search_path = '{schema}', pg_temp"), format!("thumbup.schema = '{schema}'")];
        let all = own.iter().map(String::as_str).chain(SETTINGS);
        // A deferred constraint would fail a whole batch at its commit, for one like.
        let preamble =
            format!("SET LOCAL {};SET CONSTRAINTS ALL IMMEDIATE", all.format(";SET LOCAL "));
        let connector = Connector::new(url::parse(url, ca)?).into();
        let (schema, preamble) = (format!("\"{schema}\"").into(), preamble.into());
        Ok(Self { connector, schema, preamble })
    }
}

impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL at {}", self.connector)
    }
}

impl Engine for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Driver>>> {
        async {
            let (link, connector) = (self.connector.connect().await?, self.connector.clone());
            let (schema, preamble) = (self.schema.clone(), self.preamble.clone());
            Ok(Box::new(Connection { link, connector, schema, preamble, state: State::Idle }) as _)
        }
        .boxed()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    /// In a transaction that has had only calls, and so lacks the settings.
    Begun,
    InTransaction,
    /// A statement has failed. The server would now answer `COMMIT` by rolling back, without an error.
    Aborted,
}

struct Connection {
    link: Link,
    connector: Arc<Connector>,
    schema: Arc<str>,
    preamble: Arc<str>,
    state: State,
}

/// Statements without parameters can share a message, and the server answers it with one write.
struct Message<'a> {
    text: String,
    params: &'a [Value],
}

impl Connection {
    /// Also gives the state that they lead to. Outside a transaction it wraps the statements in one, for
    /// the sake of the settings.
    fn messages<'a>(&self, script: &'a [Sql], is_wrapped: bool) -> (Vec<Message<'a>>, State) {
        let plain = |text: &str| Message { text: text.into(), params: &[] };
        let mut messages = Vec::from_iter(is_wrapped.then(|| plain(DIALECT.begin)));
        let mut state = if is_wrapped { State::Begun } else { self.state };
        for Sql { text, params, is_call, commits, .. } in script {
            state = match (text.as_str(), state) {
                ("COMMIT" | "ROLLBACK", _) => State::Idle,
                _ if is_begin(text) => State::Begun,
                _ if *is_call => state,
                (_, State::Begun) => {
                    messages.push(plain(&self.preamble));
                    State::InTransaction
                }
                _ => State::InTransaction,
            };
            let text = text.replacen(calls::SCHEMA, &self.schema, 1);
            // So a call shares its message with the `BEGIN` before it, or the `COMMIT` after it.
            messages.push(match *is_call && (*commits || state != State::Idle) {
                true => plain(&filled(&text, params.iter().map(values::literal))),
                false => Message { text, params },
            });
        }
        let messages =
            messages.into_iter().coalesce(|first, next| match (first.params, next.params) {
                ([], []) => Ok(Message { text: first.text + ";" + &next.text, ..next }),
                _ => Err((first, next)),
            });
        let messages = messages.chain(is_wrapped.then(|| plain("END"))).collect();
        (messages, if is_wrapped { State::Idle } else { state })
    }

    async fn send(&self, message: &Message<'_>) -> Result<Output, tokio_postgres::Error> {
        let Message { text, params } = message;
        if params.is_empty() {
            return Ok(last_output(self.link.client.simple_query(text).await?));
        }
        // The server works out each parameter's type, as it would for a quoted constant.
        let params = params.iter().map(|value| (value, Type::UNKNOWN)).collect_vec();
        let text = filled(text, (1..=params.len()).map(|number| format!("${number}")));
        let stream = self.link.client.query_typed_raw(&text, params).await?;
        let (mut stream, mut rows) = (std::pin::pin!(stream), Vec::new());
        while let Some(row) = stream.try_next().await? {
            rows.push(values::read(&row)?);
        }
        Ok(Output { rows, changed: stream.rows_affected().unwrap_or(0) })
    }
}

impl Driver for Connection {
    fn run(mut self: Box<Self>, script: Arc<[Sql]>) -> BoxFuture<'static, Reply> {
        async move {
            let (first, was_idle) = (&*script[0].text, self.state == State::Idle);
            if self.state == State::Aborted && !first.starts_with("ROLLBACK") {
                return (None, Err(Error::database("the transaction has failed")));
            }
            let is_alone = was_idle && !is_begin(first);
            let is_wrapped = is_alone && !script[0].is_call;
            let (messages, next) = self.messages(&script, is_wrapped);
            // The driver sends a message when its future is first polled, so that must be in order.
            let replies = join_all(messages.iter().map(|it| self.send(it))).await;
            let is_usable =
                replies.iter().all(|it| it.as_ref().err().is_none_or(errors::is_survivable));
            let replies: Result<Vec<_>, _> = replies.into_iter().collect();
            match replies.map_err(|error| errors::convert(&error)) {
                Ok(mut outputs) => {
                    self.state = next;
                    let output = outputs.swap_remove(outputs.len() - 1 - usize::from(is_wrapped));
                    (Some(self as _), Ok(output))
                }
                Err(error) => {
                    self.state = if is_alone { State::Idle } else { State::Aborted };
                    (is_usable.then_some(self as _), Err(error))
                }
            }
        }
        .boxed()
    }

    fn canceller(&self) -> BoxFuture<'static, ()> {
        let (token, route) = (self.link.client.cancel_token(), self.link.route.clone());
        let connector = self.connector.clone();
        async move { Box::pin(connector.cancel(&route, token)).await }.boxed()
    }

    fn is_stale(&self) -> bool {
        self.link.client.is_closed() || self.connector.has_left(&self.link.route)
    }
}

fn is_begin(text: &str) -> bool {
    text.starts_with("BEGIN")
}

/// Puts a value in place of each `?`. Statements have no other question marks, since text is never part of one.
fn filled(text: &str, values: impl Iterator<Item = String>) -> String {
    text.split('?').map(String::from).interleave(values).collect()
}

fn last_output(replies: Vec<SimpleQueryMessage>) -> Output {
    let (mut output, mut rows) = (Output::default(), Vec::new());
    for reply in replies {
        match reply {
            SimpleQueryMessage::Row(row) => {
                let value = |column| row.get(column).map_or(Value::Null, Value::from);
                rows.push(Row((0..row.len()).map(value).collect()));
            }
            SimpleQueryMessage::CommandComplete(changed) => {
                output = Output { rows: std::mem::take(&mut rows), changed };
            }
            _ => {}
        }
    }
    output
}
