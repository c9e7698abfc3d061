//! `/dashboard/*`, which feeds the dashboard. These routes ship with the page and change with it: they
//! are not part of the API. None of them counts as an access to a key.

mod reactions;

use std::ops::Range;

use serde_json::json;
use thumbup_core::Config;
use thumbup_store::POST;
use warp::Reply as _;
use warp::http::StatusCode;
use warp::reply::Response;

use super::auth::Caller;
use super::reactions::names;
use super::reply::{self, Problem, Reply};
use super::{hot, input};
use crate::app::App;
use crate::observe::dashboard::map::MAX_EXCERPT_BUCKETS;
use crate::observe::dashboard::{Audience, Question};
use crate::observe::key::Key;
use crate::observe::measures::Measure;

pub(super) async fn route(
    app: &App,
    caller: &Caller,
    method: &str,
    name: &str,
    query: &str,
) -> Reply {
    match name {
        // An excerpt holds the secret seed, with which keys can be made to collide.
        "excerpt" | "viral" | "user" => caller.require_key()?,
        _ => caller.require_viewer()?,
    }
    let audience = &Audience::new(app.types.all(), caller.require_key().is_ok());
    match (name, method) {
        ("setup", "GET") => Ok(setup(app, caller)),
        ("overview", "GET") => overview(app, audience, query),
        ("rules", "GET") => hot::rules(app, |key| audience.mask(key)),
        ("trending", "GET") => reactions::trending(app, audience, query).await,
        ("counts", "GET") => reactions::counts(app, caller, query).await,
        ("user", "GET") => reactions::user(app, query).await,
        ("key", "GET") => Ok(spell_key(app, query)),
        ("sketch", "GET") => Ok(reply::json(&app.dashboard.map().summary)),
        ("tiles", "GET") => tiles(app, query),
        ("excerpt", "GET") => excerpt(app, query),
        ("viral", "POST") if app.dashboard.demo.get().is_some() => go_viral(app, query),
        _ => Err(Problem::no_route()),
    }
}

fn setup(app: &App, caller: &Caller) -> Response {
    reply::json(&json!({
        "ack": app.ack,
        "database": app.engine,
        "redis": app.has_redis,
        "demo": app.dashboard.demo.get().is_some(),
        "can_edit": caller.require_key().is_ok(),
    }))
}

/// The name under which the detector counts the key that a viewer typed, or why it counts no such key.
fn spell_key(app: &App, query: &str) -> Response {
    let name = input::given(query, "name").unwrap_or_default();
    let key = Key::parse(&name).or_else(|| Key::parse(&format!("{POST}:{name}")));
    let spelled = key.map(|key| key.resolve(app.user_ids).name()).ok_or(hot::KEY_FORMS.into());
    let spelled =
        spelled.and_then(|name| names::declared_type(app, Key::type_in(&name)).map(|_| name));
    reply::json(&spelled.map_or_else(|why| json!({"problem": why}), |key| json!({"key": key})))
}

fn overview(app: &App, audience: &Audience, query: &str) -> Reply {
    let measures = ["requests", "reads", "writes", "bytes", "time"].into_iter().zip(Measure::ALL);
    let time = |name| input::number(query, name, 0..=i64::MAX);
    let question = Question {
        scope: hot::scope(query)?,
        by: input::choice(query, "by", measures)?,
        type_name: input::given(query, "type").filter(|name| audience.sees(name)).map(Into::into),
        since: time("since")?.unwrap_or(0),
        at: time("at")?,
    };
    Ok(reply::json(&app.dashboard.overview(&question, audience)))
}

fn buckets(query: &str, most: usize) -> Result<Range<usize>, Problem> {
    let first = input::number(query, "first", 0..=Config::MAX_WIDTH)?.unwrap_or(0);
    Ok(first..first + input::number(query, "buckets", 1..=most)?.unwrap_or(1))
}

fn tiles(app: &App, query: &str) -> Reply {
    let group = input::number(query, "group", 1..=Config::MAX_WIDTH)?.unwrap_or(1);
    Ok(reply::binary(app.dashboard.map().tiles(buckets(query, Config::MAX_WIDTH)?, group)))
}

/// Holds the secret seed.
fn excerpt(app: &App, query: &str) -> Reply {
    let excerpt = app.dashboard.map().excerpt(buckets(query, MAX_EXCERPT_BUCKETS)?);
    Ok(reply::binary(excerpt.ok_or(Problem::bad_request("there is no such bucket"))?))
}

fn go_viral(app: &App, query: &str) -> Reply {
    let post = input::parameter(query, "post").next().unwrap_or_default().parse()?;
    // If the queue is full, a surge is about to begin anyway.
    let _ = app.dashboard.demo.get().map(|demo| demo.try_send(post));
    Ok(StatusCode::NO_CONTENT.into_response())
}
