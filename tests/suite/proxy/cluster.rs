//! A cluster looks like one server.

use std::collections::BTreeSet;

use redis::AsyncCommands;
use thumbup_tests::{RedisGroup, RedisProxy, Topology, eventually};
use tokio::io::AsyncWriteExt;

use super::fixture::{FOR_GOOD, cached, shows};

/// The keys `a`, `b` and `c` are on three nodes.
async fn start() -> (RedisGroup, RedisProxy) {
    let group = RedisGroup::start(Topology::Cluster).await;
    let proxy = RedisProxy::start(&group.nodes[0].url(), &FOR_GOOD).await;
    (group, proxy)
}

#[tokio::test]
async fn commands_find_their_nodes_and_some_span_them() {
    let (group, proxy) = start().await;
    let mut client = proxy.client().await;
    for (commands, replies) in [
        ("MSET a 1 b 2 c 3; MGET c x a b; DBSIZE", "+OK *4 $1 3 $-1 $1 1 $1 2 :3"),
        ("INCR a; GET b; INCR c; GET a", ":2 $1 2 :4 $1 2"),
        ("EXISTS a b x a; DEL b c x; MGET b c", ":3 :2 *2 $-1 $-1"),
        ("MULTI; INCR {b}1; INCR {b}2; EXEC; MULTI; EXEC", "+OK +QUEUED +QUEUED *2 :1 :1 +OK *0"),
        ("WATCH c; GET a; SET c 1; MULTI; SET c 2; EXEC", "+OK $1 2 +OK +OK +QUEUED *-1"),
        ("MULTI; SET c 5; SET a 5; EXEC; GET c", "+OK +QUEUED -TRYAGAIN | -EXECABORT | $1 1"),
        ("MULTI; SET c 5; KEYS *; EXEC; GET c", "+OK +QUEUED -ERR | runs on one -EXECABORT | $1 1"),
        ("MULTI; PUBLISH x m; SET a 1; EXEC", "+OK +QUEUED +QUEUED *2 :0 +OK"),
        ("MULTI; PING; SET b 1; EXEC; DEL b", "+OK +QUEUED +QUEUED *2 +PONG +OK :1"),
        ("MULTI x; GET a; GET c", "-ERR | $1 1 $1 1"),
        ("WATCH a; SELECT 0; MULTI; GET a; EXEC", "+OK +OK +OK +QUEUED *1 $1 1"),
        ("WATCH c; SELECT 0; MULTI; GET c; EXEC", "+OK +OK +OK +QUEUED *1 $1 1"),
        ("RENAME a b", "-CROSSSLOT"),
        ("SCRIPT LOAD return~~1", "$40 e0e1f9fabfc9d4800c877a703b823ac0578ff8db"),
        (
            "EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 1 a; EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 1 b",
            ":1 :1",
        ),
        ("EVAL return~~{err='MOVED~~1~~127.0.0.1:1'} 1 a", "-TRYAGAIN"),
        ("HELLO 3; GET b; GET x; RESET; GET b", "%7 | _ _ +RESET $-1"),
        ("FLUSHALL; DBSIZE; GET a", "+OK :0 $-1"),
    ] {
        let got = client.ask(commands).await;
        let rest =
            replies.split(" | ").try_fold(&*got, |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some(), "{commands}: {got}");
    }

    let owner = &group.nodes[group.owner("a").await];
    cached(owner, &mut client, "GET a").await;
    owner.run::<()>("SET a outside").await;
    shows(&mut client, "GET a", "$7 outside").await;

    let (mut subscriber, mut sharded) = (proxy.client().await, proxy.client().await);
    tokio::join!(subscriber.ask("SUBSCRIBE a"), sharded.ask("SSUBSCRIBE b"));
    client.ask("PUBLISH a one; SPUBLISH b two").await;
    assert!(subscriber.hear(1).await.ends_with("one") && sharded.hear(1).await.ends_with("two"));
    assert!(sharded.ask("PING; SUNSUBSCRIBE; GET b").await.ends_with("sunsubscribe $1 b :0 $-1"));
}

#[tokio::test]
async fn a_client_that_knows_clusters_stays_with_the_proxy_and_a_scan_finds_every_key() {
    let (group, proxy) = start().await;
    let url = format!("redis://127.0.0.1:{}", proxy.port);
    let client = redis::cluster::ClusterClient::builder([&*url])
        .response_timeout(std::time::Duration::from_secs(30));
    let mut connection = client.build().unwrap().get_async_connection().await.unwrap();
    let keys = BTreeSet::from_iter((0..300).map(|key| format!("key{key}")));
    for key in &keys {
        () = connection.set(key, 1).await.unwrap();
    }
    eventually("all have passed the proxy", async || proxy.metric("commands_total").await >= 300.0)
        .await;
    assert!(group.nodes[0].run::<usize>("DBSIZE").await < 200);

    let (mut client, mut found, mut cursor) =
        (proxy.client().await, BTreeSet::new(), "0".to_owned());
    let mut repeats = 0;
    for page in 0.. {
        if page == 8 {
            // The scan must start again, since keys can move to a node that it has left.
            for key in &keys {
                if group.owner(key).await == 2 {
                    group.move_slot(key).await;
                    cached(&group.nodes[0], &mut client, &format!("GET {key}")).await;
                    break;
                }
            }
        }
        let page = client.ask(&format!("SCAN {cursor} COUNT 20")).await;
        found.extend(page.split(' ').filter(|it| it.starts_with("key")).map(String::from));
        repeats += page.split(' ').filter(|it| it.starts_with("key")).count();
        cursor = page.split(' ').nth(2).unwrap().into();
        if cursor == "0" {
            break;
        }
    }
    assert!(found == keys && repeats > keys.len() + 50, "{} of {repeats}", found.len());
}

#[tokio::test]
async fn a_clients_login_goes_to_every_node() {
    let (group, proxy) = start().await;
    for node in &group.nodes {
        node.run::<()>("ACL SETUSER ann on >pass ~a ~b +@all").await;
    }
    let mut client = proxy.client().await;
    client.ask("MSET a 1 b 2 c 3; GET c; AUTH ann pass").await;
    assert!(client.ask("GET a; GET b; GET c").await.starts_with("$1 1 $1 2 -NOPERM"));

    // A transaction that is refused runs no command.
    for node in &group.nodes {
        node.run::<()>("ACL SETUSER ann -multi").await;
    }
    assert!(client.ask("MULTI; SET a leaked").await.starts_with("+OK -NOPERM"));
    assert_eq!(proxy.client().await.ask("GET a").await, "$1 1");
}

#[tokio::test]
async fn a_new_login_keeps_tracking_and_a_push_stays_out_of_a_split_reply() {
    let (group, proxy) = start().await;
    let mut client = proxy.client().await;
    client.ask("HELLO 3; CLIENT TRACKING ON; MGET a b c; AUTH default any").await;
    for key in ["a", "b", "c"] {
        group.nodes[group.owner(key).await].run::<()>(&format!("SET {key} 1")).await;
        assert!(client.hear(1).await.ends_with(&format!("invalidate *1 $1 {key}")));
    }
    // The pushes for these writes come while the array is open.
    client.ask("MGET a b c").await;
    client.send("MSET a 2 b 2 c 2; MGET a b c; PING").await;
    let mut frames = Vec::new();
    for _ in 0..6 {
        frames.push(client.hear(1).await);
    }
    frames.retain(|frame| !frame.starts_with('>'));
    assert_eq!(frames, ["+OK", "*3 $1 2 $1 2 $1 2", "+PONG"]);
}

#[tokio::test]
async fn wait_covers_every_node_that_was_written_and_a_client_that_leaves_pops_nothing() {
    let (group, proxy) = start().await;
    let (mut client, owner) = (proxy.client().await, group.owner("a").await);
    assert_eq!(client.ask("SET c 1; WAIT 1 0").await, "+OK :1");
    group.lag_replica(owner).await;
    assert_eq!(client.ask("MSET a 2 b 2; SET c 2; WAIT 1 200").await, "+OK +OK :0");

    client.send("BLPOP {a}jobs 0; QUIT").await;
    let blocked = async |count| group.nodes[owner].info("blocked_clients").await == count;
    eventually("it blocks", async || blocked("1").await).await;
    drop(client);
    eventually("it has gone", async || blocked("0").await).await;
}

#[tokio::test]
async fn while_a_slot_is_half_moved_no_command_is_overtaken_or_lost() {
    let (group, proxy) = start().await;
    let (from, to) = (&group.nodes[group.owner("a").await], &group.nodes[group.owner("b").await]);
    let mut client = proxy.client().await;
    client.ask("SET {a}2 x").await;
    let slot: u16 = from.run("CLUSTER KEYSLOT a").await;
    for (node, state, other) in [(to, "IMPORTING", from), (from, "MIGRATING", to)] {
        let id: String = other.run("CLUSTER MYID").await;
        node.run::<()>(&format!("CLUSTER SETSLOT {slot} {state} {id}")).await;
    }
    let replies = client.ask("MSET {a}1 old {a}2 old; SET {a}2 new; GET {a}2").await;
    assert!(replies.starts_with("-TRYAGAIN") && replies.ends_with("+OK $3 new"), "{replies}");
    client.send("INCR a; INCR a; INCR a").await;
    client.0.shutdown().await.unwrap();
    assert_eq!(client.rest().await, b":1\r\n:2\r\n:3\r\n");
}

#[tokio::test]
async fn pipelines_keep_their_order_while_a_slot_moves() {
    let (group, proxy) = start().await;
    let (mut client, is_moved) = (proxy.client().await, std::cell::Cell::new(false));
    client.ask(&Vec::from_iter((0..200).map(|key| format!("SET {{a}}{key} x"))).join(";")).await;
    let work = async {
        for round in (0_u64..).take_while(|_| !is_moved.get()) {
            let (first, second) = (2 * round + 1, 2 * round + 2);
            let replies = client.ask("INCR a; GET b; INCR a; GET a; MGET {a}1 {a}2 {a}3").await;
            let length = second.to_string().len();
            assert_eq!(
                replies,
                format!(":{first} $-1 :{second} ${length} {second} *3 $1 x $1 x $1 x")
            );
        }
    };
    tokio::join!(work, async {
        group.move_slot("a").await;
        group.move_slot("a").await;
        is_moved.set(true);
    });
    cached(&group.nodes[group.owner("a").await], &mut client, "GET a").await;
}
