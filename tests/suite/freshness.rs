//! How long a host may show what is no longer so.
//!
//! Nothing here times a host. A bound applies to when a request was sent, and that a change shows at
//! once is tested by its cause: it arrives where only a message could have brought it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::{join, join_all};
use serde_json::{Value, json};
use thumbup_tests::{
    Answer, Host, Kind, MAX_STALENESS, Proxy, RedisGroup, RedisServer, Stack, Topology, Trap,
    eventually, right_by,
};

use crate::starting::assert_refused;

/// No message announces a user's own like, so it is cached only briefly.
const MAX_LIKED_STALENESS: Duration = Duration::from_millis(300);
/// For a reader of the binlog after a break. A text would stay in Redis for minutes.
pub const CATCH_UP: Duration = Duration::from_secs(20);

/// No read that is sent later than `within` from now may show another value.
pub async fn shows(host: &Host, field: &str, value: Value, within: Duration) {
    let ask = async || {
        Answer::of(&host.read_as(1, 1).await, |reply| {
            let shown = &reply.json()[field];
            (*shown != value).then(|| format!("{field} is {shown}, not {value}"))
        })
    };
    right_by(Instant::now() + within, ask).await.unwrap();
}

/// Reads no post, so it loads none. An entry that only grows old stays for minutes.
pub async fn until_dropped_from_l1(host: &Host) {
    eventually("the host drops the post", async || {
        let list = host.call("GET", "/v1/hot?scope=host&limit=100").await.ok();
        let mut keys = list["keys"].as_array().unwrap().iter();
        keys.any(|hot| hot["key"] == "post:1" && hot["cached"] == false)
    })
    .await;
}

async fn edit(writer: &Host) -> Value {
    let title = fastrand::u64(..).to_string();
    writer.put_post(1, json!({"title": title})).await.ok()["title"].take()
}

/// Returns the new count, once the database has it.
async fn like(stack: &Stack, writer: &Host, user: i64, liked: bool) -> Value {
    let count = stack.database.rows().await + if liked { 1 } else { -1 };
    writer.set_like(user, 1, liked).await.ok();
    stack.database.expect_rows(count).await;
    count.into()
}

async fn edits_are_heard(writer: &Host, reader: &Host) {
    for _ in 0..7 {
        reader.heat(1).await;
        let title = edit(writer).await;
        until_dropped_from_l1(reader).await;
        shows(reader, "title", title, MAX_STALENESS).await;
    }
}

async fn changes_show_in_time(stack: &Stack, writer: &Host, reader: &Host) {
    for _ in 0..3 {
        reader.heat(1).await;
        shows(reader, "title", edit(writer).await, MAX_STALENESS).await;

        reader.heat(1).await;
        let count = like(stack, writer, fastrand::i64(2..), true).await;
        shows(reader, "like_count", count.clone(), MAX_STALENESS).await;

        let liked = reader.read_as(1, 1).await.ok()["liked"] == false;
        writer.set_like(1, 1, liked).await.ok();
        shows(reader, "liked", json!(liked), MAX_LIKED_STALENESS).await;
        let count = count.as_i64().unwrap() + if liked { 1 } else { -1 };
        stack.database.expect_rows(count).await;
        shows(reader, "like_count", json!(count), MAX_STALENESS).await;
    }
}

async fn subscribers(stack: &Stack) -> usize {
    stack.redis().run::<String>("CLIENT LIST TYPE pubsub").await.lines().count()
}

/// The reader can load nothing, from Redis or the database, and its count still follows.
async fn counts_are_heard(stack: &mut Stack, writer: &Host) {
    let database = Proxy::start(stack.database.server().port).await;
    stack.redis().run::<()>("ACL SETUSER reader on >secret ~* &* +@all").await;
    let back_ends = [
        &format!("--database=mysql://root@127.0.0.1:{}/thumbup", database.port)[..],
        &format!("--redis={}", stack.redis().url().replace("//", "//reader:secret@")),
    ];
    let reader = stack.host_with(&back_ends).await;
    eventually("both hosts listen", async || subscribers(stack).await == 2).await;
    reader.heat(1).await;
    database.cut();
    stack.redis().run::<()>("ACL SETUSER reader -@scripting").await;
    for liked in [true, false] {
        let count = like(stack, writer, 2, liked).await;
        let is_heard = async || reader.read(1).await.ok()["like_count"] == count;
        eventually("the count is heard", is_heard).await;
    }
}

async fn changes_reach_the_other_host(kind: Kind) {
    let mut stack = Stack::start(kind).await;
    let writer = stack.host().await;
    stack.database.insert_posts([1]).await;
    counts_are_heard(&mut stack, &writer).await;

    eventually("that reader has left", async || subscribers(&stack).await == 1).await;
    let reader = stack.host().await;
    eventually("both hosts listen", async || subscribers(&stack).await == 2).await;
    edits_are_heard(&writer, &reader).await;
    changes_show_in_time(&stack, &writer, &reader).await;

    // Closes the subscriptions, and refuses new ones.
    stack.redis().run::<()>("ACL SETUSER default resetchannels").await;
    changes_show_in_time(&stack, &writer, &reader).await;
    assert_eq!(subscribers(&stack).await, 0, "the subscriptions were not cut");

    stack.redis().run::<()>("ACL SETUSER default allchannels").await;
    eventually("hosts listen again", async || subscribers(&stack).await == 2).await;
    edits_are_heard(&writer, &reader).await;
}

#[tokio::test]
async fn changes_reach_the_other_host_with_the_journal() {
    changes_reach_the_other_host(Kind::MysqlJournal).await;
}

#[tokio::test]
async fn changes_reach_the_other_host_with_database_acks() {
    changes_reach_the_other_host(Kind::Mysql).await;
}

#[tokio::test]
async fn hosts_hear_each_other_under_sentinel_and_on_a_cluster() {
    for topology in [Topology::Sentinel, Topology::Cluster] {
        let (stack, group) = (Stack::start(Kind::Sqlite).await, RedisGroup::start(topology).await);
        let redis = format!("--redis={}", group.url());
        let flags = [&redis, "--ack=journal"];
        let (writer, reader) = (stack.host_with(&flags).await, stack.host_with(&flags).await);
        writer.create_posts([1]).await;
        let hosts = async || reader.call("GET", "/v1/hot").await.ok()["hosts"] == 2;
        eventually("the hosts see each other", hosts).await;
        edits_are_heard(&writer, &reader).await;
    }
}

#[tokio::test]
async fn a_host_subscribes_elsewhere_when_the_node_in_its_url_has_died() {
    let (stack, mut group) =
        (Stack::start(Kind::Sqlite).await, RedisGroup::start(Topology::Cluster).await);
    // A replica, so that no failover is needed.
    let _host = stack.host_with(&[&format!("--redis={}", group.nodes[5].url())]).await;
    let is_heard = async |nodes: &[RedisServer]| {
        let channels = join_all(nodes.iter().map(|it| it.info("pubsub_channels"))).await;
        channels.iter().any(|count| count != "0")
    };
    eventually("it subscribes", async || is_heard(&group.nodes).await).await;
    group.nodes[5].process.kill();
    for node in &group.nodes[..5] {
        node.run::<()>("CLIENT KILL TYPE pubsub").await;
    }
    eventually("it subscribes again", async || is_heard(&group.nodes[..5]).await).await;
}

/// The reader's load has the old row, and is paused on its way to Redis.
async fn a_paused_load_does_not_bring_back_the_old_text(kill_the_editor: bool) {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let quiet = ["--warm-posts=0", "--hot-min-count=100"];
    let third = stack.host_with(&quiet).await;
    let (reader, _readers_database, readers_redis) = stack.proxied_host(&quiet).await;
    let (mut editor, _editors_database, editors_redis) = stack.proxied_host(&quiet).await;
    third.put_post(1, json!({"title": "Old"})).await.ok();

    readers_redis.set_trap("$4\r\nfill", Trap::Hold);
    let (paused, ()) = join(reader.read(1), async {
        readers_redis.sprung().await;
        let client = editor.clone();
        if kill_the_editor {
            // After its commit, and before it drops the post.
            editors_redis.set_trap("$4\r\ndrop", Trap::Hold);
            join(client.put_post(1, json!({"title": "New"})), async {
                editors_redis.sprung().await;
                editor.process.kill();
                editors_redis.cut();
            })
            .await;
        } else {
            client.put_post(1, json!({"title": "New"})).await.ok();
        }
        readers_redis.heal();
    })
    .await;
    assert_eq!(paused.ok()["title"], "Old");
    for host in [&third, &reader, &third] {
        assert_eq!(host.read(1).await.ok()["title"], "New");
    }
    eventually("it is cached again", async || third.read(1).await.tier() == "l2").await;
    assert_eq!(third.read(1).await.ok()["title"], "New");
}

#[tokio::test]
async fn a_paused_load_does_not_undo_an_edit() {
    a_paused_load_does_not_bring_back_the_old_text(false).await;
}

#[tokio::test]
async fn a_paused_load_does_not_undo_the_edit_of_a_killed_host() {
    a_paused_load_does_not_bring_back_the_old_text(true).await;
}

async fn set_title(stack: &Stack, title: &str) {
    stack.database.query(&format!("UPDATE blog SET title = '{title}' WHERE id = 1")).await;
}

/// A host drops each changed post twice, the second time a moment later. This waits until two hosts
/// have done so for every change so far, by making one more and listening for its drops.
async fn until_both_have_followed(stack: &Stack) {
    let redis = redis::Client::open(stack.redis().url()).unwrap();
    let mut events = redis.get_async_pubsub().await.unwrap();
    events.psubscribe("thumb:events:*").await.unwrap();
    let marker = fastrand::i64(1 << 40..1 << 41);
    stack.database.insert_posts([marker]).await;
    let marker = Value::from(marker.to_string());
    let (mut messages, mut drops) = (events.on_message(), HashMap::<u32, usize>::new());
    while drops.values().filter(|&&drops| drops >= 2).count() < 2 {
        let message = tokio::time::timeout(Duration::from_secs(60), messages.next()).await;
        let message = message.expect("a host has not followed the binlog").unwrap();
        let (host, event): (u32, Value) =
            serde_json::from_slice(message.get_payload_bytes()).unwrap();
        // A host that is behind drops several posts at once.
        let is_dropped = event["edited"].as_array().is_some_and(|all| all.contains(&marker));
        *drops.entry(host).or_default() += usize::from(is_dropped);
    }
}

async fn plain_sql_shows_through_the_binlog(row_image: &str) {
    let image = format!("--binlog-row-image={row_image}");
    let mut stack = Stack::with_binlog(Kind::MysqlJournal, &[&image]).await;
    let hosts = [stack.host_with(&["--binlog"]).await, stack.host_with(&["--binlog"]).await];
    hosts[0].create_posts([1, 2]).await;
    until_both_have_followed(&stack).await;
    let is_followed = async |stack: &Stack, title: &str| {
        join(hosts[0].heat(1), hosts[1].heat(1)).await;
        set_title(stack, title).await;
        join_all(hosts.iter().map(until_dropped_from_l1)).await;
        until_both_have_followed(stack).await;
        join_all(hosts.iter().map(|host| shows(host, "title", json!(title), Duration::ZERO))).await;
    };
    is_followed(&stack, "By SQL").await;
    stack.database.query("FLUSH BINARY LOGS").await;
    stack.database.query("ALTER TABLE blog ADD COLUMN tags TEXT FIRST").await;
    is_followed(&stack, "In the next file, with another column").await;

    // The second edit marks the point up to which the log has been read.
    let counting = async {
        hosts[0].like(5, 2).await;
        stack.database.expect_rows(1).await;
        stack.database.query("UPDATE blog SET thumbCount = 9 WHERE id = 2").await;
        is_followed(&stack, "After counts").await;
    };
    let scripts = stack.redis().scripts_during(counting).await;
    let drops: Vec<_> = scripts.iter().filter(|call| call.contains(" drop ")).collect();
    assert!(!drops.is_empty() && drops.iter().all(|call| !call.contains(":post:2 ")), "{drops:?}");

    hosts[0].heat(2).await;
    stack.database.query("DELETE FROM blog WHERE id = 2").await;
    eventually("the post is gone", async || hosts[0].read(2).await.status == 404).await;

    // An edit while the readers are cut off, and one while no host runs.
    until_both_have_followed(&stack).await;
    join(hosts[0].heat(1), hosts[1].heat(1)).await;
    let mut hosts = hosts;
    hosts.iter_mut().for_each(|host| host.process.freeze());
    stack.database.server().process.restart();
    set_title(&stack, "During a break").await;
    hosts.iter_mut().for_each(|host| host.process.thaw());
    shows(&hosts[1], "title", json!("During a break"), CATCH_UP).await;
    until_both_have_followed(&stack).await;
    hosts[0].heat(1).await;
    drop(hosts);
    set_title(&stack, "With no host").await;
    let host = stack.host_with(&["--binlog"]).await;
    shows(&host, "title", json!("With no host"), CATCH_UP).await;
    assert!(!host.process.log().contains("WARN"), "{}", host.process.log());
}

#[tokio::test]
async fn plain_sql_shows_with_full_row_images() {
    plain_sql_shows_through_the_binlog("FULL").await;
}

#[tokio::test]
async fn plain_sql_shows_with_minimal_row_images() {
    plain_sql_shows_through_the_binlog("MINIMAL").await;
}

#[tokio::test]
async fn a_binlog_that_cannot_be_followed_stops_the_start_and_a_purged_one_does_not() {
    let serve = ["--listen=127.0.0.1:0", "--binlog"];
    assert_refused(&Stack::start(Kind::Sqlite).await.run("serve", &serve).await, "only MySQL");
    let stack = Stack::with_binlog(Kind::Mysql, &["--binlog-format=MIXED"]).await;
    assert_refused(&stack.run("serve", &serve).await, "binlog_format = ROW");

    stack.database.query("SET GLOBAL binlog_format = ROW").await;
    let host = stack.host_with(&["--binlog"]).await;
    host.create_posts([1]).await;
    drop(host);
    stack.database.query("FLUSH BINARY LOGS").await;
    eventually("the first file is purged", async || {
        let files = stack.database.query("SHOW BINARY LOGS").await;
        let last = &files.last().unwrap()[0];
        stack.database.query(&format!("PURGE BINARY LOGS TO '{last}'")).await;
        files.len() == 1
    })
    .await;
    let host = stack.host_with(&["--binlog"]).await;
    eventually("the gap is reported", async || host.process.log().contains("has a gap")).await;
    host.heat(1).await;
    set_title(&stack, "After the gap").await;
    shows(&host, "title", json!("After the gap"), CATCH_UP).await;
}
