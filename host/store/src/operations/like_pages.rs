//! The rows of `thumb` for a post or a user, the newest first, read from an index in that order.

use super::page_cursor::{self, PageCursor};
use crate::connection::Session;
use crate::engine::{BY_POST_AND_TIME, BY_USER_AND_TIME};
use crate::error::Result;
use crate::ids::{PostId, UserId};
use crate::kinds::Kind;
use crate::model::Reaction;
use crate::row::Row;

/// A [packed cursor](page_cursor). Ids on shards are too far apart for its few bits, so there it has the id too.
pub(super) type Place = (i64, Option<i64>);

/// A row of `thumb`.
pub(super) struct Listed {
    /// `None` for a like of a deleted post, which waits to be purged.
    pub(super) reaction: Option<Reaction>,
    pub(super) unix_ms: i64,
    /// Starts a page at this row.
    pub(super) cursor: Place,
}

pub(super) async fn of_post(
    session: &mut Session,
    post: PostId,
    cursor: Place,
    wanted: usize,
) -> Result<Vec<Listed>> {
    let list = likes_of(session, post);
    page(session, &list, cursor, wanted).await
}

pub(super) async fn of_user(
    session: &mut Session,
    user: UserId,
    cursor: Place,
    wanted: usize,
) -> Result<Vec<Listed>> {
    let list = format!("{} WHERE userId = {user}", table(session, BY_USER_AND_TIME));
    page(session, &list, cursor, wanted).await
}

/// A query for the user, the post, the kind, the time in milliseconds and the row's id.
pub(super) fn newest_of_post(session: &Session, post: PostId, limit: usize) -> String {
    format!(
        "SELECT userId, blogId, 0 AS kind, 1000 * {} AS ms, id FROM {} \
         ORDER BY createTime DESC, id DESC LIMIT {limit}",
        (session.dialect().unix_seconds)("createTime"),
        likes_of(session, post)
    )
}

/// A `FROM` clause with its condition, for a post's likes in the order of time.
pub(super) fn likes_of(session: &Session, post: PostId) -> String {
    format!("{} WHERE blogId = {post}", table(session, BY_POST_AND_TIME))
}

fn table(session: &Session, index: &str) -> String {
    format!("thumb{}", (session.dialect().by_index)(index))
}

async fn page(
    session: &mut Session,
    list: &str,
    cursor: Place,
    wanted: usize,
) -> Result<Vec<Listed>> {
    let mut rows = Vec::new();
    // Each range is one seek in the index. Joined by OR, they might be read from the top.
    for (range, time) in ranges(session, list, cursor).await? {
        if rows.len() < wanted {
            let (list, limit) = (format!("{list}{range}"), wanted - rows.len());
            rows.extend(newest(session, &list, time.as_deref(), limit).await?);
        }
    }
    let listed = rows.into_iter().map(|mut row| {
        let unix_ms = row.integer(3)?.saturating_mul(1_000);
        let reaction = row.user(1).ok().zip(row.post(2).ok()).map(|(user, post)| Reaction {
            user: user.into(),
            target: post.into(),
            kind: Kind::LIKE,
            unix_ms,
        });
        let id = row.integer(0)?;
        let cursor = (page_cursor::encode(id, &row.text(4)), session.shards().map(|_| id));
        Ok(Listed { reaction, unix_ms, cursor })
    });
    listed.collect()
}

/// The conditions for the likes from a cursor on, in order, each with its parameter.
async fn ranges(
    session: &mut Session,
    list: &str,
    (cursor, exact_id): Place,
) -> Result<Vec<(String, Option<String>)>> {
    if cursor == i64::MAX {
        return Ok(vec![(String::new(), None)]);
    }
    let (time, id) = match page_cursor::decode(cursor) {
        PageCursor::Packed { time, low_bits } => {
            let last = format!("SELECT id FROM {list} AND createTime = ? ORDER BY id DESC LIMIT 1");
            let last = session.run(&last, vec![time.as_str().into()]).await?.rows.pop();
            let near = last.map_or(Ok(0), |row| row.integer(0))?;
            (time, page_cursor::row_id(low_bits, near))
        }
        PageCursor::Inexact { from, .. } if let Some(id) = exact_id => (from, id),
        PageCursor::Inexact { from, until, low_bits } => {
            let sql = format!(
                "SELECT {}, id FROM {list} AND createTime >= ? AND createTime < ? \
                 AND (id & {}) = {low_bits} ORDER BY createTime DESC, id DESC LIMIT 1",
                (session.dialect().time_as_text)("createTime"),
                page_cursor::ID_MASK
            );
            let second = vec![from.as_str().into(), until.as_str().into()];
            match session.run(&sql, second).await?.rows.pop() {
                Some(mut row) => (row.text(0), row.integer(1)?),
                // It has been taken back. Repeating that second's likes is better than skipping any.
                None => (until, 0),
            }
        }
        // If that like has been taken back, the one before it tells the time.
        PageCursor::Row(id) => {
            let time = (session.dialect().time_as_text)("createTime");
            let sql = format!("SELECT {time} FROM thumb WHERE id <= {id} ORDER BY id DESC LIMIT 1");
            let Some(mut row) = session.rows(&sql).await?.pop() else { return Ok(Vec::new()) };
            (row.text(0), id)
        }
    };
    if time.is_empty() {
        return Ok(vec![(format!(" AND createTime IS NULL AND id <= {id}"), None)]);
    }
    Ok(vec![
        (format!(" AND createTime = ? AND id <= {id}"), Some(time.clone())),
        (" AND createTime < ?".into(), Some(time)),
        (" AND createTime IS NULL".into(), None),
    ])
}

async fn newest(
    session: &mut Session,
    list: &str,
    time: Option<&str>,
    limit: usize,
) -> Result<Vec<Row>> {
    let sql = format!(
        "SELECT id, userId, (SELECT b.id FROM blog b WHERE b.id = thumb.blogId), {}, {} \
         FROM {list} ORDER BY thumb.createTime DESC, thumb.id DESC LIMIT {limit}",
        (session.dialect().unix_seconds)("createTime"),
        (session.dialect().time_as_text)("createTime"),
    );
    Ok(session.run(&sql, time.into_iter().map(Into::into).collect()).await?.rows)
}
