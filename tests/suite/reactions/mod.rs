//! Types, `/v1/reactions` and users' lists.

mod access;
mod erasure;
mod fairness;
mod feeds;
mod guests;
mod input;
mod own;
mod trending;
mod types;
mod writes;

use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use thumbup_tests::{Client, Host, Stack, eventually};

/// Two hosts, with the types `vote` and `emoji`. Only the first has been told.
async fn fleet(stack: &Stack) -> [Host; 2] {
    let hosts = [stack.host().await, stack.host().await];
    declare(&hosts[0]).await;
    hosts
}

async fn declare(host: &Client) {
    host.declare("vote", json!({"kinds": ["up", "down"], "exclusive": true})).await;
    host.declare("emoji", json!({"kinds": ["👍", "❤️", "🎉"]})).await;
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn feed_path(name: &str, ids: impl IntoIterator<Item = impl ToString>) -> String {
    let ids = ids.into_iter().map(|id| format!("id={}", escape(&id.to_string()))).join("&");
    format!("/v1/reactions/{name}?{ids}")
}

fn item(name: &str, id: impl ToString, kind: &str, user: impl ToString) -> Value {
    json!({"type": name, "id": id.to_string(), "kind": kind, "user_id": user.to_string()})
}

async fn batch(host: &Client, items: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let reply = host.send("POST", "/v1/reactions", json!({"items": Vec::from_iter(items)})).await;
    reply.ok()["items"].as_array().unwrap().clone()
}

/// `target` is `<type>/<id>`.
async fn expect_counts(host: &Client, target: &str, counts: Value) {
    let path = format!("/v1/reactions/{target}");
    let is_right = async || host.call("GET", &path).await.ok()["counts"] == counts;
    eventually(&format!("{target} has {counts}"), is_right).await;
}

async fn expect_rows(stack: &Stack, rows: i64) {
    let is_right =
        async || stack.database.number("SELECT COUNT(*) FROM thumbup_reaction").await == rows;
    eventually(&format!("there are {rows} reactions"), is_right).await;
}

/// Follows the cursors to the end. `path` has a query already.
async fn list(host: &Client, path: &str, field: &str) -> Vec<String> {
    let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page = host.call("GET", &format!("{path}&cursor={from}")).await.ok();
        all.extend(
            page["items"].as_array().unwrap().iter().map(|it| it[field].as_str().unwrap().into()),
        );
        cursor = page["next_cursor"].as_str().map(Into::into);
    }
    all
}
