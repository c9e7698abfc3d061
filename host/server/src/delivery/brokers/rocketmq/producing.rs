//! Sends events and announcements.

use std::sync::Arc;

use anyhow::ensure;
use futures_util::future::join_all;
use itertools::Itertools;
use rocketmq_client_rust::SendStatus;
use rocketmq_model::common::message::message_queue::MessageQueue;
use rocketmq_model::common::message::message_single::Message;
use thumbup_store::Event;
use xxhash_rust::xxh3::xxh3_64;

use super::client::{RocketMq, describe};
use crate::delivery::brokers::broker::SENT;
use crate::delivery::brokers::outbox::Outbox;
use crate::delivery::brokers::routing_key::routing_key;
use crate::delivery::events::cloud_event::{CloudEvent, Source};
use crate::delivery::events::{Failure, Transport};

/// So many of the largest events fit in a broker's 4 MiB.
const MAX_BATCH: usize = 500;

/// A broker stores a batch whole or not at all, and no queue is sent a second before the first is stored. So
/// whatever is sent again, each event's first copy is in order.
pub(super) struct Sink {
    broker: Arc<RocketMq>,
    /// They stay the same while one of their brokers is down, or a target's events could overtake each other.
    queues: Vec<MessageQueue>,
}

impl Sink {
    pub(super) fn new(broker: Arc<RocketMq>) -> Self {
        Self { broker, queues: Vec::new() }
    }
}

impl Transport for Sink {
    const NAME: &'static str = "rocketmq";

    /// So that consumers can subscribe before the first event.
    async fn prepare(&mut self) -> Result<(), Failure> {
        if self.queues.is_empty() {
            self.queues = self.broker.queues(&self.broker.topic("events"), true).await?;
        }
        Ok(())
    }

    async fn send(&mut self, events: &[Event], source: &Source) -> Result<usize, Failure> {
        let events = &events[..events.len().min(MAX_BATCH)];
        // A user's events, such as an erasure, go to the first queue. So only a topic with one queue
        // orders them against reactions.
        let batches = events.iter().into_group_map_by(|event| {
            let hash = event.what.target().map_or(0, |it| xxh3_64(it.to_string().as_bytes()));
            &self.queues[(hash % self.queues.len() as u64) as usize]
        });
        let broker = &self.broker;
        let sends = batches.into_iter().map(|(queue, events)| {
            let message = |event: &Event| {
                Message::builder()
                    .topic(queue.topic_str())
                    .tags(routing_key(&event.what))
                    .key(event.sequence.to_string())
                    .body(CloudEvent::new(event, source).to_json())
                    .build_unchecked()
            };
            send(broker, queue, events.into_iter().map(message).collect())
        });
        join_all(sends.collect_vec()).await.into_iter().collect::<anyhow::Result<()>>()?;
        Ok(events.len())
    }
}

pub(super) async fn announce(
    broker: &RocketMq,
    fleet: &str,
    outbox: &Outbox,
) -> anyhow::Result<()> {
    let topic = broker.topic("caches");
    let queues = broker.queues(&topic, true).await?;
    // One queue keeps this host's announcements in order.
    let queue = fastrand::choice(&queues).expect("there is one");
    loop {
        let messages = outbox.take(MAX_BATCH).await.into_iter().map(|(sent_ms, body)| {
            let message = Message::builder().topic(topic.as_str()).tags(fleet).body(body);
            message.raw_property(SENT, sent_ms.to_string())?.build()
        });
        let messages: Vec<Message> = messages.try_collect()?;
        send(broker, queue, messages).await?;
    }
}

async fn send(broker: &RocketMq, queue: &MessageQueue, batch: Vec<Message>) -> anyhow::Result<()> {
    let sent = broker.clients().await?.producer.send_batch_to_queue(batch, queue.clone()).await;
    let status =
        sent.map_err(|error| broker.explain(&error, &describe("send to", queue)))?.send_status;
    ensure!(status == SendStatus::SendOk, "RocketMQ has not stored a batch safely: {status:?}");
    Ok(())
}
