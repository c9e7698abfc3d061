//! The proxy gives no client more than Redis would.

use thumbup_tests::{RedisProxy, RedisServer, Resp, run, sleep_ms};

use super::fixture::{FOR_GOOD, cached, start};

async fn with_password() -> RedisServer {
    let redis = RedisServer::start("").await;
    redis.run::<()>("CONFIG SET requirepass secret").await;
    redis
}

#[tokio::test]
async fn a_client_without_the_password_gets_nothing_from_the_cache_or_from_the_urls_login() {
    let redis = with_password().await;
    for login in [":secret@", ""] {
        let proxy =
            RedisProxy::start(&format!("redis://{login}127.0.0.1:{}", redis.port), &FOR_GOOD).await;
        assert_eq!(proxy.process.log().contains("no CLIENT TRACKING"), login.is_empty());
        let mut client = proxy.client().await;
        client.ask("AUTH secret; SET a 1").await;

        for _ in 0..9 {
            assert_eq!(client.ask("GET a").await, "$1 1");
        }
        assert!(!client.ask("INFO commandstats").await.contains("cmdstat_get:calls=9,"));
        for attempt in
            ["GET a", "AUTH wrong", "HELLO 2", "AUTH secret; RESET", "AUTH secret; RESET; RESET"]
        {
            let mut stranger = Resp::connect(proxy.port).await;
            assert!(
                stranger
                    .ask(&format!("{attempt}; GET a"))
                    .await
                    .ends_with("Authentication required.")
            );
            assert!(stranger.ask("GET a").await.starts_with("-NOAUTH"), "{attempt}");
        }
        assert!(!proxy.process.log().contains("secret"));
    }
}

#[tokio::test]
async fn a_reply_is_kept_from_other_users_however_they_log_in() {
    let (redis, proxy, mut admin) = start("user ann on >a ~mine &* +@all", &FOR_GOOD).await;
    admin.ask("SET a 1").await;
    for login in [
        "AUTH ann a",
        "HELLO 2 SETNAME auth AUTH ann a",
        "HELLO 2 AUTH ann a NONSENSE",
        "MULTI; AUTH ann a; EXEC",
    ] {
        cached(&redis, &mut admin, "GET a").await;
        let (mut direct, mut client) = (Resp::connect(redis.port).await, proxy.client().await);
        tokio::join!(direct.ask(login), client.ask(login));
        assert_eq!(client.ask("GET a").await, direct.ask("GET a").await, "{login}");
    }
}

#[tokio::test]
async fn a_reply_is_kept_from_a_client_that_uses_a_renamed_auth_hello_or_select() {
    let config = "user ann on >a ~mine &* +@all\nrename-command AUTH login\n\
                  rename-command HELLO greet\nrename-command SELECT choose";
    let (redis, proxy, mut admin) = start(config, &FOR_GOOD).await;
    admin.ask("SET a 1").await;
    let deep = format!("{}CHOOSE 1", "PING; ".repeat(5_000));
    for change in [
        "CHOOSE 1",
        "LOGIN ann a",
        "GREET 2 AUTH ann a",
        "GREET 2 AUTH ann a NONSENSE",
        "MULTI; CHOOSE 1; EXEC",
        &format!("BLPOP none 0.3; {deep}"),
    ] {
        cached(&redis, &mut admin, "GET a").await;
        let (mut direct, mut client) = (Resp::connect(redis.port).await, proxy.client().await);
        tokio::join!(direct.ask(change), client.ask(change));
        for _ in 0..9 {
            assert_eq!(client.ask("GET a").await, direct.ask("GET a").await, "{change:.40}");
        }
    }
    // A command that Redis does not know either has changed nothing.
    admin.ask("NOSUCH").await;
    assert_eq!(cached(&redis, &mut admin, "GET a").await, "$1 1");
}

#[tokio::test]
async fn a_revoked_right_applies_within_the_limit_and_at_once_through_the_proxy() {
    let (redis, proxy, mut admin) = start("", &["--min-rate=0", "--max-stale=500ms"]).await;
    for is_outside in [true, false] {
        admin.ask("ACL SETUSER ann on >a ~a +@all").await;
        let mut ann = proxy.client().await;
        ann.ask("AUTH ann a").await;
        cached(&redis, &mut ann, "GET a").await;
        if is_outside {
            redis.run::<()>("ACL SETUSER ann resetkeys").await;
            // The limit itself.
            sleep_ms(500).await;
        } else {
            admin.ask("ACL SETUSER ann resetkeys").await;
        }
        assert!(ann.ask("GET a").await.starts_with("-NOPERM"));
        redis.run::<()>("ACL DELUSER ann").await;
        assert_eq!(ann.rest().await, b"");
    }
}

#[tokio::test]
async fn a_bad_start_names_its_cause_and_no_password() {
    let redis = with_password().await;
    let url = |login: &str, path: &str| format!("redis://{login}@127.0.0.1:{}{path}", redis.port);
    for (url, flag, cause) in [
        (url(":hunter2", ""), "--listen=127.0.0.1:0", "cannot use Redis at 127.0.0.1"),
        (url(":hunter2", "/3"), "--listen=127.0.0.1:0", "each client selects its own"),
        (url(":hunter2", ""), "--listen=0.0.0.0:0", "--allow-remote"),
        (url(":hunter2", ""), "--never=lock[12]", "no [sets]"),
        (url(":hunter2", ""), "--memory=64", "such as 64MB"),
    ] {
        let output = run("proxy", [&url, flag]).await;
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && error.contains(cause) && !error.contains("hunter2"),
            "{error}"
        );
    }
}
