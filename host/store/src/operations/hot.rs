//! What is kept about hot keys: the operators' rules, and without Redis the last hot list.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::names::Target;
use crate::store::{Store, retry};
use crate::tables::log::{self, LogEntry};

/// What a column of the type TEXT holds.
const MAX_HOT_BYTES: usize = 65_535;

#[derive(Debug, PartialEq, Eq)]
pub struct RuleRow {
    pub key: String,
    pub action: String,
    pub until_unix_ms: i64,
}

impl Store {
    /// Those that have not expired.
    pub async fn rules(&self, now_unix_ms: i64) -> Result<Vec<RuleRow>> {
        rules(&mut self.reader().await?, now_unix_ms).await
    }

    /// Replaces the key's rule. Returns false, and changes nothing, if there would be more than `max`.
    pub async fn set_rule(&self, rule: &RuleRow, now_unix_ms: i64, max: usize) -> Result<bool> {
        let RuleRow { key, action, until_unix_ms } = rule;
        retry(|| async {
            let mut tx = self.begin().await?;

            tx.execute(&format!("DELETE FROM thumbup_text_rule WHERE untilMs <= {now_unix_ms}"))
                .await?;
            let upsert = (tx.dialect().on_conflict)("name", &["kind", "untilMs"]);
            let params = vec![key.as_str().into(), action.as_str().into(), (*until_unix_ms).into()];
            tx.run(&format!("INSERT INTO thumbup_text_rule VALUES (?, ?, ?) {upsert}"), params)
                .await?;
            let fits = rules(&mut tx, now_unix_ms).await?.len() <= max;
            log::append(&mut tx, &LogEntry::Rules).await?;
            if fits { tx.commit().await } else { tx.rollback().await }.map(|()| fits)
        })
        .await
    }

    pub async fn lift_rule(&self, key: &str, action: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        let sql = "DELETE FROM thumbup_text_rule WHERE name = ? AND kind = ?";
        tx.run(sql, vec![key.into(), action.into()]).await?;
        log::append(&mut tx, &LogEntry::Rules).await?;
        tx.commit().await
    }

    /// Removes the rules whose keys start with this, the expired ones too.
    pub async fn lift_rules_under(&self, prefix: &str) -> Result<()> {
        for rule in self.rules(i64::MIN + 1).await?.iter().filter(|it| it.key.starts_with(prefix)) {
            self.lift_rule(&rule.key, &rule.action).await?;
        }
        Ok(())
    }

    pub async fn hot_targets(&self) -> Result<Vec<Target>> {
        let row = self.reader().await?.rows("SELECT posts FROM thumbup_hot").await?.pop();
        let text = row.map(|mut row| row.text(0)).unwrap_or_default();
        Ok(text.split(' ').filter_map(Target::from_short).collect())
    }

    /// Keeps as many as fit, from the front.
    pub async fn save_hot_targets(&self, targets: &[Target]) -> Result<()> {
        let mut text = targets.iter().map(Target::short).join(" ");
        if text.len() > MAX_HOT_BYTES {
            text.truncate(text[..=MAX_HOT_BYTES].rfind(' ').unwrap_or(0));
        }
        let upsert = (self.engine().dialect().on_conflict)("id", &["posts"]);
        let sql = format!("INSERT INTO thumbup_hot VALUES (1, ?) {upsert}");
        self.write(sql, vec![text.as_str().into()]).await
    }
}

async fn rules(session: &mut Session, now_unix_ms: i64) -> Result<Vec<RuleRow>> {
    let sql =
        format!("SELECT name, kind, untilMs FROM thumbup_text_rule WHERE untilMs > {now_unix_ms}");
    let rows = session.rows(&sql).await?.into_iter().map(|mut row| {
        Ok(RuleRow { key: row.text(0), action: row.text(1), until_unix_ms: row.integer(2)? })
    });
    rows.collect()
}
