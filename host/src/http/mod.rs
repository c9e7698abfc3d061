//! The routes.
//!
//! One warp filter takes every request apart and one `match` routes it. A chain of filters would
//! try each route in turn, and could not tell a wrong method or a bad id from an unknown path.

mod auth;
mod input;
mod likes;
mod posts;
mod reply;
mod server;
mod status;

use std::sync::Arc;

use tokio::net::TcpListener;
use warp::Filter;
use warp::http::{HeaderMap, Method, StatusCode};
use warp::path::FullPath;

pub(crate) use self::auth::ApiKey;
use self::auth::Caller;
use self::input::Body;
use self::reply::{Problem, Reply};
use crate::app::App;

struct Api {
    app: Arc<App>,
    key: ApiKey,
}

pub(crate) async fn serve(
    listener: TcpListener,
    app: Arc<App>,
    key: ApiKey,
    shutdown: impl Future<Output = ()>,
) {
    let api = Arc::new(Api { app, key });
    let query = warp::query::raw().or(warp::any().map(String::new)).unify();
    let filter = warp::method()
        .and(warp::path::full())
        .and(query)
        .and(warp::header::headers_cloned())
        .and(warp::body::stream())
        .then(move |method: Method, path: FullPath, query: String, headers: HeaderMap, body| {
            let api = api.clone();
            async move {
                let reply = api.route(&method, path.as_str(), &query, &headers, body).await;
                reply.unwrap_or_else(Problem::into_response)
            }
        })
        // Only taking the body twice is rejected.
        .or(warp::any().map(|| Problem::bad_request("unreadable request").into_response()))
        .unify();
    server::run(listener, filter, shutdown).await;
}

impl Api {
    async fn route(
        &self,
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

        let Some(path) = path.strip_prefix("/v1/") else {
            return match (path, thumbup_web::asset(path)) {
                (_, Some(asset)) => only_get().map(|()| status::dashboard(asset)),
                ("/healthz", _) => only_get().map(|()| status::healthy()),
                ("/metrics", _) => only_get().map(|()| status::metrics()),
                ("/readyz", _) => {
                    only_get()?;
                    status::ready(app).await
                }
                _ => Err(unknown()),
            };
        };

        let caller = Caller::identify(headers, &self.key)?;
        let segments: Vec<&str> = path.splitn(4, '/').collect();
        match (&segments[..], method) {
            (["posts", id], "GET") => posts::get(app, caller, id.parse()?).await,
            (["posts", id], "PUT") => Box::pin(posts::put(app, caller, id.parse()?, body)).await,
            (["posts", id], "DELETE") => Box::pin(posts::delete(app, caller, id.parse()?)).await,
            (["posts", _], _) => Err(Problem::wrong_method("GET, PUT, DELETE")),
            (["posts", id, "like"], "PUT") => likes::set(app, caller, id.parse()?, true).await,
            (["posts", id, "like"], "DELETE") => likes::set(app, caller, id.parse()?, false).await,
            (["posts", _, "like"], _) => Err(Problem::wrong_method("PUT, DELETE")),
            (["likes"], "GET") => Box::pin(likes::lookup(app, caller, query)).await,
            (["hot"], "GET") => status::hot(app, caller, query),
            (["hot", "snapshot"], "GET") => status::snapshot(app, caller),
            (["stats"], "GET") => status::stats(app, caller),
            (["likes" | "hot" | "stats"] | ["hot", "snapshot"], _) => {
                Err(Problem::wrong_method("GET"))
            }
            _ => Err(unknown()),
        }
    }
}
