//! Reads the tables in pages, for `check` and `adopt`.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::ids::{PostId, UserId};
use crate::kinds::Counts;
use crate::model::Like;
use crate::names::{Target, TargetId};
use crate::schema::migrate;
use crate::store::{Store, retry};
use crate::tables::targets::{self, CountsByTarget};

const TARGETS_PER_PAGE: usize = 500;
/// With every kind, their rows are under what a tablet gives to one query.
const TARGETS_PER_SHARDED_PAGE: usize = 150;
const LIKES_PER_PAGE: usize = 2_000;

#[derive(Clone)]
pub struct Tally {
    /// `None` if no target has this number.
    pub stored: Option<(Target, Counts)>,
    pub rows: Counts,
}

impl Store {
    /// Counts and rows of the next targets' numbers, from `-i64::MAX` up, and the number that the next
    /// page comes after, if there is one.
    pub async fn tallies(&self, after: i64) -> Result<(Vec<Tally>, Option<i64>)> {
        let session = &mut self.reader().await?;
        session.be_patient();
        // `adopt` looks at the Java system's tables before it adds ours.
        let has_ours = migrate::has_tables(session).await?;
        let after = if has_ours { after } else { after.max(0) };
        let (table, name, counts) = match after < 0 {
            true => ("thumbup_target", "name", "counts"),
            false => ("blog", "''", session.dialect().count),
        };
        let end = page_end(session, table, after).await?.or((after < 0).then_some(0));
        let range =
            |column| format!("{column} > {after} AND {column} <= {}", end.unwrap_or(i64::MAX));
        let queries = [
            Some(format!("SELECT id, -1, 0, {counts}, {name} FROM {table} WHERE {}", range("id"))),
            (after >= 0).then(|| {
                let range = range("blogId");
                format!(
                    "SELECT blogId, 0, COUNT(*), NULL, '' FROM thumb WHERE {range} GROUP BY blogId"
                )
            }),
            has_ours.then(|| {
                let rows = format!("thumbup_reaction WHERE {}", range("target"));
                format!("SELECT target, kind, COUNT(*), NULL, '' FROM {rows} GROUP BY target, kind")
            }),
        ];
        // From one snapshot, so that a commit in between cannot look like drift.
        if self.is_sharded() {
            session.begin_snapshot().await?;
        }
        let mut tallies = BTreeMap::new();
        for mut row in session.union(&queries.into_iter().flatten().collect_vec()).await? {
            let id = TargetId(row.integer(0)?);
            let tally =
                tallies.entry(id).or_insert(Tally { stored: None, rows: Counts::default() });
            if let Some(kind) = row.kind(1)? {
                tally.rows.set(kind, tally.rows.get(kind) + row.integer(2)?);
            } else if row.integer(1)? == -1 {
                let counts = Counts::parse(&row.text(3));
                tally.stored = Some((Target::stored(id, &row.text(4)), counts));
            }
        }
        Ok((tallies.into_values().collect(), end))
    }

    /// Sets the targets' counts to their rows, and returns them.
    pub async fn recount(&self, wrong: &[Target]) -> Result<CountsByTarget> {
        retry(|| async {
            let mut tx = self.begin().await?;
            tx.be_patient();
            let all = targets::recount(&mut tx, wrong).await?;
            tx.commit().await?;
            Ok(all)
        })
        .await
    }

    /// Those of the posts that exist.
    pub async fn live_posts(&self, posts: impl Iterator<Item = PostId>) -> Result<HashSet<PostId>> {
        let ids = posts.map(TargetId::from).collect();
        let live = targets::by_number(&mut self.reader().await?, ids).await?;
        Ok(live.values().filter_map(Target::post).collect())
    }

    /// Every like of these users, however many.
    pub async fn likes_of(&self, users: &[UserId]) -> Result<HashSet<Like>> {
        let session = &mut self.reader().await?;
        session.be_patient();
        let users = users.iter().join(",");
        let sql =
            format!("SELECT userId, blogId FROM thumb WHERE userId IN ({users}) AND blogId > 0");
        session.rows(&sql).await?.iter().map(|row| Ok((row.user(0)?, row.post(1)?))).collect()
    }

    /// The next likes in the order of user and post; none at the end.
    pub async fn likes_after(&self, after: Option<Like>) -> Result<Vec<Like>> {
        let session = &mut self.reader().await?;
        let (user, post) = after.map_or((1, 0), |(user, post)| (user.get(), post.get()));
        let sql = format!(
            "SELECT userId, blogId FROM thumb WHERE userId >= {user} AND blogId > 0 \
             AND (userId > {user} OR blogId > {post}) ORDER BY userId, blogId LIMIT {LIKES_PER_PAGE}"
        );
        session.rows(&sql).await?.iter().map(|row| Ok((row.user(0)?, row.post(1)?))).collect()
    }
}

async fn page_end(session: &mut Session, table: &str, after: i64) -> Result<Option<i64>> {
    let size = if session.shards().is_some() { TARGETS_PER_SHARDED_PAGE } else { TARGETS_PER_PAGE };
    let sql =
        format!("SELECT id FROM {table} WHERE id > {after} ORDER BY id LIMIT 1 OFFSET {size}");
    session.rows(&sql).await?.pop().map(|row| row.integer(0)).transpose()
}
