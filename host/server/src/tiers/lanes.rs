//! Requests that wait together share one read of the database.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use thumbup_backends::batcher::{Batcher, Shape};
use thumbup_store::{Answer, PostId, Question, Reaction, Target};

use crate::tiers::load_limiter::{Demand, LimitedStore};

/// While one waits for the database, the host prepares the other. More would only make batches smaller.
const LANES: usize = 2;
const MAX_TARGETS: usize = 2_000;

pub(crate) type Lanes = Batcher<Question, Answer>;

pub(super) fn start(loads: Arc<LimitedStore>) -> Lanes {
    let weight =
        |it: &Question| 1 + it.counted.len() + it.about.as_ref().map_or(0, |it| it.targets.len());
    Batcher::shaped(
        Shape { lanes: LANES, min_overlap: 1, max_weight: MAX_TARGETS, weight },
        move |questions| {
            let loads = loads.clone();
            async move { Ok(loads.acquire(Demand::Hot).await?.read(&questions).await?) }
        },
    )
}

/// The most that a first page has.
pub(crate) const NEWEST: usize = 200;

/// Nearly everyone asks for the first page, so those who ask together share one query.
pub(super) fn newest_batcher(loads: Arc<LimitedStore>) -> Batcher<(), Arc<[PostId]>> {
    Batcher::spawn(usize::MAX, move |callers: Vec<()>| {
        let loads = loads.clone();
        async move {
            let store = loads.acquire(Demand::Hot).await?;
            let ids: Arc<[_]> = store.post_ids_down_from(i64::MAX, NEWEST + 1).await?.into();
            Ok(vec![ids; callers.len()])
        }
    })
}

/// So many of the newest reactions are loaded and cached, however few were asked for.
pub(crate) const MAX_RECENT: usize = 10;
const MAX_REQUESTS: usize = 256;
/// One whole feed.
const PAGE: usize = 100;

pub(super) type Recent = Arc<[Reaction]>;

/// A viral target's newest reactions change all the time, and all who ask share one query.
pub(super) fn recent_batcher(loads: Arc<LimitedStore>) -> Batcher<Vec<Target>, Vec<Recent>> {
    Batcher::spawn(MAX_REQUESTS, move |requests: Vec<Vec<Target>>| {
        let loads = loads.clone();
        async move {
            let mut found = HashMap::<&Target, Recent>::new();
            let distinct = requests.iter().flatten().unique().cloned().collect_vec();
            for targets in distinct.chunks(PAGE) {
                let recent = loads.acquire(Demand::Hot).await?.recent(targets, MAX_RECENT).await?;
                found.extend(targets.iter().zip(recent.into_iter().map(Into::into)));
            }
            let each =
                requests.iter().map(|asked| asked.iter().map(|it| found[it].clone()).collect());
            Ok(each.collect())
        }
    })
}
