//! The cache in Redis, which the whole fleet shares.
//!
//! A miss hands one reader a lease, and only that lease can fill the slot. Any write to the slot
//! destroys the lease, so a slow load cannot put back what a write has replaced.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use futures_util::future::join_all;
use itertools::Itertools;
use redis::{FromRedisValue, ToRedisArgs};
use thumbup_core::CachePolicy;

use crate::clock::now_ms;
use crate::db::setup::Setup;
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::model::Presence;
use crate::redis::{Keys, Redis, Script};
use crate::trouble::Trouble;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("l2.lua")]));
static FAILING: Trouble = Trouble::new("the cache in Redis is being bypassed");

const BODY_MS: u64 = 300_000;
/// The journal makes sure that a change of count reaches Redis. Without it, counts are brief.
const JOURNALED_COUNT_MS: u64 = 60_000;
/// For anything that no lease or invalidation keeps right.
const BRIEF_MS: u64 = 1_000;
const LEASE_MS: u64 = 2_000;
/// A partition that fails is left alone for this long, so that readers do not each wait for it.
const BYPASS_MS: u64 = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    Body(PostId),
    Count(PostId),
}

impl Slot {
    fn post(self) -> PostId {
        let (Self::Body(post) | Self::Count(post)) = self;
        post
    }
}

#[derive(PartialEq)]
pub(crate) enum Lookup {
    Hit(Presence<String>),
    /// This reader should load the value and fill the slot.
    Leased,
    /// Another reader is loading it.
    Loading,
    Unavailable,
}

pub(crate) struct L2 {
    redis: Redis,
    keys: Keys,
    deployment: String,
    count_ms: u64,
    bypass_until_ms: Vec<AtomicU64>,
}

impl L2 {
    pub(crate) fn new(redis: Redis, keys: Keys, setup: &Setup) -> Arc<Self> {
        Arc::new(Self {
            redis,
            // What was cached before a switch has missed the edits made since.
            deployment: format!(
                "{:08x}",
                (setup.deployment as u32).wrapping_add(setup.mode.switches as u32)
            ),
            count_ms: if setup.mode.journal { JOURNALED_COUNT_MS } else { BRIEF_MS },
            bypass_until_ms: (0..keys.partitions()).map(|_| AtomicU64::new(0)).collect(),
            keys,
        })
    }

    /// Reads all the slots in one round trip.
    pub(crate) async fn read(&self, slots: &[Slot], lease: u64) -> Vec<Lookup> {
        self.look_up("read", slots, (lease, LEASE_MS)).await
    }

    /// Takes no lease, and finds only values that are not about to expire.
    pub(crate) async fn peek(&self, slots: &[Slot]) -> Vec<Lookup> {
        self.look_up("peek", slots, (BRIEF_MS, 0)).await
    }

    async fn look_up(&self, operation: &str, slots: &[Slot], args: (u64, u64)) -> Vec<Lookup> {
        let groups = (0..slots.len()).into_group_map_by(|&index| self.partition(slots[index]));
        let replies = join_all(groups.into_iter().map(|(partition, indices)| async move {
            let keys = indices.iter().map(|&index| self.key(slots[index])).collect_vec();
            let replies = self.call::<Vec<String>>(partition, operation, &keys, args);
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

    /// Stores what was loaded, in the slots where the lease still stands.
    pub(crate) async fn fill(&self, values: Vec<(Slot, Presence<String>)>, lease: u64) {
        let groups = values.into_iter().into_group_map_by(|(slot, _)| self.partition(*slot));
        join_all(groups.into_iter().map(|(partition, values)| async move {
            let (mut keys, mut args) = (Vec::new(), Vec::new());
            for (slot, value) in values {
                let (text, lifetime_ms) = match (value, slot) {
                    (Presence::Live(body), Slot::Body(_)) => (body, BODY_MS),
                    (Presence::Live(count), Slot::Count(_)) => (count, self.count_ms),
                    (Presence::Absent, _) => ("absent".into(), BRIEF_MS),
                    (Presence::Deleted, _) => ("deleted".into(), BODY_MS),
                };
                keys.push(self.key(slot));
                args.push((text, CachePolicy::default().jitter(lifetime_ms, fastrand::u32(..))));
            }
            let _ = self.call::<()>(partition, "fill", &keys, (lease, args)).await;
        }))
        .await;
    }

    /// Stores counts that have just been committed. They are brief, because two hosts' overwrites
    /// can arrive in the wrong order.
    pub(crate) async fn overwrite_counts(&self, counts: &[(PostId, i64)]) -> Result<()> {
        const MAX_KEYS: usize = 1_000;
        let slots = counts.iter().map(|&(post, count)| (Slot::Count(post), count));
        let groups = slots.into_group_map_by(|(slot, _)| self.partition(*slot));
        let calls = groups.iter().map(|(&partition, counts)| async move {
            for counts in counts.chunks(MAX_KEYS) {
                let (keys, counts): (Vec<_>, Vec<_>) =
                    counts.iter().map(|&(slot, count)| (self.key(slot), count)).unzip();
                self.call::<()>(partition, "overwrite", &keys, (BRIEF_MS, counts)).await?;
            }
            Ok(())
        });
        join_all(calls).await.into_iter().collect()
    }

    /// Drops a post's text and count, and the leases on them.
    pub(crate) async fn drop_post(&self, post: PostId) -> Result<()> {
        let slots = [Slot::Body(post), Slot::Count(post)];
        self.call(self.partition(slots[0]), "drop", &slots.map(|slot| self.key(slot)), 0).await
    }

    async fn call<T: FromRedisValue>(
        &self,
        partition: usize,
        operation: &str,
        keys: &[String],
        args: impl ToRedisArgs,
    ) -> Result<T> {
        let bypass_until_ms = &self.bypass_until_ms[partition];
        let until_ms = bypass_until_ms.load(Relaxed);
        if until_ms != 0 {
            // One caller tries again, while the others go on bypassing.
            let (now, next) = (now_ms(), now_ms() + BYPASS_MS);
            if now < until_ms
                || bypass_until_ms.compare_exchange(until_ms, next, Relaxed, Relaxed).is_err()
            {
                return Err(Error::redis("it failed a moment ago"));
            }
        }
        let reply = self.redis.eval(&SCRIPT, keys, (operation, &self.deployment, args)).await;
        match &reply {
            Ok(_) if until_ms != 0 => bypass_until_ms.store(0, Relaxed),
            Ok(_) => {}
            Err(error) => {
                FAILING.report(error);
                bypass_until_ms.store(now_ms() + BYPASS_MS, Relaxed);
            }
        }
        reply
    }

    fn partition(&self, slot: Slot) -> usize {
        self.keys.partition(slot.post().get())
    }

    fn key(&self, slot: Slot) -> String {
        match slot {
            Slot::Body(post) => self.keys.of("post", post.get()),
            Slot::Count(post) => self.keys.of("count", post.get()),
        }
    }
}
