//! Erases a user.

use thumbup_store::JobState;
use warp::http::StatusCode;
use warp::http::header::RETRY_AFTER;
use warp::reply::Response;

use crate::app::App;
use crate::http::auth::Caller;
use crate::http::input;
use crate::http::reply::{self, Reply};

pub(super) async fn erase(app: &App, caller: &Caller, id: &str) -> Reply {
    caller.require_key()?;
    let mut response = Response::default();
    Ok(match app.eraser.erase(&app.user_ids.resolve(input::segment(id)?.parse()?)).await? {
        JobState::Done => reply::with_status(response, StatusCode::NO_CONTENT),
        JobState::Running => {
            reply::set(&mut response, RETRY_AFTER, "1");
            reply::with_status(response, StatusCode::ACCEPTED)
        }
    })
}
