//! Announcements go through a fanout exchange, to a queue for each host.

use std::time::Duration;

use futures_util::TryStreamExt;
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, ExchangeKind};

use super::connection::{Link, RabbitMq};
use crate::delivery::brokers::broker::{Hear, SENT};
use crate::delivery::brokers::outbox::{MAX_AGE_MS, Outbox};

const CHECK_PERIOD: Duration = Duration::from_millis(250);

fn exchange(broker: &RabbitMq, fleet: &str) -> ShortString {
    broker.name(&format!("caches.{fleet}"))
}

async fn connect(broker: &RabbitMq, fleet: &str, purpose: &str) -> anyhow::Result<Link> {
    let (link, name) = (broker.connect(purpose).await?, exchange(broker, fleet));
    let durable = ExchangeDeclareOptions { durable: true, ..<_>::default() };
    link.channel
        .exchange_declare(name, ExchangeKind::Fanout, durable, FieldTable::default())
        .await?;
    Ok(link)
}

pub(super) async fn announce(
    broker: &RabbitMq,
    fleet: &str,
    outbox: &Outbox,
) -> anyhow::Result<()> {
    let link = broker.within_timeout(connect(broker, fleet, "announcements")).await?;
    let channel = &link.channel;
    loop {
        // A broker that has restarted is noticed here, and not by losing the next announcement.
        let next = tokio::time::timeout(CHECK_PERIOD, outbox.take(1)).await;
        anyhow::ensure!(channel.status().connected(), "the connection to the broker was lost");
        if let Some((sent_ms, message)) = next.unwrap_or_default().pop()
            && !link.is_blocked()
        {
            let (exchange, body) = (exchange(broker, fleet), message.as_bytes());
            let properties = BasicProperties::default().with_headers(stamp(sent_ms));
            let published =
                channel.basic_publish(exchange, "".into(), <_>::default(), body, properties);
            match broker.within_timeout(async { Ok(published.await?) }).await {
                Err(error) if !link.is_blocked() => return Err(error),
                _ => {}
            }
        }
    }
}

pub(super) async fn listen(broker: &RabbitMq, fleet: &str, hear: Hear<'_>) -> anyhow::Result<()> {
    let subscribe = async {
        let channel = connect(broker, fleet, "caches").await?.channel;
        let queue = broker.name(&format!("caches.{fleet}.{:016x}", fastrand::u64(..)));
        let (own, mut limits) =
            (QueueDeclareOptions { exclusive: true, ..<_>::default() }, FieldTable::default());
        limits.insert("x-message-ttl".into(), AMQPValue::LongLongInt(MAX_AGE_MS));
        channel.queue_declare(queue.clone(), own, limits).await?;
        let exchange = exchange(broker, fleet);
        channel
            .queue_bind(queue.clone(), exchange, "".into(), <_>::default(), <_>::default())
            .await?;
        let no_ack = BasicConsumeOptions { no_ack: true, ..<_>::default() };
        Ok((channel.basic_consume(queue, "".into(), no_ack, <_>::default()).await?, channel))
    };
    let (mut deliveries, _channel) = broker.within_timeout(subscribe).await?;
    while let Some(delivery) = deliveries.try_next().await? {
        let sent = delivery
            .properties
            .headers()
            .as_ref()
            .and_then(|it| it.inner().get(SENT)?.as_long_long_int());
        if let Some(sent_ms) = sent {
            hear(sent_ms, &delivery.data);
        }
    }
    Ok(())
}

fn stamp(sent_ms: i64) -> FieldTable {
    let mut headers = FieldTable::default();
    headers.insert(SENT.into(), AMQPValue::LongLongInt(sent_ms));
    headers
}
