//! Loads: from L2, and what that lacks from the database.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use itertools::{Either, Itertools};
use thumbup_backends::clock::now_ms;
use thumbup_backends::error::Result;
use thumbup_backends::l2::{L2, Lookup, Slot};
use thumbup_store::{About, Answer, Counts, Post, Presence, Question, Target};
use tokio::time::Instant;

use super::{Budget, Tiers};
use crate::tiers::load_limiter::Demand;
use crate::tiers::tier::Tier;
use crate::tiers::view::View;

/// How often a reader looks whether another host has finished loading, and for how long at most.
/// L2 hands out a second lease before that.
const LEASE_POLL: Duration = Duration::from_millis(10);
const LEASE_WAIT: Duration = Duration::from_millis(L2::TAKE_OVER_MS + 200);

pub(super) type Found<T> = (Presence<T>, Tier);

/// A target's counts, and a post's text if that was asked for.
type Parts = Presence<(Option<Post>, Counts)>;

#[derive(Clone, Copy)]
struct Terms {
    with_text: bool,
    demand: Demand,
    budget: Budget,
}

/// What L2 has of one target.
struct Cached {
    id: Target,
    with_text: bool,
    text: Option<Post>,
    count: Option<Presence<Counts>>,
    /// The slots that this reader may fill.
    leased: Vec<Slot>,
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

    fn lacks_text(&self) -> bool {
        self.with_text && self.text.is_none()
    }

    fn is_enough(&self) -> bool {
        self.count
            .as_ref()
            .is_some_and(|count| count.as_ref().live().is_none() || !self.lacks_text())
    }
}

impl Tiers {
    /// Puts posts that are known to exist into L2.
    pub(super) async fn preload(&self, ids: &[Target]) -> Result<()> {
        self.fetch(ids, true, Demand::Cold).await.map(drop)
    }

    /// With the text of those that have any.
    pub(super) async fn load(
        &self,
        ids: &[Target],
        demand: Demand,
    ) -> Result<Vec<Found<Arc<View>>>> {
        let view = |(post, count): (Option<Post>, Counts)| View::new(count, post.map(Into::into));
        let budget = if demand == Demand::Hot { Budget::Hot } else { Budget::Public };
        let start = Instant::now();
        let found = self.fetch_unknown(ids, Terms { with_text: true, demand, budget }).await;
        self.count_time(ids, start);
        Ok(found?.into_iter().map(|(parts, tier)| (parts.map(view), tier)).collect())
    }

    /// For cold targets. If the load fails, those that L2 has are still answered.
    pub(super) async fn load_counts(
        &self,
        ids: Vec<Target>,
        budget: Budget,
        about: Option<About>,
    ) -> (Vec<Result<Found<Counts>>>, Option<Result<Answer>>) {
        // Without a journal a count lasts a second in L2, so some of any feed's are missing there, and a
        // user's rows always are. L2 could then spare the database no query, and is passed by.
        let passes_l2 =
            self.l2.is_none() || self.journal.is_none() && (about.is_some() || ids.len() > 1);
        let is_known =
            ids.iter().map(|id| !id.must_be_created() || self.known.knows(id)).collect_vec();
        // Unknown posts go apart, so that their refusal spoils no others.
        let part = |wanted| {
            ids.iter().zip(&is_known).filter(move |it| *it.1 == wanted).map(|it| it.0.clone())
        };
        let (known, unknown) = (part(true).collect_vec(), part(false).collect_vec());
        let (start, terms) =
            (Instant::now(), Terms { with_text: false, demand: Demand::Cold, budget });
        let has_user = about.is_some();
        let of_known = async {
            if !passes_l2 {
                return join(self.fetch_unknown(&known, terms), self.ask(&[], about)).await;
            }
            let mut answer = self.ask(&known, about).await;
            let counts =
                answer.as_mut().map(|it| std::mem::take(&mut it.counts)).map_err(|it| it.clone());
            let parts = |counts: Presence<Counts>| (counts.map(|it| (None, it)), Tier::Database);
            (counts.map(|all| all.into_iter().map(parts).collect()), answer)
        };
        let ((found, answer), others) = join(of_known, self.fetch_unknown(&unknown, terms)).await;
        self.count_time(&ids, start);
        let mut each = [self.or_cached(unknown, others).await, self.or_cached(known, found).await]
            .map(Vec::into_iter);
        let all =
            is_known.into_iter().map(|it| each[usize::from(it)].next().expect("one for each"));
        (all.collect(), has_user.then_some(answer))
    }

    /// Past every cache.
    pub(crate) async fn read_through(&self, ids: &[Target]) -> Result<Vec<Presence<Counts>>> {
        Ok(self.ask(ids, None).await?.counts)
    }

    /// Every count that comes from the database comes this way.
    async fn ask(&self, counted: &[Target], about: Option<About>) -> Result<Answer> {
        if counted.is_empty() && about.is_none() {
            return Ok(Answer::default());
        }
        let question = Question { counted: counted.into(), about };
        // Or it would fail all those that share its query.
        question.targets().try_for_each(|target| self.store.reach(target))?;
        let ticket = self.counts.ticket(now_ms());
        let answer = self.lanes.call(question).await?;
        // Shards keep no log of changed counts.
        for (target, counts) in
            counted.iter().zip(&answer.counts).filter(|_| !self.store.is_sharded())
        {
            counts.as_ref().live().into_iter().for_each(|it| self.counts.put(target, it, ticket));
        }
        Ok(answer)
    }

    async fn or_cached(
        &self,
        ids: Vec<Target>,
        found: Result<Vec<(Parts, Tier)>>,
    ) -> Vec<Result<Found<Counts>>> {
        let error = match found {
            Ok(all) => {
                return all
                    .into_iter()
                    .map(|(parts, tier)| Ok((parts.map(|it| it.1), tier)))
                    .collect();
            }
            Err(error) => error,
        };
        let slots = ids.into_iter().map(Slot::Count).collect_vec();
        let lookups = match &self.l2 {
            Some(l2) => l2.peek(&slots).await,
            None => slots.iter().map(|_| Lookup::Unavailable).collect(),
        };
        lookups.iter().map(|it| Ok((it.counts().ok_or_else(|| error.clone())?, Tier::L2))).collect()
    }

    fn count_time(&self, ids: &[Target], start: Instant) {
        let share = start.elapsed() / ids.len().max(1) as u32;
        ids.iter().for_each(|id| self.hot.count_time(id.into(), share));
    }

    /// Charges the budget for posts that the filter does not know, unless L2 can answer.
    async fn fetch_unknown(&self, ids: &[Target], terms: Terms) -> Result<Vec<(Parts, Tier)>> {
        let Terms { with_text, demand, budget } = terms;
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let unknown =
            ids.iter().filter(|id| id.must_be_created() && !self.known.knows(id)).collect_vec();
        if unknown.is_empty() {
            return self.fetch(ids, with_text, demand).await;
        }
        // Without a lease, so that a flood of made-up ids writes nothing to Redis.
        let cached = match &self.l2 {
            Some(l2) => {
                let slots = unknown.iter().map(|&id| Slot::Count(id.clone())).collect_vec();
                l2.peek(&slots).await.iter().filter_map(Lookup::counts).collect()
            }
            None => Vec::new(),
        };
        if cached.len() == ids.len() && cached.iter().all(|count| *count == Presence::Absent) {
            return Ok(ids.iter().map(|_| (Presence::Absent, Tier::L2)).collect());
        }
        let charge = self.known.charge(unknown.len() - cached.len(), budget)?;
        let found = self.fetch(ids, with_text, demand).await?;
        let mut absent = 0;
        for (id, (parts, _)) in ids.iter().zip(&found) {
            match parts {
                Presence::Absent => absent += 1,
                _ if id.must_be_created() => self.known.discover(id),
                _ => {}
            }
        }
        charge.settle(absent);
        Ok(found)
    }

    async fn fetch(
        &self,
        ids: &[Target],
        with_text: bool,
        demand: Demand,
    ) -> Result<Vec<(Parts, Tier)>> {
        let lease = fastrand::u64(..);
        let cached = self.read_l2(ids, with_text, lease).await;
        let missing = cached.iter().filter(|it| !it.is_enough()).collect_vec();
        let loaded = self.query(&missing, demand).await;

        if let Some(l2) = &self.l2 {
            let value = |id: &Target, slot: &Slot| {
                let parts = loaded.as_ref().ok()?[id].as_ref();
                Some(parts.map(|(post, count)| match slot {
                    Slot::Body(_) => serde_json::to_string(post).expect("plain data"),
                    _ => count.to_string(),
                }))
            };
            let leased = missing.iter().flat_map(|it| it.leased.iter().map(|s| (&it.id, s)));
            l2.fill(leased.map(|(id, slot)| (slot.clone(), value(id, slot))).collect(), lease)
                .await;
        }

        let mut loaded = loaded?;
        let found = cached.into_iter().map(|Cached { id, text, count, .. }| {
            match (loaded.remove(&id), count) {
                (Some(parts), _) => {
                    (parts.map(|(new, count)| (new.or(text), count)), Tier::Database)
                }
                (None, Some(count)) => (count.map(|count| (text, count)), Tier::L2),
                (None, None) => unreachable!("what L2 lacks has been loaded, and ids are distinct"),
            }
        });
        Ok(found.collect())
    }

    async fn read_l2(&self, ids: &[Target], with_text: bool, lease: u64) -> Vec<Cached> {
        let has_body = |id: &Target| with_text && id.post().is_some();
        let slots = ids.iter().flat_map(|id| {
            [Some(Slot::Count(id.clone())), has_body(id).then(|| Slot::Body(id.clone()))]
        });
        let slots = slots.flatten().collect_vec();
        wait_for_other_loaders(|| async {
            let lookups = match &self.l2 {
                Some(l2) => l2.read(&slots, lease).await,
                None => slots.iter().map(|_| Lookup::Unavailable).collect(),
            };
            let mut lookups = lookups.iter();
            let mut next = || lookups.next().expect("a lookup for each slot");
            ids.iter().map(|id| Cached::new(id, next(), has_body(id).then(&mut next))).collect()
        })
        .await
    }

    async fn query(&self, missing: &[&Cached], demand: Demand) -> Result<HashMap<Target, Parts>> {
        let with_text = missing.iter().any(|cached| cached.lacks_text());
        let (posts, bare): (Vec<_>, Vec<_>) =
            missing.iter().partition_map(|Cached { id, .. }| {
                id.post()
                    .filter(|_| with_text)
                    .map_or_else(|| Either::Right(id.clone()), Either::Left)
            });
        let mut all = HashMap::with_capacity(missing.len());
        if !posts.is_empty() {
            let found = self.loads.acquire(demand).await?.posts(&posts).await?;
            all.extend(posts.into_iter().zip(found).map(|(id, found)| {
                (id.into(), found.map(|(post, likes)| (Some(post), Counts::of_post(likes))))
            }));
        }
        if !bare.is_empty() {
            let found = self.ask(&bare, None).await?.counts;
            all.extend(
                bare.into_iter().zip(found.into_iter().map(|it| it.map(|counts| (None, counts)))),
            );
        }
        Ok(all)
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
