//! `/v1/posts/{id}/like` and `/v1/likes`

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use thumbup_backends::clock::unix_ms;
use thumbup_store::{Action, Change, Kind, PostId, Target, Written};

use super::auth::Caller;
use super::feed::{self, Feed, MAX_TARGETS};
use super::input;
use super::reply::{self, Problem, Reply};
use super::schema::Id;
use crate::app::App;

#[derive(Serialize, JsonSchema)]
pub(super) struct Outcome {
    liked: bool,
    /// Only advisory after a retry.
    changed: bool,
    /// Includes this like or unlike. A user does not get it if only the key may read posts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(!skip_serializing_if, with = "i64")]
    like_count: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Counts {
    items: Vec<Count>,
    /// Ids that could not be looked up just now, if there are any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<Id>")]
    unchecked: Vec<PostId>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Count {
    #[schemars(with = "Id")]
    post_id: PostId,
    like_count: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "bool")]
    liked: Option<bool>,
    /// Left out unless it is true.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    locked: bool,
}

pub(super) async fn set(app: &App, caller: &Caller, id: PostId, liked: bool) -> Reply {
    let Written { changed, counts, is_stale, .. } = write(app, caller, id, liked).await?;
    let like_count = caller.may_read(app.types.post_readers()).then(|| counts.likes());
    Ok(reply::of_write(&Outcome { liked, changed, like_count }, is_stale))
}

pub(super) async fn write(
    app: &App,
    caller: &Caller,
    id: PostId,
    liked: bool,
) -> Result<Written, Problem> {
    let (user, action) = (
        caller.require_writer(&app.types.post())?.clone(),
        if liked { Action::On } else { Action::Off },
    );
    let change = Change { user, target: id.into(), kind: Kind::LIKE, action, unix_ms: unix_ms() };
    reply::live(id, app.writer.apply_one(change).await?)
}

pub(super) async fn lookup(app: &App, caller: &Caller, query: &str) -> Reply {
    caller.require(app.types.post_readers())?;
    let asked = post_ids(query)?.into_iter().map(Target::from).collect_vec();
    let Feed { found, unchecked, tier } = feed::load(app, caller, &asked).await?;
    let items = found.iter().filter_map(|(target, seen)| {
        Some(Count {
            post_id: target.post()?,
            like_count: seen.counts.likes(),
            liked: seen.liked(),
            locked: seen.is_locked,
        })
    });
    let unchecked = unchecked.iter().filter_map(Target::post).collect();
    Ok(reply::from_tier(reply::json(&Counts { items: items.collect(), unchecked }), tier))
}

fn post_ids(query: &str) -> Result<Vec<PostId>, Problem> {
    let lists = input::parameter(query, "posts").collect_vec();
    if lists.is_empty() {
        return Err(Problem::bad_request("name the posts, as in ?posts=1,2,3"));
    }
    let ids = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    let ids: Vec<PostId> = ids.filter(|id| !id.is_empty()).map(str::parse).try_collect()?;
    if ids.len() > MAX_TARGETS {
        return Err(Problem::bad_request(format!(
            "ask for {MAX_TARGETS} posts at most, not {}",
            ids.len()
        )));
    }
    Ok(ids)
}
