//! What is done to targets: lock, merge and deletion.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use thumbup_store::{Sweep, Target};
use warp::Reply as _;
use warp::http::StatusCode;

use super::names::{self, GivenId};
use super::request::Request;
use crate::app::App;
use crate::http::auth::Caller;
use crate::http::input::{self, Body, MAX_BATCH_BYTES};
use crate::http::reply::{self, Problem, Reply};

const MAX_DELETED: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct TargetMerge {
    /// The target that gets the reactions. It has the same type. Write an id that starts with a type's
    /// name and a colon as an object.
    into: Destination,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Destination {
    Typed { r#type: String, id: GivenId },
    Id(GivenId),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct Deletion {
    r#type: String,
    #[schemars(length(max = MAX_DELETED))]
    ids: Vec<GivenId>,
}

pub(super) async fn lock(app: &App, request: &Request<'_>, path: [&str; 2]) -> Reply {
    request.caller.require_key()?;
    app.moderator.lock(names::target(app, path).await?, request.method == "PUT").await??;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn merge(app: &App, caller: &Caller, path: [&str; 2], body: impl Body) -> Reply {
    caller.require_key()?;
    let from = names::target(app, path).await?;
    let into = destination(app, &from, input::json::<TargetMerge>(body).await?.into)?;
    if from == into {
        return Err(Problem::bad_request("a target cannot be merged into itself"));
    }
    Ok(reply::job(app.moderator.sweep(&Sweep::MergeTargets { from, into }).await??))
}

/// A merge cannot be undone, so an id that looks like `<type>:<id>` is not guessed at, unless the source's
/// starts the same.
fn destination(app: &App, from: &Target, into: Destination) -> Result<Target, Problem> {
    let own = from.type_name();
    let other_type = |name: &str| {
        format!(
            "a target of the type {own} cannot be merged into another type, {}",
            input::excerpt(name)
        )
    };
    let id = match &into {
        Destination::Typed { r#type, .. } if r#type != own => {
            return Err(Problem::bad_request(other_type(r#type)));
        }
        Destination::Typed { id, .. } => return Ok(Target::new(own, &id.text("into.id")?)?),
        Destination::Id(id) => id.text("into")?,
    };
    let is_type =
        |name: &&str| app.types.get(name).is_some() && !from.id().starts_with(&format!("{name}:"));
    let Some(name) = id.split_once(':').map(|it| it.0).filter(is_type) else {
        return Ok(Target::new(own, &id)?);
    };
    let fault =
        if name == own { "into takes the id without its type".into() } else { other_type(name) };
    let how = format!(
        r#"if the id really starts with {name}:, write into as {{"type": "{own}", "id": ...}}"#
    );
    Err(Problem::bad_request(format!("{fault}; {how}")))
}

pub(super) async fn delete(app: &App, caller: &Caller, path: [&str; 2]) -> Reply {
    if caller.user().is_some() {
        let detail = "to take a reaction back, end the path with its kind; to delete every reaction \
                      of the target, send the API key without X-User-Id";
        return Err(Problem::new(
            caller.require_key().map_or_else(|it| it.status, |()| StatusCode::BAD_REQUEST),
            detail,
        ));
    }
    caller.require_key()?;
    delete_all(app, vec![names::target(app, path).await?]).await
}

pub(super) async fn delete_many(app: &App, caller: &Caller, body: impl Body) -> Reply {
    caller.require_key()?;
    let Deletion { r#type, ids } = input::json_within(body, MAX_BATCH_BYTES).await?;
    let of = names::type_named(app, &r#type).await?;
    let targets = names::each(("ids", &ids), MAX_DELETED, |id| {
        Ok(Target::new(&of.name, &id.text("an id")?)?)
    })?;
    delete_all(app, targets.into_iter().unique().collect()).await
}

async fn delete_all(app: &App, targets: Vec<Target>) -> Reply {
    if let Some(post) = targets.iter().find_map(Target::post) {
        return Err(Problem::bad_request(format!("delete a post by DELETE /v1/posts/{post}")));
    }
    if !targets.is_empty() {
        app.writer.delete_targets(targets).await?;
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
