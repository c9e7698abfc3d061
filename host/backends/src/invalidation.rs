//! Takes out of Redis what a commit has outdated.

use thumbup_store::Invalidation;

use crate::error::Result;
use crate::journal::Streams;
use crate::l2::L2;

pub async fn drop_from_redis(
    stale: &Invalidation,
    l2: Option<&L2>,
    journal: Option<&Streams>,
) -> Result<()> {
    let Some(l2) = l2 else { return Ok(()) };
    let dropped = l2.drop_targets(&stale.targets()).await;
    if let Some(journal) = journal {
        journal.outdate(&stale.edited).await?;
        journal.forget_all(&stale.users).await?;
    }
    dropped
}
