//! With no flags, what a read gets is what Redis would give it.

use std::time::Duration;

use futures_util::future::join_all;
use thumbup_tests::{Proxy, RedisProxy, RedisServer, Resp, Trap, eventually, sleep_ms};

use super::fixture::{CONFIRMED, NO_TRACKING, behind_a_link, cached, start};

const NO_INFO: &str = "user default on nopass ~* &* +@all -info";

#[tokio::test]
async fn a_read_behind_a_lock_sees_what_the_last_holder_wrote() {
    let (redis, proxy, _) = start("", &CONFIRMED).await;
    redis.run::<()>("SET stock 0").await;
    let work = async |_| {
        let (mut client, mut done) = (proxy.client().await, 0);
        while done < 125 {
            // This keeps it cached.
            client.ask("GET stock").await;
            if let Some(stock) = client.ask("SET lock 1 NX; GET stock").await.strip_prefix("+OK") {
                let stock: u32 = stock.rsplit(' ').next().unwrap().parse().unwrap();
                client.ask(&format!("SET stock {}; DEL lock", stock + 1)).await;
                done += 1;
            }
        }
    };
    join_all((0..8).map(work)).await;
    assert_eq!(redis.run::<u32>("GET stock").await, 1_000);
}

#[tokio::test]
async fn a_hit_waits_for_the_invalidation_that_is_on_its_way_and_later_commands_wait_for_it() {
    let (redis, link, proxy) = behind_a_link("", &CONFIRMED).await;
    let (mut first, mut client) = (proxy.client().await, proxy.client().await);
    cached(&redis, &mut client, "GET a").await;
    cached(&redis, &mut first, "GET a").await;
    link.set_trap("EXISTS", Trap::HoldReply);
    first.send("GET a").await;
    link.sprung().await;
    redis.run::<()>("SET a outside").await;
    client.send("GET a").await;
    // So that it comes after the read has begun to wait.
    sleep_ms(50).await;
    client.send("SET a later").await;
    sleep_ms(50).await;
    link.heal();
    assert_eq!(client.hear(2).await, "$7 outside +OK");
}

#[tokio::test]
async fn without_tracking_nothing_is_cached_but_what_may_be_stale() {
    let (redis, _proxy, mut client) =
        start(NO_TRACKING, &["--min-rate=0", "--stale-ok=feed:*"]).await;
    for value in 0..20 {
        redis.run::<()>(&format!("SET a {value}")).await;
        for _ in 0..3 {
            assert!(client.ask("GET a").await.ends_with(&format!(" {value}")));
        }
    }
    assert_eq!((redis.calls("get").await, redis.calls("pttl").await), (60, 0));
    cached(&redis, &mut client, "GET feed:1").await;
}

/// Without `INFO`, the test cannot ask Redis what it has run.
async fn wait_for_hits(proxy: &RedisProxy, client: &mut Resp) {
    // The metric is a second behind.
    sleep_ms(1_100).await;
    let before = proxy.metric("spared_commands_total").await;
    eventually("there are hits", async || {
        client.ask("GET a").await;
        proxy.metric("spared_commands_total").await > before
    })
    .await;
}

#[tokio::test]
async fn tracking_moves_with_the_address() {
    for (config, is_demoted) in [("", true), ("", false), (NO_INFO, true)] {
        let (old, new) = (RedisServer::start(config).await, RedisServer::start(config).await);
        let balancer = Proxy::start(old.port).await;
        let proxy = RedisProxy::start(&format!("127.0.0.1:{}", balancer.port), &CONFIRMED).await;
        let mut early = proxy.client().await;
        // With a name, it keeps its connection while it is idle.
        early.ask("CLIENT SETNAME early; SET a old").await;
        wait_for_hits(&proxy, &mut early).await;

        balancer.retarget(new.port);
        if is_demoted {
            // It never catches up.
            old.run::<()>("CONFIG SET masterauth wrong").await;
            old.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", new.port)).await;
        }
        let mut late = proxy.client().await;
        for round in 0..40 {
            late.ask(&format!("EVAL return~~redis.call('SET','a','{round}') 0")).await;
            for _ in 0..4 {
                assert_eq!(early.ask("GET a").await, "$3 old");
                assert!(late.ask("GET a").await.ends_with(&format!(" {round}")), "{config}");
            }
            if round == 20 {
                wait_for_hits(&proxy, &mut late).await;
            }
        }
    }
}

#[tokio::test]
async fn a_key_or_a_field_is_not_served_past_its_expiry() {
    let redis = RedisServer::start_new("enable-debug-command yes").await;
    let proxy = RedisProxy::start(&redis.url(), &CONFIRMED).await;
    let mut client = proxy.client().await;
    client.ask("DEBUG SET-ACTIVE-EXPIRE 0; HSET h f 1").await;
    cached(&redis, &mut client, "HGET h f").await;
    for (expiry, read) in [("SET a 1 PX 300", "GET a"), ("HPEXPIRE h 300 FIELDS 1 f", "HGET h f")] {
        redis.run::<()>(expiry).await;
        let expired = tokio::time::sleep(Duration::from_millis(302));
        for _ in 0..9 {
            client.ask(read).await;
        }
        expired.await;
        assert_eq!(client.ask(read).await, "$-1");
    }
}

#[tokio::test]
async fn a_tracking_connection_that_is_silent_delays_a_read_and_serves_nothing_old() {
    let (redis, link, proxy) = behind_a_link("", &CONFIRMED).await;
    let mut client = proxy.client().await;
    cached(&redis, &mut client, "GET a").await;
    link.silence_those_that_sent("EXISTS");
    redis.run::<()>("SET a 1").await;
    assert_eq!(client.ask("GET a").await, "$1 1");
    assert_eq!(cached(&redis, &mut client, "GET a").await, "$1 1");
}
