//! Caches in front of the host, and clients that ask too much or too slowly.

use futures_util::future::{join, join_all};
use serde_json::json;
use thumbup_tests::{Client, Host, KEY, Kind, Nginx, Reply, Stack, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

async fn host_with(flags: &[&str]) -> (Stack, Host) {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(flags).await;
    host.create_posts([1]).await;
    (stack, host)
}

#[tokio::test]
async fn a_tag_names_what_the_caller_would_see() {
    let (_stack, host) = host_with(&[]).await;
    let cold = host.read(1).await;
    assert_eq!(
        [cold.header("cache-control"), cold.header("vary")],
        ["no-cache", "Authorization, Cookie"]
    );
    let with_tag = async |tag: &str| {
        Reply::of(host.anonymous("GET", "/v1/posts/1").header("if-none-match", tag)).await
    };
    let tag = cold.header("etag");
    for known in [tag.into(), format!("\"other\", W/{tag}"), "*".into()] {
        let reply = with_tag(&known).await;
        assert_eq!((reply.status, reply.header("etag"), reply.body.len()), (304, tag, 0));
    }
    assert!(host.read(1).await.header("cache-control").starts_with("public, max-age=1"));

    host.like(7, 1).await;
    assert_eq!(with_tag(tag).await.status, 200);
    let views = [host.read(1).await, host.read_as(7, 1).await, host.read_as(8, 1).await];
    let tags: std::collections::HashSet<_> = views.iter().map(|view| view.header("etag")).collect();
    assert_eq!(tags.len(), 3);
    let personal =
        [host.as_user(7, "GET", "/v1/likes?posts=1").await, host.set_like(7, 1, true).await];
    for reply in views[1..].iter().chain(&personal) {
        assert!(
            reply.text().contains("liked") && reply.header("cache-control").contains("private")
        );
    }
}

#[tokio::test]
async fn hot_anonymous_reads_stop_at_nginx_and_users_see_only_their_own_state() {
    let (_stack, host) = host_with(&["--trusted-proxies=127.0.0.1"]).await;
    let nginx = Nginx::start(host.port).await;
    host.like(7, 1).await;
    let reads = async || {
        let tier =
            async |tier| host.metric(&format!("thumbup_reads_total{{tier=\"{tier}\"}}")).await;
        join_all(["l1", "l2", "database", "stale"].map(tier)).await.into_iter().sum::<i64>()
    };

    let (start, mut sent) = (std::time::Instant::now(), 0);
    while sent < 2_000 || start.elapsed().as_secs() < 5 {
        let replies = join_all([0; 8].map(|_| nginx.client.read(1))).await;
        assert!(replies.iter().all(|reply| reply.ok().get("liked").is_none()));
        sent += 8;
    }
    assert!(reads().await * 20 < sent, "{} of {sent}", reads().await);

    for _ in 0..50 {
        let (fan, other) = join(nginx.client.read_as(7, 1), nginx.client.read_as(8, 1)).await;
        assert_eq!([&fan.ok()["liked"], &other.ok()["liked"]], [true, false]);
        assert!(nginx.client.read(1).await.ok().get("liked").is_none());
    }
    nginx.client.put_post(1, json!({"title": "Edited"})).await.ok();
    eventually("the edit shows", async || nginx.client.read(1).await.ok()["title"] == "Edited")
        .await;
}

/// Sends 30 requests, and returns how many were refused.
async fn refusals(request: impl Fn(usize) -> reqwest::RequestBuilder) -> usize {
    let replies = join_all((0..30).map(|index| Reply::of(request(index)))).await;
    let refused = replies.iter().filter(|reply| reply.status == 429);
    refused.inspect(|reply| assert_eq!(reply.header("retry-after"), "1")).count()
}

#[tokio::test]
async fn a_user_over_the_limit_is_refused_alone() {
    let (_stack, host) = host_with(&["--user-rate=1"]).await;
    let like = |user: usize| host.with_key("PUT", "/v1/posts/1/like").header("x-user-id", user);
    assert!((15..=20).contains(&refusals(|_| like(7)).await));
    assert_eq!(refusals(|index| like(100 + index)).await, 0);
    eventually("the user may go on", async || Reply::of(like(7)).await.status == 200).await;
}

#[tokio::test]
async fn an_address_is_limited_unless_it_has_the_key() {
    let (_stack, host) = host_with(&["--address-rate=1"]).await;
    let read = || host.anonymous("GET", "/v1/posts/1");
    // No proxy is trusted, so the header is the client's own word.
    assert!(refusals(|i| read().header("x-forwarded-for", format!("192.0.2.{i}"))).await >= 15);
    assert!(refusals(|_| read().bearer_auth("a guess")).await >= 25);
    assert_eq!(refusals(|_| read().bearer_auth(KEY)).await, 0);
    assert_eq!(refusals(|_| host.anonymous("GET", "/healthz")).await, 0);
}

#[tokio::test]
async fn behind_a_trusted_proxy_each_client_has_its_own_limit() {
    let (_stack, host) =
        host_with(&["--address-rate=1", "--trusted-proxies=127.0.0.1, 10.0.0.0/8"]).await;
    let from = |hops: String| host.anonymous("GET", "/v1/posts/1").header("x-forwarded-for", hops);
    assert_eq!(refusals(|i| from(format!("192.0.2.{i}:443, 10.1.1.1"))).await, 0);
    assert!(refusals(|i| from(format!("192.0.2.{i}, 198.51.100.1, 10.1.1.1"))).await >= 15);
    assert!(refusals(|i| from(format!("2001:db8::{i}"))).await >= 15);
}

async fn open(host: &Host, start: &str) -> TcpStream {
    let mut socket = TcpStream::connect(("127.0.0.1", host.port)).await.unwrap();
    socket.write_all(start.as_bytes()).await.unwrap();
    socket
}

/// Everything up to the end of the connection.
async fn rest(socket: &mut TcpStream) -> String {
    let mut text = Vec::new();
    let end =
        tokio::time::timeout(std::time::Duration::from_secs(20), socket.read_to_end(&mut text));
    let _reset_or_closed = end.await.expect("the host keeps the connection open");
    String::from_utf8_lossy(&text).into()
}

#[tokio::test]
async fn slow_clients_give_way_at_the_cap() {
    let (_stack, host) = host_with(&["--max-connections=50", "--idle-timeout=600"]).await;
    let mut slow = join_all([0; 50].map(|_| open(&host, "GET /v1/posts/1 HTTP/1.1\r\nx: "))).await;
    eventually("twenty newcomers have room together", async || {
        let newcomers = [0; 20].map(|_| Client::new(host.port));
        let replies = join_all(newcomers.iter().map(|newcomer| newcomer.read(1))).await;
        replies.iter().all(|reply| reply.status == 200)
    })
    .await;
    assert_eq!(rest(&mut slow[0]).await, "");
}

#[tokio::test]
async fn past_the_cap_a_newcomer_is_refused_and_a_slow_body_runs_out_of_time() {
    let (_stack, host) = host_with(&["--max-connections=3"]).await;
    let put = format!(
        "PUT /v1/posts/2 HTTP/1.1\r\nauthorization: Bearer {KEY}\r\ncontent-length: 9\r\n\
         expect: 100-continue\r\n\r\n"
    );
    let (go_on, mut busy) = (*b"HTTP/1.1 100 Continue\r\n\r\n", Vec::new());
    eventually("the host waits for three bodies", async || {
        let (mut socket, mut reply) = (open(&host, &put).await, go_on.map(|_| 0));
        if socket.read_exact(&mut reply).await.is_ok() && reply == go_on {
            socket.write_all(b"{").await.unwrap();
            busy.push(socket);
        }
        busy.len() == 3
    })
    .await;
    let refusal = rest(&mut open(&host, "").await).await;
    assert!(refusal.starts_with("HTTP/1.1 503") && refusal.contains("retry-after: 1"), "{refusal}");
    assert!(rest(&mut busy[0]).await.starts_with("HTTP/1.1 408"));
    // A connection's place is freed a moment after its client sees it close.
    let newcomer = Client::new(host.port);
    let mut status = 503;
    eventually("there is room", async || {
        status = newcomer.read(2).await.status;
        status != 503
    })
    .await;
    assert_eq!(status, 404);
}

#[tokio::test]
async fn a_client_that_stops_sending_or_reading_is_closed() {
    let (_stack, host) = host_with(&["--idle-timeout=1"]).await;
    host.put_post(1, json!({"content": "a".repeat(60_000)})).await.ok();
    let mut mute = open(&host, "GET /v1/po").await;
    let mut deaf = open(&host, &"GET /v1/posts/1 HTTP/1.1\r\n\r\n".repeat(1_000)).await;
    assert_eq!(rest(&mut mute).await, "");
    // Reading would let the host go on. A write fails once it has closed its end.
    eventually("the host hangs up", async || deaf.write_all(b"\r\n").await.is_err()).await;
    let replies = rest(&mut deaf).await.matches("HTTP/1.1 200").count();
    assert!(replies < 500, "{replies} replies were kept for a client that does not read");
}
