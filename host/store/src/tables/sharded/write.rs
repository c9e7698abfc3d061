//! Writes a batch so that a vtgate can route each statement: every row has its id, and names its target.

use itertools::Itertools;

use crate::batch::{Write, distinct};
use crate::connection::Session;
use crate::engine::placeholders;
use crate::error::Result;
use crate::model::Table;
use crate::row::{Sql, Value};
use crate::shards::{Slot, first_serial};
use crate::store::MAX_LIST;

/// It leaves no marks of removals, since on shards a user's feed always reads its counts.
pub(crate) async fn write(tx: &mut Session, write: Write<'_>) -> Result<()> {
    let (dialect, mut script) = (tx.dialect(), Vec::new());
    for table in [Table::Likes, Table::Reactions] {
        for rows in write.removed.iter().filter(|it| it.0 == table).collect_vec().chunks(MAX_LIST) {
            let text = format!(
                "DELETE FROM {} WHERE {} IN ({}) AND id IN ({})",
                table.name(),
                table.target_column(),
                distinct(rows.iter().map(|it| it.1).collect()).iter().join(","),
                rows.iter().map(|it| it.2).join(",")
            );
            script.push(Sql::plain(text).changing(rows.len()));
        }
    }
    let likes = write.new_likes.iter().map(|&(user, post, at)| {
        (post, format!("{user},{post},{}", (dialect.datetime)(at)), Vec::new())
    });
    script.extend(insert("thumb (id, userId, blogId, createTime)", first_serial(), likes));
    let reactions = write.new_reactions.iter().map(|it| {
        let values = format!("{},?,?,{},{}", it.target, it.kind, it.unix_ms);
        (it.target, values, vec![it.type_name.into(), it.user.into()])
    });
    script.extend(insert(
        "thumbup_reaction (id, target, type, userId, kind, createTime)",
        first_serial(),
        reactions,
    ));
    let pending = write.pending.into_iter().map(|(id, payload)| {
        (id, format!("{},{id},?,{}", Slot::of_number(id), dialect.now), vec![Value::Text(payload)])
    });
    // A receipt outlives its row, so a token must not come again, whatever the hosts' clocks say.
    let first = fastrand::i64(0..1 << 54);
    script.extend(insert("thumbup_pending (token, slot, target, payload, logged)", first, pending));
    let counts = Write { post_steps: write.post_steps, counts: write.counts, ..Write::default() };
    tx.defer_all(script);
    tx.defer_all((dialect.batches.write)(&counts));
    for unused in write.unused.chunks(MAX_LIST) {
        delete_unused(tx, unused).await?;
    }
    Ok(())
}

/// Each row is its target's number, and its values after the id, with their parameters.
fn insert(
    table: &str,
    first: i64,
    rows: impl Iterator<Item = (i64, String, Vec<Value>)>,
) -> Vec<Sql> {
    let rows = (first..).zip(rows).map(|(serial, (target, values, params))| {
        (format!("({},{values})", Slot::of_number(target).row_id(serial)), params)
    });
    let statement = |rows| {
        let (rows, params): (Vec<String>, Vec<_>) = Iterator::unzip(rows);
        let text = format!("INSERT INTO {table} VALUES {}", rows.join(","));
        Sql::new(text, params.concat()).changing(rows.len())
    };
    rows.chunks(MAX_LIST).into_iter().map(statement).collect()
}

async fn delete_unused(tx: &mut Session, targets: &[(&str, i64)]) -> Result<()> {
    let ids = targets.iter().map(|it| it.1).join(",");
    let queries = [Table::Reactions, Table::Hidden].map(|table| {
        format!("SELECT DISTINCT target FROM {} WHERE target IN ({ids})", table.name())
    });
    let used: Vec<i64> =
        tx.union(&queries).await?.iter().map(|row| row.integer(0)).try_collect()?;
    let names = targets.iter().filter(|it| !used.contains(&it.1)).map(|it| it.0.into());
    let names = names.collect_vec();
    if names.is_empty() {
        return Ok(());
    }
    tx.defer(
        format!("DELETE FROM thumbup_target WHERE name IN ({})", placeholders(names.len())),
        names,
    )
    .await
}
