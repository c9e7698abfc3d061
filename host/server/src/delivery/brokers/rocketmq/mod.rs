//! RocketMQ, by its remoting protocol, which name servers and brokers speak in versions 4 and 5.

mod address;
mod client;
mod consuming;
mod producing;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

pub(super) use self::client::RocketMq;
use super::broker::{Broker, Hear, Session, Take};
use super::outbox::Outbox;
use crate::delivery::events::{self, Feed};

impl Broker for RocketMq {
    fn announce<'a>(&'a self, fleet: &'a str, outbox: &'a Outbox) -> Session<'a> {
        producing::announce(self, fleet, outbox).boxed()
    }

    fn listen<'a>(&'a self, fleet: &'a str, hear: Hear<'a>) -> Session<'a> {
        consuming::listen(self, fleet, hear).boxed()
    }

    fn follow_edits<'a>(&'a self, take: Take<'a>) -> Session<'a> {
        consuming::follow_edits(self, take).boxed()
    }

    fn serve_sink(self: Arc<Self>, feed: Arc<Feed>) -> BoxFuture<'static, ()> {
        events::serve_sink(feed, producing::Sink::new(self)).boxed()
    }
}
