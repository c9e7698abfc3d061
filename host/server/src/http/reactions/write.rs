//! Reactions given and taken back, one by one or in a batch.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use itertools::Itertools;
use lru::LruCache;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thumbup_backends::clock::unix_ms;
use thumbup_store::{Change, Presence, Target, User, Written};
use warp::http::StatusCode;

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
/// A round matters only while an earlier write is on its way, so the newest few are enough.
const MAX_ROUNDS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// The highest round that this host has seen, by a keyed hash of the sender, the user and the target.
static ROUNDS: LazyLock<Mutex<LruCache<u64, u32>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(MAX_ROUNDS)));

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
    /// To be sent from now on, in place of the provisional token that this request had.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    guest_token: Option<String>,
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
    let guest_token = match caller {
        Caller::WelcomeGuest(_) if on => {
            guests::admit_reaction(app, request, &target, &user).await?
        }
        _ => None,
    };
    require_latest_round(app, request, &user, &target)?;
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
        guest_token,
    };
    Ok(reply::of_write(&reacted, is_stale))
}

/// A page that is closing cannot wait for one write before it sends the next. It sends its last state with a higher
/// round in `X-Write-Round: <sender> <round>`, and a write that this overtakes is refused.
fn require_latest_round(
    app: &App,
    request: &Request<'_>,
    user: &User,
    target: &Target,
) -> Result<(), Problem> {
    let Some(header) = request.headers.get("x-write-round") else { return Ok(()) };
    let (sender, round) = (header.to_str().ok())
        .and_then(|text| text.split_once(' '))
        .and_then(|(sender, round)| Some((sender, round.parse::<u32>().ok()?)))
        .ok_or_else(|| {
            Problem::bad_request("X-Write-Round must be a name, a space and a number")
        })?;
    let key = app.logins.guest_key.disguise(&format!("round {sender} {user} {target}"));
    let mut rounds = ROUNDS.lock();
    if round < rounds.get(&key).copied().unwrap_or(0) {
        let detail = "a write of a later round has overtaken this one";
        return Err(Problem::new(StatusCode::PRECONDITION_FAILED, detail));
    }
    if round > 0 {
        rounds.put(key, round);
    }
    Ok(())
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
