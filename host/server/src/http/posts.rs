//! `/v1/posts/{id}`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thumbup_store::{Draft, Post, PostId, User};
use warp::Reply as _;
use warp::http::{HeaderMap, StatusCode};

use super::auth::Caller;
use super::caching::{self, Sharing};
use super::feed;
use super::input::{self, Body};
use super::reply::{self, Problem, Reply};
use super::schema::{AnyId, DateTime, GivenUser, Id, OrNull};
use crate::app::App;
use crate::service::Seen;
use crate::tiers::read::Need;
use crate::tiers::view::View;

/// An omitted field becomes empty.
#[derive(Deserialize, JsonSchema)]
// A misspelt field is refused, since ignoring it would empty the field that was meant.
#[serde(deny_unknown_fields)]
#[schemars(rename = "Draft")]
pub(super) struct Fields {
    #[schemars(length(max = Draft::MAX_TITLE_CHARS))]
    title: Option<String>,
    /// Up to 65,535 bytes.
    #[schemars(length(max = Draft::MAX_CONTENT_BYTES))]
    content: Option<String>,
    #[schemars(length(max = Draft::MAX_COVER_CHARS))]
    cover_img: Option<String>,
    #[schemars(with = "OrNull<GivenUser>", default, skip_serializing_if = "Option::is_none")]
    author_id: Option<User>,
}

// A post on its own is sent from its `View`, which has the same bytes ready.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Post")]
pub(super) struct PostBody<'a> {
    #[schemars(with = "Id")]
    id: PostId,
    title: &'a str,
    content: &'a str,
    cover_img: &'a str,
    #[schemars(with = "OrNull<AnyId>")]
    author_id: Option<&'a User>,
    #[schemars(with = "DateTime")]
    created_at: &'a str,
    #[schemars(with = "DateTime")]
    updated_at: &'a str,
    like_count: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "bool")]
    liked: Option<bool>,
    /// Left out unless it is true.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    locked: bool,
}

impl<'a> PostBody<'a> {
    pub(super) fn new(post: &'a Post, seen: &Seen) -> Self {
        let (liked, like_count, locked) = (seen.liked(), seen.counts.likes(), seen.is_locked);
        let Post { id, draft, created_at, updated_at } = post;
        let Draft { title, content, cover_img, author_id } = draft;
        let (id, author_id) = (*id, author_id.as_ref());
        Self {
            id,
            title,
            content,
            cover_img,
            author_id,
            created_at,
            updated_at,
            like_count,
            liked,
            locked,
        }
    }
}

pub(super) async fn get(app: &App, caller: &Caller, id: PostId, headers: &HeaderMap) -> Reply {
    caller.require(app.types.post_readers())?;
    let (post, tier) = feed::one(app, caller, &id.into(), Need::TEXT).await?;
    let seen = match reply::live(id, post) {
        Ok(seen) => seen,
        Err(problem) => return Ok(reply::from_tier(problem.into_response(), tier)),
    };
    let own = (seen.counts != seen.view().counts)
        .then(|| View::new(seen.counts.clone(), Some(seen.view().post().post.clone())));
    let view = own.as_ref().unwrap_or(seen.view());
    let (response, size) =
        caching::post(view.post(), &seen, Sharing::of(app, caller, &id.into(), tier), headers);
    app.hot.count_bytes(id.into(), size);
    Ok(reply::from_tier(response, tier))
}

pub(super) async fn put(app: &App, caller: &Caller, id: PostId, body: impl Body) -> Reply {
    caller.require_key()?;
    let fields: Fields = input::json(body).await?;
    let draft = Draft {
        title: fields.title.unwrap_or_default(),
        content: fields.content.unwrap_or_default(),
        cover_img: fields.cover_img.unwrap_or_default(),
        author_id: fields.author_id.map(|it| app.user_ids.resolve(it)),
    };
    if let Some(detail) = draft.excess() {
        return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
    }
    let (view, created) = reply::live(id, app.writer.put_post(id, draft).await?)?;
    let status = if created { StatusCode::CREATED } else { StatusCode::OK };
    Ok(reply::with_status(reply::bytes("application/json", view.post().json.clone()), status))
}

pub(super) async fn delete(app: &App, caller: &Caller, id: PostId) -> Reply {
    caller.require_key()?;
    reply::live(id, app.writer.delete_post(id).await?)?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
