//! Posts, and the marks that deleted ones leave.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::ids::PostId;
use crate::model::{Draft, Post, Presence, rfc3339};
use crate::row::Row;
use crate::store::{MAX_LIST, Store, retry};
use crate::tables::jobs::{self, Invalidation};
use crate::tables::setup::{self, Mode};
use crate::tables::{authors, pending, targets};

pub struct Saved {
    pub post: Post,
    pub like_count: i64,
    pub created: bool,
}

impl Store {
    /// Each post with its count, in the order of `ids`.
    pub async fn posts(&self, ids: &[PostId]) -> Result<Vec<Presence<(Post, i64)>>> {
        let targets = ids.iter().map(|&id| id.into()).collect_vec();
        get_all(&mut self.reader_of(&targets).await?, ids).await
    }

    /// The title of each post, in the order of `ids`.
    pub async fn titles(&self, ids: &[PostId]) -> Result<Vec<Presence<String>>> {
        let session = &mut self.reader().await?;
        look_up(session, ids, &["title"], |_, mut row| Ok(row.text(0))).await
    }

    /// Creates or replaces a post, unless its id has been deleted.
    pub async fn put_post(
        &self,
        mode: &Mode,
        id: PostId,
        draft: &Draft,
    ) -> Result<(Presence<Saved>, Invalidation)> {
        retry(|| async {
            let (mut tx, stale) = begin_edit(self, mode, id).await?;
            let created = lock(&mut tx, id).await?.is_none();
            write(&mut tx, id, draft, created).await?;
            // Asked only now that the row is locked, so that a concurrent delete has finished.
            if created && missing::<()>(&mut tx, id).await? == Presence::Deleted {
                tx.rollback().await?;
                return Ok((Presence::Deleted, stale));
            }
            if created {
                // Another program may have removed an earlier post of this id, and left its likes.
                targets::recount(&mut tx, &[id.into()]).await?;
            }
            let saved = get_all(&mut tx, &[id]).await?.remove(0);
            tx.commit().await?;
            Ok((saved.map(|(post, like_count)| Saved { post, like_count, created }), stale))
        })
        .await
    }

    /// Fills an empty database in one transaction.
    pub async fn create_posts(&self, posts: &[(PostId, Draft)]) -> Result<()> {
        let mut tx = self.begin().await?;
        for (id, draft) in posts {
            write(&mut tx, *id, draft, true).await?;
        }
        tx.commit().await
    }

    /// Deletes a post, and leaves its likes to a job. Returns how things stood before.
    pub async fn delete_post(
        &self,
        mode: &Mode,
        id: PostId,
    ) -> Result<(Presence<()>, Invalidation)> {
        retry(|| async {
            let (mut tx, stale) = begin_edit(self, mode, id).await?;
            let before = if let Some(mut row) = lock(&mut tx, id).await? {
                authors::set_texts(&mut tx, &[(id, None)]).await?;
                tx.execute(&format!("DELETE FROM blog WHERE id = {id}")).await?;
                let keep = (tx.dialect().on_conflict)("blogId", &["blogId"]);
                tx.execute(&format!("INSERT INTO thumbup_deleted (blogId) VALUES ({id}) {keep}"))
                    .await?;
                jobs::add_purge(&mut tx, &id.into(), id.into()).await?;
                pending::add_deletions(
                    &mut tx,
                    &[(&id.into(), id.into(), authors::read(&mut row, 0))],
                )
                .await?;
                Presence::Live(())
            } else {
                missing(&mut tx, id).await?
            };
            tx.commit().await?;
            Ok((before, stale))
        })
        .await
    }
}

/// In the order of `ids`.
pub(super) async fn presence(session: &mut Session, ids: &[PostId]) -> Result<Vec<Presence<()>>> {
    look_up(session, ids, &["0"], |_, _| Ok(())).await
}

pub(super) async fn get_all(
    session: &mut Session,
    ids: &[PostId],
) -> Result<Vec<Presence<(Post, i64)>>> {
    let [created, updated] = ["createTime", "updateTime"].map(session.dialect().unix_seconds);
    let ([number, text], count) = (authors::COLUMNS, session.dialect().count);
    let columns = ["title", "content", "coverImg", &created, &updated, count, number, text];
    look_up(session, ids, &columns, |id, mut row| {
        let draft = Draft {
            title: row.text(0),
            content: row.text(1),
            cover_img: row.text(2),
            author_id: authors::read(&mut row, 6),
        };
        let (created_at, updated_at) = (rfc3339(row.integer(3)?), rfc3339(row.integer(4)?));
        Ok((Post { id, draft, created_at, updated_at }, row.count(5)?))
    })
    .await
}

/// Asks both tables together, so that a post being deleted is in one of them.
async fn look_up<T: Clone>(
    session: &mut Session,
    ids: &[PostId],
    columns: &[&str],
    read: impl Fn(PostId, Row) -> Result<T>,
) -> Result<Vec<Presence<T>>> {
    let (width, columns, nulls) =
        (columns.len(), columns.join(", "), "NULL, ".repeat(columns.len()));
    let mut found = HashMap::new();
    for ids in ids.iter().unique().collect_vec().chunks(MAX_LIST) {
        let list = ids.iter().join(",");
        let queries = [
            format!("SELECT {columns}, id, 1 FROM blog WHERE id IN ({list})"),
            format!("SELECT {nulls}blogId, 0 FROM thumbup_deleted WHERE blogId IN ({list})"),
        ];
        for row in session.union(&queries).await? {
            let id = row.post(width)?;
            if row.integer(width + 1)? == 1 {
                found.insert(id, Presence::Live(read(id, row)?));
            } else {
                found.entry(id).or_insert(Presence::Deleted);
            }
        }
    }
    Ok(ids.iter().map(|id| found.get(id).cloned().unwrap_or(Presence::Absent)).collect())
}

/// Those of the ids that have been deleted.
pub(super) async fn deleted(session: &mut Session, ids: &[PostId]) -> Result<HashSet<PostId>> {
    if ids.is_empty() {
        return Ok(HashSet::new());
    }
    let list = ids.iter().join(",");
    let sql = format!("SELECT blogId FROM thumbup_deleted WHERE blogId IN ({list})");
    session.rows(&sql).await?.iter().map(|row| row.post(0)).collect()
}

/// Tells apart the two reasons why `blog` has no row.
async fn missing<T>(session: &mut Session, id: PostId) -> Result<Presence<T>> {
    let was_deleted = deleted(session, &[id]).await?.contains(&id);
    Ok(if was_deleted { Presence::Deleted } else { Presence::Absent })
}

async fn write(tx: &mut Session, id: PostId, draft: &Draft, new: bool) -> Result<()> {
    let sql = if new {
        "INSERT INTO blog (title, content, coverImg, userId, id) VALUES (?, ?, ?, ?, ?)"
    } else {
        "UPDATE blog SET title = ?, content = ?, coverImg = ?, userId = ?, \
         updateTime = CURRENT_TIMESTAMP WHERE id = ?"
    };
    let texts = [&draft.title, &draft.content, &draft.cover_img].map(|text| text.as_str().into());
    let ids = [authors::number(draft.author_id.as_ref()), id.get()].map(Into::into);
    tx.run(sql, texts.into_iter().chain(ids).collect()).await?;
    authors::set_texts(tx, &[(id, draft.author_id.as_ref())]).await
}

async fn begin_edit(store: &Store, mode: &Mode, id: PostId) -> Result<(Session, Invalidation)> {
    store.reach(&id.into())?;
    let mut tx = store.begin().await?;
    setup::guard(&mut tx, mode).await?;
    let stale = jobs::add_invalidation(&mut tx, mode.redis().is_some(), vec![id.into()]).await?;
    Ok((tx, stale))
}

/// Returns a row with the post's author, if the post exists.
async fn lock(tx: &mut Session, id: PostId) -> Result<Option<Row>> {
    let columns = authors::COLUMNS.join(", ");
    let sql = format!("SELECT {columns} FROM blog WHERE id = {id}{}", tx.dialect().for_update);
    Ok(tx.rows(&sql).await?.pop())
}
