//! Clients in a plain state share connections, and cannot tell.

use futures_util::future::join_all;
use thumbup_tests::{RedisProxy, RedisServer, Resp, eventually, sleep_ms};

use super::fixture::start;

const NOTHING_CACHED: [&str; 1] = ["--never=*"];

async fn connections(redis: &RedisServer) -> usize {
    redis.info("connected_clients").await.parse().unwrap()
}

/// Repeats the commands until its own connection has closed.
async fn sharing(redis: &RedisServer, proxy: &RedisProxy, first: &str, commands: &[&str]) -> Resp {
    let mut client = proxy.client().await;
    let own = client.ask(&format!("{first}; HELLO 2")).await;
    let id = own.split(" id :").nth(1).unwrap().split(' ').next().unwrap();
    eventually("its own connection closes", async || {
        for command in commands.repeat(5) {
            client.ask(command).await;
        }
        redis.run::<String>(&format!("CLIENT LIST ID {id}")).await.is_empty()
    })
    .await;
    client
}

#[tokio::test]
async fn a_thousand_idle_clients_need_few_connections_and_keep_their_state() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let (redis, proxy, mut named) = start("user ann on >a ~* &* +@all", &[]).await;
    let id = named.ask("CLIENT SETNAME worker; CLIENT ID").await;
    let mut clients = join_all((0..1_000).map(|_| proxy.client())).await;
    for (at, client) in clients.iter_mut().enumerate() {
        client.ask(&format!("AUTH ann a; SELECT {}; SET k{at} {at}", at % 3)).await;
    }
    let (mut watching, mut blocked) = (proxy.client().await, proxy.client().await);
    watching.ask("WATCH w").await;
    blocked.send("BLPOP jobs 0").await;
    eventually("few connections are left", async || connections(&redis).await < 10).await;

    for (at, client) in clients.iter_mut().enumerate() {
        assert!(
            client
                .ask(&format!("ACL WHOAMI; GET k{at}"))
                .await
                .ends_with(&format!("ann ${} {at}", at.to_string().len()))
        );
    }
    assert_eq!(named.ask("CLIENT SETNAME worker; CLIENT ID").await, id);
    redis.run::<()>("SET w 1").await;
    assert_eq!(watching.ask("MULTI; EXEC").await, "+OK *-1");
    redis.run::<()>("RPUSH jobs a").await;
    assert_eq!(blocked.hear(1).await, "*2 $4 jobs $1 a");
}

#[tokio::test]
async fn busy_clients_share_and_each_gets_its_own_replies_in_order() {
    let (redis, proxy, _) = start("", &NOTHING_CACHED).await;
    let mut clients = join_all((0..30).map(|_| proxy.client())).await;
    let mut count = 0;
    eventually("they share", async || {
        count += 1;
        let turns = clients.iter_mut().enumerate().map(async |(at, client)| {
            assert_eq!(client.ask(&format!("INCR n{at}")).await, format!(":{count}"));
            assert!(client.ask(&format!("GET n{at}")).await.ends_with(&format!(" {count}")));
        });
        join_all(turns).await;
        connections(&redis).await < 8
    })
    .await;
    // The second command comes while the first is on a shared connection.
    for (at, client) in clients.iter_mut().enumerate() {
        client.send(&format!("SET n{at} last")).await;
        client.send(&format!("GET n{at}")).await;
        assert_eq!(client.hear(2).await, "+OK $4 last");
    }
}

#[tokio::test]
async fn a_large_reply_that_is_not_taken_holds_up_nobody() {
    let (redis, proxy, _) = start("", &NOTHING_CACHED).await;
    redis.run::<()>("SETRANGE large 30000000 x").await;
    let shared = || sharing(&redis, &proxy, "PING", &["GET a"]);
    let (mut slow, mut other) = tokio::join!(shared(), shared());
    slow.send("GET large").await;
    for _ in 0..200 {
        assert_eq!(other.ask("GET a").await, "$-1");
    }
    assert_eq!(slow.frames(1).await.unwrap().len(), 30_000_001 + 13);
    assert!(proxy.process.peak_mb() < 100);
}

#[tokio::test]
async fn wait_covers_the_writes_that_took_another_connection() {
    let redis = RedisServer::start_new("user ann on >a ~app:* &* +@all").await;
    let mut replica = RedisServer::start_new(&format!("replicaof 127.0.0.1 {}", redis.port)).await;
    let proxy = RedisProxy::start(&redis.url(), &NOTHING_CACHED).await;
    let mut client = sharing(&redis, &proxy, "AUTH ann a", &["INCR app:n"]).await;
    eventually("the replica follows", async || redis.run::<u8>("WAIT 1 10").await == 1).await;
    replica.process.freeze();
    client.ask("INCR app:n").await;
    for _ in 0..2 {
        assert_eq!(client.ask("WAIT 1 100").await, ":0");
    }
    replica.process.thaw();
    assert_eq!(client.ask("WAIT 1 0").await, ":1");
    assert_eq!(redis.run::<Vec<String>>("KEYS *").await, ["app:n"]);
}

#[tokio::test]
async fn a_shared_connection_admits_nobody_that_redis_would_not() {
    let (redis, proxy, _) = start("user ann on >a ~* &* +@all", &["--min-rate=0"]).await;
    let (mut ann, _early) = tokio::join!(
        sharing(&redis, &proxy, "AUTH ann a", &["GET a", "TTL a"]),
        sharing(&redis, &proxy, "PING", &["TTL a"]),
    );
    let mut admin = Resp::connect(redis.port).await;
    admin.ask("CONFIG SET requirepass secret; AUTH secret; ACL SETUSER ann resetpass >new; CLIENT KILL USER ann").await;
    let mut late = Resp::connect(proxy.port).await;
    for _ in 0..40 {
        assert!(late.ask("TTL a").await.starts_with("-NOAUTH"));
    }
    // For the proxy to see its connections close.
    sleep_ms(100).await;
    assert!(ann.ask("GET a").await.contains("WRONGPASS"));
    assert_eq!(ann.rest().await, b"");
}
