//! The feed of events, and its sinks.

mod amqp;
mod caches;
mod feed;
mod manual;
mod rocketmq;
mod webhook;

use serde_json::{Value, json};
use thumbup_tests::{Client, eventually};

/// Turns events on for `post` and `vote`, and creates the posts 1, by user 99, and 2.
async fn declare(host: &Client) {
    host.declare("post", json!({"events": true})).await;
    host.declare(
        "vote",
        json!({"kinds": ["up", "down", "👍.*"], "exclusive": true, "events": true}),
    )
    .await;
    host.put_post(1, json!({"author_id": 99})).await.ok();
    host.create_posts([2]).await;
}

/// Waits until the feed has so many events.
async fn feed_of(host: &Client, count: usize) -> Vec<Value> {
    let mut events = Vec::new();
    eventually(&format!("there are {count} events"), async || {
        events = host.feed(String::new()).await.0;
        events.len() == count
    })
    .await;
    events
}

/// Each event's type, without its start, and its data.
fn gist(events: &[Value]) -> Value {
    events
        .iter()
        .map(|it| json!([it["type"].as_str().unwrap().rsplit('.').next(), it["data"]]))
        .collect()
}

async fn like_post(host: &Client, users: std::ops::RangeInclusive<i64>) {
    let items = users.map(|user| json!({"type": "post", "id": 1, "kind": "like", "user_id": user}));
    host.send("POST", "/v1/reactions", json!({"items": Vec::from_iter(items)})).await.ok();
}
