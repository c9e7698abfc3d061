//! A database that has been copied, restored or moved, and a Redis that is not its own.

use std::fs;

use serde_json::json;
use thumbup_tests::{
    Client, Database, Host, JWT_FLAGS, Kind, RedisServer, Reply, Stack, Webhook, eventually, run,
};

use crate::starting::{assert_refused, assert_says};

const ANY_PORT: &str = "--listen=127.0.0.1:0";
const MODES: [&str; 2] = ["--ack=database", "--ack=journal"];

pub async fn new_guest(host: &Client) -> String {
    Reply::of(host.anonymous("POST", "/v1/guests")).await.ok()["token"].as_str().unwrap().into()
}

pub async fn sign_guestbook(host: &Client, guest: &str) -> Reply {
    Reply::of(host.anonymous("PUT", "/v1/reactions/guestbook/a/like").bearer_auth(guest)).await
}

pub fn file_of(database: &Database) -> String {
    database.url().strip_prefix("sqlite://").unwrap().into()
}

/// Also returns the flag that names the copy.
pub async fn copy_of(original: &Database) -> (Database, String) {
    let copy = Database::sqlite();
    original.query(&format!("VACUUM INTO '{}'", file_of(&copy))).await;
    let flag = format!("--database={}", copy.url());
    (copy, flag)
}

#[tokio::test]
async fn with_redis_and_no_ack_flag_a_like_is_stored_before_its_reply() {
    let stack = Stack { kind: Kind::Sqlite, ..Stack::start(Kind::SqliteJournal).await };
    let host = stack.host().await;
    host.create_posts([1]).await;
    for user in 1..=20 {
        assert!(host.like(user, 1).await);
        assert_eq!(stack.database.rows().await, user);
    }
}

#[tokio::test]
async fn a_copy_is_refused_the_originals_redis_and_a_fork_takes_nothing_of_the_originals() {
    for ack in MODES {
        let (stack, webhook) = (Stack::start(Kind::SqliteJournal).await, Webhook::start().await);
        let mut original = stack.host_with(&[ack]).await;
        original.declare("guestbook", json!({"guests": true, "events": true})).await;
        original.create_posts([1]).await;
        original.react("ann", "guestbook/a/like", true).await.ok();
        let events = async || stack.database.number("SELECT COUNT(*) FROM thumbup_event").await;
        eventually("an event waits", async || events().await == 1).await;
        let (copy, on_copy) = copy_of(&stack.database).await;

        let (serve, export, leave) = tokio::join!(
            async { stack.run("serve", &[ack, &on_copy, ANY_PORT]).await },
            async { stack.run("export", &[ack, &on_copy]).await },
            async { stack.run("switch", &[&on_copy, "--restored", "--ack=database"]).await },
        );
        [serve, export, leave].iter().for_each(|it| assert_refused(it, "switch --fork"));
        assert_refused(&stack.run("switch", &[&on_copy, "--fork"]).await, "--redis-prefix");
        let apart = [ack, &on_copy, "--redis-prefix=staging"];
        assert_refused(&stack.run("switch", &[apart[2], "--fork"]).await, "hosts run");
        assert_says(&stack.run("switch", &[&apart[..], &["--fork"]].concat()).await, 0, &[]);

        let [url, secret] = webhook.flags();
        let staging = stack.host_with(&[&apart[..], &[&url, &secret]].concat()).await;
        assert!(original.like(1, 1).await && original.like(2, 1).await && staging.like(1, 1).await);
        stack.database.expect_rows(2).await;
        copy.expect_rows(1).await;
        staging.react("bob", "guestbook/a/like", true).await.ok();
        eventually("the copy sends an event", async || !webhook.events().is_empty()).await;
        assert_eq!(webhook.events()[0]["data"]["user_id"], "bob");
        assert_eq!(sign_guestbook(&original, &new_guest(&staging).await).await.status, 401);
        assert!(original.process.terminate().await.success());
    }
}

#[tokio::test]
async fn a_database_at_another_address_takes_over_an_idle_redis_only_if_told_to() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let mut host = stack.host().await;
    host.create_posts([1]).await;
    let (copy, on_copy) = copy_of(&stack.database).await;
    assert!(host.like(1, 1).await && host.process.terminate().await.success());

    assert_refused(&stack.run("serve", &[&on_copy, ANY_PORT]).await, "switch --restored");
    assert_says(&stack.run("switch", &[&on_copy, "--restored"]).await, 0, &["gone back in time"]);
    let host = stack.host_with(&[&on_copy]).await;
    assert!(host.like(1, 1).await);
    copy.expect_rows(1).await;
}

#[tokio::test]
async fn a_copy_of_a_stopped_original_does_not_get_its_journal() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let mut host = stack.host().await;
    host.create_posts([1, 2]).await;
    assert!(host.like(1, 1).await);
    stack.database.expect_rows(1).await;
    let held = stack.database.hold_up_flushes().await;
    assert!(host.like(1, 2).await);
    host.process.kill();
    drop(held);
    let (copy, on_copy) = copy_of(&stack.database).await;

    assert_refused(&stack.run("serve", &[&on_copy, ANY_PORT]).await, "switch --fork");
    assert_refused(&stack.run("check", &[&on_copy]).await, "switch --fork");
    let _original = stack.host().await;
    stack.database.expect_rows(2).await;
    assert_eq!(copy.rows().await, 1);
}

#[tokio::test]
async fn running_hosts_notice_that_the_database_has_gone_back() {
    for ack in MODES {
        let stack = Stack::start(Kind::SqliteJournal).await;
        let host = stack.host_with(&[&JWT_FLAGS[..], &[ack]].concat()).await;
        host.create_posts([1]).await;
        let cookie = host.log_in(7).await;
        let with_cookie =
            |method, path| Reply::of(host.anonymous(method, path).header("cookie", &cookie));
        let (copy, _) = copy_of(&stack.database).await;
        host.create_posts([2]).await;
        assert!(host.like(1, 1).await && host.read(2).await.status == 200);
        assert_eq!(with_cookie("POST", "/v1/logout").await.status, 204);
        stack.database.expect_rows(1).await;
        let beats = "SELECT beats FROM thumbup_pulse";
        let copied = copy.number(beats).await;
        eventually("time passes", async || stack.database.number(beats).await > copied + 1).await;

        let restore = [
            file_of(&stack.database),
            ".timeout 5000".into(),
            format!(".restore {}", file_of(&copy)),
        ];
        assert!(std::process::Command::new("sqlite3").args(restore).status().unwrap().success());
        eventually("the later post is gone", async || host.read(2).await.status == 404).await;
        let has_ended = async || with_cookie("GET", "/v1/me/likes").await.status == 401;
        eventually("the login has ended again", has_ended).await;
        eventually("the like is new again", async || host.like(1, 1).await).await;
        stack.database.expect_rows(1).await;
    }
}

#[tokio::test]
async fn of_two_hosts_on_two_redises_of_one_name_only_one_starts() {
    for ack in MODES {
        let (stack, second) =
            (Stack::start(Kind::SqliteJournal).await, RedisServer::start("").await);
        let args = |redis: &RedisServer| {
            stack.args(&[ack, "--redis-name=main", &format!("--redis={}", redis.url())])
        };
        let hosts = [stack.redis(), &second].map(|redis| Host::spawn(None, &args(redis)));
        let logs = |text| hosts.iter().filter(|host| host.process.log().contains(text)).count();
        eventually("one serves, and one says why it does not", async || {
            [logs("Listening"), logs("another Redis of the same name")] == [1, 1]
        })
        .await;
    }
}

#[tokio::test]
async fn guests_survive_a_move_and_an_export_has_their_key_only_if_asked() {
    let (old, new) = (Stack::start(Kind::Sqlite).await, Stack::start(Kind::Postgres).await);
    let host = old.host().await;
    host.declare("guestbook", json!({"guests": true})).await;
    let guest = new_guest(&host).await;
    sign_guestbook(&host, &guest).await.ok();
    let key = &old.database.query("SELECT value FROM thumbup_setting").await[0][0];
    let plain = old.run("export", &[]).await;
    assert_says(&plain, 0, &["--with-guest-keys"]);
    assert!(!String::from_utf8_lossy(&plain.stdout).contains(key));

    let file = file_of(&old.database) + ".jsonl";
    let export = old.run("export", &["--with-guest-keys"]).await.stdout;
    fs::write(&file, &export).unwrap();
    assert_says(&run("import", new.args(&[&file])).await, 0, &[]);
    assert_eq!(new.run("export", &["--with-guest-keys"]).await.stdout, export);
    let again = sign_guestbook(&*new.host().await, &guest).await.ok();
    assert_eq!(json!([again["changed"], again["counts"]["like"]]), json!([false, 1]));
}
