//! Clients of two proxies and of Redis itself make a history, which must have one order that explains it.
//!
//! Every write adds one to all counters at once, and so its number is its place in that order. A read of
//! any gives its place too, and one of several must find them equal. The history is then linearizable if no command has a lower number than one
//! that ended before it began, or than the one before it on its connection.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use thumbup_tests::{Proxy, RedisProxy, RedisServer, Resp, Trap, eventually, sleep_ms};

use super::fixture::CONFIRMED;

const FAULTS: usize = 14;
/// Each with the number of replies before the one that counts. `#` is a key that is never read again, and `c` is never
/// cached, so those reads are answered in parts.
const READS: [(&str, usize); 9] = [
    ("GET a", 0),
    ("GET b", 0),
    ("MGET b a", 0),
    ("MGET # a c", 0),
    ("HGET h a", 0),
    ("HMGET h # a b", 0),
    ("ZSCORE z a", 0),
    ("MULTI; GET a; HGET h b; EXEC", 3),
    ("MULTI; GET c; GET b; EXEC", 3),
];
const WRITES: [(&str, usize); 2] = [
    (
        "EVAL local~~r=redis.call~~r('INCR','a')~~r('INCR','c')~~r('HINCRBY','h','a',1)~~r('HINCRBY','h','b',1)~~\
         r('ZINCRBY','z',1,'a')~~return~~r('INCR','b') 0",
        0,
    ),
    ("MULTI; INCR b; INCR a; INCR c; HINCRBY h a 1; HINCRBY h b 1; ZINCRBY z 1 a; EXEC", 7),
];

struct Operation {
    began: Instant,
    ended: Instant,
    number: u64,
    is_write: bool,
    is_torn: bool,
    /// That of the command before it in its pipeline.
    earlier: u64,
}

/// The operations that no order explains.
fn violations(history: &mut [Operation]) -> usize {
    history.sort_by_key(|it| it.ended);
    let highest = history.iter().scan(0, |most, it| {
        *most = it.number.max(*most);
        Some(*most)
    });
    let highest = Vec::from_iter([0].into_iter().chain(highest));
    let is_wrong = |it: &&Operation| {
        let least = highest[history.partition_point(|other| other.ended < it.began)];
        it.is_torn || it.number < least.max(it.earlier) + u64::from(it.is_write)
    };
    history.iter().filter(is_wrong).count()
}

/// One pipeline, which `pace` times in 20 is a lone command. `None` if the connection has failed.
async fn turn(
    client: &mut Resp,
    rng: &mut Rng,
    pace: u8,
    history: &RefCell<Vec<Operation>>,
) -> Option<()> {
    let (length, cold) =
        (if rng.u8(..20) < pace { 1 } else { rng.usize(2..=4) }, rng.u64(..).to_string());
    let command = |_| match rng.u8(..60) {
        0 => (rng.choice(WRITES).unwrap(), true),
        _ => (rng.choice(READS).unwrap(), false),
    };
    let commands = Vec::from_iter((0..length).map(command));
    let (began, mut earlier) = (Instant::now(), 0);
    let bytes = Vec::from_iter(
        commands.iter().flat_map(|((text, _), _)| Resp::pipeline(&text.replace('#', &cold))),
    );
    tokio::io::AsyncWriteExt::write_all(&mut client.0, &bytes).await.ok()?;
    for ((_, skipped), is_write) in commands {
        let reply = String::from_utf8(client.frames(skipped + 1).await.ok()?).unwrap();
        reply.lines().all(|line| !line.starts_with('-')).then_some(())?;
        let numbers: Vec<u64> =
            reply.lines().filter_map(|it| it.trim_start_matches(':').parse().ok()).collect();
        let (number, is_torn) = (numbers[0], numbers.iter().any(|it| *it != numbers[0]));
        history.borrow_mut().push(Operation {
            began,
            ended: Instant::now(),
            number,
            is_write,
            is_torn,
            earlier,
        });
        earlier = number;
    }
    Some(())
}

/// The replica takes over at the balancers, with every write. The old primary follows it, and its clients
/// are closed, while the tracking connections stay on it.
async fn fail_over(old: &RedisServer, new: &RedisServer, balancers: &[Proxy]) {
    eventually("the replica follows", async || new.info("master_link_status").await == "up").await;
    // From here on it refuses writes.
    old.run::<()>("CONFIG SET min-replicas-to-write 9").await;
    let caught_up = async || old.run::<u64>("GET a").await == new.run::<u64>("GET a").await;
    eventually("it has every write", caught_up).await;
    balancers.iter().for_each(|it| it.retarget(new.port));
    // Those that are being opened have arrived by then.
    sleep_ms(100).await;
    let clients: String = old.run("CLIENT LIST TYPE normal").await;
    for client in clients.lines().filter(|line| !line.contains("flags=t")) {
        let id = &client.split(' ').next().unwrap()[3..];
        old.run::<()>(&format!("CLIENT KILL ID {id}")).await;
    }
    new.run::<()>("CONFIG SET min-replicas-to-write 0").await;
    old.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", new.port)).await;
    new.run::<()>("REPLICAOF NO ONE").await;
}

/// Gives the violations, and the share of commands that were hits.
async fn run(seed: u64, flags: &[&str]) -> (usize, f64) {
    let first = RedisServer::start("").await;
    Resp::connect(first.port).await.ask("MSET a 0 b 0 c 0; HSET h a 0 b 0; ZADD z 0 a").await;
    let second = RedisServer::start(&format!("replicaof 127.0.0.1 {}", first.port)).await;
    let balancers = join_all([first.port; 3].map(Proxy::start)).await;
    let start =
        async |link: &Proxy| RedisProxy::start(&format!("127.0.0.1:{}", link.port), flags).await;
    let proxies = join_all(balancers[..2].iter().map(start)).await;
    let (history, is_over) = (RefCell::new(Vec::new()), Cell::new(false));

    let work = async |index: u64| {
        let port = [proxies[0].port, proxies[1].port, balancers[2].port][index as usize % 3];
        // Only those that never pipeline share connections for long.
        let (mut rng, pace) = (Rng::with_seed(seed << 8 | index), if index < 3 { 10 } else { 20 });
        while !is_over.get() {
            let Ok(mut client) = Resp::try_connect(port).await else { continue };
            while !is_over.get() && turn(&mut client, &mut rng, pace, &history).await.is_some() {}
            sleep_ms(10).await;
        }
    };
    let strike = async {
        let (mut rng, mut servers) = (Rng::with_seed(seed), [&first, &second]);
        for fault in 0..FAULTS {
            let link = &balancers[rng.usize(..2)];
            match rng.u8(..5) {
                _ if fault % 5 == 3 => {
                    fail_over(servers[0], servers[1], &balancers).await;
                    servers.reverse();
                }
                0 => link.cut(),
                1 => link.delay(Duration::from_millis(rng.u64(..20))),
                2 | 3 => link.set_trap("EXISTS", Trap::HoldReply),
                _ => link.set_trap("GET", Trap::HoldReply),
            }
            // For how long it lasts, and the calm after it.
            sleep_ms(rng.u64(..400)).await;
            link.heal();
            sleep_ms(rng.u64(200..400)).await;
        }
        is_over.set(true);
    };
    tokio::join!(join_all((0..9).map(work)), strike);
    let mut history = history.into_inner();
    let hits = join_all(proxies.iter().map(|it| it.metric("spared_commands_total"))).await;
    (violations(&mut history), hits.iter().sum::<f64>() / history.len() as f64)
}

#[tokio::test]
async fn the_default_mode_is_linearizable() {
    for seed in [1, 2] {
        let (violations, hits) = run(seed, &[CONFIRMED[0], "--never=c"]).await;
        assert!(
            violations == 0 && hits > 0.02,
            "seed {seed}: {violations} violations, {hits} hits"
        );
    }
}

#[tokio::test]
async fn the_check_fails_with_max_stale() {
    assert!(run(1, &["--min-rate=0", "--max-stale=1s"]).await.0 > 0);
}
