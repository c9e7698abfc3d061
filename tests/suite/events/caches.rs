//! Watching a host's L1 while a broker tells it of changes.

use serde_json::{Value, json};
use thumbup_tests::{Host, eventually};

/// As Canal's `MQMessageUtils.messageConverter` has it, for one row.
pub fn canal(table: &str, kind: &str, row: Value, old: Option<Value>) -> String {
    let message = json!({
        "data": [row], "database": "thumbup", "es": 1, "id": 1, "isDdl": false, "old": old.map(|old| [old]),
        "pkNames": ["id"], "sql": "", "table": table, "ts": 2, "type": kind,
    });
    message.to_string()
}

/// A post that merely grows old stays in L1, so one that has left was announced.
async fn is_cached(host: &Host, post: i64) -> bool {
    let hot = host.call("GET", "/v1/hot?scope=host").await.ok();
    hot["keys"]
        .as_array()
        .unwrap()
        .iter()
        .any(|it| it["key"] == format!("post:{post}") && it["cached"] == true)
}

pub async fn expect_dropped(host: &Host, post: i64, change: impl AsyncFn()) {
    // An announcement may be lost, as it is until the hosts have connected.
    eventually("the post is dropped from L1", async || {
        if is_cached(host, post).await {
            change().await;
            return false;
        }
        true
    })
    .await;
}

/// Keeps the post among the hot keys, and then leaves it alone.
pub async fn heat(host: &Host, post: i64) {
    for _ in 0..50 {
        host.read(post).await;
    }
    eventually("the post is in L1", async || {
        host.read(post).await.tier() == "l1" && is_cached(host, post).await
    })
    .await;
}
