//! A Bloom filter of the ids that are or were in use.
//!
//! For a post it never answers for the database, since another program may have inserted a row. It
//! only decides who pays: posts that it does not know share a small budget of lookups.
//!
//! Other targets are written by ThumbUp alone, and the change log lists each new one. So while the host
//! has followed that log to a moment ago, one that the filter does not know has no reactions.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};
use std::time::Duration;

use fastbloom::AtomicBloomFilter;
use futures_util::future::join;
use parking_lot::RwLock;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Among, Store, Target};
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::Instant;

/// That takes about 2 bytes an id.
const FALSE_POSITIVES: f64 = 0.001;
const MIN_ROOM: usize = 100_000;
const PAGE: usize = 10_000;
const PERIOD: Duration = Duration::from_secs(1);
const MAX_AGE: Duration = Duration::from_secs(3_600);
/// Rebuilding takes at most one part in this many of the time.
const REST_FACTOR: u32 = 20;
/// Less than a count may lag in L1.
const MAX_LAG_MS: u64 = 750;
/// More than one feed may ask for.
const BUDGET: usize = 128;
const BUDGET_PER_PERIOD: usize = 10;

#[derive(Default)]
struct Filters {
    /// Until there is one, every id counts as known.
    current: Option<AtomicBloomFilter>,
    /// Hears of every new id from before its scan begins, so the change-over leaves no gap.
    building: Option<AtomicBloomFilter>,
}

pub(crate) struct KnownIds {
    filters: RwLock<Filters>,
    /// The highest id that a scan has passed.
    scanned_to: AtomicI64,
    /// Until when the filter counts as having heard of every new target.
    caught_up_until_ms: AtomicU64,
    /// How many more ids the filter can take.
    room: AtomicUsize,
    /// It is full, or a row has appeared among those that were scanned.
    outdated: AtomicBool,
    /// How often entries of the log have been missed, and how many of those times the filter makes up for.
    gaps: AtomicU64,
    gaps_closed: AtomicU64,
    /// Indexed by [`Budget`].
    budgets: [Semaphore; 3],
    built: watch::Sender<bool>,
}

/// A flood of ids seen once can hide neither one that is in demand, nor spoil the back end's feeds.
#[derive(Clone, Copy)]
pub(crate) enum Budget {
    Public,
    Hot,
    BackEnd,
}

/// A share of the budget. What turns out to exist is given back.
pub(super) struct Charge<'a>(SemaphorePermit<'a>);

impl Charge<'_> {
    pub(super) fn settle(mut self, absent: usize) {
        if let Some(spent) = self.0.split(absent.min(self.0.num_permits())) {
            spent.forget();
        }
    }
}

impl KnownIds {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            filters: RwLock::default(),
            scanned_to: AtomicI64::new(0),
            caught_up_until_ms: AtomicU64::new(0),
            room: AtomicUsize::new(0),
            outdated: AtomicBool::new(false),
            gaps: AtomicU64::new(0),
            gaps_closed: AtomicU64::new(0),
            budgets: [const { Semaphore::const_new(BUDGET) }; 3],
            built: watch::Sender::new(false),
        })
    }

    pub(crate) fn knows(&self, id: &Target) -> bool {
        self.filters.read().current.as_ref().is_none_or(|filter| filter.contains(&id.digest()))
    }

    /// Whether the host has followed the change log to a moment ago.
    pub(super) fn is_caught_up(&self, now_ms: u64) -> bool {
        now_ms < self.caught_up_until_ms.load(Relaxed)
    }

    /// Says that it has learnt every target that was new at this time.
    pub(crate) fn caught_up(&self, at_ms: u64) {
        if self.gaps.load(Relaxed) == self.gaps_closed.load(Relaxed) {
            self.caught_up_until_ms.store(at_ms + MAX_LAG_MS, Relaxed);
        }
    }

    /// Has it rule out nothing until it has been built anew.
    pub(crate) fn note_gap(&self) {
        self.gaps.fetch_add(1, Relaxed);
        self.caught_up_until_ms.store(0, Relaxed);
        self.outdated.store(true, Relaxed);
    }

    /// Takes a target's digest.
    pub(crate) fn learn(&self, digest: u64) {
        let filters = self.filters.read();
        filters.building.iter().for_each(|filter| _ = filter.insert(&digest));
        if filters.current.as_ref().is_some_and(|filter| !filter.insert(&digest))
            && self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_err()
        {
            self.outdated.store(true, Relaxed);
        }
    }

    /// For an id that a lookup found. Where one row slipped in, an import may have put many.
    pub(super) fn discover(&self, id: &Target) {
        if !self.knows(id) && id.post().is_some_and(|id| id.get() <= self.scanned_to.load(Relaxed))
        {
            self.outdated.store(true, Relaxed);
        }
        self.learn(id.digest());
    }

    pub(super) fn charge(&self, ids: usize, budget: Budget) -> Result<Charge<'_>> {
        let share = self.budgets[budget as usize].try_acquire_many(ids as u32);
        share
            .map(Charge)
            .map_err(|_| Error::Limited("too many requests for posts that do not exist"))
    }

    pub(crate) async fn built(&self) {
        let _ = self.built.subscribe().wait_for(|&built| built).await;
    }

    async fn keep_refilling(self: Arc<Self>) {
        loop {
            tokio::time::sleep(PERIOD).await;
            for budget in &self.budgets {
                let spent = BUDGET.saturating_sub(budget.available_permits());
                budget.add_permits(spent.min(BUDGET_PER_PERIOD));
                budget.forget_permits(budget.available_permits().saturating_sub(BUDGET));
            }
        }
    }

    /// Call it after noting where the log ends, so that no new target falls between the two.
    pub(crate) fn start(self: &Arc<Self>, store: Store) {
        tasks::service(
            "id filter",
            join(self.clone().keep_refilling(), self.clone().keep_current(store)),
        );
    }

    /// Follows the end of the table, and builds the filter anew when that is not enough.
    async fn keep_current(self: Arc<Self>, store: Store) {
        static FAILING: ThrottledWarning = ThrottledWarning::new("cannot list the ids in use");
        let (mut earliest, mut latest) = (Instant::now(), Instant::now());
        loop {
            let now = Instant::now();
            let outcome = if now >= latest || now >= earliest && self.outdated.load(Relaxed) {
                self.rebuild(&store).await.map(|()| {
                    (earliest, latest) = (now + now.elapsed() * REST_FACTOR, now + MAX_AGE);
                    latest = latest.max(earliest);
                })
            } else {
                let from = self.scanned_to.load(Relaxed);
                let scanned = scan(&store, Among::Live, from, |id| self.learn(id.digest())).await;
                scanned.map(|to| self.scanned_to.store(to, Relaxed))
            };
            outcome.unwrap_or_else(|error| FAILING.report(&error));
            tokio::time::sleep(PERIOD).await;
        }
    }

    async fn rebuild(&self, store: &Store) -> Result<()> {
        let (gaps, count) = (self.gaps.load(Relaxed), store.count_ids().await?);
        let room = (count / 4).max(MIN_ROOM);
        let filter = AtomicBloomFilter::with_false_pos(FALSE_POSITIVES);
        self.filters.write().building = Some(filter.expected_items(count + room));
        let add = |id: &Target| {
            self.filters.read().building.iter().for_each(|filter| _ = filter.insert(&id.digest()))
        };
        // In this order, a post deleted meanwhile is met in one table or the other.
        let highest = scan(store, Among::Live, 0, add).await?;
        scan(store, Among::Deleted, 0, add).await?;
        let mut page = store.targets_after(None, PAGE).await?;
        while !page.is_empty() {
            page.iter().for_each(add);
            page = store.targets_after(page.last(), PAGE).await?;
        }

        let mut filters = self.filters.write();
        filters.current = filters.building.take();
        self.scanned_to.store(highest, Relaxed);
        self.gaps_closed.store(gaps, Relaxed);
        self.room.store(room, Relaxed);
        self.outdated.store(gaps != self.gaps.load(Relaxed), Relaxed);
        self.built.send_replace(true);
        Ok(())
    }
}

/// Returns the last id.
async fn scan(store: &Store, among: Among, mut last: i64, add: impl Fn(&Target)) -> Result<i64> {
    loop {
        let page = store.post_ids_after(among, last, PAGE).await?;
        page.iter().for_each(|&post| add(&post.into()));
        last = page.last().map_or(last, |id| id.get());
        if page.len() < PAGE {
            return Ok(last);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Budget::{BackEnd, Hot, Public};
    use super::*;
    use thumbup_backends::clock::advance_ms;

    /// Returns half a period before the first refill.
    async fn refilling() -> Arc<KnownIds> {
        let known = KnownIds::new();
        tasks::service("lookup budget", known.clone().keep_refilling());
        advance_ms(500).await;
        known
    }

    /// Looks up made-up ids until one is refused, and says how many were not.
    fn spend(known: &KnownIds, budget: Budget) -> usize {
        std::iter::from_fn(|| known.charge(1, budget).ok().map(|charge| charge.settle(1))).count()
    }

    #[tokio::test(start_paused = true)]
    async fn made_up_ids_get_128_lookups_and_then_ten_a_second() {
        let known = refilling().await;
        assert_eq!(spend(&known, Public), 128);
        for (ms, lookups) in [(499, 0), (2, 10), (3_000, 30), (3_600_000, 128)] {
            advance_ms(ms).await;
            assert_eq!(spend(&known, Public), lookups, "after {ms} ms more");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_spends_only_its_own_budget() {
        let known = refilling().await;
        assert_eq!([Public, Hot, BackEnd].map(|budget| spend(&known, budget)), [128; 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn only_ids_that_turn_out_absent_are_paid_for() {
        let known = refilling().await;
        let feed = known.charge(100, Public).unwrap();
        assert!(matches!(known.charge(29, Public), Err(Error::Limited(_))));
        feed.settle(8);
        // A load that fails settles nothing, and one may find more absent than it was charged for.
        drop(known.charge(100, Public).unwrap());
        known.charge(20, Public).unwrap().settle(50);
        assert_eq!(spend(&known, Public), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn slow_lookups_of_real_posts_do_not_grow_the_budget_for_good() {
        let known = refilling().await;
        let slow = known.charge(100, Public).unwrap();
        advance_ms(5_000).await;
        slow.settle(0);
        advance_ms(1_000).await;
        assert_eq!(spend(&known, Public), 128);
    }
}
