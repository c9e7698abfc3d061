//! Pages of reactions: a target's of one kind, and a user's.

use std::borrow::Cow;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use thumbup_store::{Page, Reaction, User, rfc3339};

use super::names;
use crate::app::App;
use crate::http::auth::Caller;
use crate::http::input;
use crate::http::pages::{self, Paged};
use crate::http::reply::{self, Reply};
use crate::http::schema::{AnyId, DateTime};
use crate::tiers::read::Need;

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(in crate::http) struct Reactor {
    #[schemars(with = "AnyId")]
    user_id: User,
    #[schemars(with = "DateTime")]
    reacted_at: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline, rename = "Reaction")]
pub(in crate::http) struct ReactionBody<'a> {
    r#type: &'a str,
    #[schemars(with = "AnyId")]
    id: Cow<'a, str>,
    kind: String,
    #[schemars(with = "DateTime")]
    reacted_at: String,
}

pub(super) async fn of_target(app: &App, caller: &Caller, path: [&str; 3], query: &str) -> Reply {
    caller.require_key()?;
    let ((_, target, kind), span) = (names::reaction(app, path).await?, pages::span(query)?);
    if let Some(post) = target.post() {
        reply::live(post, app.reader.read_one(&target, None, Need::EXISTENCE).await?.0)?;
    }
    let Page { items, next } = app.reader.page_of_target(&target, kind, span).await?;
    let each = |it: Reaction| Reactor { user_id: it.user, reacted_at: rfc3339(it.unix_ms / 1_000) };
    Ok(reply::json(&Paged::new(items.into_iter().map(each), next)))
}

pub(super) async fn of_user(app: &App, user: &User, query: &str) -> Reply {
    let (name, span) = (input::given(query, "type"), pages::span(query)?);
    if let Some(name) = &name {
        names::type_named(app, name).await?;
    }
    let Page { items, next } = app.reader.page_of_user(user, name.as_deref(), span).await?;
    let kind =
        |it: &Reaction| Some(app.types.get(it.target.type_name())?.name_of(it.kind)?.to_owned());
    if items.iter().any(|it| kind(it).is_none()) {
        app.types.reload().await?;
    }
    let items = items.iter().filter_map(|it| {
        let (r#type, id, reacted_at) =
            (it.target.type_name(), it.target.id(), rfc3339(it.unix_ms / 1_000));
        Some(ReactionBody { r#type, id, kind: kind(it)?, reacted_at })
    });
    Ok(reply::json(&Paged::new(items.collect_vec(), next)))
}
