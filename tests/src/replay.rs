//! The product's main job, end to end.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::{StreamExt, stream};

use crate::{Stack, eventually};

/// Reads each post in turn, and likes every fifth. Checks that the hottest are found and served from
/// L1, and that every like is there after a crash. Returns a summary.
pub async fn replay(stack: &Stack, posts: &[i64]) -> String {
    let mut host = stack.host().await;
    let mut reads = HashMap::<i64, i64>::new();
    posts.iter().for_each(|&post| *reads.entry(post).or_default() += 1);
    stream::iter(reads.keys()).for_each_concurrent(4, |&post| host.create_posts([post])).await;

    // Few enough users that some like a post twice.
    let liker = |index: usize| index.is_multiple_of(5).then_some(index as i64 % 997 + 1);
    let visits = stream::iter(posts.iter().enumerate()).map(async |(index, &post)| {
        let reply = host.read(post).await;
        assert_eq!(reply.ok()["id"], post.to_string());
        if let Some(user) = liker(index) {
            host.like(user, post).await;
        }
        reply.tier().to_owned()
    });
    let mut tiers = BTreeMap::<String, usize>::new();
    visits
        .buffer_unordered(32)
        .for_each(|tier| {
            *tiers.entry(tier).or_default() += 1;
            std::future::ready(())
        })
        .await;

    let mut hottest: Vec<i64> = reads.keys().copied().collect();
    hottest.sort_by_key(|post| -reads[post]);
    let hot = host.call("GET", "/v1/hot?limit=10").await.ok();
    let named: Vec<_> =
        hot["keys"].as_array().unwrap().iter().map(|key| key["key"].as_str().unwrap()).collect();
    for &post in &hottest[..3] {
        assert!(named.contains(&format!("post:{post}").as_str()), "{post} in {named:?}");
        eventually("a hot post is in L1", async || host.read(post).await.tier() == "l1").await;
    }

    host.restart().await;
    let likes = posts.iter().enumerate().filter_map(|(index, &post)| Some((liker(index)?, post)));
    let likes: HashSet<_> = likes.collect();
    stack.database.expect_rows(likes.len() as i64).await;
    for &post in hottest.iter().take(100) {
        let count = likes.iter().filter(|like| like.1 == post).count();
        eventually("the count shows", async || host.read(post).await.ok()["like_count"] == count)
            .await;
    }
    format!(
        "{} reads of {} posts, answered by {tiers:?}; hottest {:?}, reported {:?}; {} rows, every count right",
        posts.len(),
        reads.len(),
        &hottest[..5],
        &named[..5],
        likes.len(),
    )
}
