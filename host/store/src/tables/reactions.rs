//! The rows of reactions. A numbered user's like of a post is in `thumb`, where the Java system has
//! it. Every other reaction is in `thumbup_reaction`.

use itertools::Itertools;

use super::trend_log::{self, TrendKey};
use crate::connection::Session;
use crate::error::{Error, Result};
use crate::kinds::{Counts, Kind};
use crate::model::Table;
use crate::names::{Target, TargetId, User};
use crate::row::Row;
use crate::store::MAX_LIST;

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

/// Some of the user's rows. Each comes with its type, and with its target unless that has been deleted.
pub(crate) async fn of_user(
    session: &mut Session,
    user: &User,
    limit: usize,
) -> Result<Vec<(Stray, String, Option<Target>)>> {
    let mut found = Vec::new();
    for table in [user.number().map(|_| Table::Likes), Some(Table::Reactions)].into_iter().flatten()
    {
        let (type_name, id) = match table {
            Table::Likes => ("'post'", user.number().map_or(0, |id| id.get()).into()),
            Table::Reactions => ("r.type", user.into()),
        };
        let (columns, target) = (Stray::columns(session, table), table.target_column());
        let sql = format!(
            "SELECT {columns}, {type_name}, (SELECT name FROM thumbup_target t WHERE t.id = r.{target}), \
             (SELECT b.id FROM blog b WHERE b.id = r.{target} AND b.id > 0) \
             FROM {} r WHERE r.userId = ? LIMIT {}",
            table.name(),
            limit - found.len()
        );
        for mut row in session.run(&sql, vec![id]).await?.rows {
            let (stray, exists) = (Stray::read(table, &row)?, !(row.is_null(5) && row.is_null(6)));
            let target = exists.then(|| Target::stored(stray.target, &row.text(5)));
            found.push((stray, row.text(4), target));
        }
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
pub(crate) fn read(row: &mut Row) -> Result<Option<((User, TargetId), Kind)>> {
    let (target, kind) = (TargetId(row.integer(1)?), row.kind(2)?);
    Ok(row.any_user(0).map(|user| (user, target)).zip(kind))
}

/// Deletes rows that are in no count. Each comes with its type. They are not locked,
/// so if another host has deleted any, the transaction is a conflict.
pub(crate) async fn delete_strays(tx: &mut Session, rows: &[(&Stray, &str)]) -> Result<()> {
    for (table, ids) in rows.iter().map(|(it, _)| (it.table, it.row)).into_group_map() {
        for ids in ids.chunks(MAX_LIST) {
            let sql =
                format!("DELETE FROM {} WHERE id IN ({})", table.name(), ids.iter().join(","));
            if tx.execute(&sql).await? != ids.len() as u64 {
                return Err(Error::Conflict("another host has deleted a reaction".into()));
            }
        }
    }
    let gone = rows.iter().filter_map(|&(&Stray { target, kind, second, .. }, type_name)| {
        Some((TrendKey { type_name, target, kind: kind?, second }, -1))
    });
    trend_log::record(tx, &gone.collect_vec()).await
}

/// What a target's counts should be.
pub(crate) async fn count(tx: &mut Session, id: TargetId) -> Result<Counts> {
    let likes = format!("SELECT 0, COUNT(*) FROM thumb WHERE blogId = {id}");
    let others =
        format!("SELECT kind, COUNT(*) FROM thumbup_reaction WHERE target = {id} GROUP BY kind");
    let parts = [id.post().map(|_| likes), Some(others)];
    let mut counts = Counts::default();
    for row in tx.rows(&parts.iter().flatten().join(" UNION ALL ")).await? {
        if let Some(kind) = row.kind(0)? {
            counts.set(kind, counts.get(kind) + row.integer(1)?);
        }
    }
    Ok(counts)
}
