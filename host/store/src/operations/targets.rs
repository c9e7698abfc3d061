//! Targets other than posts: listing and deleting them. And the purge, which follows any deletion.

use foldhash::HashSet;
use itertools::Itertools;

use super::jobs::Purge;
use super::sweeps;
use crate::engine::placeholders;
use crate::error::{Refusal, Result};
use crate::names::Target;
use crate::row::Value;
use crate::store::{MAX_LIST, Store, retry};
use crate::sweep::Sweep;
use crate::tables::jobs::{self, Invalidation};
use crate::tables::reactions::{self, ALL_TABLES, Owner};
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

    /// Takes targets of one type. Their reactions count nowhere from now on, and jobs remove them. It refuses
    /// either side of a merge, which would bring some back.
    pub async fn delete_targets(&self, mode: &Mode, targets: &[Target]) -> Result<Invalidation> {
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::guard(&mut tx, mode).await?;
            let merging = sweeps::running(&mut tx)
                .await?
                .iter()
                .filter_map(Sweep::sides)
                .flatten()
                .collect::<HashSet<_>>();
            if targets.iter().any(|it| merging.contains(&it.into())) {
                return Err(Refusal::Merging.into());
            }
            let rows = targets::lock(&mut tx, targets).await?;
            let rows = rows.iter().filter(|(target, _)| !target.must_be_created());
            let rows = rows.map(|(target, row)| (target, row.id, None)).collect_vec();
            for some in rows.chunks(MAX_LIST) {
                let names = some.iter().filter_map(|it| it.0.name()).map(Value::from).collect_vec();
                let list = placeholders(names.len());
                tx.defer(format!("DELETE FROM thumbup_target WHERE name IN ({list})"), names)
                    .await?;
            }
            for &(target, id, _) in &rows {
                jobs::add_purge(&mut tx, target, id).await?;
            }
            pending::add_deletions(&mut tx, &rows).await?;
            let stale =
                jobs::add_invalidation(&mut tx, mode.redis().is_some(), targets.into()).await?;
            tx.commit().await.map(|()| stale)
        })
        .await
    }

    /// Removes some reactions of a deleted target, in a transaction short enough to hold nobody up.
    /// Returns whether there may be more.
    pub async fn purge(&self, Purge { target, type_name }: &Purge) -> Result<bool> {
        retry(|| async {
            let owner = Owner::Target(*target, type_name);
            let rows =
                reactions::find(&mut self.reader().await?, &owner, ALL_TABLES, PURGE_PAGE).await?;
            if rows.is_empty() {
                return Ok(false);
            }
            let mut tx = self.begin().await?;
            // Another program may have put a post back, and then its likes count again. On shards, the
            // job commits before the deletion, which may fail alone.
            if targets::exists(&mut tx, *target).await? {
                return tx.rollback().await.map(|()| false);
            }
            reactions::delete_strays(&mut tx, &rows.iter().collect_vec()).await?;
            tx.commit().await.map(|()| rows.len() == PURGE_PAGE)
        })
        .await
    }
}
