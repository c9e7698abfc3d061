//! Commands that need every node of a cluster, and nodes that are lost.

use redis::{FromRedisValue, Value};
use thumbup_tests::{RedisGroup, RedisProxy, RedisServer, Resp, Topology, eventually};

use super::fixture::{CONFIRMED, cached};

/// The keys `b`, `c` and `a` are on the first three nodes, and the URL has the first.
async fn start() -> (RedisGroup, RedisProxy) {
    let group = RedisGroup::start(Topology::Cluster).await;
    let proxy = RedisProxy::start(&group.nodes[0].url(), &CONFIRMED).await;
    (group, proxy)
}

#[tokio::test]
async fn a_lost_shard_fails_only_its_own_commands_though_it_is_the_urls_or_the_clients_home() {
    let (mut group, proxy) = start().await;
    let mut client = proxy.client().await;
    client.ask("MSET a 0 b 0 c 0; WAIT 1 0").await;
    for (round, key) in [(1, "b"), (2, "c"), (3, "a")] {
        let master = group.owner(key).await;
        let replica = group.lag_replica(master).await;
        if round == 2 {
            group.nodes[master].process.kill();
        } else {
            group.nodes[master].process.freeze();
        }
        client
            .send(&format!("INCR {key}; INCR {{a}}{round}; INCR {{b}}{round}; INCR {{c}}{round}"))
            .await;
        for of in [key, "a", "b", "c"] {
            let reply = client.hear(1).await;
            assert!(
                if of == key { reply.starts_with("-ERR the proxy") } else { reply == ":1" },
                "{reply}"
            );
        }
        let is_back = async || client.ask(&format!("GET {key}; PING")).await == "$1 0 +PONG";
        eventually("the same connection reaches the new primary", is_back).await;
        cached(&group.nodes[replica], &mut client, &format!("GET {key}")).await;
        group.finish_failover(master, replica).await;
    }
    assert_eq!(client.ask("QUIT").await, "+OK");
    assert_eq!(client.rest().await, b"");
}

#[tokio::test]
async fn a_transaction_on_a_dead_shard_loses_no_other_reply_and_wait_tells_of_lost_writes() {
    let (mut group, proxy) = start().await;
    let [mut transacting, mut watching, mut waiting] =
        [proxy.client().await, proxy.client().await, proxy.client().await];
    transacting.ask("MULTI; GET b; EXEC").await;
    waiting.ask("SET a precious").await;
    // For long enough that the cluster does not go down meanwhile.
    for node in &group.nodes {
        node.run::<()>("CONFIG SET cluster-node-timeout 60000").await;
    }
    group.nodes[2].process.kill();
    let replies = transacting.ask("MULTI; INCR a; EXEC; INCR b; INCR b").await;
    assert!(
        replies.matches("-ERR the proxy").count() == 2 && replies.ends_with(":1 :2"),
        "{replies}"
    );
    assert!(watching.ask("INCR b; WATCH a").await.starts_with(":3 -ERR the proxy cannot reach"));
    assert_eq!(watching.rest().await, b"");
    assert!(waiting.ask("WAIT 1 100").await.starts_with("-ERR the proxy has lost"));
}

#[tokio::test]
async fn a_key_that_appears_where_its_slot_is_moving_to_is_read() {
    let (group, proxy) = start().await;
    let (from, to) = (&group.nodes[group.owner("a").await], &group.nodes[group.owner("b").await]);
    let mut client = proxy.client().await;
    assert_eq!(cached(from, &mut client, "GET a").await, "$-1");
    let slot: u16 = from.run("CLUSTER KEYSLOT a").await;
    for (node, state, other) in [(to, "IMPORTING", from), (from, "MIGRATING", to)] {
        let id: String = other.run("CLUSTER MYID").await;
        node.run::<()>(&format!("CLUSTER SETSLOT {slot} {state} {id}")).await;
    }
    Resp::connect(to.port).await.ask("ASKING; SET a 1").await;
    assert_eq!(client.ask("GET a").await, "$1 1");
}

#[tokio::test]
async fn commands_without_keys_give_the_whole_clusters_answer() {
    let (group, proxy) = start().await;
    let (mut client, mut subscriber) = (proxy.client().await, proxy.client().await);
    subscriber.send("SUBSCRIBE news; SSUBSCRIBE a").await;
    subscriber.hear(2).await;
    let mut direct = Resp::connect(group.nodes[1].port).await;
    direct.ask("SUBSCRIBE news").await;
    let sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
    for (commands, replies) in [
        ("SET a 1; RANDOMKEY; KEYS *", "+OK $1 a *1 $1 a"),
        ("CLUSTER COUNTKEYSINSLOT 15495; CLUSTER GETKEYSINSLOT 15495 9", ":1 *1 $1 a"),
        ("PUBSUB NUMSUB news x; PUBSUB CHANNELS", "*4 $4 news :2 $1 x :0 *1 $4 news"),
        ("PUBSUB SHARDNUMSUB a; PUBSUB SHARDCHANNELS", "*2 $1 a :1 *1 $1 a"),
        ("EVAL return~~1 1 a; EVAL return~~1 1 b; SCRIPT EXISTS #", ":1 :1 *1 :0"),
        ("EVAL return~~1 1 c; SCRIPT EXISTS # x", ":1 *2 :1 :0"),
        ("SCRIPT KILL", "-NOTBUSY No scripts in execution right now."),
        ("CONFIG SET busy-reply-threshold 1", "+OK"),
    ] {
        assert_eq!(client.ask(&commands.replace('#', sha)).await, replies);
    }
    for (key, node) in ["b", "c", "a"].into_iter().zip(&group.nodes) {
        let mut spinner = Resp::connect(node.port).await;
        spinner.send(&format!("EVAL while~~true~~do~~end 1 {key}")).await;
        eventually("it is killed", async || client.ask("SCRIPT KILL").await == "+OK").await;
        assert!(spinner.hear(1).await.contains("killed"));
    }
}

/// A command, and its subcommands, with the policies that it has.
fn policies(command: &Value) -> Vec<(String, String)> {
    let fields = command.as_sequence().unwrap();
    let name = String::from_redis_value_ref(&fields[0]).unwrap();
    let tips = Vec::<String>::from_redis_value_ref(&fields[7]).unwrap().join(" ");
    let nested = fields[9].as_sequence().unwrap().iter().flat_map(policies);
    nested.chain([(name, tips)]).collect()
}

#[tokio::test]
async fn a_command_goes_to_the_nodes_that_its_policy_names() {
    let (group, proxy) = start().await;
    let mut client = proxy.client().await;
    // A replica is listed once it has had a write.
    client.ask("MSET a 1 b 1 c 1; WAIT 1 0").await;
    eventually("the replicas are known", async || {
        client.ask("SLOWLOG LEN").await;
        let calls =
            futures_util::future::join_all(group.nodes.iter().map(|it| it.calls("slowlog|len")));
        calls.await.iter().all(|&calls| calls > 0)
    })
    .await;
    let commands: Vec<Value> = RedisServer::start_new("").await.run("COMMAND").await;
    let mut checked = 0;
    for (name, tips) in commands.iter().flat_map(policies) {
        let is_exempt = tips.contains("special")
            || ["ping", "wait", "waitaof", "script|load"].contains(&&*name)
            || name.starts_with("client|");
        let is_known = group.nodes[0].run::<Vec<Value>>(&format!("COMMAND INFO {name}")).await[0]
            != Value::Nil;
        if is_exempt || !is_known || !tips.contains("request_policy:all_") {
            continue;
        }
        let times_asked = async || {
            let mut all = Vec::new();
            for node in &group.nodes {
                let stats = node.info(&format!("cmdstat_{name}")).await;
                all.push(stats.split(',').filter(|it| it.contains("calls=")).collect::<String>());
            }
            all
        };
        let before = times_asked().await;
        // Most refuse these arguments, which they count too. None changes anything.
        client.ask(&format!("{} ? ? ? ?", name.replace('|', " "))).await;
        let asked = before.iter().zip(times_asked().await).filter(|(a, b)| *a != b).count();
        assert_eq!(asked, if tips.contains("all_nodes") { 6 } else { 3 }, "{name}");
        checked += 1;
    }
    assert!(checked > 20);
}
