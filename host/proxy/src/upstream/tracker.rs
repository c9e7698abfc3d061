//! One connection with `CLIENT TRACKING`, and the rounds of `EXISTS` on it.
//!
//! That one command does two jobs. It makes Redis track the keys that it names. And since Redis sends an
//! invalidation before its reply to any later command, the reply confirms every cached value of those keys
//! that has not been invalidated by then. A `PING` would not show that a cluster's node still has the keys,
//! and a provider's front end may answer it by itself. All who ask while a round is under way share the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use itertools::Itertools;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{FromRedisValue, Pipeline, RedisError, RedisResult, Value};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::identity::{self, Identity, Match, RunId};
use crate::budget::Budget;
use crate::settings::Live;

/// A connection that dies in silence would look like a Redis where nothing changes.
const PING_PERIOD: Duration = Duration::from_secs(1);
/// The longest that a round waits for the one before. A Redis that is further away has several under way.
const MAX_ROUND_WAIT: Duration = Duration::from_millis(1);
/// A tracker is not replaced sooner for being on the wrong server.
const MIN_LIFE: Duration = Duration::from_secs(1);
/// The first release in which a hash's fields can expire.
const FIELD_EXPIRY: (u32, u32) = (7, 4);

/// What is asked of a round, beside its keys.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checks {
    /// That the server is a primary.
    pub(crate) role: bool,
    /// Whether any hash has fields that expire.
    pub(crate) fields: bool,
    /// The round may wait for others to join, for up to [`MAX_ROUND_WAIT`] after the last.
    pub(crate) may_wait: bool,
    /// For `--observe`: no round is sent, and one is only counted.
    pub(crate) is_simulated: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Tracked { fields_expire: bool },
    Refused,
}

/// A part in a round.
#[derive(Clone)]
pub(crate) struct Receipt(watch::Receiver<Option<Outcome>>);

#[derive(Default)]
struct Round {
    keys: HashSet<Box<[u8]>>,
    checks: Checks,
    outcome: watch::Sender<Option<Outcome>>,
}

struct Rounds {
    /// The one that has yet to be sent.
    next: Option<Round>,
    /// When the last simulated one would begin and end, and how long one takes.
    simulated: (Instant, Instant, Duration),
}

#[derive(Clone)]
pub(super) struct TrackerConfig {
    pub(super) is_cluster: bool,
    pub(super) settings: Live,
}

pub(crate) struct Tracker {
    number: u64,
    run_id: Option<RunId>,
    has_field_expiry: bool,
    connection: MultiplexedConnection,
    opened: Instant,
    config: TrackerConfig,
    budget: Arc<Budget>,
    /// `None` once it has closed.
    rounds: Mutex<Option<Rounds>>,
    has_round: Notify,
    is_misplaced: CancellationToken,
}

impl Receipt {
    /// `None` while the round is under way.
    pub(crate) fn peek(&self) -> Option<Outcome> {
        let is_lost = self.0.has_changed().is_err();
        self.0.borrow().or(is_lost.then_some(Outcome::Refused))
    }

    pub(crate) async fn outcome(mut self) -> Outcome {
        self.0.wait_for(Option::is_some).await.ok().and_then(|it| *it).unwrap_or(Outcome::Refused)
    }
}

impl Tracker {
    pub(super) async fn new(
        mut connection: MultiplexedConnection,
        config: TrackerConfig,
        budget: Arc<Budget>,
    ) -> RedisResult<Self> {
        let mut pipeline = redis::pipe();
        pipeline.cmd("HELLO").arg(3).cmd("INFO").arg("server");
        let replies = connection.send_packed_commands(&pipeline, 0, 2).await?;
        // With the two that made it a tracking connection.
        budget.count(4);
        let version = field(&replies[0], "version").unwrap_or_default();
        let version = version.split('.').map_while(|it| it.parse().ok()).next_tuple();
        let opened = Instant::now();
        Ok(Self {
            number: fastrand::u64(..),
            run_id: identity::run_id(text(&replies[1]).as_bytes()),
            has_field_expiry: version >= Some(FIELD_EXPIRY),
            rounds: Mutex::new(Some(Rounds {
                next: None,
                simulated: (opened, opened, Duration::ZERO),
            })),
            has_round: Notify::new(),
            is_misplaced: CancellationToken::new(),
            connection,
            opened,
            config,
            budget,
        })
    }

    pub(crate) fn compare(&self, other: &Identity) -> Match {
        other.compare(self.number, self.run_id.as_ref())
    }

    /// Joins the next round.
    pub(crate) fn ask<'a>(&self, keys: impl Iterator<Item = &'a [u8]>, checks: Checks) -> Receipt {
        match &mut *self.rounds.lock() {
            Some(Rounds { next, .. }) if !checks.is_simulated => {
                let round = next.get_or_insert_with(|| {
                    self.has_round.notify_one();
                    Round { checks: Checks { fields: false, ..checks }, ..Round::default() }
                });
                if !checks.may_wait && std::mem::take(&mut round.checks.may_wait) {
                    self.has_round.notify_one();
                }
                for key in keys {
                    if !round.keys.contains(key) {
                        round.keys.insert(key.into());
                    }
                }
                round.checks.role |= checks.role;
                round.checks.fields |= checks.fields && self.has_field_expiry;
                Receipt(round.outcome.subscribe())
            }
            Some(Rounds { simulated: (start, end, round_trip), .. }) => {
                let now = Instant::now();
                if now >= *start {
                    let due = if checks.may_wait { *start + MAX_ROUND_WAIT } else { now };
                    *start = now.max(*end).max(due).min(now + MAX_ROUND_WAIT);
                    *end = *start + *round_trip;
                    self.budget.spend(1);
                }
                Receipt(watch::channel(Some(Outcome::Tracked { fields_expire: false })).1)
            }
            None => Receipt(watch::channel(None).1),
        }
    }

    /// Tells `--observe` how long a round would take.
    pub(crate) fn note_round_trip(&self, took: Duration) {
        if let Some(Rounds { simulated: (.., round_trip), .. }) = &mut *self.rounds.lock() {
            *round_trip = (*round_trip * 7 + took) / 8;
        }
    }

    /// A connection that was opened then has reached another server. The newer of the two is right.
    pub(crate) fn doubt(&self, other_opened: Instant) {
        if other_opened > self.opened && self.opened.elapsed() >= MIN_LIFE {
            self.is_misplaced.cancel();
        }
    }

    /// Ends once the invalidations that Redis has sent are heard. A refusal is an answer too.
    pub(super) async fn ping(&self) -> RedisResult<()> {
        self.budget.count(1);
        self.connection.clone().send_packed_command(&redis::cmd("PING")).await.map(drop)
    }

    /// Sends the rounds. It ends without an error if the address now leads to another server.
    pub(super) async fn run(&self, is_disconnected: &Notify) -> RedisResult<()> {
        tokio::select! {
            error = self.send_rounds() => Err(error),
            () = is_disconnected.notified() => Err(std::io::Error::other("it has closed").into()),
            () = self.is_misplaced.cancelled() => Ok(()),
        }
    }

    /// Refuses the round that waits, and every later one.
    pub(super) fn close(&self) {
        *self.rounds.lock() = None;
    }

    async fn send_rounds(&self) -> RedisError {
        let (mut sent, mut due) = (FuturesUnordered::new(), Instant::now());
        loop {
            let step = if !sent.is_empty() {
                timeout(MAX_ROUND_WAIT, sent.next()).await.ok().flatten().unwrap_or(Ok(()))
            } else if timeout(PING_PERIOD, self.has_round.notified()).await.is_ok() {
                Ok(())
            } else if self.config.settings.load().observe {
                continue;
            } else {
                self.ping().await
            };
            if let Err(error) = step {
                return error;
            }
            while sent.is_empty() && self.may_wait() && Instant::now() < due {
                _ = timeout_at(due, self.has_round.notified()).await;
            }
            // The sessions that are ready to run join this round.
            tokio::task::yield_now().await;
            if let Some(Rounds { next, .. }) = &mut *self.rounds.lock()
                && let Some(round) = next.take()
            {
                sent.push(self.send(round));
                due = Instant::now() + MAX_ROUND_WAIT;
            }
        }
    }

    fn may_wait(&self) -> bool {
        matches!(&*self.rounds.lock(), Some(Rounds { next: Some(round), .. }) if round.checks.may_wait)
    }

    async fn send(&self, Round { keys, checks, outcome }: Round) -> RedisResult<()> {
        let mut pipeline = Pipeline::new();
        let slot = |key: &&[u8]| self.config.is_cluster.then(|| thumbup_redis::slot(key));
        for keys in keys.iter().map(|key| &**key).into_group_map_by(slot).into_values() {
            pipeline.cmd("EXISTS").arg(keys);
        }
        let slots = pipeline.len();
        if checks.role {
            pipeline.cmd("HELLO").arg(3);
        }
        if checks.fields {
            pipeline.cmd("INFO").arg("keyspace");
        }
        self.budget.spend(pipeline.len());
        let mut connection = self.connection.clone();
        let replies = connection.send_packed_commands(&pipeline, 0, pipeline.len()).await?;
        if checks.role && field(&replies[slots], "role").as_deref() != Some("master") {
            self.doubt(Instant::now());
        } else if replies[..slots].iter().all(|reply| matches!(reply, Value::Int(_))) {
            let fields_expire = checks.fields && fields_expire(&text(&replies[replies.len() - 1]));
            outcome.send_replace(Some(Outcome::Tracked { fields_expire }));
        }
        Ok(())
    }
}

/// Empty if it is a refusal.
fn text(reply: &Value) -> String {
    String::from_redis_value_ref(reply).unwrap_or_default()
}

fn field(hello: &Value, name: &str) -> Option<String> {
    HashMap::<String, Value>::from_redis_value_ref(hello).ok()?.get(name).map(text)
}

/// Each database's line of `INFO` counts such hashes, under Redis's name or Valkey's.
fn fields_expire(keyspace: &str) -> bool {
    let mut counts = keyspace.split([',', '\r', '\n']).filter_map(|it| it.split_once('='));
    counts.any(|(name, count)| {
        matches!(name, "subexpiry" | "keys_with_volatile_items") && count != "0"
    })
}
