//! The route for edge workers. `tests/runtimes/edge.test.js` runs the worker itself.

use serde_json::json;
use thumbup_core::{Config, TopK};
use thumbup_tests::{Host, KEY, Kind, Reply, Stack, eventually};

const EDGE_KEY: &str = "a-key-for-the-edge";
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
        (&host, EDGE_KEY, "a", vec![0; 16 * 1024 + 1], 413),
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
    let same = stack.run("serve", &["--api-key=same", "--edge-key=same"]).await;
    assert!(String::from_utf8_lossy(&same.stderr).contains("must differ"));
}
