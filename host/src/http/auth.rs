//! Who is calling.

use constant_time_eq::constant_time_eq;
use warp::http::header::AUTHORIZATION;
use warp::http::{HeaderMap, HeaderName};

use super::reply::Problem;
use crate::ids::UserId;

const NEEDS_KEY: &str = "this needs the header Authorization: Bearer <API key>";

/// Has no `Debug` or `Display`, so that it cannot end up in a log.
#[derive(Clone)]
pub(crate) struct ApiKey(String);

impl ApiKey {
    pub(crate) fn new(key: &str) -> anyhow::Result<Self> {
        anyhow::ensure!(!key.is_empty(), "the API key is empty");
        anyhow::ensure!(
            key.len() <= 1024 && key.bytes().all(|byte| byte.is_ascii_graphic()),
            "the API key must be at most 1024 printable ASCII characters, without spaces"
        );
        Ok(Self(key.into()))
    }

    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }

    fn is(&self, token: &str) -> bool {
        constant_time_eq(token.as_bytes(), self.0.as_bytes())
    }
}

pub(crate) struct Keys {
    pub(crate) api: ApiKey,
    pub(crate) edge: Option<ApiKey>,
}

#[derive(Clone, Copy)]
pub(super) enum Caller {
    Anonymous,
    /// Has the API key, and may act for a user.
    BackEnd(Option<UserId>),
    /// Has the edge key, and may only report.
    Edge,
}

impl Caller {
    /// Wrong credentials are refused even where none are needed, so that a mistake shows at once.
    pub(super) fn identify(headers: &HeaderMap, keys: &Keys) -> Result<Self, Problem> {
        let mut users = headers.get_all(const { HeaderName::from_static("x-user-id") }).into_iter();
        let user = users.next();
        let Some(authorization) = headers.get(AUTHORIZATION) else {
            return match user {
                Some(_) => Err(Problem::unauthorized("X-User-Id counts only with the API key")),
                None => Ok(Self::Anonymous),
            };
        };
        let (_, token) = (authorization.to_str().ok())
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| Problem::unauthorized(NEEDS_KEY))?;
        let token = token.trim_start();
        if keys.edge.as_ref().is_some_and(|key| key.is(token)) {
            return Ok(Self::Edge);
        }
        if !keys.api.is(token) {
            return Err(Problem::unauthorized("the API key is wrong"));
        }
        if users.next().is_some() {
            return Err(Problem::bad_request("X-User-Id is given more than once"));
        }
        let user = user.map(|id| String::from_utf8_lossy(id.as_bytes()).parse()).transpose()?;
        Ok(Self::BackEnd(user))
    }

    pub(super) fn user(self) -> Option<UserId> {
        match self {
            Self::Anonymous | Self::Edge => None,
            Self::BackEnd(user) => user,
        }
    }

    pub(super) fn require_key(self) -> Result<(), Problem> {
        match self {
            Self::Anonymous | Self::Edge => Err(Problem::unauthorized(NEEDS_KEY)),
            Self::BackEnd(_) => Ok(()),
        }
    }

    pub(super) fn require_edge(self) -> Result<(), Problem> {
        match self {
            Self::Edge => Ok(()),
            _ => {
                Err(Problem::unauthorized("this needs the header Authorization: Bearer <edge key>"))
            }
        }
    }

    pub(super) fn require_user(self) -> Result<UserId, Problem> {
        self.require_key()?;
        self.user().ok_or_else(|| Problem::bad_request("name the user in the header X-User-Id"))
    }
}
