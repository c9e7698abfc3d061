//! An outbox of edited targets that have yet to be dropped from the cache in Redis.
//!
//! A pending invalidation is committed with its edit. So if the editing host dies, or cannot reach
//! Redis, any other host finds it and drops the target.
//!
//! An import leaves ranges of row ids instead. They stand for those rows' targets and users, so that
//! one short row covers a whole batch and holds nobody's id.

use itertools::Itertools;

use super::setup::Mode;
use crate::connection::Session;
use crate::error::Result;
use crate::model::Table;
use crate::names::{Target, TargetId, User};
use crate::store::{Store, retry};

const PAGE: usize = 200;
const ROWS_PER_PAGE: usize = 5_000;

#[derive(Clone)]
pub struct Invalidation {
    pub target: Target,
    pub(super) id: TargetId,
    /// Keeps one edit from clearing another's.
    token: i64,
}

impl Invalidation {
    pub fn new(target: Target, id: TargetId) -> Self {
        Self { target, id, token: fastrand::i64(0..) }
    }
}

pub(super) async fn add<'a>(
    tx: &mut Session,
    mode: &Mode,
    edits: impl IntoIterator<Item = &'a Invalidation>,
) -> Result<()> {
    let rows = edits.into_iter().map(|it| format!("({},{})", it.id, it.token)).join(",");
    if mode.redis().is_some() && !rows.is_empty() {
        tx.execute(&format!("INSERT INTO thumbup_edit VALUES {rows}")).await?;
    }
    Ok(())
}

/// The targets and users of some imported rows, each once.
pub struct NewRows {
    pub targets: Vec<Target>,
    pub users: Vec<User>,
    /// Of the range that they begin.
    token: i64,
    last_row: i64,
}

/// Covers the table's rows past `after`, up to the last that the transaction sees.
pub(super) async fn add_rows_after(tx: &mut Session, table: Table, after: i64) -> Result<()> {
    let (last, token) = (last_row(tx, table).await?, fastrand::i64(0..));
    if last > after {
        let row = format!("{token}, {}, {after}, {last}", i64::from(table == Table::Likes));
        tx.execute(&format!("INSERT INTO thumbup_new_rows VALUES ({row})")).await?;
    }
    Ok(())
}

pub(super) async fn last_row(session: &mut Session, table: Table) -> Result<i64> {
    session.rows(&format!("SELECT MAX(id) FROM {}", table.name())).await?[0].integer(0)
}

impl Store {
    /// The first rows of some range, if there is any.
    pub async fn pending_new_rows(&self) -> Result<Option<NewRows>> {
        let session = &mut self.reader().await?;
        let first = "SELECT token, isLikes, afterId, lastId FROM thumbup_new_rows LIMIT 1";
        let Some(range) = session.rows(first).await?.pop() else { return Ok(None) };
        let (token, after, mut last_row) =
            (range.integer(0)?, range.integer(2)?, range.integer(3)?);
        let columns = match range.integer(1)? {
            1 => "blogId, '' FROM thumb r",
            _ => {
                "target, t.name FROM thumbup_reaction r LEFT JOIN thumbup_target t ON t.id = target"
            }
        };
        let sql = format!(
            "SELECT r.id, userId, {columns} WHERE r.id > {after} AND r.id <= {last_row} \
             ORDER BY r.id LIMIT {ROWS_PER_PAGE}"
        );
        let mut rows = session.rows(&sql).await?;
        if let Some(last) = rows.get(ROWS_PER_PAGE - 1) {
            last_row = last.integer(0)?;
        }
        let users = rows.iter_mut().filter_map(|row| row.any_user(1)).unique().collect();
        let mut targets = Vec::new();
        for mut row in rows {
            let (id, name) = (TargetId(row.integer(2)?), row.text(3));
            // A target that has been deleted since has no name.
            if id.post().is_some() || !name.is_empty() {
                targets.push(Target::stored(id, &name));
            }
        }
        let targets = targets.into_iter().unique().collect();
        Ok(Some(NewRows { targets, users, token, last_row }))
    }

    pub async fn clear_new_rows(&self, NewRows { token, last_row, .. }: &NewRows) -> Result<()> {
        retry(|| async {
            let mut tx = self.begin().await?;
            let range = format!("WHERE token = {token}");
            let delete = format!("DELETE FROM thumbup_new_rows {range} AND lastId <= {last_row}");
            if tx.execute(&delete).await? == 0 {
                let set = format!("SET afterId = {last_row} {range} AND afterId < {last_row}");
                tx.execute(&format!("UPDATE thumbup_new_rows {set}")).await?;
            }
            tx.commit().await
        })
        .await
    }

    /// Some of them, and none only if there are none.
    pub async fn pending_invalidations(&self) -> Result<Vec<Invalidation>> {
        let session = &mut self.reader().await?;
        let sql = format!(
            "SELECT blogId, token, COALESCE(t.name, r.name) FROM thumbup_edit \
             LEFT JOIN thumbup_target t ON t.id = blogId \
             LEFT JOIN thumbup_retired r ON r.id = blogId LIMIT {PAGE}"
        );
        let rows = session.rows(&sql).await?;
        let each = rows.into_iter().map(|mut row| {
            let id = TargetId(row.integer(0)?);
            Ok(Invalidation {
                target: Target::stored(id, &row.text(2)),
                id,
                token: row.integer(1)?,
            })
        });
        each.collect()
    }

    pub async fn clear_invalidations(&self, done: &[Invalidation]) -> Result<()> {
        let each = done.iter().map(|it| format!("(blogId = {} AND token = {})", it.id, it.token));
        let any = each.collect_vec().join(" OR ");
        if any.is_empty() {
            return Ok(());
        }
        retry(|| self.write(format!("DELETE FROM thumbup_edit WHERE {any}"), Vec::new())).await
    }
}
