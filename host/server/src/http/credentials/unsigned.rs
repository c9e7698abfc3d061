//! The budget of lookups for cookies whose MAC this host cannot check. Anyone can make those up.

use std::time::{Duration, Instant};

use moka::sync::Cache;
use parking_lot::Mutex;
use thumbup_backends::error::{Error, Result};

/// 20 lookups a second.
const COST: Duration = Duration::from_millis(50);
/// After a lull, 100 at once.
const BURST: Duration = Duration::from_secs(5);
const REMEMBERED: u64 = 50_000;

pub(super) struct UnsignedBudget {
    /// A token bucket, kept as the time at which it is full again. `governor` has no refunds.
    full_at: Mutex<Instant>,
    /// The hashes of logins that held at their last lookup. Those are looked up free of charge.
    seen: Cache<String, ()>,
}

/// A lookup is paid for in advance, so that hanging up saves nothing.
pub(super) struct Receipt {
    was_free: bool,
}

impl UnsignedBudget {
    pub(super) fn new() -> Self {
        Self { full_at: Mutex::new(Instant::now()), seen: Cache::new(REMEMBERED) }
    }

    pub(super) fn charge(&self, hash: &str, now: Instant) -> Result<Receipt> {
        let was_free = self.seen.get(hash).is_some();
        if !was_free {
            let mut full_at = self.full_at.lock();
            let later = now.max(*full_at) + COST;
            if later > now + BURST {
                return Err(Error::Busy("too many unknown logins are being tried"));
            }
            *full_at = later;
        }
        Ok(Receipt { was_free })
    }

    /// A login that holds gets its charge back, so real users never use up the budget.
    pub(super) fn settle(&self, receipt: Receipt, hash: String, holds: bool) {
        match (receipt.was_free, holds) {
            (true, false) => self.seen.invalidate(&hash),
            (false, true) => {
                self.seen.insert(hash, ());
                *self.full_at.lock() -= COST;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_logins_that_do_not_hold_use_up_the_budget() {
        let (budget, now) = (UnsignedBudget::new(), Instant::now());
        let look_up = |hash: &str, at, holds| {
            budget
                .charge(hash, at)
                .map(|receipt| budget.settle(receipt, hash.into(), holds))
                .is_ok()
        };
        assert!((0..500).all(|good| look_up(&good.to_string(), now, true)));
        let allowed = |at| (0..500).filter(|_| look_up("forged", at, false)).count();
        assert_eq!((allowed(now), allowed(now + Duration::from_secs(1))), (100, 20));
        assert!(look_up("7", now, true) && !look_up("unseen", now, true));
        assert!(look_up("7", now, false) && !look_up("7", now, false), "it has ended");
    }
}
