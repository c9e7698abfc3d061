//! Types, reactions, trending, users, targets, guests and events.

pub(super) mod events;
pub(super) mod guests;
pub(super) mod lists;
pub(super) mod lookup;
pub(super) mod names;
pub(super) mod read;
mod request;
pub(super) mod targets;
pub(super) mod trending;
pub(super) mod types;
pub(super) mod users;
pub(super) mod write;

use warp::http::StatusCode;

pub(super) use self::request::Request;
use super::input::{self, Body};
use super::reply::{Problem, Reply};
use crate::app::App;

pub(super) fn is_route(segments: &[&str]) -> bool {
    matches!(
        segments,
        ["reactions", ..]
            | ["types" | "events" | "guests" | "lookup"]
            | ["types", _]
            | ["me", "reactions" | "merge"]
            | ["targets", "delete"]
            | ["targets", _, _, _]
            | ["trending" | "users", _]
            | ["users", _, "reactions" | "ban" | "merge"]
    )
}

pub(super) async fn route(
    app: &App,
    segments: &[&str],
    request: Request<'_>,
    body: impl Body,
) -> Reply {
    let Request { caller, method, query, .. } = request;
    let parameters: &[_] = match (segments, method) {
        (["reactions", _], "GET") => &["id", "recent", "include"],
        (["reactions", _, _], "GET") => &["recent"],
        (["reactions", _, _, _], "GET") => &["cursor", "limit"],
        (["users", _, "reactions"], "DELETE") => &["type", "since"],
        (["me", "reactions"] | ["users", _, "reactions"], _) => &["type", "cursor", "limit"],
        (["events"], _) => &["cursor", "limit", "wait"],
        (["trending", _], _) => &["window", "kind", "limit"],
        _ => &[],
    };
    input::only_parameters(query, parameters)?;
    match (segments, method) {
        (["reactions" | "targets", _, _, last], _) if last.contains('/') => Err(Problem::new(
            StatusCode::NOT_FOUND,
            "there is no such route; write / in an id as %2F",
        )),
        (&["reactions", name, id], "GET") => read::one(app, &request, [name, id]).await,
        (&["reactions", name], "GET") => Box::pin(read::feed(app, &request, name)).await,
        (&["reactions", name, id, kind], "PUT" | "DELETE") => {
            Box::pin(write::set(app, &request, [name, id, kind])).await
        }
        (&["reactions", name, id, kind], "GET") => {
            Box::pin(lists::of_target(app, caller, [name, id, kind], query)).await
        }
        (&["reactions", name, id], "DELETE") => {
            Box::pin(targets::delete(app, caller, [name, id])).await
        }
        (["reactions"], "POST") => Box::pin(write::batch(app, caller, body)).await,
        (["lookup"], "POST") => Box::pin(lookup::look_up(app, caller, body)).await,
        (&["targets", name, id, "lock"], "PUT" | "DELETE") => {
            Box::pin(targets::lock(app, &request, [name, id])).await
        }
        (&["targets", name, id, "merge"], "POST") => {
            Box::pin(targets::merge(app, caller, [name, id], body)).await
        }
        (["targets", _], "POST") => Box::pin(targets::delete_many(app, caller, body)).await,
        (["me", "merge"], "POST") => Box::pin(users::merge_guest(app, &request, body)).await,
        (["me", "reactions"], "GET") => {
            Box::pin(lists::of_user(app, caller.require_user()?, query)).await
        }
        (["users", id, "reactions"], "GET") => {
            caller.require_key()?;
            Box::pin(lists::of_user(app, &names::user(app, id)?, query)).await
        }
        (["users", id, "reactions"], "DELETE") => {
            Box::pin(users::remove_reactions(app, &request, id)).await
        }
        (["users", id, "ban"], "PUT" | "DELETE") => {
            Box::pin(users::ban(app, &request, id, body)).await
        }
        (["users", id, "merge"], "POST") => Box::pin(users::merge(app, caller, id, body)).await,
        (["users", _, "ban"] | ["targets", _, _, "lock"], _) => {
            Err(Problem::wrong_method("PUT, DELETE"))
        }
        (
            ["me", "merge"] | ["users", _, "merge"] | ["targets", _] | ["targets", _, _, "merge"],
            _,
        ) => Err(Problem::wrong_method("POST")),
        (["targets", ..], _) => Err(Problem::no_route()),
        (["users", id], "DELETE") => Box::pin(users::erase(app, caller, id)).await,
        (["users", _], _) => Err(Problem::wrong_method("DELETE")),
        (["trending", name], "GET") => Box::pin(trending::list(app, &request, name)).await,
        (["events"], "GET") => Box::pin(events::list(app, caller, query)).await,
        (["types"], "GET") => Box::pin(types::list(app, caller)).await,
        (["types", name], "GET") => Box::pin(types::get(app, caller, name)).await,
        (["types", name], "PUT") => Box::pin(types::put(app, caller, name, body)).await,
        (["types", name], "DELETE") => Box::pin(types::delete(app, caller, name)).await,
        (["types", _], _) => Err(Problem::wrong_method("GET, PUT, DELETE")),
        (["guests"], "POST") => Box::pin(guests::create(app, &request)).await,
        (["reactions" | "guests" | "lookup"], _) => Err(Problem::wrong_method("POST")),
        (["reactions", _, _], "PUT") => {
            let mut problem = Problem::wrong_method("GET, DELETE");
            problem.detail += "; to react, end the path with a kind";
            Err(problem)
        }
        (["reactions", _, _] | ["users", _, _], _) => Err(Problem::wrong_method("GET, DELETE")),
        (["reactions", _, _, _], _) => Err(Problem::wrong_method("GET, PUT, DELETE")),
        _ => Err(Problem::wrong_method("GET")),
    }
}
