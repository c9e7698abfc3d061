//! How many streams a host has open, and one address.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use thumbup_backends::error::{Error, Result};
use thumbup_store::Target;

use crate::http::limits::subscriber;
use crate::observe::metrics::METRICS;

/// What one address's streams may weigh. Each weighs as much as it has targets, and at least [`MIN_WEIGHT`].
const ADDRESS_WEIGHT: usize = 5_000;
const MIN_WEIGHT: usize = 10;
/// Half of the targets that a host can follow. From here on an address gets only [`CROWDED_ADDRESS_WEIGHT`], or
/// ten addresses could take them all.
const CROWDED_TARGETS: usize = 25_000;
const CROWDED_ADDRESS_WEIGHT: usize = 200;
const OVER_ADDRESS: &str =
    "this address has too many live streams; if it is a proxy's, add it to --trusted-proxies";

pub(in crate::http) struct Seats {
    most: usize,
    /// The accept loop reads this too. It rises only under the lock of `usage`.
    taken: Arc<AtomicUsize>,
    usage: Mutex<Usage>,
    hasher: RandomState,
}

#[derive(Default)]
struct Usage {
    weights: HashMap<IpAddr, usize>,
    /// By each target's hash.
    viewers: HashMap<u64, usize>,
}

/// Is free again once it is dropped.
pub(super) struct Seat {
    seats: Arc<Seats>,
    charged: Option<(IpAddr, usize)>,
    target_hashes: Box<[u64]>,
}

impl Seats {
    pub(in crate::http) fn new(most: usize, taken: Arc<AtomicUsize>) -> Arc<Self> {
        Arc::new(Self { most, taken, usage: Mutex::default(), hasher: RandomState::default() })
    }

    /// `client` is `None` for a back end. A proxy on this machine stands for all its clients, and is spared too.
    pub(super) fn take(
        self: &Arc<Self>,
        client: Option<IpAddr>,
        targets: &[Target],
    ) -> Result<Seat> {
        let target_hashes: Box<[u64]> = targets.iter().map(|it| self.hasher.hash_one(it)).collect();
        let Usage { weights, viewers } = &mut *self.usage.lock();
        if self.taken.load(Relaxed) >= self.most {
            return Err(Error::Busy("this host is at --max-streams"));
        }
        let charged = client
            .filter(|it| !it.is_loopback())
            .map(|it| (subscriber(it), targets.len().max(MIN_WEIGHT)));
        if let Some((address, weight)) = charged {
            let is_crowded = viewers.len() >= CROWDED_TARGETS;
            let allowed = if is_crowded { CROWDED_ADDRESS_WEIGHT } else { ADDRESS_WEIGHT };
            let used = weights.entry(address).or_default();
            if *used + weight > allowed {
                return Err(Error::Limited(OVER_ADDRESS));
            }
            *used += weight;
        }
        target_hashes.iter().for_each(|&hash| *viewers.entry(hash).or_default() += 1);
        self.taken.fetch_add(1, Relaxed);
        METRICS.streams.inc();
        Ok(Seat { seats: self.clone(), charged, target_hashes })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Usage { weights, viewers } = &mut *self.seats.usage.lock();
        if let Some((address, weight)) = self.charged {
            subtract(weights, address, weight);
        }
        self.target_hashes.iter().for_each(|&hash| subtract(viewers, hash, 1));
        self.seats.taken.fetch_sub(1, Relaxed);
        METRICS.streams.dec();
    }
}

/// Forgets a key whose sum reaches zero.
fn subtract<K: Hash + Eq>(sums: &mut HashMap<K, usize>, key: K, amount: usize) {
    if let Entry::Occupied(mut sum) = sums.entry(key) {
        *sum.get_mut() -= amount;
        if *sum.get() == 0 {
            sum.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn ten_addresses_cannot_take_all_the_targets_that_a_host_follows() {
        let seats = Seats::new(20_000, Arc::default());
        let take_all = |address: u8| {
            let each = (0..).map_while(|stream| {
                let target = |n| Target::new("page", &format!("{address} {stream} {n}")).unwrap();
                seats
                    .take(Some([10, 0, 0, address].into()), &(0..100).map(target).collect_vec())
                    .ok()
            });
            each.collect_vec()
        };
        let taken = (0..10).map(take_all).collect_vec();
        assert_eq!(taken.iter().map(Vec::len).collect_vec(), [50, 50, 50, 50, 50, 2, 2, 2, 2, 2]);
        drop(taken);
        assert_eq!(take_all(10).len(), 50);
    }
}
