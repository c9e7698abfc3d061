//! Ties a Redis to one database.
//!
//! Twice a second each host raises a counter in the database, and then copies it to Redis. A restored
//! or copied database has the deployment's id, and two Redis servers can have one name, but the two
//! counts tell them apart:
//!
//! | The database's count | Redis's count | So |
//! |---|---|---|
//! | Rises | Follows | They belong together |
//! | Rises | Does not follow | The hosts use another Redis |
//! | Is behind | Rises | The database is a copy, and the original's hosts use this Redis |
//! | Is behind | Stands still, and came from this address | The database was restored |
//! | Is behind | Stands still, and came from another | Only the operator knows which of the two |
//! | Stands still | Stands still, and came from another address and database | The same |

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use itertools::Itertools;
use thumbup_redis::Redis;
use thumbup_store::{Mode, Setup, Store};
use tokio::sync::OnceCell;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Result;
use crate::invalidation::clear_cache;
use crate::key_names::KeyNames;
use crate::settings::BackEnds;
use crate::tasks;
use crate::throttled_warning::ThrottledWarning;

const PERIOD: Duration = Duration::from_millis(500);
/// Longer than a running host goes without a sign.
pub const WATCH: Duration = Duration::from_millis(1_500);
pub(crate) const LOOK_PERIOD: Duration = Duration::from_millis(100);
const LIFETIME_MS: u64 = 30 * 86_400_000;

pub const OTHER_REDIS: &str = "running hosts use another Redis of the same name";
pub const COPY: &str = "hosts on another copy of this database use this Redis; run `thumbup \
     switch --fork` on the one that is not the original, with another Redis or --redis-prefix";
const COPY_OR_RESTORED: &str = "this Redis has served this database at another \
     address; if this is a copy, run `thumbup switch --fork` with another Redis or --redis-prefix, \
     and if it replaces the original, run `thumbup switch --restored`";

/// What Redis has.
#[derive(Default)]
struct Echo {
    beats: i64,
    /// A hash of the address at which the last host to beat reached the database. 0 if none has.
    address: u64,
    /// A hash of what that database said of itself.
    identity: u64,
}

pub struct Pulse {
    store: Store,
    mode: Mode,
    redis: Redis,
    keys: KeyNames,
    key: String,
    address: u64,
    identity: OnceCell<u64>,
}

impl Pulse {
    pub fn new(settings: &BackEnds, store: &Store, setup: &Setup, redis: &Redis) -> Self {
        let keys = KeyNames::new(&settings.redis_prefix, setup.partitions);
        Self {
            store: store.clone(),
            mode: setup.mode.clone(),
            redis: redis.clone(),
            key: keys.name(0, format_args!("pulse:{}", setup.deployment)),
            keys,
            address: xxh3_64(settings.database_address().as_bytes()),
            identity: OnceCell::new(),
        }
    }

    /// Redis's count, which is 0 unless hosts of this deployment have used it.
    pub async fn heard(&self) -> Result<i64> {
        Ok(self.echo().await?.beats)
    }

    /// Refuses a Redis that is not this database's, and clears up after a restore.
    pub async fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.claim(false).await?, OTHER_REDIS);
        Ok(())
    }

    /// The same, but only returns whether running hosts use another Redis. `is_restored` is the
    /// operator's word that the database is no copy.
    pub async fn claim(&self, is_restored: bool) -> anyhow::Result<bool> {
        let (start, (first_echo, first_beats)) = (Instant::now(), self.look().await?);
        let is_own = [0, self.address].contains(&first_echo.address);
        if first_echo.beats == first_beats && is_own {
            return Ok(false);
        }
        let (echo, beats) = loop {
            tokio::time::sleep(LOOK_PERIOD).await;
            let (echo, beats) = self.look().await?;
            if (first_beats + 1..=beats).contains(&echo.beats) {
                return Ok(false);
            }
            if start.elapsed() >= WATCH {
                break (echo, beats);
            }
        };
        // One beat may have been on its way.
        let has_hosts_elsewhere = beats > first_beats + 1;
        if echo.beats > beats && !has_hosts_elsewhere {
            match echo.beats > first_echo.beats {
                true => bail!(COPY),
                false => ensure!(is_restored || echo.address == self.address, COPY_OR_RESTORED),
            }
            self.recover(beats).await?;
        } else if !has_hosts_elsewhere && self.is_foreign(&echo).await? {
            ensure!(is_restored, COPY_OR_RESTORED);
            self.send(beats).await?;
        }
        Ok(has_hosts_elsewhere)
    }

    /// For a database of an earlier format, whose hosts left no sign of which it is. The first copy to be
    /// migrated gets the Redis, unless the operator says that a later one replaces it.
    pub async fn reserve(&self, is_restored: bool) -> anyhow::Result<()> {
        let (echo, beats) = self.look().await?;
        ensure!(is_restored || !self.is_foreign(&echo).await?, COPY_OR_RESTORED);
        Ok(self.send(beats.max(echo.beats)).await?)
    }

    async fn is_foreign(&self, echo: &Echo) -> Result<bool> {
        Ok(![0, self.address].contains(&echo.address) && echo.identity != self.identity().await?)
    }

    async fn identity(&self) -> Result<u64> {
        let hash = |text: Option<String>| text.map_or(self.address, |it| xxh3_64(it.as_bytes()));
        Ok(*self.identity.get_or_try_init(async || self.store.identity().await.map(hash)).await?)
    }

    /// Beats until the host stops, and once more then, so that every earlier backup is behind.
    pub async fn start(self) -> anyhow::Result<()> {
        let before = self.store.count_heartbeats().await?;
        self.check().await?;
        // Of two hosts that start together on two servers, the second to count looks again. The row may
        // be locked by a frozen host, which is no reason not to start.
        let first = self.store.heartbeat(&self.mode, 0).await.unwrap_or(before);
        if first > before + 1 && self.heard().await? <= before {
            self.check().await?;
        }
        let mut is_heard = self.send(first).await.is_ok();
        tasks::job("pulse", async move {
            static FAILING: ThrottledWarning = ThrottledWarning::new("cannot write the heartbeat");
            let mut is_last = false;
            while !is_last {
                is_last = tokio::time::timeout(PERIOD, tasks::stopping()).await.is_ok();
                match self.beat(&mut is_heard).await {
                    Ok(()) => {}
                    Err(error) if error.downcast_ref() == Some(&COPY) => {
                        tracing::error!("{error}");
                        return tasks::fail("pulse");
                    }
                    Err(error) => FAILING.report(&error),
                }
            }
        });
        Ok(())
    }

    /// While Redis takes no writes the count stands still, or that would look like another Redis.
    async fn beat(&self, is_heard: &mut bool) -> anyhow::Result<()> {
        let echo = self.heard().await?;
        let beats =
            self.store.heartbeat(&self.mode, if *is_heard { echo } else { i64::MAX }).await?;
        if beats < echo {
            // This host has served the database, so it was restored or has failed over.
            return self.claim(true).await.map(drop);
        }
        let sent = self.send(beats).await;
        *is_heard = sent.is_ok();
        Ok(sent?)
    }

    /// Redis's count goes back last, so that this is repeated if it is cut short.
    async fn recover(&self, beats: i64) -> Result<()> {
        tracing::warn!(
            "the database has gone back in time, as after a restore; ending all logins, and \
             clearing what Redis has cached"
        );
        self.store.remove_all_logins().await?;
        // The journal's cursors have gone back too, to entries that Redis has trimmed.
        self.store.outdate_epochs().await?;
        clear_cache(&self.redis, &self.keys).await?;
        self.send(beats).await
    }

    /// Redis first, so that its count is never the higher unless the database has gone back.
    async fn look(&self) -> Result<(Echo, i64)> {
        Ok((self.echo().await?, self.store.count_heartbeats().await?))
    }

    async fn echo(&self) -> Result<Echo> {
        let text: Option<String> =
            self.redis.query(&self.key, redis::cmd("GET").arg(&self.key).clone()).await?;
        let parse = |text: String| {
            let (beats, address, identity) =
                text.split(' ').filter_map(|it| it.parse().ok()).collect_tuple()?;
            Some(Echo { beats: beats as i64, address, identity })
        };
        Ok(text.and_then(parse).unwrap_or_default())
    }

    async fn send(&self, beats: i64) -> Result<()> {
        let echo = format!("{beats} {} {}", self.address, self.identity().await?);
        let set = redis::cmd("SET").arg((&self.key, echo, "PX", LIFETIME_MS)).clone();
        Ok(self.redis.query(&self.key, set).await?)
    }
}
