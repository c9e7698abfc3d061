//! What a host tells others: events for the webhook and the broker, and announcements for other hosts.

pub(crate) mod announcer;
pub(crate) mod brokers;
pub(crate) mod events;
pub(crate) mod http_client;
