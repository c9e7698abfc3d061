//! The HTTP server: what every request goes through, before and after its route.

mod assets;
mod auth;
mod caching;
mod cookie;
pub(crate) mod credentials;
mod dashboard;
mod edge;
mod feed;
pub(crate) mod guest_quotas;
mod hot;
mod input;
mod java;
mod likes;
mod limits;
mod live;
mod logins;
mod openapi;
mod origins;
mod pages;
mod post_list;
mod posts;
mod reactions;
mod reply;
mod routes;
mod schema;
mod server;
mod status;
mod tool;
mod unready;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use thumbup_backends::request_id;
use tokio::net::TcpListener;
use warp::Filter;
use warp::http::{HeaderMap, HeaderName, HeaderValue, Method};
use warp::path::FullPath;
use warp::reply::Response;

use self::input::Body;
use self::limits::Limits;
pub(crate) use self::live::event as live_event;
use self::origins::Origins;
use self::reply::Problem;
use self::routes::{Api, Request};
use self::server::Bounds;
pub use self::tool::{serve_tool_metrics, serve_tool_page};
pub(crate) use self::unready::refuse_during;
use crate::app::App;
use crate::http::credentials::Trust;
use crate::observe::metrics::METRICS;
use crate::settings::Admission;

/// File descriptors for the back ends, and for whatever else is not a client.
const SPARE_FILES: u64 = 128;
const MAX_LOGGED_PATH: usize = 200;

pub(crate) async fn serve(
    listener: TcpListener,
    app: Arc<App>,
    trust: Trust,
    admission: &Admission,
    shutdown: impl Future<Output = ()>,
) {
    let (limits, logs_requests) = (Limits::new(admission), admission.access_log);
    let origins = Origins(admission.browsers.cors_origins.clone().unwrap_or_default().0);
    let (guest_limits, java_api) = (admission.guests, admission.java_api);
    let (trust, (bounds, seats)) = (trust.into(), bounds(admission));
    let api =
        Arc::new(Api { app, trust, seats, limits, origins, guest_limits, logs_requests, java_api });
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
                    let request = Request {
                        client: api.limits.client(peer, &headers),
                        method: if method == Method::HEAD { "GET" } else { method.as_str() },
                        path: path.as_str(),
                        query: &query,
                        headers: &headers,
                    };
                    answer(&api, &request, body).await
                }
            })
            // Only taking the body twice is rejected.
            .or(warp::any().map(|| Problem::bad_request("unreadable request").into_response()))
            .unify()
    };
    tokio::select! {
        () = server::run(listener, bounds, routes, shutdown) => {}
        () = api.limits.keep_tidy() => {}
        () = forget_erased_tokens(&api) => {}
    }
}

async fn forget_erased_tokens(api: &Api) {
    let mut erased = api.app.eraser.memory.others.subscribe();
    while erased.changed().await.is_ok() {
        let erased = erased.borrow_and_update().clone();
        api.trust.tokens.iter().for_each(|tokens| tokens.forget(|user| erased.has(user)));
    }
}

async fn answer(api: &Api, request: &Request<'_>, body: impl Body) -> Response {
    let &Request { client, method, path, headers, .. } = request;
    let (start, id) = (Instant::now(), request_id(headers));
    let reply = request_id::scope(id.clone(), api.route(request, body)).await;
    let mut response = reply.unwrap_or_else(Problem::into_response);
    let seconds = start.elapsed().as_secs_f64();
    // A request for events, for a stream or for a job waits on purpose.
    let is_job = method != "GET"
        && ["/v1/users/", "/v1/targets/", "/v1/me/"].iter().any(|it| path.starts_with(it));
    let is_timed =
        !["/v1/hot", "/v1/events", "/v1/live/"].iter().any(|it| path.starts_with(it)) && !is_job;
    if path.starts_with("/v1/") && is_timed || path.starts_with("/api/") {
        METRICS.latency.observe(seconds);
    }
    if api.logs_requests {
        // Without the query, where clients put all sorts of things.
        let path = &path[..path.floor_char_boundary(MAX_LOGGED_PATH)];
        let (request_id, status) = (id.to_str().ok(), response.status().as_u16());
        let ms = (seconds * 1e6).round() / 1e3;
        tracing::info!(request_id, %client, method, path, status, ms, "request");
    }
    api.origins.share(headers, &mut response);
    response.headers_mut().insert(const { HeaderName::from_static("x-request-id") }, id);
    response
}

/// The caller's, if it is fit for a log.
fn request_id(headers: &HeaderMap) -> HeaderValue {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(byte);
    let given = headers.get(const { HeaderName::from_static("x-request-id") });
    let given =
        given.filter(|id| (1..=64).contains(&id.len()) && id.as_bytes().iter().all(is_plain));
    given.cloned().unwrap_or_else(|| fastrand::u64(..).into())
}

/// Clients must not take the descriptors that a new connection to a back end needs, nor streams those of other
/// requests. Also gives the seats for streams.
fn bounds(admission: &Admission) -> (Bounds, Arc<live::Seats>) {
    let [connections, streams] =
        [admission.max_connections, admission.max_streams].map(|it| it as usize);
    let limit = rlimit::increase_nofile_limit((connections + streams) as u64 + SPARE_FILES);
    let files = limit.unwrap_or(u64::MAX).saturating_sub(SPARE_FILES).max(1) as usize;
    if files < connections {
        tracing::warn!("the limit on open files leaves room for only {files} connections");
    }
    let most_streams = streams.min(files - connections.min(files.div_ceil(4)));
    let open_streams = Arc::new(AtomicUsize::new(0));
    let bounds = Bounds {
        connections,
        streams: Some(open_streams.clone()),
        files,
        idle: Duration::from_secs(admission.idle_timeout),
        on_refusal: || METRICS.refused.inc(),
    };
    (bounds, live::Seats::new(most_streams, open_streams))
}
