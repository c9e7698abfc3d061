//! The rows that hold counts: in `blog` for posts, and in `thumbup_target` for the rest.
//!
//! Every writer locks a target before it touches the target's reactions. Posts are locked first, and
//! each table in the order of its key, so that two batches cannot deadlock.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::counters::{self, Counter};
use crate::connection::Session;
use crate::engine::{Dialect, placeholders};
use crate::error::Result;
use crate::kinds::Counts;
use crate::model::now_unix_ms;
use crate::names::{Target, TargetId};
use crate::row::Row;
use crate::store::MAX_LIST;

/// A number is at least the time in these units, so none is given twice after a restore.
const NUMBERS_PER_MS: i64 = 64;
/// A `CASE` takes time in the square of its length.
const MAX_CASES: usize = 200;

pub type CountsByTarget = BTreeMap<Target, Counts>;

/// The counts of those that have a row, as they are stored.
pub(crate) async fn lock<'a>(
    tx: &mut Session,
    targets: impl IntoIterator<Item = &'a Target>,
) -> Result<CountsByTarget> {
    select(tx, &distinct(targets), tx.dialect().for_update).await
}

/// Without a lock.
pub(crate) async fn read<'a>(
    session: &mut Session,
    targets: impl IntoIterator<Item = &'a Target>,
) -> Result<CountsByTarget> {
    select(session, &distinct(targets), "").await
}

/// Locks the targets that are free, without waiting, and returns the others.
pub(crate) async fn locked_elsewhere<'a>(
    tx: &mut Session,
    targets: impl IntoIterator<Item = &'a Target>,
) -> Result<HashSet<Target>> {
    let (targets, skip_locked) = (distinct(targets), tx.dialect().skip_locked);
    if skip_locked.is_empty() {
        return Ok(HashSet::new());
    }
    let (all, free) = (select(tx, &targets, "").await?, select(tx, &targets, skip_locked).await?);
    Ok(all.into_keys().filter(|target| !free.contains_key(target)).collect())
}

fn distinct<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Vec<&'a Target> {
    targets.into_iter().dedup().sorted_unstable().dedup().collect()
}

async fn select(session: &mut Session, targets: &[&Target], lock: &str) -> Result<CountsByTarget> {
    let mut found = CountsByTarget::new();
    let Dialect { count, by_primary_key: index, .. } = session.dialect();
    for ids in targets.iter().filter_map(|target| target.post()).collect_vec().chunks(MAX_LIST) {
        let ids = ids.iter().join(",");
        let sql =
            format!("SELECT id, {count} FROM blog{index} WHERE id IN ({ids}) ORDER BY id{lock}");
        for row in session.rows(&sql).await? {
            found.insert(row.post(0)?.into(), Counts::of_post(row.post(0)?, row.integer(1)?));
        }
    }
    let names = targets.iter().filter_map(|target| target.name());
    for names in names.collect_vec().chunks(MAX_LIST) {
        let sql = format!(
            "SELECT name, id, counts FROM thumbup_target{index} WHERE name IN ({}) \
             ORDER BY name{lock}",
            placeholders(names.len())
        );
        for mut row in session.run(&sql, names.iter().map(|&it| it.into()).collect()).await?.rows {
            let (target, counts) = named(&mut row)?;
            found.insert(target, counts);
        }
    }
    Ok(found)
}

/// Reads a row that starts with `name, id, counts`.
pub(crate) fn named(row: &mut Row) -> Result<(Target, Counts)> {
    let id = TargetId(row.integer(1)?);
    Ok((Target::Named(row.text(0).into()), Counts::from_list(id, &row.text(2))))
}

/// Locks targets other than posts, and gives a row to each that has none.
///
/// The counter stays locked until the commit. So numbers appear in order, and a host that asks for
/// those past the last it has seen misses none.
pub(crate) async fn create<'a>(
    tx: &mut Session,
    targets: impl IntoIterator<Item = &'a Target>,
) -> Result<CountsByTarget> {
    let targets = distinct(targets);
    if targets.is_empty() {
        return Ok(CountsByTarget::new());
    }
    let mut used = counters::lock(tx, Counter::Targets).await?.max(now_unix_ms() * NUMBERS_PER_MS);

    let mut found = select(tx, &targets, tx.dialect().for_update).await?;
    let new = targets.into_iter().filter(|target| !found.contains_key(target)).collect_vec();
    for new in new.chunks(MAX_LIST) {
        let rows = new.iter().map(|&target| {
            used += 1;
            found.insert(target.clone(), Counts::zero(TargetId(-used)));
            format!("(?,{},'0')", -used)
        });
        let sql = format!("INSERT INTO thumbup_target VALUES {}", rows.format(","));
        tx.defer(sql, new.iter().filter_map(|it| it.name()).map(Into::into).collect()).await?;
    }
    counters::set(tx, Counter::Targets, used).await?;
    Ok(found)
}

/// Those of the numbers that a target has now.
pub(crate) async fn by_number(
    session: &mut Session,
    ids: Vec<TargetId>,
) -> Result<HashMap<TargetId, Target>> {
    let (posts, others): (Vec<_>, Vec<_>) =
        ids.into_iter().unique().partition(|id| id.post().is_some());
    let mut found = HashMap::new();
    for (from, ids) in [("id, '' FROM blog", posts), ("id, name FROM thumbup_target", others)] {
        for ids in ids.chunks(MAX_LIST) {
            let sql = format!("SELECT {from} WHERE id IN ({})", ids.iter().join(","));
            for mut row in session.rows(&sql).await? {
                let id = TargetId(row.integer(0)?);
                found.insert(id, Target::stored(id, &row.text(1)));
            }
        }
    }
    Ok(found)
}

/// Those of the numbers whose targets have been deleted.
pub(crate) async fn retired(tx: &mut Session, ids: &[TargetId]) -> Result<HashSet<TargetId>> {
    let mut found = HashSet::new();
    for ids in ids.chunks(MAX_LIST) {
        let sql = format!("SELECT id FROM thumbup_retired WHERE id IN ({})", ids.iter().join(","));
        for row in tx.rows(&sql).await? {
            found.insert(TargetId(row.integer(0)?));
        }
    }
    Ok(found)
}

/// Moves locked targets from their old counts to their new ones. It may be deferred.
pub(crate) async fn update(tx: &mut Session, moves: &[(&Counts, &Counts)]) -> Result<()> {
    let moves = moves.iter().filter(|(old, new)| old != new);
    let (posts, others): (Vec<_>, Vec<_>) = moves.partition(|(old, _)| old.id.post().is_some());

    // One statement for each distinct change, of which even a large batch has few.
    let deltas = posts.into_iter().map(|(old, new)| (new.likes() - old.likes(), old.id));
    for (delta, posts) in deltas.into_group_map() {
        for posts in posts.chunks(MAX_LIST) {
            // Naming updateTime keeps MySQL from setting it.
            let sql = format!(
                "UPDATE blog SET thumbCount = COALESCE(thumbCount + ({delta}), {delta}), \
                 updateTime = updateTime WHERE id IN ({})",
                posts.iter().join(",")
            );
            tx.defer(sql, Vec::new()).await?;
        }
    }
    for moves in others.chunks(MAX_CASES) {
        let case = |(_, new): &(_, &Counts)| format!("WHEN {} THEN '{}'", new.id, new.list());
        let sql = format!(
            "UPDATE thumbup_target SET counts = CASE id {} END WHERE id IN ({})",
            moves.iter().map(case).join(" "),
            moves.iter().map(|(_, new)| new.id).join(",")
        );
        tx.defer(sql, Vec::new()).await?;
    }
    Ok(())
}
