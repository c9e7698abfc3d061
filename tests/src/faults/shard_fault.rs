//! The faults of Vitess's shards.

use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;
use mysql_async::prelude::Queryable;
use serde_json::Value;

use super::plan::Fault;
use super::work::THREAD;
use super::world::World;
use crate::vitess::Tablet;
use crate::{eventually, sleep_ms};

/// Enough for every shard to have some.
const TARGETS: usize = 40;

pub(super) async fn inject(fault: Fault, world: &mut World, rng: &mut Rng) {
    let cluster = world.database.vitess();
    let index = rng.usize(..cluster.shards.len());
    match fault {
        Fault::Reparent => cluster.reparent(index).await,
        Fault::Reshard => cluster.reshard(2 * cluster.shards.len()).await,
        Fault::CommitOnOneShard => commit_on_one_shard(world, index).await,
        // A vtgate has a use of its own for the first.
        Fault::KillShard => lose_shard(world, 0, false, rng).await,
        _ => lose_shard(world, index, true, rng).await,
    }
    world.database.vitess().wait().await;
}

/// The other shards must take likes, tell of them, and answer their part of a feed.
async fn lose_shard(world: &mut World, index: usize, freezes: bool, rng: &mut Rng) {
    let mark = format!("{:08x}", rng.u32(..));
    let ids = (0..TARGETS).map(|number| format!("{mark}-{number}")).collect_vec();
    let react = async |world: &World, user: &str, id: &str| {
        world.hosts[0].react(user, &format!("{THREAD}/{id}/up"), true).await.status
    };
    for id in &ids {
        eventually("a vote is taken", async || react(world, "ann", id).await == 200).await;
    }
    let shard = &mut world.database.vitess().shards[index];
    let own = format!("SELECT SUBSTRING(name, 8) FROM thumbup_target WHERE name LIKE '%{mark}%'");
    let own = shard.query(&own).await.concat();
    let (lost, live): (Vec<_>, Vec<_>) = ids.iter().partition(|id| own.contains(id));
    if freezes {
        shard.process.freeze()
    } else {
        shard.mysql.process.kill()
    }

    let feed = format!("/v1/reactions/{THREAD}?id={}", ids.iter().join("&id="));
    let shows = async |world: &World, votes: usize| {
        let reply = world.hosts[1].as_user("ann", "GET", &feed).await;
        let items = if reply.status == 200 { reply.json()["items"].clone() } else { Value::Null };
        let item = |id: &String| items.as_array().into_iter().flatten().find(|it| it["id"] == *id);
        let is_right = |it: &Value| it["counts"]["up"] == votes && it["mine"][0] == "up";
        assert!(lost.iter().filter_map(|id| item(id)).all(|it| it["mine"].is_null()), "{items}");
        live.iter().all(|id| item(id).is_some_and(is_right))
    };
    eventually("a feed answers for the other shards", async || shows(world, 1).await).await;
    let path = format!("{THREAD}/{}/up", lost[0]);
    eventually("the first host knows too", async || {
        world.hosts[0].react("ann", &path, true).await;
        world.hosts[0].as_user("ann", "GET", &feed).await.text().contains(r#""mine":["up"]"#)
    })
    .await;
    let mut refused = 0;
    for id in &live {
        refused += usize::from(react(world, "bo", id).await != 200);
        assert_eq!(react(world, "ann", lost[0]).await, 503);
    }
    assert_eq!(refused, 0, "votes on the other shards were refused");
    eventually("the feed has them", async || shows(world, 2).await).await;
    let stream = format!("/v1/live/{THREAD}?id={}", lost[0]);
    assert_eq!(world.hosts[1].as_user("ann", "GET", &stream).await.status, 503);
    let told = format!(
        "SELECT COUNT(*) FROM thumbup_event WHERE userId = 'bo' AND target LIKE '%{mark}%'"
    );
    let is_told = async || world.database.number(&told).await == live.len() as i64;
    if world.feed.is_some() {
        eventually("their events are numbered", is_told).await;
    }
    let alerts = async || world.hosts[0].metric("thumbup_database_down").await == 1;
    eventually("a host says that the database is down", alerts).await;
    world.hosts[1].restart().await;
    eventually("a new host answers too", async || shows(world, 2).await).await;

    let shard = &mut world.database.vitess().shards[index];
    if freezes { shard.process.thaw() } else { shard.mysql.process.restart() }
}

/// Holds the sequencer up after its deletions, and ends its transaction on one shard. Then it ends all that it can
/// find there, for a while.
async fn commit_on_one_shard(world: &mut World, index: usize) {
    let cluster = world.database.vitess();
    let (before, shard) = (cluster.partial_commits().await, &cluster.shards[index]);
    eventually("a commit fails on one shard", async || {
        let mut holder = cluster.global.mysql.connect("vt_thumbup_global").await;
        holder.query_drop("LOCK TABLES thumbup_event READ").await.unwrap();
        sleep_ms(500).await;
        end_transactions(shard).await;
        holder.disconnect().await.unwrap();
        sleep_ms(200).await;
        cluster.partial_commits().await > before
    })
    .await;
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(1) {
        end_transactions(shard).await;
    }
}

async fn end_transactions(shard: &Tablet) {
    let mut connection = shard.mysql.connect("").await;
    let writers =
        "SELECT trx_mysql_thread_id FROM information_schema.innodb_trx WHERE trx_rows_modified > 0";
    for id in connection.query::<u64, _>(writers).await.unwrap() {
        // It may have ended meanwhile.
        let _ = connection.query_drop(format!("KILL {id}")).await;
    }
    connection.disconnect().await.unwrap();
    // MySQL keeps that list as it is until nobody has read it for 100 ms.
    sleep_ms(110).await;
}
