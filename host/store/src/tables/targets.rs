//! The rows that hold counts: in `blog` for posts, and in `thumbup_target` for the rest.
//!
//! Every writer locks a target before it touches the target's reactions. Posts are locked first, and
//! each table in the order of its key, so that two batches cannot deadlock.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::pending::{self, Pending};
use crate::batch::{Write, distinct};
use crate::connection::Session;
use crate::engine::{Dialect, placeholders};
use crate::error::Result;
use crate::kinds::Counts;
use crate::names::{Target, TargetId};
use crate::row::Row;
use crate::shards::Slot;
use crate::store::MAX_LIST;

pub type CountsByTarget = BTreeMap<Target, Counts>;

pub(crate) struct TargetRow {
    pub(crate) id: TargetId,
    /// As they are stored.
    pub(crate) counts: Counts,
    /// Whether this transaction has made it.
    pub(crate) is_new: bool,
}

type Rows = BTreeMap<Target, TargetRow>;

/// Those that have a row.
pub(crate) async fn lock(tx: &mut Session, targets: &[Target]) -> Result<Rows> {
    let parts = match tx.shards() {
        Some(shards) => shards.split(targets.iter().cloned(), Slot::of),
        None => vec![targets.into()],
    };
    let mut rows = Rows::new();
    for part in parts {
        rows.extend(select(tx, &part, tx.dialect().for_update).await?);
    }
    Ok(rows)
}

/// Without a lock.
pub(crate) async fn read(session: &mut Session, targets: &[Target]) -> Result<Rows> {
    select(session, targets, "").await
}

/// Locks the targets that are free, without waiting, and returns the others.
pub(crate) async fn locked_elsewhere(
    tx: &mut Session,
    targets: &[Target],
) -> Result<HashSet<Target>> {
    let skip_locked = tx.dialect().skip_locked;
    if skip_locked.is_empty() {
        return Ok(HashSet::new());
    }
    let (all, free) = (select(tx, targets, "").await?, select(tx, targets, skip_locked).await?);
    Ok(all.into_keys().filter(|target| !free.contains_key(target)).collect())
}

async fn select(session: &mut Session, targets: &[Target], lock: &str) -> Result<Rows> {
    let Dialect { count, by_primary_key: index, .. } = session.dialect();
    let mut rows = Vec::new();
    for ids in distinct(targets.iter().filter_map(Target::post).collect()).chunks(MAX_LIST) {
        let ids = ids.iter().join(",");
        let from = format!("blog{index} WHERE id IN ({ids}) ORDER BY id{lock}");
        rows.extend(session.rows(&format!("SELECT 0, '', id, 0, 0, {count} FROM {from}")).await?);
    }
    for names in distinct(targets.iter().filter_map(Target::name).collect()).chunks(MAX_LIST) {
        let list = placeholders(names.len());
        let sql = format!("{SELECT_NAMED}{index} WHERE name IN ({list}) ORDER BY name{lock}");
        rows.extend(session.run(&sql, names.iter().map(|&it| it.into()).collect()).await?.rows);
    }
    rows.iter_mut().map(parse).collect()
}

/// Gives rows for [`parse`].
pub(crate) const SELECT_NAMED: &str = "SELECT 0, name, id, 0, 0, counts FROM thumbup_target";

/// Reads the target in a row of a [batch](crate::batch::tag).
pub(crate) fn parse(row: &mut Row) -> Result<(Target, TargetRow)> {
    let (id, counts) = (TargetId(row.integer(2)?), Counts::parse(&row.text(5)));
    Ok((Target::stored(id, &row.text(1)), TargetRow { id, counts, is_new: false }))
}

/// Those of the numbers that a target has now.
pub(crate) async fn by_number(
    session: &mut Session,
    ids: Vec<TargetId>,
) -> Result<HashMap<TargetId, Target>> {
    select_by_number(session, ids, "").await
}

/// The same once any deletion that is under way has ended.
pub(crate) async fn exists(tx: &mut Session, id: TargetId) -> Result<bool> {
    Ok(!select_by_number(tx, vec![id], tx.dialect().for_update).await?.is_empty())
}

async fn select_by_number(
    session: &mut Session,
    ids: Vec<TargetId>,
    lock: &str,
) -> Result<HashMap<TargetId, Target>> {
    let (posts, others): (Vec<_>, Vec<_>) =
        ids.into_iter().unique().partition(|id| id.post().is_some());
    let mut found = HashMap::new();
    for (from, ids) in [("id, '' FROM blog", posts), ("id, name FROM thumbup_target", others)] {
        for ids in ids.chunks(MAX_LIST) {
            let sql = format!("SELECT {from} WHERE id IN ({}){lock}", ids.iter().join(","));
            for mut row in session.rows(&sql).await? {
                let id = TargetId(row.integer(0)?);
                found.insert(id, Target::stored(id, &row.text(1)));
            }
        }
    }
    Ok(found)
}

/// Moves a locked target from its old counts to its new ones.
pub(crate) fn set_counts<'a>(
    write: &mut Write<'a>,
    target: &'a Target,
    id: TargetId,
    (old, new): (&Counts, &Counts),
) {
    match target.name() {
        _ if old == new => {}
        Some(name) => write.counts.push((name, id.0, new.to_string())),
        None => write.post_steps.push((id.0, new.likes() - old.likes())),
    }
}

/// Locks the targets, sets their counts to their rows, and returns those.
pub(crate) async fn recount(tx: &mut Session, targets: &[Target]) -> Result<CountsByTarget> {
    let (rows, mut write) = (lock(tx, targets).await?, Write::default());
    let (mut all, mut changed) = (CountsByTarget::new(), Vec::new());
    for (target, TargetRow { id, counts, .. }) in &rows {
        let new = count_rows(tx, *id).await?;
        set_counts(&mut write, target, *id, (counts, &new));
        write.unused.extend(target.name().filter(|_| new.is_zero()).map(|name| (name, id.0)));
        changed.extend((new != *counts).then(|| Pending::new(target.clone(), *id)));
        all.insert(target.clone(), new);
    }
    pending::write_with(tx, write, changed).await?;
    tx.settle().await?;
    Ok(all)
}

/// What a target's counts should be.
async fn count_rows(tx: &mut Session, id: TargetId) -> Result<Counts> {
    let likes = format!("SELECT 0, COUNT(*) FROM thumb WHERE blogId = {id}");
    let others =
        format!("SELECT kind, COUNT(*) FROM thumbup_reaction WHERE target = {id} GROUP BY kind");
    let parts = [id.post().map(|_| likes), Some(others)];
    let mut counts = Counts::default();
    for row in tx.union(&parts.into_iter().flatten().collect_vec()).await? {
        if let Some(kind) = row.kind(0)? {
            counts.set(kind, counts.get(kind) + row.integer(1)?);
        }
    }
    Ok(counts)
}
