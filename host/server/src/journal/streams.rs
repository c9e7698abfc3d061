//! The journal's scripts.

use std::sync::LazyLock;

use anyhow::ensure;
use futures_util::future::join_all;
use itertools::Itertools;
use redis::{FromRedisValue, ToRedisArgs};
use thumbup_core::CachePolicy;
use thumbup_redis::{Redis, Script};
use thumbup_store::{Change, Entry, Position, TargetId};
use tokio::sync::Notify;

use super::requests::{Reply, Request};
use crate::clock::unix_seconds;
use crate::error::{Error, Result};
use crate::key_names::KeyNames;

static LIKE: LazyLock<Script> =
    LazyLock::new(|| Script::with_replid(&[include_str!("epoch.lua"), include_str!("like.lua")]));
static FLUSH: LazyLock<Script> =
    LazyLock::new(|| Script::with_replid(&[include_str!("epoch.lua"), include_str!("flush.lua")]));

const RETIRED_SECONDS: i64 = 900;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Unflushed likes, over all partitions.
    pub(crate) max_backlog: u64,
    /// How long a user's likes stay in Redis.
    pub(crate) user_lifetime_ms: u64,
}

/// How a journal is written.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    /// Each epoch records it. Hosts take no likes in an epoch with another.
    pub(crate) mark: &'static str,
    pub(crate) parse_line: fn(&str) -> Option<Change>,
}

impl Format {
    pub(crate) const CURRENT: Self = Self { mark: "/3", parse_line: Change::parse };

    fn decode(self, payload: &[u8]) -> Option<Vec<Change>> {
        str::from_utf8(payload).ok()?.split('\n').map(self.parse_line).collect()
    }
}

pub(crate) struct Streams {
    pub(super) redis: Redis,
    pub(super) keys: KeyNames,
    /// The deployment and the format's mark, as the scripts take them.
    owner: String,
    format: Format,
    limits: Limits,
    /// Tells this process's calls and leases from any other's.
    host: String,
    /// Tells an idle flusher that there may be work.
    pub(super) wake_flusher: Notify,
}

/// Some entries of one partition, and its state.
pub(super) struct Page {
    pub(super) intact: bool,
    /// Not intact only because the replication id has changed in a way that loses nothing.
    pub(super) renamed: bool,
    /// The newest entry of the whole partition.
    pub(super) tail: Position,
    /// The `seq` up to which the tail's epoch has been trimmed.
    pub(super) flushed: i64,
    pub(super) entries: Vec<Entry>,
    pub(super) more: bool,
    /// Whether entries from before the page are still there.
    pub(super) untrimmed: bool,
}

impl Page {
    pub(super) fn changes(&self) -> impl Iterator<Item = &Change> {
        self.entries.iter().flat_map(Entry::changes)
    }
}

impl Streams {
    pub(crate) fn new(
        redis: Redis,
        keys: KeyNames,
        deployment: i64,
        format: Format,
        limits: Limits,
    ) -> Self {
        let host = format!("{:016x}", fastrand::u64(..));
        let owner = format!("{deployment}{}", format.mark);
        Self { redis, keys, owner, format, limits, host, wake_flusher: Notify::new() }
    }

    /// Refuses a Redis that could throw the journal away.
    pub(crate) async fn check_eviction_policy(
        redis: &Redis,
        keys: &KeyNames,
    ) -> anyhow::Result<()> {
        for partition in 0..keys.partitions() {
            let info = redis::cmd("INFO").arg("memory").clone();
            let info: String = redis.query(&keys.name(partition, "meta"), info).await?;
            let policy = info.lines().find_map(|line| line.strip_prefix("maxmemory_policy:"));
            let policy = policy.unwrap_or_default();
            ensure!(
                !policy.starts_with("allkeys"),
                "its maxmemory-policy is {policy}, which can evict the journal; \
                 use volatile-lru or noeviction, or --ack database"
            );
        }
        Ok(())
    }

    /// Refuses keys that another database's hosts have written.
    pub(crate) async fn check_owner(&self) -> Result<()> {
        self.read_all().await.into_iter().try_for_each(|page| page.map(drop))
    }

    pub(crate) async fn check_intact(&self) -> Result<()> {
        let intact = |page: Result<Page>| if page?.intact { Ok(()) } else { Err(Error::Epoch) };
        self.read_all()
            .await
            .into_iter()
            .try_for_each(intact)
            .inspect_err(|_| self.wake_flusher.notify_one())
    }

    /// Notices a Redis that is out of memory, cannot save, or lacks the replicas that it wants.
    pub(crate) async fn check_writable(&self) -> Result<()> {
        let writes = (0..self.keys.partitions()).map(async |partition| {
            let key = self.keys.name(partition, "ready");
            let set = redis::cmd("SET").arg((&key, "", "PX", 1_000)).clone();
            self.redis.query::<()>(&key, set).await
        });
        join_all(writes).await.into_iter().try_for_each(|written| Ok(written?))
    }

    /// How many likes the present epochs hold that have not been trimmed.
    pub(crate) async fn backlog(&self) -> Result<i64> {
        self.read_all().await.into_iter().map_ok(|page| page.tail.seq - page.flushed).sum()
    }

    /// When the first like past a position was made.
    pub(crate) async fn oldest_after(&self, partition: usize, at: Position) -> Result<Option<i64>> {
        Ok(self.read(partition, 1, at).await?.changes().next().map(|it| it.unix_ms / 1_000))
    }

    /// `call` must grow with each call for the partition.
    pub(super) async fn serve(
        &self,
        partition: usize,
        call: u64,
        requests: &[Request],
    ) -> Result<Vec<Reply>> {
        let mut keys = self.partition_keys(partition);
        keys.push(self.keys.name(partition, format_args!("host:{}", self.host)));
        keys.push(self.keys.name(partition, "retired"));
        keys.extend(requests.iter().map(|request| request.holder.key(&self.keys)));
        let writes = requests.iter().any(|request| request.change.is_some());
        let settings = (
            &self.owner,
            call,
            &self.host,
            unix_seconds(),
            CachePolicy::default().jitter(self.limits.user_lifetime_ms, fastrand::u32(..)),
            self.limits.max_backlog.div_ceil(self.keys.partitions() as u64),
            writes,
        );
        let replies = self.redis.eval::<Vec<String>>(&LIKE, &keys, (settings, requests)).await;
        if writes {
            self.wake_flusher.notify_one();
        }
        let replies: Option<Vec<_>> = replies?.iter().map(|reply| Reply::parse(reply)).collect();
        let replies = replies.filter(|replies| replies.len() == requests.len());
        replies.ok_or_else(|| Error::redis("the like script gave an unknown reply"))
    }

    /// Whether any partition has an entry. `None` if one command cannot tell, as on a cluster, or
    /// under an ACL that lacks `XREAD`.
    pub(super) async fn has_entries(&self) -> Option<bool> {
        if self.redis.is_cluster() {
            return None;
        }
        let journals =
            (0..self.keys.partitions()).map(|p| self.keys.name(p, "journal")).collect_vec();
        let mut first = redis::cmd("XREAD");
        first.arg(("COUNT", 1, "STREAMS", &journals, vec![0; journals.len()]));
        let entries: redis::Value = self.redis.query(&journals[0], first).await.ok()?;
        Some(entries != redis::Value::Nil)
    }

    /// The state of every partition, without entries.
    pub(super) async fn read_all(&self) -> Vec<Result<Page>> {
        join_all((0..self.keys.partitions()).map(|p| self.read(p, 0, Position::default()))).await
    }

    pub(super) async fn read(
        &self,
        partition: usize,
        about_likes: usize,
        after: Position,
    ) -> Result<Page> {
        type Raw = (String, Vec<u8>, Vec<u8>);
        let (state, epoch, seq, flushed, raw, more, untrimmed): (u8, _, _, _, Vec<Raw>, _, _) =
            self.flush_script(partition, &[], ("read", about_likes, after.to_string())).await?;
        let entries = raw.into_iter().map(|(id, field, payload)| {
            let position = Position::parse(&id).ok_or_else(|| Error::redis("a bad journal id"))?;
            let changes = match &field[..] {
                b"epoch" => Some(Vec::new()),
                _ => self.format.decode(&payload),
            };
            Ok(Entry {
                position,
                changes: changes.ok_or_else(|| payload.escape_ascii().to_string()),
            })
        });
        let entries = entries.collect::<Result<_>>()?;
        let (intact, renamed) = (state == 1, state == 2);
        Ok(Page {
            intact,
            renamed,
            tail: Position { epoch, seq },
            flushed,
            entries,
            more,
            untrimmed,
        })
    }

    pub(super) async fn trim(&self, partition: usize, applied: Position) -> Result<()> {
        self.flush_script(partition, &[], ("trim", applied.epoch, applied.seq)).await
    }

    /// Has every partition refuse this number from a cache, for longer than any cache holds it.
    pub(super) async fn retire(&self, id: TargetId) -> Result<()> {
        let now = unix_seconds();
        let marks = (0..self.keys.partitions()).map(async |partition| {
            let (set, args) = (
                [self.keys.name(partition, "retired")],
                ("retire", id.0, now, now - RETIRED_SECONDS),
            );
            self.flush_script::<()>(partition, &set, args).await
        });
        join_all(marks).await.into_iter().collect()
    }

    /// A sealed epoch takes no likes. Returns whether Redis still had all of the epoch before.
    pub(super) async fn begin(&self, partition: usize, epoch: i64, sealed: bool) -> Result<bool> {
        self.flush_script(partition, &[], (if sealed { "seal" } else { "begin" }, epoch)).await
    }

    pub(super) async fn flush_script<T: FromRedisValue>(
        &self,
        partition: usize,
        more_keys: &[String],
        args: impl ToRedisArgs,
    ) -> Result<T> {
        let keys = [&self.partition_keys(partition), more_keys].concat();
        Ok(self.redis.eval(&FLUSH, &keys, (&self.owner, args)).await?)
    }

    fn partition_keys(&self, partition: usize) -> Vec<String> {
        ["meta", "journal", "pending"].map(|name| self.keys.name(partition, name)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_decoded_whole_or_not_at_all() {
        let decode = |payload| Format::CURRENT.decode(payload);
        assert_eq!(decode(b"9007199254740993 post:2 2 1 1 5\nann a:b -4 0 1 6").unwrap().len(), 2);
        for bad in [&b""[..], b"a a:b -4 0 1 6\n", b"a a:b -4 0 1 6\n1 2 2 5", b"\xff"] {
            assert_eq!(decode(bad), None);
        }
    }
}
