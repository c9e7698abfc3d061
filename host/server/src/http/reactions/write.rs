//! Reactions given and taken back, one by one or in a batch.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;

use serde::{Deserialize, Serialize};
use thumbup_backends::clock::unix_ms;
use thumbup_store::{Change, Presence, Target, Written};

use super::names::GivenId;
use super::read::{ByKind, names_of};
use super::request::Request;
use super::{guests, names};
use crate::app::App;
use crate::http::auth::Caller;
use crate::http::input::{self, Body, MAX_BATCH_BYTES};
use crate::http::reply::{self, Problem, Reply};
use crate::http::schema::AnyId;

const MAX_ITEMS: usize = 1_000;

#[derive(Serialize, JsonSchema)]
pub(in crate::http) struct Reacted<'a> {
    r#type: &'a str,
    #[schemars(with = "AnyId")]
    id: Cow<'a, str>,
    /// They include this change. Left out if the caller may not read the type.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "BTreeMap<String, i64>")]
    counts: Option<ByKind<'a>>,
    mine: Vec<&'a str>,
    /// Only advisory after a retry.
    changed: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct Batch {
    #[schemars(length(max = MAX_ITEMS))]
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Item {
    r#type: String,
    id: GivenId,
    kind: String,
    user_id: GivenId,
    /// False takes the reaction back. The default is true.
    on: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::http) struct BatchOutcome {
    /// One for each item, in order.
    items: Vec<ItemOutcome>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(inline)]
struct ItemOutcome {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "bool")]
    changed: Option<bool>,
    /// Why the item was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    error: Option<String>,
    /// What the item would have got on its own. After 429 or 503, send it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u16")]
    status: Option<u16>,
}

pub(super) async fn set(app: &App, request: &Request<'_>, path: [&str; 3]) -> Reply {
    let (caller, on) = (request.caller, request.method == "PUT");
    caller.identity().map_or_else(|| caller.require_user(), Ok)?;
    let (of, target, kind) = names::reaction(app, path).await?;
    let caller = &*caller.on(&of);
    let user = caller.require_writer(&of)?.clone();
    if on && matches!(caller, Caller::WelcomeGuest(_)) {
        guests::admit_reaction(app, request, &target, &user).await?;
    }
    let (action, unix_ms) = (of.action(on), unix_ms());
    let change = Change { user, target: target.clone(), kind, action, unix_ms };
    let Written { changed, kinds, counts, is_stale } =
        live(&target, app.writer.apply_one(change).await?)?;
    let reacted = Reacted {
        r#type: &of.name,
        id: target.id(),
        counts: caller.may_read(of.definition.read).then_some(ByKind(&of, &counts)),
        mine: names_of(&of, kinds),
        changed,
    };
    Ok(reply::of_write(&reacted, is_stale))
}

pub(super) async fn batch(app: &App, caller: &Caller, body: impl Body) -> Reply {
    caller.require_key()?;
    let Batch { items } = input::json_within(body, MAX_BATCH_BYTES).await?;
    if items.len() > MAX_ITEMS {
        let detail = format!("a batch may have {MAX_ITEMS} items, not {}", items.len());
        return Err(Problem::bad_request(detail));
    }
    if items.iter().any(|item| names::known_kind(app, &item.r#type, &item.kind).is_err()) {
        app.types.reload().await?;
    }
    let unix_ms = unix_ms();
    let asked = items.iter().map(|Item { r#type, id, kind, user_id, on }| {
        let (target, user) = (Target::new(r#type, &id.text("id")?)?, user_id.user(app, "user_id")?);
        let (of, kind) = names::known_kind(app, r#type, kind)?;
        let action = of.action(on.unwrap_or(true));
        Ok::<_, Problem>(Change { user, target, kind, action, unix_ms })
    });
    let asked = asked.collect_vec();
    let valid = asked.iter().flatten().cloned().collect_vec();
    let written = app.writer.apply(valid).await;
    // If nothing got through, the client's usual retry is the right thing.
    if let Some(Err(error)) = written.first()
        && written.iter().all(|it| it.as_ref().is_err_and(|error| !error.is_refusal()))
    {
        return Err(error.clone().into());
    }
    let mut written = written.into_iter();
    let outcomes = asked.into_iter().map(|change| {
        let mut written = || written.next().expect("an outcome for each valid item");
        match change.and_then(|change| live(&change.target, written()?)) {
            Ok(Written { changed, .. }) => ItemOutcome { changed: Some(changed), ..<_>::default() },
            Err(Problem { status, detail, .. }) => {
                ItemOutcome { changed: None, error: Some(detail), status: Some(status.as_u16()) }
            }
        }
    });
    Ok(reply::json(&BatchOutcome { items: outcomes.collect() }))
}

fn live<T>(target: &Target, presence: Presence<T>) -> Result<T, Problem> {
    reply::live(target.id(), presence)
}
