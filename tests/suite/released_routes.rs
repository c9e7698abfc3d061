//! A script of requests gets the replies that release 0.1.1 gave with `--text-users`.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_core::{Config, TopK};
use thumbup_tests::{Host, JWT_FLAGS, JWT_SECRET, KEY, Kind, Reply, Stack, claims, hs256};

const SCRIPT: &str = include_str!("../data/released-requests.txt");
/// One line for each request.
const REPLIES: &str = include_str!("../data/released-replies.jsonl");
const EDGE_KEY: &str = "an-edge-key-for-tests-only";

#[tokio::test]
async fn every_released_route_answers_as_before() {
    let edge_key = format!("--edge-key={EDGE_KEY}");
    // Nothing gets hot, so that no reply depends on how fast the script runs.
    let flags = ["--dev-login", "--hot-min-count=100000", "--cors-origins=https://app.example"];
    let flags = [&flags[..], &JWT_FLAGS, &[&edge_key]].concat();
    let stack = Stack::start(Kind::Sqlite).await;
    // The script spells a user as 007, so it needs the rule that a migrated database has.
    drop(stack.host().await);
    stack.database.query("INSERT INTO thumbup_setting VALUES ('user_ids', 'numeric')").await;
    let now = transcript(&stack, stack.host_with(&flags).await).await;

    let before = REPLIES.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let differences =
        requests().zip_eq(before.zip_eq(now)).filter(|(_, (before, now))| before != now);
    let describe = |(line, (before, now))| format!("{line}\n  was {before}\n  is  {now}");
    let differences = differences.map(describe).join("\n");
    assert!(differences.is_empty(), "{differences}");
}

fn requests() -> impl Iterator<Item = &'static str> {
    SCRIPT.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

async fn transcript(stack: &Stack, host: Host) -> Vec<Value> {
    stack.database.query("INSERT INTO user VALUES (7, 'seven')").await;
    let (mut cookie, mut cursor, mut etag) = <(String, String, String)>::default();
    let mut replies = Vec::new();
    for line in requests() {
        let line = line.replace("{cursor}", &cursor).replace("{etag}", &etag);
        let line = line.replace("{long}", &"x".repeat(513)).replace("{101}", &(1..=101).join(","));
        let mut words = line.splitn(4, ' ');
        let (caller, method, path) = words.next_tuple().unwrap();
        let mut request = host.anonymous(method, path).body(match words.next() {
            Some("{snapshot}") => TopK::new(Config::new(8).width(8)).unwrap().to_bytes(),
            body => body.unwrap_or_default().into(),
        });
        for part in caller.split(',').filter(|&part| part != "-") {
            request = match part.split_once('=') {
                None if part == "cookie" => request.header("cookie", &cookie),
                None => request.bearer_auth(if part == "edge" { EDGE_KEY } else { KEY }),
                Some(("user", id)) => request.header("x-user-id", id),
                Some(("token", sub)) => {
                    request.bearer_auth(hs256(JWT_SECRET, &claims(json!({"sub": sub}))))
                }
                Some((name, value)) => request.header(name, value),
            };
        }
        let reply = Reply::of(request).await;
        assert_ne!(reply.status, 0, "{line}");

        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        cursor = body["next_cursor"].as_str().unwrap_or_default().into();
        etag = reply.header("etag").into();
        let set = reply.cookie();
        if !set.is_empty() && !set.ends_with('=') {
            cookie = set.into();
        }
        let body = match path {
            "/openapi.json" => Value::Null,
            _ => without_chance(body, ""),
        };
        replies.push(json!({"status": reply.status, "headers": headers(&reply), "body": body}));
    }
    replies
}

/// All but those that follow from the body's exact bytes or from the clock.
fn headers(reply: &Reply) -> BTreeMap<&str, String> {
    let names = reply.headers.keys().map(|name| name.as_str());
    let values = names.filter(|name| !["date", "content-length"].contains(name)).map(|name| {
        let value = reply.headers.get_all(name).iter().map(|it| it.to_str().unwrap()).join(", ");
        let value = match name {
            "etag" => String::new(),
            "x-request-id" if !value.starts_with("mine") => String::new(),
            "set-cookie" => {
                let (cookie, attributes) = value.split_once(';').unwrap();
                format!("{};{attributes}", cookie.split('.').next().unwrap())
            }
            _ => value,
        };
        (name, value)
    });
    values.collect()
}

/// Keeps only the form of times, cursors, errors' wording and the detector's figures.
fn without_chance(value: Value, name: &str) -> Value {
    let is_time = name.ends_with("_at") || ["until", "createTime"].contains(&name);
    match value {
        Value::Object(fields) => {
            let each = |(name, it): (String, _)| (name.clone(), without_chance(it, &name));
            Value::Object(fields.into_iter().map(each).collect())
        }
        Value::Array(items) => items.into_iter().map(|it| without_chance(it, name)).collect(),
        Value::String(time) if is_time => time.replace(|it: char| it.is_ascii_digit(), "0").into(),
        Value::String(_) if name == "next_cursor" => "a cursor".into(),
        Value::String(text) if ["detail", "message"].contains(&name) && text.contains(' ') => {
            "a sentence".into()
        }
        Value::Number(_) if name == "count" || name.ends_with("per_second") => 0.into(),
        other => other,
    }
}
