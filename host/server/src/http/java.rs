//! `/api/*`: the Java ThumbUP system's routes, for its clients.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thumbup_store::{Post, PostId, UserId, Window};
use warp::http::{HeaderMap, StatusCode};
use warp::reply::Response;

use super::auth::Caller;
use super::input::{self, Body};
use super::post_list::{self, Layout};
use super::reply::{self, Problem, Reply};
use super::schema::{AnyId, DateTime, GivenId, Id, OrNull};
use super::{feed, likes, logins};
use crate::app::App;
use crate::http::credentials::Trust;
use crate::service::Seen;
use crate::tiers::lanes::NEWEST;
use crate::tiers::read::Need;

const REFUSED: u32 = 50_001;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Java{T}", bound = "T: JsonSchema")]
pub(super) struct Envelope<'a, T> {
    /// 50001 is a refusal, and `message` says why.
    #[schemars(extend("enum" = [0, REFUSED]))]
    code: u32,
    #[schemars(with = "OrNull<T>")]
    data: Option<T>,
    message: &'a str,
}

impl<'a, T> Envelope<'a, T> {
    fn success(data: Option<T>, hint: Option<&'a str>) -> Self {
        Self { code: 0, data, message: hint.unwrap_or("ok") }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct User {
    #[schemars(with = "AnyId")]
    id: thumbup_store::User,
    username: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Blog<'a> {
    content: &'a str,
    cover_img: &'a str,
    #[schemars(with = "DateTime")]
    create_time: &'a str,
    has_thumb: bool,
    #[schemars(with = "Id")]
    id: PostId,
    thumb_count: i64,
    title: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "JavaBlogs")]
pub(super) struct Blogs<'a> {
    #[serde(flatten)]
    envelope: Envelope<'a, Vec<Blog<'a>>>,
    /// Ends a long list, some of which may be out of date. A short one says so in `Cache-Status`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stale: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "JavaThumb")]
pub(super) struct Thumb {
    #[schemars(with = "GivenId")]
    blog_id: PostId,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline, extend("const" = true))]
pub(super) struct Outcome(bool);

fn success(data: impl Serialize) -> Response {
    reply::json(&Envelope::success(Some(data), None))
}

/// Those clients read the code in the body. Only overload keeps its status.
pub(super) fn refusal(problem: Problem) -> Response {
    match problem.status {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => problem.into_response(),
        _ => reply::json(&Envelope::<()> { code: REFUSED, data: None, message: &problem.detail }),
    }
}

/// Asks for no password.
pub(super) async fn log_in(app: &App, trust: &Trust, query: &str, headers: &HeaderMap) -> Reply {
    let id: UserId = input::parameter(query, "userId").next().unwrap_or_default().parse()?;
    let answer =
        |user: Option<User>, hint: Option<&str>| reply::json(&Envelope::success(user, hint));
    let Some(username) = app.logins.username(id).await? else {
        return Ok(answer(None, app.logins.hint_without_users().await?));
    };
    let user = Some(User { id: id.into(), username });
    logins::start(app, trust, (&id.into(), true), headers, |_, warning| answer(user, warning)).await
}

/// A user without a row has an empty name.
pub(super) async fn current_user(app: &App, caller: &Caller) -> Reply {
    if caller.user().is_none() && !matches!(caller, Caller::Unchecked(_)) {
        return Ok(success(()));
    }
    let id = caller.require_user()?.clone();
    let username = match id.number() {
        Some(number) => app.logins.username(number).await?,
        None => None,
    };
    Ok(success(User { id, username: username.unwrap_or_default() }))
}

pub(super) async fn get(app: &App, caller: &Caller, query: &str) -> Reply {
    caller.require(app.types.post_readers())?;
    let id: PostId = input::parameter(query, "blogId").next().unwrap_or_default().parse()?;
    let (post, tier) = feed::one(app, caller, &id.into(), Need::TEXT).await?;
    let seen = reply::live(id, post)?;
    Ok(reply::from_tier(success(blog(&seen.view().post().post, &seen)), tier))
}

/// The newest posts, the oldest of them first as in the Java system.
pub(super) async fn list(app: &Arc<App>, caller: &Caller) -> Reply {
    caller.require_listing(&app.types.post())?;
    let mut ids = app.tiers.page(Window { highest: i64::MAX, limit: NEWEST }).await?.items;
    ids.reverse();
    let layout = Layout::new(
        |stale| Blogs { envelope: Envelope::success(Some(Vec::new()), None), stale },
        |out, post, seen| serde_json::to_writer(out, &blog(post, seen)),
    );
    post_list::reply(app, caller, ids, layout).await
}

pub(super) async fn set(app: &App, caller: &Caller, body: impl Body, liked: bool) -> Reply {
    caller.require_user()?;
    let Thumb { blog_id } = input::json(body).await?;
    if likes::write(app, caller, blog_id, liked).await?.changed {
        return Ok(success(Outcome(true)));
    }
    let state = if liked { "already likes" } else { "does not like" };
    Err(Problem::new(StatusCode::CONFLICT, format!("the user {state} post {blog_id}")))
}

fn blog<'a>(post: &'a Post, seen: &Seen) -> Blog<'a> {
    Blog {
        content: &post.draft.content,
        cover_img: &post.draft.cover_img,
        create_time: &post.created_at,
        has_thumb: seen.liked().unwrap_or(false),
        id: post.id,
        thumb_count: seen.counts.likes(),
        title: &post.draft.title,
    }
}
