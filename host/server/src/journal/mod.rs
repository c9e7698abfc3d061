//! Reactions acknowledged by Redis and flushed to the database later. `docs/architecture.md` explains
//! why that neither loses nor repeats one.

mod epochs;
mod flusher;
mod heartbeat;
mod idle;
mod known_cursors;
mod loads;
mod requests;
mod streams;
mod users;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use thumbup_store::{Change, Position, Table, TargetId, User};

pub(crate) use self::flusher::Flusher;
use self::known_cursors::KnownCursors;
use self::loads::Question;
pub(crate) use self::requests::{Answer, Holder, Source};
use self::requests::{Answers, Reply, Request};
pub(crate) use self::streams::{Format, Limits, Streams};
pub(crate) use self::users::{MAX_FIELDS, UserHash};
use crate::batcher::Batcher;
use crate::breaker::Breaker;
use crate::error::{Error, Result};
use crate::load_limiter::LimitedStore;
use crate::metrics::METRICS;

/// Keeps one script call to about a millisecond of Redis's time.
const MAX_REQUESTS_PER_CALL: usize = 128;
const DEADLINE: Duration = Duration::from_secs(3);
const EPOCH_PAUSE: Duration = Duration::from_millis(25);
const LATE: Error = Error::Busy("the journal is recovering or behind");

pub(crate) struct Journal {
    streams: Arc<Streams>,
    cursors: Arc<KnownCursors>,
    /// One for each partition, so that a slow shard holds up only its own users.
    calls: Vec<Batcher<Request, Reply>>,
    loads: Batcher<Question, Answers>,
    /// Only for reads, which have somewhere else to go.
    breaker: Breaker,
}

impl Journal {
    pub(crate) fn new(flusher: &Flusher, loads: Arc<LimitedStore>) -> Arc<Self> {
        let (streams, cursors) = (flusher.streams.clone(), flusher.cursors.clone());
        let calls = (0..streams.keys.partitions()).map(|partition| {
            let (streams, mut call) = (streams.clone(), 0);
            Batcher::spawn(MAX_REQUESTS_PER_CALL, move |requests| {
                call += 1;
                let streams = streams.clone();
                async move { streams.serve(partition, call, &requests).await }
            })
        });
        let calls = calls.collect();
        let loads = loads::batcher(loads);
        Arc::new(Self { streams, cursors, calls, loads, breaker: Breaker::new(3) })
    }

    /// Returns what the user had before, or `None` if the number is being retired.
    pub(crate) async fn set(
        &self,
        change: &Change,
        id: TargetId,
        source: Source,
    ) -> Result<Option<Answer>> {
        let numbered = Change { number: Some(id), ..change.clone() };
        Ok(self.serve(&change.user, vec![id], source, Some(numbered)).await?.map(|all| all[0]))
    }

    /// Takes posts, or other targets, but not both. `None` if any of the numbers is being retired.
    pub(crate) async fn kinds(
        &self,
        user: &User,
        targets: Vec<TargetId>,
        source: Source,
    ) -> Result<Option<Vec<Answer>>> {
        if targets.is_empty() {
            return Ok(Some(Vec::new()));
        }
        if !self.breaker.allows() {
            return Err(Error::redis("it failed a moment ago"));
        }
        let reply = self.serve(user, targets, source, None).await;
        self.breaker.record(!matches!(reply, Err(Error::Redis(_))));
        reply
    }

    /// Has the user loaded again.
    pub(crate) async fn forget(&self, user: &User) -> Result<()> {
        self.streams.forget(user).await
    }

    pub(crate) async fn retire(&self, id: TargetId) -> Result<()> {
        self.streams.retire(id).await
    }

    /// Returns once the database has all that is in the journal now.
    pub(crate) async fn flushed(&self) -> Result<()> {
        let pages = self.streams.read_all().await.into_iter().enumerate();
        let waits =
            pages.map(async |(partition, page)| self.cursors.reach(partition, page?.tail).await);
        tokio::time::timeout(DEADLINE, try_join_all(waits)).await.unwrap_or(Err(LATE)).map(drop)
    }

    /// Returns once every change of the user's that is in the journal now has been flushed and trimmed.
    pub(crate) async fn trimmed(&self, user: &User) -> Result<()> {
        let partition = self.streams.keys.partition_of_user(user);
        let wait = async {
            let tail = self.streams.read(partition, 0, Position::default()).await?.tail;
            while self.streams.read(partition, 0, tail).await?.untrimmed {
                self.cursors.hurry.notify_one();
                tokio::time::sleep(EPOCH_PAUSE).await;
            }
            Ok(())
        };
        tokio::time::timeout(DEADLINE, wait).await.unwrap_or(Err(LATE))
    }

    /// Calls the script until it decides. Only a call known to have decided nothing is repeated.
    async fn serve(
        &self,
        user: &User,
        targets: Vec<TargetId>,
        source: Source,
        change: Option<Change>,
    ) -> Result<Option<Vec<Answer>>> {
        if let Some(refusal) = self.cursors.refusal.get() {
            return Err(refusal.clone());
        }
        let partition = self.streams.keys.partition_of_user(user);
        let holder =
            Holder { user: user.clone(), table: Table::holding(user, targets[0].post().is_some()) };
        let request = Request { holder, targets, source, change, loaded: None };
        let attempts = async {
            let mut loaded = None;
            loop {
                let call = self.calls[partition]
                    .call_untimed(Request { loaded: loaded.take(), ..request.clone() });
                let lease = match call.await {
                    Ok(Reply::Load(lease)) => {
                        self.cursors.reach(partition, lease.after).await.map(|()| lease)
                    }
                    Ok(Reply::Answers(all)) if all.len() == request.targets.len() => {
                        return Ok(Some(all));
                    }
                    Ok(Reply::Retired) if source == Source::Cache => return Ok(None),
                    Ok(Reply::Full) => return Err(Error::Busy("the journal is full")),
                    Ok(_) => return Err(Error::redis("the like script gave the wrong reply")),
                    Err(error) => Err(error),
                };
                match lease {
                    Ok(lease) => {
                        let (holder, targets) = (request.holder.clone(), request.targets.clone());
                        let question = Question { holder, targets, whole: lease.whole };
                        METRICS.user_lookups.inc_by(request.change.is_none().into());
                        loaded = Some((lease, self.loads.call_untimed(question).await?));
                    }
                    Err(Error::Epoch) => {
                        self.cursors.hurry.notify_one();
                        tokio::time::sleep(EPOCH_PAUSE).await;
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        tokio::time::timeout(DEADLINE, attempts).await.unwrap_or(Err(LATE))
    }
}
