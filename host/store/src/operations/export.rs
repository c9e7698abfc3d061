//! Reads everything as of one moment, in pages.
//!
//! The order depends on the data alone, and never on row ids, targets' numbers, kinds' places or a
//! collation. So equal data gives equal output on every engine.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::posts;
use super::sanctions::Party;
use crate::connection::Session;
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::kinds::Kind;
use crate::model::{Draft, Post, Presence, Reaction, Table};
use crate::names::{POST, Target, TargetId, User};
use crate::restrictions::Sanction;
use crate::row::{Row, Value};
use crate::store::{MAX_LIST, Store};
use crate::tables::jobs::{ERASE, NEVER};
use crate::tables::restrictions::{self, RestrictionRow};
use crate::tables::targets::{self, SELECT_NAMED, TargetRow};
use crate::tables::types;
use crate::types::Type;

const ROWS_PER_PAGE: usize = 5_000;
/// A post may take 70 kB.
const POSTS_PER_PAGE: usize = 200;

pub enum Exported<'a> {
    Post(&'a Post),
    DeletedPost(PostId),
    /// With the name of its kind.
    Reaction(&'a Reaction, &'a str),
    /// The same, of a banned user.
    Hidden(&'a Reaction, &'a str),
}

/// The database as it was at the first read. It holds up no writer. Shards have no moment in common, and end
/// a long transaction, so there each page is as it was when it was read.
pub struct Snapshot(Session);

impl Store {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let mut session = self.reader().await?;
        session.be_patient();
        if !self.is_sharded() {
            session.begin_snapshot().await?;
        }
        Ok(Snapshot(session))
    }
}

impl Snapshot {
    /// By name.
    pub async fn types(&mut self) -> Result<Vec<Type>> {
        let types = types::select(&mut self.0, &[]).await?;
        Ok(types.into_iter().sorted_by(|a, b| a.name.cmp(&b.name)).collect())
    }

    /// Gives `take` each ban and lock. A user who is being erased is not named.
    pub async fn sanctions<E: From<Error>>(
        &mut self,
        mut take: impl FnMut(Party, Sanction) -> Result<(), E>,
    ) -> Result<(), E> {
        let erased = self.users_being_erased().await?;
        restrictions::read_all(&mut self.0, |RestrictionRow { subject, name, state }| {
            let party = match state.sanction {
                Sanction::None | Sanction::LiftedBan => None,
                Sanction::Lock => Target::from_short(&name).map(Party::Target),
                Sanction::Ban | Sanction::BanKeepingReactions => {
                    let user = name.parse().ok().filter(|user| !erased.contains(user));
                    Some(user.map_or(Party::ErasedUser(subject), Party::User))
                }
            };
            party.map_or(Ok(()), |party| take(party, state.sanction))
        })
        .await
    }

    async fn users_being_erased(&mut self) -> Result<HashSet<User>> {
        let sql =
            format!("SELECT subject FROM thumbup_job WHERE kind = {ERASE} AND doneMs = {NEVER}");
        Ok(self.0.rows(&sql).await?.iter_mut().filter_map(|row| row.any_user(0)).collect())
    }

    /// Gives `take` all that the type has, posts before their likes. Reactions that count nowhere, as
    /// those of a deleted target, are left out. So is all that belongs to a user who is being erased.
    pub async fn read<E: From<Error>>(
        &mut self,
        of: &Type,
        take: &mut impl FnMut(Exported) -> Result<(), E>,
    ) -> Result<(), E> {
        let erased = self.users_being_erased().await?;
        let has_hidden = !self.0.rows("SELECT 1 FROM thumbup_hidden LIMIT 1").await?.is_empty();
        let take = &mut |exported: Exported| match exported {
            Exported::Reaction(it, _) | Exported::Hidden(it, _) if erased.contains(&it.user) => {
                Ok(())
            }
            Exported::Post(post)
                if post.draft.author_id.as_ref().is_some_and(|it| erased.contains(it)) =>
            {
                let draft = Draft { author_id: None, ..post.draft.clone() };
                take(Exported::Post(&Post { draft, ..post.clone() }))
            }
            exported => take(exported),
        };
        if of.name == POST {
            self.posts(take).await?;
            self.likes(take).await?;
        }
        let mut last = None;
        loop {
            let page = self.targets_after(of, last).await?;
            // Small targets share a query. Their counts only say which to try together.
            let (mut start, mut rows) = (0, 0);
            for (end, (_, TargetRow { counts, .. })) in page.iter().enumerate() {
                let own = counts.kinds().iter().map(|kind| counts.get(kind).max(0) as usize);
                let own = own.fold(0, usize::saturating_add);
                if own.saturating_add(rows) > ROWS_PER_PAGE && end > start {
                    self.reactions((of, Table::Reactions), &page[start..end], take).await?;
                    (start, rows) = (end, 0);
                }
                rows = own.saturating_add(rows);
            }
            let Some((target, _)) = page.last() else { break };
            self.reactions((of, Table::Reactions), &page[start..], take).await?;
            if has_hidden {
                self.reactions((of, Table::Hidden), &page, take).await?;
            }
            last = Some(target.clone());
        }
        Ok(())
    }

    async fn posts<E: From<Error>>(
        &mut self,
        take: &mut impl FnMut(Exported) -> Result<(), E>,
    ) -> Result<(), E> {
        for (table, id, is_live) in [("blog", "id", true), ("thumbup_deleted", "blogId", false)] {
            let mut last = 0;
            loop {
                let sql = format!(
                    "SELECT {id} FROM {table} WHERE {id} > {last} AND {id} <= {} \
                     ORDER BY {id} LIMIT {POSTS_PER_PAGE}",
                    i64::MAX
                );
                let rows = self.0.rows(&sql).await?;
                let ids: Vec<PostId> = rows.iter().map(|row| row.post(0)).try_collect()?;
                for (&id, found) in ids.iter().zip(posts::get_all(&mut self.0, &ids).await?) {
                    match found {
                        Presence::Live((post, _)) if is_live => take(Exported::Post(&post))?,
                        Presence::Deleted => take(Exported::DeletedPost(id))?,
                        _ => {}
                    }
                }
                let Some(id) = ids.last() else { break };
                last = id.get();
            }
        }
        Ok(())
    }

    /// The rows of `thumb`, by user and post, which is the order of its unique index.
    async fn likes<E: From<Error>>(
        &mut self,
        take: &mut impl FnMut(Exported) -> Result<(), E>,
    ) -> Result<(), E> {
        let dialect = self.0.dialect();
        let (time, join) = ((dialect.unix_seconds)("t.createTime"), dialect.join_in_order);
        let (mut user, mut post) = (1, 0);
        loop {
            let sql = format!(
                "SELECT t.userId, blogId, {time} FROM thumb t {join} blog b ON b.id = blogId \
                 WHERE t.userId >= {user} AND (t.userId > {user} OR blogId > {post}) AND blogId > 0 \
                 ORDER BY t.userId, blogId LIMIT {ROWS_PER_PAGE}"
            );
            let rows = self.0.rows(&sql).await?;
            for row in &rows {
                let (liker, liked) = (row.user(0)?, row.post(1)?);
                // A table that another program made may lack the index, and have a pair twice.
                if (liker.get(), liked.get()) != (user, post) {
                    let (kind, unix_ms) = (Kind::LIKE, row.integer(2)?.saturating_mul(1_000));
                    let like = Reaction { user: liker.into(), target: liked.into(), kind, unix_ms };
                    take(Exported::Reaction(&like, "like"))?;
                }
                (user, post) = (liker.get(), liked.get());
            }
            if rows.len() < ROWS_PER_PAGE {
                return Ok(());
            }
        }
    }

    async fn targets_after(
        &mut self,
        of: &Type,
        last: Option<Target>,
    ) -> Result<Vec<(Target, TargetRow)>> {
        if of.name == POST {
            let after = last.and_then(|it| it.post()).map_or(0, PostId::get);
            let sql = format!(
                "SELECT 0, '', id, 0, 0, {} FROM blog WHERE id > {after} AND id <= {} ORDER BY id LIMIT {MAX_LIST}",
                self.0.dialect().count,
                i64::MAX
            );
            return self.0.rows(&sql).await?.iter_mut().map(targets::parse).collect();
        }
        let mut range = types::name_range(&of.name);
        if let Some(name) = last.as_ref().and_then(Target::name) {
            range[0] = name.into();
        }
        let sql =
            format!("{SELECT_NAMED} WHERE name > ? AND name < ? ORDER BY name LIMIT {MAX_LIST}");
        self.0.run(&sql, range).await?.rows.iter_mut().map(targets::parse).collect()
    }

    /// The table's rows for these targets.
    async fn reactions<E: From<Error>>(
        &mut self,
        of @ (_, table): (&Type, Table),
        targets: &[(Target, TargetRow)],
        take: &mut impl FnMut(Exported) -> Result<(), E>,
    ) -> Result<(), E> {
        let index = if table == Table::Hidden { "thumbup_hidden_pair" } else { "thumbup_pair" };
        let (name, index) = (table.name(), (self.0.dialect().by_index)(index));
        let from = format!("SELECT userId, target, kind, createTime FROM {name}{index}");
        if targets.len() > 1 {
            let ids = targets.iter().map(|(_, row)| row.id).join(",");
            let sql = format!("{from} WHERE target IN ({ids}) LIMIT {}", ROWS_PER_PAGE + 1);
            let rows = self.0.rows(&sql).await?;
            if rows.len() <= ROWS_PER_PAGE {
                return emit_sorted(of, targets, reaction_rows(rows)?, take);
            }
        }
        for target in targets {
            let (id, mut last) = (target.1.id, String::new());
            let sql = format!(
                "{from} WHERE target = {id} AND userId > ? ORDER BY userId LIMIT {ROWS_PER_PAGE}"
            );
            loop {
                let mut rows =
                    reaction_rows(self.0.run(&sql, vec![Value::Text(last)]).await?.rows)?;
                let is_full = rows.len() == ROWS_PER_PAGE;
                if is_full {
                    // The last user may have more kinds on the next page.
                    let cut = rows[ROWS_PER_PAGE - 1].user.clone();
                    rows.retain(|row| row.user != cut);
                }
                let next = rows.last().filter(|_| is_full).map(|row| row.user.clone());
                emit_sorted(of, std::slice::from_ref(target), rows, take)?;
                let Some(next) = next else { break };
                last = next;
            }
        }
        Ok(())
    }
}

/// A row of `thumbup_reaction`.
struct ReactionRow {
    user: String,
    target: TargetId,
    kind: Option<Kind>,
    unix_ms: i64,
}

fn reaction_rows(rows: Vec<Row>) -> Result<Vec<ReactionRow>> {
    let each = rows.into_iter().map(|mut row| {
        let target = TargetId(row.integer(1)?);
        Ok(ReactionRow { user: row.text(0), target, kind: row.kind(2)?, unix_ms: row.integer(3)? })
    });
    each.collect()
}

/// In the order of `targets`, then by the bytes of the user's id, then in the declared order of kinds.
fn emit_sorted<E>(
    (of, table): (&Type, Table),
    targets: &[(Target, TargetRow)],
    rows: Vec<ReactionRow>,
    take: &mut impl FnMut(Exported) -> Result<(), E>,
) -> Result<(), E> {
    let ranks: HashMap<_, _> = targets.iter().map(|(_, row)| row.id).zip(0..).collect();
    let kinds = of.kinds().collect_vec();
    let ranked = rows.into_iter().filter_map(|row| {
        let kind = kinds.iter().position(|(kind, _)| Some(*kind) == row.kind)?;
        Some((ranks[&row.target], row.user, kind, row.unix_ms))
    });
    for (target, user, kind, unix_ms) in ranked.sorted_unstable() {
        // No host could have written a row with another id, and none shows it.
        let (Ok(user), (kind, name)) = (user.parse(), kinds[kind]) else { continue };
        let (target, _): &(Target, _) = &targets[target];
        let it = &Reaction { user, target: target.clone(), kind, unix_ms };
        take(if table == Table::Hidden {
            Exported::Hidden(it, name)
        } else {
            Exported::Reaction(it, name)
        })?;
    }
    Ok(())
}
