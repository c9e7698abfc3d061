//! Carries hosts' announcements through a fanout exchange. Any may be lost, and none is ever waited for.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, ExchangeKind};
use thumbup_backends::clock::unix_ms;
use thumbup_backends::tasks;
use thumbup_backends::throttled_warning::ThrottledWarning;
use tokio::sync::{Mutex, mpsc};

use super::broker::{Broker, Link, keep_connected};

/// By then L1 has refreshed itself, and a count that arrived would only put it back in time.
const MAX_AGE_MS: i64 = 1_000;
const MAX_QUEUED: usize = 256;
const CHECK_PERIOD: Duration = Duration::from_millis(250);
/// The header with a message's time.
const SENT: &str = "sent-ms";

pub(crate) struct Bus {
    broker: Broker,
    exchange: String,
    /// Each with its time.
    outbox: mpsc::Sender<(i64, String)>,
}

impl Bus {
    pub(crate) fn start(broker: Broker, deployment: i64) -> Arc<Self> {
        static FAILING: ThrottledWarning =
            ThrottledWarning::new("cannot announce changes through the broker");
        let (outbox, queued) = mpsc::channel(MAX_QUEUED);
        let exchange = format!("caches.{:08x}", deployment as u32);
        let bus = Arc::new(Self { broker, exchange, outbox });
        let (sender, queued) = (bus.clone(), Mutex::new(queued));
        tasks::service("announcements to the broker", async move {
            keep_connected(&FAILING, || sender.send_all(&queued)).await;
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
        keep_connected(&FAILING, || self.receive_all(&receive)).await;
    }

    async fn connect(&self, purpose: &str) -> anyhow::Result<Link> {
        let (link, name) = (self.broker.connect(purpose).await?, self.broker.name(&self.exchange));
        let durable = ExchangeDeclareOptions { durable: true, ..<_>::default() };
        link.channel
            .exchange_declare(name, ExchangeKind::Fanout, durable, FieldTable::default())
            .await?;
        Ok(link)
    }

    async fn send_all(&self, queued: &Mutex<mpsc::Receiver<(i64, String)>>) -> anyhow::Result<()> {
        let link = self.broker.within_timeout(self.connect("announcements")).await?;
        let (channel, mut queued) = (&link.channel, queued.lock().await);
        loop {
            // A broker that has restarted is noticed here, and not by losing the next announcement.
            let next = tokio::time::timeout(CHECK_PERIOD, queued.recv()).await;
            anyhow::ensure!(channel.status().connected(), "the connection to the broker was lost");
            if let Ok(Some((sent_ms, message))) = next
                && unix_ms() - sent_ms < MAX_AGE_MS
                && !link.is_blocked()
            {
                let (exchange, body) = (self.broker.name(&self.exchange), message.as_bytes());
                let properties = BasicProperties::default().with_headers(stamp(sent_ms));
                let published =
                    channel.basic_publish(exchange, "".into(), <_>::default(), body, properties);
                match self.broker.within_timeout(async { Ok(published.await?) }).await {
                    Err(error) if !link.is_blocked() => return Err(error),
                    _ => {}
                }
            }
        }
    }

    async fn receive_all(&self, receive: &(impl Fn(&[u8]) + Sync)) -> anyhow::Result<()> {
        let subscribe = async {
            let channel = self.connect("caches").await?.channel;
            let queue = self.broker.name(&format!("{}.{:016x}", self.exchange, fastrand::u64(..)));
            let (own, mut limits) =
                (QueueDeclareOptions { exclusive: true, ..<_>::default() }, FieldTable::default());
            limits.insert("x-message-ttl".into(), AMQPValue::LongLongInt(MAX_AGE_MS));
            channel.queue_declare(queue.clone(), own, limits).await?;
            let exchange = self.broker.name(&self.exchange);
            channel
                .queue_bind(queue.clone(), exchange, "".into(), <_>::default(), <_>::default())
                .await?;
            let no_ack = BasicConsumeOptions { no_ack: true, ..<_>::default() };
            Ok((channel.basic_consume(queue, "".into(), no_ack, <_>::default()).await?, channel))
        };
        let (mut deliveries, _channel) = self.broker.within_timeout(subscribe).await?;
        while let Some(delivery) = deliveries.try_next().await? {
            let sent = delivery
                .properties
                .headers()
                .as_ref()
                .and_then(|it| it.inner().get(SENT)?.as_long_long_int());
            if sent.is_some_and(|sent_ms| unix_ms() - sent_ms < MAX_AGE_MS) {
                receive(&delivery.data);
            }
        }
        Ok(())
    }
}

fn stamp(sent_ms: i64) -> FieldTable {
    let mut headers = FieldTable::default();
    headers.insert(SENT.into(), AMQPValue::LongLongInt(sent_ms));
    headers
}
