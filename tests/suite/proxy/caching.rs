//! What is answered from memory, and what is not.

use futures_util::future::join_all;
use thumbup_tests::{Proxy, RedisProxy, RedisServer, Resp, Trap, eventually, sleep_ms};

use super::fixture::{CONFIRMED, FOR_GOOD, cached, start};

#[tokio::test]
async fn a_key_is_cached_once_it_is_hot_by_rate_or_by_bytes() {
    let (redis, _proxy, mut client) = start("", &[]).await;
    client.ask("SETRANGE large 500000 x; ZADD board 1 a").await;
    let cold = Vec::from_iter((0..2_000).map(|key| format!("GET cold:{key}"))).join(";");
    client.ask(&cold).await;
    assert_eq!((redis.calls("get").await, redis.calls("pttl").await), (2_000, 0));

    eventually("a few reads of a large value make it hot", async || {
        client.ask("GET large; GET large").await;
        // Far below the rate that makes a small one hot.
        sleep_ms(200).await;
        redis.calls("pttl").await > 0
    })
    .await;
    for _ in 0..100 {
        client.ask(&["ZRANGE board 0 -1"; 50].join(";")).await;
    }
    cached(&redis, &mut client, "ZRANGE board 0 -1").await;
    assert!(redis.calls("zrange").await < 2_500);
}

#[tokio::test]
async fn a_thousand_clients_who_miss_together_cause_a_few_reads() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    for flags in [&FOR_GOOD[..], &CONFIRMED] {
        let (redis, proxy, _) = start("", flags).await;
        let mut clients = join_all((0..1_000).map(|_| proxy.client())).await;
        for client in &mut clients {
            client.ask("GET other").await;
        }
        let before = redis.calls("get").await;
        redis.run::<()>("SET a 1").await;
        let replies = join_all(clients.iter_mut().map(|client| client.ask("GET a"))).await;
        assert!(replies.iter().all(|reply| reply == "$1 1"));
        assert!(redis.calls("get").await - before <= 6);
    }
}

#[tokio::test]
async fn of_a_new_connections_pipeline_only_the_first_command_has_to_ask() {
    let (redis, proxy, mut first) = start("", &FOR_GOOD).await;
    cached(&redis, &mut first, "GET a").await;
    let before = redis.calls("get").await;
    Resp::connect(proxy.port).await.ask(&["GET a"; 16].join(";")).await;
    assert_eq!(redis.calls("get").await, before + 1);
}

#[tokio::test]
async fn with_max_stale_a_hot_read_passes_other_reads_but_no_write_of_its_key() {
    let (redis, _proxy, mut client) = start("", &[&FOR_GOOD[..], &["--only=hot"]].concat()).await;
    cached(&redis, &mut client, "GET hot").await;
    let before = redis.calls("get").await;
    assert_eq!(client.ask("GET cold; INCR n; GET hot").await, "$-1 :1 $-1");
    assert_eq!(redis.calls("get").await, before + 1);
    assert_eq!(client.ask("INCR hot; GET hot").await, ":1 $1 1");
}

#[tokio::test]
async fn transactions_excluded_keys_and_changing_answers_always_reach_redis() {
    let flags = [&FOR_GOOD[..], &["--only=app:*", "--only=b", "--never=*:lock:?"]].concat();
    let (redis, _proxy, mut client) = start("", &flags).await;
    cached(&redis, &mut client, "GET app:1").await;
    cached(&redis, &mut client, "MGET app:1 b").await;
    for (commands, name) in [
        ("WATCH x; GET app:1; UNWATCH", "get"),
        ("MULTI; GET app:1; EXEC", "get"),
        ("GET other", "get"),
        ("GET app:lock:1", "get"),
        ("MGET app:1 app:lock:1", "mget"),
        ("SRANDMEMBER app:1", "srandmember"),
        ("TTL app:1", "ttl"),
    ] {
        let before = redis.calls(name).await;
        for command in [commands; 3].join(";").split(';') {
            client.ask(command).await;
        }
        assert_eq!(redis.calls(name).await, before + 3, "{commands}");
    }
}

#[tokio::test]
async fn a_key_that_changes_as_often_as_it_is_read_costs_few_fills() {
    let (redis, _proxy, mut client) = start("", &["--min-rate=2"]).await;
    for n in 1..=1_000 {
        client.ask("INCR n").await;
        assert!(client.ask("GET n").await.ends_with(&format!(" {n}")));
    }
    assert!((1..100).contains(&(redis.calls("exists").await + redis.calls("pttl").await)));
}

#[tokio::test]
async fn a_command_is_not_cached_below_the_rate() {
    let (redis, _proxy, mut client) = start("", &["--min-rate=100"]).await;
    for _ in 0..250 {
        client.ask("GET a").await;
        // At most 80 a second.
        sleep_ms(12).await;
    }
    assert_eq!((redis.calls("get").await, redis.calls("exists").await), (250, 0));
}

#[tokio::test]
async fn a_filler_whose_connection_has_died_in_silence_holds_up_others_once() {
    let redis = RedisServer::start("").await;
    let link = Proxy::start(redis.port).await;
    let proxy = RedisProxy::start(&format!("127.0.0.1:{}", link.port), &FOR_GOOD).await;
    let (mut filler, mut other) = (proxy.client().await, proxy.client().await);
    link.set_trap("GET", Trap::Hold);
    filler.send("GET a").await;
    link.sprung().await;
    assert_eq!(cached(&redis, &mut other, "GET a").await, "$-1");
}
