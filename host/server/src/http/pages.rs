//! Lists that come in pages: posts, a post's likers, and a user's likes.

use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_store::{Bookmark, Kind, POST, Page, PostId, User, Window, rfc3339};

use super::auth::Caller;
use super::input;
use super::post_list::{self, Layout};
use super::posts::PostBody;
use super::reply::{self, Problem, Reply};
use super::schema::{AnyId, DateTime, Id};
use crate::app::App;
use crate::tiers::read::Need;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 100;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}s")]
pub(super) struct Paged<T> {
    items: Vec<T>,
    /// The next page's `cursor`; null on the last.
    next_cursor: Option<String>,
}

impl<T> Paged<T> {
    pub(super) fn new(items: impl IntoIterator<Item = T>, next: Option<impl ToString>) -> Self {
        Self { items: Vec::from_iter(items), next_cursor: next.map(|next| next.to_string()) }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Posts<'a> {
    #[serde(flatten)]
    page: Paged<PostBody<'a>>,
    /// Ends a long list, some of which may be out of date. A short one says so in `Cache-Status`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stale: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Liker {
    #[schemars(with = "DateTime")]
    liked_at: String,
    #[schemars(with = "AnyId")]
    user_id: User,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct OwnLike {
    #[schemars(with = "DateTime")]
    liked_at: String,
    #[schemars(with = "Id")]
    post_id: PostId,
}

pub(super) async fn posts(app: &Arc<App>, caller: &Caller, query: &str) -> Reply {
    caller.require_listing(&app.types.post())?;
    let Page { items: ids, next } = app.tiers.page(window(query)?).await?;
    let layout = Layout::new(
        |stale| Posts { page: Paged::new([], next), stale },
        |out, post, seen| serde_json::to_writer(out, &PostBody::new(post, seen)),
    );
    post_list::reply(app, caller, ids, layout).await
}

pub(super) async fn likers(app: &App, caller: &Caller, post: PostId, query: &str) -> Reply {
    caller.require_key()?;
    let (target, span) = (post.into(), span(query)?);
    reply::live(post, app.reader.read_one(&target, None, Need::EXISTENCE).await?.0)?;
    let Page { items, next } = app.reader.page_of_target(&target, Kind::LIKE, span).await?;
    let items = items
        .into_iter()
        .map(|it| Liker { liked_at: rfc3339(it.unix_ms / 1_000), user_id: it.user });
    Ok(reply::json(&Paged::new(items, next)))
}

pub(super) async fn own_likes(app: &App, caller: &Caller, query: &str) -> Reply {
    let (user, span) = (caller.require_user()?, span(query)?);
    let Page { items, next } = app.reader.page_of_user(user, Some(POST), span).await?;
    let items = items.iter().filter_map(|it| {
        Some(OwnLike { liked_at: rfc3339(it.unix_ms / 1_000), post_id: it.target.post()? })
    });
    Ok(reply::json(&Paged::new(items, next)))
}

/// Where a page of reactions starts, and how long it may be.
pub(super) fn span(query: &str) -> Result<(Bookmark, usize), Problem> {
    let (cursor, limit) = cursor_and_limit(query)?;
    Ok((cursor.unwrap_or(Bookmark::FIRST), limit))
}

fn window(query: &str) -> Result<Window, Problem> {
    let (cursor, limit) = cursor_and_limit(query)?;
    Ok(Window { highest: cursor.map_or(i64::MAX, PostId::get), limit })
}

/// An empty parameter counts as none, as a client's first request often has them.
fn cursor_and_limit<T: FromStr>(query: &str) -> Result<(Option<T>, usize), Problem> {
    let given = |name| input::parameter(query, name).next().filter(|text| !text.is_empty());
    let cursor = given("cursor").map(|cursor| cursor.parse()).transpose();
    let cursor = cursor.map_err(|_| Problem::bad_request("cursor must be a page's next_cursor"))?;
    let limit = given("limit").map(|_| input::number(query, "limit", 1..=MAX_LIMIT)).transpose()?;
    Ok((cursor, limit.flatten().unwrap_or(DEFAULT_LIMIT)))
}
