//! `--ack journal`: Redis takes each change, and tells from the user's hash what they had before.

mod requests;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use thumbup_backends::batcher::Batcher;
use thumbup_backends::breaker::Breaker;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::journal::{Flusher, KnownCursors, Streams};
use thumbup_store::{About, Change, Extent, Position, Question, Target, User};

pub(crate) use self::requests::PriorKinds;
use self::requests::{Reply, Request};
use crate::gate::Gate;
use crate::observe::metrics::METRICS;
use crate::tiers::lanes::Lanes;

/// Keeps one script call to about a millisecond of Redis's time.
const MAX_REQUESTS_PER_CALL: usize = 128;
pub(crate) const DEADLINE: Duration = Duration::from_secs(3);
const EPOCH_PAUSE: Duration = Duration::from_millis(25);
const LATE: Error = Error::Busy("the journal is recovering or behind");

pub(crate) struct Journal {
    streams: Arc<Streams>,
    cursors: Arc<KnownCursors>,
    /// One for each partition, so that a slow shard holds up only its own users.
    calls: Vec<Batcher<Request, Reply>>,
    lanes: Arc<Lanes>,
    gate: Arc<Gate>,
    /// Only for reads, which have somewhere else to go.
    breaker: Breaker,
}

impl Journal {
    pub(crate) fn new(flusher: &Flusher, lanes: Arc<Lanes>, gate: Arc<Gate>) -> Arc<Self> {
        let (streams, cursors) = (flusher.streams.clone(), flusher.cursors.clone());
        let calls = (0..streams.keys.partitions()).map(|partition| {
            let (streams, mut call) = (streams.clone(), 0);
            Batcher::spawn(MAX_REQUESTS_PER_CALL, move |requests| {
                call += 1;
                let streams = streams.clone();
                async move { requests::serve(&streams, partition, call, &requests).await }
            })
        });
        let calls = calls.collect();
        Arc::new(Self { streams, cursors, calls, lanes, gate, breaker: Breaker::new(3) })
    }

    /// Returns what the user had before.
    pub(crate) async fn set(&self, change: &Change) -> Result<PriorKinds> {
        Ok(self.serve(&change.user, std::slice::from_ref(&change.target), Some(change)).await?[0])
    }

    pub(crate) async fn kinds(&self, user: &User, targets: &[Target]) -> Result<Vec<PriorKinds>> {
        if !self.breaker.allows() {
            return Err(Error::redis("it failed a moment ago"));
        }
        let reply = self.serve(user, targets, None).await;
        self.breaker.record(!matches!(reply, Err(Error::Redis(_))));
        reply
    }

    /// Returns once no host can add a change that this version of the bans and locks forbids.
    pub(crate) async fn restrict(&self, version: i64) -> Result<()> {
        self.streams.restrict(version).await
    }

    /// Has the user loaded again.
    pub(crate) async fn forget(&self, user: &User) -> Result<()> {
        self.streams.forget(user).await
    }

    /// Returns once the database has all that is in the journal now.
    pub(crate) async fn flushed(&self, max_wait: Duration) -> Result<()> {
        let pages = self.streams.read_all().await.into_iter().enumerate();
        let waits =
            pages.map(async |(partition, page)| self.cursors.reach(partition, page?.tail).await);
        tokio::time::timeout(max_wait, try_join_all(waits)).await.unwrap_or(Err(LATE)).map(drop)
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
        targets: &[Target],
        change: Option<&Change>,
    ) -> Result<Vec<PriorKinds>> {
        if let Some(refusal) = self.cursors.refusal.get() {
            return Err(refusal.clone());
        }
        let partition = self.streams.keys.partition_of_user(user);
        let attempts = async {
            let mut loaded = None;
            loop {
                let change =
                    change.map(|it| self.gate.check(it).map(|version| (it.clone(), version)));
                let (user, change, loaded_now) = (user.clone(), change.transpose()?, loaded.take());
                let request = Request {
                    user: user.clone(),
                    targets: targets.into(),
                    change,
                    loaded: loaded_now,
                };
                let is_read = request.change.is_none();
                let lease = match self.calls[partition].call_untimed(request).await {
                    Ok(Reply::Load(lease)) => {
                        self.cursors.reach(partition, lease.after).await.map(|()| lease)
                    }
                    Ok(Reply::Answers(all)) if all.len() == targets.len() => return Ok(all),
                    Ok(Reply::Behind(version)) => {
                        self.gate.catch_up(version).await?;
                        continue;
                    }
                    Ok(Reply::Full) => return Err(Error::Busy("the journal is full")),
                    Ok(_) => return Err(Error::redis("the like script gave the wrong reply")),
                    Err(error) => Err(error),
                };
                match lease {
                    Ok(lease) => {
                        let extent = if lease.whole { Extent::Whole } else { Extent::Counted };
                        let about = Some(About { user, targets: targets.into(), extent });
                        METRICS.user_lookups.inc_by(is_read.into());
                        let answer =
                            self.lanes.call_untimed(Question { counted: Vec::new(), about });
                        loaded = Some((lease, answer.await?));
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
