//! Targets other than posts: listing and deleting them. And the purge, which follows any deletion.

use itertools::Itertools;

use super::jobs::Purge;
use crate::error::Result;
use crate::model::Table;
use crate::names::Target;
use crate::store::{Store, retry};
use crate::tables::jobs::{self, Invalidation};
use crate::tables::reactions::{self, Stray};
use crate::tables::setup::{self, Mode};
use crate::tables::{pending, targets};

const PURGE_PAGE: usize = 2_000;

impl Store {
    /// Those that have reactions, in the order of their names.
    pub async fn targets_after(&self, last: Option<&Target>, limit: usize) -> Result<Vec<Target>> {
        let sql =
            format!("SELECT name FROM thumbup_target WHERE name > ? ORDER BY name LIMIT {limit}");
        let last = last.and_then(Target::name).unwrap_or_default();
        let rows = self.reader().await?.run(&sql, vec![last.into()]).await?.rows;
        Ok(rows.into_iter().map(|mut row| Target::Named(row.text(0).into())).collect())
    }

    /// Its reactions count nowhere from now on, and a job removes them.
    pub async fn delete_target(&self, mode: &Mode, target: &Target) -> Result<Invalidation> {
        let Some(name) = target.name() else { return Ok(Invalidation::default()) };
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::guard(&mut tx, mode).await?;
            if let Some(row) =
                targets::lock(&mut tx, std::slice::from_ref(target)).await?.get(target)
            {
                tx.run("DELETE FROM thumbup_target WHERE name = ?", vec![name.into()]).await?;
                jobs::add_purge(&mut tx, target, row.id).await?;
                pending::add_deletion(&mut tx, (target, row.id), None).await?;
            }
            let stale =
                jobs::add_invalidation(&mut tx, mode.redis().is_some(), vec![target.clone()])
                    .await?;
            tx.commit().await.map(|()| stale)
        })
        .await
    }

    /// Removes some reactions of a deleted target, in a transaction short enough to hold nobody up.
    /// Returns whether there may be more.
    pub async fn purge(&self, Purge { target: id, type_name }: &Purge) -> Result<bool> {
        retry(|| async {
            let (mut tx, mut has_more) = (self.begin().await?, false);
            for table in [id.post().map(|_| Table::Likes), Some(Table::Reactions)].into_iter().flatten() {
                // Another program may have put a post back, and then its likes count again.
                let page = format!(
                    "SELECT {} FROM {} r WHERE r.{} = {id} \
                     AND NOT EXISTS (SELECT 1 FROM blog WHERE id = {id} AND id > 0) LIMIT {PURGE_PAGE}",
                    Stray::columns(&tx, table),
                    table.name(),
                    table.target_column()
                );
                let rows = tx.rows(&page).await?;
                let rows: Vec<_> = rows.iter().map(|row| Stray::read(table, row)).try_collect()?;
                let typed = rows.iter().map(|row| (row, type_name.as_str())).collect_vec();
                reactions::delete_strays(&mut tx, &typed).await?;
                has_more |= rows.len() == PURGE_PAGE;
            }
            tx.commit().await.map(|()| has_more)
        })
        .await
    }
}
