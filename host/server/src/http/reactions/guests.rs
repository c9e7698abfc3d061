//! Making a guest, and the quotas on what guests do.

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_backends::error::Error;
use thumbup_store::{Target, User};
use warp::http::header::AUTHORIZATION;

use super::request::Request;
use crate::app::App;
use crate::http::guest_quotas::Use;
use crate::http::limits::{over_limit, subscriber};
use crate::http::reply::{self, Problem, Reply};
use crate::tiers::read::Need;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Guest")]
pub(in crate::http) struct GuestBody {
    /// Sent as `Authorization: Bearer <token>`. It does not expire.
    token: String,
}

pub(super) async fn create(app: &App, request: &Request<'_>) -> Reply {
    let takes_guests = || app.types.all().iter().any(|of| of.definition.guests);
    if !takes_guests() {
        app.types.reload().await?;
    }
    if !takes_guests() {
        return Err(Problem::forbidden(r#"no type takes guests; declare one with "guests": true"#));
    }
    let token =
        app.logins.guest_key.issue().map_err(|_| Error::Busy("the system has no randomness"))?;
    take(app, request, Use::NewGuest { token: &token }).await?;
    Ok(reply::json(&GuestBody { token }))
}

/// Taking a reaction back needs no quota. A provisional token counts as a new guest, whose signed token is returned.
pub(super) async fn admit_reaction(
    app: &App,
    request: &Request<'_>,
    target: &Target,
    guest: &User,
) -> Result<Option<String>, Problem> {
    let bearer =
        request.headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
    let signed = bearer.and_then(|(_, token)| app.logins.guest_key.exchange(token.trim_start()));
    if let Some(token) = &signed {
        take(app, request, Use::NewGuest { token }).await?;
    }
    let (seen, _) = app.reader.read_one(target, None, Need::COUNTS).await?;
    if reply::live(target.id(), seen)?.counts.is_zero() && !target.must_be_created() {
        take(app, request, Use::NewTarget(target)).await?;
    }
    take(app, request, Use::Reaction { target, guest }).await?;
    Ok(signed)
}

async fn take(app: &App, request: &Request<'_>, usage: Use<'_>) -> Result<(), Problem> {
    let limits = request.guest_limits;
    let (limit, refusal) = match usage {
        Use::NewGuest { .. } => (limits.new_guests, over_limit!("--new-guests")),
        Use::Reaction { .. } => (limits.guests_per_target, over_limit!("--guests-per-target")),
        Use::NewTarget(_) => (limits.new_guest_targets, over_limit!("--new-guest-targets")),
    };
    let taken = app.guest_quotas.take(subscriber(request.client), usage, limit).await;
    taken.map_err(|wait_ms| {
        Problem::from(Error::Limited(refusal)).retry_after(wait_ms.div_ceil(1_000))
    })
}
