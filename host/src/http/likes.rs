//! `/v1/posts/{id}/like` and `/v1/likes`

use itertools::Itertools;
use serde::Serialize;

use super::auth::Caller;
use super::input;
use super::reply::{self, Problem, Reply};
use crate::app::App;
use crate::ids::PostId;
use crate::model::Tier;
use crate::posts::Budget;

const MAX_POSTS: usize = 100;

pub(super) async fn set(app: &App, caller: Caller, id: PostId, liked: bool) -> Reply {
    #[derive(Serialize)]
    struct Outcome {
        liked: bool,
        changed: bool,
    }
    let changed = reply::live(id, app.likes.set(caller.require_user()?, id, liked).await?)?;
    Ok(reply::json(&Outcome { liked, changed }))
}

/// Answers in the order asked. A post that does not exist is left out, so it cannot spoil a feed.
pub(super) async fn lookup(app: &App, caller: Caller, query: &str) -> Reply {
    #[derive(Serialize)]
    struct Item {
        post_id: PostId,
        like_count: i64,
        #[serde(skip_serializing_if = "Option::is_none")]
        liked: Option<bool>,
    }
    #[derive(Serialize)]
    struct Items {
        items: Vec<Item>,
    }

    let mut ids = post_ids(query)?;
    let budget = if caller.require_key().is_ok() { Budget::BackEnd } else { Budget::Public };
    let (counts, mut tier) = app.posts.counts(&ids, budget).await?;
    ids.retain(|id| counts.contains_key(id));
    let items = ids.iter().zip(liked(app, caller, &ids, &mut tier).await);
    let items =
        items.map(|(&post_id, liked)| Item { post_id, like_count: counts[&post_id], liked });
    Ok(reply::from_tier(reply::json(&Items { items: items.collect() }), tier))
}

/// Whether the caller likes each post. If that is not sure, `tier` becomes stale.
pub(super) async fn liked(
    app: &App,
    caller: Caller,
    posts: &[PostId],
    tier: &mut Tier,
) -> Vec<Option<bool>> {
    let (liked, is_stale) = match caller.user() {
        Some(user) => app.likes.liked(user, posts).await,
        None => (vec![None; posts.len()], matches!(caller, Caller::Unchecked)),
    };
    *tier = if is_stale { Tier::Stale } else { *tier };
    liked
}

fn post_ids(query: &str) -> Result<Vec<PostId>, Problem> {
    let lists = input::parameter(query, "posts").collect_vec();
    if lists.is_empty() {
        return Err(Problem::bad_request("name the posts, as in ?posts=1,2,3"));
    }
    let ids = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    let ids: Vec<PostId> = ids.filter(|id| !id.is_empty()).map(str::parse).try_collect()?;
    if ids.len() > MAX_POSTS {
        return Err(Problem::bad_request(format!(
            "ask for {MAX_POSTS} posts at most, not {}",
            ids.len()
        )));
    }
    Ok(ids.into_iter().unique().collect())
}
