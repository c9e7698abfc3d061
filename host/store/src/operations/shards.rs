//! Keeps what a host knows of the shards current.

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::shards::Slot;
use crate::store::Store;

/// A shard that fails, or is silent for so long, only lacks its rows.
const TOLERANT: &str = "/*vt+ SCATTER_ERRORS_AS_WARNINGS QUERY_TIMEOUT_MS=1500 */";

impl Store {
    /// Finds which shards there are, and which of them answer. A host does so several times a second.
    pub async fn poll_shards(&self) -> Result<()> {
        let Some(shards) = self.engine().shards() else { return Ok(()) };
        let session = &mut self.reader().await?;
        let names = session.rows(&shards.listing()).await?.into_iter().map(|mut row| row.text(0));
        shards.set(&names.collect_vec()).map_err(Error::schema)?;
        let all = shards.all();
        let list = all.iter().join(",");
        let probe = format!("SELECT {TOLERANT} slot FROM thumbup_barrier WHERE slot IN ({list})");
        let rows = session.rows(&probe).await?;
        let live: Vec<_> =
            rows.iter().map(|row| row.integer(0).map(Slot::of_column)).try_collect()?;
        shards.set_down(all.into_iter().filter(|shard| !live.contains(shard)));
        Ok(())
    }
}
