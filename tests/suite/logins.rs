//! The login cookie, and other sites' pages.

use std::time::Instant;

use futures_util::future::join_all;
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
    host.heat(1).await;
    stack.database.server().process.kill();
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

/// The cookie with one digit changed, counting from its end.
fn tampered(cookie: &str, from_end: usize) -> String {
    let (head, tail) = cookie.split_at(cookie.len() - from_end);
    format!("{head}{}{}", if tail.starts_with('0') { '1' } else { '0' }, &tail[1..])
}

/// A cookie without a MAC, as browsers may hold from release 0.1.0.
fn unsigned(user: i64) -> String {
    format!("thumbup_login={user}.{:032x}", fastrand::u128(..))
}

/// The hash under which a new database stores a cookie.
fn stored_hash(cookie: &str) -> String {
    let login = cookie.strip_prefix("thumbup_login=").unwrap();
    assert!(login.split_once('.').unwrap().1.len() <= 64, "{login}");
    let text = format!(".{login}");
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hex::encode(hash)
}

/// Logs user 1 in with such a cookie.
async fn released_login(stack: &Stack) -> String {
    let cookie = unsigned(1);
    let row = format!("'{}', 1, 4000000000", stored_hash(&cookie));
    stack.database.query(&format!("INSERT INTO thumbup_login VALUES ({row})")).await;
    cookie
}

/// Since counting began. Each hash in a query counts.
async fn lookups(stack: &Stack) -> u64 {
    let queries = "SELECT argument FROM mysql.general_log WHERE command_type <> 'Prepare' \
                   AND argument LIKE 'SELECT hash, expires FROM%'";
    stack.database.query(queries).await.iter().map(|row| row[0].matches(',').count() as u64).sum()
}

async fn dev_login(host: &Client, user: i64) -> Reply {
    Reply::of(host.anonymous("GET", &format!("/api/user/login?userId={user}"))).await
}

#[tokio::test]
async fn a_forged_cookie_is_refused_without_a_lookup() {
    let stack = Stack::start(Kind::Mysql).await;
    let flags = [&JWT_FLAGS[..], &["--dev-login"]].concat();
    // Hosts that start together agree on one key.
    let (one, other) = tokio::join!(stack.host_with(&flags), stack.host_with(&flags));
    stack.database.query("INSERT INTO `user` VALUES (1, 'a')").await;
    let (real, dev) = (one.log_in(1).await, dev_login(&one, 1).await.cookie().to_owned());
    stack.database.start_counting().await;
    for forged in [
        tampered(&real, 1),
        tampered(&real, 40),
        tampered(&dev, 1),
        real.replace("=1.", "=2."),
        real.replace("=1.", "=1.dev-"),
        dev.replace("dev-", ""),
        "thumbup_login=1.".into(),
        "thumbup_login=1.made-up".into(),
        format!("thumbup_login=1.{}", "é".repeat(32)),
    ] {
        for host in [&one, &other] {
            assert_eq!(with_cookie(host, &forged, "GET", "/v1/me/likes").await.status, 401);
            assert_eq!(with_cookie(host, &forged, "POST", "/v1/logout").await.status, 204);
        }
    }
    assert_eq!(lookups(&stack).await, 0);

    for cookie in [real, dev] {
        let stored = stack.database.query("SELECT hash FROM thumbup_login").await.concat();
        assert!(stored.contains(&stored_hash(&cookie)), "the stored form has changed");
        assert!(holds(&other, &cookie).await);
    }
}

#[tokio::test]
async fn hosts_with_different_signing_keys_honour_each_others_logins() {
    let stack = Stack::start(Kind::Sqlite).await;
    let one = stack.host_with(&JWT_FLAGS).await;
    stack.database.query("DELETE FROM thumbup_setting").await;
    let other = stack.host_with(&JWT_FLAGS).await;
    assert!(holds(&one, &other.log_in(7).await).await && holds(&other, &one.log_in(7).await).await);
}

#[tokio::test]
async fn released_cookies_work_and_made_up_ones_share_a_budget() {
    let stack = Stack::start(Kind::Mysql).await;
    stack.database.start_counting().await;
    let host = stack.host_with(&[&JWT_FLAGS[..], &["--user-rate=0"]].concat()).await;
    let (seen, unseen) = (released_login(&stack).await, released_login(&stack).await);
    let signed = host.log_in(1).await;
    assert!(holds(&host, &seen).await);

    let (start, before, mut good) = (Instant::now(), lookups(&stack).await, 0);
    let status =
        async |cookie: &str| with_cookie(&host, cookie, "GET", "/v1/me/likes").await.status;
    for _ in 0..10 {
        let forged: Vec<_> = (1..=60).map(unsigned).collect();
        let statuses = join_all(forged.iter().map(|cookie| status(cookie))).await;
        assert!(statuses.iter().all(|status| [401, 503].contains(status)), "{statuses:?}");
        for cookie in [&seen, &seen, &seen, &signed] {
            assert!(holds(&host, cookie).await);
            good += 1;
        }
    }
    let spent = lookups(&stack).await - before - good;
    assert!(spent <= 100 + 20 * (start.elapsed().as_secs() + 1), "{spent} lookups");

    eventually("the budget has room", async || holds(&host, &unseen).await).await;
    assert_eq!(with_cookie(&host, &seen, "POST", "/v1/logout").await.status, 204);
    assert!(!holds(&host, &seen).await);
}

#[tokio::test]
async fn a_redis_that_goes_back_to_a_snapshot_neither_revives_a_login_nor_ends_one() {
    let mut stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host_with(&JWT_FLAGS).await;
    let (logged_out, erased) = (host.log_in(1).await, host.log_in(2).await);
    stack.redis().run::<()>("SAVE").await;
    let later = host.log_in(3).await;
    assert_eq!(with_cookie(&host, &logged_out, "POST", "/v1/logout").await.status, 204);
    eventually("it is erased", async || host.call("DELETE", "/v1/users/2").await.status == 204)
        .await;
    stack.redis.as_mut().unwrap().restart().await;
    host.wait_until_ready().await;
    eventually("the later login holds", async || holds(&host, &later).await).await;
    assert!(!holds(&host, &logged_out).await && !holds(&host, &erased).await);

    assert!(stack.run("switch", &["--ack=database"]).await.status.success());
    let flags = [&JWT_FLAGS[..], &["--ack=database"]].concat();
    assert!(holds(&*stack.host_with(&flags).await, &later).await, "a switch keeps it");
}

#[tokio::test]
async fn logging_in_again_leaves_the_other_tabs_cookie_and_looks_it_up_once_at_most() {
    let stack = Stack::start(Kind::Mysql).await;
    stack.database.start_counting().await;
    let host = stack.host_with(&[&JWT_FLAGS[..], &["--dev-login"]].concat()).await;
    stack.database.query("INSERT INTO `user` VALUES (7, 'a')").await;
    let first = host.log_in(7).await;
    let with_token = |path| {
        Reply::of(host.anonymous("POST", path).bearer_auth(token(7)).header("cookie", &first))
    };
    let second = with_token("/v1/login").await.cookie().to_owned();
    let third =
        with_cookie(&host, &second, "GET", "/api/user/login?userId=7").await.cookie().to_owned();
    assert_eq!(lookups(&stack).await, 1);
    assert_eq!(with_cookie(&host, &third, "POST", "/v1/logout").await.status, 204);
    assert_eq!(lookups(&stack).await, 2);
    assert!(holds(&host, &first).await && holds(&host, &second).await);
    assert!(!holds(&host, &third).await);

    assert_eq!(with_token("/v1/logout").await.status, 204);
    assert!(!holds(&host, &first).await, "a logout ends the cookie beside a token too");
}

#[tokio::test]
async fn a_dev_login_without_users_says_why_nobody_gets_in() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&["--dev-login"]).await;
    assert!(host.process.log().contains("`user` is empty"));
    let reply = dev_login(&host, 1).await.ok();
    assert!(reply["code"] == 0 && reply["data"].is_null());
    let message = reply["message"].as_str().unwrap();
    stack.database.query(&message[message.find("INSERT").expect(message)..]).await;
    assert_eq!(dev_login(&host, 1).await.ok()["data"]["id"], "1");
}

#[tokio::test]
async fn a_page_of_another_site_is_told_why_its_cookie_fails() {
    let stack = Stack::start(Kind::Sqlite).await;
    let flags = ["--dev-login", "--cors-origins=http://localhost:5173,http://127.0.0.1:5173"];
    let host = stack.host_with(&[&JWT_FLAGS[..], &flags].concat()).await;
    stack.database.query("INSERT INTO `user` VALUES (7, 'a')").await;
    for (page, site, is_told) in [
        ("localhost", "cross-site", true),
        ("localhost", "", true),
        ("127.0.0.1", "same-site", false),
        ("127.0.0.1", "", false),
    ] {
        let from = |method, path| {
            let request = host.anonymous(method, path);
            let request = request.header("origin", format!("http://{page}:5173"));
            if site.is_empty() { request } else { request.header("sec-fetch-site", site) }
        };
        for (request, status) in [
            (from("GET", "/api/user/login?userId=7"), 200),
            (from("POST", "/v1/login").bearer_auth(token(7)), 200),
            (from("POST", "/api/thumb/do"), 200),
            (from("PUT", "/v1/posts/1/like"), 401),
        ] {
            let reply = Reply::of(request).await;
            let has_hint = reply.text().contains("localhost and 127.0.0.1");
            assert_eq!((reply.status, has_hint), (status, is_told), "{page}: {}", reply.text());
        }
    }
    assert_eq!(host.process.log().matches("different sites").count(), 1);
}

#[tokio::test]
async fn a_login_without_a_password_is_not_given_through_a_proxy() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&["--dev-login"]).await;
    stack.database.query("INSERT INTO user VALUES (7, 'seven')").await;
    let nginx = thumbup_tests::Nginx::start(host.port).await;
    let reply = Reply::of(nginx.client.anonymous("GET", "/api/user/login?userId=7")).await;
    assert!(reply.cookie().is_empty() && reply.text().contains("proxy"), "{}", reply.text());
}
