//! How many streams a host has open, and one address.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use thumbup_backends::error::{Error, Result};

use crate::http::limits::subscriber;
use crate::observe::metrics::METRICS;

/// What one address's streams may weigh. Each weighs as much as it has targets, and at least [`MIN_WEIGHT`].
const ADDRESS_WEIGHT: usize = 5_000;
const MIN_WEIGHT: usize = 10;
const OVER_ADDRESS: &str =
    "this address has too many live streams; if it is a proxy's, add it to --trusted-proxies";

pub(in crate::http) struct Seats {
    most: usize,
    weights: Mutex<HashMap<IpAddr, usize>>,
}

/// Is free again once it is dropped.
pub(super) struct Seat {
    seats: Arc<Seats>,
    charged: Option<(IpAddr, usize)>,
}

impl Seats {
    pub(in crate::http) fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, weights: Mutex::default() })
    }

    /// `client` is `None` for a back end. A proxy on this machine stands for all its clients, and is spared too.
    pub(super) fn take(self: &Arc<Self>, client: Option<IpAddr>, targets: usize) -> Result<Seat> {
        let mut weights = self.weights.lock();
        if METRICS.streams.get() >= self.most as i64 {
            return Err(Error::Busy("this host is at --max-streams"));
        }
        let charged = client
            .filter(|it| !it.is_loopback())
            .map(|it| (subscriber(it), targets.max(MIN_WEIGHT)));
        if let Some((address, weight)) = charged {
            let used = weights.entry(address).or_default();
            if *used + weight > ADDRESS_WEIGHT {
                return Err(Error::Limited(OVER_ADDRESS));
            }
            *used += weight;
        }
        METRICS.streams.inc();
        Ok(Seat { seats: self.clone(), charged })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        METRICS.streams.dec();
        if let Some((address, weight)) = self.charged {
            let mut weights = self.seats.weights.lock();
            let left = weights.remove(&address).unwrap_or(weight) - weight;
            weights.extend((left > 0).then_some((address, left)));
        }
    }
}
