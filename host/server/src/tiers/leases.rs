//! Looks in L2. On a miss, one reader in the fleet gets a lease, the right to fill the slot, and the
//! others wait for it.

use std::time::Duration;

use itertools::Itertools;
use thumbup_backends::l2::{L2, Lookup, Slot};
use thumbup_store::{Counts, Post, Presence, Target};
use tokio::time::Instant;

use super::Tiers;

/// How often a reader looks whether another host has finished loading, and for how long at most.
/// L2 hands out a second lease before that.
const LEASE_POLL: Duration = Duration::from_millis(10);
const LEASE_WAIT: Duration = Duration::from_millis(L2::TAKE_OVER_MS + 200);

/// What L2 has of one target.
pub(super) struct Cached {
    pub(super) id: Target,
    with_text: bool,
    pub(super) text: Option<Post>,
    pub(super) count: Option<Presence<Counts>>,
    /// The slots that this reader may fill.
    pub(super) leased: Vec<Slot>,
    /// Whether another reader is loading all that is missing.
    is_coming: bool,
}

impl Cached {
    fn new(id: &Target, count: &Lookup, body: Option<&Lookup>) -> Self {
        let text = match body {
            Some(Lookup::Hit(Presence::Live(json))) => serde_json::from_str(json).ok(),
            _ => None,
        };
        let slots = [(Slot::Count(id.clone()), Some(count)), (Slot::Body(id.clone()), body)];
        let leased = slots.into_iter().filter(|(_, lookup)| *lookup == Some(&Lookup::Leased));
        let counts = count.counts();
        Self {
            id: id.clone(),
            with_text: body.is_some(),
            is_coming: (counts.is_some() || *count == Lookup::Loading)
                && (text.is_some() || body.is_none_or(|body| *body == Lookup::Loading)),
            text,
            count: counts,
            leased: leased.map(|(slot, _)| slot).collect(),
        }
    }

    pub(super) fn lacks_text(&self) -> bool {
        self.with_text && self.text.is_none()
    }

    pub(super) fn is_enough(&self) -> bool {
        self.count
            .as_ref()
            .is_some_and(|count| count.as_ref().live().is_none() || !self.lacks_text())
    }
}

impl Tiers {
    /// Waits while other readers are loading all that is missing.
    pub(super) async fn read_cached(
        &self,
        ids: &[Target],
        with_text: bool,
        lease: u64,
    ) -> Vec<Cached> {
        let has_body = |id: &Target| with_text && id.post().is_some();
        let slots = ids.iter().flat_map(|id| {
            [Some(Slot::Count(id.clone())), has_body(id).then(|| Slot::Body(id.clone()))]
        });
        let slots = slots.flatten().collect_vec();
        wait_for_other_loaders(|| async {
            let lookups = self.read_l2(&slots, lease).await;
            let mut lookups = lookups.iter();
            let mut next = || lookups.next().expect("a lookup for each slot");
            ids.iter().map(|id| Cached::new(id, next(), has_body(id).then(&mut next))).collect()
        })
        .await
    }

    pub(super) async fn read_l2(&self, slots: &[Slot], lease: u64) -> Vec<Lookup> {
        match &self.l2 {
            Some(l2) => l2.read(slots, lease).await,
            None => slots.iter().map(|_| Lookup::Unavailable).collect(),
        }
    }
}

/// Looks in L2 until the others have finished, unless this reader has to load anyway.
async fn wait_for_other_loaders<F>(look: impl Fn() -> F) -> Vec<Cached>
where
    F: Future<Output = Vec<Cached>>,
{
    let start = Instant::now();
    loop {
        // Decided first, so that the last look is late enough to take over from a dead holder.
        let is_last = start.elapsed() >= LEASE_WAIT;
        let cached = look().await;
        let must_load = cached.iter().any(|it| !it.is_enough() && !it.is_coming);
        if is_last || must_load || cached.iter().all(Cached::is_enough) {
            return cached;
        }
        tokio::time::sleep(LEASE_POLL).await;
    }
}

#[cfg(test)]
mod tests {
    use thumbup_store::PostId;

    use super::Lookup::{Hit, Leased, Loading, Unavailable};
    use super::*;
    use thumbup_backends::clock::advance_ms;

    fn count() -> Lookup {
        Hit(Presence::Live("7".into()))
    }

    fn post(count: Lookup, body: Option<Lookup>) -> Cached {
        Cached::new(&PostId::new(1).unwrap().into(), &count, body.as_ref())
    }

    /// `l2` says what a look finds so many milliseconds from now, and each takes `round_trip_ms`.
    /// Returns how long the reader waited, and what it has of the first post.
    async fn wait(round_trip_ms: u64, l2: impl Fn(u64) -> Vec<Cached>) -> (u64, Cached) {
        let start = Instant::now();
        let elapsed_ms = || start.elapsed().as_millis() as u64;
        let mut cached = wait_for_other_loaders(|| async {
            let found = l2(elapsed_ms());
            advance_ms(round_trip_ms).await;
            found
        })
        .await;
        (elapsed_ms(), cached.remove(0))
    }

    fn dead_holder(ms: u64) -> Vec<Cached> {
        vec![post(if ms < L2::TAKE_OVER_MS { Loading } else { Leased }, None)]
    }

    #[tokio::test(start_paused = true)]
    async fn a_reader_takes_what_the_holder_fills_at_its_next_look() {
        let filled = |ms| vec![post(if ms < 35 { Loading } else { count() }, None)];
        let (waited_ms, post) = wait(0, filled).await;
        assert_eq!(
            (waited_ms, post.count.clone().unwrap().map(|it| it.likes())),
            (40, Presence::Live(7))
        );
        assert!(post.is_enough() && post.leased.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_reader_takes_over_from_a_dead_holder() {
        let (waited_ms, post) = wait(0, dead_holder).await;
        assert_eq!(waited_ms, 500);
        assert!(post.leased == [Slot::Count(post.id)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_reply_does_not_cost_the_reader_its_turn_to_take_over() {
        let (_, post) = wait(800, dead_holder).await;
        assert!(post.leased == [Slot::Count(post.id)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_reader_that_is_always_beaten_to_the_lease_loads_without_one() {
        let (waited_ms, post) = wait(0, |_| vec![post(count(), Some(Loading))]).await;
        assert_eq!(waited_ms, 700);
        assert!(!post.is_enough() && post.leased.is_empty());
    }

    /// Two readers that each held a lease that the other needs would both wait in vain.
    #[tokio::test(start_paused = true)]
    async fn a_reader_that_must_load_anything_waits_for_nobody() {
        let looks: [fn(u64) -> Vec<Cached>; 5] = [
            |_| vec![post(Leased, Some(Loading))],
            |_| vec![post(Loading, Some(Leased))],
            |_| vec![post(Loading, None), post(Leased, None)],
            |_| vec![post(Loading, Some(Unavailable))],
            |_| vec![post(Loading, Some(Hit(Presence::Live("not a post".into()))))],
        ];
        for (case, look) in looks.into_iter().enumerate() {
            let (waited_ms, post) = wait(0, look).await;
            assert_eq!((waited_ms, post.is_enough()), (0, false), "case {case}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn nobody_waits_for_the_text_of_a_post_that_is_gone() {
        for gone in [|| Presence::Absent, || Presence::Deleted] {
            let (waited_ms, post) = wait(0, |_| vec![post(Hit(gone()), Some(Loading))]).await;
            assert_eq!((waited_ms, post.is_enough()), (0, true));
        }
    }
}
