//! What browsers and shared caches may do with a post.

use bytes::Bytes;
use headers::{ETag, HeaderMapExt, IfNoneMatch};
use warp::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, VARY};
use warp::http::{HeaderMap, HeaderValue, StatusCode};
use warp::reply::Response;

use super::reply;
use crate::cache::PostView;

#[derive(Clone, Copy)]
pub(super) enum Sharing {
    /// The same for everyone, and asked for often enough to be worth a second in any cache.
    Hot,
    /// The same for everyone.
    Cold,
    Private,
    /// Old already.
    Never,
}

/// The post, or 304 if the client has it. Also gives the size of the body.
pub(super) fn post(
    view: &PostView,
    liked: Option<bool>,
    sharing: Sharing,
    request: &HeaderMap,
) -> (Response, usize) {
    let replace_last = |text: &Bytes, end: &str| [&text[..text.len() - 1], end.as_bytes()].concat();
    let (json, tag) = match liked {
        None => (view.json.clone(), view.tag.clone()),
        Some(liked) => {
            let (field, mark) =
                if liked { (r#","liked":true}"#, "-1\"") } else { (r#","liked":false}"#, "-0\"") };
            (replace_last(&view.json, field).into(), replace_last(&view.tag, mark).into())
        }
    };
    let is_unchanged = request.typed_get::<IfNoneMatch>().is_some_and(|known| {
        let tag = String::from_utf8_lossy(&tag).parse::<ETag>();
        tag.is_ok_and(|tag| !known.precondition_passes(&tag))
    });

    let body = if is_unchanged { Bytes::new() } else { json };
    let (size, mut response) = (body.len(), reply::bytes("application/json", body));
    if is_unchanged {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
        response.headers_mut().remove(CONTENT_TYPE);
    }
    let control = match sharing {
        Sharing::Hot => "public, max-age=1, stale-while-revalidate=1",
        Sharing::Cold => "no-cache",
        Sharing::Private => "private, no-cache",
        Sharing::Never => "private, no-store",
    };
    reply::set(&mut response, CACHE_CONTROL, control);
    reply::set(&mut response, VARY, "Authorization");
    let tag = HeaderValue::from_maybe_shared(tag).expect("hexadecimal digits in quotes");
    response.headers_mut().insert(ETAG, tag);
    (response, size)
}
