//! What operators and their probes read.

use serde_json::json;
use warp::reply::Response;

use super::reply::{self, Reply};
use crate::app::App;
use crate::metrics::METRICS;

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
