//! The demo's types beside posts: comments with votes, photos with emoji, and the sample article.

use anyhow::Context;
use hyper::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use thumbup_store::Declaration;

use crate::app::App;

const VOTES: [&str; 2] = ["up", "down"];
const EMOJI: [&str; 5] = ["👍", "❤️", "😂", "🎉", "😮"];
const PHOTOS: [&str; 6] = ["aurora", "harbour", "fox", "glacier", "market", "comet"];
/// Few, so that comments are among the top keys.
const DISCUSSED_POSTS: usize = 4;
const COMMENTS_PER_POST: usize = 3;
/// Of the visits, the share that reacts.
const REACTING: f64 = 0.2;

pub(super) async fn declare(app: &App) -> anyhow::Result<()> {
    let types =
        [("page", &["like"][..], false), ("comment", &VOTES, true), ("photo", &EMOJI, false)];
    for (name, kinds, exclusive) in types {
        let kinds = Some(kinds.iter().map(ToString::to_string).collect());
        let [exclusive, guests, listed] = [exclusive, true, true].map(Some);
        let given = Declaration { kinds, exclusive, guests, listed, ..Declaration::default() };
        app.types.put(name, &given).await?.context("cannot declare the demo's types")?;
    }
    Ok(())
}

/// A visit to a comment on one of the first posts, or to a photo.
pub(super) fn visit() -> (Method, String) {
    let (post, comment) = (early(DISCUSSED_POSTS) + 1, early(COMMENTS_PER_POST) + 1);
    let (target, kind) = match fastrand::bool() {
        true => (format!("comment/c{post}-{comment}"), VOTES[early(VOTES.len())]),
        false => (format!("photo/{}.jpg", PHOTOS[early(PHOTOS.len())]), EMOJI[early(EMOJI.len())]),
    };
    let kind = utf8_percent_encode(kind, NON_ALPHANUMERIC);
    match fastrand::f64() / REACTING {
        ..0.9 => (Method::PUT, format!("/v1/reactions/{target}/{kind}")),
        ..1.0 => (Method::DELETE, format!("/v1/reactions/{target}/{kind}")),
        _ => (Method::GET, format!("/v1/reactions/{target}")),
    }
}

/// An index below `length`, the first ones most often.
fn early(length: usize) -> usize {
    (fastrand::f64().powi(2) * length as f64) as usize
}
