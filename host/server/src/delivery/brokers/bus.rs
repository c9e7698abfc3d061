//! Carries hosts' announcements through a broker. Any may be lost, and none is ever waited for.

use std::sync::Arc;

use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;

use super::broker::{Broker, keep_connected};
use super::outbox::{Outbox, is_fresh};

pub(crate) struct Bus {
    broker: Arc<dyn Broker>,
    fleet: String,
    outbox: Outbox,
}

impl Bus {
    pub(crate) fn start(broker: Arc<dyn Broker>, deployment: i64) -> Arc<Self> {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot announce changes through the broker");
        let fleet = format!("{:08x}", deployment as u32);
        let bus = Arc::new(Self { broker, fleet, outbox: Outbox::new() });
        let sender = bus.clone();
        tasks::service("announcements to the broker", async move {
            keep_connected(&FAILING, || sender.broker.announce(&sender.fleet, &sender.outbox))
                .await;
        });
        bus
    }

    pub(crate) fn send(&self, message: String) {
        self.outbox.push(message);
    }

    /// Hands over every host's messages, for ever.
    pub(crate) async fn listen(&self, receive: impl Fn(&[u8]) + Sync) {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot hear the other hosts through the broker");
        let hear = |sent_ms: i64, message: &[u8]| {
            if is_fresh(sent_ms) {
                receive(message);
            }
        };
        keep_connected(&FAILING, || self.broker.listen(&self.fleet, &hear)).await;
    }
}
