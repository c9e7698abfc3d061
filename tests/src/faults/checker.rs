//! Compares the history, the rows and what the hosts answer.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use super::events::fold;
use super::work::{POST, Reaction, THREAD, Target, Type, VOTE, is_numbered_like};
use super::world::World;
use crate::{Answer, Host, MAX_STALENESS, eventually, right_by};

/// What must hold after every commit, so that the traffic may go on meanwhile.
pub(super) async fn verify_tables(world: &World) {
    let miscounted = world.database.miscounted().await;
    let two_kinds = format!(
        "SELECT userId, name FROM thumbup_reaction JOIN thumbup_target t ON t.id = target \
         WHERE name LIKE '{}:%' GROUP BY name, userId HAVING COUNT(*) > 1",
        VOTE.name
    );
    let two_kinds = world.database.query(&two_kinds).await;
    let mut history = world.history.lock().unwrap();
    if miscounted > 0 {
        history.put_first("a count differs from its rows", format!("{miscounted} targets"));
    }
    if let Some(pair) = two_kinds.first() {
        history.put_first("the tables hold two exclusive kinds", format!("{pair:?}"));
    }
}

/// For when the traffic has stopped.
pub(super) async fn verify(world: &World) {
    for host in &world.hosts {
        host.wait_until_ready().await;
    }
    let mut rows = flushed_rows(world).await;
    let disagreement = loop {
        let Err(disagreement) = compare_hosts(world, &rows).await else { break None };
        // A request that failed may have taken effect since, and then the hosts' time starts anew.
        let before = std::mem::replace(&mut rows, flushed_rows(world).await);
        if rows == before {
            break Some(disagreement);
        }
    };
    verify_tables(world).await;
    let mut history = world.history.lock().unwrap();
    history.settle(&rows);
    history.violations.extend(disagreement);
}

/// The feed must add up to the rows, and each sink must have had it.
pub(super) async fn verify_events(world: &mut World) -> Result<(), String> {
    let Some((mut events, mut cursor)) = world.feed.take() else { return Ok(()) };
    let mut rows = flushed_rows(world).await;
    loop {
        let more;
        (more, cursor) = world.hosts[0].feed(cursor).await;
        events.extend(more);
        let mut told = fold(&events)?;
        // The probe is outside the history.
        told.retain(|(user, ..)| user != "1");
        if told == rows {
            break;
        }
        // A request that failed may have taken effect since.
        let before = std::mem::replace(&mut rows, flushed_rows(world).await);
        if rows == before {
            return Err(format!(
                "the feed differs from the rows in {:?}",
                told.symmetric_difference(&rows).next()
            ));
        }
    }
    if let Some(sinks) = &mut world.sinks {
        sinks.verify(&events).await?;
    }
    world.feed = Some((events, cursor));
    Ok(())
}

async fn flushed_rows(world: &World) -> HashSet<Reaction> {
    let reaction = |row: Vec<String>| {
        let [user, number, name, kind] = row.try_into().unwrap();
        let post = number.parse().ok().filter(|&number| number > 0).map(Target::Post);
        let target = post.or_else(|| Target::named(&name));
        let target = target.unwrap_or_else(|| panic!("nobody reacted to {number}, {name:?}"));
        (user, target, kind.parse().unwrap())
    };
    let likes = "SELECT userId, blogId, '', 0 FROM thumb WHERE userId > 1";
    let others = &format!(
        "SELECT userId, target, name, kind FROM thumbup_reaction \
         LEFT JOIN thumbup_target t ON t.id = target WHERE type <> '{THREAD}'"
    );
    let mut rows = HashSet::new();
    eventually("no deleted post has a like", async || {
        world.wait_for_flush().await;
        let text = [world.database.query(likes).await, world.database.query(others).await];
        rows = text.into_iter().flatten().map(reaction).collect();
        let history = world.history.lock().unwrap();
        rows.iter().all(|&(_, target, _)| history.is_live(target))
    })
    .await;
    rows
}

/// Both hosts must show every count as the rows do. They take turns to show the reactions of every
/// user who was active.
async fn compare_hosts(world: &World, rows: &HashSet<Reaction>) -> Result<(), String> {
    let due = Instant::now() + MAX_STALENESS;
    let (posts, deleted, users) = {
        let history = world.history.lock().unwrap();
        let deleted = history.deleted_posts.iter().take(50).copied().map(Target::Post);
        (history.live_posts.clone(), Vec::from_iter(deleted), history.recent_users.clone())
    };
    let mut counts = HashMap::<_, u64>::new();
    rows.iter().for_each(|&(_, target, kind)| *counts.entry((target, kind)).or_default() += 1);

    let item = |user: &str, target: Target| {
        let count = |kind| counts.get(&(target, kind)).copied().unwrap_or(0);
        let has = |kind| rows.contains(&(user.into(), target, kind));
        if is_numbered_like(user, target.of()) {
            return json!({"post_id": target.id(), "like_count": count(0), "liked": has(0)});
        }
        let kinds = || target.of().kinds.iter().copied().enumerate();
        json!({
            "type": target.of().name,
            "id": target.id(),
            "counts": Map::from_iter(kinds().map(|(kind, name)| (name.into(), count(kind).into()))),
            "mine": Value::from_iter(kinds().filter(|&(kind, _)| has(kind)).map(|(_, name)| name)),
        })
    };
    let ask = async |user: &str, of: &'static Type, host: &Host| {
        let live = Target::all(of, &posts);
        let expected: Vec<_> = live.iter().map(|&target| item(user, target)).collect();
        let asked = live.iter().chain(deleted.iter().filter(|_| *of == POST));
        let ids: Vec<_> = asked.map(|target| target.id_in_url()).collect();
        let path = match is_numbered_like(user, of) {
            true => format!("/v1/likes?posts={}", ids.join(",")),
            false => format!("/v1/reactions/{}?id={}", of.name, ids.join("&id=")),
        };
        Answer::of(&host.as_user(user, "GET", &path).await, |reply| {
            let got = reply.json()["items"].as_array().unwrap().clone();
            for item in &got {
                let own = item["mine"].as_array().map_or(0, Vec::len);
                world.history.lock().unwrap().expect_one_kind(of, own, &(user, item));
            }
            let wrong = got.iter().zip(&expected).find(|(got, expected)| got != expected);
            let wrong = wrong.map(|(got, expected)| format!("{got}, not {expected}"));
            wrong.or((got.len() != expected.len()).then(|| format!("{} targets", got.len())))
        })
    };
    let check = async |asked: Vec<(&(String, &'static Type), &Host)>| {
        let outcomes = stream::iter(asked).map(async |((user, of), host)| {
            let outcome = right_by(due, async || ask(user, of, host).await).await;
            outcome.map_err(|what| format!("user {user} got {what}"))
        });
        outcomes.buffer_unordered(32).try_collect::<()>().await
    };
    check(users.iter().zip(world.hosts.iter().cycle()).collect()).await?;
    // An early answer may be right in L1 while Redis holds a wrong count, which shows only later.
    tokio::time::sleep_until(due.into()).await;
    let some = users.iter().step_by(users.len() / 32 + 1);
    check(some.flat_map(|user| world.hosts.iter().map(move |host| (user, host))).collect()).await
}
