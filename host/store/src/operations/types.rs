//! Declares, lists and deletes types.

use super::objections::{MAX_TYPES, Objection, contradiction};
use crate::connection::Session;
use crate::error::Result;
use crate::shards::lowest_new_row_id;

use crate::model::now_unix_ms;
use crate::names::POST;
use crate::store::{Store, retry};
use crate::tables::jobs::{self, DELETE_TYPE, NEVER, UserDigest};
use crate::tables::log::{self, LogEntry};
use crate::tables::setup::{self, Mode};
use crate::tables::types;
use crate::types::{Declaration, Type};

/// Far longer than a host goes by a type after its deletion, or the journal holds what it took meanwhile.
const DELETED_MS: i64 = 60_000;

enum PutOutcome {
    Decided(Result<Type, Objection>),
    /// Too many rows to check while writers wait: those of this type up to this id.
    Scan(Box<(Type, Type)>, i64),
}

impl Store {
    /// Every type, `post` too.
    pub async fn types(&self) -> Result<Vec<Type>> {
        types::select(&mut self.reader().await?, &[]).await
    }

    /// Whether the type has a row. `post` has none until it is declared.
    pub async fn is_declared(&self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM thumbup_type WHERE name = ?";
        self.reader().await?.exists(sql, vec![name.into()]).await
    }

    /// Declares or changes a type, unless stored reactions contradict the change.
    pub async fn put_type(
        &self,
        mode: &Mode,
        name: &str,
        given: &Declaration,
    ) -> Result<Result<Type, Objection>> {
        let mut scanned: Option<(Type, i64)> = None;
        loop {
            match retry(|| self.try_put(mode, name, given, scanned.as_ref())).await? {
                PutOutcome::Decided(outcome) => return Ok(outcome),
                PutOutcome::Scan(change, last_row) => {
                    let ((old, new), session) = (*change, &mut self.reader().await?);
                    session.be_patient();
                    if let Some(objection) = contradiction(session, &old, &new, None).await? {
                        return Ok(Err(objection));
                    }
                    scanned = Some((old, last_row));
                }
            }
        }
    }

    /// It is no fault if there is no such type.
    pub async fn delete_type(&self, mode: &Mode, name: &str) -> Result<Result<(), Objection>> {
        if name == POST {
            return Ok(Err(Objection::BuiltIn));
        }
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::exclude_writers(&mut tx, mode).await?;
            let sql =
                "SELECT name FROM thumbup_target WHERE name > ? AND name < ? ORDER BY name LIMIT 1";
            if let Some(mut row) = tx.run(sql, types::name_range(name)).await?.rows.pop() {
                let id = row.text(0).split_off(name.len() + ":".len());
                return tx.rollback().await.map(|()| Err(Objection::HasReactions { id }));
            }
            if let Some(old) = types::select(&mut tx, &[name]).await?.pop() {
                let (id, json) =
                    (deletion_id(name), serde_json::to_string(&old).expect("plain data"));
                jobs::add(&mut tx, &id, DELETE_TYPE, json).await?;
                let sql = format!(
                    "UPDATE thumbup_job SET dueMs = {NEVER}, doneMs = startedMs WHERE id = ?"
                );
                tx.defer(sql, vec![id.as_str().into()]).await?;
            }
            tx.defer("DELETE FROM thumbup_type WHERE name = ?", vec![name.into()]).await?;
            log::append(&mut tx, &LogEntry::Types).await?;
            tx.commit().await.map(Ok)
        })
        .await
    }

    /// `scanned` is the type as it was, and the row up to which nothing contradicts the change from it.
    async fn try_put(
        &self,
        mode: &Mode,
        name: &str,
        given: &Declaration,
        scanned: Option<&(Type, i64)>,
    ) -> Result<PutOutcome> {
        let mut tx = self.begin().await?;
        setup::exclude_writers(&mut tx, mode).await?;
        let old = types::select(&mut tx, &[name]).await?.pop();
        let deleted = if old.is_none() { just_deleted(&mut tx, name).await? } else { None };
        let new = match deleted {
            Some(deleted) => Type::succeeding(deleted, given),
            None => Type::new(name, given, old.as_ref()),
        };
        let outcome = match (new, old) {
            (Err(error), _) => PutOutcome::Decided(Err(Objection::Invalid(error))),
            (Ok(new), None) => {
                let count = tx.rows("SELECT COUNT(*) FROM thumbup_type").await?[0].integer(0)?;
                PutOutcome::Decided(
                    (count < MAX_TYPES as i64).then_some(new).ok_or(Objection::TooMany),
                )
            }
            (Ok(new), Some(old)) if !new.is_narrower_than(&old) => PutOutcome::Decided(Ok(new)),
            (Ok(new), Some(old)) => match scanned.filter(|(before, _)| *before == old) {
                Some(&(_, row)) => {
                    let found = contradiction(&mut tx, &old, &new, Some(row)).await?;
                    PutOutcome::Decided(found.map_or(Ok(new), Err))
                }
                None => {
                    let last = match self.is_sharded() {
                        true => lowest_new_row_id(),
                        false => {
                            tx.rows("SELECT MAX(id) FROM thumbup_reaction").await?[0].integer(0)?
                        }
                    };
                    PutOutcome::Scan(Box::new((old, new)), last)
                }
            },
        };
        if let PutOutcome::Decided(Ok(new)) = &outcome {
            let json = serde_json::to_string(new).expect("plain data");
            let upsert = (tx.dialect().on_conflict)("name", &["definition"]);
            let sql = format!("INSERT INTO thumbup_type VALUES (?, ?) {upsert}");
            tx.run(&sql, vec![name.into(), json.as_str().into()]).await?;
            log::append(&mut tx, &LogEntry::Types).await?;
        }
        tx.commit().await?;
        Ok(outcome)
    }
}

/// It is as long as other jobs' ids, and no user's.
fn deletion_id(name: &str) -> String {
    UserDigest::new(-1, name).0
}

async fn just_deleted(tx: &mut Session, name: &str) -> Result<Option<Type>> {
    let since_ms = now_unix_ms() - DELETED_MS;
    let sql = format!("SELECT subject FROM thumbup_job WHERE id = ? AND startedMs > {since_ms}");
    let row = tx.run(&sql, vec![deletion_id(name).as_str().into()]).await?.rows.pop();
    Ok(row.and_then(|mut row| types::parse(name, &row.text(0))))
}
