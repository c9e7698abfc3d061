//! The likes of a post or of a user, the newest row first.

use super::Session;
use crate::error::Result;
use crate::ids::{PostId, UserId};
use crate::model::{Like, Page, Window};

pub(crate) async fn of_post(
    session: &mut Session,
    post: PostId,
    window: Window,
) -> Result<Page<Like>> {
    let index = session.dialect().pick("FORCE INDEX (thumbup_likers)", "INDEXED BY thumbup_likers");
    let rows =
        format!("thumb {index} WHERE blogId = {post} AND id <= {} ORDER BY id", window.highest);
    page(session, &rows, window).await
}

/// No index has this order, since one more would slow every like. So the user's entries in the unique
/// index are sorted; `+ 0` keeps the planner from walking the whole table instead.
pub(crate) async fn of_user(
    session: &mut Session,
    user: UserId,
    window: Window,
) -> Result<Page<Like>> {
    let rows =
        format!("thumb WHERE userId = {user} AND id + 0 <= {} ORDER BY id + 0", window.highest);
    page(session, &rows, window).await
}

/// Leaves out likes of deleted posts, which wait to be purged.
async fn page(session: &mut Session, rows: &str, window: Window) -> Result<Page<Like>> {
    let sql = format!(
        "SELECT t.id, t.userId, b.id, {} FROM (SELECT id FROM {rows} DESC LIMIT {}) p \
         JOIN thumb t ON t.id = p.id LEFT JOIN blog b ON b.id = t.blogId ORDER BY t.id DESC",
        session.dialect().unix_seconds("t.createTime"),
        window.limit + 1
    );
    let rows = session.rows(&sql).await?;
    let mut items = Vec::new();
    for row in rows.iter().take(window.limit) {
        if let (Ok(user), Ok(post)) = (row.user(1), row.post(2)) {
            items.push(Like { user, post, liked: true, unix_seconds: row.integer(3)? });
        }
    }
    Ok(Page { items, next: rows.get(window.limit).map(|row| row.integer(0)).transpose()? })
}
