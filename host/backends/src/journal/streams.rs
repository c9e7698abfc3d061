//! The journal's scripts.

use std::sync::LazyLock;

use anyhow::ensure;
use futures_util::future::join_all;
use itertools::Itertools;
use redis::{FromRedisValue, ToRedisArgs};
use thumbup_redis::{Redis, Script};
use thumbup_store::{Change, Entry, Position, Target};
use tokio::sync::Notify;

use crate::error::{Error, Result};
use crate::key_names::KeyNames;

/// What every script of the journal begins with.
pub const PRELUDE: &str = include_str!("epoch.lua");
static FLUSH: LazyLock<Script> =
    LazyLock::new(|| Script::with_replid(&[PRELUDE, include_str!("flush.lua")]));

/// Each epoch records it. Hosts take no likes in an epoch with another.
const FORMAT_MARK: &str = "/3";
const TARGETS_PER_CALL: usize = 1_000;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Unflushed likes, over all partitions.
    pub max_backlog: u64,
    /// How long a user's likes stay in Redis.
    pub user_lifetime_ms: u64,
}

/// Gives `None` for a line that cannot be read, and no change for one that is void.
type LineParser = Box<dyn Fn(&str) -> Option<Option<Change>> + Send + Sync>;

pub struct Streams {
    pub redis: Redis,
    pub keys: KeyNames,
    /// The deployment and the format's mark, as the scripts take them.
    pub owner: String,
    parse_line: LineParser,
    pub limits: Limits,
    /// Tells this process's calls and leases from any other's.
    pub host: String,
    /// Tells an idle flusher that there may be work.
    pub wake_flusher: Notify,
}

/// Some entries of one partition, and its state.
pub struct Page {
    pub(super) intact: bool,
    /// Not intact only because the replication id has changed in a way that loses nothing.
    pub(super) renamed: bool,
    /// The newest entry of the whole partition.
    pub tail: Position,
    /// The `seq` up to which the tail's epoch has been trimmed.
    pub(super) flushed: i64,
    pub(super) entries: Vec<Entry>,
    pub(super) more: bool,
    /// Whether entries from before the page are still there.
    pub untrimmed: bool,
}

impl Page {
    pub(super) fn changes(&self) -> impl Iterator<Item = &Change> {
        self.entries.iter().flat_map(Entry::changes)
    }
}

impl Streams {
    pub fn new(redis: Redis, keys: KeyNames, deployment: i64, limits: Limits) -> Self {
        let (host, owner) =
            (format!("{:016x}", fastrand::u64(..)), format!("{deployment}{FORMAT_MARK}"));
        let parse_line = Box::new(|line: &str| Change::parse(line).map(Some));
        Self { redis, keys, owner, parse_line, limits, host, wake_flusher: Notify::new() }
    }

    /// For a migration: the journal of a format that had no mark.
    pub(crate) fn unmarked(self, parse_line: LineParser) -> Self {
        Self { owner: self.owner.replace(FORMAT_MARK, ""), parse_line, ..self }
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

    pub async fn check_intact(&self) -> Result<()> {
        let intact = |page: Result<Page>| if page?.intact { Ok(()) } else { Err(Error::Epoch) };
        self.read_all()
            .await
            .into_iter()
            .try_for_each(intact)
            .inspect_err(|_| self.wake_flusher.notify_one())
    }

    /// Notices a Redis that is out of memory, cannot save, or lacks the replicas that it wants.
    pub async fn check_writable(&self) -> Result<()> {
        let writes = (0..self.keys.partitions()).map(async |partition| {
            let key = self.keys.name(partition, "ready");
            let set = redis::cmd("SET").arg((&key, "", "PX", 1_000)).clone();
            self.redis.query::<()>(&key, set).await
        });
        join_all(writes).await.into_iter().try_for_each(|written| Ok(written?))
    }

    /// How many likes the present epochs hold that have not been trimmed.
    pub async fn backlog(&self) -> Result<i64> {
        self.read_all().await.into_iter().map_ok(|page| page.tail.seq - page.flushed).sum()
    }

    /// When the first like past a position was made.
    pub async fn oldest_after(&self, partition: usize, at: Position) -> Result<Option<i64>> {
        Ok(self.read(partition, 1, at).await?.changes().next().map(|it| it.unix_ms / 1_000))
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
    pub async fn read_all(&self) -> Vec<Result<Page>> {
        join_all((0..self.keys.partitions()).map(|p| self.read(p, 0, Position::default()))).await
    }

    pub async fn read(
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
                _ => decode(&payload, &self.parse_line),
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

    /// Has each user who asks about one of these targets loaded again, if their hash knows of it.
    pub(crate) async fn outdate(&self, targets: &[Target]) -> Result<()> {
        for targets in targets.chunks(TARGETS_PER_CALL) {
            let names = targets.iter().map(Target::to_string).collect_vec();
            let marks = (0..self.keys.partitions()).map(async |partition| {
                let set = [self.keys.name(partition, "edited")];
                self.flush_script::<()>(
                    partition,
                    &set,
                    ("outdate", self.limits.user_lifetime_ms, &names),
                )
                .await
            });
            join_all(marks).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    /// From now on, only a host that knows this version of the bans and locks can add a change.
    pub async fn restrict(&self, version: i64) -> Result<()> {
        let each = (0..self.keys.partitions())
            .map(|p| self.flush_script::<()>(p, &[], ("restrict", version)));
        join_all(each).await.into_iter().collect()
    }

    /// A sealed epoch takes no likes. Returns whether Redis still had all of the epoch before.
    pub(super) async fn begin(
        &self,
        partition: usize,
        (epoch, restrictions): (i64, i64),
        sealed: bool,
    ) -> Result<bool> {
        self.flush_script(
            partition,
            &[],
            (if sealed { "seal" } else { "begin" }, epoch, restrictions),
        )
        .await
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

    pub fn partition_keys(&self, partition: usize) -> Vec<String> {
        ["meta", "journal", "pending"].map(|name| self.keys.name(partition, name)).into()
    }
}

fn decode(
    payload: &[u8],
    parse_line: impl Fn(&str) -> Option<Option<Change>>,
) -> Option<Vec<Change>> {
    let lines: Option<Vec<_>> = str::from_utf8(payload).ok()?.split('\n').map(parse_line).collect();
    Some(lines?.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_decoded_whole_or_not_at_all() {
        let decode = |payload| decode(payload, |line| Change::parse(line).map(Some));
        assert_eq!(decode(b"9007199254740993 post:2 1 1 5\nann a:b 0 1 6").unwrap().len(), 2);
        for bad in [&b""[..], b"a a:b 0 1 6\n", b"a a:b 0 1 6\n1 2 2 5", b"\xff"] {
            assert_eq!(decode(bad), None);
        }
    }
}
