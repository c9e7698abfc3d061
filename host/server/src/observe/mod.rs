//! What a host knows of its own traffic: hot keys, the fleet, the dashboard and the metrics.

pub(crate) mod dashboard;
pub(crate) mod edge;
pub(crate) mod erased;
pub(crate) mod fleet;
pub(crate) mod hot_keys;
pub(crate) mod key;
pub(crate) mod measures;
pub(crate) mod metrics;
pub(crate) mod recall;
