//! Where a read was answered.

/// From the nearest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tier {
    L1,
    L2,
    Database,
    /// An old value, given because a back end failed.
    Stale,
}
