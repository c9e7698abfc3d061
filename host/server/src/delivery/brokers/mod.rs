//! RabbitMQ and RocketMQ: as sinks of events, as a second way for hosts' announcements, and as a way for other
//! programs to say that they have changed a post.

mod amqp;
mod broker;
mod bus;
mod edits;
mod outbox;
#[cfg(feature = "rocketmq")]
mod rocketmq;
mod routing_key;

use std::sync::Arc;

pub(crate) use self::broker::Broker;
pub(crate) use self::bus::Bus;
pub(crate) use self::edits::follow_edits;
use crate::settings::Events;

/// None is connected to yet, so a host starts while they are down.
pub(crate) fn from_settings(settings: &Events) -> anyhow::Result<Vec<Arc<dyn Broker>>> {
    let mut brokers = Vec::<Arc<dyn Broker>>::new();
    if let Some(url) = settings.amqp.as_deref().filter(|url| !url.is_empty()) {
        brokers.push(Arc::new(amqp::RabbitMq::new(url, settings)?));
    }
    match settings.rocketmq.as_deref() {
        None | Some("") => {}
        #[cfg(feature = "rocketmq")]
        Some(url) => brokers.push(Arc::new(rocketmq::RocketMq::new(url, settings)?)),
        #[cfg(not(feature = "rocketmq"))]
        Some(_) => anyhow::bail!(
            "this binary was built without RocketMQ; use a release, or build with `--features rocketmq`"
        ),
    }
    Ok(brokers)
}
