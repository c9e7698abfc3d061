//! Compares the users' hashes in Redis with their rows.

use std::collections::{BTreeMap, HashSet};

use futures_util::TryStreamExt;
use itertools::Itertools;

use super::{Findings, Progress};
use crate::db::{self, Database};
use crate::error::Result;
use crate::ids::{PostId, UserId};
use crate::journal::{MAX_FIELDS, Store, UserHash};

/// Returns how many users were compared. One who is liking at that moment is left out.
pub(crate) async fn check(
    database: &Database,
    store: &Store,
    repair: bool,
    drift: &mut Findings,
) -> Result<usize> {
    let mut progress = Progress::new("users");
    let mut pages = std::pin::pin!(store.users());
    while let Some(users) = pages.try_next().await? {
        let before = store.settled(&users).await?;
        let differences = differences(database, &before).await?;
        // The rows were read between two looks at a hash, so they must match one that is unchanged.
        let after = store.settled(&differences.keys().copied().collect_vec()).await?;
        for (user, difference) in differences {
            if after.get(&user) == before.get(&user) {
                drift.add(format_args!("user {user}: {difference}"));
                if repair {
                    store.forget(user).await?;
                }
            }
        }
        progress.advance(before.len());
    }
    Ok(progress.done)
}

async fn differences(
    database: &Database,
    hashes: &BTreeMap<UserId, UserHash>,
) -> Result<BTreeMap<UserId, String>> {
    let mut session = database.reader().await?;
    let answers = hashes
        .iter()
        .flat_map(|(&user, hash)| hash.answers().map(move |(post, liked)| ((user, post), liked)));
    let answers: BTreeMap<_, _> = answers.collect();
    let rows = db::likes::find(&mut session, &answers.keys().copied().collect_vec()).await?;
    let wrong = answers.iter().filter(|(pair, liked)| rows.contains_key(pair) != **liked);
    let mut wrong = wrong.map(|(&pair, &liked)| (pair, liked)).collect_vec();

    let mut differences = BTreeMap::new();
    let whole =
        hashes.iter().filter(|(_, hash)| hash.is_whole()).map(|(&user, _)| user).collect_vec();
    let likes = db::likes::whole(&mut session, whole.clone(), MAX_FIELDS).await?;
    for user in whole {
        let Some(posts) = likes.get(&user) else {
            differences.insert(user, "Redis lacks many of the user's likes".into());
            continue;
        };
        let unknown =
            posts.iter().map(|&post| (user, post)).filter(|pair| !answers.contains_key(pair));
        wrong.extend(unknown.map(|pair| (pair, false)));
    }

    // Hashes keep their likes of deleted posts, which no reply shows.
    let posts = wrong.iter().map(|((_, post), _)| *post).collect();
    let live: HashSet<PostId> = db::audit::existing(&mut session, posts).await?;
    for ((user, post), liked) in wrong.into_iter().filter(|((_, post), _)| live.contains(post)) {
        let (has, lacks) =
            if liked { ("Redis", "the database") } else { ("the database", "Redis") };
        differences.insert(user, format!("{has} has a like of post {post} that {lacks} lacks"));
    }
    Ok(differences)
}
