//! The feed of events.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_store::{BadCursor, EventPage};
use warp::http::StatusCode;

use crate::app::App;
use crate::delivery::events::cloud_event::CloudEvent;
use crate::http::auth::Caller;
use crate::http::input;
use crate::http::reply::{self, Problem, Reply};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1_000;
/// Under the 60 s after which proxies commonly give up.
const MAX_WAIT_SECONDS: u64 = 50;
const UNKNOWN: &str = "cursor must be a next_cursor or an event's id from this feed, or now";
const EXPIRED: &str = "events after this cursor have expired. To catch up, get a new cursor from \
                       /v1/events?cursor=now, load the output of `thumbup export`, and go on from that cursor";

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Events")]
pub(in crate::http) struct EventsBody<'a> {
    /// The oldest first.
    items: Vec<CloudEvent<'a>>,
    /// Where to go on from, even if there is nothing more yet.
    next_cursor: String,
}

pub(super) async fn list(app: &App, caller: &Caller, query: &str) -> Reply {
    caller.require_key()?;
    let limit = input::optional_number(query, "limit", 1..=MAX_LIMIT)?.unwrap_or(DEFAULT_LIMIT);
    let wait = input::given(query, "wait").map_or(Ok(0), |text| {
        let seconds = text.trim_end_matches('s').parse().ok().filter(|&it| it <= MAX_WAIT_SECONDS);
        seconds.ok_or_else(|| {
            Problem::bad_request(format!("wait must be 0 to {MAX_WAIT_SECONDS} seconds"))
        })
    })?;
    let cursor = match input::given(query, "cursor").as_deref() {
        None => None,
        Some("now") => Some(app.feed.end().await?),
        Some(text) => Some(
            text.parse().ok().filter(|&it| it >= 0).ok_or_else(|| Problem::bad_request(UNKNOWN))?,
        ),
    };
    let page = app.feed.page(cursor, limit, Duration::from_secs(wait)).await?;
    let EventPage { events, next } = page.map_err(|fault| match fault {
        BadCursor::Expired => Problem::new(StatusCode::GONE, EXPIRED),
        BadCursor::Unknown => Problem::bad_request(UNKNOWN),
    })?;
    let items = events.iter().map(|event| CloudEvent::new(event, &app.feed.source)).collect();
    Ok(reply::json(&EventsBody { items, next_cursor: next.to_string() }))
}
