//! Moves a deployment from an earlier format to the present one, one way.
//!
//! It tries the rights and Redis, fences off earlier hosts, drains their journal, and moves their logins
//! to the database. Each step can be run again, and by several processes at once.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use itertools::Itertools;
use thumbup_redis::Redis;
use thumbup_store::{Change, Earlier, FORMAT, Mode, Stage, Store, User, UserId, login_owner};

use crate::invalidation;
use crate::journal::{Flusher, Streams};
use crate::key_names::KeyNames;
use crate::pulse::{COPY, LOOK_PERIOD, OTHER_REDIS, Pulse, WATCH};
use crate::settings::{Ack, BackEnds};

pub const WAITING: &str = "this host waits for the database to be migrated; stop every host \
                                  of the earlier release, or run `thumbup upgrade`";

pub struct Migration {
    store: Store,
    settings: BackEnds,
    redis: Option<Redis>,
}

impl Migration {
    /// `None` if there is nothing to migrate. The settings must be those that the database records,
    /// except that a journal is kept only if they ask for it.
    pub async fn of(
        store: &Store,
        settings: &BackEnds,
        redis: Option<Redis>,
    ) -> anyhow::Result<Option<Self>> {
        let Stage::Earlier(Earlier { setup, .. }) = store.stage().await? else { return Ok(None) };
        let mode = settings.mode()?;
        setup.expect_settings(Mode { journal: mode.journal || setup.mode.journal, ..mode })?;
        Ok(Some(Self { redis, ..Self::without_redis(store, settings) }))
    }

    /// Redis's journal and logins are left behind.
    pub fn without_redis(store: &Store, settings: &BackEnds) -> Self {
        Self { store: store.clone(), settings: settings.clone(), redis: None }
    }

    /// As [`Self::run`], once no earlier host can be seen or another process has fenced them off.
    pub async fn run_when_alone(&self) -> anyhow::Result<()> {
        if self.sees_hosts().await? {
            tracing::warn!("{WAITING}");
            while self.sees_hosts().await? {}
        }
        self.take_steps().await
    }

    pub async fn run(&self) -> anyhow::Result<()> {
        if self.redis.is_some() {
            self.sees_hosts().await?;
        }
        self.take_steps().await
    }

    /// Watches for earlier hosts that have not been fenced off. Those must show in both back ends or in
    /// neither, or else the two do not belong together.
    async fn sees_hosts(&self) -> anyhow::Result<bool> {
        // A host that starts or stops during a watch may show in only one, so a mismatch must repeat.
        let mut may_differ = true;
        loop {
            let Some(earlier) = self.unfenced().await? else { return Ok(false) };
            let (start, signs) = (Instant::now(), self.signs_in_redis(&earlier).await?);
            let (beats, mut is_present) = (self.store.count_heartbeats().await?, false);
            while start.elapsed() < WATCH {
                is_present |= self.store.has_hosts().await?;
                tokio::time::sleep(LOOK_PERIOD).await;
                if self.unfenced().await?.is_none() {
                    return Ok(false);
                }
            }
            let is_in_redis = self.signs_in_redis(&earlier).await? != signs;
            // Only hosts with a journal beat, and those of format 1 give no other sign.
            let is_beating = self.store.count_heartbeats().await? != beats;
            let is_copy = is_in_redis && !is_present && !is_beating && earlier.shows_hosts();
            let is_elsewhere = is_beating && !is_in_redis && self.redis.is_some();
            if !is_copy && !is_elsewhere {
                return Ok(is_present || is_beating || is_in_redis);
            }
            ensure!(std::mem::take(&mut may_differ), if is_copy { COPY } else { OTHER_REDIS });
        }
    }

    /// Changes every second while a host uses this Redis. Each reports its hot keys, and the original
    /// of a copy may have been migrated already, so that its hosts beat.
    async fn signs_in_redis(
        &self,
        earlier: &Earlier,
    ) -> anyhow::Result<Option<(Vec<(String, f64)>, i64)>> {
        let (Some(redis), setup) = (&self.redis, &earlier.setup) else { return Ok(None) };
        let fleet = (setup.deployment as u32).wrapping_add(setup.mode.switches as u32);
        let key = self.keys(earlier).name(0, format_args!("hosts:{fleet:08x}"));
        let last_report = redis::cmd("ZRANGE").arg((&key, -1, -1, "WITHSCORES")).clone();
        let beats = Pulse::new(&self.settings, &self.store, setup, redis).heard().await?;
        Ok(Some((redis.query(&key, last_report).await?, beats)))
    }

    async fn unfenced(&self) -> anyhow::Result<Option<Earlier>> {
        Ok(self.next_step().await?.filter(|it| !it.is_fenced()))
    }

    async fn take_steps(&self) -> anyhow::Result<()> {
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
        if let Some(streams) = self.streams(earlier, HashSet::new()) {
            streams.check_owner().await?;
            streams.check_writable().await?;
        }
        if let Some(redis) = &self.redis {
            Pulse::new(&self.settings, &self.store, &earlier.setup, redis).reserve(false).await?;
        }
        self.store.prepare_migration().await?;
        self.store.fence(earlier).await?;
        tracing::info!("hosts of the earlier release refuse writes from now on");
        Ok(())
    }

    async fn finish(&self, fenced: &Earlier) -> anyhow::Result<()> {
        self.store.migrate().await?;
        if let Some(streams) = self.streams(fenced, self.store.retired_numbers().await?) {
            let mut flusher =
                Flusher::without_cache(streams.clone(), self.store.clone(), fenced.marked_mode());
            tracing::info!("draining the journal, which has {} likes", streams.backlog().await?);
            flusher.seal().await?;
            flusher.drain().await?;
        }
        if let Some(redis) = &self.redis {
            self.move_logins(redis, fenced).await?;
            invalidation::clear_cache(redis, &self.keys(fenced)).await?;
        }
        let keeps_journal = fenced.setup.mode.journal && self.settings.ack == Ack::Journal;
        self.store.finish_migration(fenced, keeps_journal).await?;
        if fenced.setup.mode.journal && !keeps_journal {
            tracing::info!("the ack mode is now database, since --ack journal was not given");
        }
        tracing::info!("the database has format {FORMAT}");
        Ok(())
    }

    /// Each user had a sorted set `logins:<user>` of hashes, by their time of expiry.
    async fn move_logins(&self, redis: &Redis, fenced: &Earlier) -> anyhow::Result<()> {
        let mut pages = invalidation::scan(redis, &self.keys(fenced), "logins:*");
        while let Some(keys) = pages.try_next().await? {
            let sets = keys.iter().unique().filter_map(|key| {
                let owner = login_owner(&User::unescape(key.rsplit(':').next()?)?);
                Some(async move {
                    let all = redis::cmd("ZRANGE").arg((key, 0, -1, "WITHSCORES")).clone();
                    let all: Vec<(String, i64)> = redis.query(key, all).await?;
                    anyhow::Ok(all.into_iter().map(|(hash, at)| (hash, owner, at)).collect_vec())
                })
            });
            let logins = try_join_all(sets.collect_vec()).await?.concat();
            self.store.add_earlier_logins(fenced, &logins).await?;
        }
        Ok(())
    }

    fn keys(&self, earlier: &Earlier) -> KeyNames {
        KeyNames::new(&self.settings.redis_prefix, earlier.setup.partitions)
    }

    fn streams(&self, earlier: &Earlier, retired: HashSet<i64>) -> Option<Arc<Streams>> {
        let redis = self.redis.clone().filter(|_| earlier.setup.mode.journal)?;
        let (keys, limits) = (self.keys(earlier), self.settings.limits());
        let parse_line = Box::new(move |line: &str| parse_earlier_line(line, &retired));
        Some(
            Streams::new(redis, keys, earlier.setup.deployment, limits).unmarked(parse_line).into(),
        )
    }
}

/// A numbered user's like of a post was `<user> <post> <1|0> <seconds>`. Any other line had its target's
/// number after the target, and is void if that has been retired.
fn parse_earlier_line(line: &str, retired: &HashSet<i64>) -> Option<Option<Change>> {
    match line.split(' ').collect_vec()[..] {
        [user, post, action @ ("0" | "1"), seconds] => {
            let (user, seconds) = (user.parse::<UserId>().ok()?, seconds.parse::<u32>().ok()?);
            Change::parse(&format!("{user} post:{post} {action} 1 {seconds}000")).map(Some)
        }
        [user, target, number, action, kind, time] => {
            let change = Change::parse(&[user, target, action, kind, time].join(" "))?;
            Some((!retired.contains(&number.parse().ok()?)).then_some(change))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_line_is_read_whole_or_not_at_all() {
        let read = |line| parse_earlier_line(line, &[-4].into()).map(|it| it.iter().join(""));
        assert_eq!(read("9007199254740993 2 1 5").unwrap(), "9007199254740993 post:2 1 1 5000");
        assert_eq!(read("7 a:b%3A -3 2 z 5001").unwrap(), "7 a:b%3A 2 z 5001");
        assert_eq!(read("7 a:b%3A -4 2 z 5001").unwrap(), "");
        for line in ["", "1 2 2 5", "0 2 1 5", "1 2 1 -5", "1 2 1", "a 2 1 5"] {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
