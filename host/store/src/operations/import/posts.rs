//! Adds a batch of posts, with the times that they had.

use std::collections::HashSet;

use itertools::Itertools;

use super::fate::Fate;
use super::parts::Parts;
use crate::connection::Session;
use crate::error::Result;
use crate::ids::PostId;
use crate::model::{Draft, Presence};
use crate::operations::posts;
use crate::store::MAX_LIST;
use crate::tables::authors;
use crate::tables::jobs::{self, ERASE, UserDigest};
use crate::tables::setup::Mode;
use crate::tables::targets;

/// At their largest they fill less than the 4 MiB that an old MySQL takes in one packet.
const POSTS_PER_PART: usize = 25;

pub struct PostRecord {
    pub id: PostId,
    /// `None` for a post that has been deleted.
    pub draft: Option<Draft>,
    pub created_seconds: i64,
    pub updated_seconds: i64,
}

/// Those of the ids that are or were a post's.
pub(super) async fn used(session: &mut Session, records: &[PostRecord]) -> Result<HashSet<PostId>> {
    let ids = records.iter().map(|record| record.id).collect_vec();
    let found = posts::presence(session, &ids).await?;
    let used = ids.into_iter().zip(found).filter(|(_, it)| *it != Presence::Absent);
    Ok(used.map(|(id, _)| id).collect())
}

/// Takes each post after its index among the fates.
pub(super) async fn add(
    tx: &mut Session,
    mode: &Mode,
    new: &[(usize, &PostRecord)],
    fates: &mut [Fate],
) -> Result<()> {
    let mut parts = Parts::new(new.chunks(POSTS_PER_PART));
    while let Some(part) = parts.next(tx).await? {
        let outcome = insert(tx, part).await;
        parts.settle(tx, part, outcome).await?;
    }
    for ((index, _), error) in parts.refused {
        fates[*index] = Fate::Refused(error);
    }

    let added = new.iter().filter(|(index, _)| matches!(fates[*index], Fate::Added));
    for ids in added.map(|(_, record)| record.id).collect_vec().chunks(MAX_LIST) {
        // Another program may have removed an earlier post of this id, and left its likes.
        let sql = format!(
            "SELECT id FROM blog b WHERE id IN ({}) \
             AND (EXISTS (SELECT 1 FROM thumb WHERE blogId = b.id) \
             OR EXISTS (SELECT 1 FROM thumbup_reaction WHERE target = b.id))",
            ids.iter().join(",")
        );
        let liked: Vec<_> =
            tx.rows(&sql).await?.iter().map(|row| row.post(0).map(Into::into)).try_collect()?;
        targets::recount(tx, &liked).await?;
        jobs::add_invalidation(
            tx,
            mode.redis().is_some(),
            ids.iter().map(|&id| id.into()).collect(),
        )
        .await?;
    }
    Ok(())
}

/// Takes those who have been erased since a time out of the posts that were just added.
pub(super) async fn clear_erased_authors(
    tx: &mut Session,
    new: &[(usize, &PostRecord)],
    (deployment, since_ms): (i64, i64),
) -> Result<()> {
    let rows =
        jobs::select(tx, "0", &format!("kind = {ERASE} AND startedMs >= {since_ms}")).await?;
    let erased: HashSet<_> = rows.into_iter().map(|mut row| UserDigest(row.text(1))).collect();
    for (_, PostRecord { id, draft, .. }) in new.iter().filter(|_| !erased.is_empty()) {
        let author = draft.as_ref().and_then(|draft| draft.author_id.as_ref());
        if let Some(author) =
            author.filter(|it| erased.contains(&UserDigest::new(deployment, &it.escaped())))
        {
            authors::clear(tx, author, &[*id]).await?;
        }
    }
    Ok(())
}

async fn insert(tx: &mut Session, part: &[(usize, &PostRecord)]) -> Result<()> {
    let (mut live, mut texts, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
    for (_, PostRecord { id, draft, created_seconds, updated_seconds }) in part {
        let Some(Draft { title, content, cover_img, author_id }) = draft else {
            deleted.push(format!("({id})"));
            continue;
        };
        let [created, updated] = [*created_seconds, *updated_seconds].map(tx.dialect().datetime);
        live.push(format!(
            "({id},{},?,?,?,{created},{updated})",
            authors::number(author_id.as_ref())
        ));
        texts.extend([title, content, cover_img].map(|text| text.as_str().into()));
    }
    if !live.is_empty() {
        let columns = "id, userId, title, content, coverImg, createTime, updateTime";
        tx.run(&format!("INSERT INTO blog ({columns}) VALUES {}", live.join(",")), texts).await?;
        let all =
            part.iter().filter_map(|(_, it)| Some((it.id, it.draft.as_ref()?.author_id.as_ref())));
        authors::set_texts(tx, &all.collect_vec()).await?;
    }
    if !deleted.is_empty() {
        tx.execute(&format!("INSERT INTO thumbup_deleted (blogId) VALUES {}", deleted.join(",")))
            .await?;
    }
    Ok(())
}
