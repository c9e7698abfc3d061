//! What a host answers while it cannot start yet.

use std::io;
use std::sync::Arc;

use thumbup_backends::tasks;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use warp::Filter;
use warp::http::StatusCode;
use warp::path::FullPath;

use super::reply::Problem;
use super::server::{self, Bounds};
use super::status;

/// Until `work` ends, the host is healthy, and every other request gets 503 with `why`.
pub(crate) async fn refuse_during<T>(
    listener: &TcpListener,
    why: &str,
    work: impl Future<Output = T>,
) -> io::Result<T> {
    let listener = TcpListener::from_std(socket2::SockRef::from(listener).try_clone()?.into())?;
    let why: Arc<str> = why.into();
    let routes = warp::path::full().map(move |path: FullPath| match path.as_str() {
        "/healthz" => status::healthy(),
        _ => Problem::new(StatusCode::SERVICE_UNAVAILABLE, &*why).retry_after(1).into_response(),
    });
    let (_until_done, done) = oneshot::channel::<()>();
    let done = async { drop(done.await) };
    tasks::job("refusals", server::run(listener, Bounds::SMALL, move |_| routes.clone(), done));
    Ok(work.await)
}
