//! `--webhook`, and `thumbup sinks`.

use std::process::{Command, Output};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde_json::{Map, Value, json};
use thumbup_tests::{Conduct, Host, Kind, Stack, WEBHOOK_SECRET, Webhook, eventually};

use super::{declare, feed_of, like_post};

const NEW_SECRET: &str = "whsec_YS1zZWNyZXQtb2YtMzItYnl0ZXMtZm9yLXRlc3RzLTI=";
const LAG: &str = r#"thumbup_sink_lag_seconds{sink="webhook"}"#;

async fn start(more: &[&str]) -> (Stack, Host, Webhook) {
    let (stack, webhook) = (Stack::start(Kind::Sqlite).await, Webhook::start().await);
    let flags = webhook.flags();
    let host = stack.host_with(&[&[&*flags[0], &flags[1]], more].concat()).await;
    declare(&host).await;
    eventually("the sink has a lag", async || {
        host.call("GET", "/metrics").await.text().contains(LAG)
    })
    .await;
    (stack, host, webhook)
}

async fn expect_events(webhook: &Webhook, events: &[Value]) {
    eventually("the webhook has the events", async || webhook.events().len() >= events.len()).await;
    assert_eq!(webhook.events(), events);
}

async fn sinks(stack: &Stack, args: &[&str]) -> (bool, String) {
    let Output { status, stdout, stderr } = stack.run("sinks", args).await;
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[tokio::test]
async fn the_reference_libraries_verify_and_parse_each_batch_with_either_secret() {
    let secrets = format!("--webhook-secret={WEBHOOK_SECRET},{NEW_SECRET}");
    let (_stack, host, webhook) = start(&[&secrets, "--webhook-batch=4"]).await;
    like_post(&host, 1..=10).await;
    host.react("Zoë", "vote/é/👍.*", true).await.ok();
    let events = feed_of(&host, 11).await;
    expect_events(&webhook, &events).await;
    assert!(webhook.count_calls() >= 3);

    let calls = webhook.calls().into_iter().map(|call| {
        let headers = call
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
        json!({"headers": Map::from_iter(headers), "body": String::from_utf8(call.body).unwrap()})
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, Value::from_iter(calls).to_string()).unwrap();
    let verify = |secrets: &[&str]| {
        let mut node = Command::new("node");
        node.arg("suite/events/verify.js")
            .args(secrets)
            .stdin(file.reopen().unwrap())
            .output()
            .unwrap()
    };
    let verified = verify(&[WEBHOOK_SECRET, NEW_SECRET]);
    let line = |it: &Value| {
        [&it["id"], &it["type"], &it["data"]["user_id"]].map(|it| it.as_str().unwrap()).join(" ")
            + "\n"
    };
    assert_eq!(
        String::from_utf8_lossy(&verified.stdout),
        events.iter().map(line).join(""),
        "{verified:?}"
    );
    let forged = verify(&[&NEW_SECRET.replace("YS1", "YS2")]);
    assert!(
        String::from_utf8_lossy(&forged.stderr).contains("No matching signature"),
        "{forged:?}"
    );
}

#[tokio::test]
async fn retry_after_may_be_a_date() {
    let (_stack, host, webhook) = start(&[]).await;
    let until = SystemTime::now() + Duration::from_secs(4);
    webhook.behave(Conduct::Refuse(503, ("retry-after", httpdate::fmt_http_date(until).leak())));
    host.like(7, 1).await;
    eventually("it is tried twice", async || webhook.count_calls() >= 2).await;
    // A date has no fractions of a second.
    assert!(SystemTime::now() + Duration::from_secs(1) >= until);
}

#[tokio::test]
async fn a_refused_batch_is_sent_again_later_under_its_id_and_no_redirect_is_followed() {
    let (_stack, host, webhook) = start(&[]).await;
    webhook.behave(Conduct::Refuse(307, ("location", "/elsewhere")));
    host.like(7, 1).await;
    eventually("it is tried three times", async || webhook.count_calls() >= 3).await;
    host.like(8, 1).await;
    webhook.behave(Conduct::Refuse(429, ("retry-after", "5")));
    webhook.expect_calls(1).await;
    webhook.behave(Conduct::WELL);
    expect_events(&webhook, &feed_of(&host, 2).await).await;

    let mut calls = webhook.calls();
    assert!(calls.iter().all(|call| call.path == "/private-path"));
    calls.pop();
    assert!(calls.iter().map(|call| (&call.headers["webhook-id"], &call.body)).all_equal());
    let pauses = calls.iter().tuple_windows().map(|(a, b)| b.at - a.at).collect_vec();
    assert!(
        pauses[1] >= Duration::from_millis(250)
            && pauses[pauses.len() - 1] >= Duration::from_secs(5),
        "{pauses:?}"
    );
    let log = host.process.log();
    assert!(
        log.contains("no redirect is followed")
            && !log.contains("private-path")
            && !log.contains("whsec_")
    );
}

#[tokio::test]
async fn events_wait_for_a_sink_that_is_down_and_expire_once_it_is_forgotten() {
    let (stack, mut host, webhook) = start(&["--event-retention=1s"]).await;
    let stored = async || stack.database.number("SELECT COUNT(*) FROM thumbup_event").await;
    webhook.behave(Conduct::FAIL);
    like_post(&host, 1..=3).await;
    eventually("the lag shows", async || host.metric(LAG).await >= 4).await;
    assert!(host.metric(r#"thumbup_sink_failures_total{sink="webhook"}"#).await > 0);
    assert!(sinks(&stack, &[]).await.1.contains("s behind"));
    let events = feed_of(&host, 3).await;
    webhook.behave(Conduct::WELL);
    expect_events(&webhook, &events).await;
    eventually("they have expired", async || stored().await == 0 && host.metric(LAG).await == 0)
        .await;

    assert!(sinks(&stack, &["webhook", "--to=now"]).await.1.contains("a host serves it"));
    let (is_forgotten, why) = sinks(&stack, &["webhook", "--forget"]).await;
    assert!(!is_forgotten && why.contains("take --webhook out"), "{why}");
    host.process.kill();
    let host = stack.host_with(&["--event-retention=1s"]).await;
    host.like(9, 1).await;
    eventually("a host without the sink reports its lag", async || {
        host.call("GET", "/metrics").await.text().contains(LAG) && host.metric(LAG).await >= 3
    })
    .await;
    assert_eq!(stored().await, 1);
    eventually("it is forgotten", async || sinks(&stack, &["webhook", "--forget"]).await.0).await;
    eventually("the event has expired", async || stored().await == 0).await;
}

#[tokio::test]
async fn an_operator_moves_a_sink_back_and_forward() {
    let (stack, host, webhook) = start(&[]).await;
    like_post(&host, 1..=3).await;
    let mut expected = feed_of(&host, 3).await;
    expect_events(&webhook, &expected).await;
    assert!(sinks(&stack, &["webhook", "--to", expected[0]["id"].as_str().unwrap()]).await.0);
    expected.extend_from_within(1..);
    expect_events(&webhook, &expected).await;

    webhook.behave(Conduct::Refuse(400, ("retry-after", "300")));
    let calls = webhook.count_calls();
    host.like(4, 1).await;
    eventually("the event is refused", async || webhook.count_calls() > calls).await;
    assert!(sinks(&stack, &["webhook", "--to=now"]).await.1.contains("up to date"));
    webhook.behave(Conduct::WELL);
    host.like(5, 1).await;
    let feed = feed_of(&host, 5).await;
    expected.push(feed[4].clone());
    expect_events(&webhook, &expected).await;

    assert!(sinks(&stack, &["webhook", "--to=1h"]).await.0);
    expect_events(&webhook, &[expected, feed].concat()).await;
    for (args, cause) in [
        (&["webhook"][..], "--to"),
        (&["webhook", "--to=1798515000"], "an event's id, an age"),
        (&["webhook", "--to=30"], "an event's id, an age"),
        (&["kafka", "--to=now"], "webhook, amqp"),
        (&["amqp", "--to=9000000000000000"], "has not reached"),
    ] {
        let (is_done, said) = sinks(&stack, args).await;
        assert!(!is_done && said.contains(cause), "{said}");
    }
}

#[tokio::test]
async fn a_sink_that_is_moved_to_now_skips_events_that_had_no_number_yet() {
    let (stack, mut host, webhook) = start(&[]).await;
    host.process.kill();
    let pending = r#"{"t":"post:1","i":1,"d":[],"e":[[1,1,1,"like","7"]]}"#;
    let insert = "INSERT INTO thumbup_pending (target, logged, payload) VALUES";
    stack.database.query(&format!("{insert} (1, 0, '{pending}')")).await;
    assert!(sinks(&stack, &["webhook", "--to=now"]).await.0);
    let flags = webhook.flags();
    let host = stack.host_with(&[&flags[0], &flags[1]]).await;
    host.like(8, 1).await;
    expect_events(&webhook, &feed_of(&host, 2).await[1..]).await;
}

#[tokio::test]
async fn a_slow_receiver_gets_nothing_of_a_user_who_was_erased_meanwhile() {
    let (_stack, host, webhook) = start(&["--webhook-batch=1"]).await;
    webhook.behave(Conduct::Accept(Duration::from_secs(2)));
    like_post(&host, 1..=60).await;
    eventually("delivery has begun", async || webhook.count_calls() > 0).await;
    eventually("it is done", async || host.call("DELETE", "/v1/users/60").await.status == 204)
        .await;
    webhook.behave(Conduct::WELL);
    // The others' likes, the new count and the erasure.
    expect_events(&webhook, &feed_of(&host, 61).await).await;
}

#[tokio::test]
async fn a_bad_setting_is_named_and_never_quoted() {
    let stack = Stack::start(Kind::Sqlite).await;
    let secret = format!("--webhook-secret={WEBHOOK_SECRET}");
    for (flags, cause) in [
        (&["--webhook=http://127.0.0.1:1/hidden"][..], "needs --webhook-secret"),
        (&["--webhook=http://127.0.0.1:1/", "--webhook-secret=hidden"], "24 to 64 bytes"),
        (&["--webhook=http://ann:hidden@127.0.0.1:1/", &secret], "no login"),
        (&["--webhook=file:///hidden", &secret], "http or https"),
        (&["--amqp=redis://ann:hidden@127.0.0.1:1"], "--amqp must be"),
        (&["--amqp=amqp://ann:hidden@127.0.0.1:1", "--amqp-ca=ca.pem"], "needs an amqps"),
        (&["--rocketmq=ann:hidden@127.0.0.1:1"], "rocketmq"),
        (&["--event-retention=7"], "as in 12h"),
    ] {
        let output = stack
            .run(
                "serve",
                &[&["--listen=127.0.0.1:0", "--api-key=a-key-for-tests-only"], flags].concat(),
            )
            .await;
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && said.contains(cause) && !said.contains("hidden"),
            "{said}"
        );
    }
}
