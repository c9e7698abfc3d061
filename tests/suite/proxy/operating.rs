//! Restarts, reloads, health and the ways to connect.

use std::cell::Cell;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};

use futures_util::future::join_all;
use tempfile::TempDir;
use thumbup_tests::{
    Client, Process, RedisGroup, RedisProxy, RedisServer, Resp, Topology, eventually, free_port,
    run, sleep_ms, thumbup,
};

use super::fixture::{CONFIRMED, cached, start};
use crate::security::certify;

async fn listening(mut command: Command, folder: &Path, args: &[&str]) -> Process {
    command.arg("proxy").args(args);
    let mut proxy = Process::start(command, folder.join(format!("log{}", fastrand::u32(..))));
    eventually("it listens", async || {
        assert!(proxy.exit_status().is_none(), "{}", proxy.log());
        proxy.log().contains("Listening on")
    })
    .await;
    proxy
}

async fn cli(args: &str) -> String {
    let mut command = Command::new("timeout");
    command.args(["10", "redis-cli"]).args(args.split(' '));
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap().trim().into()
}

#[tokio::test]
async fn a_restart_fails_no_command_of_a_client_that_connects_again_and_runs_none_twice() {
    let (redis, folder, port) =
        (RedisServer::start("").await, TempDir::new().unwrap(), free_port());
    let args = [
        redis.url(),
        format!("--listen=127.0.0.1:{port}"),
        format!("--metrics=127.0.0.1:{}", free_port()),
    ];
    let args = args.each_ref().map(String::as_str);
    let launch = || listening(thumbup(folder.path()), folder.path(), &args);
    let (mut proxy, is_over) = (launch().await, Cell::new(false));

    // It keeps so many commands under way, and sends those without a reply again.
    let count = async |(key, depth): (usize, usize)| {
        let (mut answered, command) = (0, Resp::pipeline(&format!("INCR n{key}")));
        while !is_over.get() {
            let mut client = Resp::connect(port).await;
            client.write(&command.repeat(depth)).await;
            while let (false, Ok(reply)) = (is_over.get(), client.frames(1).await) {
                answered += 1;
                assert_eq!(reply, format!(":{answered}\r\n").as_bytes());
                _ = tokio::io::AsyncWriteExt::write_all(&mut client.0, &command).await;
            }
        }
    };
    let restart = async {
        for _ in 0..3 {
            let mut blocked = Resp::connect(port).await;
            blocked.send("BLPOP jobs 0").await;
            eventually("it blocks", async || redis.info("blocked_clients").await == "1").await;
            let mut old = std::mem::replace(&mut proxy, launch().await);
            assert!(old.terminate().await.success() && blocked.rest().await.is_empty());
            assert!(!old.log().contains("still waiting"), "{}", old.log());
        }
        is_over.set(true);
    };
    tokio::join!(join_all([1, 1, 1, 8, 64].into_iter().enumerate().map(count)), restart);

    let other = RedisServer::start("").await;
    let refused = run("proxy", [&other.url(), args[1]]).await;
    assert!(String::from_utf8_lossy(&refused.stderr).contains("already in use"), "{refused:?}");
}

/// Gives all that a worker hears whose `commands` block, if an element comes while the proxy stops.
async fn push_during_a_stop(flags: &[&str], commands: &str) -> Vec<u8> {
    let (mut redis, mut proxy, mut worker) = start("", flags).await;
    let mut producer = Resp::connect(redis.port).await;
    producer.ask("PING").await;
    worker.send(commands).await;
    eventually("it blocks", async || redis.info("blocked_clients").await == "1").await;
    // Redis then finds the push, and whatever the proxy has done, all at once.
    redis.process.freeze();
    producer.send("RPUSH jobs a").await;
    let thaw = async {
        sleep_ms(2_000).await;
        redis.process.thaw();
    };
    tokio::join!(proxy.process.terminate(), thaw);
    worker.rest().await
}

#[tokio::test]
async fn a_stop_loses_no_element_that_is_popped_at_that_moment() {
    let popped = "*2\r\n$4\r\njobs\r\n$1\r\na\r\n";
    let (plain, observed, pipelined) = tokio::join!(
        push_during_a_stop(&[], "BLPOP jobs 0"),
        push_during_a_stop(&["--observe"], "BLPOP jobs 0"),
        push_during_a_stop(&[], "BLPOP jobs 0; LLEN jobs"),
    );
    assert_eq!(plain, popped.as_bytes());
    assert_eq!(observed, popped.as_bytes());
    assert_eq!(pipelined, format!("{popped}:0\r\n").as_bytes());
}

#[tokio::test]
async fn a_stop_runs_no_write_that_waits_behind_a_command_that_blocks() {
    let (redis, mut proxy, mut worker) = start("", &[]).await;
    worker.send("BLPOP lock 0; GET n; INCR n").await;
    eventually("it blocks", async || redis.info("blocked_clients").await == "1").await;
    assert!(proxy.process.terminate().await.success() && worker.rest().await.is_empty());
    assert_eq!(redis.run::<u8>("EXISTS n").await, 0);
}

#[tokio::test]
async fn it_takes_systemds_socket_with_the_clients_that_wait_there() {
    let (redis, folder) = (RedisServer::start("").await, TempDir::new().unwrap());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut early = Resp::connect(listener.local_addr().unwrap().port()).await;
    early.send("PING").await;
    let (mut command, program) = (Command::new("sh"), thumbup(folder.path()));
    command
        .args(["-c", r#"LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0"#, "sh"])
        .arg(program.get_program());
    command
        .arg("proxy")
        .arg(redis.url())
        .stdin(OwnedFd::from(listener))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut proxy = command.spawn().unwrap();
    let reply = tokio::spawn(async move { early.hear(1).await }).await;
    proxy.kill().and_then(|()| proxy.wait()).unwrap();
    assert_eq!(reply.unwrap(), "+PONG");
}

#[tokio::test]
async fn a_hang_up_reads_the_file_again_and_closes_no_client() {
    let (redis, folder) = (RedisServer::start("").await, TempDir::new().unwrap());
    let file = folder.path().join("proxy.toml");
    std::fs::write(&file, "min-rate = 0\nobserve = true").unwrap();
    let mut proxy =
        RedisProxy::start(&redis.url(), &[&format!("--config={}", file.display())]).await;
    let mut client = proxy.client().await;
    client.ask("MSET a 1 b 2").await;
    let mut reload = async |settings: &str, told: &str| {
        let before = proxy.process.log().matches(told).count();
        std::fs::write(&file, format!("min-rate = 0\n{settings}")).unwrap();
        proxy.process.hang_up();
        eventually(told, async || proxy.process.log().matches(told).count() > before).await;
    };
    let reaches_redis = async |client: &mut Resp| {
        let before = redis.calls("get").await;
        for _ in 0..20 {
            assert_eq!(client.ask("GET a").await, "$1 1");
        }
        redis.calls("get").await == before + 20
    };
    assert!(reaches_redis(&mut client).await);
    reload("", "reloaded").await;
    assert_eq!(cached(&redis, &mut client, "GET a").await, "$1 1");
    redis.run::<()>("SET b 3").await;
    assert_eq!(cached(&redis, &mut client, "GET b").await, "$1 3");
    for settings in ["never = ['a']", "only = ['b']", "observe = true"] {
        reload(settings, "reloaded").await;
        assert!(reaches_redis(&mut client).await, "{settings}");
    }
    reload("nevr = 'b'", "kept the running settings").await;
    assert!(reaches_redis(&mut client).await);
    reload("memory = '2MB'", "a restart is needed for memory").await;
    assert!(!reaches_redis(&mut client).await);
}

#[tokio::test]
async fn it_waits_for_a_redis_that_is_down_and_says_whether_it_is_ready() {
    let (mut redis, port) = (RedisServer::start("").await, free_port());
    redis.process.kill();
    let proxy = RedisProxy::start_bare(
        &redis.url(),
        &[CONFIRMED[0], &format!("--metrics=127.0.0.1:{port}")],
    )
    .await;
    let status = async |path| Client::new(port).call("GET", path).await.status;
    assert_eq!([status("/healthz").await, status("/readyz").await], [200, 503]);
    assert!(Resp::connect(proxy.port).await.hear(1).await.contains("cannot reach Redis"));
    redis.restart().await;
    eventually("it is ready", async || status("/readyz").await == 200).await;
    cached(&redis, &mut proxy.client().await, "GET a").await;
    redis.process.kill();
    eventually("it is not", async || status("/readyz").await == 503).await;
    assert_eq!(status("/healthz").await, 200);
}

#[tokio::test]
async fn the_metrics_tell_of_time_errors_invalidations_and_reasons_and_the_alerts_use_them() {
    let (redis, proxy, mut client) =
        start("enable-debug-command yes", &[CONFIRMED[0], "--never=lock"]).await;
    cached(&redis, &mut client, "GET a").await;
    redis.run::<()>("SET a 1").await;
    client.ask("LLEN a; NOSUCH; BLPOP none 0.3").await;
    client.ask("DEBUG SLEEP 0.3").await;
    client.ask(&["GET lock"; 2_000].join(";")).await;
    let reasons = [
        r#"uncached_reads_total{reason="excluded"}"#,
        r#"hot_key_uncached_per_second{key="lock",reason="excluded"}"#,
    ];
    eventually("they are counted", async || {
        proxy.metric(reasons[0]).await == 2_000.0 && proxy.metric(reasons[1]).await > 0.0
    })
    .await;
    assert_eq!(
        [proxy.metric("error_replies_total").await, proxy.metric("invalidations_total").await],
        [2.0, 1.0]
    );
    let (all, quick) = (
        proxy.metric("reply_seconds_count").await,
        proxy.metric(r#"reply_seconds_bucket{le="0.25"}"#).await,
    );
    assert!(all == proxy.metric("commands_total").await - 1.0 && quick < all, "{quick} of {all}");

    let checked = Command::new("promtool")
        .args(["test", "rules", "data/proxy-alerts.test.yml"])
        .output()
        .unwrap();
    assert!(checked.status.success(), "{checked:?}");
    let (text, alerts) = (proxy.metrics().await, include_str!("../../../deploy/proxy-alerts.yml"));
    let words = alerts.split(|it: char| !it.is_alphanumeric() && it != '_');
    words
        .filter(|it| it.starts_with("thumbup_"))
        .for_each(|it| assert!(text.contains(&format!("\n{it}")), "{it}"));
}

#[tokio::test]
async fn clients_come_by_tls_or_a_unix_socket_and_redis_gets_a_certificate() {
    let (folder, tls_port, port) = (TempDir::new().unwrap(), free_port(), free_port());
    certify(folder.path(), &["127.0.0.1"]);
    let path = folder.path().display();
    let redis = RedisServer::start(&format!(
        "tls-port {tls_port}\ntls-cert-file {path}/server.pem\ntls-key-file {path}/server.key\ntls-ca-cert-file {path}/ca.pem"
    ))
    .await;
    let (url, ca) = (format!("rediss://127.0.0.1:{tls_port}"), format!("--redis-ca={path}/ca.pem"));
    let (cert, key) =
        (format!("--redis-cert={path}/server.pem"), format!("--redis-key={path}/server.key"));
    let listen = format!("--listen=127.0.0.1:{port},{path}/proxy.sock");
    let args = [
        &url,
        &ca,
        &cert,
        &key,
        &listen,
        "--tls-cert=server.pem",
        "--tls-key=server.key",
        "--tls-ca=ca.pem",
    ];
    let proxy = listening(thumbup(folder.path()), folder.path(), &args).await;

    let anonymous = format!("-p {port} --tls --cacert {path}/ca.pem");
    assert_eq!(
        cli(&format!("{anonymous} --cert {path}/server.pem --key {path}/server.key INCR n")).await,
        "1"
    );
    assert_eq!(cli(&format!("-s {path}/proxy.sock INCR n")).await, "2");
    cli(&format!("{anonymous} INCR n")).await;
    cli(&format!("-p {port} INCR n")).await;
    assert!(redis.run::<u8>("GET n").await == 2 && proxy.log().contains("TLS failed"));

    let database = format!("--database=sqlite://{path}/test.db");
    drop(
        thumbup_tests::Host::start(&[
            database,
            format!("--redis={url}"),
            ca.clone(),
            cert.clone(),
            key.clone(),
        ])
        .await,
    );
    assert!(
        run("watch", [&url, &ca, &cert, &key, "--monitor", "--seconds=1"]).await.status.success()
    );
    for (args, cause) in [
        (&[&url, &ca, &cert][..], "must be given together"),
        (&[&url, &ca, &cert, &format!("--redis-key={path}/ca.pem")], "no unencrypted private key"),
        (&[&url, &ca], "--redis-cert"),
    ] {
        let refused =
            run("proxy", args.iter().map(|it| it.as_str()).chain(["--listen=127.0.0.1:0"])).await;
        assert!(String::from_utf8_lossy(&refused.stderr).contains(cause), "{refused:?}");
    }
}

#[tokio::test]
async fn a_tls_client_on_the_plain_port_is_closed_and_logged() {
    let (_redis, proxy, _) = start("", &[]).await;
    let mut client = Resp::connect(proxy.port).await;
    client.write(b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03").await;
    assert!(client.rest().await.is_empty() && proxy.process.log().contains("has no --tls-cert"));
}

#[tokio::test]
async fn a_client_that_asks_a_sentinel_is_sent_to_the_proxy() {
    let group = RedisGroup::start(Topology::Sentinel).await;
    let (url, plain) = (group.url(), RedisServer::start("").await);
    let name = url.trim_end_matches('/').rsplit('/').next().unwrap();
    let named = format!("--sentinel-name={name}");
    for proxy in
        [RedisProxy::start(&url, &[]).await, RedisProxy::start(&plain.url(), &[&named]).await]
    {
        // A proxy takes such a URL as any client does.
        let behind =
            RedisProxy::start(&format!("redis+sentinel://127.0.0.1:{}/{name}", proxy.port), &[])
                .await;
        assert_eq!(behind.client().await.ask("INCR n").await, ":1");
        let mut client = proxy.client().await;
        assert_eq!(client.ask("GET n").await, "$1 1");
        assert!(client.ask("SENTINEL MASTERS").await.contains(&format!("port $5 {}", proxy.port)));
        let others = format!("SENTINEL replicas {name}; SENTINEL get-master-addr-by-name other");
        assert_eq!(client.ask(&others).await, "*0 *-1");
    }
    let unasked = RedisProxy::start(&plain.url(), &[]).await;
    assert!(unasked.client().await.ask("SENTINEL MASTERS").await.contains("unknown command"));
}
