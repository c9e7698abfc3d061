//! What a token must say, once its signature holds.

use std::sync::Arc;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use serde::Deserialize;
use serde_json::Value;
use thumbup_store::{User, UserId};

/// For clocks that differ.
const LEEWAY_SECONDS: u64 = 5;

/// How far a token's bearer has signed in.
#[derive(Clone, Copy)]
pub(crate) enum Standing {
    SignedIn,
    /// The provider gives such an account to anyone who asks.
    Guest,
    /// A step of signing in is still to be done.
    SignedOut,
}

/// Why a token is refused. It completes the sentence "the token …".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("is longer than 8,192 bytes")]
    TooLong,
    #[error("is malformed")]
    Malformed,
    #[error("is signed with a key that the identity provider does not list")]
    UnknownKey,
    #[error("is signed with another algorithm")]
    Algorithm,
    #[error("has a wrong signature")]
    Signature,
    #[error("has expired")]
    Expired,
    #[error("is not valid yet")]
    Early,
    #[error("has another issuer")]
    Issuer,
    #[error("is for another audience")]
    Audience,
    #[error("lacks exp, iss or aud")]
    Incomplete,
    #[error("has no user id in {0}")]
    NoUser(Arc<str>),
    #[error("is a program's own, and not a user's")]
    Program,
}

impl From<jsonwebtoken::errors::Error> for Fault {
    fn from(error: jsonwebtoken::errors::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidSignature => Self::Signature,
            ErrorKind::ExpiredSignature => Self::Expired,
            ErrorKind::ImmatureSignature => Self::Early,
            ErrorKind::InvalidIssuer => Self::Issuer,
            ErrorKind::InvalidAudience => Self::Audience,
            ErrorKind::InvalidAlgorithm => Self::Algorithm,
            ErrorKind::MissingRequiredClaim(_) => Self::Incomplete,
            _ => Self::Malformed,
        }
    }
}

#[derive(Clone)]
pub(super) struct ClaimRules {
    issuer: String,
    audience: String,
    user_claim: Arc<str>,
}

impl ClaimRules {
    pub(super) fn new(issuer: &str, audience: &str, user_claim: &str) -> Self {
        Self { issuer: issuer.into(), audience: audience.into(), user_claim: user_claim.into() }
    }

    /// The rules that the library checks. They let a token without `aud` through to [`Self::user`].
    pub(super) fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["exp", "iss"]);
        (validation.validate_nbf, validation.leeway) = (true, LEEWAY_SECONDS);
        validation
    }

    /// The user of claims that have passed [`Self::validation`].
    pub(super) fn user(&self, claims: &Value) -> Result<(User, Standing), Fault> {
        let client = claims.get("client_id").or_else(|| claims.get("azp"));
        match claims.get("aud") {
            Some(Value::Null) => return Err(Fault::Incomplete),
            // It alone counts: a token that our client got for another API is not for us.
            Some(_) => {}
            None => {
                if *client.ok_or(Fault::Incomplete)? != self.audience {
                    return Err(Fault::Audience);
                }
            }
        }
        let user = claims.get(&*self.user_claim).and_then(|id| match id {
            Value::String(text) => text.parse().ok(),
            number => UserId::deserialize(number).ok().map(User::from),
        });
        let user: User = user.ok_or_else(|| Fault::NoUser(self.user_claim.clone()))?;
        if client.and_then(Value::as_str).is_some_and(|it| is_client_itself(it, &user, claims)) {
            return Err(Fault::Program);
        }
        Ok((user, standing(claims)))
    }
}

/// A client that signs in as itself is its own subject (RFC 9068). Auth0 adds a suffix to that, and
/// Keycloak gives the client an account.
fn is_client_itself(client: &str, user: &User, claims: &Value) -> bool {
    matches!(user, User::Text(id) if id.trim_end_matches("@clients") == client)
        || claims["preferred_username"] == format!("service-account-{}", client.to_lowercase())
}

/// By the claims of Clerk, Supabase and Firebase, in that order.
fn standing(claims: &Value) -> Standing {
    if claims["sts"] == "pending" {
        Standing::SignedOut
    } else if claims["is_anonymous"] == true
        || claims["firebase"]["sign_in_provider"] == "anonymous"
    {
        Standing::Guest
    } else {
        Standing::SignedIn
    }
}
