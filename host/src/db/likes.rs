//! The rows of `thumb`, and the one function that changes them.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::{Dialect, MAX_LIST, Session};
use crate::error::{Error, Result};
use crate::ids::{PostId, UserId};
use crate::model::Like;

pub(crate) type Pair = (UserId, PostId);

pub(crate) struct Applied {
    /// For each like, whether it changed anything; `None` if its post does not exist.
    pub(crate) changed: Vec<Option<bool>>,
    /// The count of every post that was locked.
    pub(crate) counts: BTreeMap<PostId, i64>,
}

/// Applies final states in order, and moves each count by the rows really added or removed.
///
/// Every writer locks a post before it touches the post's likes, so what is read here stays true
/// until the commit. Should another program get in between, the transaction is a conflict.
/// The posts in `also` are locked and counted too.
pub(crate) async fn apply(tx: &mut Session, likes: &[Like], also: &[PostId]) -> Result<Applied> {
    let posts = likes.iter().map(|like| like.post).chain(also.iter().copied());
    let mut counts = lock_posts(tx, posts.collect()).await?;
    let is_live = |like: &&Like| counts.contains_key(&like.post);
    let pairs = likes.iter().filter(is_live).map(|like| (like.user, like.post));
    let rows = find(tx, &pairs.sorted_unstable().dedup().collect_vec()).await?;

    // For each pair, the index of the last like that changed it.
    let mut last = HashMap::<Pair, usize>::with_capacity(likes.len());
    let mut changed = Vec::with_capacity(likes.len());
    for (index, like) in likes.iter().enumerate() {
        let pair = (like.user, like.post);
        let before = last.get(&pair).map_or(rows.contains_key(&pair), |&i| likes[i].liked);
        let changes = is_live(&like).then_some(before != like.liked);
        if changes == Some(true) {
            last.insert(pair, index);
        }
        changed.push(changes);
    }

    let (mut inserts, mut deletes, mut deltas) = (Vec::new(), Vec::new(), BTreeMap::new());
    for like in last.into_values().sorted_unstable().map(|index| &likes[index]) {
        match (like.liked, rows.get(&(like.user, like.post))) {
            (true, None) => inserts.push(like),
            (false, Some(&row)) => deletes.push(row),
            _ => continue,
        }
        *deltas.entry(like.post).or_insert(0) += if like.liked { 1 } else { -1 };
    }
    insert(tx, &inserts).await?;
    delete(tx, &deletes).await?;
    adjust(tx, &deltas).await?;
    for (post, delta) in deltas {
        counts.entry(post).and_modify(|count| *count += delta);
    }
    Ok(Applied { changed, counts })
}

/// Locks in the order of the ids, so that two batches cannot deadlock. Returns the counts.
pub(super) async fn lock_posts(
    tx: &mut Session,
    posts: Vec<PostId>,
) -> Result<BTreeMap<PostId, i64>> {
    let mut counts = BTreeMap::new();
    let (index, lock) =
        (tx.dialect().pick(" FORCE INDEX (PRIMARY)", ""), tx.dialect().for_update());
    for ids in posts.into_iter().sorted_unstable().dedup().collect_vec().chunks(MAX_LIST) {
        let ids = ids.iter().join(",");
        let sql =
            format!("SELECT id, thumbCount FROM blog{index} WHERE id IN ({ids}) ORDER BY id{lock}");
        for row in tx.rows(&sql).await? {
            counts.insert(row.post(0)?, row.integer(1)?);
        }
    }
    Ok(counts)
}

/// Locks the posts that are free, without waiting, and returns the others.
pub(crate) async fn locked_elsewhere(
    tx: &mut Session,
    posts: Vec<PostId>,
) -> Result<HashSet<PostId>> {
    let mut held = HashSet::new();
    if tx.dialect() == Dialect::Mysql {
        for ids in posts.into_iter().sorted_unstable().dedup().collect_vec().chunks(MAX_LIST) {
            let sql = format!("SELECT id FROM blog WHERE id IN ({})", ids.iter().join(","));
            for row in tx.rows(&sql).await? {
                held.insert(row.post(0)?);
            }
            for row in tx.rows(&format!("{sql} FOR UPDATE SKIP LOCKED")).await? {
                held.remove(&row.post(0)?);
            }
        }
    }
    Ok(held)
}

/// The row id of each pair that has a row.
pub(crate) async fn find(session: &mut Session, pairs: &[Pair]) -> Result<HashMap<Pair, i64>> {
    let mut found = HashMap::new();
    for pairs in pairs.chunks(MAX_LIST) {
        let list = || pairs.iter().map(|(user, post)| format!("({user},{post})")).join(",");
        // Neither may use the index by post, which would read every like of a viral one.
        let from = match session.dialect() {
            Dialect::Sqlite => format!(
                "(VALUES {}) CROSS JOIN thumb ON userId = column1 AND blogId = column2",
                list()
            ),
            Dialect::Mysql => {
                format!(
                    "thumb IGNORE INDEX (thumbup_likers) WHERE (userId, blogId) IN ({})",
                    list()
                )
            }
        };
        for row in session.rows(&format!("SELECT userId, blogId, id FROM {from}")).await? {
            found.insert((row.user(0)?, row.post(1)?), row.integer(2)?);
        }
    }
    Ok(found)
}

async fn insert(tx: &mut Session, likes: &[&Like]) -> Result<()> {
    let dialect = tx.dialect();
    for likes in likes.chunks(4 * MAX_LIST) {
        let row = |like: &&Like| {
            format!("({},{},{})", like.user, like.post, dialect.datetime(like.unix_seconds))
        };
        let rows = likes.iter().map(row).join(",");
        tx.execute(&format!("INSERT INTO thumb (userId, blogId, createTime) VALUES {rows}"))
            .await?;
    }
    Ok(())
}

async fn delete(tx: &mut Session, rows: &[i64]) -> Result<()> {
    for rows in rows.chunks(MAX_LIST) {
        let sql = format!("DELETE FROM thumb WHERE id IN ({})", rows.iter().join(","));
        if tx.execute(&sql).await? != rows.len() as u64 {
            return Err(Error::Conflict("another program deleted a like".into()));
        }
    }
    Ok(())
}

/// One statement for each distinct change, of which even a large batch has few.
pub(super) async fn adjust(tx: &mut Session, deltas: &BTreeMap<PostId, i64>) -> Result<()> {
    let moved =
        deltas.iter().filter(|(_, delta)| **delta != 0).map(|(post, delta)| (*delta, *post));
    let (least, max) = (tx.dialect().pick("LEAST", "MIN"), i32::MAX);
    for (delta, posts) in moved.into_group_map() {
        for posts in posts.chunks(MAX_LIST) {
            // A count stops at the column's limit, rather than fail every batch from then on.
            // Naming updateTime keeps MySQL from setting it.
            tx.execute(&format!(
                "UPDATE blog SET thumbCount = {least}(thumbCount + ({delta}), {max}), \
                 updateTime = updateTime WHERE id IN ({})",
                posts.iter().join(",")
            ))
            .await?;
        }
    }
    Ok(())
}

/// Every like of each user who has at most `max`. The others are left out, and cost one
/// page each however many likes they have.
pub(crate) async fn whole(
    session: &mut Session,
    users: Vec<UserId>,
    max: usize,
) -> Result<HashMap<UserId, Vec<PostId>>> {
    let page_rows = 8 * max;
    let users = users.into_iter().sorted_unstable().dedup().collect_vec();
    let mut whole = HashMap::with_capacity(users.len());
    let mut rest = &users[..];
    while !rest.is_empty() {
        let mut asked = &rest[..rest.len().min(MAX_LIST)];
        let sql = format!(
            "SELECT userId, blogId FROM thumb WHERE userId IN ({}) AND blogId > 0 \
             ORDER BY userId, blogId LIMIT {page_rows}",
            asked.iter().join(",")
        );
        let rows = session.rows(&sql).await?;
        let mut page = HashMap::<UserId, Vec<PostId>>::new();
        for row in &rows {
            page.entry(row.user(0)?).or_default().push(row.post(1)?);
        }
        if let Some(row) = rows.get(page_rows - 1) {
            // The page ends inside this user, who is asked again unless already too large.
            let cut = row.user(0)?;
            let too_large = page[&cut].len() > max;
            asked = &asked[..asked.partition_point(|&user| user < cut) + usize::from(too_large)];
        }
        let likes = asked.iter().map(|user| (*user, page.remove(user).unwrap_or_default()));
        whole.extend(likes.filter(|(_, posts)| posts.len() <= max));
        rest = &rest[asked.len()..];
    }
    Ok(whole)
}
