//! Loads: from L2, and what that lacks from the database.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join;
use itertools::{Either, Itertools};
use thumbup_backends::clock::now_ms;
use thumbup_backends::error::Result;
use thumbup_backends::l2::{Lookup, Slot};
use thumbup_store::{About, Answer, Counts, Post, Presence, Question, Target};
use tokio::time::Instant;

use super::leases::Cached;
use super::{Budget, Tiers};
use crate::tiers::load_limiter::Demand;
use crate::tiers::tier::Tier;
use crate::tiers::view::View;

pub(super) type Found<T> = (Presence<T>, Tier);

/// A target's counts, and a post's text if that was asked for.
type Parts = Presence<(Option<Post>, Counts)>;

#[derive(Clone, Copy)]
struct LoadOptions {
    with_text: bool,
    demand: Demand,
    budget: Budget,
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
        let found =
            self.fetch_within_budget(ids, LoadOptions { with_text: true, demand, budget }).await;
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
        let skips_l2 =
            self.l2.is_none() || self.journal.is_none() && (about.is_some() || ids.len() > 1);
        let is_known =
            ids.iter().map(|id| !id.must_be_created() || self.known.knows(id)).collect_vec();
        // Unknown posts go apart, so that their refusal spoils no others.
        let part = |wanted| {
            ids.iter().zip(&is_known).filter(move |it| *it.1 == wanted).map(|it| it.0.clone())
        };
        let (known, unknown) = (part(true).collect_vec(), part(false).collect_vec());
        let (start, options) =
            (Instant::now(), LoadOptions { with_text: false, demand: Demand::Cold, budget });
        let has_user = about.is_some();
        let of_known = async {
            if !skips_l2 {
                return join(self.fetch_within_budget(&known, options), self.ask(&[], about)).await;
            }
            let mut answer = self.ask(&known, about).await;
            let counts =
                answer.as_mut().map(|it| std::mem::take(&mut it.counts)).map_err(|it| it.clone());
            let parts = |counts: Presence<Counts>| (counts.map(|it| (None, it)), Tier::Database);
            (counts.map(|all| all.into_iter().map(parts).collect()), answer)
        };
        let ((found, answer), others) =
            join(of_known, self.fetch_within_budget(&unknown, options)).await;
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
    async fn fetch_within_budget(
        &self,
        ids: &[Target],
        options: LoadOptions,
    ) -> Result<Vec<(Parts, Tier)>> {
        let LoadOptions { with_text, demand, budget } = options;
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
        let cached = self.read_cached(ids, with_text, lease).await;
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
