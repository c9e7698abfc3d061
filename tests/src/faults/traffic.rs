//! Seeded clients. Each has its own users, and sends one user's requests one after another.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use tokio::task::JoinSet;

use super::history::{History, Pair};
use crate::{Client, Reply, sleep_ms};

const CLIENTS: i64 = 48;
/// Each client's regular users. It has a hundred times as many who seldom come, and so are cold.
const USERS: i64 = 8;
/// Above 2^53, where Lua's numbers and JSON's would mix them up.
const FIRST_USER: i64 = 1 << 60;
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
    index: i64,
    hosts: [Client; 2],
    history: Arc<Mutex<History>>,
    rng: Rng,
}

impl Visitor {
    async fn visit(&mut self) {
        let users = if self.rng.u8(..8) == 0 { 100 * USERS } else { USERS };
        let user = FIRST_USER + self.rng.i64(0..users) * CLIENTS + self.index;
        let post = {
            let posts = &self.history.lock().unwrap().live_posts;
            posts[if self.rng.bool() { 0 } else { self.rng.usize(..posts.len()) }]
        };
        let (pair, liked, host) = ((user, post), self.rng.u8(..5) < 3, self.rng.usize(..2));
        if self.rng.u8(..10) == 0 {
            // An impatient retry: the same request on both hosts at once.
            tokio::join!(self.send(0, pair, liked, false), self.send(1, pair, liked, false));
        } else if self.send(host, pair, liked, true).await {
            if self.rng.u8(..5) == 0 {
                self.read_back(host, pair).await;
            }
        } else {
            sleep_ms(20).await;
            // Some clients give up.
            if self.rng.u8(..4) > 0 {
                self.send(1 - host, pair, liked, true).await;
            }
        }
    }

    /// Returns whether it was acknowledged.
    async fn send(&self, host: usize, pair @ (user, post): Pair, liked: bool, alone: bool) -> bool {
        let path = format!("/v1/posts/{post}/like");
        let request = self.hosts[host].with_key(if liked { "PUT" } else { "DELETE" }, &path);
        let sent = Instant::now();
        let reply = Reply::of(request.header("x-user-id", user).timeout(PATIENCE)).await;

        let mut history = self.history.lock().unwrap();
        match reply.status {
            200 => {
                let changed = reply.json()["changed"] == true;
                let is_live = !history.deleted_posts.contains(&post);
                if alone && is_live && history.certain(pair) == Some(liked == changed) {
                    history
                        .violations
                        .push(format!("{pair:?} set to {liked} said changed: {changed}"));
                }
                history.acknowledge(pair, liked, sent);
            }
            0 => history.fail(pair, liked),
            503 if reply.header("retry-after") == "1" => history.fail(pair, liked),
            410 if history.deleted_posts.contains(&post) => {}
            status => history.violations.push(format!("{pair:?} got {status}: {}", reply.text())),
        }
        reply.status == 200
    }

    /// The host that took a like must show it at once.
    async fn read_back(&self, host: usize, pair @ (user, post): Pair) {
        let request = self.hosts[host].with_key("GET", &format!("/v1/posts/{post}"));
        let reply = Reply::of(request.header("x-user-id", user).timeout(PATIENCE)).await;
        let mut history = self.history.lock().unwrap();
        if reply.status == 200 && reply.tier() != "stale" && !history.deleted_posts.contains(&post)
        {
            let liked = reply.json()["liked"] == true;
            if history.certain(pair) == Some(!liked) {
                history.violations.push(format!("{pair:?} was read back as {liked}"));
            }
        } else if reply.status == 404 {
            history.violations.push(format!("post {post} got a 404"));
        }
    }
}
