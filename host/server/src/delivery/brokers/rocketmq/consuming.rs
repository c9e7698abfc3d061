//! Reads announcements and edits.
//!
//! Every host reads every queue. Sharing the queues out would leave some unread for many seconds whenever a host
//! dies. The group's offset is only where a host that starts goes on from.

use std::time::{Duration, Instant};

use anyhow::bail;
use futures_util::future::join_all;
use rocketmq_client_rust::{ClientError, ClientResult, PullResult};
use rocketmq_model::common::message::message_ext::MessageExt;
use rocketmq_model::common::message::message_queue::MessageQueue;
use rocketmq_protocol::protocol::header::query_consumer_offset_request_header::QueryConsumerOffsetRequestHeader;
use rocketmq_protocol::protocol::header::update_consumer_offset_header::UpdateConsumerOffsetRequestHeader;
use thumbup_backends::throttled_warning::ThrottledWarning;

use super::client::{Clients, REQUEST_MS, RocketMq, describe};
use crate::delivery::brokers::broker::{Hear, SENT, Take, keep_connected};

const MESSAGES_PER_PULL: i32 = 32;
const ROUTE_PERIOD: Duration = Duration::from_secs(15);
const COMMIT_PERIOD: Duration = Duration::from_secs(1);
const QUERY_NOT_FOUND: i32 = 22;

pub(super) async fn listen(broker: &RocketMq, fleet: &str, hear: Hear<'_>) -> anyhow::Result<()> {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot hear the other hosts");
    let follow = async |reader: QueueReader<'_>| {
        let end = reader.clients.consumer.max_offset(&reader.queue).await;
        let mut offset = end.map_err(|error| reader.explain(&error))?;
        loop {
            let pulled = reader.pull(fleet, offset).await?;
            for message in messages(&pulled) {
                if let Some(sent_ms) = message.properties().get(SENT).and_then(|it| it.parse().ok())
                {
                    hear(sent_ms, &message.body().unwrap_or_default());
                }
            }
            offset = pulled.next_begin_offset() as i64;
        }
    };
    on_each_queue(broker, &broker.topic("caches"), &FAILING, |reader| follow(reader)).await
}

pub(super) async fn follow_edits(broker: &RocketMq, take: Take<'_>) -> anyhow::Result<()> {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot follow a queue of edits");
    let follow = async |reader: QueueReader<'_>| {
        let mut offset = reader.committed().await.map_err(|error| reader.explain(&error))?;
        let mut commit = (offset, Instant::now());
        loop {
            let pulled = reader.pull("*", offset).await?;
            for message in messages(&pulled) {
                take(&message.body().unwrap_or_default()).await?;
            }
            offset = pulled.next_begin_offset() as i64;
            if offset != commit.0 && commit.1.elapsed() >= COMMIT_PERIOD {
                reader.commit(offset).await.map_err(|error| reader.explain(&error))?;
                commit = (offset, Instant::now());
            }
        }
    };
    on_each_queue(broker, &broker.topic("edits"), &FAILING, |reader| follow(reader)).await
}

/// Until the topic has other queues. One broker that fails holds up no other's.
async fn on_each_queue<'a, F: Future<Output = anyhow::Result<()>>>(
    broker: &'a RocketMq,
    topic: &str,
    failing: &ThrottledWarning,
    follow: impl Fn(QueueReader<'a>) -> F,
) -> anyhow::Result<()> {
    let (queues, clients) = (broker.queues(topic, false).await?, broker.clients().await?);
    let follow = &follow;
    let all = join_all(Vec::from_iter(queues.iter().map(|queue| {
        keep_connected(failing, move || {
            follow(QueueReader { broker, clients, queue: queue.clone() })
        })
    })));
    let change = async {
        tokio::time::sleep(ROUTE_PERIOD).await;
        while !broker.queues(topic, false).await.is_ok_and(|now| now != queues) {
            tokio::time::sleep(ROUTE_PERIOD).await;
        }
    };
    tokio::select! {
        _ = all => {}
        () = change => {}
    }
    bail!("the queues of {topic} have changed")
}

fn messages(pulled: &PullResult) -> &[MessageExt] {
    pulled.msg_found_list().unwrap_or_default()
}

struct QueueReader<'a> {
    broker: &'a RocketMq,
    clients: &'a Clients,
    queue: MessageQueue,
}

impl QueueReader<'_> {
    /// An offset that the queue does not have gives no messages, and the nearest that it has.
    async fn pull(&self, tag: &str, offset: i64) -> anyhow::Result<PullResult> {
        let pulled = self
            .clients
            .consumer
            .pull_block_if_not_found(&self.queue, tag, offset, MESSAGES_PER_PULL)
            .await;
        pulled.map_err(|error| self.explain(&error))
    }

    async fn committed(&self) -> ClientResult<i64> {
        let (group, topic) = (self.broker.group(), self.queue.topic_str());
        let request = QueryConsumerOffsetRequestHeader::new(group, topic, self.queue.queue_id());
        match self
            .clients
            .instance
            .query_consumer_offset(&self.master().await?, request, REQUEST_MS)
            .await
        {
            Err(error) if error.broker_response_code() == Some(QUERY_NOT_FOUND) => Ok(0),
            offset => offset,
        }
    }

    async fn commit(&self, commit_offset: i64) -> ClientResult<()> {
        let request = UpdateConsumerOffsetRequestHeader {
            consumer_group: self.broker.group().into(),
            topic: self.queue.topic().clone(),
            queue_id: self.queue.queue_id(),
            commit_offset,
            topic_request_header: None,
        };
        let master = self.master().await?.as_str().into();
        self.clients.instance.update_consumer_offset(&master, request, REQUEST_MS).await
    }

    /// Asks the name servers each time, since a cached route may name the replica that stood in for a
    /// master. Commits are a second apart, and stop when the edits do.
    async fn master(&self) -> ClientResult<String> {
        let (instance, name) = (&self.clients.instance, self.queue.broker_name());
        instance.refresh_topic_route(self.queue.topic()).await;
        let address = instance.find_subscribe_broker_addr(name, 0, false).await;
        address.map(|it| it.to_string()).ok_or_else(|| ClientError::broker_not_found(name))
    }

    fn explain(&self, error: &ClientError) -> anyhow::Error {
        self.broker.explain(error, &describe("read", &self.queue))
    }
}
