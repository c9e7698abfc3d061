//! The targets with the most recent reactions.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_store::{Kinds, MAX_TRENDING, TRENDING_WINDOW};

use super::names;
use super::request::Request;
use crate::app::App;
use crate::http::auth::Caller;
use crate::http::caching::{self, Sharing};
use crate::http::input;
use crate::http::reply::{self, Problem, Reply};
use crate::http::schema::AnyId;
use crate::service::trending::Question;
use crate::tiers::tier::Tier;

const DEFAULT_LIMIT: usize = 20;
const DEFAULT_WINDOW_SECONDS: i64 = 3_600;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Trending")]
pub(in crate::http) struct TrendingBody<'a> {
    /// The highest count first.
    items: Vec<Item<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Item<'a> {
    #[schemars(with = "AnyId")]
    id: Cow<'a, str>,
    /// The reactions that were made in the window and still stand.
    count: i64,
}

pub(super) async fn list(app: &App, request: &Request<'_>, name: &str) -> Reply {
    let &Request { caller, query, headers, .. } = request;
    let of = names::type_named(app, &input::segment(name)?).await?;
    caller.require_listing(&of)?;
    let kinds: Kinds = match input::given(query, "kind") {
        Some(kind) => [names::kind_named(app, &of.name, &kind).await?.1].into_iter().collect(),
        None => of.kinds().map(|(kind, _)| kind).collect(),
    };
    let window_seconds = window(query)?;
    let limit = input::optional_number(query, "limit", 1..=MAX_TRENDING)?.unwrap_or(DEFAULT_LIMIT);

    let question = Question { type_name: of.name.clone(), kinds, window_seconds };
    let (ranking, tier) = app.trends.rank(&question).await?;
    let items = ranking.leaders.iter().take(limit);
    let items = items.map(|(target, count)| Item { id: target.id(), count: *count }).collect();
    let json = serde_json::to_vec(&TrendingBody { items }).expect("plain data");
    let sharing = match (tier, caller) {
        (Tier::Stale, _) => Sharing::Never,
        (_, Caller::Anonymous) => Sharing::Cold,
        _ => Sharing::Private,
    };
    Ok(reply::from_tier(caching::json(json, sharing, headers).0, tier))
}

/// In seconds.
pub(in crate::http) fn window(query: &str) -> Result<i64, Problem> {
    let Some(text) = &input::given(query, "window") else { return Ok(DEFAULT_WINDOW_SECONDS) };
    // `1M` would be a month to the parser, and is as likely meant as a minute.
    let seconds = humantime::parse_duration(text).ok().and_then(|it| it.as_secs().try_into().ok());
    seconds.filter(|seconds| TRENDING_WINDOW.contains(seconds) && !text.contains('M')).ok_or_else(
        || {
            let text = input::excerpt(text);
            Problem::bad_request(format!(
                "window must be 1m to 30d, as in 15m, 6h or 7d, not {text:?}"
            ))
        },
    )
}
