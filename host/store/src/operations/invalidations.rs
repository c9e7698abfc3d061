//! The jobs that drop from Redis what a commit has outdated.
//!
//! An edit names its targets. An import leaves a range of row ids instead. That stands for those rows'
//! targets and users, so one short row covers a whole batch and holds nobody's id. Only rows that an import
//! removes, or that a sweep changes, have their users named, until the job is done.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::model::{Change, Table};
use crate::names::{Target, TargetId, User};
use crate::store::{Store, retry};
use crate::tables::jobs::{self, INVALIDATE, INVALIDATE_PAIRS, INVALIDATE_ROWS, Invalidation};

const ROWS_PER_PAGE: usize = 5_000;

/// Covers the table's rows past `after`, up to the last that the transaction sees.
pub(super) async fn add_rows_after(tx: &mut Session, table: Table, after: i64) -> Result<()> {
    match last_row(tx, table).await? {
        last if last > after => {
            jobs::add(
                tx,
                &jobs::new_id(),
                INVALIDATE_ROWS,
                format!("{} {after} {last}", table.name()),
            )
            .await
        }
        _ => Ok(()),
    }
}

/// Covers the users and targets of these changes, which must be few.
pub(super) async fn add_pairs(tx: &mut Session, changes: &[&Change]) -> Result<String> {
    let pairs = changes.iter().map(|it| format!("{} {}", it.user.escaped(), it.target)).join(" ");
    let id = jobs::new_id();
    jobs::add(tx, &id, INVALIDATE_PAIRS, pairs).await.map(|()| id)
}

pub(super) async fn last_row(session: &mut Session, table: Table) -> Result<i64> {
    session.rows(&format!("SELECT MAX(id) FROM {}", table.name())).await?[0].integer(0)
}

impl Store {
    /// One that has yet to be carried out, edits first. Doing it twice does no harm.
    pub async fn next_invalidation(&self) -> Result<Option<Invalidation>> {
        let session = &mut self.reader().await?;
        let sql = format!(
            "SELECT id, kind, subject FROM thumbup_job \
             WHERE kind IN ({INVALIDATE}, {INVALIDATE_ROWS}, {INVALIDATE_PAIRS}) ORDER BY kind, startedMs LIMIT 1"
        );
        let Some(mut job) = session.rows(&sql).await?.pop() else { return Ok(None) };
        let (id, subject) = (job.text(0), job.text(2));
        if job.integer(1)? == INVALIDATE_PAIRS {
            let pairs = subject.split(' ').tuples();
            let pairs = pairs
                .filter_map(|(user, target)| User::unescape(user).zip(Target::unescape(target)));
            let (users, recounted) = pairs.unzip();
            return Ok(Some(Invalidation {
                edited: Vec::new(),
                recounted,
                users,
                job: Some((id, None)),
            }));
        }
        let range = subject.split(' ').collect_tuple().and_then(|(table, after, last)| {
            Some((table, after.parse::<i64>().ok()?, last.parse::<i64>().ok()?))
        });
        let is_range = job.integer(1)? == INVALIDATE_ROWS;
        let Some((table, after, last)) = range.filter(|_| is_range) else {
            let edited = subject.split(' ').filter_map(Target::from_short).collect();
            return Ok(Some(Invalidation { edited, job: Some((id, None)), ..<_>::default() }));
        };
        let columns = match table == Table::Likes.name() {
            true => "blogId, '' FROM thumb r",
            false => {
                "target, t.name FROM thumbup_reaction r LEFT JOIN thumbup_target t ON t.id = target"
            }
        };
        let sql = format!(
            "SELECT r.id, userId, {columns} WHERE r.id > {after} AND r.id <= {last} \
             ORDER BY r.id LIMIT {ROWS_PER_PAGE}"
        );
        let mut rows = session.rows(&sql).await?;
        let cut = rows.get(ROWS_PER_PAGE - 1).map(|row| row.integer(0)).transpose()?;
        let job = Some((id, cut.map(|cut| format!("{table} {cut} {last}"))));
        let users = rows.iter_mut().filter_map(|row| row.any_user(1)).unique().collect();
        // A target that has been deleted since has no name.
        let recounted = rows.into_iter().filter_map(|mut row| {
            let (id, name) = (TargetId(row.integer(2).ok()?), row.text(3));
            (id.post().is_some() || !name.is_empty()).then(|| Target::stored(id, &name))
        });
        Ok(Some(Invalidation {
            edited: Vec::new(),
            recounted: recounted.unique().collect(),
            users,
            job,
        }))
    }

    pub async fn finish_invalidation(&self, done: &Invalidation) -> Result<()> {
        let Some((id, rest)) = &done.job else { return Ok(()) };
        let sql = match rest {
            Some(_) => "UPDATE thumbup_job SET subject = ? WHERE id = ?",
            None => "DELETE FROM thumbup_job WHERE id = ?",
        };
        retry(|| self.write(sql, rest.iter().chain([id]).map(|it| it.as_str().into()).collect()))
            .await
    }
}
