//! An export's bans and locks. Each is recorded as a run of its own, so that no second import undoes its lifting.

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::Importer;
use super::runs::Runs;
use crate::error::Result;
use crate::operations::sanctions::Party;
use crate::operations::sweeps::Obstacle;
use crate::restrictions::Sanction;

impl Importer {
    /// Returns how many are new, and how many an earlier import took.
    pub async fn add_sanctions(
        &mut self,
        all: &[(Party, Sanction)],
    ) -> Result<Result<[usize; 2], Obstacle>> {
        self.commit().await?;
        let hashes =
            all.iter().map(|it| xxh3_64(it.0.subject().to_string().as_bytes())).collect_vec();
        let mut session = self.store.reader().await?;
        self.runs.follow(&mut session).await?;
        let lengths = self.runs.lengths(&mut session, &hashes, hashes.len()).await?;
        drop(session);
        let due = (0..all.len()).filter(|&at| self.manner.again || lengths[at] == 0);
        let (due, hashes): (Vec<_>, Vec<_>) = due.map(|at| (all[at].clone(), hashes[at])).unzip();
        let added = self.store.import_sanctions(&self.mode, &due, self.manner.dry_run).await?;
        if added.is_ok() && !due.is_empty() && !self.manner.dry_run {
            let mut tx = self.store.begin().await?;
            Runs::take_turn(&mut tx).await?;
            self.runs.follow(&mut tx).await?;
            self.runs.record(&mut tx, &hashes.chunks(1).collect_vec()).await?;
            tx.commit().await?;
        }
        Ok(added.map(|added| [added, all.len() - due.len()]))
    }
}
