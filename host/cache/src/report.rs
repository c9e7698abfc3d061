//! What the cache tells of one read, and of all.

/// Where a value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// From memory, within its time to live.
    Cache,
    /// From this call's loader.
    Load,
    /// From a load that another call had started.
    SharedLoad,
    /// From memory, past its time to live, because the load failed or was slow.
    Stale,
}

/// What a cache has done since it was built. All but `entries` only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Reads that found a value within its time to live.
    pub hits: u64,
    /// All other reads.
    pub misses: u64,
    /// The misses that were answered with an old value.
    pub stale: u64,
    /// Loads started, refreshes included. A load of many keys counts once for each.
    pub loads: u64,
    /// The loads that returned an error, timed out or panicked.
    pub failed_loads: u64,
    /// Reads that the hot list was too busy to count. Only those whose load fails can be.
    pub dropped_samples: u64,
    /// The values in memory now.
    pub entries: u64,
}
