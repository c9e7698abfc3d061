//! The durable queue on which another program names the posts that it has changed.

use futures_util::TryStreamExt;
use lapin::options::QueueDeclareOptions;

use super::connection::RabbitMq;
use crate::delivery::brokers::broker::Take;

const PREFETCH: u16 = 32;

pub(super) async fn follow(broker: &RabbitMq, take: Take<'_>) -> anyhow::Result<()> {
    let subscribe = async {
        let (channel, queue) = (broker.connect("edits").await?.channel, broker.name("edits"));
        let durable = QueueDeclareOptions { durable: true, ..<_>::default() };
        channel.queue_declare(queue.clone(), durable, <_>::default()).await?;
        channel.basic_qos(PREFETCH, <_>::default()).await?;
        Ok((
            channel.basic_consume(queue, "".into(), <_>::default(), <_>::default()).await?,
            channel,
        ))
    };
    let (mut deliveries, _channel) = broker.within_timeout(subscribe).await?;
    while let Some(delivery) = deliveries.try_next().await? {
        if take(&delivery.data).await? {
            delivery.ack(<_>::default()).await?;
        } else {
            delivery.reject(<_>::default()).await?;
        }
    }
    Ok(())
}
