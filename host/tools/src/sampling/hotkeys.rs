//! Redis 8.6's HOTKEYS. A server has one session, and starting another throws the last one's results
//! away, so ours starts only where there are none. Its start time tells it from anyone else's.

use std::collections::HashMap;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{FromRedisValue, RedisError, RedisResult, Value};
use thumbup_core::TopK;
use thumbup_redis::{Address, Endpoint};
use thumbup_terminal as terminal;
use thumbup_terminal::node_label;

use super::refusal::{Failure, MONITOR_ADVICE, explain};
use super::sample::{By, Plan, Sample, Usage};

/// The most that Redis lists.
const KEYS: u32 = 64;
/// Each session lasts about a second. If we are killed, the last one ends by itself after this long.
const MAX_SECONDS: u32 = 10;

pub(super) struct Hotkeys {
    metric: Metric,
    /// When our session began, by the server's clock.
    ours: Option<u64>,
    /// We have asked for a session, and have yet to hear when it began.
    is_starting: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Metric {
    name: &'static str,
    list: &'static str,
    total: &'static str,
}

const CPU: Metric =
    Metric { name: "CPU", list: "by-cpu-time-us", total: "all-commands-all-slots-us" };
const NET: Metric =
    Metric { name: "NET", list: "by-net-bytes", total: "net-bytes-all-commands-all-slots" };

struct Session(HashMap<String, Value>);

impl Session {
    fn field<T: FromRedisValue + Default>(&self, name: &str) -> T {
        self.0.get(name).and_then(|value| T::from_redis_value_ref(value).ok()).unwrap_or_default()
    }

    fn began(&self) -> u64 {
        self.field("collection-start-time-unix-ms")
    }
}

impl Hotkeys {
    pub(super) fn new(by: By) -> Self {
        Self { metric: if by == By::Bytes { NET } else { CPU }, ours: None, is_starting: false }
    }

    /// Fails if the session is not ours to replace.
    pub(super) async fn check(
        &self,
        endpoint: &Endpoint,
        connection: &mut MultiplexedConnection,
    ) -> Result<(), Failure> {
        let failed = |error| explain(endpoint, "hotkeys", error);
        match get(connection).await.map_err(failed)? {
            Some(theirs) if !self.owns(&theirs) => {
                Err(Failure::permanent(if theirs.field("tracking-active") {
                    format!("someone else is using HOTKEYS; {MONITOR_ADVICE}")
                } else {
                    format!(
                        "HOTKEYS holds another run's results, until HOTKEYS RESET; {MONITOR_ADVICE}"
                    )
                }))
            }
            // Before the first start, this shows that we may clean up after ourselves.
            None if self.ours.is_none() => clear(connection).await.map_err(failed),
            _ => Ok(()),
        }
    }

    /// Takes the session's result and starts the next, in one round trip.
    pub(super) async fn turn(
        &mut self,
        plan: &Plan,
        endpoint: &Endpoint,
        mut connection: MultiplexedConnection,
    ) -> Result<Sample, Failure> {
        let mut pipe = redis::pipe();
        pipe.cmd("HOTKEYS").arg("STOP").ignore().cmd("HOTKEYS").arg("GET");
        pipe.cmd("HOTKEYS").arg("RESET").ignore();
        pipe.cmd("HOTKEYS").arg(("START", "METRICS", 1, self.metric.name));
        pipe.arg(("COUNT", KEYS, "DURATION", MAX_SECONDS)).ignore().cmd("HOTKEYS").arg("GET");
        self.is_starting = true;
        // A refusal is an answer, and means that we have no session.
        let replies = pipe.query_async::<(Vec<Value>, Vec<Value>)>(&mut connection).await;
        let replies =
            replies.map_err(first_error).inspect_err(|it| self.is_starting = it.code().is_none());
        let sessions = replies.and_then(|(ended, begun)| Ok((session(ended)?, session(begun)?)));
        let (ended, begun) = sessions.map_err(|error| explain(endpoint, "hotkeys", error))?;
        (self.ours, self.is_starting) = (begun.as_ref().map(Session::began), false);

        let mut sample = Sample::default();
        let Some(session) = ended else { return Ok(sample) };
        let usage = |amount: u64| match self.metric == NET {
            true => Usage { bytes: amount as f64, ..Usage::default() },
            false => Usage { micros: amount as f64, ..Usage::default() },
        };
        let listed: Vec<(Vec<u8>, u64)> = session.field(self.metric.list);
        let cut_samples = f64::from(listed.len() >= KEYS as usize);
        for (key, amount) in listed {
            if key.len() <= TopK::MAX_KEY_BYTES {
                sample
                    .rows
                    .entry(plan.grouping.group_of(&key).into())
                    .or_default()
                    .add(usage(amount), 1.0);
            }
        }
        sample.total = Usage { cut_samples, ..usage(session.field(self.metric.total)) };
        Ok(sample)
    }

    /// On a new connection, since the last may be what failed.
    pub(super) async fn close(&self, endpoint: &Endpoint, node: &Address, time_limit: Duration) {
        let closed = async {
            let mut connection = endpoint.open_node(node).await?;
            let is_ours = get(&mut connection).await?.is_some_and(|session| self.owns(&session));
            if is_ours { clear(&mut connection).await } else { Ok(()) }
        };
        let has_session = self.ours.is_some() || self.is_starting;
        if has_session && !matches!(tokio::time::timeout(time_limit, closed).await, Ok(Ok(()))) {
            let advice = "may still hold our session; HOTKEYS STOP and HOTKEYS RESET remove it";
            terminal::note(format!("{} {advice}", node_label(node)));
        }
    }

    fn owns(&self, session: &Session) -> bool {
        self.is_starting || Some(session.began()) == self.ours
    }
}

async fn get(connection: &mut MultiplexedConnection) -> RedisResult<Option<Session>> {
    session(redis::cmd("HOTKEYS").arg("GET").query_async(connection).await?)
}

fn session(reply: Vec<Value>) -> RedisResult<Option<Session>> {
    Ok(reply.into_iter().next().map(HashMap::from_redis_value).transpose()?.map(Session))
}

async fn clear(connection: &mut MultiplexedConnection) -> RedisResult<()> {
    let mut pipe = redis::pipe();
    pipe.cmd("HOTKEYS").arg("STOP").cmd("HOTKEYS").arg("RESET");
    pipe.exec_async(connection).await.map_err(first_error)
}

/// A pipeline's error has no code of its own.
fn first_error(error: RedisError) -> RedisError {
    let first = error.clone().into_server_errors().and_then(|all| all.first().cloned());
    first.map_or(error, |(_, first)| first.into())
}
