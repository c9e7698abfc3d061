//! The dashboard of `thumbup watch`: the same page, with a Redis's keys in place of a host's.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch::Receiver;
use warp::Filter;
use warp::http::{HeaderMap, Method, StatusCode};
use warp::path::FullPath;

use super::auth::{ApiKey, Caller, Keys};
use super::reply::{self, Problem, Reply};
use super::server::{self, Bounds};

const BOUNDS: Bounds = Bounds { connections: 256, idle: Duration::from_secs(30) };

pub(crate) async fn serve_watch(
    listener: TcpListener,
    key: ApiKey,
    view: Receiver<Value>,
    shutdown: impl Future<Output = ()>,
) {
    let routes = warp::method().and(warp::path::full()).and(warp::header::headers_cloned()).map(
        move |method: Method, path: FullPath, headers: HeaderMap| {
            let keys = Keys { api: key.clone(), edge: None };
            route(&method, path.as_str(), &headers, &keys, &view)
                .unwrap_or_else(Problem::into_response)
        },
    );
    server::run(listener, BOUNDS, move |_| routes.clone(), shutdown).await;
}

fn route(
    method: &Method,
    path: &str,
    headers: &HeaderMap,
    keys: &Keys,
    view: &Receiver<Value>,
) -> Reply {
    if ![Method::GET, Method::HEAD].contains(method) {
        return Err(Problem::wrong_method("GET"));
    }
    if let Some(asset) = thumbup_web::asset(path) {
        return Ok(super::dashboard::file(path, asset, headers));
    }
    Caller::identify(headers, keys)?.require_key()?;
    match path {
        "/dashboard/setup" => Ok(reply::json(&json!({"watch": true}))),
        "/dashboard/watch" => Ok(reply::json(&*view.borrow())),
        _ => Err(Problem::new(StatusCode::NOT_FOUND, "there is no such route")),
    }
}
