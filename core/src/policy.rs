//! What a local cache stores, and for how long. The caller brings the clock and the dice.

/// The rules of a local cache in front of a slower store.
///
/// ```
/// use thumbup_core::{CachePolicy, Freshness, Origin};
///
/// let policy = CachePolicy::default();
/// assert!(policy.stores(Origin::Read { hot: true }, false));
/// assert!(!policy.stores(Origin::Write, false));
///
/// let lifetime = policy.lifetime(5_000, 0x1234_5678);
/// assert_eq!(lifetime.freshness(5_500), Freshness::Fresh);
/// assert_eq!(lifetime.freshness(6_200), Freshness::Refresh);
/// assert_eq!(lifetime.freshness(60_000), Freshness::Stale);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CachePolicy {
    /// An entry is fresh for at most this long. The default is 1,000.
    pub fresh_ms: u64,
    /// Up to this age it is still served while one task refreshes it. The default is 1,500.
    pub usable_ms: u64,
    /// Up to this age it is kept, for use when the store fails. The default is 300,000.
    pub keep_ms: u64,
    /// Lifetimes are shortened at random by up to this share, so that entries stored together do
    /// not expire together. The default is 20.
    pub jitter_percent: u8,
}

/// Where a value on offer to the cache comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A read loaded it from the store.
    Read {
        /// Whether the detector finds its key hot.
        hot: bool,
    },
    /// A write has just changed it in the store.
    Write,
}

/// The deadlines of one entry. A deadline itself counts as passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetime {
    fresh_until_ms: u64,
    usable_until_ms: u64,
    keep_until_ms: u64,
}

/// What to do with an entry at a given time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Serve it.
    Fresh,
    /// Serve it, and have one task load it again.
    Refresh,
    /// Load it again first. If that fails, serve it marked as stale.
    Stale,
    /// Treat it as absent.
    Expired,
}

impl Default for CachePolicy {
    fn default() -> Self {
        Self { fresh_ms: 1_000, usable_ms: 1_500, keep_ms: 300_000, jitter_percent: 20 }
    }
}

impl CachePolicy {
    /// Whether to store a value, given whether its key is `present` in the cache. Only a hot key
    /// gets in, so a scan evicts nothing; anything may update an entry that is there.
    #[must_use]
    pub fn stores(&self, origin: Origin, present: bool) -> bool {
        present || origin == Origin::Read { hot: true }
    }

    /// The deadlines of a value that was current at `now_ms`: for a load, when the load began.
    #[must_use]
    pub fn lifetime(&self, now_ms: u64, random: u32) -> Lifetime {
        let stale_ms = self.keep_ms.saturating_sub(self.usable_ms);
        Lifetime {
            fresh_until_ms: now_ms.saturating_add(self.jitter(self.fresh_ms, random)),
            usable_until_ms: now_ms.saturating_add(self.usable_ms),
            keep_until_ms: now_ms
                .saturating_add(self.keep_ms - stale_ms + self.jitter(stale_ms, random)),
        }
    }

    /// Shortens a duration at random. It never lengthens one, so bounds on staleness hold.
    #[must_use]
    pub fn jitter(&self, duration_ms: u64, random: u32) -> u64 {
        let percent = u64::from(self.jitter_percent.min(100));
        let most = duration_ms / 100 * percent + duration_ms % 100 * percent / 100;
        duration_ms - ((u128::from(most) * u128::from(random)) >> 32) as u64
    }
}

impl Lifetime {
    /// The state of the entry at `now_ms`.
    #[must_use]
    pub fn freshness(&self, now_ms: u64) -> Freshness {
        if now_ms < self.fresh_until_ms {
            Freshness::Fresh
        } else if now_ms < self.usable_until_ms {
            Freshness::Refresh
        } else if now_ms < self.keep_until_ms {
            Freshness::Stale
        } else {
            Freshness::Expired
        }
    }
}
