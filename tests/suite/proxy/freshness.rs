//! With `--max-stale`, a change shows, whoever makes it and whatever fails.

use std::time::Duration;

use thumbup_tests::{Resp, Trap, eventually, sleep_ms};

use super::fixture::{FOR_GOOD, NO_TRACKING, behind_a_link, cached, shows, start};

#[tokio::test]
async fn tracking_tells_of_outside_writes_and_flushes() {
    let (redis, proxy, mut client) = start("", &FOR_GOOD).await;
    assert!(proxy.process.log().contains("by CLIENT TRACKING"));
    for (change, reply) in [
        ("SET a 1", "*2 $1 1 $-1"),
        ("SET b 2", "*2 $1 1 $1 2"),
        ("DEL a", "*2 $-1 $1 2"),
        ("FLUSHALL", "*2 $-1 $-1"),
    ] {
        cached(&redis, &mut client, "MGET a b").await;
        redis.run::<()>(change).await;
        shows(&mut client, "MGET a b", reply).await;
    }
}

#[tokio::test]
async fn without_tracking_it_says_so_and_a_change_shows_within_the_limit() {
    // Redis tells nobody of SWAPDB.
    for (config, change) in [(NO_TRACKING, "SET a 2"), ("", "SWAPDB 0 1")] {
        let (redis, proxy, mut client) =
            start(config, &["--min-rate=0", "--max-stale=300ms"]).await;
        assert_eq!(proxy.process.log().contains("no CLIENT TRACKING"), !config.is_empty());
        client.ask("SELECT 1; SET a 2; SELECT 0; SET a 1").await;
        assert_eq!(cached(&redis, &mut client, "GET a").await, "$1 1");
        redis.run::<()>(change).await;
        // The limit itself.
        sleep_ms(300).await;
        assert_eq!(client.ask("GET a").await, "$1 2");
    }
}

#[tokio::test]
async fn a_key_is_not_served_past_its_expiry_though_redis_has_not_noticed_it() {
    for config in ["", NO_TRACKING] {
        let (redis, _proxy, mut client) =
            start(&format!("{config}\nenable-debug-command yes"), &FOR_GOOD).await;
        client.ask("DEBUG SET-ACTIVE-EXPIRE 0; SET a 1; SET b 2 PX 1500").await;
        let expired = tokio::time::sleep(Duration::from_millis(1_502));
        cached(&redis, &mut client, "MGET a b").await;
        expired.await;
        assert_eq!(client.ask("MGET a b").await, "*2 $1 1 $-1");
    }
}

#[tokio::test]
async fn a_tracking_connection_that_is_cut_or_silent_empties_the_cache_and_comes_back() {
    let (redis, link, proxy) = behind_a_link("", &FOR_GOOD).await;
    let mut client = Resp::connect(proxy.port).await;
    for value in 1..=4 {
        cached(&redis, &mut client, "GET a").await;
        if value % 2 == 0 {
            link.set_trap("PING", Trap::HoldReply);
        } else {
            let list: String = redis.run("CLIENT LIST").await;
            for tracker in list.lines().filter(|line| line.contains("flags=t")) {
                redis
                    .run::<()>(&format!(
                        "CLIENT KILL ID {}",
                        &tracker.split(' ').next().unwrap()[3..]
                    ))
                    .await;
            }
        }
        let is_back = async || proxy.process.log().matches("by CLIENT TRACKING").count() > value;
        eventually("tracking is back", is_back).await;
        redis.run::<()>(&format!("SET a {value}")).await;
        assert_eq!(client.ask("GET a").await, format!("$1 {value}"));
    }
}

#[tokio::test]
async fn a_fill_that_races_a_write_serves_no_later_reader() {
    for (config, write) in [
        (NO_TRACKING, "SET a new"),
        (NO_TRACKING, "EVAL return~~redis.call('SET','a','new') 0"),
        ("", "EVAL return~~redis.call('SET','a','new') 0"),
    ] {
        let (redis, link, proxy) = behind_a_link(config, &FOR_GOOD).await;
        let (mut filler, mut writer) = (proxy.client().await, proxy.client().await);
        writer.ask("SET a old").await;
        // With tracking, only the second read is kept.
        if config.is_empty() {
            filler.ask("GET a").await;
        }
        let before = redis.calls("get").await;
        link.set_trap("GET", Trap::HoldReply);
        filler.send("GET a").await;
        eventually("the fill has read", async || redis.calls("get").await > before).await;
        writer.ask(write).await;
        writer.send("GET a").await;
        // So that this read waits for the fill.
        sleep_ms(100).await;
        link.heal();
        assert_eq!(
            (filler.hear(1).await, writer.hear(1).await),
            ("$3 old".into(), "$3 new".into())
        );
        assert_eq!(cached(&redis, &mut filler, "GET a").await, "$3 new");
    }
}

#[tokio::test]
async fn a_scripts_write_is_read_though_redis_is_slow_to_tell_of_it() {
    let (redis, link, proxy) = behind_a_link("", &FOR_GOOD).await;
    let mut client = Resp::connect(proxy.port).await;
    cached(&redis, &mut client, "GET a").await;
    link.set_trap("PING", Trap::HoldReply);
    link.sprung().await;
    client.ask("EVAL return~~redis.call('SET','a','new') 0").await;
    assert_eq!(client.ask("GET a").await, "$3 new");
}

#[tokio::test]
async fn a_restart_closes_clients_and_leaves_nothing_cached() {
    let (mut redis, proxy, mut client) = start("", &FOR_GOOD).await;
    client.ask("SET a 1").await;
    cached(&redis, &mut client, "GET a").await;
    redis.process.kill();
    assert_eq!(client.rest().await, b"");
    let refusal = Resp::connect(proxy.port).await.hear(1).await;
    assert!(refusal.starts_with("-ERR the proxy cannot reach Redis at 127.0.0.1:"), "{refusal}");
    redis.restart().await;
    assert_eq!(proxy.client().await.ask("GET a").await, "$-1");
}

#[tokio::test]
async fn a_client_with_only_hits_outlasts_the_idle_timeout_of_redis() {
    let (redis, _proxy, mut client) = start("timeout 8", &FOR_GOOD).await;
    cached(&redis, &mut client, "GET a").await;
    for _ in 0..55 {
        // Past the timeout.
        sleep_ms(200).await;
        assert_eq!(client.ask("GET a").await, "$-1");
    }
}
