//! The cache policy, on a clock that the test moves.

use thumbup_core::{CachePolicy, Freshness, Origin};

#[test]
fn only_a_hot_read_adds_an_entry_but_anything_updates_one() {
    let policy = CachePolicy::default();
    let origins = [Origin::Read { hot: true }, Origin::Read { hot: false }, Origin::Write];
    assert_eq!(origins.map(|origin| policy.stores(origin, false)), [true, false, false]);
    assert_eq!(origins.map(|origin| policy.stores(origin, true)), [true; 3]);
}

#[test]
fn an_entry_ages_through_every_state_and_a_deadline_counts_as_passed() {
    use Freshness::*;
    let lifetime = CachePolicy::default().lifetime(0, 0);
    let states = [999, 1_000, 1_499, 1_500, 299_999, 300_000].map(|now| lifetime.freshness(now));
    assert_eq!(states, [Fresh, Refresh, Refresh, Stale, Stale, Expired]);
}

#[test]
fn jitter_spreads_lifetimes_and_never_lengthens_one() {
    let mut policy = CachePolicy::default();
    assert_eq!(
        [0, 1 << 31, u32::MAX].map(|random| policy.jitter(1_000, random)),
        [1_000, 900, 801]
    );
    policy.jitter_percent = u8::MAX;
    policy.keep_ms = u64::MAX;
    assert!(policy.jitter(u64::MAX, u32::MAX) > 0);
    assert_eq!(policy.lifetime(5, 0).freshness(u64::MAX - 1), Freshness::Stale);
}

#[test]
fn jitter_leaves_most_of_the_stale_period_after_a_long_life() {
    let mut policy = CachePolicy::default();
    (policy.usable_ms, policy.keep_ms) = (3_600_000, 3_900_000);
    assert_eq!(policy.lifetime(0, u32::MAX).freshness(3_840_000), Freshness::Stale);
}
