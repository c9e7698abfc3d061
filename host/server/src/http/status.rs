//! What operators and their probes read.

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_backends::error::Error;
use thumbup_backends::throttled_warning::ThrottledWarning;
use warp::http::StatusCode;
use warp::reply::Response;

use super::reply::{self, Problem, Reply};
use crate::app::App;
use crate::observe::metrics::METRICS;

const OK: &str = "ok";

#[derive(Serialize, JsonSchema)]
pub(super) struct Status {
    #[schemars(extend("const" = OK))]
    status: &'static str,
}

pub(super) fn metrics() -> Response {
    std::sync::LazyLock::force(&METRICS);
    let text = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather());
    reply::bytes(prometheus::TEXT_FORMAT, text.expect("counters and gauges always encode"))
}

pub(super) fn healthy() -> Response {
    reply::json(&Status { status: OK })
}

pub(super) async fn ready(app: &App) -> Reply {
    static FAILING: ThrottledWarning = ThrottledWarning::new("not ready");
    let checked = app.readiness.check().await;
    // Every first start waits for an epoch, and the flusher tells of the others.
    if let Err(error) = &checked
        && !matches!(error, Error::Epoch)
    {
        FAILING.report(error);
    }
    checked
        .map(|()| healthy())
        .map_err(|it| Problem::try_later(StatusCode::SERVICE_UNAVAILABLE, &it))
}
