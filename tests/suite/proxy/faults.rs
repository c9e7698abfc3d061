//! Writers count up while faults strike, and every read is checked against what had been answered.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use thumbup_tests::{
    Proxy, RedisGroup, RedisProxy, RedisServer, Resp, Topology, eventually, sleep_ms,
};

use super::fixture::{FOR_GOOD, cached};

const MAX_STALE: Duration = Duration::from_millis(300);
const WRITES: [&str; 3] =
    ["INCR inside", "EVAL return~~redis.call('INCR','inside') 0", "MULTI; INCR inside; EXEC"];

/// The last number of the replies. After a failure, the next call connects again.
async fn ask(client: &mut Option<Resp>, port: u16, commands: &str) -> Option<u64> {
    let mut connection = match client.take() {
        Some(connection) => connection,
        None => Resp::try_connect(port).await.ok()?,
    };
    let reply = connection.try_ask(commands).await.ok()?;
    *client = Some(connection);
    reply.rsplit([' ', ':']).next()?.parse().ok().filter(|_| !reply.contains('-'))
}

async fn survive(seed: u64) {
    let redis = RedisServer::start("").await;
    redis.run::<()>("MSET inside 0 outside 0").await;
    let link = Proxy::start(redis.port).await;
    let proxy = RedisProxy::start(
        &format!("127.0.0.1:{}", link.port),
        &["--min-rate=0", "--max-stale=300ms"],
    )
    .await;
    let (is_over, inside, outside, reads) =
        (Cell::new(false), Cell::new(0), RefCell::new(Vec::new()), Cell::new(0));

    let write = async |commands: &str| {
        let mut client = None;
        while !is_over.get() {
            let value = ask(&mut client, proxy.port, commands).await;
            inside.set(inside.get().max(value.unwrap_or(0)));
            sleep_ms(20).await;
        }
    };
    let write_outside = async {
        while !is_over.get() {
            redis.run::<()>("INCR outside").await;
            outside.borrow_mut().push(Instant::now());
            sleep_ms(50).await;
        }
    };
    let read = async |key: &str| {
        let mut client = None;
        while !is_over.get() {
            let overdue = outside.borrow().partition_point(|at| at.elapsed() >= MAX_STALE);
            let least = if key == "inside" { inside.get() } else { overdue as u64 };
            if let Some(value) = ask(&mut client, proxy.port, &format!("GET {key}")).await {
                assert!(value >= least, "seed {seed}: {key} was {value} after {least}");
                reads.set(reads.get() + 1);
            }
            sleep_ms(1).await;
        }
    };
    let strike = async {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..16 {
            match rng.u8(..5) {
                0 => link.cut(),
                1 => link.delay(Duration::from_millis(rng.u64(..400))),
                2 => link.set_trap("EXISTS", thumbup_tests::Trap::HoldReply),
                3 => link.set_trap("GET", thumbup_tests::Trap::HoldReply),
                _ => link.set_trap("INCR", thumbup_tests::Trap::LoseReply),
            }
            // For how long it lasts, and the calm after it.
            sleep_ms(rng.u64(..600)).await;
            link.heal();
            sleep_ms(rng.u64(..400)).await;
        }
        is_over.set(true);
    };
    let readers = ["inside", "inside", "inside", "outside", "outside"].map(read);
    tokio::join!(join_all(WRITES.map(write)), write_outside, join_all(readers), strike);
    assert!(inside.get() > 10 && redis.calls("get").await < reads.get(), "too little was tested");
}

#[tokio::test]
async fn writes_are_read_and_staleness_is_bounded_through_faults() {
    tokio::join!(survive(1), survive(2));
}

#[tokio::test]
async fn a_failover_is_followed_and_what_it_lost_is_not_served() {
    for topology in [Topology::Sentinel, Topology::Cluster] {
        let mut group = RedisGroup::start(topology).await;
        let proxy = RedisProxy::start(&group.url(), &FOR_GOOD).await;
        let (mut client, master) = (proxy.client().await, group.owner("a").await);
        assert_eq!(client.ask("SET a 1; WAIT 1 0").await, "+OK :1");
        let replica = group.lag_replica(master).await;
        client.ask("SET a 2").await;
        assert_eq!(cached(&group.nodes[master], &mut client, "GET a").await, "$1 2");
        // Frozen, it closes no connection.
        group.nodes[master].process.freeze();
        client.send("INCR a").await;
        match topology {
            Topology::Cluster => assert!(client.hear(1).await.starts_with("-ERR the proxy lost")),
            _ => assert_eq!(client.rest().await, b""),
        }
        let mut client = None;
        eventually("the new primary answers", async || {
            ask(&mut client, proxy.port, "GET a").await.is_some()
        })
        .await;
        let mut client = client.unwrap();
        assert_eq!(cached(&group.nodes[replica], &mut client, "GET a").await, "$1 1");
    }
}
