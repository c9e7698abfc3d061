//! Sends a host's announcements to the others, and hears theirs, through Redis and through the broker.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join, join_all};
use thumbup_backends::l2::{Announcement, L2, Receiver};

use crate::delivery::brokers::Bus;

/// An announcement only makes a change show sooner, so none of this can fail.
#[derive(Clone)]
pub(crate) struct Announcer {
    l2: Option<Arc<L2>>,
    buses: Vec<Arc<Bus>>,
}

impl Announcer {
    pub(crate) fn new(l2: Option<Arc<L2>>, buses: Vec<Arc<Bus>>) -> Self {
        Self { l2, buses }
    }

    pub(crate) async fn announce(&self, announcement: Announcement) {
        if let Some(l2) = &self.l2 {
            let _ = l2.channel.publish(&announcement).await;
        }
        self.relay(|| announcement);
    }

    /// Through the broker alone, for what L2's scripts announce in Redis themselves.
    pub(crate) fn relay(&self, announcement: impl FnOnce() -> Announcement) {
        if !self.buses.is_empty() {
            let message = announcement().encode();
            self.buses.iter().for_each(|bus| bus.send(message.clone()));
        }
    }

    /// Hands over the other hosts' announcements, for ever.
    pub(crate) async fn listen(&self, hear: impl Fn(Announcement) + Sync) {
        let receiver = Receiver::default();
        let receive = |message: &[u8]| receiver.decode(message).into_iter().for_each(&hear);
        let through_redis =
            OptionFuture::from(self.l2.as_ref().map(|l2| l2.channel.listen(receive)));
        join(through_redis, join_all(self.buses.iter().map(|bus| bus.listen(receive)))).await;
    }
}
