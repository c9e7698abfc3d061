//! Compares each target's counts with its rows, and with the counts cached in Redis.

use std::time::{Duration, Instant};

use itertools::Itertools;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::l2::{L2, Lookup, Slot};
use thumbup_store::{Counts, Presence, Store, Tally, Target};

use crate::report::{Findings, progress};

/// Longer than a commit takes to reach the cache, even if its host dies on the way.
const SETTLE: Duration = Duration::from_secs(2);
/// A cluster refuses a read of several keys while their slot moves.
const RETRY_LIMIT: Duration = Duration::from_secs(10);
const PAGE: usize = 500;

pub(crate) struct Summary {
    pub(crate) posts: usize,
    pub(crate) other_targets: usize,
    /// Reactions whose target has no row: being purged, or left by another program. They count nowhere.
    pub(crate) orphans: i64,
}

pub(crate) async fn check(
    store: &Store,
    l2: Option<&L2>,
    repair: bool,
    drift: &mut Findings,
) -> Result<Summary> {
    let (progress, mut orphans, mut suspects) = (progress("targets"), 0, Vec::new());
    let (mut next, mut posts) = (Some(-i64::MAX), 0);
    while let Some(after) = next {
        let (tallies, mut right, mut wrong);
        (tallies, next) = store.tallies(after).await?;
        (right, wrong) = (Vec::new(), Vec::new());
        for Tally { stored, rows } in tallies {
            posts += usize::from(stored.as_ref().is_some_and(|it| it.0.post().is_some()));
            match stored {
                None => orphans += rows.kinds().iter().map(|kind| rows.get(kind)).sum::<i64>(),
                Some((target, counts)) if counts == rows => right.push((target, counts)),
                Some((target, counts)) => {
                    drift.add(format_args!(
                        "{}: count {counts}, but {rows} rows",
                        describe(&target)
                    ));
                    wrong.push(target);
                }
            }
        }
        progress.inc((right.len() + wrong.len()) as u64);

        if repair && !wrong.is_empty() {
            let counts = store.recount(&wrong).await?.into_iter().collect_vec();
            if let Some(l2) = l2 {
                l2.overwrite_counts(&counts).await?;
            }
        }
        if let Some(l2) = l2 {
            suspects.extend(cached_wrongly(l2, &right).await?);
        }
    }
    if let Some(l2) = l2.filter(|_| !suspects.is_empty()) {
        tokio::time::sleep(SETTLE).await;
        for suspects in suspects.chunks(PAGE) {
            confirm(store, l2, suspects, repair, drift).await?;
        }
    }
    Ok(Summary { posts, other_targets: progress.position() as usize - posts, orphans })
}

/// With the id escaped, so that it can do nothing to a terminal.
pub(crate) fn describe(target: &Target) -> String {
    target.to_string().replacen(':', " ", 1)
}

/// A target, its counts, and what Redis has instead.
type Suspect = (Target, Counts, Presence<String>);

async fn cached_wrongly(l2: &L2, counts: &[(Target, Counts)]) -> Result<Vec<Suspect>> {
    let slots = counts.iter().map(|(target, _)| Slot::Count(target.clone())).collect_vec();
    let (start, mut cached) = (Instant::now(), l2.peek_lasting(&slots).await);
    while cached.contains(&Lookup::Unavailable) {
        if start.elapsed() > RETRY_LIMIT {
            return Err(Error::redis("the cached counts cannot be read"));
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
        cached = l2.peek_lasting(&slots).await;
    }
    let wrong = counts.iter().zip(cached).filter_map(|((target, count), cached)| match cached {
        Lookup::Hit(cached) if cached != Presence::Live(count.to_string()) => {
            Some((target.clone(), count.clone(), cached))
        }
        _ => None,
    });
    Ok(wrong.collect())
}

/// A difference is drift only if both sides are as they were a while ago.
async fn confirm(
    store: &Store,
    l2: &L2,
    suspects: &[Suspect],
    repair: bool,
    drift: &mut Findings,
) -> Result<()> {
    let targets = suspects.iter().map(|suspect| suspect.0.clone()).collect_vec();
    let counts = store.counts(&targets).await?;
    let counts =
        targets.into_iter().zip(counts).filter_map(|(it, count)| Some((it, count.live()?)));
    for suspect in cached_wrongly(l2, &counts.collect_vec()).await? {
        if suspects.contains(&suspect) {
            let (target, count, cached) = suspect;
            let cached = cached.live().unwrap_or(format!("no such {}", target.type_name()));
            drift.add(format_args!(
                "{}: count {count}, but Redis has {cached:?}",
                describe(&target)
            ));
            if repair {
                l2.drop_targets(&[target]).await?;
            }
        }
    }
    Ok(())
}
