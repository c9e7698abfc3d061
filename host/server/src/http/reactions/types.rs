//! `/v1/types`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thumbup_store::{Definition, Objection, Readers, Type, Writers, check_type_name};
use warp::Reply as _;
use warp::http::StatusCode;

use super::names;
use crate::app::App;
use crate::http::auth::Caller;
use crate::http::input::{self, Body};
use crate::http::reply::{self, Problem, Reply};
use crate::http::schema::{Who, WhoWrites};

/// An omitted field keeps its value, or on a new type gets its default.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct Declaration {
    /// If it is given, it must be the one in the path.
    r#type: Option<String>,
    /// 1 to 32 kinds of up to 128 bytes. The default is `like` alone.
    kinds: Option<Vec<String>>,
    /// Whether a user's new kind replaces the old one. It can be turned on only while no user has two.
    exclusive: Option<bool>,
    /// Who may read the counts, and for `post` the text too. The default is `anyone`. A user who may not
    /// read can still react.
    #[schemars(with = "Option<Who>")]
    read: Option<Readers>,
    /// With `key`, only a back end may react for a user. The default is `user`.
    #[schemars(with = "Option<WhoWrites>")]
    write: Option<Writers>,
    /// Whether guests may react. Turning it off keeps their reactions.
    guests: Option<bool>,
    /// Whether each change makes an event.
    events: Option<bool>,
    /// Whether callers without the API key may list its ids. The default is true only for `post`.
    listed: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Type")]
pub(in crate::http) struct TypeBody<'a> {
    r#type: &'a str,
    kinds: &'a [String],
    exclusive: bool,
    #[schemars(with = "Who")]
    read: Readers,
    #[schemars(with = "WhoWrites")]
    write: Writers,
    guests: bool,
    events: bool,
    listed: bool,
}

impl<'a> From<&'a Type> for TypeBody<'a> {
    fn from(Type { name, definition, .. }: &'a Type) -> Self {
        let &Definition { ref kinds, exclusive, read, write, guests, events, listed } = definition;
        Self { r#type: name, kinds, exclusive, read, write, guests, events, listed }
    }
}

#[derive(Serialize, JsonSchema)]
pub(in crate::http) struct Types<'a> {
    items: Vec<TypeBody<'a>>,
}

pub(super) async fn list(app: &App, caller: &Caller) -> Reply {
    caller.require_key()?;
    app.types.reload().await?;
    let all = app.types.all();
    Ok(reply::json(&Types { items: all.iter().map(|it| TypeBody::from(&**it)).collect() }))
}

pub(super) async fn get(app: &App, caller: &Caller, name: &str) -> Reply {
    caller.require_key()?;
    app.types.reload().await?;
    Ok(reply::json(&TypeBody::from(&*names::type_named(app, &input::segment(name)?).await?)))
}

pub(super) async fn put(app: &App, caller: &Caller, name: &str, body: impl Body) -> Reply {
    caller.require_key()?;
    let name = input::segment(name)?;
    check_type_name(&name)?;
    let Declaration { r#type, kinds, exclusive, read, write, guests, events, listed } =
        input::json(body).await?;
    if r#type.is_some_and(|in_body| in_body != name) {
        return Err(Problem::bad_request("the type in the body is not the one in the path"));
    }
    let given =
        thumbup_store::Declaration { kinds, exclusive, read, write, guests, events, listed };
    app.types.reload().await?;
    let old = app.types.get(&name);
    let new = Type::new(&name, &given, old.as_deref()).map_err(Objection::Invalid)?;
    // Apps declare their types at every start, and storing one holds up the writers for a moment.
    if old.as_deref() == Some(&new) {
        return Ok(reply::json(&TypeBody::from(&new)));
    }
    if old.is_some_and(|old| new.is_narrower_than(&old)) {
        // What has been acknowledged counts as stored.
        app.writer.flushed().await?;
    }
    Ok(reply::json(&TypeBody::from(&app.types.put(&name, &given).await??)))
}

pub(super) async fn delete(app: &App, caller: &Caller, name: &str) -> Reply {
    caller.require_key()?;
    let name = input::segment(name)?;
    check_type_name(&name)?;
    app.writer.flushed().await?;
    app.types.delete(&name).await??;
    Ok(StatusCode::NO_CONTENT.into_response())
}

impl From<Objection> for Problem {
    fn from(objection: Objection) -> Self {
        let status = match objection {
            Objection::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, objection.to_string())
    }
}
