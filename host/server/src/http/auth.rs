//! Who is calling.

use std::borrow::Cow;

use thumbup_backends::error::Error;
use thumbup_store::{Readers, Type, User, UserIds, Writers};
use warp::http::header::{AUTHORIZATION, COOKIE};
use warp::http::{HeaderMap, HeaderName, HeaderValue};

use super::reply::Problem;
use crate::http::credentials::{
    Login, Logins, Standing, Trust, is_guest_id, looks_like_guest_token,
};

const NEEDS_KEY: &str = "this needs the header Authorization: Bearer <API key>";
pub(super) const NEEDS_USER: &str =
    "this needs a user: a token, a login, or the API key with X-User-Id";
const NO_GUESTS: &str =
    r#"a guest may only read and react, and only on a type that has "guests": true"#;
const UNLISTED: &str = r#"only the API key may list this type's ids, unless it has "listed": true"#;
const ONLY_KEY_WRITES: &str =
    r#"this type has "write": "key", so only a back end may react for a user"#;
const UNCHECKED_LOGIN: &str = "logins cannot be checked just now";
const UNCHECKED_TOKEN: &str =
    "the token cannot be checked just now, for want of the identity provider's keys";

#[derive(Clone)]
pub(super) enum Caller {
    Anonymous,
    /// Has the API key, and may act for a user.
    BackEnd(Option<User>),
    /// Has the edge key, and may only report.
    Edge,
    /// Has the view key, and may only look at the dashboard.
    Viewer,
    Token(User),
    Cookie(User),
    /// Has a guest's token, ours or an identity provider's. It is nobody, until [`on`](Self::on)
    /// finds a type that takes guests.
    Guest(User),
    /// A guest on a type that takes guests.
    WelcomeGuest(User),
    /// Has a login or a token that cannot be checked just now, as the text says. It may read what anyone may.
    Unchecked(&'static str),
}

/// A request's credentials. Keys are checked at once; the rest waits for [`check`](Self::check).
pub(super) enum Claim<'a> {
    Known(Caller),
    Token(&'a str),
    Guest(&'a str),
    Login(Login),
}

impl<'a> Claim<'a> {
    /// A wrong header is refused even where none is needed, so that a mistake shows at once.
    pub(super) fn read(headers: &'a HeaderMap, trust: &Trust) -> Result<Self, Problem> {
        let mut users = headers.get_all(const { HeaderName::from_static("x-user-id") }).into_iter();
        let user = users.next();
        let without_key = |claim| match user {
            Some(_) => Err(Problem::unauthorized("X-User-Id counts only with the API key")),
            None => Ok(claim),
        };
        let Some(authorization) = headers.get(AUTHORIZATION) else {
            let login = super::cookie::cookie(headers);
            return without_key(login.map_or(Self::Known(Caller::Anonymous), Self::Login));
        };
        let (_, token) = (authorization.to_str().ok())
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| Problem::unauthorized("Authorization must be Bearer <key or token>"))?;
        let token = token.trim_start();
        if trust.edge.get().has(token) {
            return without_key(Self::Known(Caller::Edge));
        }
        if trust.view.get().has(token) {
            return without_key(Self::Known(Caller::Viewer));
        }
        if !trust.api.get().has(token) {
            if looks_like_guest_token(token) {
                return without_key(Self::Guest(token));
            }
            return match (token.split('.').count() == 3, &trust.tokens) {
                (true, Some(_)) => without_key(Self::Token(token)),
                (true, None) => Err(Problem::unauthorized("this host has no key for tokens")),
                (false, _) => Err(Problem::unauthorized("the API key is wrong")),
            };
        }
        if users.next().is_some() {
            return Err(Problem::bad_request("X-User-Id is given more than once"));
        }
        let user = user.map(|id| str::from_utf8(id.as_bytes())).transpose();
        let user = user.map_err(|_| Problem::bad_request("X-User-Id must be UTF-8"))?;
        let user = user.map(str::parse).transpose()?;
        Ok(Self::Known(Caller::BackEnd(user)))
    }

    /// Only the headers that [`read`](Self::read) needs, which share no memory with the request's.
    pub(super) fn copy_of(headers: &HeaderMap) -> HeaderMap {
        let name = if headers.contains_key(AUTHORIZATION) { AUTHORIZATION } else { COOKIE };
        let values = headers
            .get_all(&name)
            .into_iter()
            .filter_map(|it| HeaderValue::from_bytes(it.as_bytes()).ok());
        values.map(|value| (name.clone(), value)).collect()
    }

    /// What a token says of its end, in Unix seconds. It is not checked here. Only a stream asks, once, so
    /// [`Caller`] does not carry it through every request.
    pub(super) fn expiry(&self) -> Option<i64> {
        let Self::Token(token) = self else { return None };
        let claims: serde_json::Value =
            jsonwebtoken::dangerous::insecure_decode(token).ok()?.claims;
        claims["exp"].as_f64().map(|exp| exp as i64)
    }

    pub(super) fn has_key(&self) -> bool {
        matches!(self, Self::Known(Caller::BackEnd(_) | Caller::Edge))
    }

    /// A browser keeps sending a login that has ended, so that counts as none.
    pub(super) async fn check(self, trust: &Trust, logins: &Logins) -> Result<Caller, Problem> {
        match (self, &trust.tokens) {
            (Self::Known(caller), _) => Ok(caller),
            (Self::Token(token), Some(tokens)) => match tokens.user(token).await {
                Ok(Some((user, _))) if is_guest_id(&user) => {
                    Err(Problem::unauthorized("the token has a user id that is kept for guests"))
                }
                Ok(Some((user, Standing::SignedIn))) => Ok(Caller::Token(user)),
                Ok(Some((user, Standing::Guest))) => Ok(Caller::Guest(user)),
                Ok(Some((_, Standing::SignedOut))) => Ok(Caller::Anonymous),
                Ok(None) => Ok(Caller::Unchecked(UNCHECKED_TOKEN)),
                Err(fault) => Err(Problem::unauthorized(&format!("the token {fault}"))),
            },
            (Self::Guest(token), _) => {
                logins.guest_key.verify(token).map(Caller::Guest).ok_or_else(|| {
                    Problem::unauthorized(
                        "the guest's token is not from here; get one by POST /v1/guests",
                    )
                })
            }
            (Self::Login(login), _) if trust.honours(&login) => {
                Ok(match Box::pin(logins.holds(&login)).await {
                    Ok(true) => Caller::Cookie(login.user),
                    Ok(false) => Caller::Anonymous,
                    Err(_) => Caller::Unchecked(UNCHECKED_LOGIN),
                })
            }
            _ => Ok(Caller::Anonymous),
        }
    }
}

/// The guest whose token a body has: one of ours, or that of an identity provider's anonymous account.
pub(super) async fn guest_of(token: &str, trust: &Trust, logins: &Logins) -> Result<User, Problem> {
    let claim =
        if looks_like_guest_token(token) { Claim::Guest(token) } else { Claim::Token(token) };
    let why = match claim.check(trust, logins).await {
        Ok(Caller::Guest(guest)) => return Ok(guest),
        Ok(Caller::Unchecked(why)) => return Err(Error::Busy(why).into()),
        Ok(Caller::Token(_)) => "it is that of a user who has signed in".into(),
        Ok(_) => "it is not from POST /v1/guests".into(),
        Err(problem) => problem.detail,
    };
    Err(Problem::bad_request(format!("guest_token is not a guest's token: {why}")))
}

impl Caller {
    /// With the user as the database knows them. Cookies and guests have ids that a host wrote.
    pub(super) fn resolve(self, ids: UserIds) -> Self {
        match self {
            Self::BackEnd(Some(user)) => Self::BackEnd(Some(ids.resolve(user))),
            Self::Token(user) => Self::Token(ids.resolve(user)),
            other => other,
        }
    }

    /// What the caller is to one type's targets.
    pub(super) fn on(&self, of: &Type) -> Cow<'_, Self> {
        match self {
            Self::Guest(user) if of.definition.guests => {
                Cow::Owned(Self::WelcomeGuest(user.clone()))
            }
            _ => Cow::Borrowed(self),
        }
    }

    /// The user or the guest that it is, whatever it may do.
    pub(super) fn identity(&self) -> Option<&User> {
        if let Self::Guest(user) = self { Some(user) } else { self.user() }
    }

    pub(super) fn user(&self) -> Option<&User> {
        match self {
            Self::Anonymous | Self::Edge | Self::Viewer | Self::Unchecked(_) | Self::Guest(_) => {
                None
            }
            Self::BackEnd(user) => user.as_ref(),
            Self::Token(user) | Self::Cookie(user) | Self::WelcomeGuest(user) => Some(user),
        }
    }

    pub(super) fn require_key(&self) -> Result<(), Problem> {
        match self {
            Self::BackEnd(_) => Ok(()),
            Self::Viewer => Err(Problem::forbidden("the view key can only look at the dashboard")),
            _ if self.identity().is_some() => Err(Problem::forbidden(NEEDS_KEY)),
            _ => Err(Problem::unauthorized(NEEDS_KEY)),
        }
    }

    pub(super) fn require_viewer(&self) -> Result<(), Problem> {
        if matches!(self, Self::Viewer) { Ok(()) } else { self.require_key() }
    }

    pub(super) fn may_read(&self, readers: Readers) -> bool {
        let rank = match self {
            Self::BackEnd(_) => Readers::Key,
            Self::Token(_) | Self::Cookie(_) => Readers::User,
            _ => Readers::Anyone,
        };
        rank >= readers
    }

    pub(super) fn require(&self, readers: Readers) -> Result<(), Problem> {
        match readers {
            _ if self.may_read(readers) => Ok(()),
            Readers::Key => self.require_key(),
            _ if matches!(self, Self::WelcomeGuest(_)) => {
                Err(Problem::forbidden("this type is read only by users, and not by guests"))
            }
            _ => self.require_user().map(drop),
        }
    }

    pub(super) fn require_writer(&self, of: &Type) -> Result<&User, Problem> {
        let user = self.require_user()?;
        let is_allowed = of.definition.write == Writers::User || matches!(self, Self::BackEnd(_));
        is_allowed.then_some(user).ok_or_else(|| Problem::forbidden(ONLY_KEY_WRITES))
    }

    /// For a reply with ids that the caller did not name.
    pub(super) fn require_listing(&self, of: &Type) -> Result<(), Problem> {
        self.require(of.definition.read)?;
        let is_allowed = of.definition.listed || self.may_read(Readers::Key);
        is_allowed.then_some(()).ok_or_else(|| Problem::forbidden(UNLISTED))
    }

    pub(super) fn require_edge(&self) -> Result<(), Problem> {
        match self {
            Self::Edge => Ok(()),
            _ => {
                Err(Problem::unauthorized("this needs the header Authorization: Bearer <edge key>"))
            }
        }
    }

    pub(super) fn require_user(&self) -> Result<&User, Problem> {
        self.user().ok_or_else(|| match self {
            Self::BackEnd(_) => Problem::bad_request("name the user in the header X-User-Id"),
            Self::Unchecked(why) => Error::Busy(why).into(),
            Self::Guest(_) => Problem::forbidden(NO_GUESTS),
            _ => Problem::unauthorized(NEEDS_USER),
        })
    }
}
