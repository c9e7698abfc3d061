//! `GET /v1/events`

use futures_util::future::join;
use serde_json::json;
use thumbup_tests::{Client, Kind, Stack, Trap, eventually};

use super::{declare, feed_of, gist, like_post};

on_every_stack!(
    each_net_change_is_told_once,
    an_erasure_names_its_user_once_and_tells_of_the_counts
);

async fn each_net_change_is_told_once(stack: Stack) {
    let (host, other) = join(stack.host(), stack.host()).await;
    declare(&host).await;
    host.declare("quiet", json!({})).await;
    host.react("ann", "quiet/a/like", true).await.ok();
    assert_eq!(host.call("DELETE", "/v1/reactions/quiet/a").await.status, 204);
    let empty = other.call("GET", "/v1/events").await.ok();
    assert_eq!(empty, json!({"items": [], "next_cursor": "0"}));

    let steps = [
        ("7", "post/1/like", true, 1),
        ("7", "post/1/like", true, 1),
        ("8", "post/1/like", false, 1),
        ("é b", "vote/a%2Fb/up", true, 2),
        ("é b", "vote/a%2Fb/down", true, 4),
        ("8", "post/2/like", true, 5),
        ("8", "post/2/like", false, 6),
    ];
    for (user, path, on, events) in steps {
        host.react(user, path, on).await.ok();
        feed_of(&other, events).await;
    }
    let first = feed_of(&other, 6).await;
    for path in ["/v1/reactions/vote/a%2Fb", "/v1/reactions/vote/a%2Fb", "/v1/posts/1"] {
        assert_eq!(host.call("DELETE", path).await.status, 204);
    }
    let vote = |kind, count| json!({"type": "vote", "id": "a/b", "kind": kind, "user_id": "é b", "count": count});
    let like = |id, user, count, author| json!({"type": "post", "id": id, "kind": "like", "user_id": user, "count": count, "author_id": author});
    let expected = json!([
        ["added", like("1", "7", 1, Some("99"))],
        ["added", vote("up", 1)],
        ["removed", vote("up", 0)],
        ["added", vote("down", 1)],
        ["added", like("2", "8", 1, None)],
        ["removed", like("2", "8", 0, None)],
    ]);
    assert_eq!(gist(&first), expected);
    assert_eq!(first[1]["subject"], "vote:a%2Fb");
    let (rest, _) = other.feed(first[5]["id"].as_str().unwrap().into()).await;
    let deletions = json!([["deleted", {"type": "vote", "id": "a/b"}], ["deleted", {"type": "post", "id": "1", "author_id": "99"}]]);
    assert_eq!(gist(&rest), deletions);
}

async fn an_erasure_names_its_user_once_and_tells_of_the_counts(stack: Stack) {
    let host = stack.host().await;
    declare(&host).await;
    like_post(&host, 98..=99).await;
    host.react("99", "vote/a/up", true).await.ok();
    feed_of(&host, 3).await;
    host.put_post(3, json!({"author_id": 99})).await.ok();
    assert_eq!(host.call("DELETE", "/v1/posts/3").await.status, 204);
    eventually("it is done", async || host.call("DELETE", "/v1/users/99").await.status == 204)
        .await;

    let mut events = feed_of(&host, 5).await;
    events[0]["data"].as_object_mut().unwrap().remove("count");
    let expected = json!([
        ["added", {"type": "post", "id": "1", "kind": "like", "user_id": "98", "author_id": null}],
        ["deleted", {"type": "post", "id": "3", "author_id": null}],
        ["changed", {"type": "post", "id": "1", "kind": "like", "count": 1, "author_id": null}],
        ["changed", {"type": "vote", "id": "a", "kind": "up", "count": 0}],
        ["erased", {"user_id": "99"}],
    ]);
    assert_eq!(gist(&events), expected);
}

#[tokio::test]
async fn a_reader_skips_no_event_that_commits_late() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let ((slow, database, _redis), host) = (stack.proxied_host(&[]).await, stack.host().await);
    declare(&host).await;
    // Its pending row has its id by then, and the next like's row gets a higher one.
    database.set_trap("INTO thumbup_pending (target, payload", Trap::HoldReply);
    let client = Client::new(slow.port);
    let late = tokio::spawn(async move { client.set_like(7, 1, true).await });
    database.sprung().await;
    assert!(host.like(8, 2).await);
    let (mut events, cursor) = host.feed(String::new()).await;
    database.heal();
    // On a slow machine it may have timed out, and then the client sends it again.
    assert!(late.await.unwrap().status == 200 || host.set_like(7, 1, true).await.status == 200);
    events.extend(host.feed(cursor).await.0);
    assert_eq!(events, feed_of(&host, 2).await);
}

#[tokio::test]
async fn a_request_waits_for_an_event_from_any_host_or_for_the_host_to_stop() {
    let stack = Stack::start(Kind::Mysql).await;
    let (mut host, other) = join(stack.host(), stack.host()).await;
    declare(&other).await;
    other.like(6, 1).await;
    let wait = async |host: &Client, cursor: &str| {
        stack.database.start_counting().await;
        let (client, path) = (host.clone(), format!("/v1/events?cursor={cursor}&wait=25"));
        let waiting = tokio::spawn(async move { client.call("GET", &path).await.ok() });
        eventually("it has found nothing", async || {
            stack.database.counted("SELECT seq, timeMs%").await > 0
        })
        .await;
        (waiting,)
    };
    let (waiting,) = wait(&host, "now").await;
    other.like(7, 1).await;
    let page = waiting.await.unwrap();
    assert_eq!(
        (&page["items"][0]["data"]["user_id"], &page["items"][0]["id"]),
        (&json!("7"), &page["next_cursor"])
    );

    let cursor = page["next_cursor"].as_str().unwrap();
    let nothing = json!({"items": [], "next_cursor": cursor});
    assert_eq!(
        host.call("GET", &format!("/v1/events?cursor={cursor}&wait=1s")).await.ok(),
        nothing
    );
    let (waiting,) = wait(&host, cursor).await;
    assert!(host.process.terminate().await.success());
    assert_eq!(waiting.await.unwrap(), nothing);
}

#[tokio::test]
async fn a_cursor_that_has_expired_or_was_never_given_says_what_to_do() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    declare(&host).await;
    like_post(&host, 1..=3).await;
    let events = feed_of(&host, 3).await;
    let after = async |index: usize| {
        host.call("GET", &format!("/v1/events?cursor={}", events[index]["id"].as_str().unwrap()))
            .await
    };
    assert_eq!(after(0).await.ok()["items"], json!(events[1..]));

    let _forgetful = stack.host_with(&["--event-retention=1s"]).await;
    eventually("the events have expired", async || {
        stack.database.number("SELECT COUNT(*) FROM thumbup_event").await == 0
    })
    .await;
    let gone = after(1).await;
    assert!(gone.status == 410 && gone.text().contains("thumbup export"), "{}", gone.text());
    // This reader has missed nothing.
    assert_eq!(after(2).await.ok()["items"], json!([]));
    for query in
        ["cursor=x", "cursor=-1", "cursor=9000000000000000000", "wait=51", "limit=1001", "after=1"]
    {
        assert_eq!(host.call("GET", &format!("/v1/events?{query}")).await.status, 400, "{query}");
    }
}
