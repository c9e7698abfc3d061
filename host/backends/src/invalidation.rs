//! Takes out of Redis what a commit has outdated, or everything that is cached there.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use thumbup_redis::Redis;
use thumbup_store::Invalidation;

use crate::error::Result;
use crate::journal::Streams;
use crate::key_names::KeyNames;
use crate::l2::L2;

/// The keys that are no copy of anything in the database. All others can be deleted at any time.
const KEPT: [&str; 8] =
    ["meta", "journal", "pending", "host", "pulse", "quota", "hosts", "reports"];

pub async fn drop_from_redis(
    stale: &Invalidation,
    l2: Option<&L2>,
    journal: Option<&Streams>,
) -> Result<()> {
    let Some(l2) = l2 else { return Ok(()) };
    let dropped = l2.drop_targets(&stale.targets()).await;
    if let Some(journal) = journal {
        journal.outdate(&stale.edited).await?;
        journal.forget_all(&stale.users).await?;
    }
    dropped
}

/// Deletes L2 and the users' hashes.
pub async fn clear_cache(redis: &Redis, keys: &KeyNames) -> Result<()> {
    let is_kept = |key: &String| {
        let kind = key.split_once("}:").and_then(|(_, name)| name.split(':').next());
        kind.is_none_or(|kind| KEPT.contains(&kind))
    };
    let mut pages = scan(redis, keys, "*");
    while let Some(mut page) = pages.try_next().await? {
        page.retain(|key| !is_kept(key));
        if let Some(first) = page.first() {
            redis.query::<()>(first, redis::cmd("DEL").arg(&page).clone()).await?;
        }
    }
    Ok(())
}

/// Pages of the keys of every partition that match. On a cluster, each page is of one partition.
pub(crate) fn scan<'a>(
    redis: &'a Redis,
    keys: &KeyNames,
    pattern: &str,
) -> BoxStream<'a, Result<Vec<String>>> {
    let patterns = keys.scan_patterns(pattern, redis.is_cluster());
    stream::iter(patterns).flat_map(|pattern| redis.scan(pattern, None)).err_into().boxed()
}
