//! How many streams a host has open, and one address.

use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;
use thumbup_backends::error::{Error, Result};

use crate::http::limits::subscriber;
use crate::observe::metrics::METRICS;

/// What one address's streams may weigh. Each weighs as much as it has targets, and at least [`MIN_WEIGHT`].
const ADDRESS_WEIGHT: usize = 5_000;
const MIN_WEIGHT: usize = 10;
/// The same once half of the host's streams or targets are taken, so that a few addresses cannot take them all.
const CROWDED_ADDRESS_WEIGHT: usize = 200;
const OVER_ADDRESS: &str =
    "this address has too many live streams; if it is a proxy's, add it to --trusted-proxies";

pub(in crate::http) struct Seats {
    most: usize,
    /// The accept loop reads this too. It rises only under the lock of `weights`.
    taken: Arc<AtomicUsize>,
    weights: Mutex<HashMap<IpAddr, usize>>,
}

/// Is free again once it is dropped.
pub(super) struct Seat {
    seats: Arc<Seats>,
    charged: Option<(IpAddr, usize)>,
}

impl Seats {
    pub(in crate::http) fn new(most: usize, taken: Arc<AtomicUsize>) -> Arc<Self> {
        Arc::new(Self { most, taken, weights: Mutex::default() })
    }

    /// `client` is `None` for a back end. A proxy on this machine stands for all its clients, and is spared too.
    pub(super) fn take(
        self: &Arc<Self>,
        client: Option<IpAddr>,
        targets: usize,
        has_many_targets: bool,
    ) -> Result<Seat> {
        let mut weights = self.weights.lock();
        let taken = self.taken.load(Relaxed);
        if taken >= self.most {
            return Err(Error::Busy("this host is at --max-streams"));
        }
        let charged = client
            .filter(|it| !it.is_loopback())
            .map(|it| (subscriber(it), targets.max(MIN_WEIGHT)));
        if let Some((address, weight)) = charged {
            let is_crowded = has_many_targets || taken >= self.most / 2;
            let allowed = if is_crowded { CROWDED_ADDRESS_WEIGHT } else { ADDRESS_WEIGHT };
            let used = weights.entry(address).or_default();
            if *used + weight > allowed {
                return Err(Error::Limited(OVER_ADDRESS));
            }
            *used += weight;
        }
        self.taken.fetch_add(1, Relaxed);
        METRICS.streams.inc();
        Ok(Seat { seats: self.clone(), charged })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some((address, weight)) = self.charged
            && let Entry::Occupied(mut used) = self.seats.weights.lock().entry(address)
        {
            *used.get_mut() -= weight;
            if *used.get() == 0 {
                used.remove();
            }
        }
        self.seats.taken.fetch_sub(1, Relaxed);
        METRICS.streams.dec();
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn a_crowded_host_gives_each_address_only_a_few_streams() {
        let seats = Seats::new(2_000, Arc::default());
        let take_all = |address: u8, targets, has_many_targets| {
            let client = Some([10, 0, 0, address].into());
            std::iter::from_fn(|| seats.take(client, targets, has_many_targets).ok()).collect_vec()
        };
        let taken = (0..4).map(|address| take_all(address, 1, false)).collect_vec();
        assert_eq!(taken.iter().map(Vec::len).collect_vec(), [500, 500, 20, 20]);
        drop(taken);
        assert_eq!([false, true].map(|many| take_all(0, 100, many).len()), [50, 2]);
    }
}
