//! The rows of reactions. A numbered user's like of a post is in `thumb`, where the Java system has
//! it. Every other reaction is in `thumbup_reaction`.

use std::collections::HashMap;

use itertools::{Either, Itertools};
use smallvec::SmallVec;

use super::trend_log::{self, Made};
use crate::connection::Session;
use crate::engine::{BY_POST_AND_TIME, BY_USER_AND_TIME, Column};
use crate::error::{Error, Refusal, Result};
use crate::kinds::{Counts, Kind, Kinds};
use crate::model::{Change, Pair, Table};
use crate::names::{Target, TargetId, User};
use crate::row::{Row, Value};
use crate::store::MAX_LIST;

/// A row of one pair.
#[derive(Clone, Copy)]
pub(crate) struct Given {
    pub(crate) kind: Kind,
    pub(crate) row: i64,
    /// When it was made.
    pub(crate) second: i64,
}

/// All rows of one pair.
#[derive(Clone, Default)]
pub(crate) struct Held(pub(crate) SmallVec<[Given; 1]>);

impl Held {
    pub(crate) fn kinds(&self) -> Kinds {
        self.0.iter().map(|given| given.kind).collect()
    }
}

/// A row that was found by its user or its target alone, and may count nowhere.
pub(crate) struct Stray {
    table: Table,
    row: i64,
    pub(crate) target: TargetId,
    /// `None` if no host could have written it.
    pub(crate) kind: Option<Kind>,
    second: i64,
}

impl Stray {
    /// For the table under the name `r`.
    pub(crate) fn columns(session: &Session, table: Table) -> String {
        let kind = if table == Table::Likes { "0" } else { "r.kind" };
        format!(
            "r.id, r.{}, {kind}, {}",
            table.target_column(),
            time(session, table, "r.createTime")
        )
    }

    pub(crate) fn read(table: Table, row: &Row) -> Result<Self> {
        let (target, kind) = (TargetId(row.integer(1)?), row.kind(2)?);
        Ok(Self { table, row: row.integer(0)?, target, kind, second: second(row, 3) })
    }
}

/// A query for `userId, target, kind, id` of some pairs' rows, and if asked for their times.
pub(crate) struct Query<'a> {
    pub(crate) sql: String,
    pub(crate) params: Vec<Value>,
    /// In the order of their targets.
    pub(crate) pairs: Vec<&'a Pair>,
}

/// The rows of each pair that has any.
pub(crate) async fn find<'a>(
    session: &mut Session,
    pairs: impl IntoIterator<Item = &'a Pair>,
) -> Result<HashMap<Pair, Held>> {
    let mut found = HashMap::<Pair, Held>::new();
    for Query { sql, params, .. } in queries(session, pairs, true) {
        for mut row in session.run(&sql, params).await?.rows {
            if let Some((pair, kind)) = read(&mut row)? {
                let given = Given { kind, row: row.integer(3)?, second: second(&row, 4) };
                found.entry(pair).or_default().0.push(given);
            }
        }
    }
    Ok(found)
}

/// Some of the user's rows, each with its target if that has or had a row.
pub(crate) async fn of_user(
    session: &mut Session,
    user: &User,
    limit: usize,
) -> Result<Vec<(Stray, Option<Target>)>> {
    let mut found = Vec::new();
    if let Some(user) = user.number() {
        let columns = Stray::columns(session, Table::Likes);
        let sql = format!("SELECT {columns} FROM thumb r WHERE r.userId = {user} LIMIT {limit}");
        for row in session.rows(&sql).await? {
            let like = Stray::read(Table::Likes, &row)?;
            let post = like.target.post().map(Target::Post);
            found.push((like, post));
        }
    }
    let sql = format!(
        "SELECT {}, COALESCE(t.name, d.name) FROM thumbup_reaction r \
         LEFT JOIN thumbup_target t ON t.id = r.target \
         LEFT JOIN thumbup_retired d ON d.id = r.target WHERE r.userId = ? LIMIT {}",
        Stray::columns(session, Table::Reactions),
        limit - found.len()
    );
    for mut row in session.run(&sql, vec![user.into()]).await?.rows {
        let (reaction, name) = (Stray::read(Table::Reactions, &row)?, row.text(4));
        let is_named = reaction.target.post().is_some() || !name.is_empty();
        let target = is_named.then(|| Target::stored(reaction.target, &name));
        found.push((reaction, target));
    }
    Ok(found)
}

/// A row's time in milliseconds.
fn time(session: &Session, table: Table, column: &str) -> String {
    match table {
        Table::Likes => format!("1000 * {}", (session.dialect().unix_seconds)(column)),
        Table::Reactions => column.into(),
    }
}

/// Another program may have left anything there, which then counts as long ago.
fn second(row: &Row, column: usize) -> i64 {
    row.integer(column).unwrap_or_default() / 1_000
}

/// Reads a row that starts with `userId, target, kind`. One that no host could have written is skipped.
pub(crate) fn read(row: &mut Row) -> Result<Option<(Pair, Kind)>> {
    let (target, kind) = (TargetId(row.integer(1)?), row.kind(2)?);
    Ok(row.any_user(0).map(|user| (user, target)).zip(kind))
}

pub(crate) fn queries<'a>(
    session: &Session,
    pairs: impl IntoIterator<Item = &'a Pair>,
    with_times: bool,
) -> Vec<Query<'a>> {
    // Without the times, the index covers the query.
    let times = |table| match with_times {
        true => format!(", {}", time(session, table, "createTime")),
        false => String::new(),
    };
    let pairs = pairs.into_iter().sorted_unstable_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0))).dedup();
    let (likes, others): (Vec<_>, Vec<_>) = pairs.partition(|it| Table::of(it) == Table::Likes);
    let query = |sql, params, pairs: &[&'a Pair]| Query { sql, params, pairs: pairs.to_vec() };
    let likes = likes.chunks(MAX_LIST).map(|pairs| {
        let list = pairs.iter().map(|(user, post)| (number(user), post.0)).collect_vec();
        let unwanted = [BY_USER_AND_TIME, BY_POST_AND_TIME, "thumbup_likers"].join(",");
        let from = (session.dialect().likes_of_pairs)(&list, &unwanted);
        query(
            format!("SELECT userId, blogId, 0, id{} FROM {from}", times(Table::Likes)),
            Vec::new(),
            pairs,
        )
    });
    let others = others.chunks(MAX_LIST).map(|pairs| {
        let targets = pairs.iter().map(|(_, target)| target.0).dedup_with_count().collect_vec();
        let from = (session.dialect().reactions_of_pairs)(&targets);
        let users = pairs.iter().map(|(user, _)| user.into()).collect();
        query(
            format!("SELECT userId, target, kind, id{} FROM {from}", times(Table::Reactions)),
            users,
            pairs,
        )
    });
    likes.chain(others).collect()
}

/// Adds each change's kind for its pair, in order. It is deferred, and the caller must settle it.
pub(crate) async fn insert(tx: &mut Session, rows: &[(&Pair, &Change)]) -> Result<()> {
    let (likes, others): (Vec<_>, Vec<_>) =
        rows.iter().copied().partition(|(pair, _)| Table::of(pair) == Table::Likes);
    let each = |rows: &[(&Pair, &Change)], value: fn(&Pair, &Change) -> i64| {
        rows.iter().map(|(pair, change)| value(pair, change)).collect()
    };
    for likes in likes.chunks(4 * MAX_LIST) {
        let columns = [
            Column::Integers(each(likes, |(user, _), _| number(user))),
            Column::Integers(each(likes, |(_, post), _| post.0)),
            Column::Times(each(likes, |_, change| change.unix_ms / 1_000)),
        ];
        let rows = (tx.dialect().new_rows)(likes.len(), &columns);
        let sql = format!("INSERT INTO thumb (userId, blogId, createTime) {rows}");
        tx.defer_exactly(likes.len(), sql, Vec::new()).await?;
    }
    for others in others.chunks(4 * MAX_LIST) {
        let columns = [
            Column::Integers(each(others, |(_, target), _| target.0)),
            Column::Parameters,
            Column::Integers(each(others, |_, change| change.kind.place() as i64)),
            Column::Integers(each(others, |_, change| change.unix_ms)),
        ];
        let rows = (tx.dialect().new_rows)(others.len(), &columns);
        let sql = format!("INSERT INTO thumbup_reaction (target, userId, kind, createTime) {rows}");
        tx.defer_exactly(
            others.len(),
            sql,
            others.iter().map(|((user, _), _)| user.into()).collect(),
        )
        .await?;
    }
    Ok(())
}

/// Of a user who has rows in `thumb`.
fn number(user: &User) -> i64 {
    user.number().map_or(0, |id| id.get())
}

/// It is deferred, and the caller must settle it. That is refused if any row is not there.
pub(crate) async fn delete(tx: &mut Session, rows: &[(Table, i64)]) -> Result<()> {
    let (likes, others): (Vec<i64>, Vec<i64>) = rows.iter().partition_map(|&(table, id)| {
        if table == Table::Likes { Either::Left(id) } else { Either::Right(id) }
    });
    for (table, ids) in [(Table::Likes, likes), (Table::Reactions, others)] {
        for ids in ids.chunks(MAX_LIST) {
            let sql =
                format!("DELETE FROM {} WHERE id IN ({})", table.name(), ids.iter().join(","));
            tx.defer_exactly(ids.len(), sql, Vec::new()).await?;
        }
    }
    Ok(())
}

/// Deletes rows that are in no count. Each comes with its type, if that is known. They are not locked,
/// so if another host has deleted any, the transaction is a conflict.
pub(crate) async fn delete_strays(tx: &mut Session, rows: &[(&Stray, Option<&str>)]) -> Result<()> {
    let deleted = delete(tx, &rows.iter().map(|(it, _)| (it.table, it.row)).collect_vec()).await;
    match deleted.and(tx.settle().await) {
        Err(Error::Refused(Refusal::Skipped, cause)) => return Err(Error::Conflict(cause)),
        other => other?,
    }
    let gone = rows.iter().filter_map(|&(&Stray { target, kind, second, .. }, type_name)| {
        Some((Made { type_name: type_name?, target, kind: kind?, second }, -1))
    });
    trend_log::record(tx, &gone.collect_vec()).await
}

/// What a target's counts should be.
pub(crate) async fn count(tx: &mut Session, id: TargetId) -> Result<Counts> {
    let likes = format!("SELECT 0, COUNT(*) FROM thumb WHERE blogId = {id}");
    let others =
        format!("SELECT kind, COUNT(*) FROM thumbup_reaction WHERE target = {id} GROUP BY kind");
    let parts = [id.post().map(|_| likes), Some(others)];
    let mut counts = Counts::zero(id);
    for row in tx.rows(&parts.iter().flatten().join(" UNION ALL ")).await? {
        if let Some(kind) = row.kind(0)? {
            counts.set(kind, counts.get(kind) + row.integer(1)?);
        }
    }
    Ok(counts)
}
