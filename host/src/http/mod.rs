//! The routes.
//!
//! One warp filter takes every request apart and one `match` routes it. A chain of filters would
//! try each route in turn, and could not tell a wrong method or a bad id from an unknown path.

mod auth;
mod caching;
mod dashboard;
mod edge;
mod hot;
mod input;
mod likes;
mod limits;
mod posts;
mod reply;
mod server;
mod status;
mod watch;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use warp::Filter;
use warp::http::{HeaderMap, Method, StatusCode};
use warp::path::FullPath;

use self::auth::Caller;
pub(crate) use self::auth::{ApiKey, Keys};
use self::input::Body;
use self::limits::Limits;
use self::reply::{Problem, Reply};
use self::server::Bounds;
pub(crate) use self::watch::serve_watch;
use crate::app::App;
use crate::metrics::METRICS;
use crate::settings::Admission;

/// File descriptors for the back ends, and for whatever else is not a client.
const SPARE_FILES: u64 = 128;

struct Api {
    app: Arc<App>,
    keys: Keys,
    limits: Limits,
}

pub(crate) async fn serve(
    listener: TcpListener,
    app: Arc<App>,
    keys: Keys,
    admission: &Admission,
    shutdown: impl Future<Output = ()>,
) {
    let api = Arc::new(Api { app, keys, limits: Limits::new(admission) });
    let routes = |peer: IpAddr| {
        // Each request clones the filter. Counting that here keeps the threads off one cache line.
        let api = Arc::new(api.clone());
        let query = warp::query::raw().or(warp::any().map(String::new)).unify();
        warp::method()
            .and(warp::path::full())
            .and(query)
            .and(warp::header::headers_cloned())
            .and(warp::body::stream())
            .then(move |method: Method, path: FullPath, query: String, headers: HeaderMap, body| {
                let api = api.clone();
                async move {
                    let (start, path) = (Instant::now(), path.as_str());
                    let reply = api.route(peer, &method, path, &query, &headers, body).await;
                    if path.starts_with("/v1/") && !path.starts_with("/v1/hot") {
                        METRICS.latency.observe(start.elapsed().as_secs_f64());
                    }
                    reply.unwrap_or_else(Problem::into_response)
                }
            })
            // Only taking the body twice is rejected.
            .or(warp::any().map(|| Problem::bad_request("unreadable request").into_response()))
            .unify()
    };
    tokio::select! {
        () = server::run(listener, bounds(admission), routes, shutdown) => {}
        () = api.limits.keep_tidy() => {}
    }
}

/// Clients must not take the descriptors that a new connection to a back end needs.
fn bounds(admission: &Admission) -> Bounds {
    let wanted = u64::from(admission.max_connections);
    let files = rlimit::increase_nofile_limit(wanted + SPARE_FILES).unwrap_or(u64::MAX);
    let connections = wanted.min(files.saturating_sub(SPARE_FILES).max(1));
    if connections < wanted {
        tracing::warn!("the limit on open files leaves room for only {connections} connections");
    }
    Bounds { connections: connections as usize, idle: Duration::from_secs(admission.idle_timeout) }
}

impl Api {
    async fn route(
        &self,
        peer: IpAddr,
        method: &Method,
        path: &str,
        query: &str,
        headers: &HeaderMap,
        body: impl Body,
    ) -> Reply {
        let app = &self.app;
        // hyper leaves out the body of a reply to HEAD.
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        let only_get = || if method == "GET" { Ok(()) } else { Err(Problem::wrong_method("GET")) };
        let unknown = || Problem::new(StatusCode::NOT_FOUND, "there is no such route");

        let (client, caller) =
            (self.limits.client(peer, headers), Caller::identify(headers, &self.keys));
        if !matches!(caller, Ok(Caller::BackEnd(_) | Caller::Edge)) && path != "/healthz" {
            self.limits.check_address(client)?;
        }

        let Some(path) = path.strip_prefix("/v1/") else {
            return match (path, thumbup_web::asset(path)) {
                (_, Some(asset)) => only_get().map(|()| dashboard::file(path, asset, headers)),
                ("/healthz", _) => only_get().map(|()| status::healthy()),
                ("/metrics", _) => only_get().map(|()| status::metrics()),
                ("/readyz", _) => {
                    only_get()?;
                    Box::pin(status::ready(app)).await
                }
                _ => {
                    let name = path.strip_prefix("/dashboard/").ok_or_else(unknown)?;
                    caller?.require_key()?;
                    dashboard::route(app, method, name, query).ok_or_else(unknown)?
                }
            };
        };

        let caller = caller?;
        caller.user().map_or(Ok(()), |user| self.limits.check_user(user))?;
        let (mut segments, mut count) = ([""; 4], 0);
        for (slot, segment) in segments.iter_mut().zip(path.splitn(4, '/')) {
            (*slot, count) = (segment, count + 1);
        }
        // All but the hot route are boxed, to keep small the future that every request moves about.
        match (&segments[..count], method) {
            (["posts", id], "GET") => posts::get(app, caller, id.parse()?, headers).await,
            (["posts", id], "PUT") => Box::pin(posts::put(app, caller, id.parse()?, body)).await,
            (["posts", id], "DELETE") => Box::pin(posts::delete(app, caller, id.parse()?)).await,
            (["posts", _], _) => Err(Problem::wrong_method("GET, PUT, DELETE")),
            (["posts", id, "like"], "PUT" | "DELETE") => {
                Box::pin(likes::set(app, caller, id.parse()?, method == "PUT")).await
            }
            (["posts", _, "like"], _) => Err(Problem::wrong_method("PUT, DELETE")),
            (["likes"], "GET") => Box::pin(likes::lookup(app, caller, query)).await,
            (["likes"], _) => Err(Problem::wrong_method("GET")),
            (["edge", "reports", id], "PUT") => Box::pin(edge::report(app, caller, id, body)).await,
            (["edge", "reports", _], _) => Err(Problem::wrong_method("PUT")),
            (["hot", key, action @ ("pin" | "bar" | "purge")], _) => {
                caller.require_key()?;
                Box::pin(hot::act(app, client, method, [key, action], query)).await
            }
            (report @ (["hot"] | ["hot", "snapshot" | "rules"]), _) => {
                only_get()?;
                caller.require_key()?;
                match report {
                    ["hot"] => Box::pin(hot::list(app, query)).await,
                    ["hot", "snapshot"] => hot::snapshot(app),
                    _ => hot::rules(app),
                }
            }
            _ => Err(unknown()),
        }
    }
}
