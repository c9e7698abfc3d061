//! Finds the login cookie in a request.

use warp::http::HeaderMap;

use crate::http::credentials::Login;

/// `deploy/nginx.conf` and the edge worker look for this name too.
pub(super) const NAME: &str = "thumbup_login";

pub(super) fn cookie(headers: &HeaderMap) -> Option<Login> {
    // `headers::Cookie` skips a whole line if another site's cookie in it is not ASCII.
    let lines = headers.get_all(warp::http::header::COOKIE).into_iter();
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.find_map(|pair| {
        let value = pair.trim_ascii().strip_prefix(NAME.as_bytes())?.strip_prefix(b"=")?;
        Login::parse(str::from_utf8(value).ok()?)
    })
}
