//! The cache in Redis, which the whole fleet shares.
//!
//! A miss hands one reader a lease, and only that lease can fill the slot. Any write to the slot
//! destroys the lease, so a slow load cannot put back what a write has replaced.

mod announcements;
mod generation;

use std::sync::{Arc, LazyLock};

use anyhow::bail;
use futures_util::future::join_all;
use itertools::Itertools;
use redis::{FromRedisValue, ToRedisArgs};
use thumbup_core::CachePolicy;
use thumbup_redis::{Redis, Script};
use thumbup_store::{Counts, FORMAT, Presence, Setup, Target};

pub use self::announcements::{Announcement, Channel, Receiver};
use self::generation::{Generations, RECEIPT_MS};
use crate::breaker::Breaker;
use crate::error::{Error, Result};
use crate::key_names::KeyNames;
use crate::throttled_warning::ThrottledWarning;

static BY_REPLID: LazyLock<Script> = LazyLock::new(|| {
    let head = "local slots, history = KEYS, string.sub(replid, 1, 12)\n";
    Script::with_replid(&[head, include_str!("l2.lua")])
});
static BY_GENERATION: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[include_str!("generation.lua"), include_str!("l2.lua")]));
static FAILING: ThrottledWarning = ThrottledWarning::new("the cache in Redis is being bypassed");

const BODY_MS: u64 = 300_000;
/// The journal makes sure that a change of count reaches Redis. Without it, counts are brief.
const JOURNALED_COUNT_MS: u64 = 60_000;
/// For anything that no lease or invalidation keeps right.
const BRIEF_MS: u64 = 1_000;
const LEASE_MS: u64 = 5_000;
/// For so long an edit that is under way keeps a target out. Its pending invalidation takes over.
const HOLD_MS: u64 = 2_000;
const MAX_KEYS: usize = 1_000;

#[derive(Clone, PartialEq, Eq)]
pub enum Slot {
    /// A post's text.
    Body(Target),
    Count(Target),
    /// The newest reactions.
    Recent(Target),
}

impl Slot {
    fn target(&self) -> &Target {
        let (Self::Body(target) | Self::Count(target) | Self::Recent(target)) = self;
        target
    }
}

#[derive(PartialEq)]
pub enum Lookup {
    Hit(Presence<String>),
    /// This reader should load the value and fill the slot.
    Leased,
    /// Another reader is loading it.
    Loading,
    Unavailable,
}

impl Lookup {
    pub fn counts(&self) -> Option<Presence<Counts>> {
        match self {
            Self::Hit(Presence::Live(text)) => Some(Presence::Live(Counts::parse(text))),
            Self::Hit(Presence::Absent) => Some(Presence::Absent),
            Self::Hit(Presence::Deleted) => Some(Presence::Deleted),
            _ => None,
        }
    }
}

pub struct L2 {
    pub redis: Redis,
    pub keys: KeyNames,
    pub channel: Channel,
    /// Tells this database's values from another's.
    pub deployment: String,
    /// The same, and also from those of another format.
    mark: String,
    count_ms: u64,
    /// One for each group of slots.
    breakers: Vec<Breaker>,
    /// Only where scripts cannot read the replication id.
    generations: Option<Generations>,
}

impl L2 {
    /// A holder of a lease that takes longer may be dead, so the next reader gets one too.
    pub const TAKE_OVER_MS: u64 = 500;

    /// Refuses a Redis that forbids what the cache needs.
    pub async fn open(redis: Redis, keys: KeyNames, setup: &Setup) -> anyhow::Result<Arc<Self>> {
        let probe = keys.name(0, "probe");
        check_rights(&redis, &probe).await?;
        let generations = match redis.shows_replid(&probe).await? {
            true => None,
            false => Some(Generations::open(redis.clone(), keys.clone()).await),
        };
        // What was cached before a switch has missed the edits made since.
        let deployment = (setup.deployment as u32).wrapping_add(setup.mode.switches as u32);
        let deployment = format!("{deployment:08x}");
        let channel = Channel::new(redis.clone(), &keys, &deployment);
        channel.check_rights(&probe).await?;
        Ok(Arc::new(Self {
            channel,
            redis,
            mark: format!("v{FORMAT}{deployment}"),
            deployment,
            count_ms: if setup.mode.journal { JOURNALED_COUNT_MS } else { BRIEF_MS },
            breakers: (0..keys.partitions()).map(|_| Breaker::new(1)).collect(),
            keys,
            generations,
        }))
    }

    /// A host must run this for as long as it uses the cache. It ends at once if it is not needed.
    pub async fn keep_alive(self: Arc<Self>) {
        if let Some(generations) = &self.generations {
            tracing::info!("this Redis hides its replication id from scripts; using heartbeats");
            generations.keep().await;
        }
    }

    /// Reads all the slots in one round trip.
    pub async fn read(&self, slots: &[Slot], lease: u64) -> Vec<Lookup> {
        self.look_up("read", slots, &(format!("{lease:016x}"), LEASE_MS, Self::TAKE_OVER_MS)).await
    }

    /// Takes no lease.
    pub async fn peek(&self, slots: &[Slot]) -> Vec<Lookup> {
        self.look_up("peek", slots, &0).await
    }

    /// Takes no lease, and finds only values that are not about to expire.
    pub async fn peek_lasting(&self, slots: &[Slot]) -> Vec<Lookup> {
        self.look_up("peek", slots, &BRIEF_MS).await
    }

    async fn look_up(
        &self,
        operation: &str,
        slots: &[Slot],
        args: &(impl ToRedisArgs + Sync),
    ) -> Vec<Lookup> {
        let groups = (0..slots.len()).into_group_map_by(|&index| self.group(slots[index].target()));
        let replies = join_all(groups.into_iter().map(|(group, indices)| async move {
            let keys = indices.iter().map(|&index| self.key(&slots[index])).collect_vec();
            let replies = self.call::<Vec<String>>(group, operation, &keys, args);
            indices.into_iter().zip(replies.await.unwrap_or_default())
        }));
        let mut lookups = slots.iter().map(|_| Lookup::Unavailable).collect_vec();
        for (index, reply) in replies.await.into_iter().flatten() {
            lookups[index] = match reply.strip_prefix('=') {
                Some("absent") => Lookup::Hit(Presence::Absent),
                Some("deleted") => Lookup::Hit(Presence::Deleted),
                Some(value) => Lookup::Hit(Presence::Live(value.into())),
                None if reply == "?" => Lookup::Leased,
                None if reply.is_empty() => Lookup::Loading,
                None => Lookup::Unavailable,
            };
        }
        lookups
    }

    /// Stores what was loaded, in the slots where the lease still stands. `None` gives a slot up.
    pub async fn fill(&self, values: Vec<(Slot, Option<Presence<String>>)>, lease: u64) {
        let groups = values.into_iter().into_group_map_by(|(slot, _)| self.group(slot.target()));
        join_all(groups.into_iter().map(|(group, values)| async move {
            let (mut keys, mut args) = (Vec::new(), Vec::new());
            for (slot, value) in values {
                let (text, lifetime_ms) = match (value, &slot) {
                    (Some(Presence::Live(body)), Slot::Body(_)) => (body, BODY_MS),
                    (Some(Presence::Live(text)), _) => (text, self.count_ms),
                    (Some(Presence::Absent), _) => ("absent".into(), BRIEF_MS),
                    (Some(Presence::Deleted), _) => ("deleted".into(), BODY_MS),
                    (None, _) => (String::new(), 0),
                };
                keys.push(self.key(&slot));
                args.push((text, CachePolicy::default().jitter(lifetime_ms, fastrand::u32(..))));
            }
            let _ = self.call::<()>(group, "fill", &keys, (format!("{lease:016x}"), args)).await;
        }))
        .await;
    }

    /// Stores counts that have just been committed, and drops the newest reactions. The counts are
    /// brief, because two hosts' overwrites can arrive in the wrong order.
    pub async fn overwrite_counts(&self, counts: &[(Target, Counts)]) -> Result<()> {
        let groups = counts.iter().into_group_map_by(|(target, _)| self.group(target));
        let calls = groups.iter().map(|(&group, all)| async move {
            for all in all.chunks(MAX_KEYS) {
                let news = self.channel.address(&Announcement::counts(all.iter().copied()));
                let keys = [Slot::Count, Slot::Recent].into_iter().cartesian_product(all);
                let keys =
                    keys.map(|(slot, (target, _))| self.key(&slot(target.clone()))).collect_vec();
                let counts = all.iter().map(|(_, counts)| counts.to_string()).collect_vec();
                self.call::<()>(group, "overwrite", &keys, (news, BRIEF_MS, counts)).await?;
            }
            Ok(())
        });
        join_all(calls).await.into_iter().collect()
    }

    /// Drops all that is cached of the targets, and the leases on it, and tells the other hosts.
    pub async fn drop_targets(&self, targets: &[Target]) -> Result<()> {
        let groups = targets.iter().cloned().into_group_map_by(|target| self.group(target));
        let calls = groups.iter().map(|(&group, targets)| async move {
            for targets in targets.chunks(MAX_KEYS) {
                let keys = targets.iter().flat_map(|target| self.keys_of(target)).collect_vec();
                let news = self.channel.address(&Announcement::Edited(targets.into()));
                self.call::<()>(group, "drop", &keys, news).await?;
            }
            Ok(())
        });
        join_all(calls).await.into_iter().collect()
    }

    /// Drops a target that is about to change, and lets nobody fill it until it is dropped again.
    pub async fn hold(&self, target: &Target) -> Result<()> {
        self.call(self.group(target), "hold", &self.keys_of(target), HOLD_MS).await
    }

    /// How far some host has read the database's log of changes.
    pub async fn log_position(&self) -> Result<Option<String>> {
        let key = self.keys.name(0, "binlog");
        Ok(self.redis.query(&key, redis::cmd("GET").arg(&key).clone()).await?)
    }

    /// Kept until every value that was cached before it has expired.
    pub async fn save_log_position(&self, position: &str) -> Result<()> {
        let key = self.keys.name(0, "binlog");
        let set = redis::cmd("SET").arg((&key, position, "PX", 2 * BODY_MS)).clone();
        Ok(self.redis.query(&key, set).await?)
    }

    async fn call<T: FromRedisValue>(
        &self,
        group: usize,
        operation: &str,
        keys: &[String],
        args: impl ToRedisArgs,
    ) -> Result<T> {
        if !self.breakers[group].allows() {
            return Err(Error::redis("it failed a moment ago"));
        }
        let args = (operation, &self.mark, args);
        let reply = match &self.generations {
            None => self.redis.eval(&BY_REPLID, keys, args).await,
            Some(generations) => {
                generations.note_use();
                let receipt = (operation == "drop").then(|| generations.new_receipt(group));
                let keys = [keys, &[generations.key(group)], receipt.as_slice()].concat();
                let args = (args, receipt.is_some().then_some(RECEIPT_MS));
                let reply = self.redis.eval(&BY_GENERATION, &keys, args).await;
                if let (Ok(_), Some(receipt)) = (&reply, receipt) {
                    generations.expect(group, receipt);
                }
                reply
            }
        };
        self.breakers[group].record(reply.is_ok());
        Ok(reply.inspect_err(|error| FAILING.report(error))?)
    }

    /// The slots of one group can go into one call.
    fn group(&self, target: &Target) -> usize {
        let by_partition = self.redis.is_cluster() || self.generations.is_some();
        if by_partition { self.keys.partition_of_target(target) } else { 0 }
    }

    fn keys_of(&self, target: &Target) -> [String; 3] {
        [Slot::Body, Slot::Count, Slot::Recent].map(|slot| self.key(&slot(target.clone())))
    }

    fn key(&self, slot: &Slot) -> String {
        let kind = match slot {
            Slot::Body(_) => "post",
            Slot::Count(_) => "count",
            Slot::Recent(_) => "recent",
        };
        self.keys.of_target(kind, slot.target())
    }
}

/// Tries each command of the cache's scripts, in a form that changes nothing.
async fn check_rights(redis: &Redis, key: &str) -> anyhow::Result<()> {
    let commands: [&[&str]; 5] =
        [&["GET", key], &["MGET", key], &["PTTL", key], &["SET", key, "", "XX"], &["DEL", key]];
    for command in commands {
        if let Some(refusal) = redis.refusal(key, command).await? {
            bail!("Redis forbids {} in scripts, and the cache needs it: {refusal}", command[0]);
        }
    }
    Ok(())
}
