//! Watches a running Redis: about once a second, each primary tells what it has done.

mod calls;
mod history;
mod hotkeys;
mod info;
mod monitor;
mod node;
mod outages;
mod refusal;
mod sample;
mod shapes;
mod summary;

use std::collections::BTreeMap;
use std::time::Duration;

use thumbup_redis::{Address, Endpoint, Primaries};
use thumbup_terminal::node_label;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub(crate) use self::history::{History, Span};
use self::node::{Node, NodeUpdate};
pub(crate) use self::outages::whole_seconds;
use self::refusal::explain;
pub(crate) use self::sample::{By, Method, Plan, Shape};
pub(crate) use self::summary::{NodeSummary, Row, Summary};

/// How soon a failover or a new shard is noticed.
const LOOK_AGAIN: Duration = Duration::from_secs(3);

enum Event {
    Node(Address, NodeUpdate),
    Primaries(Primaries),
}

pub(crate) struct Watch {
    endpoint: Endpoint,
    events: (mpsc::UnboundedSender<Event>, mpsc::UnboundedReceiver<Event>),
    tasks: JoinSet<()>,
    stop: CancellationToken,
    /// Each stops one node's task.
    nodes: BTreeMap<Address, CancellationToken>,
    pub(crate) history: History,
}

impl Watch {
    /// Finds the primaries. It must be closed.
    pub(crate) async fn open(endpoint: Endpoint, plan: Plan) -> anyhow::Result<Self> {
        let primaries = endpoint.primaries().await;
        let primaries =
            primaries.map_err(|error| explain(&endpoint, "cluster|slots", error).error)?;
        let (tasks, stop, nodes) = Default::default();
        let (events, history) = (mpsc::unbounded_channel(), History::new(plan));
        let mut watch = Self { endpoint, events, tasks, stop, nodes, history };
        if watch.endpoint.has_sentinels() || primaries.values().any(|slots| !slots.is_empty()) {
            let looking = look_for_changes(watch.endpoint.clone(), watch.events.0.clone());
            let looking = watch.stop.clone().run_until_cancelled_owned(looking);
            watch.tasks.spawn(async { _ = looking.await });
        }
        watch.follow(primaries);
        Ok(watch)
    }

    /// Adds the next update to the history; it is safe to cancel. A node that cannot be reached is noted there
    /// and tried again, unless no node has ever answered.
    pub(crate) async fn advance(&mut self) -> anyhow::Result<()> {
        match self.events.1.recv().await.expect("this holds a sender") {
            Event::Primaries(primaries) => self.follow(primaries),
            Event::Node(address, update) => {
                self.history.record(&address, &update);
                if let NodeUpdate::Failed(failure) = update
                    && self.nodes.contains_key(&address)
                    && (failure.is_permanent || self.history.has_only_failed())
                {
                    return Err(failure.error.context(node_label(&address)));
                }
            }
        }
        Ok(())
    }

    /// Takes the last samples, and leaves every server as it was found.
    pub(crate) async fn close(&mut self) {
        self.history.end();
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
        while let Ok(event) = self.events.1.try_recv() {
            if let Event::Node(address, update) = event {
                self.history.record(&address, &update);
            }
        }
    }

    fn follow(&mut self, primaries: Primaries) {
        let gone = self.nodes.extract_if(.., |address, _| !primaries.contains_key(address));
        gone.for_each(|(_, stop)| stop.cancel());
        while self.tasks.try_join_next().is_some() {}
        for address in primaries.keys() {
            self.nodes.entry(address.clone()).or_insert_with(|| {
                let node = Node::new(self.history.plan, self.endpoint.clone(), address.clone());
                let (stop, events, address) =
                    (self.stop.child_token(), self.events.0.clone(), address.clone());
                let tell = move |update| _ = events.send(Event::Node(address.clone(), update));
                self.tasks.spawn(node.run(stop.clone(), tell));
                stop
            });
        }
        self.history.follow(primaries);
    }
}

async fn look_for_changes(endpoint: Endpoint, events: mpsc::UnboundedSender<Event>) {
    loop {
        tokio::time::sleep(LOOK_AGAIN).await;
        if let Ok(primaries) = endpoint.primaries().await {
            let _ = events.send(Event::Primaries(primaries));
        }
    }
}
