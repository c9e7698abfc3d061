//! What guests at one address may do in an hour: across the fleet in Redis, or else on this host.
//!
//! An address has one record, which begins with its first use and expires whole. Every name in it is a
//! keyed hash, so it holds neither the address nor what was liked from there.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use lru::LruCache;
use parking_lot::Mutex;
use thumbup_backends::breaker::Breaker;
use thumbup_backends::clock::now_ms;
use thumbup_backends::l2::L2;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_redis::Script;
use thumbup_store::{Target, User};

use crate::http::credentials::GuestKey;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("guest_quotas.lua")]));
static FAILING: ThrottledWarning =
    ThrottledWarning::new("guests' quotas are counted on this host alone");

const WINDOW_MS: u64 = 3_600_000;
/// Of one address. Each target that its guests react to takes two or three.
const MAX_FIELDS: usize = 10_000;
/// Of all addresses, on one host. Past this, the address that was seen longest ago is forgotten.
const MAX_LOCAL_FIELDS: usize = 500_000;

/// Something that counts against a quota. Doing the same again does not.
#[derive(Clone, Copy)]
pub(crate) enum Use<'a> {
    NewGuest { token: &'a str },
    Reaction { target: &'a Target, guest: &'a User },
    NewTarget(&'a Target),
}

pub(crate) struct GuestQuotas {
    key: GuestKey,
    l2: Option<Arc<L2>>,
    breaker: Breaker,
    local: Mutex<Records>,
}

/// The script's arguments.
#[derive(Clone, Copy)]
struct Charge {
    address: u64,
    counter: u64,
    member: u64,
    limit: u32,
}

impl GuestQuotas {
    pub(crate) fn new(key: GuestKey, l2: Option<Arc<L2>>) -> Self {
        Self { key, l2, breaker: Breaker::new(3), local: Mutex::new(Records::new()) }
    }

    /// If the quota is used up, gives the milliseconds until there is room. A `limit` of 0 is none.
    pub(crate) async fn take(
        &self,
        subscriber: IpAddr,
        usage: Use<'_>,
        limit: u32,
    ) -> Result<(), u64> {
        if limit == 0 {
            return Ok(());
        }
        let (counter, member) = match usage {
            Use::NewGuest { token } => ("guests".into(), token.into()),
            Use::Reaction { target, guest } => (format!("on {target}"), guest.to_string()),
            Use::NewTarget(target) => ("targets".into(), target.to_string()),
        };
        let names = [String::new(), counter.clone(), format!("{counter} {member}")];
        let [address, counter, member] =
            names.map(|it| self.key.disguise(&format!("{subscriber} {it}")));
        let charge = Charge { address, counter, member, limit };
        let shared = self.take_shared(charge).await;
        match shared.unwrap_or_else(|| self.local.lock().take(charge, now_ms())) {
            0 => Ok(()),
            wait_ms => Err(wait_ms),
        }
    }

    async fn take_shared(&self, Charge { address, counter, member, limit }: Charge) -> Option<u64> {
        let L2 { redis, keys, .. } = &**self.l2.as_ref().filter(|_| self.breaker.allows())?;
        let key = keys.name(keys.partition(address as i64), format_args!("quota:{address:x}"));
        let taken =
            redis.eval(&TAKE, &[key], (counter, member, limit, MAX_FIELDS, WINDOW_MS)).await;
        self.breaker.record(taken.is_ok());
        taken.inspect_err(|error| FAILING.report(error)).ok()
    }
}

struct Records {
    /// Each address's expiry and fields.
    by_address: LruCache<u64, (u64, HashMap<u64, u32>)>,
    fields: usize,
}

impl Records {
    fn new() -> Self {
        Self { by_address: LruCache::unbounded(), fields: 0 }
    }

    /// As the script does.
    fn take(&mut self, Charge { address, counter, member, limit }: Charge, now_ms: u64) -> u64 {
        while let Some((_, (until_ms, fields))) = self.by_address.peek_lru()
            && (*until_ms <= now_ms || self.fields > MAX_LOCAL_FIELDS)
        {
            self.fields -= fields.len();
            self.by_address.pop_lru();
        }
        let (until_ms, fields) = self.by_address.get_or_insert_mut(address, Default::default);
        if *until_ms <= now_ms {
            self.fields -= std::mem::take(fields).len();
            *until_ms = now_ms + WINDOW_MS;
        }
        let (count, before) = (fields.get(&counter).copied().unwrap_or(0), fields.len());
        if fields.contains_key(&member) {
            return 0;
        }
        if count >= limit || before >= MAX_FIELDS {
            return *until_ms - now_ms;
        }
        fields.extend([(counter, count + 1), (member, 1)]);
        self.fields += fields.len() - before;
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_is_whole_again_after_its_hour() {
        let mut records = Records::new();
        let mut take = |member, now_ms| {
            records.take(Charge { address: 1, counter: 0, member, limit: 2 }, now_ms)
        };
        assert_eq!([take(1, 5), take(2, 10), take(1, 10), take(3, 15)], [0, 0, 0, WINDOW_MS - 10]);
        assert_eq!([take(3, WINDOW_MS + 4), take(3, WINDOW_MS + 5)], [1, 0]);
    }

    #[test]
    fn memory_is_bounded_for_one_address_and_for_all() {
        let mut records = Records::new();
        let charge =
            |address, n: u64| Charge { address, counter: 2 * n, member: 2 * n + 1, limit: 1 };
        assert_eq!(
            (0..9_000).filter(|&n| records.take(charge(0, n), 0) == 0).count(),
            MAX_FIELDS / 2
        );
        (1..300_000).for_each(|address| assert_eq!(records.take(charge(address, 0), 0), 0));
        let kept: usize = records.by_address.iter().map(|(_, (_, fields))| fields.len()).sum();
        assert!(kept == records.fields && kept <= MAX_LOCAL_FIELDS + 2);
    }
}
