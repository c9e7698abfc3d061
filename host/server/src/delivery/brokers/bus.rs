//! Carries hosts' announcements through a broker. Any may be lost, and none is ever waited for.

use std::sync::Arc;

use thumbup_backends::clock::unix_ms;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use tokio::sync::{Mutex, mpsc};

use super::broker::{Broker, MAX_AGE_MS, keep_connected};

const MAX_QUEUED: usize = 256;

pub(crate) struct Bus {
    broker: Arc<dyn Broker>,
    fleet: String,
    outbox: mpsc::Sender<(i64, String)>,
}

impl Bus {
    pub(crate) fn start(broker: Arc<dyn Broker>, deployment: i64) -> Arc<Self> {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot announce changes through the broker");
        let (outbox, queued) = mpsc::channel(MAX_QUEUED);
        let bus = Arc::new(Self { broker, fleet: format!("{:08x}", deployment as u32), outbox });
        let (sender, queued) = (bus.clone(), Mutex::new(queued));
        tasks::service("announcements to the broker", async move {
            keep_connected(&FAILING, || sender.broker.announce(&sender.fleet, &queued)).await;
        });
        bus
    }

    pub(crate) fn send(&self, message: String) {
        let _ = self.outbox.try_send((unix_ms(), message));
    }

    /// Hands over every host's messages, for ever.
    pub(crate) async fn listen(&self, receive: impl Fn(&[u8]) + Sync) {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot hear the other hosts through the broker");
        let hear = |sent_ms: i64, message: &[u8]| {
            if unix_ms().saturating_sub(sent_ms) < MAX_AGE_MS {
                receive(message);
            }
        };
        keep_connected(&FAILING, || self.broker.listen(&self.fleet, &hear)).await;
    }
}
