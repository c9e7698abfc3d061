//! From a URL to a store.

use anyhow::Context;

use crate::engine::Location;
use crate::engines;
use crate::error::Result;
use crate::schema::inspect;
use crate::store::Store;

impl Store {
    /// Connects, refuses tables that are another program's, and changes nothing. A missing SQLite
    /// file is an error unless `may_create`. `max_loads` reads can run at once, beside a few spare.
    pub async fn open(
        location: Location<'_>,
        may_create: bool,
        max_loads: usize,
    ) -> anyhow::Result<Self> {
        let store = Self::new(engines::at(location, may_create).await?, max_loads);
        let checked = inspect::check_tables(&store).await;
        checked.with_context(|| format!("cannot open {}", store.engine()))?;
        Ok(store)
    }

    /// Takes deleted rows out of SQLite's log, and with `rewrite` out of the unused parts of its pages.
    /// Returns false if the log is in use, and must be tried again.
    pub async fn scrub(&self, rewrite: bool) -> Result<bool> {
        self.engine().scrub(rewrite).await
    }
}
