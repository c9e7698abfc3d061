//! `/v1/lookup`: which of some users have reacted to some targets.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thumbup_store::{Target, User, rfc3339};

use super::names::{self, GivenId};
use crate::app::App;
use crate::http::auth::Caller;
use crate::http::feed::MAX_TARGETS;
use crate::http::input::{self, Body, MAX_BATCH_BYTES};
use crate::http::reply::{self, Reply};
use crate::http::schema::{AnyId, DateTime};

const MAX_USERS: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct Lookup {
    r#type: String,
    #[schemars(length(max = MAX_TARGETS))]
    ids: Vec<GivenId>,
    #[schemars(length(max = MAX_USERS))]
    user_ids: Vec<GivenId>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::http) struct LookedUp<'a> {
    /// In the order of `ids`, and for each the newest first.
    items: Vec<Item<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Item<'a> {
    #[schemars(with = "AnyId")]
    id: Cow<'a, str>,
    #[schemars(with = "AnyId")]
    user_id: &'a User,
    kind: &'a str,
    #[schemars(with = "DateTime")]
    reacted_at: String,
}

pub(super) async fn look_up(app: &App, caller: &Caller, body: impl Body) -> Reply {
    caller.require_key()?;
    let Lookup { r#type, ids, user_ids } = input::json_within(body, MAX_BATCH_BYTES).await?;
    let mut of = names::type_named(app, &r#type).await?;
    let targets = names::each(("ids", &ids), MAX_TARGETS, |id| {
        Ok(Target::new(&r#type, &id.text("an id")?)?)
    })?;
    let users = names::each(("user_ids", &user_ids), MAX_USERS, |id| id.user(app, "an id"))?;
    let found = app.reader.look_up(&targets, &users).await?;
    if found.iter().any(|it| of.name_of(it.kind).is_none()) {
        app.types.reload().await?;
        of = names::type_named(app, &r#type).await?;
    }
    let items = found.iter().filter_map(|it| {
        let reacted_at = rfc3339(it.unix_ms / 1_000);
        Some(Item { id: it.target.id(), user_id: &it.user, kind: of.name_of(it.kind)?, reacted_at })
    });
    Ok(reply::json(&LookedUp { items: items.collect() }))
}
