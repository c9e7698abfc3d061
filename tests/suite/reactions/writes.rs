use std::cell::Cell;
use std::time::Instant;

use futures_util::future::{join, join_all};
use itertools::{Itertools, iproduct};
use serde_json::json;
use thumbup_tests::{Kind, Reply, Stack, eventually};

use super::{batch, declare, escape, expect_counts, expect_rows, feed_path, fleet, item, list};

on_every_stack!(
    a_user_sees_their_own_reactions_at_once_on_every_host,
    a_switch_is_one_step,
    ids_that_look_alike_are_different,
    text_users_like_posts_too,
    a_batch_is_applied_in_order_and_a_bad_item_spoils_no_other,
    a_deleted_target_starts_again_from_nothing,
    a_deletion_takes_the_reactions_before_it_and_none_after,
    parallel_deletions_are_purged_without_a_warning,
    a_type_changes_unless_acknowledged_reactions_contradict,
    a_user_with_many_reactions_is_answered_rightly,
);

async fn a_user_sees_their_own_reactions_at_once_on_every_host(stack: Stack) {
    // Another host would keep a hot answer for 250 ms.
    let cold = ["--hot-min-count=1000"];
    let hosts = [stack.host_with(&cold).await, stack.host_with(&cold).await];
    declare(&hosts[0]).await;
    for id in 0..6 {
        let (writer, reader) = (&hosts[id % 2], &hosts[1 - id % 2]);
        let path = format!("/v1/reactions/emoji/{id}");
        let state = |[a, b]: [u8; 2], mine: &[&str]| json!({"type": "emoji", "id": id.to_string(), "counts": {"👍": a, "❤️": b, "🎉": 0}, "mine": mine});
        assert_eq!(reader.as_user("ann", "GET", &path).await.ok(), state([0, 0], &[]));
        // The heart is declared with a variation selector, and sent with and without.
        for (kind, on, changed, mut expected) in [
            ("🎉", false, false, state([0, 0], &[])),
            ("❤", true, true, state([0, 1], &["❤️"])),
            ("❤️", true, false, state([0, 1], &["❤️"])),
            ("👍", true, true, state([1, 1], &["👍", "❤️"])),
            ("❤", false, true, state([1, 0], &["👍"])),
        ] {
            let reply = writer.react("ann", &format!("emoji/{id}/{}", escape(kind)), on).await.ok();
            assert_eq!(reader.as_user("ann", "GET", &path).await.ok(), expected);
            expected["changed"] = changed.into();
            assert_eq!(reply, expected);
        }
    }
    expect_rows(&stack, 6).await;
    assert!(stack.run("check", &[]).await.status.success());
}

async fn a_switch_is_one_step(stack: Stack) {
    let hosts = fleet(&stack).await;
    hosts[0].react("ann", "vote/a/up", true).await.ok();
    expect_counts(&hosts[1], "vote/a", json!({"up": 1, "down": 0})).await;
    let switches = join_all((0..4).map(async |client| {
        for kind in ["down", "up"].repeat(10) {
            let reply = hosts[client % 2].react("ann", &format!("vote/a/{kind}"), true).await.ok();
            assert_eq!(reply["mine"], json!([kind]));
            let counts = &reply["counts"];
            assert_eq!(
                counts["up"].as_i64().unwrap() + counts["down"].as_i64().unwrap(),
                1,
                "{reply}"
            );
        }
    }));
    let reads = async {
        for (_, host) in iproduct!(0..20, &hosts) {
            let seen = host.as_user("ann", "GET", "/v1/reactions/vote/a").await.ok();
            assert_eq!(seen["mine"].as_array().unwrap().len(), 1);
            let counts = &seen["counts"];
            assert_eq!(
                counts["up"].as_i64().unwrap() + counts["down"].as_i64().unwrap(),
                1,
                "{seen}"
            );
            assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_reaction").await, 1);
        }
    };
    join(switches, reads).await;
    assert_eq!(hosts[0].react("ann", "vote/a/down", false).await.ok()["mine"], json!(["up"]));
    expect_counts(&hosts[1], "vote/a", json!({"up": 1, "down": 0})).await;
}

async fn ids_that_look_alike_are_different(stack: Stack) {
    let hosts = fleet(&stack).await;
    let longest = "é".repeat(127) + "a";
    let ids = [
        "e", "E", "é", "e\u{301}", "e ", "👍", "👎", "a/b", "a%2Fb", "a+b", "a b", "{0}:*'\\",
        &longest,
    ];
    // The nth id has a vote from each of the first n as users.
    let votes = (0..ids.len())
        .flat_map(|n| ids[..=n].iter().map(move |user| item("vote", ids[n], "up", user)));
    assert!(batch(&hosts[0], votes).await.iter().all(|it| *it == json!({"changed": true})));
    expect_rows(&stack, 91).await;
    for (n, id) in ids.iter().enumerate() {
        expect_counts(&hosts[1], &format!("vote/{}", escape(id)), json!({"up": n + 1, "down": 0}))
            .await;
        let own =
            list(&hosts[1], &format!("/v1/users/{}/reactions?limit=5", escape(id)), "id").await;
        assert_eq!(own.iter().sorted().collect_vec(), ids[n..].iter().sorted().collect_vec());
    }
    let feed = hosts[1].as_user("é", "GET", &feed_path("vote", ids)).await.ok();
    let seen = feed["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["id"].as_str().unwrap(), it["mine"] == json!(["up"])));
    assert_eq!(
        seen.collect_vec(),
        ids.iter().enumerate().map(|(n, id)| (*id, n >= 2)).collect_vec()
    );

    assert_eq!(hosts[0].react("007", "vote/007/up", true).await.ok()["changed"], true);
    assert_eq!(hosts[0].react("7", "vote/007/up", true).await.ok()["changed"], true);
    assert_eq!(hosts[0].react("7", "vote/7/up", true).await.ok()["changed"], true);
    assert!(stack.run("check", &[]).await.status.success());
}

async fn text_users_like_posts_too(stack: Stack) {
    let (first, second) = (stack.host().await, stack.host().await);
    first.create_posts([1]).await;
    assert_eq!(first.react("7", "post/1/like", true).await.ok()["changed"], true);
    assert!(!second.like(7, 1).await);
    assert_eq!(first.react("ann", "post/1/like", true).await.ok()["mine"], json!(["like"]));
    assert_eq!(second.as_user("ann", "PUT", "/v1/posts/1/like").await.ok()["changed"], false);
    assert_eq!(second.as_user("ann", "GET", "/v1/posts/1").await.ok()["liked"], true);
    eventually("both count", async || first.read(1).await.ok()["like_count"] == 2).await;
    for path in ["/v1/posts/1/likers?limit=1", "/v1/reactions/post/1/like?limit=1"] {
        assert_eq!(list(&first, path, "user_id").await, ["ann", "7"]);
    }
    assert_eq!(second.as_user("ann", "GET", "/v1/me/likes").await.ok()["items"][0]["post_id"], "1");
    assert!(stack.run("check", &[]).await.status.success());

    assert_eq!(first.react("ann", "post/2/like", true).await.status, 404);
    assert_eq!(first.call("DELETE", "/v1/posts/1").await.status, 204);
    assert_eq!(first.react("ann", "post/1/like", true).await.status, 410);
    expect_rows(&stack, 0).await;
}

async fn a_batch_is_applied_in_order_and_a_bad_item_spoils_no_other(stack: Stack) {
    let hosts = fleet(&stack).await;
    let off = |kind| json!({"type": "vote", "id": 5, "kind": kind, "user_id": 7, "on": false});
    let items = [
        item("vote", 5, "up", 7),
        item("vote", 5, "up", 7),
        item("article", 5, "up", 7),
        item("vote", 5, "down", 7),
        item("vote", 5, "sideways", 7),
        off("up"),
        item("vote", "", "up", 7),
        json!({"type": "vote", "id": 5, "kind": "up", "user_id": null}),
        item("post", 9, "like", 7),
        off("down"),
        item("vote", 5, "up", 7),
    ];
    let outcomes = batch(&hosts[1], items).await;
    let short = outcomes.iter().map(|it| it.get("changed").unwrap_or(&it["status"])).join(" ");
    assert_eq!(short, "true false 404 true 404 false 400 400 404 true true");
    assert!(outcomes[4]["error"].as_str().unwrap().contains("up, down"));
    expect_counts(&hosts[0], "vote/5", json!({"up": 1, "down": 0})).await;

    let many = |count| (0..count).map(|n| item("emoji", n % 300, "🎉", format!("user-{n}")));
    assert!(batch(&hosts[0], many(1_000)).await.iter().all(|it| it["changed"] == true));
    expect_rows(&stack, 1_001).await;
    let too_many =
        hosts[0].send("POST", "/v1/reactions", json!({"items": many(1_001).collect_vec()})).await;
    assert!(too_many.status == 400 && too_many.text().contains("1000 items"));
}

async fn a_deleted_target_starts_again_from_nothing(stack: Stack) {
    let hosts = fleet(&stack).await;
    for _ in 0..3 {
        batch(&hosts[1], (0..20).map(|user| item("vote", "a", "up", format!("u{user}")))).await;
        for _ in 0..20 {
            hosts[1].as_user("u1", "GET", "/v1/reactions/vote/a").await.ok();
        }
        assert_eq!(hosts[0].call("DELETE", "/v1/reactions/vote/a").await.status, 204);
        let seen = hosts[0].as_user("u1", "GET", "/v1/reactions/vote/a").await.ok();
        assert_eq!((&seen["counts"]["up"], &seen["mine"]), (&json!(0), &json!([])));
        let again = hosts[1].react("u1", "vote/a/up", true).await.ok();
        assert_eq!((&again["counts"]["up"], &again["changed"]), (&json!(1), &json!(true)));
        expect_rows(&stack, 1).await;
        expect_counts(&hosts[0], "vote/a", json!({"up": 1, "down": 0})).await;
    }
    assert_eq!(hosts[0].call("DELETE", "/v1/reactions/vote/never").await.status, 204);
    assert!(stack.run("check", &[]).await.status.success());
}

/// On one SQLite file, a busy host can keep the write lock from the other until that one answers 503.
async fn until_taken(send: impl AsyncFn() -> Reply) {
    eventually("the request is taken", async || {
        let reply = send().await;
        assert!(matches!(reply.status, 200 | 204 | 503), "{}", reply.text());
        reply.status != 503
    })
    .await;
}

async fn parallel_deletions_are_purged_without_a_warning(stack: Stack) {
    let hosts = fleet(&stack).await;
    let items = iproduct!(0..10, 1..=80).map(|(id, user)| item("vote", id, "up", user));
    for items in items.collect_vec().chunks(100) {
        batch(&hosts[0], items.to_vec()).await;
    }
    expect_rows(&stack, 800).await;
    let delete =
        async |id: usize| hosts[id % 2].call("DELETE", &format!("/v1/reactions/vote/{id}")).await;
    assert!(join_all((0..10).map(delete)).await.iter().all(|reply| reply.status == 204));
    expect_rows(&stack, 0).await;
    for log in hosts.iter().map(|host| host.process.log()) {
        assert!(!log.contains("with a job"), "{log}");
    }
}

async fn a_deletion_takes_the_reactions_before_it_and_none_after(stack: Stack) {
    let (hosts, is_over) = (fleet(&stack).await, Cell::new(false));
    let voters = join_all((0..6).map(async |lane| {
        let (mut votes, mut rounds_left) = (Vec::new(), 3);
        while rounds_left > 0 {
            rounds_left -= u8::from(is_over.get());
            let (user, sent) = (format!("u{lane}-{}", votes.len()), Instant::now());
            until_taken(async || hosts[lane % 2].react(&user, "vote/a/up", true).await).await;
            votes.push((user, sent, Instant::now()));
        }
        votes
    }));
    let deletions = async {
        let mut last = None;
        for host in hosts.iter().cycle().take(8) {
            until_taken(async || host.react("early", "vote/a/down", true).await).await;
            let sent = Instant::now();
            until_taken(async || host.call("DELETE", "/v1/reactions/vote/a").await).await;
            last = Some((sent, Instant::now()));
        }
        is_over.set(true);
        last.unwrap()
    };
    let (votes, (began, ended)) = join(voters, deletions).await;
    eventually("the later votes are stored, and the earlier ones gone", async || {
        let stored = list(&hosts[0], "/v1/reactions/vote/a/up?limit=100", "user_id").await;
        let is_right = |(user, sent, answered): &(String, Instant, Instant)| {
            if stored.contains(user) { *answered > began } else { *sent < ended }
        };
        let counts = hosts[1].call("GET", "/v1/reactions/vote/a").await.ok()["counts"].take();
        votes.iter().flatten().all(is_right) && counts == json!({"up": stored.len(), "down": 0})
    })
    .await;
}

/// Without messages, the other host goes on believing in the old number for a second.
#[tokio::test]
async fn a_host_that_missed_a_deletion_loses_no_reaction() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let () = stack.redis().run("ACL SETUSER default -publish").await;
    let hosts = fleet(&stack).await;
    hosts[1].react("ann", "vote/a/up", true).await.ok();
    let is_hot = async || {
        let reply = hosts[1].call("GET", "/v1/reactions/vote/a").await;
        reply.tier() == "l1" && reply.ok()["counts"]["up"] == 1
    };
    eventually("it is in L1", is_hot).await;
    assert_eq!(hosts[0].call("DELETE", "/v1/reactions/vote/a").await.status, 204);
    assert_eq!(hosts[1].react("ann", "vote/a/up", true).await.ok()["changed"], true);
    hosts[1].react("bo", "vote/a/down", true).await.ok();
    expect_counts(&hosts[0], "vote/a", json!({"up": 1, "down": 1})).await;
}

async fn a_type_changes_unless_acknowledged_reactions_contradict(stack: Stack) {
    let hosts = fleet(&stack).await;
    let put = async |body| hosts[0].send("PUT", "/v1/types/emoji", body).await;
    batch(&hosts[1], ["👍", "🎉"].map(|kind| item("emoji", "a", kind, "ann"))).await;
    let removal = put(json!({"kinds": ["👍"]})).await;
    assert!(removal.text().contains("🎉"));
    for refusal in [removal, put(json!({"exclusive": true})).await] {
        let detail = refusal.json()["detail"].as_str().unwrap_or_default().to_owned();
        assert!(
            refusal.status == 409 && detail.contains("\"ann\"") && detail.contains("\"a\""),
            "{detail}"
        );
    }
    let changed = put(json!({"kinds": ["new", "🎉", "👍"]})).await.ok();
    assert_eq!(hosts[1].react("bo", "emoji/a/new", true).await.ok()["mine"], json!(["new"]));
    expect_counts(&hosts[1], "emoji/a", json!({"new": 1, "🎉": 1, "👍": 1})).await;
    assert_eq!(put(hosts[1].call("GET", "/v1/types/emoji").await.ok()).await.ok(), changed);

    let plain = hosts[0].send("PUT", "/v1/types/plain", json!({})).await.ok();
    let defaults = json!({"type": "plain", "kinds": ["like"], "exclusive": false, "read": "anyone", "write": "user", "guests": false, "events": false, "listed": false});
    assert_eq!(plain, defaults);
    let all = hosts[1].call("GET", "/v1/types").await.ok();
    let names = all["items"].as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap());
    assert_eq!(names.collect_vec(), ["emoji", "plain", "post", "vote"]);
}

async fn a_user_with_many_reactions_is_answered_rightly(stack: Stack) {
    let host = stack.host().await;
    declare(&host).await;
    batch(&host, (0..600).step_by(2).map(|id| item("vote", id, "down", "ann"))).await;
    batch(&host, (0..600).map(|id| item("vote", id, "up", "bo"))).await;
    expect_rows(&stack, 900).await;
    assert_eq!(host.call("POST", "/v1/hot/thumb:ann:vote:0/purge").await.status, 204);
    let feed = host.as_user("ann", "GET", &feed_path("vote", 500..600)).await.ok();
    for (id, seen) in feed["items"].as_array().unwrap().iter().zip_eq(500..600).map(|(a, b)| (b, a))
    {
        assert_eq!(seen["mine"], if id % 2 == 0 { json!(["down"]) } else { json!([]) });
    }
    assert_eq!(host.react("ann", "vote/2/down", true).await.ok()["changed"], false);
}

#[tokio::test]
async fn check_finds_and_mends_drift_in_any_type() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host().await;
    declare(&host).await;
    batch(&host, ["ann b", "cy"].map(|user| item("vote", "a b", "up", user))).await;
    expect_rows(&stack, 2).await;
    stack.database.query("UPDATE thumbup_reaction SET kind = 1 WHERE userId = 'ann b'").await;
    eventually("both are found", async || {
        let found = String::from_utf8(stack.run("check", &[]).await.stdout).unwrap();
        found.contains("vote a%20b: count 2, but 1,1 rows")
            && found.contains("user ann%20b: Redis has a reaction to vote a%20b")
    })
    .await;
    assert!(stack.run("check", &["--repair"]).await.status.success());
    assert!(stack.run("check", &[]).await.status.success());
    assert_eq!(
        host.as_user("ann b", "GET", "/v1/reactions/vote/a%20b").await.ok()["mine"],
        json!(["down"])
    );
}

#[tokio::test]
async fn requests_that_load_one_user_together_fill_the_hash_once() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host().await;
    declare(&host).await;
    batch(&host, (0..200).map(|id| item("vote", id, "up", "ann"))).await;
    expect_rows(&stack, 200).await;
    host.call("POST", "/v1/hot/thumb:ann:vote:0/purge").await;
    let () = stack.redis().run("CONFIG RESETSTAT").await;
    batch(&host, (0..100).map(|id| item("vote", id, "down", "ann"))).await;
    let calls: String = stack.redis().run("INFO commandstats").await;
    assert!(calls.contains("cmdstat_hsetnx:calls=201,"), "{calls}");
}
