//! Targets, as one caller sees them.

use foldhash::{HashSet, HashSetExt};
use itertools::Itertools;
use thumbup_backends::error::{Error, Result};
use thumbup_store::{Presence, Target};

use super::auth::Caller;
use super::reply::Problem;
use crate::app::App;
use crate::service::Seen;
use crate::tiers::Budget;
use crate::tiers::read::Need;
use crate::tiers::tier::Tier;

pub(super) const MAX_TARGETS: usize = 100;

pub(super) struct Feed {
    /// Each once, in the order asked.
    pub(super) found: Vec<(Target, Seen)>,
    pub(super) unchecked: Vec<Target>,
    /// The worst.
    pub(super) tier: Tier,
}

/// A post that does not exist is left out, and a target that cannot be checked is listed apart, so
/// neither spoils a feed.
pub(super) async fn load(app: &App, caller: &Caller, asked: &[Target]) -> Result<Feed, Problem> {
    let mut distinct = HashSet::with_capacity(asked.len());
    let asked = asked.iter().filter(|&target| distinct.insert(target)).cloned().collect_vec();
    let budget =
        if matches!(caller, Caller::BackEnd(_)) { Budget::BackEnd } else { Budget::Public };
    let all = app.reader.read(&asked, caller.user(), Need { budget, ..Need::COUNTS }).await;
    let mut found = Vec::with_capacity(asked.len());
    let (mut unchecked, mut tier, mut outage) = (vec![], best_tier(caller), None);
    for (target, reading) in asked.into_iter().zip(all) {
        match reading {
            Ok((seen, from)) => {
                found.extend(seen.live().map(|seen| (target, seen)));
                tier = tier.max(from);
            }
            Err(error) => {
                unchecked.push(target);
                tier = Tier::Stale;
                outage = outage.or(Some(error).filter(|it| !matches!(it, Error::Limited(_))));
            }
        }
    }
    match outage.filter(|_| found.is_empty()) {
        Some(error) => Err(error.into()),
        None => Ok(Feed { found, unchecked, tier }),
    }
}

pub(super) async fn one(
    app: &App,
    caller: &Caller,
    target: &Target,
    need: Need,
) -> Result<(Presence<Seen>, Tier)> {
    let (seen, tier) = app.reader.read_one(target, caller.user(), need).await?;
    Ok((seen, tier.max(best_tier(caller))))
}

/// A reply is stale if the caller's login could not be checked.
pub(super) fn best_tier(caller: &Caller) -> Tier {
    if matches!(caller, Caller::Unchecked(_)) { Tier::Stale } else { Tier::L1 }
}
