//! Reads or locks targets, and then reads their reactions. The rows are those of [`batch`](crate::batch).

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, chain};

use super::barrier;
use crate::batch::{Keys, Lock, distinct, tag};
use crate::buckets::SKEW_MS;
use crate::connection::Session;
use crate::engine::{Dialect, placeholders};
use crate::error::Result;
use crate::model::now_unix_ms;
use crate::names::{Target, TargetId};
use crate::row::{Row, Sql, Value};
use crate::shards::{Shards, Slot};
use crate::store::MAX_LIST;

/// With every kind, their rows are under what a tablet gives to one query.
const PAIRS_PER_QUERY: usize = 150;
/// Only a user who changes their reaction without a pause needs more.
const MAX_REREADS: usize = 20;

/// Counts are read before reactions, and so may lack one that has just been made. Its target is then read again,
/// until the same row has been seen on both sides of the counts.
pub(crate) async fn read(session: &mut Session, keys: &Keys<'_>) -> Result<Vec<Row>> {
    let (mut rows, mut seen) = (read_once(session, keys).await?, HashSet::default());
    for _ in 0..MAX_REREADS {
        let since_ms = now_unix_ms() - SKEW_MS;
        let new = rows.iter().filter(|row| {
            row.integer(0).is_ok_and(|it| it == tag::PAIR)
                && row.integer(7).is_ok_and(|unix_ms| unix_ms >= since_ms)
                && row.integer(6).is_ok_and(|id| seen.insert(id))
        });
        let doubted: HashSet<Target> = new.map(target).try_collect()?;
        if doubted.is_empty() {
            break;
        }
        rows.retain(|row| target(row).is_ok_and(|it| !doubted.contains(&it)));
        rows.extend(read_once(session, &keys.of(&doubted)).await?);
    }
    Ok(rows)
}

fn target(row: &Row) -> Result<Target> {
    Ok(Target::stored(TargetId(row.integer(2)?), &row.clone().text(1)))
}

async fn read_once(session: &mut Session, keys: &Keys<'_>) -> Result<Vec<Row>> {
    let posts = chain!(
        keys.posts.iter().copied(),
        keys.likes.iter().map(|it| it.1),
        keys.post_pairs.iter().map(|it| it.0)
    );
    let names = keys.names.iter().copied().chain(keys.named_pairs.iter().map(|it| it.0));
    let (posts, names) = (distinct(posts.collect()), distinct(names.collect()));
    let mut script = post_counts(session.dialect(), &posts, "");
    script.extend(named_counts(&names));
    // Last, so that a post that is being deleted is in one of the two tables.
    script.extend(posts.chunks(MAX_LIST).map(|ids| {
        Sql::plain(format!(
            "SELECT {},NULL,blogId,NULL,0,NULL FROM thumbup_deleted WHERE blogId IN ({})",
            tag::DELETED,
            ids.iter().join(",")
        ))
    }));
    let targets = run(session, script).await?;
    add_pairs(session, keys, targets).await
}

pub(crate) async fn lock(tx: &mut Session, lock: &Lock<'_>, is_first: bool) -> Result<Vec<Row>> {
    if is_first && barrier::may_recall(shards(tx), lock) {
        let (rows, stamp) = lock_targets(tx, lock).await?;
        if let Some(terms) = stamp.and_then(|stamp| barrier::recall(shards(tx), stamp, lock)) {
            return add_pairs(tx, &lock.keys, [terms, rows].concat()).await;
        }
        // Whoever has the set-up may be waiting for these locks.
        tx.defer_all(vec![Sql::plain("ROLLBACK"), Sql::plain(tx.dialect().begin)]);
    }
    let terms = barrier::read_terms(tx, lock).await?;
    let (mut rows, stamp) = lock_targets(tx, lock).await?;
    rows.extend(barrier::select(&terms, lock));
    if let Some(stamp) = stamp.filter(|_| is_first) {
        barrier::remember(shards(tx), stamp, lock, terms);
    }
    add_pairs(tx, &lock.keys, rows).await
}

fn shards(session: &Session) -> &Shards {
    session.shards().expect("a sharded database")
}

/// Also gives the barrier's stamp.
async fn lock_targets(tx: &mut Session, lock: &Lock<'_>) -> Result<(Vec<Row>, Option<i64>)> {
    let posts = lock.keys.posts.iter().map(|&id| (Slot::of_number(id), None, id));
    let named = lock.keys.names.iter().zip(&lock.numbers);
    let named = named.map(|(&name, &number)| (Slot::of_text(name), Some(name), number));
    let (mut script, mut held) = (Vec::new(), 0);
    for targets in shards(tx).split(posts.chain(named), |it| it.0) {
        let slots = distinct(targets.iter().map(|it| it.0).collect());
        held += slots.len();
        script.push(barrier::hold(&slots));
        let posts = targets.iter().filter(|it| it.1.is_none()).map(|it| it.2).collect_vec();
        script.extend(post_counts(tx.dialect(), &posts, " ORDER BY id FOR UPDATE"));
        let named = targets.iter().filter_map(|it| Some((it.1?, it.2))).collect_vec();
        script.extend(named.chunks(MAX_LIST).map(|some| {
            let rows = some.iter().map(|(_, number)| format!("(?,{number},'0')")).join(",");
            let text = format!(
                "INSERT INTO thumbup_target (name, id, counts) VALUES {rows} \
                 ON DUPLICATE KEY UPDATE counts = counts"
            );
            Sql::new(text, some.iter().map(|it| it.0.into()).collect())
        }));
    }
    script.extend(named_counts(&lock.keys.names));
    let mut rows = run(tx, script).await?;
    let stamp = barrier::take_stamp(&mut rows, held)?;
    Ok((rows, stamp))
}

fn post_counts(Dialect { count, .. }: &Dialect, posts: &[i64], end: &str) -> Vec<Sql> {
    let select =
        format!("SELECT {},NULL,id,NULL,0,{count} FROM blog FORCE INDEX (PRIMARY)", tag::COUNTS);
    let each = posts.chunks(MAX_LIST).map(|ids| ids.iter().join(","));
    each.map(|ids| Sql::plain(format!("{select} WHERE id IN ({ids}){end}"))).collect()
}

fn named_counts(names: &[&str]) -> impl Iterator<Item = Sql> {
    names.chunks(MAX_LIST).map(|names| {
        let text = format!(
            "SELECT {},name,id,NULL,0,counts FROM thumbup_target WHERE name IN ({})",
            tag::COUNTS,
            placeholders(names.len())
        );
        Sql::new(text, names.iter().map(|&it| it.into()).collect())
    })
}

/// Adds the reactions to those of the targets that have a row, each with its target's name and counts.
async fn add_pairs(session: &mut Session, keys: &Keys<'_>, mut rows: Vec<Row>) -> Result<Vec<Row>> {
    let (mut targets, mut numbers) = (HashMap::default(), HashMap::default());
    for row in rows.iter().filter(|row| row.integer(0).is_ok_and(|it| it == tag::COUNTS)) {
        numbers.insert(row.clone().text(1), row.integer(2)?);
        targets.insert(row.integer(2)?, row);
    }
    let likes = keys.likes.iter().map(|&(user, post)| (post, user.into()));
    let named =
        keys.named_pairs.iter().filter_map(|&(name, user)| Some((*numbers.get(name)?, user)));
    let others = keys.post_pairs.iter().copied().chain(named).map(|(id, user)| (id, user.into()));
    let seconds = (session.dialect().unix_seconds)("createTime");
    let tables: [(_, _, _, Vec<(i64, Value)>); 2] = [
        (
            "blogId",
            format!("0,NULL,id,1000 * {seconds}"),
            "thumb FORCE INDEX (idx_userId_blogId)",
            likes.collect(),
        ),
        (
            "target",
            "kind,NULL,id,createTime".into(),
            "thumbup_reaction FORCE INDEX (thumbup_pair)",
            others.collect(),
        ),
    ];
    let mut script = Vec::new();
    for (target, columns, table, mut pairs) in tables {
        pairs.retain(|(id, _)| targets.contains_key(id));
        // A vtgate sends the whole list to each shard that it concerns, so each list should concern few.
        pairs.sort_by_cached_key(|it| Slot::of_number(it.0));
        script.extend(pairs.chunks(PAIRS_PER_QUERY).map(|pairs| {
            let text = format!(
                "SELECT {},NULL,{target},userId,{columns} FROM {table} WHERE ({target}, userId) IN ({})",
                tag::PAIR,
                pairs.iter().map(|(id, _)| format!("({id},?)")).format(",")
            );
            Sql::new(text, pairs.iter().map(|it| it.1.clone()).collect())
        }));
    }
    let mut found = run(session, script).await?;
    for row in &mut found {
        let Row(target) = targets[&row.integer(2)?];
        (row.0[1], row.0[5]) = (target[1].clone(), target[5].clone());
    }
    rows.append(&mut found);
    Ok(rows)
}

async fn run(session: &mut Session, script: Vec<Sql>) -> Result<Vec<Row>> {
    if script.is_empty() { Ok(Vec::new()) } else { session.run_all(script).await }
}
