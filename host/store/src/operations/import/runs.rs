//! The record of what has been imported.
//!
//! Rows that were taken are recorded in *runs* of up to 256 that follow each other in their file. A
//! run is a digest of its rows, their number, and an *anchor*: 24 bits of its first row's hash. As in
//! rsync, a later import looks for an anchor at every row, and then compares the digest. So it finds
//! a run wherever it now lies, in a file of any name or format. A refused row ends a run, so mending
//! or removing it disturbs none.

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::connection::Session;
use crate::error::Result;
use crate::model::Reaction;
use crate::names::{Target, User};
use crate::store::{MAX_LIST, MAX_ROWS};
use crate::tables::counters::{self, Counter};

pub(super) const MAX_RUN: usize = 256;
const ANCHOR_BITS: u32 = 24;

/// The time is left out, since a spreadsheet changes it when it saves a mended file.
pub(super) fn hash(Reaction { user, target, kind, .. }: &Reaction) -> u64 {
    let seed = 2 * kind.place() as u64;
    let seed = match target {
        Target::Post(id) => xxh3_64_with_seed(&id.get().to_le_bytes(), seed),
        Target::Named(name) => xxh3_64_with_seed(name.as_bytes(), seed + 1),
    };
    match user {
        User::Number(id) => xxh3_64_with_seed(&id.get().to_le_bytes(), seed),
        User::Text(text) => xxh3_64_with_seed(text.as_bytes(), !seed),
    }
}

pub(super) struct Runs {
    /// The deployment's secret, so that a digest says nothing by itself.
    seed: u64,
    /// A bit for each anchor in use.
    anchors: Vec<u64>,
    /// The last run whose anchor is among them.
    followed_to: i64,
}

impl Runs {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, anchors: vec![0; 1 << (ANCHOR_BITS - 6)], followed_to: 0 }
    }

    /// After a rollback, the ids of its runs are given to others.
    pub(super) fn rewind(&mut self) {
        self.followed_to = 0;
    }

    pub(super) async fn take_turn(tx: &mut Session) -> Result<()> {
        counters::lock(tx, Counter::Imports).await.map(drop)
    }

    /// Learns of the runs that have been recorded since the last time, and says whether there were any.
    pub(super) async fn follow(&mut self, session: &mut Session) -> Result<bool> {
        let before = self.followed_to;
        loop {
            let from = self.followed_to;
            let sql = format!(
                "SELECT id, anchor FROM thumbup_import WHERE id > {from} ORDER BY id LIMIT {MAX_ROWS}"
            );
            let rows = session.rows(&sql).await?;
            for row in &rows {
                let anchor = row.integer(1)? as usize % (1 << ANCHOR_BITS);
                self.anchors[anchor / 64] |= 1 << (anchor % 64);
                self.followed_to = row.integer(0)?;
            }
            if rows.len() < MAX_ROWS {
                return Ok(self.followed_to > before);
            }
        }
    }

    /// For each of the first `starts` rows, the length of the longest run that begins there, or 0.
    pub(super) async fn lengths(
        &self,
        session: &mut Session,
        hashes: &[u64],
        starts: usize,
    ) -> Result<Vec<usize>> {
        let is_used = |anchor: usize| self.anchors[anchor / 64] >> (anchor % 64) & 1 == 1;
        let anchors = hashes[..starts].iter().map(|&hash| self.anchor(hash)).zip(0..);
        let places = anchors.filter(|&(anchor, _)| is_used(anchor)).into_group_map();
        let mut lengths = vec![0; starts];
        for anchors in places.keys().collect_vec().chunks(MAX_LIST) {
            let sql = format!(
                "SELECT DISTINCT anchor, rowCount, digest FROM thumbup_import WHERE anchor IN ({})",
                anchors.iter().join(",")
            );
            for run in session.rows(&sql).await? {
                let (length, digest) = (run.integer(1)? as usize, run.integer(2)?);
                for &start in &places[&(run.integer(0)? as usize)] {
                    let rows = hashes[start..].get(..length).filter(|_| length > lengths[start]);
                    if rows.is_some_and(|rows| self.digest(rows) == digest) {
                        lengths[start] = length;
                    }
                }
            }
        }
        Ok(lengths)
    }

    /// Takes stretches of any length. The transaction must have its turn, and have followed.
    pub(super) async fn record(&self, tx: &mut Session, stretches: &[&[u64]]) -> Result<()> {
        let runs = stretches.iter().flat_map(|stretch| stretch.chunks(MAX_RUN));
        let rows = runs.zip(self.followed_to + 1..).map(|(run, id)| {
            format!("({id},{},{},{})", self.anchor(run[0]), run.len(), self.digest(run))
        });
        for rows in rows.collect_vec().chunks(MAX_LIST) {
            tx.execute(&format!("INSERT INTO thumbup_import VALUES {}", rows.join(","))).await?;
        }
        Ok(())
    }

    fn anchor(&self, hash: u64) -> usize {
        (xxh3_64_with_seed(&hash.to_le_bytes(), !self.seed) >> (u64::BITS - ANCHOR_BITS)) as usize
    }

    fn digest(&self, run: &[u64]) -> i64 {
        let bytes = run.iter().flat_map(|hash| hash.to_le_bytes()).collect_vec();
        xxh3_64_with_seed(&bytes, self.seed) as i64
    }
}
