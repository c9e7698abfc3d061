//! `/v1/login` and `/v1/logout`, and the cookie.

use serde_json::json;
use warp::Reply as _;
use warp::http::header::{ORIGIN, SET_COOKIE};
use warp::http::{HeaderMap, HeaderValue, StatusCode};
use warp::reply::Response;

use super::auth::Caller;
use super::reply::{self, Problem, Reply};
use crate::app::App;
use crate::auth::{Login, Trust};
use crate::ids::UserId;
use crate::model::rfc3339;

/// `deploy/nginx.conf` and the edge worker look for this name too.
const NAME: &str = "thumbup_login";

pub(super) fn cookie(headers: &HeaderMap) -> Option<Login> {
    // `headers::Cookie` skips a whole line if another site's cookie in it is not ASCII.
    let lines = headers.get_all(warp::http::header::COOKIE).into_iter();
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.find_map(|pair| {
        let value = pair.trim_ascii().strip_prefix(NAME.as_bytes())?.strip_prefix(b"=")?;
        Login::parse(str::from_utf8(value).ok()?)
    })
}

/// Only a token will do, so that a login cannot prolong itself.
pub(super) async fn log_in(app: &App, trust: &Trust, caller: Caller, headers: &HeaderMap) -> Reply {
    let Caller::Token(user) = caller else {
        return Err(Problem::unauthorized("this needs the header Authorization: Bearer <token>"));
    };
    let reply = |until| reply::json(&json!({"user_id": user, "expires_at": rfc3339(until)}));
    start(app, trust, (user, false), headers, reply).await
}

/// `reply` is given the time of expiry.
pub(super) async fn start(
    app: &App,
    trust: &Trust,
    (user, is_dev): (UserId, bool),
    headers: &HeaderMap,
    reply: impl FnOnce(i64) -> Response,
) -> Reply {
    end(app, headers).await?;
    let (login, until) = app.logins.start(user, trust.login_seconds, is_dev).await?;
    Ok(with_cookie(reply(until), &login.to_string(), trust.login_seconds, headers))
}

pub(super) async fn log_out(app: &App, headers: &HeaderMap) -> Reply {
    end(app, headers).await?;
    Ok(with_cookie(StatusCode::NO_CONTENT.into_response(), "", 0, headers))
}

async fn end(app: &App, headers: &HeaderMap) -> Result<(), Problem> {
    if let Some(login) = cookie(headers)
        && app.logins.holds(&login).await?
    {
        app.logins.end(&login).await?;
    }
    Ok(())
}

/// Anyone's word counts for TLS: a lie can only make the liar's own cookie stricter.
fn with_cookie(mut response: Response, value: &str, seconds: u32, request: &HeaderMap) -> Response {
    let says_tls = |name| request.get(name).is_some_and(|it| it.as_bytes().starts_with(b"https"));
    let secure =
        if says_tls("x-forwarded-proto") || says_tls(ORIGIN.as_str()) { "; Secure" } else { "" };
    let cookie =
        format!("{NAME}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    response.headers_mut().insert(SET_COOKIE, HeaderValue::try_from(cookie).expect("plain ASCII"));
    response
}
