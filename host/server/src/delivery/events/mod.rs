//! Tells other systems what has changed: the feed, and the sinks that it is pushed to.

pub(crate) mod cloud_event;
mod feed;
mod sink;
mod upkeep;
mod webhook;

pub(crate) use self::feed::Feed;
pub(crate) use self::sink::{Failure, Transport, serve_sink};
pub(crate) use self::upkeep::start_upkeep;
pub(crate) use self::webhook::Webhook;
