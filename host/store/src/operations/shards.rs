//! Keeps what a host knows of the shards current.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::{Error, Result};
use crate::row::Sql;
use crate::shards::Slot;

/// A shard that fails, or is silent for so long, only lacks its rows.
const TOLERANT: &str = "/*vt+ SCATTER_ERRORS_AS_WARNINGS QUERY_TIMEOUT_MS=1500 */";

pub(super) struct Polled {
    pub(super) has_pending: bool,
    /// Whether every shard has answered.
    pub(super) is_whole: bool,
}

/// Finds which shards there are, which answer, and whether any has rows for the sequencer. `None` without shards.
pub(super) async fn poll(session: &mut Session) -> Result<Option<Polled>> {
    let Some(shards) = session.shards() else { return Ok(None) };
    let (all, listing) = (shards.all(), shards.listing());
    let list = all.iter().join(",");
    let probe = format!("SELECT {TOLERANT} slot FROM thumbup_barrier WHERE slot IN ({list})");
    let rows = session.rows(&probe).await?;
    let live: Vec<_> = rows.iter().map(|row| row.integer(0).map(Slot::of_column)).try_collect()?;
    let shards = session.shards().expect("still sharded");
    shards.set_down(all.iter().copied().filter(|shard| !live.contains(shard)));

    let slots = shards.live_slots().concat();
    let any =
        format!("SELECT 1 FROM thumbup_pending WHERE slot IN ({}) LIMIT 1", slots.iter().join(","));
    let script = [(!slots.is_empty()).then_some(any), Some(listing)];
    let rows = session.run_all(script.into_iter().flatten().map(Sql::plain).collect()).await?;
    let (names, pending): (Vec<_>, Vec<_>) =
        rows.into_iter().map(|mut row| row.text(0)).partition(|text| text.contains('/'));
    session.shards().expect("still sharded").set(&names).map_err(Error::schema)?;
    Ok(Some(Polled { has_pending: !pending.is_empty(), is_whole: live.len() == all.len() }))
}
