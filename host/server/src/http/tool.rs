//! The dashboard of `thumbup watch` or `proxy`: the same page, with a Redis's keys in place of a
//! host's; and their metrics.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch::Receiver;
use warp::Filter;
use warp::http::{HeaderMap, Method, StatusCode};
use warp::path::FullPath;

use super::auth::Claim;
use super::reply::{self, Problem, Reply};
use super::server::{self, Bounds};
use crate::http::credentials::{ApiKey, Trust};

pub async fn serve_tool_page(
    tool: &'static str,
    listener: TcpListener,
    key: ApiKey,
    view: Receiver<Value>,
    shutdown: impl Future<Output = ()>,
) {
    let trust = Arc::new(Trust::only(key));
    let routes = warp::method().and(warp::path::full()).and(warp::header::headers_cloned()).map(
        move |method: Method, path: FullPath, headers: HeaderMap| {
            route(tool, &method, path.as_str(), &headers, &trust, &view)
                .unwrap_or_else(Problem::into_response)
        },
    );
    server::run(listener, Bounds::SMALL, move |_| routes.clone(), shutdown).await;
}

/// Serves until it is dropped. `readiness` fails with the reason.
pub async fn serve_tool_metrics(
    listener: TcpListener,
    text: Receiver<String>,
    readiness: impl Fn() -> Result<(), &'static str> + Clone + Send + Sync + 'static,
) {
    let routes = warp::path::full().map(move |path: FullPath| match path.as_str() {
        "/metrics" => reply::bytes(prometheus::TEXT_FORMAT, text.borrow().clone()),
        "/healthz" => super::status::healthy(),
        "/readyz" => match readiness() {
            Ok(()) => super::status::healthy(),
            Err(cause) => Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause).into_response(),
        },
        _ => Problem::no_route().into_response(),
    });
    server::run(listener, Bounds::SMALL, move |_| routes.clone(), std::future::pending()).await;
}

fn route(
    tool: &str,
    method: &Method,
    path: &str,
    headers: &HeaderMap,
    trust: &Trust,
    view: &Receiver<Value>,
) -> Reply {
    if ![Method::GET, Method::HEAD].contains(method) {
        return Err(Problem::wrong_method("GET"));
    }
    if let Some(asset) = thumbup_web::asset(path) {
        return Ok(super::assets::file(path, asset, headers));
    }
    if !Claim::read(headers, trust)?.has_key() {
        return Err(Problem::unauthorized("this needs the key in the link that was printed"));
    }
    match path.strip_prefix("/dashboard/") {
        Some("setup") => Ok(reply::json(&json!({tool: true}))),
        Some(name) if name == tool => Ok(reply::json(&*view.borrow())),
        _ => Err(Problem::no_route()),
    }
}
