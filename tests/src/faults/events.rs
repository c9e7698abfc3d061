//! The sinks and their faults, and the check that every account of the events adds up to the rows.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::plan::Fault;
use super::work::{Reaction, THREAD, Target};
use crate::{
    Conduct, GIVE_UP_AFTER, Host, Proxy, RabbitServer, RocketServer, Trap, Webhook, eventually,
};

const QUEUE: &str = "checker";
const TOPIC: &str = "thumbup_events";

pub struct Sinks {
    webhook: Webhook,
    broker: RabbitServer,
    link: Proxy,
    rocket: RocketServer,
    /// What has been taken out of the queue.
    consumed: Vec<Value>,
}

impl Sinks {
    pub async fn start() -> Self {
        let (broker, rocket) = tokio::join!(RabbitServer::start(), RocketServer::start());
        broker.bind(QUEUE, "#").await;
        let link = Proxy::start(broker.port).await;
        Self { webhook: Webhook::start().await, broker, link, rocket, consumed: Vec::new() }
    }

    pub fn flags(&self) -> Vec<String> {
        let more = [
            format!("--amqp={}", RabbitServer::url_at(self.link.port)),
            self.rocket.flag(),
            "--webhook-timeout=1".into(),
        ];
        [&self.webhook.flags()[..], &more].concat()
    }

    pub async fn inject(&mut self, fault: Fault, hosts: &mut [Host; 2]) {
        let conduct = match fault {
            Fault::KillRabbitMq => return self.broker.restart().await,
            Fault::KillRocketMq => return self.rocket.restart().await,
            Fault::LoseConfirm => {
                self.link.set_trap("cloudevents+json", Trap::LoseReply);
                return self.link.sprung().await;
            }
            Fault::KillSender => return self.kill_sender(hosts).await,
            Fault::WebhookHangs => Conduct::Hang,
            Fault::WebhookFails => Conduct::FAIL,
            // It has taken the events by the time that the host gives up.
            _ => Conduct::Accept(Duration::from_millis(1_500)),
        };
        self.webhook.behave(conduct);
        self.webhook.expect_calls(2).await;
        self.webhook.behave(Conduct::WELL);
    }

    /// The other host must go on by itself.
    async fn kill_sender(&self, hosts: &mut [Host; 2]) {
        let sent =
            async |host: &Host| host.metric(r#"thumbup_sink_events_total{sink="webhook"}"#).await;
        let (before, mut sender) = ([sent(&hosts[0]).await, sent(&hosts[1]).await], 0);
        eventually("a host delivers", async || {
            sender = 1 - sender;
            sent(&hosts[sender]).await > before[sender]
        })
        .await;
        let others = sent(&hosts[1 - sender]).await;
        hosts[sender].process.kill();
        eventually("the other host takes over", async || sent(&hosts[1 - sender]).await > others)
            .await;
        hosts[sender].restart().await;
    }

    /// Without its repeats, each sink must have had the feed, in the feed's order.
    pub async fn verify(&mut self, feed: &[Value]) -> Result<(), String> {
        let (mut queue, start) = (self.broker.subscribe(QUEUE).await, Instant::now());
        loop {
            while let Some(message) = queue.next_within(Duration::from_millis(500)).await {
                self.consumed.push(serde_json::from_slice(&message.data).unwrap());
            }
            let stored = self.rocket.all_in(TOPIC, 0).await;
            let stored =
                stored.iter().map(|it| serde_json::from_slice(&it.body).unwrap()).collect();
            let accounts = [
                ("the webhook", self.webhook.events()),
                ("RabbitMQ", self.consumed.clone()),
                ("RocketMQ", stored),
            ];
            let wrong = accounts.into_iter().find_map(|(name, mut events)| {
                let mut seen = HashSet::new();
                events.retain(|event| seen.insert(event["id"].to_string()));
                let agree = events.iter().zip(feed).take_while(|(had, told)| had == told).count();
                let is_behind = agree == events.len();
                (agree < feed.len()).then(|| {
                    (
                        is_behind,
                        format!("{name} differs from the feed at event {agree} of {}", feed.len()),
                    )
                })
            });
            match wrong {
                None => return Ok(()),
                Some((true, _)) if start.elapsed() < GIVE_UP_AFTER => {}
                Some((_, difference)) => return Err(difference),
            }
        }
    }
}

/// The reactions that stand after these events. Each must change something, and have the right count.
pub fn fold(events: &[Value]) -> Result<HashSet<Reaction>, String> {
    let (mut standing, mut counts) = (HashSet::<Reaction>::new(), HashMap::<_, i64>::new());
    for event in
        events.iter().filter(|it| it["data"]["type"].as_str().is_some_and(|it| it != THREAD))
    {
        let text = |field: &str| event["data"][field].as_str().unwrap();
        let target = match text("type") {
            "post" => Target::Post(text("id").parse().unwrap()),
            name => Target::named(&format!("{name}:{}", text("id"))).unwrap(),
        };
        if event["type"] == "thumbup.target.deleted" {
            standing.retain(|(_, of, _)| *of != target);
            continue;
        }
        let kind = target.of().kinds.iter().position(|&kind| kind == text("kind")).unwrap();
        let (reaction, count) =
            ((text("user_id").into(), target, kind), counts.entry((target, kind)).or_default());
        let (is_change, step) = match event["type"] == "thumbup.reaction.added" {
            true => (standing.insert(reaction), 1),
            false => (standing.remove(&reaction), -1),
        };
        *count += step;
        if !is_change || event["data"]["count"] != *count {
            return Err(format!("an event does not follow from those before it: {event}"));
        }
    }
    Ok(standing)
}
