//! Bans, locks, merges, removals, the lookup and the views.

mod bans;
mod input;
mod locks;
mod merges;
mod queries;
mod transfer;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_tests::{Client, Host, JWT_FLAGS, Reply, Stack, eventually};

const NO_BODY: Value = Value::Null;
const KINDS: [&str; 2] = ["up", "down"];
/// All that the tests of the type `vote` use.
const IDS: [&str; 3] = ["a", "b", "c"];
const USERS: [&str; 5] = ["ann", "bo", "cy", "di", "7"];

/// Two hosts, the exclusive type `vote`, and the posts 1 and 2.
struct Site {
    stack: Stack,
    hosts: [Host; 2],
}

impl Site {
    async fn start(stack: Stack) -> Self {
        let hosts = [stack.host_with(&JWT_FLAGS).await, stack.host_with(&JWT_FLAGS).await];
        let vote = json!({"kinds": KINDS, "exclusive": true, "events": true, "guests": true});
        hosts[0].declare("vote", vote).await;
        hosts[0].create_posts([1, 2]).await;
        Self { stack, hosts }
    }

    /// Takes `<id> <kind> <user>` for each, with commas.
    async fn vote(&self, votes: &str) {
        for (vote, host) in votes.split(", ").zip(self.hosts.iter().cycle()) {
            let (id, kind, user) = vote.split(' ').collect_tuple().unwrap();
            host.react(user, &format!("vote/{id}/{kind}"), true).await.ok();
        }
    }

    async fn import(&self, rows: &str) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("type,id,kind,user_id,reacted_at\n{rows}")).unwrap();
        let output = self.stack.run("import", &[file.path().to_str().unwrap()]).await;
        assert!(output.status.success(), "{output:?}");
    }

    /// Each event as its type and the values of its data, the oldest first.
    async fn events(&self) -> Vec<String> {
        let fields = ["id", "kind", "user_id", "count", "into", "keep_reactions"];
        let each = |event: &Value| {
            let values = fields.iter().filter_map(|it| event["data"].get(it));
            let name = event["type"].as_str().unwrap().trim_start_matches("thumbup.");
            format!("{name} {}", values.format(" ")).replace('"', "")
        };
        self.hosts[0].feed(String::new()).await.0.iter().map(each).collect()
    }

    async fn expect_last_events(&self, expected: &[&str]) {
        let is_told = async || {
            self.events().await.ends_with(&expected.iter().map(|it| it.to_string()).collect_vec())
        };
        eventually(&format!("the feed ends with {expected:?}"), is_told).await;
    }

    /// Whatever tells of the type `vote` must come to show these votes and no others.
    async fn expect(&self, votes: &str) {
        let votes: BTreeSet<_> = votes.split_terminator(", ").map(String::from).collect();
        let mut counts = BTreeMap::<_, i64>::new();
        for vote in &votes {
            *counts.entry(vote.rsplit_once(' ').unwrap().0).or_default() += 1;
        }
        let counts: BTreeSet<_> =
            counts.iter().map(|(of, count)| format!("{of} {count}")).collect();
        for source in ["view", "lookup", "pages", "lists", "recent", "mine"] {
            let is_right = async || self.votes_by(source).await == votes;
            eventually(&format!("{source} shows {votes:?}"), is_right).await;
        }
        for source in ["view", "reads", "trending", "events"] {
            let is_right = async || self.counts_by(source).await == counts;
            eventually(&format!("{source} counts {counts:?}"), is_right).await;
        }
        let check = self.stack.run("check", &[]).await;
        assert!(check.status.success(), "{check:?}");
    }

    async fn items(&self, user: &str, path: &str) -> Vec<Value> {
        self.hosts[1].as_user(user, "GET", path).await.ok()["items"].as_array().unwrap().clone()
    }

    async fn rows(&self, sql: &str) -> BTreeSet<String> {
        self.stack.database.query(sql).await.iter().map(|row| row.join(" ")).collect()
    }

    async fn votes_by(&self, source: &str) -> BTreeSet<String> {
        let (mut found, feed) = (Vec::new(), "/v1/reactions/vote?id=a&id=b&id=c&recent=10");
        match source {
            "view" => {
                return self
                    .rows("SELECT id, kind, user_id FROM reactions WHERE type = 'vote'")
                    .await;
            }
            "lookup" => {
                let asked = json!({"type": "vote", "ids": IDS, "user_ids": USERS});
                let reply = self.hosts[1].send("POST", "/v1/lookup", asked).await.ok();
                found.extend(
                    each(&reply["items"]).map(|it| line([&it["id"], &it["kind"], &it["user_id"]])),
                );
            }
            "pages" => {
                for (id, kind) in IDS.iter().cartesian_product(KINDS) {
                    let page = self.items("ann", &format!("/v1/reactions/vote/{id}/{kind}")).await;
                    found.extend(
                        page.iter().map(|it| line([&json!(id), &json!(kind), &it["user_id"]])),
                    );
                }
            }
            "recent" => {
                for target in self.items("ann", feed).await {
                    found.extend(
                        each(&target["recent"])
                            .map(|it| line([&target["id"], &it["kind"], &it["user_id"]])),
                    );
                }
            }
            _ => {
                for user in USERS {
                    let path = if source == "mine" { feed } else { "/v1/me/reactions?type=vote" };
                    for item in self.items(user, path).await {
                        let kinds = each(&item["mine"]).chain(item.get("kind"));
                        found.extend(kinds.map(|kind| line([&item["id"], kind, &json!(user)])));
                    }
                }
            }
        }
        found.into_iter().collect()
    }

    async fn counts_by(&self, source: &str) -> BTreeSet<String> {
        let mut found = BTreeMap::new();
        match source {
            "view" => {
                return self
                    .rows("SELECT id, kind, count FROM counts WHERE type = 'vote' AND count > 0")
                    .await;
            }
            "events" => {
                for event in self.hosts[0].feed(String::new()).await.0 {
                    let data = &event["data"];
                    if event["type"] == "thumbup.target.deleted" {
                        KINDS
                            .iter()
                            .for_each(|kind| _ = found.remove(&line([&data["id"], &json!(kind)])));
                    } else if data["type"] == "vote" && data["count"].is_number() {
                        found.insert(line([&data["id"], &data["kind"]]), data["count"].clone());
                    }
                }
            }
            _ => {
                for kind in KINDS {
                    let path = match source {
                        "reads" => "/v1/reactions/vote?id=a&id=b&id=c".into(),
                        _ => format!("/v1/trending/vote?kind={kind}"),
                    };
                    for item in self.items("nobody", &path).await {
                        let count = item.get("count").unwrap_or(&item["counts"][kind]);
                        found.insert(line([&item["id"], &json!(kind)]), count.clone());
                    }
                }
            }
        }
        found
            .into_iter()
            .filter(|(_, count)| *count != 0)
            .map(|(of, count)| format!("{of} {count}"))
            .collect()
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn line<const N: usize>(words: [&Value; N]) -> String {
    words.iter().map(|it| it.as_str().unwrap()).join(" ")
}

#[track_caller]
fn refused(reply: Reply, status: u16, cause: &str) {
    let detail = reply.json()["detail"].as_str().unwrap_or_default().to_owned();
    assert!(reply.status == status && detail.contains(cause), "{}: {}", reply.status, reply.text());
}

/// A token and its user.
async fn new_guest(host: &Client) -> (String, String) {
    let reply = Reply::of(host.anonymous("POST", "/v1/guests")).await.ok();
    let token = reply["token"].as_str().unwrap();
    let like = host.anonymous("PUT", "/v1/reactions/vote/c/up").bearer_auth(token);
    Reply::of(like).await.ok();
    let mut user = None;
    eventually("the guest's vote is stored", async || {
        let page = host.call("GET", "/v1/reactions/vote/c/up").await.ok();
        user = page["items"][0]["user_id"]
            .as_str()
            .filter(|it| it.starts_with("guest"))
            .map(String::from);
        user.is_some()
    })
    .await;
    (token.into(), user.unwrap())
}
