//! What stands in front of the hosts: nginx, and the route for edge workers.
//! `tests/runtimes/edge.test.js` runs the worker itself.

use std::time::{Duration, Instant};

use itertools::Itertools;
use serde_json::json;
use thumbup_core::{Config, TopK};
use thumbup_tests::{Host, KEY, Kind, Nginx, Reply, Stack, eventually};

const EDGE_KEY: &str = "a-key-for-the-edge";
const PAGE: &str = "https://www.example.com";
const WITH_EDGE: [&str; 1] = ["--edge-key=a-key-for-the-edge"];

fn snapshot(counts: &[(&str, u64)]) -> Vec<u8> {
    let mut top = TopK::new(Config::new(8).width(8)).unwrap();
    for (key, count) in counts {
        top.add(key.as_bytes(), *count).unwrap();
    }
    top.to_bytes()
}

async fn send(host: &Host, key: &str, id: &str, body: Vec<u8>) -> Reply {
    let path = format!("/v1/edge/reports/{id}");
    Reply::of(host.anonymous("PUT", &path).bearer_auth(key).body(body)).await
}

#[tokio::test]
async fn a_report_sent_twice_counts_once() {
    for kind in [Kind::Sqlite, Kind::SqliteJournal] {
        let stack = Stack::start(kind).await;
        let (host, other) = (stack.host_with(&WITH_EDGE).await, stack.host_with(&WITH_EDGE).await);
        let retried_at = if kind == Kind::Sqlite { &host } else { &other };
        let report = snapshot(&[("post:42", 500), ("post:7", 20), ("thumb:1:2", 30)]);
        for (host, id) in [(&host, "first"), (retried_at, "first"), (&host, "second")] {
            send(host, EDGE_KEY, id, report.clone()).await.ok();
        }
        assert_eq!(host.metric("thumbup_edge_reads_total").await, 1_100);
        assert_eq!(other.metric("thumbup_edge_reads_total").await, 0);
        let keys = host.call("GET", "/v1/hot").await.ok()["keys"].clone();
        assert_eq!((&keys[0]["key"], &keys[0]["count"]), (&json!("post:42"), &json!(1_000)));

        host.call("PUT", "/v1/hot/post:7/bar").await.ok();
        host.call("PUT", "/v1/hot/post:9/pin").await.ok();
        let advice = json!({"hot": ["post:42", "post:9"], "barred": ["post:7"]});
        eventually("the advice has the fleet's list and rules", async || {
            send(retried_at, EDGE_KEY, "empty", snapshot(&[])).await.ok() == advice
        })
        .await;
    }
}

#[tokio::test]
async fn only_the_edge_key_reports_and_it_does_nothing_else() {
    let stack = Stack::start(Kind::Sqlite).await;
    let (host, without) = (stack.host_with(&WITH_EDGE).await, stack.host().await);
    let good = snapshot(&[("post:1", 1)]);
    for (host, key, id, body, status) in [
        (&host, KEY, "a", good.clone(), 401),
        (&host, "wrong", "a", good.clone(), 401),
        (&without, EDGE_KEY, "a", good.clone(), 401),
        (&host, EDGE_KEY, "a.b", good.clone(), 400),
        (&host, EDGE_KEY, "a", good[1..].into(), 400),
        (&host, EDGE_KEY, "a", vec![0; 64 * 1024 + 1], 413),
        (&host, EDGE_KEY, "a", snapshot(&[("post:1", 1 << 40)]), 422),
    ] {
        assert_eq!(send(host, key, id, body).await.status, status, "{key} {id}");
    }
    assert_eq!(host.metric("thumbup_edge_reads_total").await, 0);
    for (method, path) in [("GET", "/v1/hot"), ("PUT", "/v1/posts/1"), ("PUT", "/v1/posts/1/like")]
    {
        let request = host.anonymous(method, path).bearer_auth(EDGE_KEY).header("x-user-id", 7);
        assert_eq!(Reply::of(request.body("{}")).await.status, 401, "{path}");
    }
    let same = stack.run("serve", &[&format!("--api-key={EDGE_KEY}"), WITH_EDGE[0]]).await;
    assert!(String::from_utf8_lossy(&same.stderr).contains("must differ"));
}

#[tokio::test]
async fn the_advice_has_any_type_but_calls_no_restricted_target_hot() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&WITH_EDGE).await;
    host.declare("photo", json!({})).await;
    host.declare("diary", json!({"read": "user"})).await;
    host.call("PUT", "/v1/hot/diary:pinned/pin").await.ok();
    host.call("PUT", "/v1/hot/diary:barred/bar").await.ok();
    host.call("PUT", "/v1/hot/photo:%25C3%25A9/bar").await.ok();
    let report = snapshot(&[("photo:a%2Fb", 500), ("diary:a", 400), ("undeclared:a", 300)]);
    let advice =
        json!({"hot": ["photo:a%2Fb"], "barred": ["photo:%C3%A9"], "restricted": ["diary"]});
    eventually("the advice is whole", async || {
        send(&host, EDGE_KEY, "a", report.clone()).await.ok() == advice
    })
    .await;
}

async fn behind_nginx() -> (Stack, Host, Nginx) {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&["--address-rate=0", &format!("--cors-origins={PAGE}")]).await;
    host.declare("photo", json!({})).await;
    let nginx = Nginx::start(host.port).await;
    (stack, host, nginx)
}

async fn read(nginx: &Nginx, path: &str) -> Reply {
    Reply::of(nginx.client.anonymous("GET", path).header("origin", PAGE)).await
}

async fn heat(nginx: &Nginx, path: &str) {
    eventually("nginx has it", async || read(nginx, path).await.header("x-cache") == "HIT").await;
}

#[tokio::test]
async fn nginx_passes_any_id_unchanged_and_caches_hot_targets_apart() {
    let (_stack, _host, nginx) = behind_nginx().await;
    let ids = [
        ("a%2Fb", "a/b"),
        ("a%2F%2Fb", "a//b"),
        ("a%252Fb", "a%2Fb"),
        ("x%2F..%2Fa%2Fb", "x/../a/b"),
        ("a%20b%20", "a b "),
        ("a+b%3F%23", "a+b?#"),
        ("%F0%9F%91%8D%C3%A9", "👍é"),
    ];
    for (escaped, id) in ids {
        let path = format!("/v1/reactions/photo/{escaped}");
        let reacted = nginx.client.react("ann", &format!("photo/{escaped}/like"), true).await.ok();
        assert_eq!((&reacted["id"], &reacted["changed"]), (&json!(id), &json!(true)));
        heat(&nginx, &path).await;
        assert_eq!(nginx.client.as_user("ann", "GET", &path).await.ok()["mine"], json!(["like"]));
        let anonymous = json!({"type": "photo", "id": id, "counts": {"like": 1}});
        assert_eq!(read(&nginx, &path).await.ok(), anonymous);
    }
}

#[tokio::test]
async fn nginx_takes_the_longest_feed_and_the_largest_batch() {
    let (_stack, _host, nginx) = behind_nginx().await;
    // Shorter ones too, since some only just fit into one of nginx's buffers.
    for (count, width) in (1..=100).map(|count| (count, 40)).chain([(100, 255)]) {
        let query = (0..count).map(|id| format!("id={id:0width$}")).join("&");
        let feed = read(&nginx, &format!("/v1/reactions/photo?{query}")).await.ok();
        assert_eq!(feed["items"].as_array().unwrap().len(), count);
    }
    let item = json!({"type": "photo", "id": "a", "kind": "like", "user_id": "ann"});
    let mut batch = json!({"items": [item]}).to_string().into_bytes();
    batch.resize(4 << 20, b' ');
    let reply = Reply::of(nginx.client.with_key("POST", "/v1/reactions").body(batch)).await;
    assert_eq!(reply.ok(), json!({"items": [{"changed": true}]}));
}

#[tokio::test]
async fn nginx_serves_no_copy_of_what_has_been_restricted() {
    let (_stack, mut host, nginx) = behind_nginx().await;
    host.create_posts([1]).await;
    host.react("ann", "photo/a/like", true).await.ok();
    let paths = ["/v1/reactions/photo/a", "/v1/reactions/post/1", "/v1/posts/1"];
    for path in paths {
        heat(&nginx, path).await;
    }
    host.declare("photo", json!({"read": "user"})).await;
    host.declare("post", json!({"read": "key"})).await;
    let due = Instant::now() + Duration::from_secs(3);
    let becomes = async |path, wanted| {
        eventually("the copy is out of use", async || {
            let (is_due, status) = (Instant::now() > due, read(&nginx, path).await.status);
            assert!(status == wanted || !is_due, "the copy of {path} outlived its 3 s");
            status == wanted
        })
        .await;
    };
    for path in paths {
        becomes(path, 401).await;
        // Those who may read keep it hot, and must not fill the cache for the others.
        for _ in 0..30 {
            nginx.client.as_user(7, "GET", path).await.ok();
            assert_eq!(read(&nginx, path).await.status, 401, "{path}");
        }
    }
    host.process.kill();
    for path in paths {
        becomes(path, 502).await;
    }
}
