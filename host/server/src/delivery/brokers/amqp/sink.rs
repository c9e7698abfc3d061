//! Publishes events to a durable topic exchange, and waits for the broker's confirms.
//!
//! A full queue may refuse one message and take the next, and nothing can call that one back. So events
//! whose order matters are never unconfirmed together, and after a refusal no two are.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use futures_util::future::{BoxFuture, maybe_done, try_join_all};
use futures_util::{FutureExt, poll};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions};
use lapin::types::{FieldTable, ShortString};
use lapin::{BasicProperties, Channel, ExchangeKind};
use thumbup_store::{Event, EventKind, Sequence};

use super::connection::{Link, RabbitMq};
use crate::delivery::brokers::routing_key::routing_key;
use crate::delivery::events::cloud_event::{CloudEvent, Source};
use crate::delivery::events::{Failure, Transport};

const PERSISTENT: u8 = 2;
/// For so long after a refusal, events go one at a time.
const CAUTION: Duration = Duration::from_secs(60);

/// Each event of a batch, and whether the broker has taken it.
type Confirms = BoxFuture<'static, lapin::Result<Vec<(Sequence, bool)>>>;

pub(super) struct Exchange {
    broker: Arc<RabbitMq>,
    link: Option<Link>,
    /// The batch that is under way. It outlasts a call that the broker blocks, so it is published only once.
    unconfirmed: Option<Confirms>,
    last_refusal: Option<Instant>,
}

impl Exchange {
    pub(super) fn new(broker: Arc<RabbitMq>) -> Self {
        Self { broker, link: None, unconfirmed: None, last_refusal: None }
    }

    async fn channel(&mut self) -> anyhow::Result<Channel> {
        if let Some(link) = self.link.as_ref().filter(|it| it.channel.status().connected()) {
            return Ok(link.channel.clone());
        }
        (self.link, self.unconfirmed) = (None, None);
        let broker = &self.broker;
        let open = async {
            let link = broker.connect("events").await?;
            let (name, kind) = (broker.name("events"), ExchangeKind::Topic);
            let durable = ExchangeDeclareOptions { durable: true, ..<_>::default() };
            link.channel.exchange_declare(name, kind, durable, FieldTable::default()).await?;
            link.channel.confirm_select(ConfirmSelectOptions::default()).await?;
            Ok(link)
        };
        Ok(self.link.insert(broker.within_timeout(open).await?).channel.clone())
    }

    /// Waits for the batch that is under way, or else for a new one from the start of `events`.
    async fn confirms(
        &mut self,
        events: &[Event],
        source: &Source,
    ) -> anyhow::Result<Vec<(Sequence, bool)>> {
        let channel = self.channel().await?;
        let is_cautious = self.last_refusal.is_some_and(|at| at.elapsed() < CAUTION);
        let batch = self.unconfirmed.get_or_insert_with(|| {
            let batch = &events[..if is_cautious { 1 } else { independent(events) }];
            publish(channel, self.broker.name("events"), batch, source)
        });
        let mut has_ended = false;
        let confirms = async { Ok(batch.inspect(|_| has_ended = true).await?) };
        let outcome = self.broker.within_timeout(confirms).await;
        if !has_ended && self.link.as_ref().is_some_and(Link::is_blocked) {
            return Err(anyhow!("RabbitMQ blocks publishers; is it short of memory or disk?"));
        }
        self.unconfirmed = None;
        outcome.inspect_err(|_| self.link = None)
    }
}

impl Transport for Exchange {
    const NAME: &'static str = "amqp";

    /// So that consumers can bind their queues before the first event.
    async fn prepare(&mut self) -> Result<(), Failure> {
        Ok(self.channel().await.map(drop)?)
    }

    async fn send(&mut self, events: &[Event], source: &Source) -> Result<usize, Failure> {
        // A batch from an earlier call may have none of these events. Then it takes a second round.
        loop {
            let confirms = self.confirms(events, source).await?;
            let is_refused = confirms.iter().any(|(_, is_taken)| !is_taken);
            if is_refused {
                self.last_refusal = Some(Instant::now());
            }
            let is_taken = |it: &&Event| confirms.binary_search(&(it.sequence, true)).is_ok();
            match events.iter().take_while(is_taken).count() {
                0 if is_refused => Err(anyhow!("RabbitMQ refused an event; is a queue full?"))?,
                0 => {}
                taken => return Ok(taken),
            }
        }
    }
}

/// How many events, from the first, come to the same in any order: reactions, no two of one user to one
/// target, or else a job's counts, no two of one target.
fn independent(events: &[Event]) -> usize {
    let mut seen = HashSet::new();
    let is_of_job = matches!(events[0].what, EventKind::CountChanged { .. });
    let is_independent = |event: &&Event| match &event.what {
        EventKind::Reaction { user, target, .. } if !is_of_job => {
            seen.insert((Some(user.clone()), target.clone()))
        }
        EventKind::CountChanged { target, .. } if is_of_job => seen.insert((None, target.clone())),
        _ => false,
    };
    events.iter().take_while(is_independent).count().max(1)
}

fn publish(channel: Channel, exchange: ShortString, events: &[Event], source: &Source) -> Confirms {
    let messages = Vec::from_iter(events.iter().map(|event| {
        (event.sequence, routing_key(&event.what), CloudEvent::new(event, source).to_json())
    }));
    async move {
        // A first poll queues the message. To await each would wait for the socket each time.
        let mut pending = Vec::with_capacity(messages.len());
        for message in messages {
            let publishing = publish_one(&channel, exchange.clone(), message);
            let mut publishing = Box::pin(maybe_done(publishing));
            let _ = poll!(publishing.as_mut());
            pending.push(async move {
                publishing.as_mut().await;
                publishing.as_mut().take_output().expect("it has just ended")
            });
        }
        try_join_all(pending).await
    }
    .boxed()
}

async fn publish_one(
    channel: &Channel,
    exchange: ShortString,
    (sequence, key, body): (Sequence, String, Vec<u8>),
) -> lapin::Result<(Sequence, bool)> {
    let properties = BasicProperties::default()
        .with_content_type("application/cloudevents+json".into())
        .with_message_id(sequence.to_string().into())
        .with_delivery_mode(PERSISTENT);
    let options = BasicPublishOptions::default();
    let confirm = channel.basic_publish(exchange, key.into(), options, &body, properties).await?;
    Ok((sequence, confirm.await?.is_ack()))
}
