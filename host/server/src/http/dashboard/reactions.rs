//! What the Reactions page shows: each type's trending targets, one target's counts, and a user's ban.

use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use thumbup_backends::error::Error;
use thumbup_store::{BadName, Sanction, Target, Type};
use tokio::time::timeout;

use crate::app::App;
use crate::http::auth::Caller;
use crate::http::input;
use crate::http::reactions::{names, trending};
use crate::http::reply::{self, Reply};
use crate::observe::dashboard::{Audience, Name};
use crate::observe::key::Key;
use crate::service::Seen;
use crate::service::trending::Question;
use crate::tiers::read::Need;
use crate::tiers::tier::Tier;

/// Each costs the database a ranking every few seconds. The others can be asked for by name.
const MAX_TYPES: usize = 12;
const TARGETS: usize = 10;
const TARGETS_OF_ONE_TYPE: usize = 100;
/// Shorter than the page's, so that a slow database spoils one panel and not all.
const TIMEOUT: Duration = Duration::from_secs(3);
const SLOW: &str = "the database is slow";

#[derive(Serialize)]
struct Ranking {
    r#type: String,
    targets: Vec<Leader>,
    stale: bool,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Leader {
    #[serde(flatten)]
    name: Name,
    count: i64,
}

pub(super) async fn trending(app: &App, audience: &Audience, query: &str) -> Reply {
    let window_seconds = trending::window(query)?;
    let only = input::given(query, "type");
    let most = if only.is_some() { TARGETS_OF_ONE_TYPE } else { TARGETS };
    let mut types = audience.types.clone();
    types.retain(|it| only.as_ref().is_none_or(|name| *name == it.name));
    let rankings = types.iter().take(MAX_TYPES).map(async |of| {
        let ranked = timeout(TIMEOUT, rank(app, of, window_seconds, most)).await;
        let r#type = of.name.clone();
        match ranked.unwrap_or_else(|_| Err(SLOW.into())) {
            Ok((targets, tier)) => {
                Ranking { r#type, targets, stale: tier == Tier::Stale, problem: None }
            }
            Err(it) => Ranking { r#type, targets: Vec::new(), stale: false, problem: Some(it) },
        }
    });
    let mut rankings = join_all(rankings).await;
    let leaders = rankings.iter_mut().flat_map(|ranking| &mut ranking.targets);
    app.dashboard.titles.fill(leaders.map(|leader| &mut leader.name));
    Ok(reply::json(&json!({"types": audience.type_names(), "rankings": rankings})))
}

async fn rank(
    app: &App,
    of: &Type,
    window_seconds: i64,
    most: usize,
) -> Result<(Vec<Leader>, Tier), String> {
    let kinds = of.kinds().map(|(kind, _)| kind).collect();
    let question = Question { type_name: of.name.clone(), kinds, window_seconds };
    let (ranking, tier) = app.trends.rank(&question).await.map_err(cause)?;
    let leaders = ranking
        .leaders
        .iter()
        .take(most)
        .map(|(target, count)| Leader { name: Name::of(&Key::from(target).name()), count: *count });
    Ok((leaders.collect(), tier))
}

/// A key that has no counts is an answer too, and not a failure of the page.
pub(super) async fn counts(app: &App, caller: &Caller, query: &str) -> Reply {
    let name = input::given(query, "key").unwrap_or_default();
    let counts =
        timeout(TIMEOUT, counts_of(app, caller, &name)).await.unwrap_or_else(|_| Err(SLOW.into()));
    Ok(reply::json(&counts.unwrap_or_else(|problem| json!({"problem": problem}))))
}

async fn counts_of(app: &App, caller: &Caller, name: &str) -> Result<serde_json::Value, String> {
    let target = Target::from_short(name)
        .ok_or("a target is <type>:<id>, and a post's id is a whole number")?;
    let of = names::declared_type(app, target.type_name())?;
    if !caller.may_read(of.definition.read) {
        return Err("the view key may read only what anyone may".into());
    }
    let need = Need { access: None, ..Need::COUNTS };
    let (found, _) = app.reader.read_one(&target, None, need).await.map_err(cause)?;
    let Seen { counts, is_locked, .. } =
        reply::live(target.id(), found).map_err(|problem| problem.detail)?;
    let key = Key::from(&target);
    let mut name = Name::of(&key.name());
    app.dashboard.titles.fill([&mut name].into_iter());
    let counts = of.kinds().map(|(kind, name)| (name, counts.get(kind))).collect_vec();
    Ok(json!({"name": name, "counts": counts, "cached": app.l1.holds(&key), "locked": is_locked}))
}

/// An id that no user can have is an answer too.
pub(super) async fn user(app: &App, query: &str) -> Reply {
    let user = match input::given(query, "id").unwrap_or_default().parse() {
        Ok(user) => app.user_ids.resolve(user),
        Err(error) => return Ok(reply::json(&json!({"problem": BadName::to_string(&error)}))),
    };
    let ban = match app.moderator.sanction_of(&user).await? {
        Sanction::Ban => "hidden",
        Sanction::BanKeepingReactions => "kept",
        Sanction::LiftedBan => "lifting",
        Sanction::None | Sanction::Lock => "none",
    };
    Ok(reply::json(&json!({"id": user, "ban": ban})))
}

/// Not by way of a `Problem`, which would count as a request that was refused.
fn cause(error: Error) -> String {
    error.summary().into()
}
