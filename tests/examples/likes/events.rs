//! Likes with events against likes without, and how soon each sink has them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::join;
use serde_json::{Value, json};
use thumbup_tests::{
    Host, Kind, RabbitServer, RocketServer, Stack, Subscription, Webhook, eventually, sleep_ms,
};

use crate::timing::{VIRAL, new_users, time};

const ROUNDS: usize = 3;
const LIKES: i64 = 40_000;
/// Sent one at a time, to measure the delay of a sink that is not behind.
const PROBES: i64 = 100;
const TOPIC: &str = "thumbup_events";

enum Sink {
    None,
    Webhook(Webhook),
    Queue(Box<RabbitServer>),
    Topic(Box<RocketServer>),
}

impl Sink {
    fn flags(&self) -> Vec<String> {
        match self {
            Self::None => Vec::new(),
            Self::Webhook(webhook) => webhook.flags().into(),
            Self::Queue(broker) => vec![format!("--amqp={}", RabbitServer::url_at(broker.port))],
            Self::Topic(broker) => vec![broker.flag()],
        }
    }

    fn name(&self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Webhook(_) => Some("webhook"),
            Self::Queue(_) => Some("amqp"),
            Self::Topic(_) => Some("rocketmq"),
        }
    }
}

struct Run<'a> {
    stack: &'a mut Stack,
    host: Host,
    next_user: &'a mut i64,
    delivered: i64,
}

impl Run<'_> {
    /// Likes a second until the database has them all, and until the sink has too.
    async fn rates(&mut self, events: bool, sink: &Sink) -> [f64; 2] {
        self.host.declare("post", json!({"events": events})).await;
        *self.next_user += LIKES;
        let timing =
            time(self.stack, self.host.port, true, LIKES, new_users(*self.next_user)).await;
        let stored = Instant::now();
        if let Some(name) = sink.name().filter(|_| events) {
            self.delivered += LIKES;
            let metric = format!(r#"thumbup_sink_events_total{{sink="{name}"}}"#);
            eventually("the sink has them", async || {
                self.host.metric(&metric).await >= self.delivered
            })
            .await;
        }
        let seconds = LIKES as f64 / timing.per_second + stored.elapsed().as_secs_f64();
        [timing.per_second, LIKES as f64 / seconds]
    }

    /// From sending a like until the sink's consumer has it, which includes the commit.
    async fn median_delay(&mut self, sink: &Sink, queue: Option<&mut Subscription>) -> Duration {
        self.host.declare("post", json!({"events": true})).await;
        let user =
            |event: &Value| event["data"]["user_id"].as_str().unwrap().parse::<i64>().unwrap();
        let (first, calls) = (
            (1 << 41) + *self.next_user,
            if let Sink::Webhook(it) = sink { it.count_calls() } else { 0 },
        );
        let mut offset = 0;
        if let Sink::Topic(broker) = sink {
            broker.wait_for_topic(TOPIC).await;
            offset = broker.all_in(TOPIC, 0).await.len();
        }
        let send = async {
            let mut sent = HashMap::new();
            for user in first..first + PROBES {
                sent.insert(user, Instant::now());
                self.host.like(user, VIRAL).await;
                sleep_ms(fastrand::u64(..60)).await;
            }
            sleep_ms(1_000).await;
            sent
        };
        let consume = async {
            let (mut queue, mut arrivals) = (queue, Vec::new());
            while let Some(queue) = queue.as_mut().filter(|_| arrivals.len() < PROBES as usize) {
                arrivals.push((
                    user(&serde_json::from_slice(&queue.next().await.data).unwrap()),
                    Instant::now(),
                ));
            }
            if let Sink::Topic(broker) = sink {
                while arrivals.len() < PROBES as usize {
                    let messages = broker.pull(TOPIC, 0, offset + arrivals.len(), true).await;
                    let users =
                        messages.iter().map(|it| user(&serde_json::from_slice(&it.body).unwrap()));
                    arrivals.extend(users.map(|user| (user, Instant::now())));
                }
            }
            arrivals
        };
        let (sent, mut arrivals) = join(send, consume).await;
        if let Sink::Webhook(webhook) = sink {
            for call in &webhook.calls()[calls..] {
                let events: Vec<Value> = serde_json::from_slice(&call.body).unwrap();
                arrivals.extend(events.iter().map(|event| (user(event), call.at)));
            }
        }
        let mut delays = Vec::from_iter(arrivals.into_iter().map(|(user, at)| at - sent[&user]));
        assert_eq!(delays.len(), PROBES as usize);
        self.delivered += PROBES;
        delays.sort_unstable();
        delays[delays.len() / 2]
    }
}

pub async fn run(mut stack: Stack) {
    println!(
        "| Ack | Sink | Without events, a second | With | Ratio | Delivered, a second | Median delay, ms |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    stack.host().await.create_posts([VIRAL]).await;
    let broker = RabbitServer::start().await;
    broker.bind("all", "#").await;
    let (sinks, mut next_user) = (
        [
            Sink::None,
            Sink::Webhook(Webhook::start().await),
            Sink::Queue(broker.into()),
            Sink::Topic(RocketServer::start().await.into()),
        ],
        0,
    );
    for ack in ["database", "journal"] {
        let flag = format!("--ack={ack}");
        assert!(stack.run("switch", &[&flag]).await.status.success());
        for sink in &sinks {
            if let Some(name) = sink.name() {
                assert!(stack.run("sinks", &[name, "--to=now"]).await.status.success());
            }
            let host = Host::start(&[stack.args(&[&flag]), sink.flags()].concat()).await;
            let mut run = Run { stack: &mut stack, host, next_user: &mut next_user, delivered: 0 };
            let delay = match sink {
                Sink::None => None,
                Sink::Webhook(_) | Sink::Topic(_) => Some(run.median_delay(sink, None).await),
                Sink::Queue(broker) => {
                    Some(run.median_delay(sink, Some(&mut broker.subscribe("all").await)).await)
                }
            };
            let mut rounds = Vec::new();
            for round in 0..ROUNDS {
                let mut rates = [[0.0; 2]; 2];
                for side in [round % 2, 1 - round % 2] {
                    rates[side] = run.rates(side == 1, sink).await;
                }
                rounds.push((rates[1][0] / rates[0][0], rates[0][0], rates[1]));
                if let Sink::Queue(broker) = sink {
                    broker.channel().await.queue_purge("all".into(), <_>::default()).await.unwrap();
                }
            }
            rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ((low, ..), (ratio, without, [with, delivered]), (high, ..)) =
                (rounds[0], rounds[ROUNDS / 2], rounds[ROUNDS - 1]);
            let sunk = delay
                .map_or("| |".into(), |delay| format!("{delivered:.0} | {} |", delay.as_millis()));
            let name = sink.name().unwrap_or("None");
            println!(
                "| `{ack}` | {name} | {without:.0} | {with:.0} | {ratio:.2} ({low:.2} to {high:.2}) | {sunk}"
            );
        }
    }
    println!("\n| Two hosts without Redis | Median staleness, ms | Longest, ms |\n|---|--:|--:|");
    print_staleness("Alone", &sinks[0]).await;
    print_staleness("With `--amqp`", &sinks[2]).await;
    print_staleness("With `--rocketmq`", &sinks[3]).await;
}

/// How long a host without Redis shows a hot post's old count, after a like through another host.
async fn print_staleness(name: &str, sink: &Sink) {
    let stack = Stack::start(Kind::Sqlite).await;
    let args = [stack.args(&[]), sink.flags()].concat();
    let (writer, reader) = (Host::start(&args).await, Host::start(&args).await);
    writer.create_posts([VIRAL]).await;
    reader.heat(VIRAL).await;
    let mut delays = Vec::new();
    for user in 1..=15 {
        sleep_ms(fastrand::u64(..500)).await;
        reader.heat(VIRAL).await;
        writer.like(user, VIRAL).await;
        let start = Instant::now();
        while reader.read(VIRAL).await.ok()["like_count"] != user {}
        delays.push(start.elapsed().as_millis());
    }
    delays.sort_unstable();
    println!("| {name} | {} | {} |", delays[delays.len() / 2], delays[delays.len() - 1]);
}
