//! What operators and the dashboard read.

use serde::Serialize;
use serde_json::json;
use thumbup_core::Config;
use warp::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use warp::reply::Response;

use super::auth::Caller;
use super::input;
use super::reply::{self, Reply};
use crate::app::App;
use crate::cache::{Key, Value};
use crate::metrics::METRICS;
use crate::model::Presence;

pub(super) fn hot(app: &App, caller: Caller, query: &str) -> Reply {
    #[derive(Serialize)]
    struct Row {
        key: String,
        count: u64,
        per_second: f64,
        cached: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
    }
    caller.require_key()?;
    let keys =
        app.posts.hot.list(input::limit(query, 100, Config::MAX_K)?).into_iter().map(|hot| {
            let cached = Key::parse(&hot.name).and_then(|key| app.posts.l1.get(key));
            let title = match &cached {
                Some((Value::Post(Presence::Live(view)), _)) => Some(view.post.draft.title.clone()),
                _ => None,
            };
            let per_second = (hot.per_second * 10.0).round() / 10.0;
            Row { key: hot.name, count: hot.count, per_second, cached: cached.is_some(), title }
        });
    Ok(reply::json(&json!({ "keys": keys.collect::<Vec<_>>() })))
}

/// Holds the secret seed, so it needs the key.
pub(super) fn snapshot(app: &App, caller: Caller) -> Reply {
    caller.require_key()?;
    Ok(reply::bytes("application/octet-stream", app.posts.hot.snapshot().to_bytes()))
}

pub(super) fn stats(app: &App, caller: Caller) -> Reply {
    caller.require_key()?;
    let [l1, l2, database, stale] = METRICS.reads.each_ref().map(|reads| reads.get());
    Ok(reply::json(&json!({
        "reads": { "l1": l1, "l2": l2, "database": database, "stale": stale },
        "likes": METRICS.likes.get(),
        "dropped_samples": METRICS.dropped_samples.get(),
        "ack": app.posts.mode.ack(),
        "database": app.posts.database.dialect(),
        "redis": app.posts.l2.is_some(),
    })))
}

pub(super) fn metrics() -> Response {
    std::sync::LazyLock::force(&METRICS);
    let text = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather());
    reply::bytes(prometheus::TEXT_FORMAT, text.expect("counters and gauges always encode"))
}

pub(super) fn healthy() -> Response {
    reply::json(&json!({ "status": "ok" }))
}

pub(super) async fn ready(app: &App) -> Reply {
    app.check_ready().await?;
    Ok(healthy())
}

pub(super) fn dashboard(asset: thumbup_web::Asset) -> Response {
    let mut response = reply::bytes(asset.content_type, asset.bytes);
    reply::set(&mut response, CONTENT_SECURITY_POLICY, thumbup_web::CONTENT_SECURITY_POLICY);
    reply::set(&mut response, REFERRER_POLICY, "no-referrer");
    response
}
