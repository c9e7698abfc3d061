//! Which other sites' pages may call: CORS, and the guard against writes that a page forges with its
//! visitor's cookie.

use warp::Reply as _;
use warp::http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN, VARY,
};
use warp::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use warp::reply::Response;

use super::reply::{self, Problem, Reply};

pub(super) struct Origins(pub(super) Vec<String>);

impl Origins {
    fn allowed<'a>(&self, request: &'a HeaderMap) -> Option<&'a HeaderValue> {
        request.get(ORIGIN).filter(|origin| self.0.iter().any(|allowed| allowed == *origin))
    }

    pub(super) fn preflight(&self, request: &HeaderMap) -> Reply {
        self.allowed(request).ok_or_else(refusal)?;
        let mut response = StatusCode::NO_CONTENT.into_response();
        reply::set(&mut response, ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, DELETE");
        reply::set(&mut response, ACCESS_CONTROL_MAX_AGE, "7200");
        // The page is trusted, and its HTTP client may add headers of its own.
        if let Some(asked) = request.get(ACCESS_CONTROL_REQUEST_HEADERS) {
            response.headers_mut().insert(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
        }
        Ok(response)
    }

    /// Lets an allowed page read the reply, errors included.
    pub(super) fn share(&self, request: &HeaderMap, response: &mut Response) {
        if self.0.is_empty() {
            return;
        }
        response.headers_mut().append(VARY, const { HeaderValue::from_static("Origin") });
        if let Some(origin) = self.allowed(request) {
            response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            reply::set(response, ACCESS_CONTROL_ALLOW_CREDENTIALS, "true");
            let exposed = "Cache-Status, ETag, Retry-After, X-Request-Id";
            reply::set(response, ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
        }
    }

    /// For a request that uses or sets the cookie, and for a guest's writes. A page can forge neither
    /// `Sec-Fetch-Site` nor `Origin`, and a client that sends neither is no browser.
    pub(super) fn require_own_page(&self, request: &HeaderMap) -> Result<(), Problem> {
        let text = |name: &str| request.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_own = match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
            (Some(site), _) => matches!(site, "same-origin" | "none"),
            (None, Some(origin)) => {
                origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(HOST.as_str()))
            }
            (None, None) => true,
        };
        if is_own || self.allowed(request).is_some() { Ok(()) } else { Err(refusal()) }
    }
}

/// Whether a browser withholds `SameSite` cookies from this request. One too old to say so is caught
/// only in the usual mistake, two names for loopback: a proxy may have rewritten any other `Host`.
pub(super) fn is_cross_site(request: &HeaderMap) -> bool {
    if let Some(site) = request.get("sec-fetch-site") {
        return site == "cross-site";
    }
    let loopback_name = |header| {
        let uri: Uri = request.get(header)?.to_str().ok()?.parse().ok()?;
        ["localhost", "127.0.0.1", "[::1]"].into_iter().find(|&name| uri.host() == Some(name))
    };
    loopback_name(ORIGIN).zip(loopback_name(HOST)).is_some_and(|(page, api)| page != api)
}

fn refusal() -> Problem {
    Problem::forbidden("this page's origin is not among --cors-origins")
}
