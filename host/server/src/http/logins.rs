//! `/v1/login` and `/v1/logout`, and the cookie.

use std::sync::Once;

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_backends::error::Error;
use thumbup_store::{User, rfc3339};
use warp::Reply as _;
use warp::http::header::{AUTHORIZATION, ORIGIN, SET_COOKIE};
use warp::http::{HeaderMap, HeaderValue, StatusCode};
use warp::reply::Response;

use super::auth::{Caller, NEEDS_USER};
use super::cookie::{NAME, cookie};
use super::origins::is_cross_site;
use super::reply::{self, Problem, Reply};
use super::schema::{AnyId, DateTime};
use crate::app::App;
use crate::http::credentials::Trust;

const CROSS_SITE: &str = "the page and this API are on different sites, so the browser neither keeps \
                          nor sends the SameSite login cookie; give both one host name (localhost \
                          and 127.0.0.1 are two), or send a token";

#[derive(Serialize, JsonSchema)]
pub(super) struct Login<'a> {
    #[schemars(with = "DateTime")]
    expires_at: String,
    #[schemars(with = "AnyId")]
    user_id: &'a User,
    /// Why the browser will not keep the cookie.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    warning: Option<&'a str>,
}

/// Only a token will do, so that a login cannot prolong itself.
pub(super) async fn log_in(
    app: &App,
    trust: &Trust,
    caller: &Caller,
    headers: &HeaderMap,
) -> Reply {
    if let Caller::Unchecked(why) = caller
        && headers.contains_key(AUTHORIZATION)
    {
        return Err(Error::Busy(why).into());
    }
    let Caller::Token(user) = caller else {
        return Err(Problem::unauthorized(
            "this needs the header Authorization: Bearer <token of a signed-in user>",
        ));
    };
    let reply = |until, warning: Option<&str>| {
        reply::json(&Login { expires_at: rfc3339(until), user_id: user, warning })
    };
    start(app, trust, (user, false), headers, reply).await
}

/// `reply` is given the time of expiry, and a warning if the browser will drop the cookie. A login that
/// the request already has goes on, since another tab may be using it.
pub(super) async fn start(
    app: &App,
    trust: &Trust,
    (user, is_dev): (&User, bool),
    headers: &HeaderMap,
    reply: impl FnOnce(i64, Option<&str>) -> Response,
) -> Reply {
    let (login, until) = app.logins.start(user, trust.login_seconds, is_dev).await?;
    let warning = is_cross_site(headers).then_some(CROSS_SITE);
    if let Some(warning) = warning {
        static LOGGED: Once = Once::new();
        LOGGED.call_once(|| tracing::warn!("a login will not work: {warning}"));
    }
    Ok(with_cookie(reply(until, warning), &login.to_string(), trust.login_seconds, headers))
}

pub(super) async fn log_out(
    app: &App,
    trust: &Trust,
    caller: &Caller,
    headers: &HeaderMap,
) -> Reply {
    if let Some(login) = cookie(headers) {
        let was_looked_up = trust.honours(&login) && !headers.contains_key(AUTHORIZATION);
        let holds = match caller {
            Caller::Cookie(_) => true,
            Caller::Unchecked(why) => return Err(Error::Busy(why).into()),
            Caller::Anonymous if was_looked_up => false,
            // It has not been looked up: a header came first, or only other hosts honour it.
            _ => app.logins.holds(&login).await?,
        };
        if holds {
            app.logins.end(&login).await?;
        }
    }
    Ok(with_cookie(StatusCode::NO_CONTENT.into_response(), "", 0, headers))
}

/// Tells a page that was refused for want of a user why its cookie did not arrive.
pub(super) fn explain_missing_cookie(mut problem: Problem, request: &HeaderMap) -> Problem {
    if problem.detail == NEEDS_USER && is_cross_site(request) && cookie(request).is_none() {
        problem.detail = format!("{NEEDS_USER}; {CROSS_SITE}");
    }
    problem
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
