//! Targets' counts, as one caller sees them.

use foldhash::{HashSet, HashSetExt};
use itertools::Itertools;
use thumbup_store::{Counts, Target};

use super::auth::Caller;
use super::reply::{self, Problem};
use crate::app::App;
use crate::error::Error;
use crate::reactions::Seen;
use crate::targets::Budget;
use crate::tier::Tier;

pub(super) const MAX_TARGETS: usize = 100;

pub(super) struct Feed {
    /// Each once, in the order asked, with its cached counts.
    pub(super) found: Vec<(Target, Counts)>,
    /// One for each that was found.
    pub(super) seen: Vec<Seen>,
    pub(super) unchecked: Vec<Target>,
    /// The worst.
    pub(super) tier: Tier,
}

/// Takes targets of one type. A post that does not exist is left out, and a target that cannot be
/// checked is listed apart, so neither spoils a feed.
pub(super) async fn load(app: &App, caller: &Caller, asked: &[Target]) -> Result<Feed, Problem> {
    let mut distinct = HashSet::with_capacity(asked.len());
    let asked = asked.iter().filter(|&target| distinct.insert(target)).cloned().collect_vec();
    let budget =
        if matches!(caller, Caller::BackEnd(_)) { Budget::BackEnd } else { Budget::Public };
    let all = app.targets.counts(&asked, budget).await;
    let mut found = Vec::with_capacity(asked.len());
    let (mut unchecked, mut tier, mut outage) = (vec![], Tier::L1, None);
    for (target, counts) in asked.into_iter().zip(all) {
        match counts {
            Ok((counts, from)) => {
                found.extend(reply::counts(&target, counts).ok().map(|counts| (target, counts)));
                tier = tier.max(from);
            }
            Err(error) => {
                unchecked.push(target);
                tier = Tier::Stale;
                outage = outage.or(Some(error).filter(|it| !matches!(it, Error::Limited(_))));
            }
        }
    }
    if let Some(error) = outage.filter(|_| found.is_empty()) {
        return Err(error.into());
    }
    let seen = seen(app, caller, &found, &mut tier).await;
    Ok(Feed { found, seen, unchecked, tier })
}

/// Takes targets with their cached counts. If what the caller sees of them is not sure, `tier` becomes
/// stale.
pub(super) async fn seen(
    app: &App,
    caller: &Caller,
    targets: &[(Target, Counts)],
    tier: &mut Tier,
) -> Vec<Seen> {
    let (seen, is_stale) = match caller.user() {
        Some(user) => app.reactions.seen(user, targets).await,
        None => {
            let seen =
                targets.iter().map(|(_, counts)| Seen { mine: None, counts: counts.clone() });
            (seen.collect(), matches!(caller, Caller::Unchecked))
        }
    };
    *tier = if is_stale { Tier::Stale } else { *tier };
    seen
}
