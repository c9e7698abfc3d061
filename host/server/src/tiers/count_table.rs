//! The counts that this host has read lately, for as long as the change log says that they stand.
//!
//! Nearly every feed has a target that is not hot, and would need the database for that alone. Counts are
//! small, so a table of fixed size can keep them for the long tail. It needs no refreshing, since the
//! sequencer logs each change. That leaves out posts, which other programs write too.
//!
//! A target hashes to one bucket, which forgets its least recently used entry first.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use itertools::Itertools;
use parking_lot::Mutex;
use thumbup_store::{Counts, Target};

/// With four entries in each, 260,000 targets in 18 MB.
const BUCKETS: usize = 1 << 16;
const WAYS: usize = 4;
/// Larger entries would take more memory than the table itself.
const MAX_ID_BYTES: usize = 64;
const MAX_KINDS: usize = 8;
/// For whatever the log cannot tell, such as a failover that has lost commits.
const MAX_AGE_MS: u64 = 60_000;

struct Entry {
    target: Target,
    counts: Counts,
    loaded: Ticket,
}

/// In this order, what every lookup reads is on the cache line of the lock.
#[derive(Default)]
#[repr(C)]
struct Bucket {
    /// The tick of the last change to any target of the bucket.
    changed: u64,
    /// A byte of each entry's digest, which spares a look at its name. Only the first of two equal ones counts.
    tags: [u8; WAYS],
    /// How often the bucket has been used since each entry was.
    ages: [u8; WAYS],
    entries: [Option<Entry>; WAYS],
}

impl Bucket {
    fn touch(&mut self, way: usize) {
        self.ages = self.ages.map(|age| age.saturating_add(1));
        self.ages[way] = 0;
    }

    fn remove(&mut self, way: usize) {
        (self.entries[way], self.ages[way]) = (None, u8::MAX);
    }
}

/// Says when a load began.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    tick: u64,
    at_ms: u64,
}

pub(crate) struct CountTable {
    buckets: Box<[Mutex<Bucket>]>,
    /// Rises with each change.
    tick: AtomicU64,
    /// What was loaded before this tick is void.
    cleared: AtomicU64,
}

impl CountTable {
    pub(super) fn new() -> Self {
        let buckets = (0..BUCKETS).map(|_| Mutex::default()).collect();
        Self { buckets, tick: 0.into(), cleared: 0.into() }
    }

    /// The caller must have followed the log to a moment ago.
    pub(super) fn get(&self, target: &Target, now_ms: u64) -> Option<Counts> {
        let digest = target.digest();
        let bucket = &mut *self.bucket(digest).lock();
        let way = bucket.tags.iter().position(|&it| it == tag(digest))?;
        let entry = bucket.entries[way].as_ref().filter(|it| it.target == *target)?;
        let Ticket { tick, at_ms } = entry.loaded;
        let is_valid = tick >= self.cleared.load(SeqCst) && now_ms < at_ms + MAX_AGE_MS;
        let counts = is_valid.then(|| entry.counts.clone())?;
        bucket.touch(way);
        Some(counts)
    }

    pub(super) fn ticket(&self, now_ms: u64) -> Ticket {
        Ticket { tick: self.tick.load(SeqCst), at_ms: now_ms }
    }

    /// Keeps what the database has said, unless a change has been heard of since the load began.
    pub(super) fn put(&self, target: &Target, counts: &Counts, loaded: Ticket) {
        let is_small = target.id().len() <= MAX_ID_BYTES
            && counts.kinds().iter().all(|it| it.place() < MAX_KINDS);
        let digest = target.digest();
        let bucket = &mut *self.bucket(digest).lock();
        if is_small && !target.must_be_created() && bucket.changed <= loaded.tick {
            let own = bucket.tags.iter().position(|&it| it == tag(digest));
            let way = own.or_else(|| bucket.ages.iter().position_max()).unwrap_or_default();
            bucket.entries[way] =
                Some(Entry { target: target.clone(), counts: counts.clone(), loaded });
            bucket.tags[way] = tag(digest);
            bucket.touch(way);
        }
    }

    /// Takes the low half of a target's digest.
    pub(crate) fn forget(&self, digest: u32) {
        let bucket = &mut *self.bucket(digest.into()).lock();
        bucket.changed = self.tick.fetch_add(1, SeqCst) + 1;
        if let Some(way) = bucket.tags.iter().position(|&it| it == tag(digest.into())) {
            bucket.remove(way);
        }
    }

    pub(crate) fn clear(&self) {
        self.cleared.store(self.tick.fetch_add(1, SeqCst) + 1, SeqCst);
    }

    fn bucket(&self, digest: u64) -> &Mutex<Bucket> {
        &self.buckets[digest as usize % BUCKETS]
    }
}

fn tag(digest: u64) -> u8 {
    (digest >> 24) as u8
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn target(id: usize) -> Target {
        Target::new("a", &id.to_string()).unwrap()
    }

    #[test]
    fn a_slow_load_does_not_put_back_what_a_change_has_outdated() {
        let (table, one) = (CountTable::new(), Counts::of_post(1));
        let changes: [&dyn Fn(); 2] =
            [&|| table.forget(target(1).digest() as u32), &|| table.clear()];
        for change in changes {
            let slow = table.ticket(0);
            change();
            table.put(&target(1), &one, slow);
            assert_eq!(table.get(&target(1), 0), None);
            table.put(&target(1), &one, table.ticket(0));
            assert_eq!(table.get(&target(1), MAX_AGE_MS - 1), Some(one.clone()));
        }
        assert_eq!(table.get(&target(1), MAX_AGE_MS), None);
    }

    #[test]
    fn a_crowded_bucket_gives_only_each_targets_last_counts() {
        let crowd = (0..).map(target).filter(|it| it.digest() as usize % BUCKETS == 7);
        let (crowd, table) = (crowd.take(6).collect::<Vec<_>>(), CountTable::new());
        let (mut rng, mut truth, mut hits) = (fastrand::Rng::with_seed(1), HashMap::new(), 0);
        for step in 1..2_000 {
            let target = rng.choice(&crowd).unwrap();
            let counts = truth.entry(target).or_insert_with(Counts::default);
            if rng.u8(..5) == 0 {
                *counts = Counts::of_post(step);
                table.forget(target.digest() as u32);
            } else if let Some(found) = table.get(target, 0) {
                assert_eq!(found, *counts);
                hits += 1;
            } else {
                table.put(target, counts, table.ticket(0));
            }
        }
        assert!(hits > 800, "{hits}");
    }
}
