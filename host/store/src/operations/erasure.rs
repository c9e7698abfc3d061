//! The course of an erasure. Its job has the user's id while it runs, and then only their digest.

use super::jobs::Job;
use super::user_rows;
use crate::error::Result;
use crate::model::now_unix_ms;
use crate::names::User;
use crate::store::{Store, retry};
use crate::tables::counters::{self, Counter};
use crate::tables::events::{self, EventRow};
use crate::tables::jobs::{self, ERASE, NEVER, UserDigest};
use crate::tables::log::{self, LogEntry};
use crate::tables::pending;
use crate::tables::sequencer::{self, Reach};
use crate::tables::setup::{self, Mode};

/// From the last change in the database until every host has dropped what it had cached.
const SPREAD_MS: i64 = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    Running,
    Done,
}

/// The erasures that run, or have only just ended.
#[derive(Default)]
pub struct RecentErasures {
    pub users: Vec<UserDigest>,
    /// When the oldest of those that run began.
    pub oldest_ms: Option<i64>,
}

impl Store {
    /// `None` if the user has not been erased lately.
    pub async fn erasure_state(&self, digest: &UserDigest) -> Result<Option<JobState>> {
        let sql = "SELECT doneMs FROM thumbup_job WHERE id = ?";
        let row = self.reader().await?.run(sql, vec![digest.0.as_str().into()]).await?.rows.pop();
        let done_ms = row.map(|row| row.integer(0)).transpose()?;
        Ok(done_ms.map(|at| if at <= now_unix_ms() { JobState::Done } else { JobState::Running }))
    }

    /// It waits for the writes that are under way. Every later one finds the erasure, and drops what
    /// the user did before it.
    pub async fn begin_erasure(&self, mode: &Mode, user: &User) -> Result<()> {
        retry(|| async {
            let mut tx = self.begin().await?;
            let deployment = setup::exclude_writers(&mut tx, mode).await?.deployment;
            let digest = UserDigest::new(deployment, &user.escaped());
            jobs::add(&mut tx, &digest.0, ERASE, user.to_string()).await?;
            log::append(&mut tx, &LogEntry::Erasures).await?;
            tx.commit().await
        })
        .await
    }

    /// Those that were not done at this time.
    pub async fn erasures_since(&self, unix_ms: i64) -> Result<RecentErasures> {
        let lately = format!("doneMs > {unix_ms} AND kind + 0 = {ERASE}");
        let mut recent = RecentErasures::default();
        for mut row in jobs::select(&mut self.reader().await?, "startedMs, doneMs", &lately).await?
        {
            let running_since =
                Some(row.integer(0)?).filter(|_| row.integer(1).is_ok_and(|it| it == NEVER));
            recent.oldest_ms = recent.oldest_ms.into_iter().chain(running_since).min();
            recent.users.push(UserDigest(row.text(2)));
        }
        Ok(recent)
    }

    /// Tells the feed, and takes the user's id out of the job. It does neither, and returns false, if
    /// the user has a row again: the event would deny a reaction that stands.
    pub async fn finish_erasure(&self, job: &Job, user: &User) -> Result<bool> {
        retry(|| async {
            let (mut tx, now) = (self.begin().await?, now_unix_ms());
            // The user's pending events are numbered here, and so are found like any others.
            if sequencer::step(&mut tx, Reach::All).await?
                || user_rows::has_rows(&mut tx, user).await?
            {
                return tx.commit().await.map(|()| false);
            }
            let done = format!("subject = '', dueMs = {NEVER}, doneMs = {}", now + SPREAD_MS);
            let has_feed = pending::has_events(&mut tx, None).await?
                || counters::lock(&mut tx, Counter::Events).await? > 0;
            if job.change(&mut tx, &format!("UPDATE thumbup_job SET {done}")).await? && has_feed {
                let event = EventRow::now(events::ERASED, 0, user.to_string());
                events::append(&mut tx, &[(String::new(), &event)]).await?;
            }
            tx.commit().await.map(|()| true)
        })
        .await
    }
}
