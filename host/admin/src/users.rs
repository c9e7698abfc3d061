//! Compares the users' hashes in Redis with their rows.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use itertools::Itertools;
use thumbup_backends::error::Result;
use thumbup_backends::journal::{Streams, UserHash};
use thumbup_store::{About, Answer, Extent, Kinds, MAX_WHOLE, Question, Store, Target, User};

use crate::counts::describe;
use crate::report::{Findings, progress};

/// With the largest hashes, as many pairs as one statement can take.
const USERS_PER_READ: usize = 3;

/// Returns how many hashes were compared. One whose user is reacting at that moment is left out.
pub(crate) async fn check(
    store: &Store,
    streams: &Streams,
    repair: bool,
    drift: &mut Findings,
) -> Result<usize> {
    let progress = progress("users");
    let mut pages = std::pin::pin!(streams.users());
    while let Some(users) = pages.try_next().await? {
        let (before, mut differences) = (streams.settled(&users).await?, BTreeMap::new());
        for hashes in before.iter().collect_vec().chunks(USERS_PER_READ) {
            let ask = |&(user, hash): &(&User, &UserHash)| {
                let (user, targets) = (user.clone(), hash.answers().map(|it| it.0).collect());
                Question {
                    counted: Vec::new(),
                    about: Some(About { user, targets, extent: Extent::Whole }),
                }
            };
            let answers = store.read(&hashes.iter().map(ask).collect_vec()).await?;
            for (&(user, hash), stored) in hashes.iter().zip(answers) {
                differences
                    .extend(difference(store, hash, stored).await?.map(|it| (user.clone(), it)));
            }
        }
        // The rows were read between two looks at a hash, so they must match one that is unchanged.
        let after = streams.settled(&differences.keys().cloned().collect_vec()).await?;
        for (user, difference) in differences {
            if after.get(&user) == before.get(&user) {
                drift.add(format_args!("user {}: {difference}", user.escaped()));
                if repair {
                    streams.forget(&user).await?;
                }
            }
        }
        progress.inc(before.len() as u64);
    }
    Ok(progress.position() as usize)
}

async fn difference(store: &Store, hash: &UserHash, stored: Answer) -> Result<Option<String>> {
    let cached: BTreeMap<Target, Kinds> = hash.answers().collect();
    if hash.is_whole()
        && !stored.is_whole
        && cached.values().flat_map(|it| it.iter()).count() <= MAX_WHOLE
    {
        return Ok(Some("Redis lacks many of the user's likes".into()));
    }
    let all = cached.keys().chain(stored.own.keys().filter(|_| hash.is_whole()));
    let in_redis = |target| cached.get(target).copied().unwrap_or_default();
    let in_database = |target| stored.own.get(target).map_or(Kinds::NONE, |own| own.kinds);
    for target in all.filter(|&it| in_redis(it) != in_database(it)) {
        // A hash keeps its likes of deleted posts, which no reply shows.
        if store.counts(std::slice::from_ref(target)).await?.remove(0).live().is_some() {
            let (has, lacks) = match in_redis(target).without(in_database(target)) {
                Kinds::NONE => ("the database", "Redis"),
                _ => ("Redis", "the database"),
            };
            let what = if target.post().is_some() { "a like of" } else { "a reaction to" };
            return Ok(Some(format!("{has} has {what} {} that {lacks} lacks", describe(target))));
        }
    }
    Ok(None)
}
