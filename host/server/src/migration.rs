//! Moves a deployment from an earlier format to the present one, one way.
//!
//! It tries the rights and Redis, fences off earlier hosts, and drains their journal. Each step can
//! be run again, and by several processes at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use itertools::Itertools;
use thumbup_redis::Redis;
use thumbup_store::{Action, Change, Earlier, FORMAT, Kind, PostId, Stage, Store, UserId};

use crate::journal::{Flusher, Format, Streams};
use crate::key_names::KeyNames;
use crate::settings::BackEnds;

pub(crate) const WAITING: &str = "this host waits for the database to be migrated; stop every host \
                                  of the earlier release, or run `thumbup upgrade`";
/// Longer than a running host goes without a sign.
const WATCH: Duration = Duration::from_millis(1_500);
const LOOK_PERIOD: Duration = Duration::from_millis(100);

/// That of formats 1 and 2.
const EARLIER_JOURNAL: Format = Format { mark: "", parse_line: parse_earlier_line };

pub(crate) struct Migration {
    store: Store,
    settings: BackEnds,
    /// The Redis whose journal is to be drained.
    journal: Option<Redis>,
}

impl Migration {
    /// `None` if there is nothing to migrate. The settings must be those that the database records.
    pub(crate) async fn of(
        store: &Store,
        settings: &BackEnds,
        redis: Option<Redis>,
    ) -> anyhow::Result<Option<Self>> {
        let Stage::Earlier(Earlier { setup, .. }) = store.stage().await? else { return Ok(None) };
        setup.expect_settings(settings.mode()?)?;
        let journal = redis.filter(|_| setup.mode.journal);
        Ok(Some(Self { journal, ..Self::without_redis(store, settings) }))
    }

    /// Whatever a journal holds is left behind.
    pub(crate) fn without_redis(store: &Store, settings: &BackEnds) -> Self {
        Self { store: store.clone(), settings: settings.clone(), journal: None }
    }

    /// As [`Self::run`], once no earlier host can be seen or another process has fenced them off.
    pub(crate) async fn run_when_alone(&self) -> anyhow::Result<()> {
        let (mut last_sign, mut beats) = (Instant::now(), self.store.count_heartbeats().await?);
        let mut has_warned = false;
        while last_sign.elapsed() < WATCH
            && self.next_step().await?.is_some_and(|it| !it.is_fenced())
        {
            // Hosts of format 1 show themselves only by the journal's heartbeat.
            let before = std::mem::replace(&mut beats, self.store.count_heartbeats().await?);
            if beats != before || self.store.has_hosts().await? {
                last_sign = Instant::now();
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("{WAITING}");
                }
            }
            tokio::time::sleep(LOOK_PERIOD).await;
        }
        self.run().await
    }

    pub(crate) async fn run(&self) -> anyhow::Result<()> {
        while let Some(earlier) = self.next_step().await? {
            let step = match earlier.is_fenced() {
                false => self.fence(&earlier).await,
                true => self.finish(&earlier).await.context(
                    "the migration is unfinished, and writes are refused until `thumbup upgrade` \
                     or a host's start finishes it",
                ),
            };
            // A step also fails if another process has taken it meanwhile.
            let is_same = |now: Earlier| now.is_fenced() == earlier.is_fenced();
            if let Err(error) = step
                && self.next_step().await?.is_some_and(is_same)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    async fn next_step(&self) -> anyhow::Result<Option<Earlier>> {
        Ok(match self.store.stage().await? {
            Stage::Earlier(earlier) => Some(earlier),
            Stage::Unused | Stage::Current(_) => None,
        })
    }

    /// Whatever can be refused is tried first, so that a refusal leaves the earlier hosts at work.
    async fn fence(&self, earlier: &Earlier) -> anyhow::Result<()> {
        if let Some(streams) = self.streams(earlier) {
            streams.check_owner().await?;
            streams.check_writable().await?;
            self.flusher(streams, earlier).check_fleet().await?;
        }
        self.store.prepare_migration().await?;
        self.store.fence(earlier).await?;
        tracing::info!("hosts of the earlier release refuse writes from now on");
        Ok(())
    }

    async fn finish(&self, fenced: &Earlier) -> anyhow::Result<()> {
        self.store.migrate().await?;
        if let Some(streams) = self.streams(fenced) {
            let mut flusher = self.flusher(streams.clone(), fenced);
            tracing::info!("draining the journal, which has {} likes", streams.backlog().await?);
            flusher.seal().await?;
            flusher.drain().await?;
        }
        self.store.finish_migration(fenced).await?;
        tracing::info!("the database has format {FORMAT}");
        Ok(())
    }

    fn streams(&self, Earlier { setup, .. }: &Earlier) -> Option<Arc<Streams>> {
        let keys = KeyNames::new(&self.settings.redis_prefix, setup.partitions);
        let (redis, limits) = (self.journal.clone()?, self.settings.limits());
        Some(Streams::new(redis, keys, setup.deployment, EARLIER_JOURNAL, limits).into())
    }

    fn flusher(&self, streams: Arc<Streams>, earlier: &Earlier) -> Flusher {
        Flusher::without_cache(streams, self.store.clone(), earlier.marked_mode())
    }
}

/// A numbered user's like of a post was `<user> <post> <1|0> <seconds>`.
fn parse_earlier_line(line: &str) -> Option<Change> {
    let Some((user, post, action @ ("0" | "1"), seconds)) = line.split(' ').collect_tuple() else {
        return Change::parse(line);
    };
    let post: PostId = post.parse().ok()?;
    Some(Change {
        user: user.parse::<UserId>().ok()?.into(),
        target: post.into(),
        number: Some(post.into()),
        kind: Kind::LIKE,
        action: Action::parse(action)?,
        // `thumb` takes no later time on MySQL.
        unix_ms: i64::from(seconds.parse::<u32>().ok()?.min(i32::MAX as u32)) * 1_000,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_line_is_read_whole_or_not_at_all() {
        let read = |line| parse_earlier_line(line).map(|change| change.to_string());
        assert_eq!(read("9007199254740993 2 1 5").unwrap(), "9007199254740993 post:2 2 1 1 5000");
        assert_eq!(read("7 a:b%3A -3 2 z 5001").unwrap(), "7 a:b%3A -3 2 z 5001");
        for line in ["", "1 2 2 5", "0 2 1 5", "1 2 1 -5", "1 2 1", "a 2 1 5"] {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
