//! `--rocketmq`. It is slow to start, so each test goes through several things.

use std::time::Instant;

use futures_util::future::join;
use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_tests::{Answer, Host, Kind, MAX_STALENESS, RocketServer, Stack, eventually, right_by};

use super::caches::{canal, expect_dropped, heat};
use super::{declare, feed_of};

const EVENTS: &str = "thumbup_events";
const EDITS: &str = "thumbup_edits";

async fn expect_log(host: &Host, words: &str) {
    eventually(&format!("the log has {words:?}"), async || host.process.log().contains(words))
        .await;
}

async fn expect_delivered(host: &Host, count: i64) {
    let metric = r#"thumbup_sink_events_total{sink="rocketmq"}"#;
    eventually("they are delivered", async || host.metric(metric).await == count).await;
}

#[tokio::test]
async fn what_is_missing_is_named_and_then_each_targets_events_are_in_order_over_checked_tls() {
    let (stack, broker) = join(Stack::start(Kind::Sqlite), RocketServer::start_strict()).await;
    broker.create_user("ann", "hidden/key").await;
    let url = format!("--rocketmq=rocketmqs://ann:hidden%2Fkey@127.0.0.1:{}", broker.port);
    let ca = format!("--rocketmq-ca={}", broker.certificate().display());
    let host = stack.host_with(&[&url]).await;
    declare(&host).await;
    for (round, id) in (0..3).cartesian_product(0..10) {
        host.react("bo", &format!("vote/{id}/up"), round != 1).await.ok();
        feed_of(&host, 10 * round + id + 1).await;
    }
    let feed = feed_of(&host, 30).await;
    expect_log(&host, "certificate").await;
    drop(host);

    let host = stack.host_with(&[&url, &ca]).await;
    expect_log(&host, "has the topic thumbup_edits").await;
    drop(host);
    for topic in [EVENTS, EDITS, "thumbup_caches"] {
        broker.create_topic(topic, 3).await;
    }
    let host = stack.host_with(&[&url, &ca]).await;
    expect_log(&host, "cannot send to thumbup_events on the broker a: refused").await;
    expect_log(&host, "cannot read thumbup_edits on the broker a: refused").await;
    broker.allow("ann", "Topic:thumbup_*", &["Pub", "Sub", "Get"]).await;
    broker.allow("ann", "Group:thumbup", &["Sub", "Get"]).await;
    expect_delivered(&host, 30).await;
    assert!(!host.process.log().contains("hidden"));

    let mut stored = Vec::new();
    for queue in 0..3 {
        let events = broker.all_in(EVENTS, queue).await.into_iter().map(|message| {
            let event: Value = serde_json::from_slice(&message.body).unwrap();
            let verb = event["type"].as_str().unwrap().rsplit('.').next().unwrap();
            assert_eq!(message.properties["TAGS"], format!("vote.up.{verb}"));
            assert_eq!(message.properties["KEYS"], event["id"]);
            event
        });
        let events = events.collect_vec();
        let is_here = |it: &&Value| events.iter().any(|ours| ours["subject"] == it["subject"]);
        assert!(!events.is_empty() && feed.iter().filter(is_here).eq(&events), "{events:?}");
        stored.extend(events);
    }
    assert_eq!(stored.len(), 30);
    broker.publish(EDITS, 2, r#"{"posts": [1]}"#).await;
    eventually("the offset is stored", async || broker.offset(EDITS, 2).await == Some(1)).await;
}

#[tokio::test]
async fn caches_follow_hosts_and_canal_and_a_broker_that_fails_slows_no_like() {
    let (mut stack, mut broker) = join(Stack::start(Kind::Mysql), RocketServer::start()).await;
    let (redis, flag) = (stack.redis.take(), broker.flag());
    let (writer, reader) = join(stack.host_with(&[&flag]), stack.host_with(&[&flag])).await;
    declare(&writer).await;
    heat(&reader, 1).await;
    let edit = async || drop(writer.put_post(1, json!({"title": "New"})).await.ok());
    expect_dropped(&reader, 1, edit).await;

    broker.process.freeze();
    heat(&reader, 2).await;
    assert!(writer.like(7, 2).await);
    let is_wrong = |post: Value| (post["like_count"] != 1).then(|| post.to_string());
    let answer = async || Answer::of(&reader.read(2).await, |reply| is_wrong(reply.json()));
    right_by(Instant::now() + MAX_STALENESS, answer).await.unwrap();
    broker.restart().await;
    heat(&reader, 1).await;
    expect_dropped(&reader, 1, edit).await;
    drop((writer, reader));

    // With Redis, a post that plain SQL has changed would be served from L2 for minutes.
    stack.redis = redis;
    assert!(stack.run("switch", &[]).await.status.success());
    let mut hosts =
        <[Host; 2]>::from(join(stack.host_with(&[&flag]), stack.host_with(&[&flag])).await);
    let expect_title = async |hosts: &[Host], post, title: Value| {
        for host in hosts {
            let shown = async || {
                Some(host.read(post).await)
                    .filter(|it| it.status != 404)
                    .map(|it| it.ok()["title"].clone())
            };
            eventually(&format!("post {post} has {title}"), async || json!(shown().await) == title)
                .await;
        }
    };
    expect_title(&hosts, 1, json!("New")).await;
    expect_title(&hosts, 9, Value::Null).await;
    let row = |id: &str| json!({"id": id, "title": "By SQL", "thumbCount": "0"});
    stack
        .database
        .query("INSERT INTO blog (id, userId, title, content) VALUES (9, 1, 'By SQL', '')")
        .await;
    broker.publish(EDITS, 0, "nonsense").await;
    broker.publish(EDITS, 0, &canal("blog", "INSERT", row("9"), None)).await;
    expect_title(&hosts, 9, json!("By SQL")).await;
    expect_log(&hosts[0], "refused a message").await;
    stack.database.query("DELETE FROM blog WHERE id = 9").await;
    broker.publish(EDITS, 0, &canal("blog", "DELETE", row("9"), None)).await;
    expect_title(&hosts, 9, Value::Null).await;

    // A message waits while no host runs.
    hosts.iter_mut().for_each(|host| host.process.kill());
    stack.database.query("UPDATE blog SET title = 'By SQL' WHERE id = 1").await;
    broker
        .publish(EDITS, 0, &canal("blog", "UPDATE", row("1"), Some(json!({"title": "New"}))))
        .await;
    hosts[0].restart().await;
    expect_title(&hosts[..1], 1, json!("By SQL")).await;

    // It then refuses what is sent, as it does when its disk is full.
    broker.configure("brokerPermission=4").await;
    assert!(hosts[0].like(8, 2).await);
    expect_log(&hosts[0], "cannot deliver events").await;
    broker.configure("brokerPermission=6").await;
    let last = feed_of(&hosts[0], 2).await.pop().unwrap();
    let is_last = |body: &[u8]| serde_json::from_slice::<Value>(body).unwrap() == last;
    eventually("it is delivered", async || {
        broker.all_in(EVENTS, 0).await.iter().any(|it| is_last(&it.body))
    })
    .await;
}
