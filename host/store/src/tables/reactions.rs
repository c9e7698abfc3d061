//! The rows of reactions. A numbered user's like of a post is in `thumb`, where the Java system has
//! it. Every other reaction is in `thumbup_reaction`.

use itertools::Itertools;

use super::targets;
use super::trend_log::{self, TrendKey};
use crate::connection::Session;
use crate::engine::{BY_POST_AND_TIME, BY_USER_AND_TIME, BY_USER_AND_TYPE, Dialect, placeholders};
use crate::error::{Error, Result};
use crate::kinds::Kind;
use crate::model::{Reaction, Table};
use crate::names::{POST, TargetId, User};
use crate::row::{Row, Value};
use crate::store::MAX_LIST;

/// A row that was found by its user or its target alone, and may count nowhere.
#[derive(Clone)]
pub(crate) struct FoundRow {
    pub(crate) table: Table,
    pub(crate) id: i64,
    number: TargetId,
    type_name: String,
    /// `None` if its target has been deleted, or no host could have written it.
    pub(crate) reaction: Option<Reaction>,
    kind: Option<Kind>,
    unix_ms: i64,
}

/// Whose rows to find.
pub(crate) enum Owner<'a> {
    User(&'a User),
    /// A user's reactions to targets of these types, from a time in milliseconds on.
    Lately(&'a User, &'a [String], i64),
    /// A target's number, and its type.
    Target(TargetId, &'a str),
}

pub(crate) const ALL_TABLES: &[Table] = &[Table::Likes, Table::Reactions, Table::Hidden];

/// Up to `limit` rows, in no order.
pub(crate) async fn find(
    session: &mut Session,
    owner: &Owner<'_>,
    tables: &[Table],
    limit: usize,
) -> Result<Vec<FoundRow>> {
    let mut found = Vec::new();
    for &table in tables {
        let Some((from, params)) = owner.rows_in(session, table).filter(|_| found.len() < limit)
        else {
            continue;
        };
        let (kind, time) = kind_and_time(session, table);
        let type_name = if table == Table::Likes { "'post'" } else { "r.type" };
        let (target, rest) = (table.target_column(), limit - found.len());
        let sql = format!(
            "SELECT r.userId, r.{target}, {kind}, r.id, {time}, {type_name} FROM {from} LIMIT {rest}"
        );
        let rows = session.run(&sql, params).await?.rows;
        let numbers = rows.iter().map(|row| row.integer(1).map(TargetId)).try_collect()?;
        let live = targets::by_number(session, numbers).await?;
        for mut row in rows {
            let (number, kind) = (TargetId(row.integer(1)?), row.kind(2)?);
            // Another program may have left any time there, which then counts as long ago.
            let unix_ms = row.integer(4).unwrap_or_default();
            let pair = row.any_user(0).zip(live.get(&number).cloned());
            let pair = pair
                .filter(|(user, target)| [Table::Hidden, Table::of(user, target)].contains(&table));
            let reaction = pair.zip(kind).map(|((user, target), kind)| Reaction {
                user,
                target,
                kind,
                unix_ms,
            });
            let type_name =
                if let Owner::Target(_, name) = *owner { name.into() } else { row.text(5) };
            found.push(FoundRow {
                table,
                id: row.integer(3)?,
                number,
                type_name,
                reaction,
                kind,
                unix_ms,
            });
        }
    }
    Ok(found)
}

impl Owner<'_> {
    /// The table under the name `r`, with a condition and its parameters. `None` if it can have no such rows.
    fn rows_in(&self, session: &Session, table: Table) -> Option<(String, Vec<Value>)> {
        let Dialect { by_index, datetime, .. } = session.dialect();
        let by_user = if table == Table::Hidden { "thumbup_hidden_user" } else { BY_USER_AND_TYPE };
        let (index, condition, params) = match (self, table) {
            (&Self::Target(id, _), Table::Likes) => {
                (by_index(BY_POST_AND_TIME), format!("r.blogId = {}", id.post()?), Vec::new())
            }
            (&Self::Target(id, _), _) => (String::new(), format!("r.target = {id}"), Vec::new()),
            (&Self::User(user), Table::Likes) => {
                (String::new(), format!("r.userId = {}", user.number()?), Vec::new())
            }
            (&Self::User(user), _) => (by_index(by_user), "r.userId = ?".into(), vec![user.into()]),
            (&Self::Lately(user, types, since_ms), Table::Likes) => {
                let since = since_ms / 1_000;
                let user = user.number().filter(|_| types.iter().any(|it| it == POST))?;
                let time = (since > 0).then(|| format!(" AND r.createTime >= {}", datetime(since)));
                let condition = format!("r.userId = {user}{}", time.unwrap_or_default());
                (by_index(BY_USER_AND_TIME), condition, Vec::new())
            }
            (&Self::Lately(user, types, since_ms), _) => {
                let list = placeholders(types.len());
                let condition =
                    format!("r.userId = ? AND r.type IN ({list}) AND r.createTime >= {since_ms}");
                let types = types.iter().map(|name| name.as_str().into());
                (by_index(by_user), condition, [user.into()].into_iter().chain(types).collect())
            }
        };
        Some((format!("{} r{index} WHERE {condition}", table.name()), params))
    }
}

/// Two columns for the table under the name `r`. The time is in milliseconds.
pub(crate) fn kind_and_time(session: &Session, table: Table) -> (&'static str, String) {
    match table {
        Table::Likes => {
            ("0", format!("1000 * {}", (session.dialect().unix_seconds)("r.createTime")))
        }
        _ => ("r.kind", "r.createTime".into()),
    }
}

/// Reads a row that starts with `userId, target, kind`. One that no host could have written is skipped.
pub(crate) fn read(row: &mut Row) -> Result<Option<((User, TargetId), Kind)>> {
    let (target, kind) = (TargetId(row.integer(1)?), row.kind(2)?);
    Ok(row.any_user(0).map(|user| (user, target)).zip(kind))
}

/// Deletes rows that are in no count. They are not locked, so if another host has deleted any, the
/// transaction is a conflict.
pub(crate) async fn delete_strays(tx: &mut Session, rows: &[&FoundRow]) -> Result<()> {
    for (table, ids) in rows.iter().map(|it| (it.table, it.id)).into_group_map() {
        for ids in ids.chunks(MAX_LIST) {
            let sql =
                format!("DELETE FROM {} WHERE id IN ({})", table.name(), ids.iter().join(","));
            if tx.execute(&sql).await? != ids.len() as u64 {
                return Err(Error::Conflict("another host has deleted a reaction".into()));
            }
        }
    }
    let gone = rows.iter().filter(|it| it.table != Table::Hidden).filter_map(|row| {
        let (type_name, second) = (&*row.type_name, row.unix_ms / 1_000);
        Some((TrendKey { type_name, target: row.number, kind: row.kind?, second }, -1))
    });
    trend_log::record(tx, &gone.collect_vec()).await
}
