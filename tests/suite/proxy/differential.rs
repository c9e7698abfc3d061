//! Random commands from several clients go to one Redis directly, and to another through the proxy.
//! Every byte of the replies must be the same.

use fastrand::Rng;
use thumbup_tests::{RedisServer, Resp, eventually};

use super::fixture::{CONFIRMED, FOR_GOOD, NO_TRACKING, start};

const CLIENTS: usize = 4;
const ROUNDS: usize = 2_500;
const USERS: &str = "user ann on >a ~k0 ~k1 &* +@all\nuser bob on >b ~* &* +@all -hgetall -set";

/// `K` is a key and `N` a number. Sets hold only numbers, so that their order is certain.
const READS: &str = "GET K, GET K, GET K, get K, MGET K K, STRLEN K, EXISTS K K, TYPE K, HGETALL K, \
    HGET K N, LRANGE K 0 -1, SMEMBERS K, ZRANGE K 0 -1 WITHSCORES, ZSCORE K N, ZUNION 2 K K, GET, GET K K, \
    MGET K K K, HMGET K N N, ZMSCORE K N N N, SMISMEMBER K N N";
const TRANSACTIONS: &str = "MULTI; GET k0; EXEC, MULTI; HGETALL k1; ZSCORE k2 N; EXEC";
const OTHERS: &str = "SET K N, SET K N, DEL K, UNLINK K K, MSET K N K N, INCR K, APPEND K N, GETDEL K, \
    HSET K N N, HDEL K N, RPUSH K N, LPOP K, LMOVE K K LEFT RIGHT, SADD K N, SUNIONSTORE K K K, \
    ZADD K N N, ZPOPMIN K, ZRANGESTORE K K 0 -1, RENAME K K, COPY K K REPLACE, COPY K K DB 1 REPLACE, \
    MOVE K 1, SORT K STORE K, EXPIRE K -1, SETBIT K N 1, PFADD K N, PFCOUNT K, FLUSHDB, SWAPDB 0 1, \
    EVAL return~~redis.call('SET',ARGV[1],ARGV[2]) 0 K N, EVAL return~~redis.call('DEL',KEYS[1]) 1 K, \
    MULTI, EXEC, EXEC, EXEC, DISCARD, WATCH K, UNWATCH, UNWATCH, NOSUCH K, PING, RESET";
/// These are sent only outside a transaction, where they would end the caching for good.
const CHANGES: &str = "SELECT 0, SELECT 0, SELECT 1, SELECT 99, AUTH ann a, AUTH bob b, AUTH ann x, AUTH default x, AUTH x";

fn command(rng: &mut Rng, list: &str) -> String {
    let template = rng.choice(Vec::from_iter(list.split(", "))).unwrap();
    let word = |word: &str| match word {
        "K" => format!("k{}", rng.u8(..3)),
        "N" | "N;" => format!("{}{}", rng.u8(..4), &word[1..]),
        _ => String::from(word),
    };
    Vec::from_iter(template.split_whitespace().map(word)).join(" ")
}

async fn compare(seed: u64, config: &str, flags: &[&str]) {
    let config = format!("{config}\n{USERS}");
    let (direct, (_redis, proxy, _)) =
        (RedisServer::start(&config).await, start(&config, flags).await);
    let (mut rng, mut pairs, mut total) = (Rng::with_seed(seed), Vec::new(), 0);
    for _ in 0..CLIENTS {
        pairs.push([Resp::connect(direct.port).await, Resp::connect(proxy.port).await]);
    }
    // A few reads at a time are hot, so that each write meets cached replies.
    let mut hot = [(); 4].map(|()| command(&mut rng, READS));
    for round in 0..ROUNDS {
        if round % if flags == CONFIRMED { 40 } else { 10 } == 0 {
            hot[rng.usize(..4)] = command(&mut rng, READS);
        }
        let pair = &mut pairs[rng.usize(..CLIENTS)];
        let mut commands = Vec::new();
        match rng.u8(..40) {
            0 => commands.extend(["DISCARD".into(), command(&mut rng, CHANGES)]),
            1 => {
                // The reply has the connection's id.
                let hello = format!("DISCARD; HELLO {}", rng.u8(2..=3));
                for client in pair.iter_mut() {
                    client.ask(&hello).await;
                }
            }
            _ => {}
        }
        // Hits are confirmed only in a pipeline that has nothing else.
        let (longest, odds) = if flags == CONFIRMED { (2, 40) } else { (12, 10) };
        for _ in 0..rng.usize(1..=longest) {
            let is_read = rng.u8(..odds) > 0;
            commands.push(if is_read {
                hot[rng.usize(..4)].clone()
            } else {
                command(&mut rng, OTHERS)
            });
        }
        let commands = if rng.u8(..5) == 0 && commands[0] != "DISCARD" {
            command(&mut rng, TRANSACTIONS)
        } else {
            commands.join(";")
        };
        let (bytes, count) = (Resp::pipeline(&commands), commands.split(';').count());
        let (first, second) = bytes.split_at(rng.usize(..bytes.len()));
        let mut replies = Vec::new();
        for client in pair {
            client.write(first).await;
            client.write(second).await;
            replies.push(client.frames(count).await.unwrap().escape_ascii().to_string());
        }
        assert_eq!(replies[0], replies[1], "seed {seed}, round {round}: {commands:?}");
        total += count;
    }
    eventually("all are counted", async || proxy.metric("commands_total").await >= total as f64)
        .await;
    let spared = proxy.metric("spared_commands_total").await;
    assert!(spared > total as f64 / 10.0, "only {spared} of {total} came from memory");
}

#[tokio::test]
async fn the_replies_are_those_of_redis_with_tracking() {
    compare(1, "", &FOR_GOOD).await;
}

#[tokio::test]
async fn the_replies_are_those_of_redis_with_confirmed_hits() {
    compare(3, "", &CONFIRMED).await;
}

#[tokio::test]
async fn the_replies_are_those_of_redis_without_tracking() {
    compare(2, NO_TRACKING, &FOR_GOOD).await;
}
