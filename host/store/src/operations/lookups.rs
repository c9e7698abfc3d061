//! What users have given.

use std::collections::HashMap;

use itertools::Itertools;

use crate::engine::placeholders;
use crate::error::Result;
use crate::kinds::{Counts, Kinds};
use crate::model::{Pair, Table};
use crate::names::{Target, TargetId, User};
use crate::row::Value;
use crate::store::{MAX_LIST, Store};
use crate::tables::reactions::{self, Query};
use crate::tables::targets;

/// What one snapshot says of a user and a target.
#[derive(Clone, Default)]
pub struct Stored {
    pub kinds: Kinds,
    /// `None` if the target has no row.
    pub counts: Option<Counts>,
}

impl Store {
    /// Those of the pairs that have any.
    pub async fn kinds(&self, pairs: &[Pair]) -> Result<HashMap<Pair, Kinds>> {
        let found = reactions::find(&mut self.reader().await?, pairs).await?;
        Ok(found.into_iter().map(|(pair, held)| (pair, held.kinds())).collect())
    }

    /// In the order asked. It reads a user's rows and the target's counts in one statement, so that
    /// the two agree.
    pub async fn kinds_with_counts(&self, asked: &[(User, Target)]) -> Result<Vec<Stored>> {
        let session = &mut self.reader().await?;
        let named = asked.iter().map(|(_, target)| target).filter(|it| it.post().is_none());
        let named = targets::read(session, named.collect_vec()).await?;
        let pair = |(user, target): &(User, Target)| {
            let id = target.post().map(Into::into).or_else(|| Some(named.get(target)?.id))?;
            Some((user.clone(), id))
        };
        let pairs = asked.iter().map(pair).collect_vec();

        let mut found = HashMap::with_capacity(pairs.len());
        for Query { mut sql, params, pairs } in
            reactions::queries(session, pairs.iter().flatten(), false)
        {
            let targets = pairs.iter().map(|(_, target)| *target).dedup();
            let (posts, others): (Vec<_>, Vec<_>) = targets.partition(|id| id.post().is_some());
            // Each is in a column of its own type.
            let tables = [
                (format!("NULL, id, -1, {} FROM blog", session.dialect().count), posts),
                ("counts, id, -1, 0 FROM thumbup_target".into(), others),
            ];
            for (counts, ids) in tables.into_iter().filter(|(_, ids)| !ids.is_empty()) {
                sql +=
                    &format!(" UNION ALL SELECT {counts} WHERE id IN ({})", ids.iter().join(","));
            }
            let (mut kinds, mut counts) = (HashMap::<Pair, Kinds>::new(), HashMap::new());
            for mut row in session.run(&sql, params).await?.rows {
                if row.integer(2)? == -1 {
                    let id = TargetId(row.integer(1)?);
                    let list = row.text(if id.post().is_some() { 3 } else { 0 });
                    counts.insert(id, Counts::from_list(id, &list).at_least(Kinds::NONE));
                } else if let Some((pair, kind)) = reactions::read(&mut row)? {
                    kinds.entry(pair).or_default().extend([kind]);
                }
            }
            found.extend(pairs.into_iter().map(|pair| {
                let counts = counts.get(&pair.1).cloned();
                let kinds = kinds.remove(pair).filter(|_| counts.is_some()).unwrap_or_default();
                (pair, Stored { kinds, counts })
            }));
        }
        let stored = |pair: &Option<Pair>| found.get(pair.as_ref()?).cloned();
        Ok(pairs.iter().map(|pair| stored(pair).unwrap_or_default()).collect())
    }

    /// All that a table has of each user with at most `max` rows there. The others are left out, and
    /// cost one page each however many rows they have.
    pub async fn all_of(
        &self,
        table: Table,
        users: Vec<User>,
        max: usize,
    ) -> Result<HashMap<User, HashMap<TargetId, Kinds>>> {
        let mut users = users.into_iter().sorted_unstable().dedup().collect_vec();
        if users.is_empty() {
            return Ok(HashMap::new());
        }
        if table == Table::Reactions {
            // There, numbers sort as text.
            users.sort_by_cached_key(User::to_string);
        }
        let session = &mut self.reader().await?;
        let page_rows = 8 * max;
        let mut whole = HashMap::with_capacity(users.len());
        let mut rest = &users[..];
        while !rest.is_empty() {
            let mut asked = &rest[..rest.len().min(MAX_LIST)];
            let (sql, params) = rows_of_users(table, asked);
            let mut rows = session.run(&format!("{sql} LIMIT {page_rows}"), params).await?.rows;
            let mut page = HashMap::<User, Vec<_>>::new();
            let mut last = None;
            for row in &mut rows {
                if let Some(((user, target), kind)) = reactions::read(row)? {
                    page.entry(user.clone()).or_default().push((target, kind));
                    last = Some(user);
                }
            }
            if rows.len() == page_rows {
                // The page ends inside this user, who is asked again unless that would not help.
                let cut = asked.iter().position(|user| Some(user) == last.as_ref()).unwrap_or(0);
                let is_too_large = cut == 0 || page[&asked[cut]].len() > max;
                rest = &rest[cut + usize::from(is_too_large)..];
                asked = &asked[..cut];
            } else {
                rest = &rest[asked.len()..];
            }
            for user in asked {
                let rows = page.remove(user).unwrap_or_default();
                if rows.len() <= max {
                    whole.insert(user.clone(), rows.into_iter().into_grouping_map().collect());
                }
            }
        }
        Ok(whole)
    }
}

fn rows_of_users(table: Table, users: &[User]) -> (String, Vec<Value>) {
    match table {
        Table::Likes => {
            let sql = format!(
                "SELECT userId, blogId, 0 FROM thumb WHERE userId IN ({}) AND blogId > 0 \
                 ORDER BY userId, blogId",
                users.iter().map(|user| user.number().map_or(0, |id| id.get())).join(",")
            );
            (sql, Vec::new())
        }
        Table::Reactions => {
            let sql = format!(
                "SELECT userId, target, kind FROM thumbup_reaction WHERE userId IN ({}) \
                 ORDER BY userId, createTime",
                placeholders(users.len())
            );
            (sql, users.iter().map(Into::into).collect())
        }
    }
}
