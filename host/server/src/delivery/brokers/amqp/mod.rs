//! RabbitMQ. Each use has a connection of its own, since it blocks a whole connection that publishes too fast.

mod bus;
mod connection;
mod edits;
mod sink;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

pub(super) use self::connection::RabbitMq;
use super::broker::{Broker, Hear, Session, Take};
use super::outbox::Outbox;
use crate::delivery::events::{self, Feed};

impl Broker for RabbitMq {
    fn announce<'a>(&'a self, fleet: &'a str, outbox: &'a Outbox) -> Session<'a> {
        bus::announce(self, fleet, outbox).boxed()
    }

    fn listen<'a>(&'a self, fleet: &'a str, hear: Hear<'a>) -> Session<'a> {
        bus::listen(self, fleet, hear).boxed()
    }

    fn follow_edits<'a>(&'a self, take: Take<'a>) -> Session<'a> {
        edits::follow(self, take).boxed()
    }

    fn serve_sink(self: Arc<Self>, feed: Arc<Feed>) -> BoxFuture<'static, ()> {
        events::serve_sink(feed, sink::Exchange::new(self)).boxed()
    }
}
