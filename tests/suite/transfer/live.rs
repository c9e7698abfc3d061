//! Beside hosts.

use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use thumbup_store::{Location, Store};
use thumbup_tests::{Answer, Host, MAX_STALENESS, Proxy, Trap, eventually, right_by};

use super::*;

/// The reply to the user must have these members from `due` on.
async fn expect(host: &Host, due: Instant, (user, path): (&str, &str), members: Value) {
    let mistake = |body: Value| {
        let mut members = members.as_object().unwrap().iter();
        members.any(|(name, value)| body[name] != *value).then(|| format!("{path}: {body}"))
    };
    let ask = async || Answer::of(&host.as_user(user, "GET", path).await, |it| mistake(it.json()));
    right_by(due, ask).await.unwrap();
}

async fn hosts_show_an_import_within_three_seconds(stack: Stack) {
    let hosts = [stack.host().await, stack.host().await];
    hosts[0].declare("vote", json!({"kinds": ["up", "down"], "exclusive": true})).await;
    hosts[0].create_posts([5]).await;
    hosts[0].react("bo", "vote/a/down", true).await.ok();
    eventually("the vote is stored", async || stored(&stack).await == 1).await;
    let before = reactions(&stack).await;
    for host in &hosts {
        host.heat(5).await;
        assert_eq!(host.read_as(7, 5).await.ok()["liked"], false);
        assert_eq!(host.read(3).await.status, 404);
        for path in ["/v1/reactions/vote/a", "/v1/reactions/vote/b"] {
            assert_eq!(host.as_user("ann", "GET", path).await.ok()["mine"], json!([]));
        }
    }

    let post = json!({"thumbup": "post", "id": "3", "title": "Old", "content": "", "cover_img": "",
        "author_id": "9", "created_at": "2020-01-01T00:00:00Z", "updated_at": "2020-01-02T00:00:00Z"});
    let lines = [
        ("post", "5", "like", "7"),
        ("post", "3", "like", "7"),
        ("vote", "a", "up", "bo"),
        ("vote", "a", "up", "ann"),
        ("vote", "a", "down", "ann"),
        ("vote", "b", "down", "ann"),
        ("photo", "a", "like", "ann"),
    ];
    let lines = lines.map(|(name, id, kind, user)| {
        json!({"type": name, "id": id, "kind": kind, "user_id": user, "reacted_at": "2021-03-04"})
    });
    let ran = import(&stack, "--declare", format!("{post}\n{}", lines.iter().join("\n"))).await;
    let due = Instant::now() + MAX_STALENESS;
    ran.says(0, "Added 5 reactions, 1 post; 2 passed over for a later reaction.");
    for host in &hosts {
        expect(host, due, ("7", "/v1/posts/5"), json!({"like_count": 1, "liked": true})).await;
        let old = json!({"like_count": 1, "author_id": "9", "created_at": "2020-01-01T00:00:00Z"});
        expect(host, due, ("7", "/v1/posts/3"), old).await;
        let targets = [
            ("vote/a", json!({"counts": {"up": 1, "down": 1}, "mine": ["up"]})),
            ("vote/b", json!({"counts": {"up": 0, "down": 1}, "mine": ["down"]})),
            ("photo/a", json!({"counts": {"like": 1}, "mine": ["like"]})),
        ];
        for (target, members) in targets {
            expect(host, due, ("ann", &format!("/v1/reactions/{target}")), members).await;
        }
    }
    assert!(reactions(&stack).await.contains(&before[0]));
    let changed = "type,id,kind,user_id,reacted_at\nvote,a,down,ann,2021-03-05\n";
    import(&stack, "", changed).await.says(0, "Added 0 reactions; 1 changed from an earlier kind.");
    import(&stack, "--withdraw", changed.replace(",a,", ",b,"))
        .await
        .says(0, "Withdrew 1 reaction.");
    let due = Instant::now() + MAX_STALENESS;
    for (host, (id, down, mine)) in
        hosts.iter().cartesian_product([("a", 2, json!(["down"])), ("b", 0, json!([]))])
    {
        let members = json!({"counts": {"up": 0, "down": down}, "mine": mine});
        expect(host, due, ("ann", &format!("/v1/reactions/vote/{id}")), members).await;
    }
    assert!(hosts[1].unlike(7, 5).await);
    stack.database.expect_rows(1).await;
    assert!(stack.run("check", &[]).await.status.success());
}

on_every_stack!(hosts_show_an_import_within_three_seconds);

#[tokio::test]
async fn a_host_tells_redis_what_a_killed_import_could_not() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let mut host = stack.host().await;
    host.declare("comment", json!({})).await;
    host.react("bo", "comment/c0/like", true).await.ok();
    let asked = ("u0", "/v1/reactions/comment/c0");
    assert_eq!(host.as_user(asked.0, "GET", asked.1).await.ok()["mine"], json!([]));
    assert!(host.process.terminate().await.success());

    let proxy = Proxy::start(stack.redis().port).await;
    proxy.set_trap("user:u0", Trap::Hold);
    let (port, real_port) = (proxy.port, stack.redis().port);
    let line =
        format!("import --redis=redis://127.0.0.1:{port} --redis-name=127.0.0.1:{real_port}/0");
    let mut child = spawn(&stack, &line);
    child.stdin.take().unwrap().write_all([HEADER, &rows([0])].concat().as_bytes()).unwrap();
    proxy.sprung().await;
    child.kill().unwrap();
    child.wait().unwrap();
    let pending = async || stack.database.number("SELECT COUNT(*) FROM thumbup_job").await;
    assert_eq!((stored(&stack).await, pending().await), (2, 1));

    let host = stack.host().await;
    eventually("the outbox is empty", async || pending().await == 0).await;
    let members = json!({"counts": {"like": 2}, "mine": ["like"]});
    expect(&host, Instant::now() + MAX_STALENESS, asked, members).await;
}

#[tokio::test]
async fn an_import_tells_redis_although_no_host_runs() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let mut host = stack.host().await;
    host.create_posts([1]).await;
    for user in [1, 7_000] {
        assert_eq!(host.read_as(user, 1).await.ok()["liked"], false);
    }
    assert!(host.process.terminate().await.success());
    let hashes = async || stack.redis().run::<Vec<String>>("KEYS thumb:*:user:*").await.len();
    assert_eq!(hashes().await, 2);
    let input =
        format!("post_id,user_id\n{}", (1..=7_000).map(|user| format!("1,{user}\n")).join(""));
    import(&stack, "", input).await.says(0, "Added 7,000 reactions.");
    assert_eq!(hashes().await, 0);
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_job").await, 0);
}

async fn a_host_starts_and_takes_likes_while_an_import_runs(stack: Stack) {
    import(&stack, "--declare", [HEADER, &rows([0])].concat()).await;
    // With a record, the import would first rehearse all its rows.
    stack.database.query("DELETE FROM thumbup_import").await;
    let store = Store::open(Location::url(&stack.database.url()), false, 1).await.unwrap();
    assert!(!store.has_hosts().await.unwrap());
    let mut child = spawn(&stack, "import");
    child.stdin.take().unwrap().write_all([HEADER, &rows(1..150_000)].concat().as_bytes()).unwrap();
    eventually("the import is under way", async || stored(&stack).await > 1).await;

    let host = stack.host().await;
    eventually("the host is seen", async || store.has_hosts().await.unwrap()).await;
    for user in 0..10 {
        let like = async || {
            host.react(&format!("live{user}"), "comment/c0/like", true).await.status == 200
        };
        eventually("the like is taken", like).await;
    }
    // On a quick machine it has ended.
    _ = kill_process(Pid::from_child(&child), Signal::INT);
    let ran = Ran::of(child).await;
    let added: i64 = ran.out.split(' ').nth(1).unwrap().replace(',', "").parse().unwrap();
    assert_eq!(stored(&stack).await, 1 + added + 10, "{ran:?}");
    assert_eq!(stack.database.miscounted().await, 0);
}

on_each_engine!(a_host_starts_and_takes_likes_while_an_import_runs);

#[tokio::test]
async fn imported_reactions_trend_at_their_own_time() {
    let stack = sqlite().await;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let ages = [("new", 60), ("old", 3 * 86_400), ("old", 3 * 86_400), ("gone", 90 * 86_400)];
    let lines =
        ages.iter().zip(1..).map(|((id, age), user)| format!("a,{id},like,{user},{}\n", now - age));
    import(&stack, "--declare", HEADER.to_owned() + &lines.format("").to_string()).await;
    let host = stack.host().await;
    let (new, old) = (json!({"id": "new", "count": 1}), json!({"id": "old", "count": 2}));
    for (window, items) in [("1h", json!([new])), ("30d", json!([old, new]))] {
        let path = format!("/v1/trending/a?window={window}");
        eventually(&path, async || host.call("GET", &path).await.ok()["items"] == items).await;
    }
}
