//! The id that ties a line of the log to its request.

use hyper::header::HeaderValue;

tokio::task_local! {
    static REQUEST_ID: HeaderValue;
}

/// Cheaper than a span, which would cost every request what only a few need.
pub fn scope<F: Future>(id: HeaderValue, work: F) -> impl Future<Output = F::Output> {
    REQUEST_ID.scope(id, work)
}

pub fn current() -> Option<String> {
    REQUEST_ID.try_with(|id| String::from_utf8_lossy(id.as_bytes()).into()).ok()
}
