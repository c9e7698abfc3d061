//! Edits whose post has yet to be dropped from the cache in Redis.
//!
//! A note is committed with its edit. So if the editing host dies, or cannot reach Redis, any other
//! host finds the note and drops the post.

use itertools::Itertools;

use super::{Database, Session};
use crate::error::Result;
use crate::ids::PostId;

const PAGE: usize = 200;

#[derive(Clone, Copy)]
pub(crate) struct Note {
    pub(crate) post: PostId,
    /// Keeps one edit from clearing another's note.
    token: i64,
}

impl Note {
    pub(crate) fn new(post: PostId) -> Self {
        Self { post, token: fastrand::i64(0..) }
    }
}

pub(super) async fn add(tx: &mut Session, Note { post, token }: Note) -> Result<()> {
    tx.execute(&format!("INSERT INTO thumbup_edit VALUES ({post}, {token})")).await.map(drop)
}

pub(crate) async fn some(session: &mut Session) -> Result<Vec<Note>> {
    let rows =
        session.rows(&format!("SELECT blogId, token FROM thumbup_edit LIMIT {PAGE}")).await?;
    rows.iter().map(|row| Ok(Note { post: row.post(0)?, token: row.integer(1)? })).collect()
}

pub(crate) async fn clear(database: &Database, notes: &[Note]) -> Result<()> {
    let each =
        notes.iter().map(|Note { post, token }| format!("(blogId = {post} AND token = {token})"));
    let sql = format!("DELETE FROM thumbup_edit WHERE {}", each.format(" OR "));
    let mut tx = database.begin().await?;
    tx.execute(&sql).await?;
    tx.commit().await
}
