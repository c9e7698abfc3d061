//! How long a host may show what is no longer so.

use std::time::{Duration, Instant};

use futures_util::future::join;
use serde_json::{Value, json};
use thumbup_tests::{Host, Kind, RedisGroup, Stack, Topology, Trap, eventually, sleep_ms};

use crate::starting::assert_refused;

const USUALLY: Duration = Duration::from_millis(300);
const AT_WORST: Duration = Duration::from_secs(3);

async fn time_until_shown(host: &Host, field: &str, value: Value) -> Duration {
    let start = Instant::now();
    while host.read_as(1, 1).await.json()[field] != value {
        assert!(start.elapsed() < Duration::from_secs(20), "{field} never became {value}");
        sleep_ms(10).await;
    }
    start.elapsed()
}

/// How long an edit, a count and a user's own like take to reach the reader's L1: the median and the
/// longest of each.
async fn delays(writer: &Host, reader: &Host, rounds: usize) -> [(Duration, Duration); 3] {
    let mut delays = [Vec::new(), Vec::new(), Vec::new()];
    let count = async || reader.read(1).await.ok()["like_count"].as_i64().unwrap();
    for _ in 0..rounds {
        reader.heat(1).await;
        let title = fastrand::u64(..).to_string();
        writer.put_post(1, json!({"title": title})).await.ok();
        delays[0].push(time_until_shown(reader, "title", json!(title)).await);

        reader.heat(1).await;
        let before = count().await;
        writer.like(fastrand::i64(2..), 1).await;
        delays[1].push(time_until_shown(reader, "like_count", json!(before + 1)).await);

        let liked = reader.read_as(1, 1).await.ok()["liked"] == false;
        writer.set_like(1, 1, liked).await.ok();
        delays[2].push(time_until_shown(reader, "liked", json!(liked)).await);
        time_until_shown(reader, "like_count", json!(before + if liked { 2 } else { 0 })).await;
    }
    delays.map(|mut delays| {
        delays.sort();
        (delays[rounds / 2], delays[rounds - 1])
    })
}

async fn changes_reach_the_other_host(kind: Kind) {
    let stack = Stack::start(kind).await;
    let (writer, reader) = (stack.host().await, stack.host().await);
    writer.create_posts([1]).await;
    let heard = delays(&writer, &reader, 9).await;
    assert!(heard.iter().all(|&(usual, worst)| usual < USUALLY && worst < AT_WORST), "{heard:?}");

    // Closes the subscriptions, and refuses new ones.
    stack.redis().run::<()>("ACL SETUSER default resetchannels").await;
    let unheard = delays(&writer, &reader, 3).await;
    assert!(unheard.iter().all(|&(_, worst)| worst < AT_WORST), "{unheard:?}");
    assert!(unheard[0].0 > USUALLY, "the subscription was not cut: {unheard:?}");

    stack.redis().run::<()>("ACL SETUSER default allchannels").await;
    eventually("hosts listen again", async || delays(&writer, &reader, 3).await[0].0 < USUALLY)
        .await;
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
        let (writer, reader) = (stack.host_with(&[&redis]).await, stack.host_with(&[&redis]).await);
        writer.create_posts([1]).await;
        let heard = delays(&writer, &reader, 7).await;
        assert!(heard[0].0 < USUALLY, "{topology:?}: {heard:?}");
        assert_eq!(reader.call("GET", "/v1/hot").await.ok()["hosts"], 2);
    }
}

/// The reader's load has the old row, and is paused on its way back.
async fn a_paused_load_does_not_bring_back_the_old_text(kill_the_editor: bool) {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let quiet = ["--warm-posts=0", "--hot-min-count=100"];
    let third = stack.host_with(&quiet).await;
    let (reader, readers_database, _readers_redis) = stack.proxied_host(&quiet).await;
    let (mut editor, _editors_database, editors_redis) = stack.proxied_host(&quiet).await;
    third.put_post(1, json!({"title": "Old"})).await.ok();

    readers_database.set_trap("SELECT title", Trap::HoldReply);
    let (paused, ()) = join(reader.read(1), async {
        readers_database.sprung().await;
        sleep_ms(50).await;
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
        readers_database.heal();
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

async fn plain_sql_shows_through_the_binlog(row_image: &str) {
    let image = format!("--binlog-row-image={row_image}");
    let mut stack = Stack::with_binlog(Kind::MysqlJournal, &[&image]).await;
    let hosts = [stack.host_with(&["--binlog"]).await, stack.host_with(&["--binlog"]).await];
    hosts[0].create_posts([1, 2]).await;
    let shows_soon = async |stack: &Stack, title: &str| {
        join(hosts[0].heat(1), hosts[1].heat(1)).await;
        set_title(stack, title).await;
        let [a, b] = hosts.each_ref().map(|host| time_until_shown(host, "title", json!(title)));
        let (a, b) = join(a, b).await;
        assert!(a.max(b) < Duration::from_secs(1), "{title}: {a:?} and {b:?}");
    };
    shows_soon(&stack, "By SQL").await;
    stack.database.query("FLUSH BINARY LOGS").await;
    stack.database.query("ALTER TABLE blog ADD COLUMN tags TEXT FIRST").await;
    shows_soon(&stack, "In the next file, with another column").await;

    // The second edit marks the point up to which the log has been read.
    sleep_ms(600).await;
    let counting = async {
        hosts[0].like(5, 2).await;
        stack.database.expect_rows(1).await;
        stack.database.query("UPDATE blog SET thumbCount = 9 WHERE id = 2").await;
        shows_soon(&stack, "After counts").await;
    };
    let scripts = stack.redis().scripts_during(counting).await;
    let drops: Vec<_> = scripts.iter().filter(|call| call.contains(" drop ")).collect();
    assert!(!drops.is_empty() && drops.iter().all(|call| !call.contains(":post:2")), "{drops:?}");

    hosts[0].heat(2).await;
    stack.database.query("DELETE FROM blog WHERE id = 2").await;
    eventually("the post is gone", async || hosts[0].read(2).await.status == 404).await;

    // An edit while the readers are cut off, and one while no host runs.
    sleep_ms(600).await;
    join(hosts[0].heat(1), hosts[1].heat(1)).await;
    let mut hosts = hosts;
    hosts.iter_mut().for_each(|host| host.process.freeze());
    stack.database.server().process.restart();
    set_title(&stack, "During a break").await;
    hosts.iter_mut().for_each(|host| host.process.thaw());
    time_until_shown(&hosts[1], "title", json!("During a break")).await;
    sleep_ms(600).await;
    hosts[0].heat(1).await;
    drop(hosts);
    set_title(&stack, "With no host").await;
    let host = stack.host_with(&["--binlog"]).await;
    time_until_shown(&host, "title", json!("With no host")).await;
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
    time_until_shown(&host, "title", json!("After the gap")).await;
}
