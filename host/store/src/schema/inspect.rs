//! Makes sure, before anything is changed, that the tables with our names are ours.

use anyhow::{bail, ensure};
use itertools::Itertools;

use crate::store::Store;

/// Each table with its whole-number columns, and then its others. An application may add more.
const SHARED_TABLES: [(&str, &[&str], &[&str]); 2] = [
    (
        "blog",
        &["id", "thumbCount"],
        &["userId", "title", "coverImg", "content", "createTime", "updateTime"],
    ),
    ("thumb", &["id", "userId", "blogId"], &["createTime"]),
];
const ADVICE: &str = "if it is another program's, give ThumbUp a database of its own";

pub(crate) async fn check_tables(store: &Store) -> anyhow::Result<()> {
    // Their VSchema has been checked instead.
    if store.is_sharded() {
        return Ok(());
    }
    let mut session = store.reader().await?;
    let catalog = &session.dialect().catalog;
    for (table, numbers, others) in SHARED_TABLES {
        let columns = session.run(catalog.list_columns, vec![table.into()]).await?.rows.into_iter();
        let columns = columns.map(|mut row| (row.text(0), row.text(1))).collect_vec();
        if columns.is_empty() {
            continue;
        }
        let find = |name: &str| columns.iter().find(|it| it.0.eq_ignore_ascii_case(name));
        let missing = numbers.iter().chain(others).filter(|name| find(name).is_none()).join(", ");
        ensure!(missing.is_empty(), "the table `{table}` has no column {missing}; {ADVICE}");
        for (name, kind) in numbers.iter().filter_map(|name| find(name)) {
            ensure!(
                !["char", "text", "binary", "uuid"].iter().any(|it| kind.contains(it)),
                "in the table `{table}`, {name} is {kind} and not a whole number; {ADVICE}"
            );
        }
    }
    if let Some(mut row) = session.rows(catalog.objections).await?.pop() {
        bail!(row.text(0));
    }
    for mut row in session.rows(catalog.warnings).await? {
        tracing::warn!("{}", row.text(0));
    }
    Ok(())
}
