//! The hottest keys by name, with who uses them.

use std::hash::Hash;
use std::net::IpAddr;

use foldhash::HashMap;
use thumbup_cache::internal::Tally;
use thumbup_core::{Config, TopK};

use crate::budget::BYTES_PER_READ;
use crate::reason::Reason;

const HOT_KEYS: usize = 200;
/// In one second, however often the hot keys change.
const MAX_ROWS: usize = 2_000;
const MAX_CLIENTS: usize = 256;
const BYTES_PER_USE: u64 = BYTES_PER_READ as u64;

/// One command's use of one key.
pub(super) struct Sample {
    pub(super) key: Box<[u8]>,
    pub(super) bytes: u64,
    pub(super) is_write: bool,
    pub(super) outcome: Result<(), Reason>,
    pub(super) client: IpAddr,
}

#[derive(Clone, Default)]
pub(super) struct Row {
    pub(super) uses: u64,
    pub(super) writes: u64,
    pub(super) spared: u64,
    pub(super) bytes: u64,
    pub(super) readers: HashMap<IpAddr, u64>,
    pub(super) writers: HashMap<IpAddr, u64>,
    /// Of the reads that went to Redis.
    pub(super) reasons: HashMap<Reason, u64>,
}

impl Row {
    /// By rate and by bytes together, as the cache ranks reads.
    pub(super) fn weight(&self) -> u64 {
        self.uses + self.bytes / BYTES_PER_USE
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.uses += other.uses;
        self.writes += other.writes;
        self.spared += other.spared;
        self.bytes += other.bytes;
        add_all(&mut self.readers, &other.readers);
        add_all(&mut self.writers, &other.writers);
        add_all(&mut self.reasons, &other.reasons);
    }
}

fn add_all<K: Copy + Eq + Hash>(sums: &mut HashMap<K, u64>, more: &HashMap<K, u64>) {
    more.iter().for_each(|(key, count)| *sums.entry(*key).or_default() += count);
}

pub(super) type Rows = HashMap<Box<[u8]>, Row>;

/// A key is counted exactly from the moment that the detector lists it.
pub(super) struct Ledger {
    top: TopK,
    rows: Rows,
}

impl Ledger {
    pub(super) fn new() -> Self {
        let config = Config::new(HOT_KEYS).min_count(1).seed(fastrand::u64(..));
        Self { top: TopK::new(config).expect("a valid shape"), rows: Rows::default() }
    }

    /// Gives the rows since the last call, and fades the detector.
    pub(super) fn take_rows(&mut self) -> Rows {
        self.top.fade();
        std::mem::take(&mut self.rows)
    }
}

impl Tally for Ledger {
    type Sample = Sample;

    fn add(&mut self, samples: &[Sample]) {
        for Sample { key, bytes, is_write, outcome, client } in samples {
            let added = self.top.add(key, 1 + bytes / BYTES_PER_USE).expect("a short key");
            if added.hot && self.rows.len() < MAX_ROWS && !self.rows.contains_key(key) {
                self.rows.insert(key.clone(), Row::default());
            }
            let Some(row) = self.rows.get_mut(key) else { continue };
            row.uses += 1;
            row.writes += u64::from(*is_write);
            row.bytes += bytes;
            match outcome {
                Ok(()) => row.spared += 1,
                Err(reason) if !is_write => *row.reasons.entry(*reason).or_default() += 1,
                Err(_) => {}
            }
            let clients = if *is_write { &mut row.writers } else { &mut row.readers };
            if clients.len() < MAX_CLIENTS || clients.contains_key(client) {
                *clients.entry(*client).or_default() += 1;
            }
        }
    }
}
