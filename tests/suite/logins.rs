//! The login cookie, and other sites' pages.

use thumbup_tests::{Client, JWT_FLAGS, Kind, Nginx, Reply, Stack, eventually, run, token};

use crate::starting::assert_refused;

on_every_stack!(any_host_honours_a_login_until_it_ends);

async fn with_cookie(host: &Client, cookie: &str, method: &str, path: &str) -> Reply {
    let line = format!("a=é; {cookie}; b=1");
    let line = reqwest::header::HeaderValue::from_bytes(line.as_bytes()).unwrap();
    Reply::of(host.anonymous(method, path).header("cookie", line)).await
}

async fn holds(host: &Client, cookie: &str) -> bool {
    with_cookie(host, cookie, "GET", "/v1/me/likes").await.status == 200
}

async fn any_host_honours_a_login_until_it_ends(stack: Stack) {
    let one = stack.host_with(&JWT_FLAGS).await;
    let other = stack.host_with(&[&JWT_FLAGS[..], &["--login-ttl=3"]].concat()).await;
    one.create_posts([1]).await;
    let cookie = one.log_in(9_007_199_254_740_993).await;
    with_cookie(&other, &cookie, "PUT", "/v1/posts/1/like").await.ok();
    let read = with_cookie(&other, &cookie, "GET", "/v1/posts/1").await;
    assert!(read.ok()["liked"] == true && read.header("cache-control").starts_with("private"));
    assert!(!holds(&other, &cookie.replace("993.", "992.")).await);
    assert!(!holds(&*stack.host().await, &cookie).await, "a host without tokens");

    let out = with_cookie(&other, &cookie, "POST", "/v1/logout").await;
    assert!(out.header("set-cookie").starts_with("thumbup_login=; Path=/; Max-Age=0;"));
    assert!(!holds(&one, &cookie).await);

    let (lasting, brief) = (one.log_in(7).await, other.log_in(7).await);
    assert!(holds(&one, &brief).await);
    eventually("it expires", async || !holds(&one, &brief).await).await;
    assert!(holds(&one, &lasting).await);
    for _ in 0..20 {
        assert!(holds(&one, &one.log_in(7).await).await);
    }
    assert!(!holds(&one, &lasting).await, "the 21st login ends the oldest");
}

#[tokio::test]
async fn without_its_store_a_login_reads_as_nobody_and_writes_nothing() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let host = stack.host_with(&JWT_FLAGS).await;
    host.create_posts([1]).await;
    let cookie = host.log_in(7).await;
    stack.redis.as_mut().unwrap().process.kill();
    let read = with_cookie(&host, &cookie, "GET", "/v1/posts/1").await;
    assert!(read.ok().get("liked").is_none() && read.tier() == "stale");
    for (method, path) in [("PUT", "/v1/posts/1/like"), ("POST", "/v1/logout")] {
        assert_eq!(with_cookie(&host, &cookie, method, path).await.status, 503);
    }
}

#[tokio::test]
async fn only_listed_pages_read_replies_or_write_with_the_cookie() {
    let stack = Stack::start(Kind::Sqlite).await;
    let flags = [&JWT_FLAGS[..], &["--cors-origins=HTTPS://App.example:443/"]].concat();
    let host = stack.host_with(&flags).await;
    host.create_posts([1]).await;
    let (cookie, own) = (host.log_in(7).await, host.base.as_str());
    for (origin, site, may_write) in [
        ("https://app.example", "cross-site", true),
        (own, "same-origin", true),
        (own, "", true),
        ("https://app.example.evil", "cross-site", false),
        ("http://127.0.0.1:1", "same-site", false),
        ("http://app.example", "", false),
        ("null", "", false),
    ] {
        let from = |method, path| {
            let request = host.anonymous(method, path).header("origin", origin);
            if site.is_empty() { request } else { request.header("sec-fetch-site", site) }
        };
        let is_listed = origin == "https://app.example";
        let like = Reply::of(from("PUT", "/v1/posts/1/like").header("cookie", &cookie)).await;
        assert_eq!(like.status, if may_write { 200 } else { 403 }, "{origin}");
        assert_eq!(like.header("access-control-allow-origin"), if is_listed { origin } else { "" });
        assert_eq!(like.header("vary"), "Origin");
        let undo =
            from("POST", "/api/thumb/undo").header("cookie", &cookie).body(r#"{"blogId": 1}"#);
        assert_eq!(Reply::of(undo).await.ok()["code"], if may_write { 0 } else { 50_001 });
        let preflight =
            from("OPTIONS", "/v1/login").header("access-control-request-method", "POST");
        assert_eq!(Reply::of(preflight).await.status, if is_listed { 204 } else { 403 });
    }
    assert_refused(&run("serve", ["--cors-origins=*"]).await, "not an origin");
}

#[tokio::test]
async fn behind_nginx_with_tls_the_cookie_is_secure_and_its_replies_private() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&JWT_FLAGS).await;
    host.create_posts([1]).await;
    let nginx = Nginx::start(host.port).await;
    let log_in = async |to: &Client| {
        Reply::of(to.anonymous("POST", "/v1/login").bearer_auth(token(7))).await
    };
    assert!(log_in(&host).await.header("set-cookie").ends_with("; HttpOnly; SameSite=Lax"));
    assert!(log_in(&nginx.client).await.header("set-cookie").ends_with("SameSite=Lax; Secure"));

    let cookie = nginx.client.log_in(7).await;
    let is_hit = async |cookie| {
        with_cookie(&nginx.client, cookie, "GET", "/v1/posts/1").await.header("x-cache") == "HIT"
    };
    eventually("nginx has it", async || {
        nginx.client.read(1).await.status == 200 && is_hit("c=2").await
    })
    .await;
    assert_eq!(
        with_cookie(&nginx.client, &cookie, "GET", "/v1/posts/1").await.ok()["liked"],
        false
    );
    assert!(nginx.client.read(1).await.ok().get("liked").is_none());
}

#[tokio::test]
async fn a_login_without_a_password_stays_on_loopback() {
    assert_refused(&run("demo", ["--listen=0.0.0.0:0"]).await, "--allow-remote");
    assert_refused(&run("serve", ["--listen=0.0.0.0:0", "--dev-login"]).await, "--allow-remote");
    // With the flag it gets as far as the next fault.
    let args = ["--listen=0.0.0.0:0", "--dev-login", "--allow-remote", "--ack=journal"];
    assert_refused(&run("serve", args).await, "needs --redis");
}
