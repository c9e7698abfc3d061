//! RabbitMQ: as a sink of events, as a second way for hosts' announcements, and as a way for other programs
//! to say that they have changed a post. Each has a connection of its own, since the broker blocks a
//! whole connection that publishes too fast.

mod broker;
mod bus;
mod edits;
mod sink;

pub(crate) use self::broker::Broker;
pub(crate) use self::bus::Bus;
pub(crate) use self::edits::follow_edits;
pub(crate) use self::sink::Exchange;
