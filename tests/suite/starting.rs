//! Starting `serve` and `demo`, with the checks of a command's output that other tests share.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;
use thumbup_tests::{
    Client, Host, Kind, Process, RedisServer, Reply, Stack, eventually, free_port, thumbup,
};

/// The command ended with this code, and printed each of these on either stream.
#[track_caller]
pub fn assert_says(output: &Output, code: i32, lines: &[&str]) {
    let said = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(code), "{said}");
    lines.iter().for_each(|line| assert!(said.contains(line), "{line:?} in {said}"));
}

/// The command ended with code 2 and one line, which names the cause and no secret.
#[track_caller]
pub fn assert_refused(output: &Output, cause: &str) {
    let error = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = error.lines().filter(|line| !line.contains(" INFO ")).collect();
    assert_eq!((output.status.code(), lines.len()), (Some(2), 1), "{error}");
    assert!(
        error.contains(cause)
            && !error.replace("jwt_secret", "").replace("webhook_secret", "").contains("secret"),
        "{cause} in {error}"
    );
}

fn files(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).collect()
}

/// Starts a command, and waits for the line that says where it listens.
pub async fn listening(command: Command, logs: &TempDir) -> (Process, Client) {
    let process = Process::start(command, logs.path().join(fastrand::u64(..).to_string()));
    eventually("it listens", async || process.log().contains("Dashboard: ")).await;
    let log = process.log();
    let port = log.lines().find_map(|line| line.strip_prefix("Listening on http://127.0.0.1:"));
    (process, Client::new(port.unwrap().parse().unwrap()))
}

#[tokio::test]
async fn serve_needs_no_set_up_and_keeps_its_key_private() {
    let (folder, logs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let key_file = folder.path().join("thumbup.key");
    let mut keys = Vec::new();
    for status in [201, 200] {
        let mut serve = thumbup(folder.path());
        serve.args(["serve", "--listen=127.0.0.1:0"]);
        let (mut process, client) = listening(serve, &logs).await;
        let key = fs::read_to_string(&key_file).unwrap().trim().to_owned();
        let put = client.anonymous("PUT", "/v1/posts/1").bearer_auth(&key).body("{}");
        assert_eq!(Reply::of(put).await.status, status);
        assert!(process.terminate().await.success());
        assert!(key.len() >= 32 && !process.log().contains(&key));
        keys.push(key);
    }
    assert_eq!(keys[0], keys[1]);
    assert_eq!(fs::metadata(key_file).unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn the_demo_has_a_viral_post_and_keeps_nothing() {
    let (folder, logs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut demo = thumbup(folder.path());
    demo.args(["demo", "--listen=127.0.0.1:0"]).env("TMPDIR", folder.path());
    demo.env("THUMBUP_DATABASE", "sqlite://real.db");
    let (mut process, client) = listening(demo, &logs).await;
    let key = process.log().split_once("#key=").unwrap().1.lines().next().unwrap().to_owned();

    // The viral post is one that is otherwise far down the list.
    eventually("a post goes viral", async || {
        let hot = Reply::of(client.anonymous("GET", "/v1/hot").bearer_auth(&key)).await.ok();
        let leader = hot["keys"][0]["key"].as_str().and_then(|key| key.strip_prefix("post:"));
        leader.is_some_and(|id| id.parse::<i64>().unwrap() >= 100)
    })
    .await;
    assert!(client.read(1).await.ok()["like_count"].as_i64().unwrap() > 0);
    assert!(process.terminate().await.success());
    assert_eq!(files(folder.path()), [""; 0]);
}

#[tokio::test]
async fn a_bad_start_names_its_cause_in_one_line_and_leaves_nothing() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = free_port();
    let evicting = RedisServer::start("maxmemory-policy allkeys-lru").await;
    for (arg, cause) in [
        (format!("--listen={}", taken.local_addr().unwrap()), "Address already in use"),
        ("--listen=9199".into(), "cannot listen on 9199"),
        (format!("--database=mysql://me:secret@127.0.0.1:{closed}/a"), "Connection refused"),
        ("--database=mysql://me:secret@127.0.0.1".into(), "names no database"),
        (format!("--database=postgres://me:secret@127.0.0.1:{closed}/a"), "Connection refused"),
        ("--database=oracle://me:secret@127.0.0.1/a".into(), "sqlite://"),
        ("--database=sqlite://no/such/folder.db".into(), "unable to open"),
        (format!("--redis=redis://:secret@127.0.0.1:{closed}"), "Connection refused"),
        (format!("--redis={}\n--ack=journal", evicting.url()), "allkeys-lru"),
        ("--ack=journal".into(), "needs --redis"),
        ("--hot-k=0".into(), "--hot-k must be 1 to "),
        ("--api-key=a secret".into(), "without spaces"),
        ("--config=missing.toml".into(), "missing.toml"),
    ] {
        let folder = TempDir::new().unwrap();
        let output = thumbup(folder.path())
            .args(["serve", "--listen=127.0.0.1:0"])
            .args(arg.lines())
            .output();
        assert_refused(&output.unwrap(), cause);
        assert_eq!(files(folder.path()), [""; 0], "{arg}");
    }
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let (folder, logs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let config =
        "\u{feff}listen = '127.0.0.1:0'\r\n\r\nAPI-Key = 'a-key-from-the-file'\r\nhot_k = 5\r\n";
    fs::write(folder.path().join("a.toml"), config).unwrap();
    for (variable, flag, key) in [
        (None, None, "a-key-from-the-file"),
        (Some("a-key-from-a-variable"), None, "a-key-from-a-variable"),
        (Some("a-key-from-a-variable"), Some("--api-key=a-key-from-a-flag"), "a-key-from-a-flag"),
    ] {
        let mut serve = thumbup(folder.path());
        serve.args(["serve", "--config=a.toml"]).args(flag);
        serve.envs(variable.map(|key| ("THUMBUP_API_KEY", key)));
        let (_process, client) = listening(serve, &logs).await;
        Reply::of(client.anonymous("GET", "/v1/hot").bearer_auth(key)).await.ok();
    }

    for (config, cause) in [
        ("lisen = 'a'", "unknown setting \"lisen\"; the settings are access_log, ack, "),
        ("ack = 'later'", "journal, database"),
        ("l1_entries = -1", "l1_entries: invalid value"),
        ("\napi_key = secret", "line 2"),
    ] {
        fs::write(folder.path().join("a.toml"), config).unwrap();
        let output = thumbup(folder.path()).args(["serve", "--config=a.toml"]).output().unwrap();
        assert_refused(&output, cause);
    }
}

#[tokio::test]
async fn a_host_with_another_mode_or_redis_or_database_is_refused() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    // Hosts that start together on empty back ends agree on one set-up.
    let _hosts = tokio::join!(stack.host(), stack.host());
    let other_redis = RedisServer::start("").await;
    for (arg, cause) in [
        ("--ack=database".to_owned(), "thumbup switch"),
        (format!("--redis={}", other_redis.url()), "thumbup switch"),
        ("--redis-prefix=other".into(), "thumbup switch"),
        ("--database=sqlite://other.db".into(), "belong to another database"),
    ] {
        assert_refused(&stack.run("serve", &["--listen=127.0.0.1:0", &arg]).await, cause);
    }

    let neighbour = "--database=sqlite://other.db";
    let neighbour = Host::start(&stack.args(&[neighbour, "--redis-prefix=next"])).await;
    neighbour.create_posts([1]).await;
    assert!(neighbour.like(1, 1).await);
}

on_every_stack!(hosts_that_start_together_on_a_new_database_all_serve);

async fn hosts_that_start_together_on_a_new_database_all_serve(stack: Stack) {
    let hosts = futures_util::future::join_all([(); 4].map(|()| stack.host())).await;
    hosts[0].create_posts([1]).await;
    for (user, host) in (1..).zip(&hosts) {
        eventually("it takes a like", async || host.set_like(user, 1, true).await.status == 200)
            .await;
    }
    stack.database.expect_rows(4).await;
}

#[tokio::test]
async fn a_new_sqlite_file_opens_while_another_host_is_making_it() {
    let stack = Stack::start(Kind::Sqlite).await;
    // The lock that the other holds while it turns on the write-ahead log.
    let lock = stack.database.hold_up_flushes().await;
    let url = stack.database.url();
    let store = thumbup_store::Store::open(thumbup_store::Location::url(&url), true, 1);
    let release = async {
        // Time to run into it.
        thumbup_tests::sleep_ms(300).await;
        drop(lock);
    };
    tokio::join!(store, release).0.unwrap();
}

#[tokio::test]
async fn tables_from_a_later_release_are_refused() {
    let stack = Stack::start(Kind::Sqlite).await;
    drop(stack.host().await);
    stack.database.query("INSERT INTO thumbup_migration VALUES (99)").await;
    assert_refused(&stack.run("serve", &["--listen=127.0.0.1:0"]).await, "upgrade thumbup");
}
