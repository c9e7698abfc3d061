//! From release 0.1.0, built from git, to this one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use futures_util::future::{join, join_all};
use serde_json::json;
use tempfile::TempDir;
use thumbup_tests::{
    Client, Host, JWT_FLAGS, KEY, Kind, Nginx, Process, Proxy, Reply, Stack, eventually,
    released_binary, thumbup,
};

use crate::mixed_data;
use crate::security::documented;
use crate::starting::assert_says;

/// The least id that a double cannot hold.
const BIG: i64 = 9_007_199_254_740_993;

async fn old_host(args: &[String]) -> Host {
    Host::start_binary(Some(released_binary()), args).await
}

async fn with_cookie(client: &Client, cookie: &str, method: &str, path: &str) -> Reply {
    Reply::of(client.anonymous(method, path).header("cookie", cookie)).await
}

/// Likes post 1 and kills the host. If there is a journal, the like is then only there.
async fn like_and_die(stack: &Stack, mut host: Host, user: i64) {
    let rows = stack.database.rows().await;
    let is_journal = stack.kind.is_journal();
    let _lock = if is_journal { Some(stack.database.hold_up_flushes().await) } else { None };
    assert!(host.like(user, 1).await);
    host.process.kill();
    assert_eq!(stack.database.rows().await, rows + i64::from(!is_journal));
}

/// Returns user 7's cookie.
async fn fill(stack: &Stack, host: &Host) -> String {
    host.create_posts([1, 2]).await;
    let post = json!({"title": "Größe 👍", "content": "Text", "author_id": 7});
    host.put_post(BIG, post).await.ok();
    for (user, post) in [(7, BIG), (BIG, BIG), (8, BIG), (7, 2)] {
        assert!(host.like(user, post).await);
    }
    assert!(host.unlike(8, BIG).await);
    assert_eq!(host.call("DELETE", "/v1/posts/2").await.status, 204);
    host.call("PUT", "/v1/hot/post:1/pin").await.ok();
    host.call("PUT", "/v1/hot/thumb:7:1/bar").await.ok();
    let likers = "SELECT userId FROM thumb ORDER BY userId";
    let standing = [["7".to_owned()], [BIG.to_string()]];
    eventually("it is stored", async || stack.database.query(likers).await == standing).await;
    host.log_in(7).await
}

async fn expect_whole(stack: &Stack, host: &Host, cookie: &str, likers_of_1: &[i64]) {
    stack.database.expect_rows(2 + likers_of_1.len() as i64).await;
    let post = with_cookie(host, cookie, "GET", &format!("/v1/posts/{BIG}")).await.ok();
    let fields = ["title", "content", "author_id", "like_count", "liked"].map(|it| &post[it]);
    assert_eq!(json!(fields), json!(["Größe 👍", "Text", "7", 2, true]));
    assert_eq!(host.read_as(8, BIG).await.ok()["liked"], false);
    assert_eq!(host.read(2).await.status, 410);
    for &user in likers_of_1 {
        assert!(!host.like(user, 1).await);
    }
    let rules = host.call("GET", "/v1/hot/rules").await.ok();
    let rules = rules["rules"].as_array().unwrap().iter();
    let rules = BTreeSet::from_iter(rules.map(|it| format!("{} {}", it["key"], it["rule"])));
    assert_eq!(Vec::from_iter(rules), [r#""post:1" "pin""#, r#""thumb:7:1" "bar""#]);
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_dead_letter").await, 0);
}

/// The host must have `--text-users`.
async fn expect_new_features_closed(host: &Host) {
    let routes = [
        "GET /v1/types",
        "PUT /v1/types/vote",
        "PUT /v1/reactions/post/1/like",
        "GET /v1/reactions/post/1",
        "GET /v1/reactions/post?id=1",
        "POST /v1/reactions",
        "GET /v1/me/reactions",
        "GET /v1/users/7/reactions",
        "PUT /v1/hot/thumb:ana:1/pin",
    ];
    let text_user = ("ana", "PUT /v1/posts/1/like");
    for (user, route) in routes.map(|route| ("7", route)).into_iter().chain([text_user]) {
        let (method, path) = route.split_once(' ').unwrap();
        let reply = host.as_user(user, method, path).await;
        assert_eq!(reply.status, 409, "{route}: {}", reply.text());
        assert!(reply.text().contains("`thumbup upgrade`"), "{route}: {}", reply.text());
    }
}

async fn expect_old_host_cannot_start(args: &[String]) {
    let (folder, mut command) =
        (TempDir::new().unwrap(), std::process::Command::new(released_binary()));
    command.env_clear().env("THUMBUP_API_KEY", KEY).current_dir(folder.path());
    command.args(["serve", "--listen=127.0.0.1:0"]).args(args);
    let mut old = Process::start(command, folder.path().join("log"));
    eventually("the old host gives up", async || old.exit_status().is_some()).await;
    assert!(!old.exit_status().unwrap().success());
    assert!(old.log().contains("upgrade thumbup"), "{}", old.log());
}

async fn released_data_opens_whole(kind: Kind) {
    let stack = Stack::start(kind).await;
    let args = stack.args(&JWT_FLAGS);
    let new_host = async || stack.host_with(&[&JWT_FLAGS[..], &["--text-users"]].concat()).await;
    let old = old_host(&args).await;
    let cookie = fill(&stack, &old).await;
    like_and_die(&stack, old, 11).await;

    let new = new_host().await;
    expect_whole(&stack, &new, &cookie, &[11]).await;
    expect_new_features_closed(&new).await;
    assert_says(&stack.run("check", &[]).await, 0, &["no drift"]);
    assert_eq!(stack.database.version().await, 1);
    let newer_cookie = new.log_in(7).await;
    like_and_die(&stack, new, 12).await;

    // The way back is still open.
    let old = old_host(&args).await;
    expect_whole(&stack, &old, &newer_cookie, &[11, 12]).await;
    like_and_die(&stack, old, 13).await;

    assert_says(&stack.run("upgrade", &[]).await, 0, &["is upgraded"]);
    expect_old_host_cannot_start(&args).await;
    assert_says(&stack.run("upgrade", &[]).await, 0, &["up to date already"]);
    let new = new_host().await;
    expect_whole(&stack, &new, &cookie, &[11, 12, 13]).await;
    let liked = new.as_user("ana", "PUT", &format!("/v1/posts/{BIG}/like")).await.ok();
    assert_eq!(liked["like_count"], 3);
    let seen = new.as_user(13, "GET", "/v1/reactions/post/1").await.ok();
    assert_eq!(json!([seen["counts"], seen["mine"]]), json!([{"like": 3}, ["like"]]));
    assert_says(&stack.run("check", &[]).await, 0, &["no drift"]);
}

#[tokio::test]
async fn released_data_opens_whole_on_sqlite() {
    released_data_opens_whole(Kind::Sqlite).await;
}

#[tokio::test]
async fn released_data_opens_whole_on_sqlite_with_a_journal() {
    released_data_opens_whole(Kind::SqliteJournal).await;
}

#[tokio::test]
async fn released_data_opens_whole_on_mysql_with_a_journal() {
    released_data_opens_whole(Kind::MysqlJournal).await;
}

/// Each user goes through the posts, and likes what it has not liked or takes back what it has.
async fn a_fleet_moves_under_load(kind: Kind) {
    const USERS: i64 = 16;
    const POSTS: i64 = 7;
    let stack = Stack::start(kind).await;
    let flags = ["--trusted-proxies=127.0.0.1", "--user-rate=0", "--address-rate=0"];
    let args = stack.args(&[flags, JWT_FLAGS].concat());
    let folder = TempDir::new().unwrap();
    let installed = ["a", "b"].map(|name| folder.path().join(name));
    let mut hosts = Vec::new();
    for binary in &installed {
        symlink(released_binary(), binary).unwrap();
        hosts.push(Host::start_binary(Some(binary), &args).await);
    }
    let this_release = thumbup(folder.path()).get_program().to_owned();
    hosts[0].create_posts(1..=POSTS).await;
    for post in 1..=POSTS {
        eventually("both hosts know it", async || hosts[1].read(post).await.status == 200).await;
    }
    let cookies = join_all((1..=USERS).map(|user| hosts[0].log_in(user))).await;
    let nginx = Nginx::in_front_of(&[hosts[0].port, hosts[1].port]).await;

    let (standing, sent, is_over) = (RefCell::new(BTreeSet::new()), Cell::new(0), Cell::new(false));
    let load = join_all((1..=USERS).zip(&cookies).map(async |(user, cookie)| {
        let mut rng = fastrand::Rng::with_seed(user as u64);
        while !is_over.get() {
            let post = rng.i64(1..=POSTS);
            let row = vec![user.to_string(), post.to_string()];
            let was_liked = standing.borrow_mut().remove(&row);
            let (method, path) =
                (if was_liked { "DELETE" } else { "PUT" }, format!("/v1/posts/{post}/like"));
            let reply = with_cookie(&nginx.client, cookie, method, &path).await.ok();
            // Had the last change been lost, this one would change nothing.
            assert_eq!(json!([reply["changed"], reply["liked"]]), json!([true, !was_liked]));
            standing.borrow_mut().extend((!was_liked).then_some(row));
            sent.set(sent.get() + 1);
        }
    }));
    let more_load = async || {
        let goal = sent.get() + 200;
        eventually("the load goes on", async || sent.get() >= goal).await;
    };
    let operator = async {
        for (host, binary) in hosts.iter_mut().zip(&installed) {
            more_load().await;
            assert_eq!(host.call("GET", "/v1/types").await.status, 404);
            fs::remove_file(binary).unwrap();
            symlink(&this_release, binary).unwrap();
            assert!(host.process.terminate().await.success());
            host.restart().await;
            assert_eq!(host.call("GET", "/v1/types").await.status, 409);
            let is_used = async || host.metric("thumbup_likes_total").await > 100;
            eventually("nginx uses the new host", is_used).await;
        }
        assert_says(&stack.run("upgrade", &[]).await, 0, &["is upgraded"]);
        mixed_data::first_reactions(&hosts[0], &stack.database).await;
        mixed_data::later_reactions(&hosts[1]).await;
        more_load().await;
        is_over.set(true);
    };
    join(load, operator).await;

    eventually("the rows are the standing likes", async || {
        let rows = stack.database.query("SELECT userId, blogId FROM thumb").await;
        BTreeSet::from_iter(rows) == *standing.borrow()
    })
    .await;
    mixed_data::expect_later(&hosts[0], &stack.database).await;
    assert_says(&stack.run("check", &[]).await, 0, &["no drift"]);
}

#[tokio::test]
async fn a_fleet_moves_under_load_with_a_journal() {
    a_fleet_moves_under_load(Kind::MysqlJournal).await;
}

#[tokio::test]
async fn a_fleet_moves_under_load_without_a_journal() {
    a_fleet_moves_under_load(Kind::Mysql).await;
}

async fn upgrade_fences_off_a_running_old_host(kind: Kind) {
    let mut stack = Stack::start(kind).await;
    let port = stack.database.server().port;
    let database = &stack.database;
    let as_user = |port| format!("--database=mysql://thumbup@127.0.0.1:{port}/thumbup");
    let args = |port| stack.args(&[&JWT_FLAGS[..], &[&as_user(port)]].concat());
    for sql in ["CREATE USER thumbup", documented("GRANT SELECT"), documented("GRANT CREATE")] {
        database.query(sql).await;
    }
    let links = [Proxy::start(port).await, Proxy::start(port).await];
    let old = old_host(&args(links[0].port)).await;
    let cookie = fill(&stack, &old).await;
    let new = Host::start(&args(links[1].port)).await;
    let upgrade = async || stack.run("upgrade", &[&as_user(port)]).await;

    // A refused upgrade leaves the old host at work.
    database.query("REVOKE CREATE ON thumbup.* FROM thumbup").await;
    assert_says(&upgrade().await, 2, &["CREATE"]);
    assert!(!old.unlike(11, 1).await && !new.unlike(12, 1).await);
    database.query(documented("GRANT CREATE")).await;

    if kind.is_journal() {
        tokio::join!(old.heat(1), new.heat(1));
        links.iter().for_each(Proxy::cut);
    }
    assert!(old.like(11, 1).await && new.like(12, 1).await);
    assert_says(&upgrade().await, 0, &["is upgraded"]);
    links[0].heal();
    eventually("the old host refuses likes, and says why", async || {
        old.set_like(11, 1, true).await.status == 503 && old.process.log().contains("newer thumbup")
    })
    .await;
    assert_eq!(database.rows().await, if kind.is_journal() { 2 } else { 4 });
    assert_eq!(old.set_like(13, 1, true).await.status, 503);
    assert_eq!(old.put_post(1, json!({})).await.status, 503);
    assert_eq!(old.call("DELETE", "/v1/posts/1").await.status, 503);
    assert_eq!(old.call("GET", "/readyz").await.status, 503);

    links[1].heal();
    new.wait_until_ready().await;
    mixed_data::first_reactions(&new, database).await;
    assert_says(&upgrade().await, 0, &["up to date already"]);
    mixed_data::later_reactions(&new).await;
    mixed_data::expect_later(&new, database).await;
    expect_whole(&stack, &new, &cookie, &[11, 12]).await;

    // The manual warns of this.
    new.declare("post", json!({"read": "key"})).await;
    assert_eq!((new.read(1).await.status, old.read(1).await.status), (401, 200));

    // A switch keeps the fence, and the host's own rights are enough from here on.
    database.query("REVOKE CREATE, INDEX ON thumbup.* FROM thumbup").await;
    assert_says(&upgrade().await, 0, &["up to date already"]);
    let no_redis = [&as_user(port), "--redis=", "--ack=database"];
    let from = format!("--from-redis={}", stack.redis().url());
    assert_says(&stack.run("switch", &[&no_redis[..], &[&from]].concat()).await, 0, &[]);
    expect_old_host_cannot_start(&stack.args(&no_redis)).await;
    assert_eq!(stack.host_with(&no_redis).await.call("GET", "/v1/types/vote").await.status, 200);
}

#[tokio::test]
async fn upgrade_fences_off_a_running_old_host_with_a_journal() {
    upgrade_fences_off_a_running_old_host(Kind::MysqlJournal).await;
}

#[tokio::test]
async fn upgrade_fences_off_a_running_old_host_without_a_journal() {
    upgrade_fences_off_a_running_old_host(Kind::Mysql).await;
}
