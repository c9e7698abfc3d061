//! What is kept about hot keys: the operators' rules, and without Redis the last hot list.

use itertools::Itertools;

use super::{Database, Session, retry};
use crate::error::Result;
use crate::ids::PostId;

pub(crate) struct RuleRow {
    pub(crate) key: String,
    pub(crate) action: String,
    pub(crate) until_unix_ms: i64,
}

pub(crate) async fn rules(session: &mut Session, now_unix_ms: i64) -> Result<Vec<RuleRow>> {
    let sql = format!("SELECT name, kind, untilMs FROM thumbup_rule WHERE untilMs > {now_unix_ms}");
    let rows = session.rows(&sql).await?.into_iter().map(|mut row| {
        Ok(RuleRow { key: row.text(0), action: row.text(1), until_unix_ms: row.integer(2)? })
    });
    rows.collect()
}

/// Replaces the key's rule. Returns false, and changes nothing, if there would be more than `max`.
pub(crate) async fn set_rule(
    database: &Database,
    rule: &RuleRow,
    now_unix_ms: i64,
    max: usize,
) -> Result<bool> {
    retry(|| async {
        let mut tx = database.begin().await?;
        tx.execute(&format!("DELETE FROM thumbup_rule WHERE untilMs <= {now_unix_ms}")).await?;
        let sql = format!("REPLACE INTO thumbup_rule VALUES (?, ?, {})", rule.until_unix_ms);
        tx.run(&sql, &[&rule.key, &rule.action]).await?;
        let fits = rules(&mut tx, now_unix_ms).await?.len() <= max;
        if fits { tx.commit().await } else { tx.rollback().await }.map(|()| fits)
    })
    .await
}

pub(crate) async fn lift_rule(database: &Database, key: &str, action: &str) -> Result<()> {
    let mut tx = database.begin().await?;
    tx.run("DELETE FROM thumbup_rule WHERE name = ? AND kind = ?", &[key, action]).await?;
    tx.commit().await
}

pub(crate) async fn saved_posts(session: &mut Session) -> Result<Vec<PostId>> {
    let row = session.rows("SELECT posts FROM thumbup_hot").await?.pop();
    let text = row.map(|mut row| row.text(0)).unwrap_or_default();
    Ok(text.split(' ').filter_map(|id| id.parse().ok()).collect())
}

pub(crate) async fn save_posts(database: &Database, posts: &[PostId]) -> Result<()> {
    let mut tx = database.begin().await?;
    tx.run("REPLACE INTO thumbup_hot VALUES (1, ?)", &[&posts.iter().join(" ")]).await?;
    tx.commit().await
}
