//! Finds out whether the database would take a like, without making one.

use std::sync::atomic::Ordering::Relaxed;

use super::posts;
use crate::batch;
use crate::connection::Session;
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::store::{Store, retry};
use crate::tables::{batches, jobs};

/// They match no row, but need the rights, the columns and the log format that a like needs.
const REHEARSAL: [&str; 9] = [
    "INSERT INTO thumb (userId, blogId, createTime) \
     SELECT 1, 1, CURRENT_TIMESTAMP FROM thumbup_pulse WHERE 1 = 0",
    "DELETE FROM thumb WHERE 1 = 0",
    "UPDATE blog SET thumbCount = thumbCount, updateTime = updateTime WHERE 1 = 0",
    "UPDATE thumbup_cursor SET seq = seq WHERE 1 = 0",
    "INSERT INTO thumbup_pending (target, logged, payload) SELECT 0, 0, '' FROM thumbup_pulse WHERE 1 = 0",
    "INSERT INTO thumbup_removal (target, logged, userDigest) SELECT 0, 0, 0 FROM thumbup_pulse WHERE 1 = 0",
    "INSERT INTO thumbup_reaction (target, type, userId, kind, createTime) \
     SELECT 1, '', '', 0, 0 FROM thumbup_pulse WHERE 1 = 0",
    "DELETE FROM thumbup_reaction WHERE 1 = 0",
    "UPDATE thumbup_target SET counts = counts WHERE 1 = 0",
];

impl Store {
    /// It asks no shard, since a host is of use while some are down.
    pub async fn check_writable(&self) -> Result<()> {
        retry(|| async {
            let mut tx = self.begin().await?;
            if !self.is_sharded() {
                rehearse(&mut tx).await?;
            }
            // Only a real commit notices a full disk. Nobody else ever sees this row.
            let id = jobs::new_id();
            jobs::add(&mut tx, &id, jobs::INVALIDATE, String::new()).await?;
            tx.run("DELETE FROM thumbup_job WHERE id = ?", vec![id.as_str().into()]).await?;
            tx.commit().await
        })
        .await?;
        if !self.is_sharded() && !self.server().has_taken_like.load(Relaxed) {
            retry(|| async { try_insert(self.begin().await?).await }).await?;
            self.server().has_taken_like.store(true, Relaxed);
        }
        Ok(())
    }
}

async fn rehearse(tx: &mut Session) -> Result<()> {
    posts::get_all(tx, PostId::new(i64::MAX).as_slice()).await?;
    let keys = batch::Keys { likes: vec![(i64::MAX, i64::MAX)], ..<_>::default() };
    batches::read(tx, &batch::Read { keys, ..<_>::default() }).await?;
    for sql in REHEARSAL {
        tx.execute(sql).await?;
    }
    Ok(())
}

/// Only a row shows a column without a default, or ids that have run out. It uses up an id, so it is
/// tried only at the start and after a fault.
async fn try_insert(mut tx: Session) -> Result<()> {
    let sql = format!(
        "INSERT INTO thumb (userId, blogId, createTime) VALUES ({0}, {0}, CURRENT_TIMESTAMP)",
        i32::MAX
    );
    match tx.execute(&sql).await {
        Ok(_) => tx.rollback().await,
        // A foreign key may well refuse this one.
        Err(Error::Refused(..)) => Ok(()),
        Err(error) => Err(error),
    }
}
