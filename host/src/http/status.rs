//! What operators and the dashboard read.

use serde_json::json;
use warp::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use warp::reply::Response;

use super::reply::{self, Reply};
use crate::app::App;
use crate::metrics::METRICS;

pub(super) fn stats(app: &App) -> Reply {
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
