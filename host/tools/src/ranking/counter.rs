//! Counts keys, and the writes among their uses: in fixed memory, or exactly.

use anyhow::ensure;
use foldhash::HashMap;
use itertools::Itertools;
use thumbup_core::{Config, TopK};
use thumbup_redis::Use;

use crate::amount::Amount;
use crate::formats::{Batch, Event};

/// A list much longer than what is shown keeps the keys near its end exact.
const SPARE_KEYS: usize = 400;
/// Fixed, so that a file gives the same answer each time.
const SEED: u64 = 0;
/// 1 MiB. More would leave the processor's cache, and gain little.
const WIDTH: usize = 32_768;
/// What `--exact` may hold: the keys' bytes, and about what each one's entry takes.
const MAX_EXACT_BYTES: usize = 4_000_000_000;
const ENTRY_BYTES: usize = 96;

pub(crate) struct Ranked {
    pub(crate) key: Vec<u8>,
    pub(crate) count: Amount,
    pub(crate) writes: Amount,
}

pub(crate) struct Counter {
    counts: Counts,
    pub(crate) events: u64,
    /// The sum of the weights.
    pub(crate) total: Amount,
}

enum Counts {
    /// The detectors count whole numbers until a weight has a fraction, and then millionths.
    Estimated {
        all: Box<TopK>,
        writes: Box<TopK>,
        unit: Amount,
    },
    Exact {
        keys: HashMap<Box<[u8]>, (Amount, Amount)>,
        bytes: usize,
    },
}

impl Counter {
    /// For listing up to `k` keys.
    pub(crate) fn estimating(k: usize) -> Self {
        let config = Config::new((2 * k + SPARE_KEYS).min(Config::MAX_K));
        let top = TopK::new(config.width(WIDTH.max(16 * k)).seed(SEED)).expect("within the limits");
        Self::new(Counts::Estimated {
            all: top.clone().into(),
            writes: top.into(),
            unit: Amount::ONE,
        })
    }

    pub(crate) fn exact() -> Self {
        Self::new(Counts::Exact { keys: HashMap::default(), bytes: 0 })
    }

    fn new(counts: Counts) -> Self {
        Self { counts, events: 0, total: Amount::ZERO }
    }

    pub(crate) fn add_batch(&mut self, batch: &Batch) -> anyhow::Result<()> {
        if let (Counts::Estimated { all, unit: Amount::ONE, .. }, true) =
            (&mut self.counts, batch.is_plain())
        {
            let keys = batch.keys().collect_vec();
            self.events += keys.len() as u64;
            self.total += Amount::of(keys.len() as u64);
            return Ok(all.add_all(&keys)?);
        }
        batch.events().try_for_each(|Event { key, weight, kind, .. }| {
            self.add(key, weight, if kind == Use::Read { Amount::ZERO } else { weight })
        })
    }

    /// `written` is the part of `weight` that was writes.
    pub(crate) fn add(
        &mut self,
        key: &[u8],
        weight: Amount,
        written: Amount,
    ) -> anyhow::Result<()> {
        self.events += 1;
        self.total += weight;
        match &mut self.counts {
            Counts::Estimated { all, writes, unit } => {
                if *unit == Amount::ONE && !weight.is_whole() {
                    *unit = Amount { millionths: 1 };
                    to_millionths(all)?;
                    to_millionths(writes)?;
                }
                let fits = *unit == Amount::ONE || self.total.millionths <= u64::MAX.into();
                ensure!(fits, "weights with fractions add up to over 10^13; use --exact");
                let units = |amount: Amount| (amount.millionths / unit.millionths) as u64;
                all.add(key, units(weight))?;
                if written > Amount::ZERO {
                    writes.add(key, units(written))?;
                }
            }
            Counts::Exact { keys, bytes } => match keys.get_mut(key) {
                Some((all, writes)) => {
                    *all += weight;
                    *writes += written;
                }
                None => {
                    *bytes += key.len() + ENTRY_BYTES;
                    ensure!(
                        *bytes <= MAX_EXACT_BYTES,
                        "--exact would need over 4 GB; leave it out"
                    );
                    keys.insert(key.into(), (weight, written));
                }
            },
        }
        Ok(())
    }

    /// The highest count first, and equal counts in the order of their bytes.
    pub(crate) fn top(&self, k: usize) -> Vec<Ranked> {
        let ranked = |key: &[u8], count, writes: Amount| Ranked {
            key: key.into(),
            count,
            writes: writes.min(count),
        };
        match &self.counts {
            Counts::Estimated { all, writes, unit } => {
                let amount =
                    |units: u64| Amount { millionths: u128::from(units) * unit.millionths };
                let list = all.list().into_iter().take(k);
                list.map(|it| ranked(it.key, amount(it.count), amount(writes.estimate(it.key))))
                    .collect()
            }
            Counts::Exact { keys, .. } => (keys.iter().filter(|(_, sums)| sums.0 > Amount::ZERO))
                .k_smallest_by_key(k, |&(key, sums)| (std::cmp::Reverse(sums.0), key))
                .map(|(key, &(count, writes))| ranked(key, count, writes))
                .collect(),
        }
    }
}

/// Keeps the listed keys, which are many more than are shown.
fn to_millionths(top: &mut TopK) -> anyhow::Result<()> {
    let mut scaled = TopK::new(top.config())?;
    for item in top.list() {
        scaled.add(item.key, item.count.saturating_mul(1_000_000))?;
    }
    *top = scaled;
    Ok(())
}
