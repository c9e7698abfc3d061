//! What browsers and shared caches may do with a post or another target.

use bytes::Bytes;
use headers::{ETag, HeaderMapExt, IfNoneMatch};
use thumbup_store::Target;
use warp::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, VARY, X_CONTENT_TYPE_OPTIONS};
use warp::http::{HeaderMap, HeaderValue, StatusCode};
use warp::reply::Response;

use super::auth::Caller;
use crate::app::App;
use crate::service::Seen;
use crate::tiers::tier::Tier;
use crate::tiers::view::{PostText, tag_of};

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

impl Sharing {
    /// A reply to a caller without credentials is one that anyone may read, or it would be a refusal.
    pub(super) fn of(app: &App, caller: &Caller, target: &Target, tier: Tier) -> Self {
        match (tier, caller) {
            (Tier::Stale, _) => Self::Never,
            // Only for a post: another target also counts as L1, hot or not, when the Bloom filter
            // says that it has no reactions.
            (Tier::L1, Caller::Anonymous) if target.post().is_some() => Self::Hot,
            // Behind a cache, the host sees a viral target only just after L1's copy has aged.
            (_, Caller::Anonymous) if app.l1.holds(&target.into()) => Self::Hot,
            (_, Caller::Anonymous) => Self::Cold,
            _ => Self::Private,
        }
    }
}

/// The JSON, or 304 if the client has it. Also gives the size of the body.
pub(super) fn json(json: Vec<u8>, sharing: Sharing, request: &HeaderMap) -> (Response, usize) {
    let tag = tag_of(&json);
    tagged(json.into(), tag, sharing, request)
}

/// The post, or 304 if the client has it. Also gives the size of the body.
pub(super) fn post(
    view: &PostText,
    seen: &Seen,
    sharing: Sharing,
    request: &HeaderMap,
) -> (Response, usize) {
    let liked = match seen.liked() {
        Some(true) => [r#","liked":true"#, "-1"],
        Some(false) => [r#","liked":false"#, "-0"],
        None => [""; 2],
    };
    let locked = if seen.is_locked { [r#","locked":true"#, "-l"] } else { [""; 2] };
    // Before the closing brace, or the closing quote.
    let insert = |text: &Bytes, part: usize| match [liked[part], locked[part]].map(str::as_bytes) {
        [[], []] => text.clone(),
        [liked, locked] => {
            let (start, end) = text.split_at(text.len() - 1);
            [start, liked, locked, end].concat().into()
        }
    };
    let (json, tag) = (insert(&view.json, 0), insert(&view.tag, 1));
    tagged(json, tag, sharing, request)
}

fn tagged(json: Bytes, tag: Bytes, sharing: Sharing, request: &HeaderMap) -> (Response, usize) {
    let is_unchanged = request.typed_get::<IfNoneMatch>().is_some_and(|known| {
        let tag = String::from_utf8_lossy(&tag).parse::<ETag>();
        tag.is_ok_and(|tag| !known.precondition_passes(&tag))
    });

    let body = if is_unchanged { Bytes::new() } else { json };
    let (size, mut response) = (body.len(), Response::new(body.into()));
    // This is the hot path, so the map is sized once and the values are checked when compiling.
    let headers = response.headers_mut();
    *headers = HeaderMap::with_capacity(7);
    let control = match sharing {
        Sharing::Hot => {
            const { HeaderValue::from_static("public, max-age=1, stale-while-revalidate=1") }
        }
        Sharing::Cold => const { HeaderValue::from_static("no-cache") },
        Sharing::Private => const { HeaderValue::from_static("private, no-cache") },
        Sharing::Never => const { HeaderValue::from_static("private, no-store") },
    };
    headers.insert(CACHE_CONTROL, control);
    headers.insert(VARY, const { HeaderValue::from_static("Authorization, Cookie") });
    headers.insert(X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    headers.insert(ETAG, HeaderValue::from_maybe_shared(tag).expect("hexadecimal in quotes"));
    if is_unchanged {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
    } else {
        headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    }
    (response, size)
}
