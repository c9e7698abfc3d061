//! Compares the users' hashes in Redis with their rows.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use itertools::Itertools;
use thumbup_store::{Kinds, Store, Table, User};

use super::counts::describe;
use super::report::{Findings, progress};
use crate::error::Result;
use crate::journal::{Holder, MAX_FIELDS, Streams, UserHash};

/// Returns how many hashes were compared. One whose user is reacting at that moment is left out.
pub(crate) async fn check(
    store: &Store,
    streams: &Streams,
    repair: bool,
    drift: &mut Findings,
) -> Result<usize> {
    let progress = progress("users");
    for table in [Table::Likes, Table::Reactions] {
        let mut pages = std::pin::pin!(streams.holders(table));
        while let Some(holders) = pages.try_next().await? {
            let before = streams.settled(&holders).await?;
            let differences = differences(store, table, &before).await?;
            // The rows were read between two looks at a hash, so they must match one that is unchanged.
            let differing = differences.keys().map(|user| Holder { user: user.clone(), table });
            let after = streams.settled(&differing.collect_vec()).await?;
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
    }
    Ok(progress.position() as usize)
}

async fn differences(
    store: &Store,
    table: Table,
    hashes: &BTreeMap<User, UserHash>,
) -> Result<BTreeMap<User, String>> {
    let answers = hashes.iter().flat_map(|(user, hash)| {
        hash.answers().map(|(target, kinds)| ((user.clone(), target), kinds))
    });
    let answers: BTreeMap<_, _> = answers.collect();
    let rows = store.kinds(&answers.keys().cloned().collect_vec()).await?;
    // Each pair that differs, and whether Redis has a kind that the database lacks.
    let wrong = answers.iter().filter_map(|(pair, &cached)| {
        let stored = rows.get(pair).copied().unwrap_or_default();
        (cached != stored).then(|| (pair.clone(), cached.without(stored) != Kinds::NONE))
    });
    let mut wrong = wrong.collect_vec();

    let mut differences = BTreeMap::new();
    let whole = hashes.iter().filter(|(_, hash)| hash.is_whole()).map(|(user, _)| user.clone());
    let whole = whole.collect_vec();
    let stored = store.all_of(table, whole.clone(), MAX_FIELDS).await?;
    for user in whole {
        let Some(all) = stored.get(&user) else {
            // Kinds of one target share a field, so a hash may stand for more rows than it has fields.
            let cached = hashes[&user].answers().flat_map(|(_, kinds)| kinds.iter()).count();
            if cached <= MAX_FIELDS {
                differences.insert(user, "Redis lacks many of the user's likes".into());
            }
            continue;
        };
        let unknown = all.keys().map(|&target| (user.clone(), target));
        wrong.extend(unknown.filter(|pair| !answers.contains_key(pair)).map(|pair| (pair, false)));
    }

    // Hashes keep their reactions to deleted targets, which no reply shows.
    let live = store.targets_by_number(wrong.iter().map(|((_, id), _)| *id).collect()).await?;
    for ((user, id), is_cached) in wrong {
        let Some(target) = live.get(&id) else { continue };
        let (has, lacks) =
            if is_cached { ("Redis", "the database") } else { ("the database", "Redis") };
        let what = if id.post().is_some() { "a like of" } else { "a reaction to" };
        differences
            .insert(user, format!("{has} has {what} {} that {lacks} lacks", describe(target)));
    }
    Ok(differences)
}
