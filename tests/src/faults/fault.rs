//! The faults. Each undoes itself, and those that depend on timing wait until they have struck.
//! A sleep here is how long a fault lasts.

use std::time::Duration;

use fastrand::Rng;
use mysql_async::prelude::Queryable;

use super::plan::Fault;
use super::world::World;
use crate::{Database, Trap, eventually, sleep_ms};

/// Outside the history: a user, and a post made when it is first needed.
const PROBE: i64 = 1;
/// A script argument of 1 before an id, which only a call that writes has.
const A_LIKE: &str = "$1\r\n1\r\n$19\r\n";

impl Fault {
    pub(super) async fn inject(self, world: &mut World, rng: &mut Rng) {
        let host = rng.usize(..2);
        // As each protocol frames it, so that it is not the end of "READ COMMITTED".
        let is_postgres = matches!(world.database, Database::Postgres(_));
        let commit = if is_postgres { "COMMIT\0" } else { "\x03COMMIT" };
        match self {
            Self::KillHost => world.hosts[host].restart().await,
            Self::KillHostBeforeCommit | Self::KillHostBeforeTrim => {
                let (link, text) = match self {
                    Self::KillHostBeforeCommit => (&world.database_links[host], commit),
                    _ => (&world.redis_links[host], ["overwrite", "trim"][rng.usize(..2)]),
                };
                link.set_trap(text, Trap::Hold);
                link.sprung().await;
                world.hosts[host].process.kill();
                link.cut();
                sleep_ms(rng.u64(50..500)).await;
                link.heal();
                world.hosts[host].restart().await;
            }
            Self::FreezeHostHoldingLocks => freeze(world, host).await,
            Self::KillDatabase => {
                match &mut world.database {
                    Database::Postgres(server) => server.crash().await,
                    Database::Vitess(cluster) => {
                        cluster.gate.restart();
                        cluster.wait().await;
                    }
                    mysql => mysql.server().process.restart(),
                }
                world.database.rows().await;
            }
            Self::FailOverDatabase => {
                let _old = world.fail_over_database().await;
                expect_new_primary(world, rng).await;
            }
            Self::FailOverFromSilentDatabase => {
                let _old = world.fail_over_from_silent_database().await;
                expect_new_primary(world, rng).await;
                world.spare_links.iter().for_each(|link| link.cut());
            }
            Self::DatabaseAway { seconds } => {
                world.database_links.iter().for_each(|link| link.cut());
                sleep_ms(seconds * 1_000).await;
                world.database_links.iter().for_each(|link| link.heal());
            }
            Self::Deadlock => deadlock(world).await,
            Self::LoseCommitReply | Self::LoseScriptReply => {
                let (link, text) = match self {
                    Self::LoseCommitReply => (&world.database_links[host], commit),
                    _ => (&world.redis_links[host], A_LIKE),
                };
                for _ in 0..3 {
                    link.set_trap(text, Trap::LoseReply);
                    link.sprung().await;
                    sleep_ms(150).await;
                }
            }
            Self::SlowDatabase | Self::SlowRedis => {
                let links = if self == Self::SlowRedis {
                    &world.redis_links
                } else {
                    &world.database_links
                };
                // Around the host's deadline for Redis, so that requests arrive after it gave up.
                let delay_ms = rng.u64(200..1_500);
                links[host].delay(Duration::from_millis(delay_ms));
                sleep_ms(2_000).await;
                links[host].heal();
                // The link is healthy only once the last delayed request has arrived.
                sleep_ms(delay_ms).await;
            }
            Self::CutRedis => {
                world.redis_links[host].cut();
                sleep_ms(rng.u64(200..1_500)).await;
                world.redis_links[host].heal();
            }
            Self::FillJournal => fill_journal(world).await,
            Self::DeletePost => delete_post(world, host, rng).await,
            Self::StartMisconfiguredHost => {
                let other_ack = if world.journal { "--ack=database" } else { "--ack=journal" };
                for wrong in [other_ack, "--redis-name=another"] {
                    let output = world
                        .run(
                            "serve",
                            &["--listen=127.0.0.1:0", "--api-key=a-key-for-tests-only", wrong],
                        )
                        .await;
                    let said = String::from_utf8_lossy(&output.stderr);
                    assert!(
                        ["the database records", "does not run on Vitess"]
                            .iter()
                            .any(|it| said.contains(it)),
                        "{said}"
                    );
                }
            }
            Self::CheckBesideTraffic => world.run_check().await,
            Self::KillBan | Self::KillMergeOfTargets | Self::KillMergeOfUsers => {
                super::moderation::inject(self, world, rng).await
            }
            _ if Self::OF_SHARDS.contains(&self) => {
                super::shard_fault::inject(self, world, rng).await
            }
            _ if Self::OF_SINKS.contains(&self) => {
                world.sinks.as_mut().unwrap().inject(self, &mut world.hosts).await
            }
            _ => super::redis_fault::inject(self, world, rng).await,
        }
    }
}

/// Both hosts must find a post that only the new primary has, while the old one is still there.
async fn expect_new_primary(world: &mut World, rng: &mut Rng) {
    let post = rng.i64(2..1 << 40);
    world.database.insert_posts([post]).await;
    for host in &world.hosts {
        eventually("the new post is found", async || host.read(post).await.status == 200).await;
    }
}

/// The other host must get on without waiting for the frozen one to wake.
async fn freeze(world: &mut World, host: usize) {
    let link = &world.database_links[host];
    match world.database {
        Database::Postgres(_) => link.set_trap("thumbup_lock", Trap::HoldReply),
        _ => link.set_trap("UPDATE blog", Trap::Hold),
    }
    link.sprung().await;
    world.hosts[host].process.freeze();
    link.heal();
    let viral = world.history.lock().unwrap().live_posts[0];
    let newest = format!("SELECT COALESCE(MAX(id), 0) FROM thumb WHERE blogId = {viral}");
    let before = world.database.number(&newest).await;
    eventually("the locks are freed", async || world.database.number(&newest).await > before).await;
    world.hosts[host].process.thaw();
}

/// Locks posts in the wrong order, in a transaction too large to be chosen as the victim.
async fn deadlock(world: &mut World) {
    let posts = world.history.lock().unwrap().live_posts.clone();
    let (first, last) = (posts.iter().min().unwrap(), posts.iter().max().unwrap());
    let lock = |post| format!("SELECT 1 FROM blog WHERE id = {post} FOR UPDATE");
    if let Database::Postgres(server) = &world.database {
        // There the victim is whoever looks for a deadlock first.
        let (first, last) = (lock(first), lock(last));
        let sql = format!("SET deadlock_timeout = '1min'; {last}; SELECT pg_sleep(0.3); {first}");
        let count = || server.process.log().matches("deadlock detected").count();
        let before = count();
        let strikes = async || server.query(&sql).await.is_ok() && count() > before;
        return eventually("there is a deadlock", strikes).await;
    }
    let mut connection = world.database.server().connect("thumbup").await;
    let count = "SELECT count FROM information_schema.INNODB_METRICS WHERE name = 'lock_deadlocks'";
    let before = world.database.number(count).await;
    let ballast: Vec<_> = (1..=5_000).map(|id| format!("({id}, '')")).collect();
    eventually("there is a deadlock", async || {
        let ballast = format!("INSERT INTO user VALUES {}", ballast.join(","));
        for sql in ["BEGIN", &ballast, &lock(last), "DO SLEEP(0.3)", &lock(first), "ROLLBACK"] {
            let _ = connection.query_drop(sql).await;
        }
        world.database.number(count).await > before
    })
    .await;
}

/// With the database away, one user changes a like until the partition is full.
async fn fill_journal(world: &mut World) {
    let host = &world.hosts[0];
    let created = async || host.put_post(PROBE, serde_json::json!({})).await.status / 100 == 2;
    eventually("the probe's post exists", created).await;
    eventually("the probe is loaded", async || {
        host.set_like(PROBE, PROBE, false).await.status == 200
    })
    .await;
    eventually("its post is in L1", async || host.read(PROBE).await.tier() == "l1").await;
    world.database_links.iter().for_each(|link| link.cut());
    let mut full = false;
    for step in 0..20_000 {
        full =
            host.set_like(PROBE, PROBE, step % 2 == 0).await.text().contains("the journal is full");
        if full {
            break;
        }
    }
    assert!(full, "the journal never filled");
    world.database_links.iter().for_each(|link| link.heal());
}

async fn delete_post(world: &mut World, host: usize, rng: &mut Rng) {
    let (index, old, new) = {
        let mut history = world.history.lock().unwrap();
        let index = rng.usize(..history.live_posts.len());
        let (old, new) = (history.live_posts[index], history.live_posts.iter().max().unwrap() + 1);
        history.deleted_posts.insert(old);
        (index, old, new)
    };
    let host = &world.hosts[host];
    let deleted =
        async || matches!(host.call("DELETE", &format!("/v1/posts/{old}")).await.status, 204 | 410);
    eventually("the post is deleted", deleted).await;
    let created = async || host.put_post(new, serde_json::json!({})).await.status / 100 == 2;
    eventually("another takes its place", created).await;
    world.history.lock().unwrap().live_posts[index] = new;
}
