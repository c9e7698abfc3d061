//! The course of an erasure. Its row has the user's id while it runs, and then only their digest.

use super::setup::{self, Mode};
use super::user_rows;
use crate::connection::Session;
use crate::engine::placeholders;
use crate::error::Result;
use crate::event::Happening;
use crate::model::now_unix_ms;
use crate::names::User;
use crate::store::{Store, retry};
use crate::tables::counters::{self, Counter};
use crate::tables::erasures::{SETTLE_MS, UserDigest};
use crate::tables::{events, types};

/// How long a host has an erasure to itself. Two at work on one do no harm.
const LEASE_MS: i64 = 5_000;
/// From the last change in the database until every host has dropped what it had cached.
const SPREAD_MS: i64 = 2_000;
const KEPT_MS: i64 = 7 * 86_400_000;
/// The `doneMs` of one that runs, and the `dueMs` of one that is done.
const NEVER: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErasureState {
    Running,
    Done,
}

/// An erasure that this host has its turn at.
pub struct Erasure {
    pub user: User,
    digest: UserDigest,
    cutoff_ms: i64,
}

impl Erasure {
    /// Whether every change from before it is in a transaction by now, or else will be found void.
    pub fn has_settled(&self) -> bool {
        now_unix_ms() >= self.cutoff_ms + SETTLE_MS
    }

    /// Returns false if another host has ended it.
    async fn update(&self, tx: &mut Session, columns: &str) -> Result<bool> {
        let sql = format!(
            "UPDATE thumbup_erasure SET {columns} \
             WHERE digest = ? AND cutoffMs = {} AND doneMs = {NEVER}",
            self.cutoff_ms
        );
        Ok(tx.run(&sql, vec![self.digest.0.as_str().into()]).await?.changed > 0)
    }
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
    pub async fn erasure_state(&self, digest: &UserDigest) -> Result<Option<ErasureState>> {
        let sql = "SELECT doneMs FROM thumbup_erasure WHERE digest = ?";
        let row = self.reader().await?.run(sql, vec![digest.0.as_str().into()]).await?.rows.pop();
        let done_ms = row.map(|row| row.integer(0)).transpose()?;
        let state =
            |at| if at <= now_unix_ms() { ErasureState::Done } else { ErasureState::Running };
        Ok(done_ms.map(state))
    }

    /// From its commit, the user's earlier changes are void.
    pub async fn begin_erasure(&self, mode: &Mode, user: &User) -> Result<()> {
        retry(|| async {
            let mut tx = self.begin().await?;
            let digest =
                UserDigest::new(setup::guard(&mut tx, mode).await?.deployment, &user.escaped());
            let upsert =
                (tx.dialect().on_conflict)("digest", &["userId", "cutoffMs", "dueMs", "doneMs"]);
            let now = now_unix_ms();
            let sql = format!(
                "INSERT INTO thumbup_erasure VALUES (?, ?, {now}, {now}, {NEVER}) {upsert}"
            );
            tx.run(&sql, vec![digest.0.as_str().into(), user.into()]).await?;
            tx.commit().await
        })
        .await
    }

    /// Those that were not done at this time. It also forgets those that are long done.
    pub async fn erasures_since(&self, unix_ms: i64) -> Result<RecentErasures> {
        let (mut recent, expiry) = (RecentErasures::default(), now_unix_ms() - KEPT_MS);
        let select = "SELECT digest, cutoffMs, doneMs FROM thumbup_erasure WHERE doneMs";
        let sql = format!(
            "{select} > {unix_ms} UNION ALL SELECT * FROM ({select} < {expiry} LIMIT 500) e"
        );
        let (rows, mut expired) = (self.reader().await?.rows(&sql).await?, Vec::new());
        for mut row in rows {
            let (digest, cutoff_ms, done_ms) = (row.text(0), row.integer(1)?, row.integer(2)?);
            if done_ms < expiry {
                expired.push(digest.as_str().into());
                continue;
            }
            if done_ms == NEVER {
                recent.oldest_ms = Some(recent.oldest_ms.map_or(cutoff_ms, |it| it.min(cutoff_ms)));
            }
            recent.users.push(UserDigest(digest));
        }
        if !expired.is_empty() {
            let list = placeholders(expired.len());
            let sql = format!(
                "DELETE FROM thumbup_erasure WHERE doneMs < {expiry} AND digest IN ({list})"
            );
            // Only a database that takes no writes fails this, and the caller must still hear of the rest.
            let _ = self.write(sql, expired).await;
        }
        Ok(recent)
    }

    /// Takes the erasure that has waited longest for its turn, if any is due.
    pub async fn claim_erasure(&self) -> Result<Option<Erasure>> {
        retry(|| async {
            let (mut tx, now) = (self.begin().await?, now_unix_ms());
            let sql = format!(
                "SELECT digest, userId, cutoffMs FROM thumbup_erasure WHERE dueMs <= {now} \
                 ORDER BY dueMs LIMIT 1{}",
                tx.dialect().skip_locked
            );
            let Some(mut row) = tx.rows(&sql).await?.pop() else {
                return tx.rollback().await.map(|()| None);
            };
            let (digest, cutoff_ms) = (UserDigest(row.text(0)), row.integer(2)?);
            let sql =
                format!("UPDATE thumbup_erasure SET dueMs = {} WHERE digest = ?", now + LEASE_MS);
            tx.run(&sql, vec![digest.0.as_str().into()]).await?;
            tx.commit().await?;
            Ok(row.any_user(1).map(|user| Erasure { user, digest, cutoff_ms }))
        })
        .await
    }

    /// Ends this host's turn. The next is due at once if `has_rows`, and else when it has settled.
    pub async fn postpone_erasure(&self, erasure: &Erasure, has_rows: bool) -> Result<()> {
        let due = if has_rows { now_unix_ms() } else { erasure.cutoff_ms + SETTLE_MS };
        retry(|| async {
            let mut tx = self.begin().await?;
            erasure.update(&mut tx, &format!("dueMs = {due}")).await?;
            tx.commit().await
        })
        .await
    }

    /// Tells the feed, and takes the user's id out of the erasure's own row. It does neither, and returns
    /// false, if the user has reacted since the last sweep: the event would deny a reaction that stands.
    pub async fn finish_erasure(&self, erasure: &Erasure) -> Result<bool> {
        retry(|| async {
            let (mut tx, now) = (self.begin().await?, now_unix_ms());
            let columns = format!("userId = '', dueMs = {NEVER}, doneMs = {}", now + SPREAD_MS);
            if erasure.update(&mut tx, &columns).await? {
                let has_events =
                    types::select(&mut tx, &[]).await?.iter().any(|it| it.definition.events);
                // From here on, any other writer's events come after this one.
                let has_feed = counters::lock(&mut tx, Counter::Events).await? > 0;
                if user_rows::has_rows(&mut tx, &erasure.user).await? {
                    return tx.rollback().await.map(|()| false);
                }
                if has_events || has_feed {
                    let news = (Happening::UserErased(erasure.user.clone()), now);
                    events::append(&mut tx, &[news], None).await?;
                }
            }
            tx.commit().await.map(|()| true)
        })
        .await
    }

    /// Returns once every transaction that writes reactions or posts now has ended.
    pub async fn wait_for_writers(&self, mode: &Mode) -> Result<()> {
        let mut tx = self.begin().await?;
        setup::exclude_writers(&mut tx, mode).await?;
        tx.rollback().await
    }
}
