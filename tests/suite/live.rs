//! `/v1/live`

use std::collections::HashMap;
use std::time::{Duration, Instant, UNIX_EPOCH};

use futures_util::future::{join, join_all};
use itertools::Itertools;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};
use thumbup_tests::{
    Client, JWT_FLAGS, JWT_SECRET, Kind, Nginx, Reply, Stack, claims, eventually, hs256, token,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

on_every_stack!(a_viewer_gets_the_present_counts_and_then_each_change);

struct Viewer(Response, Vec<u8>);

impl Viewer {
    async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(response, Vec::new())
    }

    async fn of(host: &Client, path: &str) -> Self {
        Self::open(host.anonymous("GET", &format!("/v1/live/{path}"))).await
    }

    /// `None` once the stream has ended in good order.
    async fn next(&mut self) -> Option<Value> {
        loop {
            let Some(end) = self.1.iter().position(|&byte| byte == b'\n') else {
                self.1.extend(self.0.chunk().await.unwrap()?);
                continue;
            };
            if let Some(data) = self.1.drain(..=end).as_slice().strip_prefix(b"data: ") {
                return Some(serde_json::from_slice(data).unwrap());
            }
        }
    }

    /// The likes of each event, up to the first with so many.
    async fn until(&mut self, likes: i64) -> Vec<i64> {
        let mut seen = Vec::new();
        while seen.last() != Some(&likes) {
            seen.push(self.next().await.unwrap()["counts"]["like"].as_i64().unwrap());
        }
        seen
    }
}

fn query(ids: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    ids.into_iter().map(|id| format!("id={id}")).join("&")
}

async fn like_all(host: &Client, name: &str, ids: &[String], user: usize) {
    let items =
        ids.iter().map(|id| json!({"type": name, "id": id, "kind": "like", "user_id": user}));
    host.send("POST", "/v1/reactions", json!({"items": items.collect_vec()})).await.ok();
}

async fn a_viewer_gets_the_present_counts_and_then_each_change(stack: Stack) {
    let (writer, host) = (stack.host().await, stack.host().await);
    writer.declare("page", json!({})).await;
    writer.create_posts([1]).await;
    writer.react("ann", "page/a%2Fb/like", true).await.ok();
    eventually("it is stored", async || {
        stack.database.number("SELECT COUNT(*) FROM thumbup_reaction").await == 1
    })
    .await;
    let mut pages = Viewer::of(&host, "page?id=a%2Fb&id=new&id=new").await;
    for (id, likes) in [("a/b", 1), ("new", 0)] {
        assert_eq!(
            pages.next().await.unwrap(),
            json!({"type": "page", "id": id, "counts": {"like": likes}})
        );
    }
    let (start, mut post) = (Instant::now(), Viewer::of(&host, "post?id=9&id=1").await);
    let liking = async {
        for user in 1..=150 {
            writer.like(user, 1).await;
        }
    };
    let (seen, ()) = join(post.until(150), liking).await;
    assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
    assert!(seen.len() as f64 <= 4.0 * start.elapsed().as_secs_f64() + 1.0, "{seen:?}");

    writer.finish("POST", "/v1/targets/page/a%2Fb/merge", json!({"into": "new"})).await;
    let moved = [pages.next().await.unwrap(), pages.next().await.unwrap()];
    let moved = moved.iter().map(|it| format!("{} {}", it["id"], it["counts"]["like"])).sorted();
    assert_eq!(moved.collect_vec(), [r#""a/b" 0"#, r#""new" 1"#]);
}

#[tokio::test]
async fn viewers_share_the_reads_of_the_database() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    host.create_posts([1]).await;
    let loads = async || host.metric("thumbup_database_loads_total").await;
    let (start, before) = (Instant::now(), loads().await);
    let mut viewers = join_all((0..200).map(|_| Viewer::of(&host, "post?id=1"))).await;
    host.like(7, 1).await;
    join_all(viewers.iter_mut().map(|viewer| viewer.until(1))).await;
    assert!((loads().await - before) as f64 <= 4.0 * start.elapsed().as_secs_f64() + 2.0);
    assert_eq!(host.metric("thumbup_live_streams").await, 200);
}

#[tokio::test]
async fn more_targets_than_a_round_reads_are_all_followed() {
    let stack = Stack::start(Kind::Sqlite).await;
    let (writer, host) = (stack.host().await, stack.host().await);
    writer.declare("page", json!({})).await;
    host.create_posts(1..=300).await;
    let groups = (0..11).map(|at| {
        (
            if at < 3 { "post" } else { "page" },
            (1..=100).map(|id| (100 * at + id).to_string()).collect_vec(),
        )
    });
    let followed = groups.map(async |(name, ids)| {
        let (mut viewer, mut last) =
            (Viewer::of(&host, &format!("{name}?{}", query(&ids))).await, HashMap::new());
        for likes in 0..=2 {
            if likes > 0 {
                like_all(&writer, name, &ids, likes).await;
            }
            while last.values().filter(|&it| *it == likes).count() < ids.len() {
                let event = viewer.next().await.unwrap();
                last.insert(event["id"].to_string(), event["counts"]["like"].clone());
            }
        }
    });
    join_all(followed).await;
}

#[tokio::test]
async fn a_slow_viewer_skips_counts_and_gets_the_last() {
    const ROUNDS: usize = 16;
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    host.declare("page", json!({})).await;
    let ids = (0..100).map(|id| format!("{id:0250}")).collect_vec();
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4_096).unwrap();
    let mut slow = socket.connect(([127, 0, 0, 1], host.port).into()).await.unwrap();
    slow.write_all(
        format!("GET /v1/live/page?{} HTTP/1.1\r\nhost: a\r\n\r\n", query(&ids)).as_bytes(),
    )
    .await
    .unwrap();
    let mut fast = Viewer::of(&host, &format!("page?id={}", ids[0])).await;
    for user in 1..=ROUNDS {
        like_all(&host, "page", &ids, user).await;
        fast.until(user as i64).await;
    }
    let (mut text, last) = (Vec::new(), format!(r#"{{"like":{ROUNDS}}}"#));
    while memchr::memmem::find_iter(&text, &last).count() < ids.len() {
        assert!(slow.read_buf(&mut text).await.unwrap() > 0);
    }
    assert!(memchr::memmem::find_iter(&text, "data: ").count() < ids.len() * ROUNDS * 3 / 4);
}

#[tokio::test]
async fn streams_have_limits_of_their_own_and_leave_room_for_other_requests() {
    let stack = Stack::start(Kind::Sqlite).await;
    let flags = ["--max-streams=110", "--max-connections=5", "--trusted-proxies=127.0.0.1"];
    let host = stack.host_with(&flags).await;
    host.declare("page", json!({})).await;
    let from = |address: &str| {
        host.anonymous("GET", &format!("/v1/live/page?{}", query(0..100)))
            .header("x-forwarded-for", address)
    };
    let mut viewers = Vec::new();
    for (address, streams, status, cause) in [
        ("10.0.0.1", 50, 429, "this address"),
        // Half of the host's streams are taken after these.
        ("10.0.0.2", 5, 429, "this address"),
        ("127.0.0.1", 55, 503, "--max-streams"),
    ] {
        for _ in 0..streams / 5 {
            viewers.extend(join_all((0..5).map(|_| Viewer::open(from(address)))).await);
        }
        let refusal = Reply::of(from(address)).await;
        assert_eq!((refusal.status, refusal.header("retry-after")), (status, "1"));
        assert!(refusal.text().contains(cause), "{}", refusal.text());
    }
    host.react("ann", "page/0/like", true).await.ok();
    viewers.remove(0).until(1).await;
    eventually("its place is free", async || host.metric("thumbup_live_streams").await == 109)
        .await;
    Viewer::open(from("10.0.0.3")).await;
}

#[tokio::test]
async fn a_stream_ends_when_its_viewer_may_no_longer_read() {
    let stack = Stack::start(Kind::Sqlite).await;
    let (admin, host) = (stack.host().await, stack.host_with(&JWT_FLAGS).await);
    admin.declare("page", json!({})).await;
    let (path, exp) = ("/v1/live/page?id=a", UNIX_EPOCH.elapsed().unwrap().as_secs() + 2);
    let brief = hs256(JWT_SECRET, &claims(json!({"exp": exp})));
    let requests = [
        host.anonymous("GET", path).bearer_auth(brief),
        host.anonymous("GET", path),
        host.anonymous("GET", path).bearer_auth(token(7)),
        host.with_key("GET", path),
    ];
    let mut viewers = join_all(requests.map(Viewer::open)).await;
    join_all(viewers.iter_mut().map(|viewer| viewer.until(0))).await;
    assert_eq!(viewers.remove(0).next().await, None);
    assert!(UNIX_EPOCH.elapsed().unwrap() >= Duration::from_secs(exp));
    for (likes, read) in [(1, "user"), (2, "key")] {
        admin.declare("page", json!({"read": read})).await;
        assert_eq!(viewers.remove(0).next().await, None, "{read}");
        admin.react(read, "page/a/like", true).await.ok();
        join_all(viewers.iter_mut().map(|viewer| viewer.until(likes))).await;
    }
    for (path, status) in [
        (path, 401),
        ("/v1/live/post", 400),
        ("/v1/live/post?id=a", 400),
        ("/v1/live/none?id=a", 404),
    ] {
        assert_eq!(Reply::of(host.anonymous("GET", path)).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn behind_nginx_a_rolling_restart_ends_each_stream_on_the_present_count() {
    let stack = Stack::start(Kind::Postgres).await;
    let (writer, mut hosts) = (stack.host().await, vec![stack.host().await, stack.host().await]);
    writer.create_posts([1]).await;
    let nginx = Nginx::in_front_of(&[hosts[0].port, hosts[1].port]).await;
    for likes in 1..=2 {
        let mut viewer = Viewer::of(&nginx.client, "post?id=1").await;
        assert_eq!(viewer.until(likes - 1).await.len(), 1);
        let mut host =
            hosts.remove(usize::from(hosts[0].metric("thumbup_live_streams").await == 0));
        writer.like(likes, 1).await;
        assert!(host.process.terminate().await.success());
        assert_eq!((viewer.until(likes).await.len(), viewer.next().await), (1, None));
    }
}
