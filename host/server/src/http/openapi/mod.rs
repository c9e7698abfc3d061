//! `/openapi.json`. The operations are here, and name the types that their handlers send and receive.
//! The parameters and the security schemes are in `base.json`, and the longer texts in `descriptions.md`.
//! Tests hold all this against the routes.

mod content;

use std::collections::HashMap;
use std::sync::LazyLock;

use bytes::Bytes;
use serde_json::{Value, json};
use warp::http::StatusCode;
use warp::reply::Response;

use self::content::{Content, JSON, Schemas, json_of, optional_json_of};
use super::hot::{HotKeys, RuleBody, Rules};
use super::java::{self, Envelope};
use super::likes::{Counts, Outcome};
use super::logins::Login;
use super::pages::{Liker, OwnLike, Paged, Posts};
use super::posts::{Fields, PostBody};
use super::reactions::events::EventsBody;
use super::reactions::guests::GuestBody;
use super::reactions::lists::{ReactionBody, Reactor};
use super::reactions::lookup::{LookedUp, Lookup};
use super::reactions::read::{FeedBody, TargetBody};
use super::reactions::targets::{Deletion, TargetMerge};
use super::reactions::trending::TrendingBody;
use super::reactions::types::{Declaration, TypeBody, Types};
use super::reactions::users::{Ban, GuestMerge, UserMerge};
use super::reactions::write::{Batch, BatchOutcome, Reacted};
use super::reply;
use super::status::Status;
use crate::observe::edge::Advice;

#[derive(Clone, Copy)]
enum Who {
    /// Credentials are not looked at.
    Nobody,
    Anyone,
    /// The same, but `X-User-Id` has no effect.
    Browser,
    User,
    /// A user, or a guest if the type takes guests.
    Reactor,
    Token,
    Key,
    Edge,
}

struct Operation {
    /// The method and the path.
    route: &'static str,
    id: &'static str,
    who: Who,
    /// Names under `components/parameters`.
    parameters: &'static [&'static str],
    body: Option<Content>,
    reply: Option<Content>,
    /// Beside those that its credentials and overload can cause.
    statuses: &'static [u16],
    summary: &'static str,
}

/// Each row: route, id, who, parameters, statuses, body, reply and summary.
macro_rules! operations {
    ($($route:literal $id:ident $who:ident $parameters:tt $statuses:tt $body:expr, $reply:expr, $summary:literal;)*) => {
        &[$(Operation {
            route: $route, id: stringify!($id), who: Who::$who, parameters: &$parameters, body: $body,
            reply: $reply, statuses: &$statuses, summary: $summary,
        }),*]
    };
}

const OPERATIONS: &[Operation] = operations! {
    "GET /v1/types" listTypes Key [] [200, 409]
        None, Some(json_of::<Types>()),
        "Every type, `post` too";
    "GET /v1/types/{type}" getType Key ["type"] [200, 404, 409]
        None, Some(json_of::<TypeBody>()),
        "A type";
    "PUT /v1/types/{type}" putType Key ["type"] [200, 408, 409, 413, 422]
        Some(json_of::<Declaration>()), Some(json_of::<TypeBody>()),
        "Declares or changes a type, unless stored reactions contradict the change";
    "DELETE /v1/types/{type}" deleteType Key ["type"] [204, 409]
        None, None,
        "Deletes a type, unless it has reactions; safe to repeat";
    "PUT /v1/reactions/{type}/{id}/{kind}" react Reactor ["type", "target", "kind", "round"] [200, 404, 409, 410, 412, 422]
        None, Some(json_of::<Reacted>()),
        "Gives a reaction, in place of the user's other one if the type is exclusive; safe to repeat";
    "DELETE /v1/reactions/{type}/{id}/{kind}" unreact Reactor ["type", "target", "kind", "round"] [200, 404, 409, 410, 412, 422]
        None, Some(json_of::<Reacted>()),
        "Takes a reaction back; safe to repeat";
    "GET /v1/reactions/{type}/{id}/{kind}" listReactors Key ["type", "target", "kind", "bookmark", "limit"] [200, 404, 409, 410]
        None, Some(json_of::<Paged<Reactor>>()),
        "A page of the users who gave this kind, the newest first";
    "GET /v1/reactions/{type}/{id}" getTarget Anyone ["type", "target", "recent"] [200, 304, 404, 409, 410]
        None, Some(json_of::<TargetBody>()),
        "A target's counts, with `mine` for a user; the type's `read` says who may ask";
    "DELETE /v1/reactions/{type}/{id}" deleteTarget Key ["type", "target"] [204, 404, 409]
        None, None,
        "Deletes a target's reactions; not for posts. The id can be used again";
    "GET /v1/reactions/{type}" getFeed Anyone ["type", "targets", "recent", "include"] [200, 404, 409, 431]
        None, Some(json_of::<FeedBody>()),
        "Up to 100 targets in the order asked; posts that do not exist are left out";
    "GET /v1/live/{type}" followCounts Browser ["type", "targets"] [200, 404, 409, 431]
        None, Some(Content::Opaque("text/event-stream")),
        "Server-sent events of `type`, `id` and `counts`: the present ones of 1 to 100 targets, and then each change";
    "POST /v1/reactions" reactInBatch Key [] [200, 408, 409, 413]
        Some(json_of::<Batch>()), Some(json_of::<BatchOutcome>()),
        "Gives or takes back up to 1,000 reactions, in order; safe to repeat";
    "POST /v1/guests" createGuest Browser [] [200, 409]
        None, Some(json_of::<GuestBody>()),
        "A new guest's token, which is good only for types that take guests";
    "GET /v1/me/reactions" listOwnReactions User ["ofType", "bookmark", "limit"] [200, 404, 409]
        None, Some(json_of::<Paged<ReactionBody>>()),
        "A page of the user's reactions, the newest first";
    "GET /v1/users/{id}/reactions" listUserReactions Key ["whose", "ofType", "bookmark", "limit"] [200, 404, 409]
        None, Some(json_of::<Paged<ReactionBody>>()),
        "A page of any user's reactions, the newest first";
    "DELETE /v1/users/{id}" eraseUser Key ["whose"] [202, 204, 409]
        None, None,
        "Erases a user; repeat it while it answers 202, until 204 says that it is done";
    "PUT /v1/users/{id}/ban" banUser Key ["whose"] [202, 204, 408, 409, 413, 422]
        Some(optional_json_of::<Ban>()), None,
        "Refuses the user's changes from its first reply, and hides their reactions; repeat it while it answers 202";
    "DELETE /v1/users/{id}/ban" unbanUser Key ["whose"] [202, 204, 409, 422]
        None, None,
        "Lifts a ban, and brings the hidden reactions back; repeat it while it answers 202";
    "DELETE /v1/users/{id}/reactions" removeUserReactions Key ["whose", "ofType", "since"] [202, 204, 404, 409, 422]
        None, None,
        "Removes a user's reactions for good; repeat it while it answers 202";
    "POST /v1/users/{id}/merge" mergeUser Key ["whose"] [202, 204, 408, 409, 413, 422]
        Some(json_of::<UserMerge>()), None,
        "Moves a user's reactions to another, with their times; repeat it while it answers 202";
    "POST /v1/me/merge" mergeGuest User [] [202, 204, 408, 409, 413, 422]
        Some(json_of::<GuestMerge>()), None,
        "Moves a guest's reactions to the user, with their times; repeat it while it answers 202";
    "PUT /v1/targets/{type}/{id}/lock" lockTarget Key ["type", "target"] [204, 404, 409, 410]
        None, None,
        "Has the target refuse changes; safe to repeat";
    "DELETE /v1/targets/{type}/{id}/lock" unlockTarget Key ["type", "target"] [204, 404, 409]
        None, None,
        "Lifts a lock; safe to repeat";
    "POST /v1/targets/{type}/{id}/merge" mergeTarget Key ["type", "target"] [202, 204, 404, 408, 409, 410, 413, 422]
        Some(json_of::<TargetMerge>()), None,
        "Moves a target's reactions to another, with their times; repeat it while it answers 202";
    "POST /v1/targets/delete" deleteTargets Key [] [204, 404, 408, 409, 413]
        Some(json_of::<Deletion>()), None,
        "Deletes the reactions of up to 1,000 targets; not for posts";
    "POST /v1/lookup" lookUpReactions Key [] [200, 404, 408, 409, 413]
        Some(json_of::<Lookup>()), Some(json_of::<LookedUp>()),
        "Which of up to 1,000 users have reacted to up to 100 targets";
    "GET /v1/trending/{type}" listTrending Anyone ["type", "window", "ofKind", "limit"] [200, 304, 404, 409]
        None, Some(json_of::<TrendingBody>()),
        "The targets with the most reactions that were made in the window and still stand";
    "GET /v1/events" listEvents Key ["after", "events", "wait"] [200, 409, 410]
        None, Some(json_of::<EventsBody>()),
        "The events after a cursor, the oldest first";
    "GET /v1/posts" listPosts Anyone ["cursor", "limit"] [200]
        None, Some(json_of::<Posts>()),
        "A page of posts, the highest id first";
    "GET /v1/posts/{id}" getPost Anyone ["id"] [200, 304, 404, 410]
        None, Some(json_of::<PostBody>()),
        "A post, with `liked` for a user";
    "PUT /v1/posts/{id}" putPost Key ["id"] [200, 201, 408, 410, 413, 422]
        Some(json_of::<Fields>()), Some(json_of::<PostBody>()),
        "Creates or replaces a post; its likes are untouched";
    "DELETE /v1/posts/{id}" deletePost Key ["id"] [204, 404, 410, 422]
        None, None,
        "Deletes a post and its likes, for good";
    "PUT /v1/posts/{id}/like" like User ["id"] [200, 404, 409, 410, 422]
        None, Some(json_of::<Outcome>()),
        "Likes a post; safe to repeat";
    "DELETE /v1/posts/{id}/like" unlike User ["id"] [200, 404, 409, 410, 422]
        None, Some(json_of::<Outcome>()),
        "Takes a like back; safe to repeat";
    "GET /v1/posts/{id}/likers" listLikers Key ["id", "bookmark", "limit"] [200, 404, 410]
        None, Some(json_of::<Paged<Liker>>()),
        "A page of a post's likers, the newest first";
    "GET /v1/likes" lookUpLikes Anyone ["posts"] [200]
        None, Some(json_of::<Counts>()),
        "The counts of up to 100 posts; those that do not exist are left out";
    "GET /v1/me/likes" listOwnLikes User ["bookmark", "limit"] [200]
        None, Some(json_of::<Paged<OwnLike>>()),
        "A page of the user's likes, the newest first";
    "POST /v1/login" logIn Token [] [200]
        None, Some(json_of::<Login>()),
        "Exchanges a token for the login cookie";
    "POST /v1/logout" logOut Browser [] [204]
        None, None,
        "Ends the cookie's login on every host";
    "GET /v1/hot" listHotKeys Key ["by", "scope", "keys"] [200]
        None, Some(json_of::<HotKeys>()),
        "The hottest keys";
    "GET /v1/hot/snapshot" getSnapshot Key [] [200]
        None, Some(Content::Binary),
        "This host's detector, with its secret seed";
    "GET /v1/hot/rules" listRules Key [] [200]
        None, Some(json_of::<Rules>()),
        "The pins and bars";
    "PUT /v1/hot/{key}/pin" pin Key ["key", "seconds"] [200, 409]
        None, Some(json_of::<RuleBody>()),
        "Keeps a key in every host's memory, by default for an hour";
    "DELETE /v1/hot/{key}/pin" unpin Key ["key"] [204]
        None, None,
        "Lifts a pin";
    "PUT /v1/hot/{key}/bar" bar Key ["key", "seconds"] [200, 409]
        None, Some(json_of::<RuleBody>()),
        "Keeps a key out of every host's memory, by default until the bar is lifted";
    "DELETE /v1/hot/{key}/bar" unbar Key ["key"] [204]
        None, None,
        "Lifts a bar";
    "POST /v1/hot/{key}/purge" purge Key ["key"] [204]
        None, None,
        "Drops a key from the caches";
    "PUT /v1/edge/reports/{report}" report Edge ["report"] [200, 408, 413, 422]
        Some(Content::Binary), Some(json_of::<Advice>()),
        "Counts a snapshot of the reads that an edge worker answered, once for each id";
    "GET /api/user/login" javaLogIn Browser ["userId"] [200, 404]
        None, Some(json_of::<Envelope<java::User>>()),
        "Logs in without a password; only in the demo and with `--dev-login`";
    "GET /api/user/get/login" javaGetUser Anyone [] [200]
        None, Some(json_of::<Envelope<java::User>>()),
        "The user, or null";
    "GET /api/blog/get" javaGetBlog Anyone ["blogId"] [200]
        None, Some(json_of::<Envelope<java::Blog>>()),
        "A post";
    "GET /api/blog/list" javaListBlogs Anyone [] [200]
        None, Some(json_of::<java::Blogs>()),
        "The 200 posts with the highest ids, the lowest of them first";
    "POST /api/thumb/do" javaLike Anyone [] [200]
        Some(json_of::<java::Thumb>()), Some(json_of::<Envelope<java::Outcome>>()),
        "Likes a post; refused without a user, and if repeated";
    "POST /api/thumb/undo" javaUnlike Anyone [] [200]
        Some(json_of::<java::Thumb>()), Some(json_of::<Envelope<java::Outcome>>()),
        "Takes a like back; refused without a user, and if repeated";
    "GET /" getDashboard Nobody [] [200]
        None, Some(Content::Opaque("text/html")),
        "The dashboard. What it loads from `/assets` and `/dashboard` is no part of the API";
    "GET /thumbup.js" getElement Nobody [] [200]
        None, Some(Content::Opaque("text/javascript")),
        "The script that defines `<thumb-up>`";
    "GET /healthz" getHealth Nobody [] [200]
        None, Some(json_of::<Status>()),
        "Succeeds while the process runs";
    "GET /readyz" getReadiness Nobody [] [200]
        None, Some(json_of::<Status>()),
        "Succeeds while the back ends that a like needs take writes";
    "GET /metrics" getMetrics Nobody [] [200]
        None, Some(Content::Opaque("text/plain")),
        "Metrics for Prometheus";
    "GET /openapi.json" getOpenApi Nobody [] [200]
        None, Some(Content::Opaque(JSON)),
        "This document";
};

pub(super) fn document() -> Response {
    static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| {
        let mut document: Value = serde_json::from_str(include_str!("base.json")).expect("JSON");
        document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
        let (introduction, mut descriptions) = descriptions();
        document["info"]["description"] = introduction.into();
        let mut schemas = Schemas::new();
        for operation in OPERATIONS {
            let (method, path) = operation.route.split_once(' ').expect("a method and a path");
            let mut described = operation.describe(path, &mut schemas);
            if let Some(description) = descriptions.remove(operation.id) {
                described["description"] = description.into();
            }
            document["paths"][path][method.to_lowercase()] = described;
        }
        assert!(descriptions.is_empty(), "no such operations: {:?}", descriptions.keys());
        document["components"]["schemas"] = schemas.finish();
        document.to_string().into()
    });
    reply::bytes(JSON, DOCUMENT.clone())
}

/// The introduction, and each operation's text by its id. A heading `## a b` begins the text of `a` and `b`.
fn descriptions() -> (&'static str, HashMap<&'static str, &'static str>) {
    let mut sections = include_str!("descriptions.md").split("\n## ");
    let introduction = sections.next().unwrap_or_default().trim();
    let by_id = sections.flat_map(|section| {
        let (ids, text) = section.split_once('\n').expect("a heading and a text");
        ids.split_whitespace().map(move |id| (id, text.trim()))
    });
    (introduction, by_id.collect())
}

impl Operation {
    fn describe(&self, path: &str, schemas: &mut Schemas) -> Value {
        let schemes: &[&str] = match self.who {
            Who::Nobody => &[],
            Who::Anyone | Who::Browser => &["", "token", "login", "apiKey", "guest"],
            Who::Reactor => &["token", "login", "apiKey", "guest"],
            Who::User => &["token", "login", "apiKey"],
            Who::Token => &["token"],
            Who::Key => &["apiKey"],
            Who::Edge => &["edgeKey"],
        };
        let security =
            schemes.iter().map(|&it| if it.is_empty() { json!({}) } else { json!({it: []}) });
        let names_user = matches!(self.who, Who::Anyone | Who::User | Who::Reactor);
        let parameters = self.parameters.iter().chain(names_user.then_some(&"user"));
        let refusals: &[u16] = if path.starts_with("/v1/") { &[400, 401, 403] } else { &[] };

        let mut operation = json!({
            "operationId": self.id,
            "summary": self.summary,
            "security": Value::from_iter(security),
            "parameters": Value::from_iter(parameters.map(reference)),
        });
        if let Some(body) = self.body {
            let required = !matches!(body, Content::OptionalJson(_));
            operation["requestBody"] =
                json!({"required": required, "content": schemas.request(body)});
        }
        for &status in self.statuses.iter().chain(refusals).chain(&[429, 503]) {
            let reason = StatusCode::from_u16(status).ok().and_then(|it| it.canonical_reason());
            let response = &mut operation["responses"][status.to_string()];
            response["description"] = reason.into();
            // hyper refuses a head that is too long, and sends no body.
            if status >= 400 && status != 431 {
                response["content"] = schemas.problem();
            } else if let (..=201, Some(reply)) = (status, self.reply) {
                response["content"] = schemas.reply(reply);
            }
        }
        operation
    }
}

fn reference(parameter: &&str) -> Value {
    json!({"$ref": format!("#/components/parameters/{parameter}")})
}
