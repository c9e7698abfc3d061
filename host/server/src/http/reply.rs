//! Responses, and the one place where an error becomes a status.

use std::fmt::Display;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use thumbup_backends::error::Error;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{BadId, BadName, JobState, Obstacle, Presence, Refusal};
use warp::Reply as _;
use warp::http::StatusCode;
use warp::http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use warp::reply::Response;

use crate::observe::metrics::METRICS;
use crate::tiers::tier::Tier;

pub(super) type Reply = Result<Response, Problem>;

pub(super) fn bytes(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(body.into().into());
    set(&mut response, CONTENT_TYPE, content_type);
    set(&mut response, X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(&mut response, CACHE_CONTROL, "private, no-store");
    response
}

/// An error makes hyper close the connection, so no client takes a part for the whole.
pub(super) fn stream<T: Into<Bytes> + 'static, E: std::error::Error + Send + Sync + 'static>(
    content_type: &'static str,
    chunks: impl Stream<Item = Result<T, E>> + Send + 'static,
) -> Response {
    // Only to be `Sync`, as warp demands.
    let mut chunks = Mutex::new(chunks.boxed());
    let chunks =
        futures_util::stream::poll_fn(move |context| chunks.get_mut().poll_next_unpin(context));
    let mut response = bytes(content_type, "");
    *response.body_mut() = warp::reply::stream(chunks).into_response().into_body();
    response
}

pub(super) fn binary(body: Vec<u8>) -> Response {
    bytes("application/octet-stream", body)
}

pub(super) fn json(body: &impl Serialize) -> Response {
    // Room for a usual feed.
    let mut json = Vec::with_capacity(2_048);
    serde_json::to_writer(&mut json, body).expect("plain data");
    bytes("application/json", json)
}

pub(super) fn with_status(mut response: Response, status: StatusCode) -> Response {
    *response.status_mut() = status;
    response
}

pub(super) fn set(response: &mut Response, name: HeaderName, value: &'static str) {
    response.headers_mut().insert(name, HeaderValue::from_static(value));
}

/// 202 until the job is done, and then 204.
pub(super) fn job(state: JobState) -> Response {
    let mut response = with_status(Response::default(), StatusCode::NO_CONTENT);
    if state == JobState::Running {
        set(&mut response, RETRY_AFTER, "1");
        *response.status_mut() = StatusCode::ACCEPTED;
    }
    response
}

/// Says where a read came from (RFC 9211), and counts it.
pub(super) fn from_tier(mut response: Response, tier: Tier) -> Response {
    METRICS.reads[tier as usize].inc();
    set_cache_status(&mut response, tier);
    response
}

/// A write's reply has the header only if its counts are stale.
pub(super) fn of_write(body: &impl Serialize, is_stale: bool) -> Response {
    let mut response = json(body);
    if is_stale {
        set_cache_status(&mut response, Tier::Stale);
    }
    response
}

fn set_cache_status(response: &mut Response, tier: Tier) {
    let status = match tier {
        Tier::L1 => const { HeaderValue::from_static("thumbup; hit; detail=l1") },
        Tier::L2 => const { HeaderValue::from_static("thumbup; hit; detail=l2") },
        Tier::Database => const { HeaderValue::from_static("thumbup; fwd=miss") },
        Tier::Stale => const { HeaderValue::from_static("thumbup; hit; detail=stale") },
    };
    response.headers_mut().insert(const { HeaderName::from_static("cache-status") }, status);
}

/// An RFC 9457 problem.
pub(super) struct Problem {
    pub(super) status: StatusCode,
    pub(super) detail: String,
    header: Option<(HeaderName, HeaderValue)>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub(super) struct ProblemBody<'a> {
    detail: &'a str,
    status: u16,
    title: &'a str,
    r#type: &'a str,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), header: None }
    }

    pub(super) fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such route")
    }

    pub(super) fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(super) fn unauthorized(detail: &str) -> Self {
        let header = Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")));
        Self { header, ..Self::new(StatusCode::UNAUTHORIZED, detail) }
    }

    pub(super) fn forbidden(detail: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    /// Unlike `From<Error>`, this neither counts nor logs the error.
    pub(super) fn try_later(status: StatusCode, error: &Error) -> Self {
        Self::new(status, error.summary()).retry_after(1)
    }

    pub(super) fn retry_after(self, seconds: u64) -> Self {
        Self { header: Some((RETRY_AFTER, seconds.into())), ..self }
    }

    pub(super) fn wrong_method(allowed: &'static str) -> Self {
        let problem =
            Self::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes {allowed}"));
        Self { header: Some((ALLOW, HeaderValue::from_static(allowed))), ..problem }
    }

    pub(super) fn into_response(self) -> Response {
        let mut response = json(&ProblemBody {
            detail: &self.detail,
            status: self.status.as_u16(),
            title: self.status.canonical_reason().unwrap_or_default(),
            r#type: "about:blank",
        });
        set(&mut response, CONTENT_TYPE, "application/problem+json");
        response.headers_mut().extend(self.header);
        with_status(response, self.status)
    }
}

/// The value, or the 404 or 410 that explains why there is no such post.
pub(super) fn live<T>(id: impl Display, presence: Presence<T>) -> Result<T, Problem> {
    match presence {
        Presence::Live(value) => Ok(value),
        Presence::Absent => {
            Err(Problem::new(StatusCode::NOT_FOUND, format!("there is no post {id}")))
        }
        Presence::Deleted => Err(Problem::new(StatusCode::GONE, format!("post {id} was deleted"))),
    }
}

impl From<BadName> for Problem {
    fn from(error: BadName) -> Self {
        Self::bad_request(error.to_string())
    }
}

impl From<BadId> for Problem {
    fn from(error: BadId) -> Self {
        Self::bad_request(error.to_string())
    }
}

impl From<Obstacle> for Problem {
    fn from(obstacle: Obstacle) -> Self {
        let status = match obstacle {
            Obstacle::NoSuchPost(_) => StatusCode::NOT_FOUND,
            Obstacle::DeletedPost(_) => StatusCode::GONE,
            Obstacle::Banned(_) => StatusCode::FORBIDDEN,
            Obstacle::TooManySweeps => {
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, obstacle.to_string())
                    .retry_after(1);
            }
            Obstacle::BeingErased(_) | Obstacle::CrossingMerge | Obstacle::TooManyRestrictions => {
                StatusCode::CONFLICT
            }
        };
        Self::new(status, obstacle.to_string())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        static REFUSING: ThrottledWarning = ThrottledWarning::new("refusing requests");
        static LIMITING: ThrottledWarning = ThrottledWarning::new("limiting requests");
        static REJECTED: ThrottledWarning = ThrottledWarning::new("a request was rejected");
        let (warning, counter, status) = match error {
            Error::Store(thumbup_store::Error::Refused(refusal, _)) => {
                let status = match refusal {
                    Refusal::Banned | Refusal::TargetLocked => StatusCode::FORBIDDEN,
                    Refusal::Merging => StatusCode::CONFLICT,
                    _ => {
                        REJECTED.report(&error);
                        StatusCode::UNPROCESSABLE_ENTITY
                    }
                };
                return Self::new(status, error.summary());
            }
            Error::Limited(_) => (&LIMITING, &METRICS.limited, StatusCode::TOO_MANY_REQUESTS),
            _ => (&REFUSING, &METRICS.refused, StatusCode::SERVICE_UNAVAILABLE),
        };
        warning.report(&error);
        counter.inc();
        Self::try_later(status, &error)
    }
}
