//! Seeded clients. Each has its own users, and sends one user's requests one after another.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::history::History;
use super::work::{self, Change, Target, is_numbered_like};
use crate::{Client, Reply, sleep_ms};

const CLIENTS: usize = 48;
/// Each client's regular users. It has a hundred times as many who seldom come, and so are cold.
const USERS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Traffic {
    stop: Arc<AtomicBool>,
    clients: JoinSet<()>,
}

impl Traffic {
    pub fn start(hosts: [Client; 2], history: &Arc<Mutex<History>>, rng: &mut Rng) -> Self {
        let (stop, mut clients) = (Arc::new(AtomicBool::new(false)), JoinSet::new());
        for index in 0..CLIENTS {
            let (hosts, history, stop) = (hosts.clone(), history.clone(), stop.clone());
            let mut client = Visitor { index, hosts, history, rng: rng.fork() };
            clients.spawn(async move {
                while !stop.load(Relaxed) {
                    client.visit().await;
                }
            });
        }
        Self { stop, clients }
    }

    pub async fn stop(self) {
        self.stop.store(true, Relaxed);
        self.clients.join_all().await;
    }
}

struct Visitor {
    index: usize,
    hosts: [Client; 2],
    history: Arc<Mutex<History>>,
    rng: Rng,
}

impl Visitor {
    async fn visit(&mut self) {
        let (change, host) = (self.pick(), self.rng.usize(..2));
        if self.rng.u8(..10) == 0 {
            // An impatient retry: the same request on both hosts at once.
            tokio::join!(self.send(0, &change, false), self.send(1, &change, false));
        } else if self.rng.u8(..16) == 0 {
            // The order matters for the first and the last.
            let batch = [change.clone(), self.pick(), self.pick_for(change.user, change.target)];
            self.send_batch(host, &batch).await;
        } else if self.send(host, &change, true).await {
            if self.rng.u8(..5) == 0 {
                self.read_back(host, &change).await;
            }
        } else {
            sleep_ms(20).await;
            // Some clients give up.
            if self.rng.u8(..4) > 0 {
                self.send(1 - host, &change, true).await;
            }
        }
    }

    fn pick(&mut self) -> Change {
        let users = if self.rng.u8(..8) == 0 { 100 * USERS } else { USERS };
        let user = work::user(self.index, self.rng.usize(..users));
        let target = Target::pick(&self.history.lock().unwrap().live_posts, &mut self.rng);
        self.pick_for(user, target)
    }

    fn pick_for(&mut self, user: String, target: Target) -> Change {
        let kind = self.rng.usize(..target.of().kinds.len());
        Change { user, target, kind, on: self.rng.u8(..5) < 3 }
    }

    async fn call(&self, host: usize, method: &str, path: &str, user: &str) -> Reply {
        let request = self.hosts[host].with_key(method, path).timeout(PATIENCE);
        Reply::of(request.header("x-user-id", user.as_bytes())).await
    }

    /// Returns whether it was acknowledged.
    async fn send(&self, host: usize, change: &Change, alone: bool) -> bool {
        let path = format!("{}/{}", path_of(change), change.kind_name());
        let (method, sent) = (if change.on { "PUT" } else { "DELETE" }, Instant::now());
        let reply = self.call(host, method, &path, &change.user).await;

        let mut history = self.history.lock().unwrap();
        if reply.status == 200 {
            let body = reply.json();
            history.acknowledge(change, sent, alone.then(|| body["changed"] == true));
            history.observe(change, &own_kinds(&body), "answered");
        } else {
            history.refuse(change, status_of(&reply), &reply.text());
        }
        reply.status == 200
    }

    async fn send_batch(&self, host: usize, batch: &[Change]) {
        let item = |it: &Change| {
            json!({
                "type": it.target.of().name,
                "id": it.target.id(),
                "kind": it.kind_name(),
                "user_id": it.user,
                "on": it.on,
            })
        };
        let body = json!({"items": Value::from_iter(batch.iter().map(item))}).to_string();
        let request = self.hosts[host].with_key("POST", "/v1/reactions").timeout(PATIENCE);
        let sent = Instant::now();
        let reply = Reply::of(request.body(body)).await;

        let mut history = self.history.lock().unwrap();
        for (index, change) in batch.iter().enumerate() {
            if reply.status != 200 {
                history.refuse(change, status_of(&reply), &reply.text());
                continue;
            }
            let item = &reply.json()["items"][index];
            match item["changed"].as_bool() {
                Some(changed) => history.acknowledge(change, sent, Some(changed)),
                None => history.refuse(change, item["status"].as_u64(), &item.to_string()),
            }
        }
    }

    /// The host that took a change must show it at once.
    async fn read_back(&self, host: usize, change: &Change) {
        let reply = self.call(host, "GET", &path_of(change), &change.user).await;
        let mut history = self.history.lock().unwrap();
        if reply.status == 200 && reply.tier() != "stale" {
            history.observe(change, &own_kinds(&reply.json()), "read back");
        } else if reply.status == 404 {
            history.violations.push(format!("{:?} got a 404", change.target));
        }
    }
}

fn path_of(Change { user, target, .. }: &Change) -> String {
    match is_numbered_like(user, target.of()) {
        true => format!("/v1/posts/{}", target.id()),
        false => format!("/v1/reactions/{}/{}", target.of().name, target.id_in_url()),
    }
}

/// `None` for a 503 that does not say when to try again.
fn status_of(reply: &Reply) -> Option<u64> {
    (reply.status != 503 || reply.header("retry-after") == "1").then_some(reply.status.into())
}

fn own_kinds(body: &Value) -> Vec<&str> {
    match body["mine"].as_array() {
        Some(mine) => mine.iter().filter_map(Value::as_str).collect(),
        None => Vec::from_iter((body["liked"] == true).then_some("like")),
    }
}
