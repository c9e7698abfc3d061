//! The faults inside Redis.

use fastrand::Rng;

use super::plan::Fault;
use super::world::World;
use crate::{RedisServer, eventually, sleep_ms};

const ADD_GARBAGE: &str = "\
    local seq = redis.call('HINCRBY', KEYS[1], 'tail', 1) \
    local id = redis.call('HGET', KEYS[1], 'epoch') .. '-' .. seq \
    return redis.call('XADD', KEYS[2], id, 'reactions', '7 8 \\255 9')";

pub(super) async fn inject(fault: Fault, world: &mut World, rng: &mut Rng) {
    let partition = rng.usize(..16);
    let meta = format!("thumb:{{{partition}}}:meta");
    let index = world.redis().owner(&meta).await;
    let node = &world.redis().nodes[index];
    match fault {
        Fault::FlushScripts => node.run("SCRIPT FLUSH").await,
        Fault::RedisOutOfMemory => {
            node.run::<()>("CONFIG SET maxmemory 1").await;
            sleep_ms(1_000).await;
            node.run("CONFIG SET maxmemory 0").await
        }
        Fault::RedisEvicts => evict(node).await,
        Fault::RestartRedisWithAof => {
            let node = &mut world.redis_mut().nodes[index];
            node.run::<()>("CONFIG SET appendfsync always appendonly yes").await;
            let written = async || {
                node.info("aof_rewrite_in_progress").await
                    + &node.info("aof_rewrite_scheduled").await
                    == "00"
            };
            eventually("the AOF is written", written).await;
            node.run::<()>("CONFIG REWRITE").await;
            sleep_ms(300).await;
            node.restart().await;
            node.run::<()>("CONFIG SET appendonly no").await;
            node.run("CONFIG REWRITE").await
        }
        Fault::RestartRedisFromOldFile => {
            node.run::<()>("SAVE").await;
            sleep_ms(500).await;
            world.losing_data(async |world| world.redis_mut().nodes[index].restart().await).await;
        }
        Fault::WipeRedis => {
            world.losing_data(async |world| world.redis().nodes[index].run("FLUSHALL").await).await;
        }
        Fault::FailOverToLaggingReplica | Fault::FailOverFromFrozenMaster => {
            let replica = world.redis().lag_replica(index).await;
            sleep_ms(500).await;
            let fail_over = async |world: &mut World| {
                let is_frozen = fault == Fault::FailOverFromFrozenMaster;
                let master = &mut world.redis_mut().nodes[index].process;
                if is_frozen {
                    master.freeze()
                } else {
                    master.kill()
                }
                // Nothing that is sent from here on can reach the old master.
                world.history.lock().unwrap().close_loss_window();
                if is_frozen {
                    // The hosts must get on while it has closed no connection.
                    world.redis().wait_for_promotion(replica).await;
                    for host in &world.hosts {
                        host.wait_until_ready().await;
                    }
                    world.redis_mut().nodes[index].process.kill();
                }
                world.redis_mut().finish_failover(index, replica).await;
            };
            world.losing_data(fail_over).await;
        }
        Fault::MoveSlots => world.redis().move_slot(&meta).await,
        Fault::UndecodableEntry => {
            let buried =
                async || world.database.number("SELECT COUNT(*) FROM thumbup_dead_letter").await;
            let (before, journal) = (buried().await, meta.replace("meta", "journal"));
            world.hosts[0].wait_until_ready().await;
            node.try_args::<()>(&["EVAL", ADD_GARBAGE, "2", &meta, &journal]).await.unwrap();
            eventually("the entry is set aside", async || buried().await == before + 1).await;
        }
        _ => unreachable!("{fault:?} is not inside Redis"),
    }
}

/// Evicts every key that has a TTL, again and again, with room to take likes in between.
async fn evict(node: &RedisServer) {
    let before = node.info("evicted_keys").await;
    node.run::<()>("CONFIG SET maxmemory-policy volatile-lru").await;
    let mut rounds = 0;
    eventually("keys are evicted", async || {
        node.run::<()>("CONFIG SET maxmemory 1").await;
        node.run::<()>("CONFIG SET maxmemory 0").await;
        rounds += 1;
        rounds > 30 && node.info("evicted_keys").await != before
    })
    .await;
    node.run("CONFIG SET maxmemory-policy noeviction").await
}
