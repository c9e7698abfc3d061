//! Publishes events to a durable topic exchange, and waits for the broker's confirms.

use anyhow::ensure;
use futures_util::future::{maybe_done, try_join_all};
use futures_util::poll;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, ExchangeKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use thumbup_store::{Event, EventKind};

use super::Broker;
use crate::delivery::events::cloud_event::{CloudEvent, Source};
use crate::delivery::events::{Failure, Transport};

/// A dot would split the word, and `*` and `#` could not be matched.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const PERSISTENT: u8 = 2;

pub(crate) struct Exchange {
    broker: Broker,
    /// Taken out while it is in use, so that one whose confirms are in doubt is never used again.
    channel: Option<Channel>,
}

impl Exchange {
    pub(crate) fn new(broker: Broker) -> Self {
        Self { broker, channel: None }
    }

    async fn take_channel(&mut self) -> anyhow::Result<Channel> {
        if let Some(channel) = self.channel.take().filter(|it| it.status().connected()) {
            return Ok(channel);
        }
        let open = async {
            let channel = self.broker.connect("events").await?;
            let (name, kind) = (self.broker.name("events"), ExchangeKind::Topic);
            let durable = ExchangeDeclareOptions { durable: true, ..<_>::default() };
            channel.exchange_declare(name, kind, durable, FieldTable::default()).await?;
            channel.confirm_select(ConfirmSelectOptions::default()).await?;
            Ok(channel)
        };
        self.broker.within_timeout(open).await
    }

    async fn publish(
        &self,
        channel: &Channel,
        event: &Event,
        source: &Source,
    ) -> anyhow::Result<()> {
        let properties = BasicProperties::default()
            .with_content_type("application/cloudevents+json".into())
            .with_message_id(event.sequence.to_string().into())
            .with_delivery_mode(PERSISTENT);
        let (exchange, key) = (self.broker.name("events"), routing_key(&event.what).into());
        let (body, options) =
            (CloudEvent::new(event, source).to_json(), BasicPublishOptions::default());
        let confirm = channel.basic_publish(exchange, key, options, &body, properties).await?;
        ensure!(confirm.await?.is_ack(), "it refused an event; is a queue full?");
        Ok(())
    }
}

impl Transport for Exchange {
    const NAME: &'static str = "amqp";

    /// So that consumers can bind their queues before the first event.
    async fn prepare(&mut self) -> Result<(), Failure> {
        self.channel = Some(self.take_channel().await?);
        Ok(())
    }

    async fn send(&mut self, events: &[Event], source: &Source) -> Result<usize, Failure> {
        let channel = self.take_channel().await?;
        // A first poll queues the message. To await each would wait for the socket each time.
        let mut pending = Vec::with_capacity(events.len());
        for event in events {
            let mut publishing = Box::pin(maybe_done(self.publish(&channel, event, source)));
            let _ = poll!(publishing.as_mut());
            pending.push(async move {
                publishing.as_mut().await;
                publishing.as_mut().take_output().expect("it has just ended")
            });
        }
        self.broker.within_timeout(try_join_all(pending)).await?;
        self.channel = Some(channel);
        Ok(events.len())
    }
}

fn routing_key(what: &EventKind) -> String {
    match what {
        EventKind::Reaction { added, target, kind, .. } => {
            let (kind, verb) =
                (utf8_percent_encode(kind, ESCAPED), if *added { "added" } else { "removed" });
            format!("{}.{kind}.{verb}", target.type_name())
        }
        EventKind::TargetDeleted(target) => format!("{}.deleted", target.type_name()),
        EventKind::UserErased(_) => "user.erased".into(),
    }
}
