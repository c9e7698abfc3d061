//! Reads, as far as L1 takes them.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, join_all, join3, ready, try_join_all};
use itertools::Itertools;
use thumbup_core::Freshness;
use thumbup_store::{Counts, PostId, Presence, Target};
use tokio::time::timeout;

use super::load::Found;
use super::{Budget, Targets};
use crate::cache::{Access, Fill, Key, Rule, Turn, Value, View};
use crate::error::{Error, Result};
use crate::load_limiter::Demand;
use crate::tasks;
use crate::tier::Tier;

/// How long a reader waits for a load when it could have an old value instead.
const PATIENCE: Duration = Duration::from_millis(400);
const WARM_PAGE: usize = 100;

/// The loads that one request has to start. They go to the back ends together.
type Fills = Vec<(Target, Fill)>;

/// What L1 has for a reader.
enum Local {
    Usable(Presence<Arc<View>>),
    Miss(Miss),
}

struct Miss {
    id: Target,
    hot: bool,
    stale: Option<Presence<Arc<View>>>,
}

impl Miss {
    fn is_cold(&self) -> bool {
        !self.hot && self.stale.is_none()
    }
}

impl Targets {
    pub(crate) async fn post(self: &Arc<Self>, id: PostId) -> Result<Found<Arc<View>>> {
        match self.local_alone(&id.into(), Access::Read) {
            Local::Usable(found) => Ok((found, Tier::L1)),
            Local::Miss(miss) => Box::pin(self.load_alone(miss)).await,
        }
    }

    /// Unless it is hot, a post's text is not loaded.
    pub(crate) async fn counts_of(self: &Arc<Self>, id: &Target) -> Result<Found<Counts>> {
        self.counts_for(id, Access::Read).await
    }

    /// The same, for a reaction to the target.
    pub(crate) async fn presence(self: &Arc<Self>, id: &Target) -> Result<Presence<Counts>> {
        Ok(self.counts_for(id, Access::Write).await?.0)
    }

    async fn counts_for(self: &Arc<Self>, id: &Target, access: Access) -> Result<Found<Counts>> {
        let (found, tier) = match self.local_alone(id, access) {
            Local::Usable(found) => (found, Tier::L1),
            Local::Miss(miss) if miss.is_cold() => {
                return Ok(Box::pin(self.load_counts(slice::from_ref(id), Budget::Public))
                    .await?
                    .remove(0));
            }
            Local::Miss(miss) => Box::pin(self.load_alone(miss)).await?,
        };
        Ok((found.map(|view| view.counts.clone()), tier))
    }

    /// Gives the target's counts, and counts as no access.
    pub(crate) async fn exists(&self, id: &Target, budget: Budget) -> Result<Presence<Counts>> {
        Ok(self.load_counts(slice::from_ref(id), budget).await?.remove(0).0)
    }

    /// In the order of `ids`. What L1 lacks goes to the back ends together.
    pub(super) async fn get_all(self: &Arc<Self>, ids: &[Target]) -> Result<Vec<Found<Arc<View>>>> {
        let (mut fills, mut demand) = (Vec::new(), Demand::Cold);
        let reads = ids.iter().map(|id| match self.local(id, Access::Read, &mut fills) {
            Local::Usable(found) => Either::Left(ready(Ok((found, Tier::L1)))),
            Local::Miss(miss) => {
                demand = if miss.is_cold() { demand } else { Demand::Hot };
                Either::Right(wait(self.join(id, miss.hot, &mut fills), miss))
            }
        });
        let reads = reads.collect_vec();
        self.spawn_loads(fills, demand);
        try_join_all(reads).await
    }

    /// Takes distinct targets, and gives each one's counts in order, or why they could not be checked.
    /// One id's failure spoils no other.
    pub(crate) async fn counts(
        self: &Arc<Self>,
        ids: &[Target],
        budget: Budget,
    ) -> Vec<Result<Found<Counts>>> {
        let (mut cold, mut waits, mut fills) = (vec![], vec![], vec![]);
        let count = |(found, tier): Found<Arc<View>>| (found.map(|view| view.counts.clone()), tier);
        let local = ids.iter().map(|id| {
            match self.local(id, Access::Read, &mut fills) {
                Local::Usable(found) => return Some(Ok(count((found, Tier::L1)))),
                Local::Miss(miss) if miss.is_cold() => cold.push(miss.id),
                Local::Miss(miss) => {
                    let turn = self.join(id, miss.hot, &mut fills);
                    waits.push(async move { (id.clone(), wait(turn, miss).await.map(count)) });
                }
            }
            None
        });
        let local = local.collect_vec();
        self.spawn_loads(fills, Demand::Hot);
        let mut loaded = HashMap::new();
        if local.iter().any(Option::is_none) {
            let (known, unknown) = cold.into_iter().partition(|id| self.known.knows(id));
            let [known, unknown] = [known, unknown].map(|ids| self.load_each_count(ids, budget));
            let (hot, known, unknown) = Box::pin(join3(join_all(waits), known, unknown)).await;
            loaded.extend(hot.into_iter().chain(known).chain(unknown));
        }
        let all = ids.iter().zip(local).map(|(id, local)| local.or_else(|| loaded.remove(id)));
        all.map(|counts| counts.expect("an answer for each target")).collect()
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

    fn local_alone(self: &Arc<Self>, id: &Target, access: Access) -> Local {
        let mut fills = Vec::new();
        let local = self.local(id, access, &mut fills);
        if !fills.is_empty() {
            self.spawn_loads(fills, Demand::Hot);
        }
        local
    }

    /// What L1 has that a read would use.
    pub(crate) fn cached(&self, key: &Key) -> Option<(Value, Freshness)> {
        // Another host may have created it since. Redis would know, and is cheap to ask.
        let is_doubtful =
            |value: &Value| matches!(value, Value::Target(Presence::Absent)) && self.l2.is_some();
        self.l1.get(key).filter(|(value, _)| !is_doubtful(value))
    }

    /// Counts the access and looks in L1. A refresh that is due joins `fills`.
    fn local(&self, id: &Target, access: Access, fills: &mut Fills) -> Local {
        let key = Key::from(id);
        let stale = match self.cached(&key) {
            Some((Value::Target(found), freshness @ (Freshness::Fresh | Freshness::Refresh))) => {
                self.hot.count(key, access);
                if freshness == Freshness::Refresh {
                    self.join(id, false, fills);
                }
                return Local::Usable(found);
            }
            // An old "absent" is never served: it could be a wrong 404.
            Some((Value::Target(found), _)) if !matches!(found, Presence::Absent) => Some(found),
            _ if self.known.rules_out(id) => {
                self.hot.count(key, access);
                return Local::Usable(Presence::Absent);
            }
            _ => None,
        };
        Local::Miss(Miss { id: id.clone(), hot: self.hot.count_and_check(key, access), stale })
    }

    async fn load_alone(self: &Arc<Self>, miss: Miss) -> Result<Found<Arc<View>>> {
        let mut fills = Vec::new();
        let turn = self.join(&miss.id, miss.hot, &mut fills);
        self.spawn_loads(fills, if miss.is_cold() { Demand::Cold } else { Demand::Hot });
        wait(turn, miss).await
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
            let (targets, (ids, fills)): (_, (Vec<_>, Vec<_>)) =
                (self.clone(), fills.into_iter().unzip());
            tasks::job("load of targets", async move {
                match targets.load(&ids, demand).await {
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

async fn wait(turn: Turn, miss: Miss) -> Result<Found<Arc<View>>> {
    let outcome = match miss.stale {
        Some(_) => {
            timeout(PATIENCE, turn.outcome()).await.unwrap_or(Err(Error::Busy("a load is slow")))
        }
        None => turn.outcome().await,
    };
    match outcome {
        Ok((Value::Target(found), tier)) => Ok((found, tier)),
        Ok((Value::Mine(_), _)) => unreachable!("a target's key holds a target"),
        Err(error) => miss.stale.map(|found| (found, Tier::Stale)).ok_or(error),
    }
}
