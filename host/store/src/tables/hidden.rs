//! The rows of `thumbup_hidden`: banned users' reactions, which nothing counts or shows.
//!
//! It has the columns of `thumbup_reaction`. A target keeps its row and its number for them.

use itertools::Itertools;

use crate::batch::{NewReaction, distinct};
use crate::connection::Session;
use crate::engine::placeholders;
use crate::error::Result;
use crate::names::{TargetId, User};
use crate::row::{Row, Value};
use crate::shards::{Slot, first_serial};
use crate::store::MAX_LIST;

/// Each of their users is tried with each of their targets, except on shards, which limit the rows.
const PAIRS_PER_QUERY: usize = 250;

/// Gives `userId, target, kind, id, createTime` for these pairs, and maybe for others.
pub(crate) async fn select(session: &mut Session, pairs: &[(TargetId, &User)]) -> Result<Vec<Row>> {
    let (mut rows, index) = (Vec::new(), (session.dialect().by_index)("thumbup_hidden_pair"));
    for pairs in pairs.chunks(PAIRS_PER_QUERY) {
        let (targets, users): (Vec<TargetId>, Vec<&User>) = pairs.iter().copied().unzip();
        let (among, users) = match session.shards() {
            Some(_) => {
                let each = targets.iter().map(|target| format!("({target},?)"));
                (format!("(target, userId) IN ({})", each.format(",")), users)
            }
            None => {
                let (targets, users) = (distinct(targets).iter().join(","), distinct(users));
                (
                    format!("target IN ({targets}) AND userId IN ({})", placeholders(users.len())),
                    users,
                )
            }
        };
        let sql = format!(
            "SELECT userId, target, kind, id, createTime FROM thumbup_hidden{index} \
             WHERE {among} ORDER BY target, userId, kind"
        );
        rows.extend(session.run(&sql, users.into_iter().map(Value::from).collect()).await?.rows);
    }
    Ok(rows)
}

/// Their targets must be locked.
pub(crate) async fn change(
    tx: &mut Session,
    removed: &[i64],
    added: &[NewReaction<'_>],
) -> Result<()> {
    for ids in removed.chunks(MAX_LIST) {
        let sql = format!("DELETE FROM thumbup_hidden WHERE id IN ({})", ids.iter().join(","));
        tx.defer(sql, Vec::new()).await?;
    }
    let (mut serials, is_sharded) = (first_serial().., tx.shards().is_some());
    for rows in added.chunks(MAX_LIST) {
        let values = rows.iter().zip(&mut serials).map(|(it, serial)| {
            let id = is_sharded.then(|| format!(",{}", Slot::of_number(it.target).row_id(serial)));
            format!("({},?,?,{},{}{})", it.target, it.kind, it.unix_ms, id.unwrap_or_default())
        });
        let sql = format!(
            "INSERT INTO thumbup_hidden (target, type, userId, kind, createTime{}) VALUES {}",
            if is_sharded { ", id" } else { "" },
            values.format(",")
        );
        let params = rows.iter().flat_map(|it| [it.type_name.into(), it.user.into()]);
        tx.defer(sql, params.collect()).await?;
    }
    Ok(())
}
