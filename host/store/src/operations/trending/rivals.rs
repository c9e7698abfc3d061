//! Exact counts for many targets at a time, where the summaries leave the leaders in doubt.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;

use crate::connection::Session;
use crate::engine::BY_POST_AND_TIME;
use crate::error::Result;
use crate::kinds::Kinds;
use crate::names::{POST, TargetId};
use crate::store::MAX_LIST;
use crate::tables::types;

/// Gives targets a page at a time, so that no statement is long.
pub(super) enum Rivals<'a> {
    Known(Vec<TargetId>),
    /// Every post up to this id.
    Posts(i64),
    /// Every target of a type, after this name.
    Named(&'a str, Option<String>),
}

impl<'a> Rivals<'a> {
    pub(super) fn all_of(type_name: &'a str) -> Self {
        if type_name == POST { Self::Posts(i64::MAX) } else { Self::Named(type_name, None) }
    }

    /// Empty at the end.
    pub(super) async fn next_page(&mut self, session: &mut Session) -> Result<Vec<TargetId>> {
        let rows = match self {
            Self::Known(ids) => return Ok(ids.split_off(ids.len().saturating_sub(MAX_LIST))),
            Self::Posts(highest) => {
                let sql = format!(
                    "SELECT id FROM blog WHERE id BETWEEN 1 AND {highest} ORDER BY id DESC \
                     LIMIT {MAX_LIST}"
                );
                let rows = session.rows(&sql).await?;
                *highest = rows.last().map_or(Ok(1), |row| row.integer(0))? - 1;
                rows
            }
            Self::Named(type_name, after) => {
                let sql = format!(
                    "SELECT id, name FROM thumbup_target WHERE name > ? AND name < ? ORDER BY name \
                     LIMIT {MAX_LIST}"
                );
                let mut range = types::name_range(type_name);
                after.iter().for_each(|name| range[0] = name.as_str().into());
                let mut rows = session.run(&sql, range).await?.rows;
                *after = rows.last_mut().map(|row| row.text(1));
                rows
            }
        };
        rows.iter().map(|row| row.integer(0).map(TargetId)).collect()
    }
}

/// The reactions that these targets, all of one type, got in a range of seconds.
pub(super) async fn count(
    session: &mut Session,
    ids: &[TargetId],
    kinds: Kinds,
    Range { start, end }: &Range<i64>,
) -> Result<HashMap<TargetId, i64>> {
    let (dialect, list) = (session.dialect(), ids.iter().join(","));
    let mut sql = format!(
        "SELECT target, COUNT(*) FROM thumbup_reaction{} WHERE target IN ({list}) AND kind IN ({}) \
         AND createTime >= {start}000 AND createTime < {end}000 GROUP BY target",
        (dialect.by_index)("thumbup_of_target"),
        kinds.iter().map(|kind| kind.place()).join(",")
    );
    if ids.iter().any(|id| id.post().is_some()) {
        let [start, end] = [*start, *end].map(dialect.datetime);
        sql += &format!(
            " UNION ALL SELECT blogId, COUNT(*) FROM thumb{} WHERE blogId IN ({list}) \
             AND createTime >= {start} AND createTime < {end} GROUP BY blogId",
            (dialect.by_index)(BY_POST_AND_TIME)
        );
    }
    let mut counts = HashMap::new();
    for row in session.rows(&sql).await? {
        *counts.entry(TargetId(row.integer(0)?)).or_default() += row.integer(1)?;
    }
    Ok(counts)
}
