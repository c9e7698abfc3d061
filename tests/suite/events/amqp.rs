//! `--amqp`. RabbitMQ is slow to start, so each test goes through several things.

use std::time::{Duration, Instant};

use futures_util::future::join;
use itertools::Itertools;
use lapin::types::{AMQPValue, FieldTable};
use serde_json::{Value, json};
use thumbup_tests::{Answer, Kind, MAX_STALENESS, RabbitServer, Stack, eventually, right_by};

use super::caches::{canal, expect_dropped, heat};
use super::{declare, feed_of};

#[tokio::test]
async fn events_reach_the_exchange_over_checked_tls_under_their_routing_keys() {
    let (stack, broker) = join(Stack::start(Kind::SqliteJournal), RabbitServer::start()).await;
    broker.bind("all", "#").await;
    broker.bind("additions", "vote.*.added").await;
    let url = format!("--amqp=amqps://guest:guest@127.0.0.1:{}/", broker.tls_port);
    let distrustful = stack.host_with(&[&url]).await;
    declare(&distrustful).await;
    distrustful.react("ann", "vote/a/👍.*", true).await.ok();
    eventually("the certificate is refused", async || {
        distrustful.process.log().contains("certificate")
    })
    .await;
    assert_eq!(distrustful.metric(r#"thumbup_sink_events_total{sink="amqp"}"#).await, 0);
    assert!(!distrustful.process.log().contains("guest"));
    feed_of(&distrustful, 1).await;
    drop(distrustful);

    let host =
        stack.host_with(&[&url, &format!("--amqp-ca={}", broker.certificate().display())]).await;
    host.react("ann", "vote/a/up", true).await.ok();
    feed_of(&host, 3).await;
    assert_eq!(host.call("DELETE", "/v1/reactions/vote/a").await.status, 204);
    assert_eq!(host.call("DELETE", "/v1/users/bo").await.status, 202);
    let keys = [
        "vote.%F0%9F%91%8D%2E%2A.added",
        "vote.%F0%9F%91%8D%2E%2A.removed",
        "vote.up.added",
        "vote.deleted",
        "user.erased",
    ];
    let (mut all, mut additions) =
        join(broker.subscribe("all"), broker.subscribe("additions")).await;
    for (event, key) in feed_of(&host, 5).await.into_iter().zip(keys) {
        let message = all.next().await;
        assert_eq!(
            (message.routing_key.as_str(), serde_json::from_slice::<Value>(&message.data).unwrap()),
            (key, event.clone())
        );
        assert_eq!(message.properties.message_id().as_ref().unwrap().as_str(), event["id"]);
        assert_eq!(*message.properties.delivery_mode(), Some(2));
    }
    assert_eq!(
        [additions.next().await, additions.next().await].map(|it| it.routing_key.to_string()),
        [keys[0], keys[2]]
    );
}

#[tokio::test]
async fn an_alarm_is_waited_out_on_the_same_connections_and_an_event_is_sent_once() {
    let (stack, broker) = join(Stack::start(Kind::Sqlite), RabbitServer::start()).await;
    broker.bind("all", "#").await;
    let host = stack.host_with(&[&format!("--amqp={}", RabbitServer::url_at(broker.port))]).await;
    declare(&host).await;
    let mut all = broker.subscribe("all").await;
    host.like(6, 1).await;
    all.next().await;

    let count_connections = || broker.process.log().matches("accepting AMQP connection").count();
    broker.set_alarm(true).await;
    let before = count_connections();
    // The first may slip through, since the broker blocks a connection only once it has published.
    host.like(7, 1).await;
    feed_of(&host, 2).await;
    host.like(8, 1).await;
    eventually("the host reports it", async || {
        // Each edit is an announcement to publish.
        host.put_post(2, json!({})).await.ok();
        host.process.log().contains("RabbitMQ blocks publishers")
    })
    .await;
    // Time for the host to connect again, were it to.
    thumbup_tests::sleep_ms(2_000).await;
    broker.set_alarm(false).await;
    host.like(9, 1).await;
    for event in &feed_of(&host, 4).await[1..] {
        assert_eq!(serde_json::from_slice::<Value>(&all.next().await.data).unwrap(), *event);
    }
    assert!(all.next_within(Duration::from_millis(300)).await.is_none());
    assert_eq!(count_connections(), before);
}

#[tokio::test]
async fn a_queue_that_refuses_events_gets_those_of_a_user_and_target_in_order() {
    let (stack, broker) = join(Stack::start(Kind::Sqlite), RabbitServer::start()).await;
    let mut limits = FieldTable::default();
    limits.insert("x-max-length".into(), AMQPValue::LongInt(5));
    limits.insert("x-overflow".into(), AMQPValue::LongString("reject-publish".into()));
    broker.bind_with("short", "#", limits).await;
    // It gets every copy of every event, and so shows what was sent when.
    broker.bind("all", "#").await;
    let host = stack.host().await;
    declare(&host).await;
    for _ in 0..6 {
        assert!(host.like(7, 1).await && host.unlike(7, 1).await);
    }
    super::like_post(&host, 11..=18).await;
    let ids = feed_of(&host, 20).await.iter().map(|it| it["id"].clone()).collect_vec();
    drop(host);

    let host = stack.host_with(&[&format!("--amqp={}", RabbitServer::url_at(broker.port))]).await;
    eventually("an event is refused", async || host.process.log().contains("is a queue full"))
        .await;
    let id_of = |data: &[u8]| serde_json::from_slice::<Value>(data).unwrap()["id"].clone();
    let mut short = broker.subscribe("short").await;
    for id in &ids {
        assert_eq!(id_of(&short.next().await.data), *id);
    }
    let (mut all, mut sent) = (broker.subscribe("all").await, Vec::new());
    while let Some(message) = all.next_within(Duration::from_millis(300)).await {
        sent.push(id_of(&message.data));
    }
    sent.dedup();
    assert_eq!(sent, ids, "an event was sent while an earlier one was refused");
}

async fn publish_edit(broker: &RabbitServer, message: &str) {
    let channel = broker.channel().await;
    channel.confirm_select(<_>::default()).await.unwrap();
    let sent = channel.basic_publish(
        "".into(),
        "thumbup.edits".into(),
        <_>::default(),
        message.as_bytes(),
        <_>::default(),
    );
    assert!(sent.await.unwrap().await.unwrap().is_ack());
}

#[tokio::test]
async fn caches_follow_through_the_broker_and_stay_within_their_promise_without_it() {
    let (mut stack, mut broker) =
        join(Stack::with_binlog(Kind::Mysql, &[]), RabbitServer::start()).await;
    let (redis, amqp) =
        (stack.redis.take(), format!("--amqp={}", RabbitServer::url_at(broker.port)));
    let (writer, reader) = join(stack.host_with(&[&amqp]), stack.host_with(&[&amqp])).await;
    writer.create_posts(1..=4).await;
    heat(&reader, 1).await;
    expect_dropped(&reader, 1, async || {
        drop(writer.put_post(1, json!({"title": "New"})).await.ok())
    })
    .await;

    // With the posts' table gone, a count can have come only by an announcement.
    heat(&reader, 2).await;
    let user = std::cell::Cell::new(0);
    eventually("a count is announced", async || {
        assert!(writer.like(user.replace(user.get() + 1) + 1, 2).await);
        stack.database.query("RENAME TABLE blog TO away").await;
        // For the announcement to arrive. If that takes longer, the next round will do.
        thumbup_tests::sleep_ms(100).await;
        let count = reader.read(2).await.ok()["like_count"].clone();
        stack.database.query("RENAME TABLE away TO blog").await;
        count == user.get()
    })
    .await;

    let follower = stack.host_with(&[&amqp, "--binlog"]).await;
    heat(&reader, 3).await;
    expect_dropped(&reader, 3, async || {
        drop(stack.database.query("UPDATE blog SET title = UUID() WHERE id = 3").await)
    })
    .await;
    drop(follower);

    broker.process.freeze();
    heat(&reader, 4).await;
    writer.put_post(4, json!({"title": "Frozen"})).await.ok();
    assert!(writer.like(7, 4).await);
    let is_wrong = |post: Value| {
        (post["title"] != "Frozen" || post["like_count"] != 1).then(|| post.to_string())
    };
    let answer = async || Answer::of(&reader.read(4).await, |reply| is_wrong(reply.json()));
    right_by(Instant::now() + MAX_STALENESS, answer).await.unwrap();
    broker.process.thaw();
    drop((writer, reader));

    // With Redis, a post that plain SQL has changed would be served from L2 for minutes.
    stack.redis = redis;
    assert!(stack.run("switch", &[]).await.status.success());
    let mut host = stack.host_with(&[&amqp]).await;
    eventually("the post is in Redis", async || {
        host.read(1).await.tier() == "l2" || host.read(1).await.tier() == "l1"
    })
    .await;
    host.process.kill();
    stack.database.query("UPDATE blog SET title = 'By SQL' WHERE id = 1").await;
    publish_edit(&broker, "nonsense").await;
    publish_edit(&broker, r#"{"posts": [1, "2"]}"#).await;
    host.restart().await;
    eventually("every tier has dropped it", async || host.read(1).await.ok()["title"] == "By SQL")
        .await;
    eventually("the bad message is logged", async || {
        host.process.log().contains("refused a message")
    })
    .await;

    stack.database.query("UPDATE blog SET title = 'By Canal' WHERE id = 1").await;
    let (row, old) = (json!({"id": "1", "title": "By Canal"}), json!({"title": "By SQL"}));
    publish_edit(&broker, &canal("blog", "UPDATE", row, Some(old))).await;
    eventually("Canal is heard", async || host.read(1).await.ok()["title"] == "By Canal").await;
}
