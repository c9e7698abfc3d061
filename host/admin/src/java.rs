//! The Java ThumbUP system's Redis: a hash `thumb:<user>` for each user, whose fields are the posts
//! that the user likes.
//!
//! Its `thumb:temp:*` slices are never read. They hold steps and not states, and nothing says
//! whether one has been applied, so replaying them could count a like twice.

use std::collections::{HashMap, HashSet};

use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use itertools::Itertools;
use thumbup_backends::clock::unix_ms;
use thumbup_backends::error::Result;
use thumbup_redis::Redis;
use thumbup_store::{Action, Change, Error, Kind, Like, Mode, PostId, Store, UserId};

use crate::report::{Findings, progress, say};

const USERS_AT_ONCE: usize = 100;
const LIKES_PER_COMMIT: usize = 2_000;

pub(crate) struct Comparison {
    pub(crate) users: usize,
    pub(crate) only_in_redis: Findings,
    /// Fields that are no like, or that name a post which does not exist.
    pub(crate) skipped: Findings,
}

/// Finds the likes that only Redis has, and if `write` is given, makes them rows.
pub(crate) async fn compare(
    redis: &Redis,
    store: &Store,
    write: Option<&Mode>,
    found: &mut Comparison,
) -> Result<()> {
    let (progress, mut seen) = (progress("users"), HashSet::new());
    let mut pages = std::pin::pin!(redis.scan_hashes("thumb:[0-9]*".into()));
    while let Some(keys) = pages.try_next().await? {
        let users = keys.iter().filter_map(|key| key.strip_prefix("thumb:")?.parse().ok());
        let users: Vec<UserId> = users.filter(|&user| seen.insert(user)).collect();
        for users in users.chunks(USERS_AT_ONCE) {
            let missing = missing_rows(redis, store, users, found).await?;
            if let Some(mode) = write {
                for pairs in missing.chunks(LIKES_PER_COMMIT) {
                    for ((user, post), error) in insert(store, mode, pairs).await? {
                        found.only_in_redis.count -= 1;
                        say(format_args!("skip: user {user} likes post {post}, but {error}"));
                    }
                }
            }
            progress.inc(users.len() as u64);
        }
    }
    found.users = progress.position() as usize;
    Ok(())
}

async fn missing_rows(
    redis: &Redis,
    store: &Store,
    users: &[UserId],
    found: &mut Comparison,
) -> Result<Vec<Like>> {
    let hashes = try_join_all(users.iter().map(|&user| fields(redis, user))).await?;
    let rows = store.likes_of(users).await?;
    let mut missing = Vec::new();
    for (&user, hash) in users.iter().zip(hashes) {
        for (field, value) in hash {
            match liked_post(&field, &value) {
                Some(post) if rows.contains(&(user, post)) => {}
                Some(post) => missing.push((user, post)),
                None => {
                    let [field, value] =
                        [&field, &value].map(|bytes| bytes[..bytes.len().min(60)].escape_ascii());
                    found.skipped.add(format_args!(
                        "skip: thumb:{user} has {field} = {value}, which is no like"
                    ));
                }
            }
        }
    }
    missing.sort_unstable();
    missing.dedup();
    let live = store.live_posts(missing.iter().map(|pair| pair.1)).await?;
    for (user, post) in missing.extract_if(.., |(_, post)| !live.contains(post)) {
        found
            .skipped
            .add(format_args!("skip: user {user} likes post {post}, which does not exist"));
    }
    for (user, post) in &missing {
        found.only_in_redis.add(format_args!("add: user {user} likes post {post}"));
    }
    Ok(missing)
}

/// Returns the likes that the database refuses.
async fn insert(store: &Store, mode: &Mode, pairs: &[Like]) -> Result<Vec<(Like, Error)>> {
    let unix_ms = unix_ms();
    let likes = pairs.iter().map(|&(user, post)| Change {
        user: user.into(),
        target: post.into(),
        kind: Kind::LIKE,
        action: Action::On,
        unix_ms,
    });
    let outcomes = store.apply(mode, &likes.collect_vec(), &[]).await?.outcomes;
    let refused =
        pairs.iter().zip(outcomes).filter_map(|(&pair, outcome)| Some((pair, outcome.err()?)));
    Ok(refused.collect())
}

/// Finds the rows that Redis lacks.
pub(crate) async fn only_in_database(
    redis: &Redis,
    store: &Store,
    found: &mut Findings,
) -> Result<()> {
    let (progress, mut after) = (progress("rows"), None);
    let mut liked = HashMap::<UserId, HashSet<PostId>>::new();
    loop {
        let rows = store.likes_after(after).await?;
        let Some(&last) = rows.last() else { return Ok(()) };
        // Only a user whose rows began on the page before is known already.
        liked.retain(|&user, _| user == rows[0].0);
        let users = rows.iter().map(|row| row.0).dedup().filter(|user| !liked.contains_key(user));
        for users in users.collect_vec().chunks(USERS_AT_ONCE) {
            let hashes = try_join_all(users.iter().map(|&user| fields(redis, user))).await?;
            for (&user, hash) in users.iter().zip(hashes) {
                liked.insert(
                    user,
                    hash.iter().filter_map(|(field, value)| liked_post(field, value)).collect(),
                );
            }
        }
        for (user, post) in rows.iter().filter(|(user, post)| !liked[user].contains(post)) {
            found.add(format_args!("keep: user {user} likes post {post} only in the database"));
        }
        progress.inc(rows.len() as u64);
        after = Some(last);
    }
}

/// In steps, so that a huge hash does not block Redis.
async fn fields(redis: &Redis, user: UserId) -> Result<HashMap<Vec<u8>, Vec<u8>>> {
    let (key, mut all, mut cursor) = (format!("thumb:{user}"), HashMap::new(), 0_u64);
    loop {
        let scan = redis::cmd("HSCAN").arg((&key, cursor, "COUNT", 1_000)).clone();
        let page: HashMap<_, _>;
        (cursor, page) = redis.query(&key, scan).await?;
        all.extend(page);
        if cursor == 0 {
            return Ok(all);
        }
    }
}

fn liked_post(field: &[u8], value: &[u8]) -> Option<PostId> {
    let value = plain(value)?;
    let liked = value.eq_ignore_ascii_case("true") || value.parse::<i64>().is_ok_and(|row| row > 0);
    plain(field)?.parse().ok().filter(|_| liked)
}

/// Spring's JSON serializers may quote a value, or write it as `["java.lang.Long",7]`.
fn plain(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?;
    let typed =
        text.strip_prefix("[\"java.lang.").and_then(|rest| rest.strip_suffix(']')?.split_once(','));
    Some(typed.map_or(text, |(_, value)| value).trim().trim_matches('"'))
}
