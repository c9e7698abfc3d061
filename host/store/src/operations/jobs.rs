//! Hands out turns at the jobs that take more than one transaction.

use crate::connection::Session;
use crate::error::Result;
use crate::model::now_unix_ms;
use crate::names::{TargetId, User};
use crate::row::{Output, Value};
use crate::store::{Store, retry};
use crate::sweep::Sweep;
use crate::tables::jobs::{ERASE, NEVER, PURGE, SWEEP};

/// How long a host has a job to itself. Two at work on one do no harm.
const LEASE_MS: i64 = 5_000;

pub enum Task {
    Erase(User),
    Purge(Purge),
    Sweep(Sweep),
}

/// The reactions of a deleted target.
pub struct Purge {
    pub(super) target: TargetId,
    pub(super) type_name: String,
}

/// A job that this host has its turn at.
pub struct Job {
    /// `None` if no host could have written it.
    pub task: Option<Task>,
    id: String,
    started_ms: i64,
}

impl Job {
    /// `statement` is an `UPDATE` or a `DELETE` without its condition. Returns false if another host
    /// has ended the job.
    pub(super) async fn change(&self, tx: &mut Session, statement: &str) -> Result<bool> {
        Ok(self.run(tx, statement).await?.changed > 0)
    }

    /// False if another host has ended it.
    pub(super) async fn is_running(&self, session: &mut Session) -> Result<bool> {
        Ok(!self.run(session, "SELECT 1 FROM thumbup_job").await?.rows.is_empty())
    }

    async fn run(&self, session: &mut Session, statement: &str) -> Result<Output> {
        let sql = format!(
            "{statement} WHERE id = ? AND startedMs = {} AND doneMs = {NEVER}",
            self.started_ms
        );
        session.run(&sql, vec![self.id.as_str().into()]).await
    }
}

impl Store {
    pub async fn has_job(&self, id: &str) -> Result<bool> {
        let sql = format!("SELECT 1 FROM thumbup_job WHERE id = ? AND doneMs > {}", now_unix_ms());
        self.reader().await?.exists(&sql, vec![id.into()]).await
    }

    /// Takes the job with this id, or else the one that has waited longest for its turn, if it is due.
    pub async fn claim_job(&self, id: Option<&str>) -> Result<Option<Job>> {
        retry(|| async {
            let (mut tx, now) = (self.begin().await?, now_unix_ms());
            let which = match id {
                Some(_) => " WHERE id = ? AND".into(),
                None => (tx.dialect().by_index)("thumbup_job_due") + " WHERE",
            };
            let sql = format!(
                "SELECT id, kind, subject, startedMs FROM thumbup_job{which} dueMs <= {now} \
                 AND kind IN ({ERASE}, {PURGE}, {SWEEP}) ORDER BY dueMs LIMIT 1{}",
                tx.dialect().skip_locked
            );
            let params = id.into_iter().map(Value::from).collect();
            let Some(mut row) = tx.run(&sql, params).await?.rows.pop() else {
                return tx.rollback().await.map(|()| None);
            };
            let (id, started_ms) = (row.text(0), row.integer(3)?);
            let task = match row.integer(1)? {
                ERASE => row.any_user(2).map(Task::Erase),
                SWEEP => serde_json::from_str(&row.text(2)).ok().map(Task::Sweep),
                _ => id
                    .parse()
                    .ok()
                    .map(|it| Task::Purge(Purge { target: TargetId(it), type_name: row.text(2) })),
            };
            let job = Job { task, id, started_ms };
            job.change(&mut tx, &format!("UPDATE thumbup_job SET dueMs = {}", now + LEASE_MS))
                .await?;
            tx.commit().await.map(|()| Some(job))
        })
        .await
    }

    /// Ends this host's turn. A job that is not done goes to the back of the queue.
    pub async fn release_job(&self, job: &Job, is_done: bool) -> Result<()> {
        let statement = match is_done {
            true => "DELETE FROM thumbup_job".into(),
            false => format!("UPDATE thumbup_job SET dueMs = {}", now_unix_ms()),
        };
        retry(|| async {
            let mut tx = self.begin().await?;
            job.change(&mut tx, &statement).await?;
            tx.commit().await
        })
        .await
    }
}
