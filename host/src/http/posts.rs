//! `/v1/posts/{id}`

use serde::Deserialize;
use warp::Reply as _;
use warp::http::StatusCode;

use super::auth::Caller;
use super::input::{self, Body};
use super::reply::{self, Problem, Reply};
use crate::app::App;
use crate::ids::{PostId, UserId};
use crate::model::{Draft, Tier};

pub(super) async fn get(app: &App, caller: Caller, id: PostId) -> Reply {
    let (post, mut tier) = app.posts.get(id).await?;
    let mut json = match reply::live(id, post) {
        Ok(view) => view.json.clone(),
        Err(problem) => return Ok(reply::from_tier(problem.into_response(), tier)),
    };
    if let Some(user) = caller.user() {
        let (liked, stale) = app.likes.liked(user, &[id]).await?;
        let field: &[u8] = if liked[0] { br#","liked":true}"# } else { br#","liked":false}"# };
        json = [&json[..json.len() - 1], field].concat().into();
        tier = if stale { Tier::Stale } else { tier };
    }
    Ok(reply::from_tier(reply::bytes("application/json", json), tier))
}

/// A misspelt field is refused, since ignoring it would empty the field that was meant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    title: Option<String>,
    content: Option<String>,
    cover_img: Option<String>,
    author_id: Option<UserId>,
}

pub(super) async fn put(app: &App, caller: Caller, id: PostId, body: impl Body) -> Reply {
    caller.require_key()?;
    let fields: Fields = input::json(body).await?;
    let draft = Draft {
        title: fields.title.unwrap_or_default(),
        content: fields.content.unwrap_or_default(),
        cover_img: fields.cover_img.unwrap_or_default(),
        author_id: fields.author_id,
    };
    // The sizes of MySQL's columns, which hold for SQLite too so that data can move.
    for (field, length, max, unit) in [
        ("title", draft.title.chars().count(), 512, "characters"),
        ("cover_img", draft.cover_img.chars().count(), 1024, "characters"),
        ("content", draft.content.len(), 65_535, "bytes"),
    ] {
        if length > max {
            let detail = format!("{field} may have {max} {unit}, not {length}");
            return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
        }
    }
    let (view, created) = reply::live(id, app.posts.put(id, draft).await?)?;
    let status = if created { StatusCode::CREATED } else { StatusCode::OK };
    Ok(reply::with_status(reply::bytes("application/json", view.json.clone()), status))
}

pub(super) async fn delete(app: &App, caller: Caller, id: PostId) -> Reply {
    caller.require_key()?;
    reply::live(id, app.posts.delete(id).await?)?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
