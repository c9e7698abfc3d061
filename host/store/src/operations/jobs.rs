//! Hands out turns at the jobs that take more than one transaction.

use crate::connection::Session;
use crate::error::Result;
use crate::model::now_unix_ms;
use crate::names::{TargetId, User};
use crate::store::{Store, retry};
use crate::tables::jobs::{ERASE, NEVER, PURGE};

/// How long a host has a job to itself. Two at work on one do no harm.
const LEASE_MS: i64 = 5_000;

pub enum Task {
    Erase(User),
    Purge(Purge),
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
        let sql = format!(
            "{statement} WHERE id = ? AND startedMs = {} AND doneMs = {NEVER}",
            self.started_ms
        );
        Ok(tx.run(&sql, vec![self.id.as_str().into()]).await?.changed > 0)
    }
}

impl Store {
    /// Takes the job that has waited longest for its turn, if any is due.
    pub async fn claim_job(&self) -> Result<Option<Job>> {
        retry(|| async {
            let (mut tx, now) = (self.begin().await?, now_unix_ms());
            let sql = format!(
                "SELECT id, kind, subject, startedMs FROM thumbup_job{} \
                 WHERE dueMs <= {now} AND kind IN ({ERASE}, {PURGE}) ORDER BY dueMs LIMIT 1{}",
                (tx.dialect().by_index)("thumbup_job_due"),
                tx.dialect().skip_locked
            );
            let Some(mut row) = tx.rows(&sql).await?.pop() else {
                return tx.rollback().await.map(|()| None);
            };
            let (id, started_ms) = (row.text(0), row.integer(3)?);
            let task = match row.integer(1)? {
                ERASE => row.any_user(2).map(Task::Erase),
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
