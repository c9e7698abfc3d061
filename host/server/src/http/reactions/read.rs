//! One target, or a feed of them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{Counts, Definition, Kinds, Reaction, Target, Type, User, rfc3339};

use super::names;
use super::request::Request;
use crate::app::App;
use crate::http::auth::Caller;
use crate::http::caching::{self, Sharing};
use crate::http::feed::{self, Feed, MAX_TARGETS};
use crate::http::input;
use crate::http::reply::{self, Problem, Reply};
use crate::http::schema::{AnyId, DateTime};
use crate::service::Seen;
use crate::tiers::lanes::MAX_RECENT;
use crate::tiers::read::Need;
use crate::tiers::tier::Tier;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Target")]
pub(in crate::http) struct TargetBody<'a> {
    r#type: &'a str,
    #[schemars(with = "AnyId")]
    id: Cow<'a, str>,
    /// Every kind of the type, with its count.
    #[schemars(with = "BTreeMap<String, i64>")]
    counts: ByKind<'a>,
    /// Left out unless it is true.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    locked: bool,
    /// The user's kinds. Left out without a user, or if they cannot be told just now.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<String>")]
    mine: Option<Vec<&'a str>>,
    /// The newest reactions first, if they were asked for and can be loaded just now.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<Recent>")]
    recent: Option<Vec<Recent<'a>>>,
}

/// In the order that the type declares.
pub(in crate::http) struct ByKind<'a>(pub(in crate::http) &'a Type, pub(in crate::http) &'a Counts);

impl Serialize for ByKind<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.kinds().map(|(kind, name)| (name, self.1.get(kind))))
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Recent<'a> {
    #[schemars(with = "AnyId")]
    user_id: &'a User,
    kind: &'a str,
    #[schemars(with = "DateTime")]
    reacted_at: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Feed")]
pub(in crate::http) struct FeedBody<'a> {
    items: Vec<TargetBody<'a>>,
    /// Ids that could not be looked up just now, if there are any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<AnyId>")]
    unchecked: Vec<Cow<'a, str>>,
    /// With `include=type`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Outline")]
    r#type: Option<Outline<'a>>,
}

/// What a page needs to draw a type's buttons.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Outline<'a> {
    kinds: &'a [String],
    exclusive: bool,
    guests: bool,
}

impl<'a> TargetBody<'a> {
    fn new(
        of: &'a Type,
        target: &'a Target,
        seen: &'a Seen,
        recent: Option<&'a [Reaction]>,
    ) -> Self {
        let each = |it: &'a Reaction| {
            let reacted_at = rfc3339(it.unix_ms / 1_000);
            Some(Recent { user_id: &it.user, kind: of.name_of(it.kind)?, reacted_at })
        };
        Self {
            r#type: &of.name,
            id: target.id(),
            counts: ByKind(of, &seen.counts),
            locked: seen.is_locked,
            mine: seen.mine.map(|mine| names_of(of, mine)),
            recent: recent.map(|all| all.iter().filter_map(each).collect()),
        }
    }
}

pub(super) fn names_of(of: &Type, kinds: Kinds) -> Vec<&str> {
    of.kinds().filter(|&(kind, _)| kinds.has(kind)).map(|(_, name)| name).collect()
}

pub(super) async fn one(app: &App, request: &Request<'_>, [name, id]: [&str; 2]) -> Reply {
    let &Request { caller, query, headers, .. } = request;
    let of = names::type_named(app, &input::segment(name)?).await?;
    let caller = &*caller.on(&of);
    caller.require(of.definition.read)?;
    let (target, wanted) =
        (Target::new(&of.name, &input::segment(id)?)?, how_many_recent(caller, query)?);
    let (seen, mut tier) = feed::one(app, caller, &target, Need::COUNTS).await?;
    let asked = match reply::live(target.id(), seen) {
        Ok(seen) => [(target, seen)],
        Err(problem) => return Ok(reply::from_tier(problem.into_response(), tier)),
    };
    let recent = match wanted {
        Some(_) => Box::pin(recent(app, &asked, &mut tier)).await.pop(),
        None => None,
    };
    let recent = recent.as_deref().zip(wanted).map(first);
    let [(target, seen)] = &asked;
    let json = serde_json::to_vec(&TargetBody::new(&of, target, seen, recent)).expect("plain data");
    let (response, size) = caching::json(json, Sharing::of(app, caller, target, tier), headers);
    app.hot.count_bytes(target.into(), size);
    Ok(reply::from_tier(response, tier))
}

pub(super) async fn feed(app: &App, request: &Request<'_>, name: &str) -> Reply {
    let &Request { caller, query, .. } = request;
    let of = names::type_named(app, &input::segment(name)?).await?;
    let caller = &*caller.on(&of);
    caller.require(of.definition.read)?;
    let (ids, wanted) =
        (input::parameter(query, "id").collect_vec(), how_many_recent(caller, query)?);
    if ids.len() > MAX_TARGETS {
        let detail = format!("ask for {MAX_TARGETS} targets at most, not {}", ids.len());
        return Err(Problem::bad_request(detail));
    }
    let Definition { ref kinds, exclusive, guests, .. } = of.definition;
    let r#type = match input::given(query, "include").as_deref() {
        Some("type") => Some(Outline { kinds, exclusive, guests }),
        Some(_) => return Err(Problem::bad_request("include can only be type")),
        None => None,
    };
    let asked: Vec<Target> = ids.iter().map(|id| Target::new(&of.name, id)).try_collect()?;
    let Feed { found, unchecked, mut tier } = feed::load(app, caller, &asked).await?;
    let recent = if wanted.is_some() { recent(app, &found, &mut tier).await } else { Vec::new() };
    // An id that was asked for twice is answered twice, so that items can be matched by their place.
    let items = asked.iter().enumerate().filter_map(|(index, target)| {
        let place = (0..found.len().min(index + 1)).rfind(|&place| found[place].0 == *target)?;
        let recent = recent.get(place).map(|all| &all[..]).zip(wanted).map(first);
        Some(TargetBody::new(&of, target, &found[place].1, recent))
    });
    let unchecked = unchecked.iter().map(Target::id).collect();
    let body = FeedBody { items: items.collect(), unchecked, r#type };
    Ok(reply::from_tier(reply::json(&body), tier))
}

/// None at all if they cannot be loaded, since counts without names are better than no feed.
async fn recent(app: &App, targets: &[(Target, Seen)], tier: &mut Tier) -> Vec<Arc<[Reaction]>> {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot load the newest reactions");
    let targets = targets.iter().map(|(target, seen)| (target.clone(), seen.counts.clone()));
    app.tiers.recent(&targets.collect_vec()).await.unwrap_or_else(|error| {
        FAILING.report(&error);
        *tier = Tier::Stale;
        Vec::new()
    })
}

fn how_many_recent(caller: &Caller, query: &str) -> Result<Option<usize>, Problem> {
    let wanted = input::number(query, "recent", 0..=MAX_RECENT)?;
    wanted.map(|wanted| caller.require_key().map(|()| wanted)).transpose()
}

fn first((all, wanted): (&[Reaction], usize)) -> &[Reaction] {
    &all[..wanted.min(all.len())]
}
