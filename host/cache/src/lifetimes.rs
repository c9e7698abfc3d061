//! How long each value lives.

use std::time::Duration;

use thumbup_core::CachePolicy;

pub(crate) type Expiry<K, V> = Box<dyn Fn(&K, &V) -> Duration + Send + Sync>;

/// The settings of the same names, in milliseconds.
pub(crate) struct Lifetimes<K, V> {
    pub(crate) time_to_live_ms: u64,
    pub(crate) expire_after: Option<Expiry<K, V>>,
    pub(crate) refresh_after_ms: Option<u64>,
    pub(crate) stale_if_error_ms: u64,
}

impl<K, V> Lifetimes<K, V> {
    pub(crate) fn of(&self, key: &K, value: &V) -> CachePolicy {
        let own_ms = self.expire_after.as_ref().map(|age| millis(age(key, value)));
        let (usable_ms, mut policy) =
            (own_ms.unwrap_or(self.time_to_live_ms), CachePolicy::default());
        let fresh_ms = self.refresh_after_ms.unwrap_or(usable_ms - usable_ms.div_ceil(3));
        (policy.fresh_ms, policy.usable_ms) = (fresh_ms.min(usable_ms), usable_ms);
        policy.keep_ms = usable_ms.saturating_add(self.stale_if_error_ms);
        policy
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
