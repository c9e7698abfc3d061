//! Reads, as far as L1 takes them.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join, join_all, try_join_all};
use itertools::Itertools;
use thumbup_backends::clock::now_ms;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::tasks;
use thumbup_core::Freshness;
use thumbup_store::{About, Answer, Counts, Presence, Target};
use tokio::time::timeout;

use super::load::Found;
use super::{Budget, Tiers};
use crate::observe::hot_keys::Access;
use crate::observe::key::Key;
use crate::tiers::l1::{Fill, Rule, Turn};
use crate::tiers::load_limiter::Demand;
use crate::tiers::tier::Tier;
use crate::tiers::view::{Value, View};

/// How long a reader waits for a load when it could have an old value instead.
const STALE_FALLBACK_WAIT: Duration = Duration::from_millis(400);
const WARM_PAGE: usize = 100;
/// A target that is read in a feed asks whether it is hot about once in so many reads.
const FEEDS_PER_CHECK: u8 = 8;

/// The loads that one request has to start. They go to the back ends together.
type Fills = Vec<(Target, Fill)>;

/// What a read wants of each target.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub(crate) text: bool,
    /// What the detector counts it as. A look that counts as nothing goes past L1.
    pub(crate) access: Option<Access>,
    /// Who pays for posts that the filter does not know.
    pub(crate) budget: Budget,
}

impl Need {
    pub(crate) const COUNTS: Self =
        Self { text: false, access: Some(Access::Read), budget: Budget::Public };
    pub(crate) const EXISTENCE: Self = Self { text: false, access: None, budget: Budget::BackEnd };
    pub(crate) const TEXT: Self = Self { text: true, ..Self::COUNTS };
}

/// A target's counts, with its view if it is hot or its text was needed.
pub(crate) type Loaded = Result<Found<(Counts, Option<Arc<View>>)>>;

/// What L1 has for a reader.
enum Local {
    Usable(Loaded),
    Miss(Miss),
}

struct Miss {
    hot: bool,
    stale: Option<Presence<Arc<View>>>,
}

impl Miss {
    fn is_cold(&self) -> bool {
        !self.hot && self.stale.is_none()
    }
}

impl Tiers {
    /// Takes distinct targets, and gives each in order. One's failure spoils no other. `about` goes to
    /// the database together with the counts that the caches lack.
    pub(crate) async fn get(
        self: &Arc<Self>,
        ids: &[Target],
        need: Need,
        about: Option<About>,
    ) -> (Vec<Loaded>, Option<Result<Answer>>) {
        let (mut cold, mut waits, mut fills, mut demand) = (vec![], vec![], vec![], Demand::Cold);
        let mut all = {
            let followed_at =
                LazyCell::new(|| Some(now_ms()).filter(|&now| self.known.is_caught_up(now)));
            let local = ids.iter().enumerate().map(|(index, id)| {
                // Asking whether a key is hot costs more than counting it, and a hot one soon comes again.
                let asks = ids.len() == 1 || fastrand::u8(..FEEDS_PER_CHECK) == 0;
                match self.local(id, (need.access, asks), || *followed_at, &mut fills) {
                    Local::Usable(found) => return found,
                    Local::Miss(miss) if miss.is_cold() && !need.text => cold.push(index),
                    Local::Miss(miss) => {
                        demand = if miss.is_cold() { demand } else { Demand::Hot };
                        waits.push((index, self.join(id, miss.hot, &mut fills), miss));
                    }
                }
                Err(Error::Busy("it has not been loaded"))
            });
            local.collect_vec()
        };
        if !fills.is_empty() {
            self.spawn_loads(fills, if waits.is_empty() { Demand::Hot } else { demand });
        }
        if cold.is_empty() && waits.is_empty() && about.is_none() {
            return (all, None);
        }
        let waits = waits
            .into_iter()
            .map(|(index, turn, miss)| wait(turn, miss).map(move |it| (index, it)));
        let counts =
            self.load_counts(cold.iter().map(|&it| ids[it].clone()).collect(), need.budget, about);
        let (shared, (counts, answer)) = Box::pin(join(join_all(waits), counts)).await;
        let counts =
            counts.into_iter().map(|it| it.map(|(it, tier)| (it.map(|it| (it, None)), tier)));
        shared
            .into_iter()
            .chain(cold.into_iter().zip(counts))
            .for_each(|(index, it)| all[index] = it);
        (all, answer)
    }

    /// Makes the targets fresh in L1, whether or not they are hot here.
    pub(crate) async fn warm(self: &Arc<Self>, ids: &[Target]) -> Result<()> {
        let is_due = |id: &&Target| {
            !matches!(self.l1.get(&Key::from(*id)), Some((_, Freshness::Fresh)))
                && self.l1.rule(&Key::from(*id)) != Some(Rule::Bar)
                && self.known.knows(id)
        };
        let due = ids.iter().filter(is_due).collect_vec();
        for page in due.chunks(WARM_PAGE) {
            let mut fills = Vec::new();
            let turns = page.iter().map(|id| self.join(id, true, &mut fills)).collect_vec();
            self.spawn_loads(fills, Demand::Hot);
            try_join_all(turns.into_iter().map(Turn::outcome)).await?;
        }
        Ok(())
    }

    /// The counts, if the change log vouches for what this host remembers of them.
    pub(crate) fn remembered(&self, id: &Target) -> Option<Counts> {
        let now =
            Some(now_ms()).filter(|&now| !id.must_be_created() && self.known.is_caught_up(now))?;
        self.counts.get(id, now).or_else(|| (!self.known.knows(id)).then(Counts::default))
    }

    /// What L1 has that a read would use.
    pub(crate) fn cached(&self, key: &Key) -> Option<(Value, Freshness)> {
        // Another host may have created it since. Redis would know, and is cheap to ask.
        let is_doubtful =
            |value: &Value| matches!(value, Value::Target(Presence::Absent)) && self.l2.is_some();
        self.l1.get(key).filter(|(value, _)| !is_doubtful(value))
    }

    /// Counts the access, and looks in this host's memory. A refresh that is due joins `fills`.
    /// `followed_at` gives the time, if the host has followed the change log to a moment ago.
    fn local(
        &self,
        id: &Target,
        (access, asks_if_hot): (Option<Access>, bool),
        followed_at: impl Fn() -> Option<u64>,
        fills: &mut Fills,
    ) -> Local {
        let key = Key::from(id);
        let Some(access) = access else { return Local::Miss(Miss { hot: false, stale: None }) };
        let now = (!id.must_be_created()).then(followed_at).flatten();
        let from_table = || {
            let counts = now.and_then(|now| self.counts.get(id, now));
            counts.filter(|_| self.l1.rule(&key) != Some(Rule::Bar))
        };
        // The table is the cheaper to ask, and the reads that skip this keep L1 fresh.
        if let Some(counts) = (!asks_if_hot).then(from_table).flatten() {
            self.hot.count(key, access);
            return Local::Usable(Ok((Presence::Live((counts, None)), Tier::L1)));
        }
        let cached = match self.cached(&key) {
            Some((Value::Target(found), Freshness::Fresh)) => {
                self.hot.count(key, access);
                return Local::Usable(loaded(found, Tier::L1));
            }
            Some((Value::Target(found), freshness)) => Some((found, freshness)),
            _ => None,
        };
        let counts = asks_if_hot.then(from_table).flatten();
        if now.is_some() && counts.is_none() && cached.is_none() && !self.known.knows(id) {
            self.hot.count(key, access);
            return Local::Usable(Ok((Presence::Live(<_>::default()), Tier::L1)));
        }
        let hot = match asks_if_hot {
            true => self.hot.count_and_check(key, access),
            false => {
                self.hot.count(key, access);
                false
            }
        };
        match (counts, cached) {
            (Some(counts), cached) => {
                if hot || cached.is_some() {
                    self.refresh_from_table(id, hot, fills);
                }
                Local::Usable(Ok((Presence::Live((counts, None)), Tier::L1)))
            }
            (None, Some((found, Freshness::Refresh))) => {
                self.join(id, false, fills);
                Local::Usable(loaded(found, Tier::L1))
            }
            // An old "absent" is never served: it could be a wrong 404.
            (None, cached) => {
                let stale = cached.map(|it| it.0).filter(|it| !matches!(it, Presence::Absent));
                Local::Miss(Miss { hot, stale })
            }
        }
    }

    /// The table is read after the load is registered, so that a change in between reaches it.
    fn refresh_from_table(&self, id: &Target, hot: bool, fills: &mut Fills) {
        let Some(fill) = self.l1.join(id.into(), hot).fill else { return };
        match self.counts.get(id, now_ms()).map(|counts| Presence::Live(View::new(counts, None))) {
            Some(view) => fill.finish(Ok((Value::Target(view), Tier::L1))),
            None => fills.push((id.clone(), fill)),
        }
    }

    fn join(&self, id: &Target, hot: bool, fills: &mut Fills) -> Turn {
        let mut turn = self.l1.join(Key::from(id), hot);
        fills.extend(turn.fill.take().map(|fill| (id.clone(), fill)));
        turn
    }

    /// Unknown ids go apart, so that their refusal does not reach those who wait for a real one.
    fn spawn_loads(self: &Arc<Self>, fills: Fills, demand: Demand) {
        let (known, unknown): (Fills, Fills) =
            fills.into_iter().partition(|(id, _)| self.known.knows(id));
        for fills in [known, unknown].into_iter().filter(|fills| !fills.is_empty()) {
            let (tiers, (ids, fills)): (_, (Vec<_>, Vec<_>)) =
                (self.clone(), fills.into_iter().unzip());
            tasks::job("load of targets", async move {
                match tiers.load(&ids, demand).await {
                    Ok(loaded) => {
                        (fills.into_iter().zip(loaded)).for_each(|(fill, (found, tier))| {
                            fill.finish(Ok((Value::Target(found), tier)))
                        })
                    }
                    Err(error) => {
                        fills.into_iter().for_each(|fill| fill.finish(Err(error.clone())))
                    }
                }
            });
        }
    }
}

fn loaded(found: Presence<Arc<View>>, tier: Tier) -> Loaded {
    Ok((found.map(|view| (view.counts.clone(), Some(view))), tier))
}

async fn wait(turn: Turn, miss: Miss) -> Loaded {
    let outcome = match miss.stale {
        Some(_) => timeout(STALE_FALLBACK_WAIT, turn.outcome())
            .await
            .unwrap_or(Err(Error::Busy("a load is slow"))),
        None => turn.outcome().await,
    };
    match outcome {
        Ok((Value::Target(found), tier)) => loaded(found, tier),
        Ok((Value::Mine(_), _)) => unreachable!("a target's key holds a target"),
        Err(error) => loaded(miss.stale.ok_or(error)?, Tier::Stale),
    }
}
