//! The rows of `thumbup_job`: work that a commit has promised, and that any host may carry out.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::model::now_unix_ms;
use crate::names::{Target, TargetId, User, sha256_half};
use crate::row::{Row, Value};
use crate::store::MAX_ROWS;

/// The `doneMs` of a job that runs, and the `dueMs` of one that is done.
pub(crate) const NEVER: i64 = i64::MAX;

pub(crate) const ERASE: i64 = 0;
pub(crate) const PURGE: i64 = 1;
pub(crate) const INVALIDATE: i64 = 2;
pub(crate) const INVALIDATE_ROWS: i64 = 3;
pub(crate) const INVALIDATE_PAIRS: i64 = 5;
/// Its subject is a `Sweep`, as JSON.
pub(crate) const SWEEP: i64 = 6;
/// Done from its start. Its subject is the type that was deleted.
pub(crate) const DELETE_TYPE: i64 = 4;

/// Recognises a user without naming them. It is the id of their erasure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UserDigest(pub(crate) String);

impl UserDigest {
    /// Takes the user's id escaped, as hot keys have it.
    pub fn new(deployment: i64, escaped: &str) -> Self {
        Self(hex::encode(sha256_half(&format!("{deployment} {escaped}"))))
    }
}

/// What Redis may still hold in a form that a commit has outdated.
#[derive(Clone, Default)]
pub struct Invalidation {
    /// They have been created, edited or deleted.
    pub edited: Vec<Target>,
    /// An import or a job has changed reactions to these targets, and of these users.
    pub recounted: Vec<Target>,
    pub users: Vec<User>,
    /// The job that stands for it, if there is one, and what will then be left of that.
    pub(crate) job: Option<(String, Option<String>)>,
}

impl Invalidation {
    /// For changes that no job stands for.
    pub fn of(edited: Vec<Target>) -> Self {
        Self { edited, ..Self::default() }
    }

    pub fn targets(&self) -> Vec<Target> {
        [&self.edited[..], &self.recounted].concat()
    }
}

/// Every job that meets a condition, however many. Its id comes after the columns.
pub(crate) async fn select(
    session: &mut Session,
    columns: &str,
    condition: &str,
) -> Result<Vec<Row>> {
    let select = format!("SELECT {columns}, id FROM thumbup_job WHERE {condition}");
    if session.shards().is_none() {
        return session.rows(&select).await;
    }
    let (sql, mut all) =
        (format!("{select} AND id > ? ORDER BY id LIMIT {MAX_ROWS}"), Vec::<Row>::new());
    loop {
        let after = all.last().and_then(|row| row.0.last().cloned()).unwrap_or("".into());
        let page = session.run(&sql, vec![after]).await?.rows;
        let is_last = page.len() < MAX_ROWS;
        all.extend(page);
        if is_last {
            return Ok(all);
        }
    }
}

/// It is due at once, and replaces any job with that id.
pub(crate) async fn add(tx: &mut Session, id: &str, kind: i64, subject: String) -> Result<()> {
    let upsert = (tx.dialect().on_conflict)("id", &["subject", "startedMs", "dueMs", "doneMs"]);
    let now = now_unix_ms();
    let sql =
        format!("INSERT INTO thumbup_job VALUES (?, {kind}, ?, {now}, {now}, {NEVER}) {upsert}");
    tx.defer(sql, vec![id.into(), Value::Text(subject)]).await
}

pub(crate) fn new_id() -> String {
    format!("j{:016x}", fastrand::u64(..))
}

/// Has the reactions of a deleted target removed.
pub(crate) async fn add_purge(tx: &mut Session, target: &Target, id: TargetId) -> Result<()> {
    add(tx, &id.to_string(), PURGE, target.type_name().into()).await
}

/// The committing host drops the targets from Redis at once. If it dies first, or cannot reach Redis,
/// another finds the job.
pub(crate) async fn add_invalidation(
    tx: &mut Session,
    has_redis: bool,
    edited: Vec<Target>,
) -> Result<Invalidation> {
    let job = (has_redis && !edited.is_empty()).then(|| (new_id(), None));
    if let Some((id, _)) = &job {
        add(tx, id, INVALIDATE, edited.iter().map(Target::short).join(" ")).await?;
    }
    Ok(Invalidation { edited, job, ..Invalidation::default() })
}
