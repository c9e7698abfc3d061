//! Empties L2 when Redis goes back in time, where scripts cannot read the replication id.
//!
//! Each partition has a random *generation*, which its values carry in place of that id. Only the
//! hosts' heartbeats keep it, and it ends in either of two ways:
//!
//! - It expires. Redis stores the time of an expiry, so a snapshot or a replica that is more than
//!   [`LIFETIME_MS`] behind has no generation, whether or not any host is there to notice.
//! - A write is missing. Each drop and each heartbeat leaves a *receipt*, a key of its own, and the
//!   host's next heartbeat looks for it. That catches a quicker failover, also behind a proxy that
//!   keeps the connections open.
//!
//! A host that has not used the cache for [`IDLE_MS`] stops its heartbeats, since some providers bill
//! each command. If all hosts do, the cache empties.
//!
//! What escapes both ends is a loss of less than one [`PERIOD`] of writes, with Redis back within the
//! lifetime, if the host whose drop was lost dies before its next heartbeat.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use thumbup_redis::{Redis, Script};

use crate::clock::now_ms;
use crate::error::Result;
use crate::key_names::KeyNames;
use crate::throttled_warning::ThrottledWarning;

static HEARTBEAT: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[include_str!("heartbeat.lua")]));

const PERIOD: Duration = Duration::from_millis(500);
const LIFETIME_MS: u64 = 2_000;
pub(super) const RECEIPT_MS: u64 = 10_000;
const IDLE_MS: u64 = 30_000;
const MAX_RECEIPTS: usize = 1_000;

pub(super) struct Generations {
    redis: Redis,
    keys: KeyNames,
    /// For each partition, the receipts that Redis must have.
    expected: Vec<Mutex<Vec<String>>>,
    used_ms: AtomicU64,
}

impl Generations {
    /// Begins a generation where there is none, so that the cache works at once.
    pub(super) async fn open(redis: Redis, keys: KeyNames) -> Self {
        let expected = (0..keys.partitions()).map(|_| Mutex::default()).collect();
        let generations = Self { redis, keys, expected, used_ms: now_ms().into() };
        join_all((0..generations.keys.partitions()).map(|p| generations.beat(p))).await;
        generations
    }

    pub(super) fn note_use(&self) {
        self.used_ms.store(now_ms(), Relaxed);
    }

    pub(super) fn key(&self, partition: usize) -> String {
        self.keys.name(partition, "generation")
    }

    pub(super) fn new_receipt(&self, partition: usize) -> String {
        self.keys.name(partition, format_args!("receipt:{:016x}", fastrand::u64(..)))
    }

    /// Notes a receipt that Redis has acknowledged.
    pub(super) fn expect(&self, partition: usize, receipt: String) {
        let mut expected = self.expected[partition].lock();
        if expected.len() >= MAX_RECEIPTS {
            // Too many to look for. One that was never written ends the generation instead.
            *expected = vec![self.new_receipt(partition)];
        }
        expected.push(receipt);
    }

    /// Beats for ever. Each partition has its own pace, so a dead shard delays no other.
    pub(super) async fn keep(&self) {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot keep the cache in Redis alive");
        let partitions = (0..self.keys.partitions()).map(|partition| async move {
            let is_idle = || now_ms().saturating_sub(self.used_ms.load(Relaxed)) > IDLE_MS;
            loop {
                match self.beat(partition).await {
                    Ok(()) => self.rest(partition, is_idle).await,
                    Err(error) => FAILING.report(&error),
                }
                tokio::time::sleep(PERIOD).await;
            }
        });
        join_all(partitions).await;
    }

    /// Follows a heartbeat that found every receipt. A replica that lacks one of this host's drops is
    /// now too far behind to have a generation, so the last receipt can be left to expire.
    async fn rest(&self, partition: usize, is_idle: impl Fn() -> bool) {
        // Under the lock, so that the receipt of a drop that begins just now is kept.
        self.expected[partition].lock().retain(|_| !is_idle());
        while is_idle() {
            tokio::time::sleep(PERIOD / 5).await;
        }
    }

    async fn beat(&self, partition: usize) -> Result<()> {
        let expected = std::mem::take(&mut *self.expected[partition].lock());
        let receipt = self.new_receipt(partition);
        let keys = [&[self.key(partition), receipt.clone()], &expected[..]].concat();
        // As long as the part of a replication id that a value carries, and never equal to one.
        let unused = format!("g{:011x}", fastrand::u64(..1 << 44));
        let beaten = self.redis.eval(&HEARTBEAT, &keys, (unused, LIFETIME_MS, RECEIPT_MS)).await;
        // Whatever loses an earlier write loses this one too, so its receipt stands for them all.
        let left = if beaten.is_ok() { vec![receipt] } else { expected };
        left.into_iter().for_each(|receipt| self.expect(partition, receipt));
        Ok(beaten?)
    }
}
