//! Targets of any type: their counts, their numbers, and the end of their life.

use std::collections::HashMap;

use itertools::Itertools;

use super::invalidations::{self, Invalidation};
use super::posts;
use super::setup::{self, Mode};
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::{Counts, Kinds};
use crate::model::{Presence, Table};
use crate::names::{Target, TargetId};
use crate::store::{Store, retry};
use crate::tables::events;
use crate::tables::reactions::{self, Stray};
use crate::tables::targets::{self, CountsByTarget};

const PURGE_PAGE: usize = 2_000;

impl Store {
    /// In the order asked.
    pub async fn counts(&self, asked: &[Target]) -> Result<Vec<Presence<Counts>>> {
        let session = &mut self.reader().await?;
        let ids = asked.iter().filter_map(Target::post).collect_vec();
        let mut posts = posts::counts(session, &ids).await?.into_iter();
        let named = asked.iter().filter(|target| target.post().is_none()).collect_vec();
        let named = targets::read(session, named).await?;
        let each = asked.iter().map(|target| match target {
            Target::Post(_) => posts.next().expect("one for each post"),
            Target::Named(_) => named.get(target).cloned().map_or(Presence::Absent, Presence::Live),
        });
        Ok(each.map(|found| found.map(|counts| counts.at_least(Kinds::NONE))).collect())
    }

    /// Gives a number to each of these that has none. None may be a post.
    pub async fn number_targets(&self, mode: &Mode, new: &[Target]) -> Result<CountsByTarget> {
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::guard(&mut tx, mode).await?;
            let mut found = targets::read(&mut tx, new).await?;
            let missing = new.iter().filter(|target| !found.contains_key(target)).collect_vec();
            found.extend(targets::create(&mut tx, missing).await?);
            tx.commit().await?;
            Ok(found)
        })
        .await
    }

    /// Those of the numbers that a target has now.
    pub async fn targets_by_number(&self, ids: Vec<TargetId>) -> Result<HashMap<TargetId, Target>> {
        targets::by_number(&mut self.reader().await?, ids).await
    }

    /// The next targets other than posts to have got a number since `last`, which starts at `NONE`. None
    /// can appear later among those that were passed.
    pub async fn targets_since(
        &self,
        last: TargetId,
        limit: usize,
    ) -> Result<Vec<(TargetId, Target)>> {
        let session = &mut self.reader().await?;
        let sql = format!(
            "SELECT id, name FROM thumbup_target WHERE id < {last} ORDER BY id DESC LIMIT {limit}"
        );
        let rows = session.rows(&sql).await?.into_iter().map(|mut row| {
            let id = TargetId(row.integer(0)?);
            Ok((id, Target::stored(id, &row.text(1))))
        });
        rows.collect()
    }

    /// Retires the number of a target that is not a post, unless that has happened already, and leaves
    /// its reactions for [`Self::purge_deleted`].
    pub async fn delete_target(&self, mode: &Mode, edit: &Invalidation) -> Result<()> {
        let Invalidation { target, id, .. } = edit;
        let Some(name) = target.name() else { return Ok(()) };
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::guard(&mut tx, mode).await?;
            if targets::lock(&mut tx, [target]).await?.get(target).is_some_and(|it| it.id == *id) {
                tx.run("DELETE FROM thumbup_target WHERE name = ?", vec![name.into()]).await?;
                let retire = format!("INSERT INTO thumbup_retired VALUES ({id}, ?, 0)");
                tx.run(&retire, vec![name.into()]).await?;
                invalidations::add(&mut tx, mode, [edit]).await?;
                events::append_deletion(&mut tx, target, None).await?;
            }
            tx.commit().await
        })
        .await
    }

    /// Removes some reactions of a deleted target, in a transaction short enough to hold nobody up.
    /// Returns whether there may be more.
    pub async fn purge_deleted(&self) -> Result<bool> {
        retry(|| async {
            let Some((id, target)) = next_to_purge(&mut self.reader().await?).await? else {
                return Ok(false);
            };
            let mut tx = self.begin().await?;
            let mut is_done = true;
            let tables = [id.post().map(|_| Table::Likes), Some(Table::Reactions)];
            for table in tables.into_iter().flatten() {
                is_done &= purge_page(&mut tx, table, id, target.type_name()).await? < PURGE_PAGE;
            }
            if is_done {
                let (table, key) = if id.post().is_some() {
                    ("thumbup_deleted", "blogId")
                } else {
                    ("thumbup_retired", "id")
                };
                tx.execute(&format!("UPDATE {table} SET purged = 1 WHERE {key} = {id}")).await?;
            }
            tx.commit().await?;
            Ok(true)
        })
        .await
    }
}

async fn next_to_purge(session: &mut Session) -> Result<Option<(TargetId, Target)>> {
    let sql = "SELECT blogId, '' FROM thumbup_deleted WHERE purged = 0 \
               UNION ALL SELECT id, name FROM thumbup_retired WHERE purged = 0 LIMIT 1";
    let Some(mut row) = session.rows(sql).await?.pop() else {
        return Ok(None);
    };
    let id = TargetId(row.integer(0)?);
    Ok(Some((id, Target::stored(id, &row.text(1)))))
}

/// Returns how many rows it removed.
async fn purge_page(
    tx: &mut Session,
    table: Table,
    id: TargetId,
    type_name: &str,
) -> Result<usize> {
    // Another program may have put a post back, and then its likes count again.
    let page = format!(
        "SELECT {} FROM {} r WHERE r.{} = {id} \
         AND NOT EXISTS (SELECT 1 FROM blog WHERE id = {id} AND id > 0) LIMIT {PURGE_PAGE}",
        Stray::columns(tx, table),
        table.name(),
        table.target_column()
    );
    let rows: Vec<_> =
        tx.rows(&page).await?.iter().map(|row| Stray::read(table, row)).try_collect()?;
    reactions::delete_strays(tx, &rows.iter().map(|row| (row, Some(type_name))).collect_vec())
        .await?;
    Ok(rows.len())
}
