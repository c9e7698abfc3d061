//! What is done to a user: erasure, ban, removal of reactions, and merge.

use schemars::JsonSchema;
use serde::Deserialize;
use thumbup_store::{JobState, Sanction, Sweep};

use super::names::{self, GivenId};
use super::request::Request;
use crate::app::App;
use crate::http::auth::{self, Caller};
use crate::http::input::{self, Body};
use crate::http::reply::{self, Problem, Reply};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct Ban {
    /// Whether the user's reactions go on counting. The default is false.
    keep_reactions: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct UserMerge {
    /// The user who gets the reactions.
    into: GivenId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct GuestMerge {
    guest_token: String,
}

pub(super) async fn erase(app: &App, caller: &Caller, id: &str) -> Reply {
    caller.require_key()?;
    Ok(reply::job(app.eraser.erase(&names::user(app, id)?).await?))
}

pub(super) async fn ban(app: &App, request: &Request<'_>, id: &str, body: impl Body) -> Reply {
    request.caller.require_key()?;
    let user = names::user(app, id)?;
    let ban = match request.method {
        "PUT" => match input::optional_json::<Ban>(body).await?.keep_reactions {
            Some(true) => Sanction::BanKeepingReactions,
            _ => Sanction::Ban,
        },
        _ => Sanction::None,
    };
    Ok(reply::job(app.moderator.ban(user, ban).await??))
}

pub(super) async fn remove_reactions(app: &App, request: &Request<'_>, id: &str) -> Reply {
    request.caller.require_key()?;
    // An unset variable must not widen what cannot be undone.
    if let Some(name) = ["type", "since"]
        .into_iter()
        .find(|name| input::parameter(request.query, name).any(|it| it.is_empty()))
    {
        return Err(Problem::bad_request(format!(
            "{name} is empty; give it a value, or leave it out"
        )));
    }
    let (user, type_name) =
        (names::user(app, id)?, input::given(request.query, "type").map(String::from));
    if let Some(name) = &type_name {
        names::type_named(app, name).await?;
    }
    let since_ms = input::time(request.query, "since")?.unwrap_or(0).max(0);
    Ok(reply::job(app.moderator.sweep(&Sweep::Remove { user, type_name, since_ms }).await??))
}

pub(super) async fn merge(app: &App, caller: &Caller, id: &str, body: impl Body) -> Reply {
    caller.require_key()?;
    let from = names::user(app, id)?;
    let into = input::json::<UserMerge>(body).await?.into.user(app, "into")?;
    if from == into {
        return Err(Problem::bad_request("a user cannot be merged into itself"));
    }
    Ok(reply::job(app.moderator.sweep(&Sweep::MergeUsers { from, into }).await??))
}

pub(super) async fn merge_guest(app: &App, request: &Request<'_>, body: impl Body) -> Reply {
    let user = request.caller.require_user()?;
    let GuestMerge { guest_token } = input::json(body).await?;
    let guest = auth::guest_of(&guest_token, request.trust, &app.logins).await?;
    // An identity provider may keep the id when a guest signs up.
    if guest == *user {
        return Ok(reply::job(JobState::Done));
    }
    Ok(reply::job(app.moderator.merge_guest(guest, user).await??))
}
