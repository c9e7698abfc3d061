//! Locks, and types that only a back end may write to.

use thumbup_tests::{Kind, token};

use super::*;

on_every_stack!(a_locked_target_refuses_changes_and_says_so);

async fn a_locked_target_refuses_changes_and_says_so(stack: Stack) {
    let mut site = Site::start(stack).await;
    site.vote("a up ann").await;
    let [first, second] = &mut site.hosts;
    let tag = second.read(1).await.header("etag").to_owned();
    for target in ["vote/a", "vote/b", "post/1"] {
        assert_eq!(first.call("PUT", &format!("/v1/targets/{target}/lock")).await.status, 204);
    }
    for (path, on) in
        [("vote/a/down", true), ("vote/a/up", false), ("vote/b/up", true), ("post/1/like", true)]
    {
        refused(second.react("ann", path, on).await, 403, "the target is locked");
    }
    second.restart().await;
    refused(second.set_like(7, 1, true).await, 403, "the target is locked");
    let feed = second.call("GET", "/v1/reactions/vote?id=a&id=b&id=c").await.ok();
    assert_eq!(
        Value::from_iter(each(&feed["items"]).map(|it| it["locked"].clone())),
        json!([true, true, null])
    );
    for (path, place) in
        [("/v1/posts/1", ""), ("/v1/likes?posts=1", "/items/0"), ("/v1/posts", "/items/1")]
    {
        let reply = second.as_user(7, "GET", path).await.ok();
        assert_eq!(reply.pointer(place).unwrap()["locked"], true, "{path}");
    }
    assert_ne!(second.read(1).await.header("etag"), tag);

    assert_eq!(first.call("DELETE", "/v1/targets/vote/a/lock").await.status, 204);
    assert_eq!(second.react("ann", "vote/a/down", true).await.ok()["changed"], true);
    assert_eq!(first.call("DELETE", "/v1/posts/1").await.status, 204);
    eventually("the post is gone", async || second.set_like(7, 1, true).await.status == 410).await;
}

#[tokio::test]
async fn with_write_key_only_a_back_end_reacts() {
    let site = Site::start(Stack::start(Kind::Sqlite).await).await;
    let host = &site.hosts[0];
    let (guest, _) = new_guest(host).await;
    for name in ["vote", "post"] {
        host.declare(name, json!({"write": "key"})).await;
        host.declare(name, json!({"listed": true})).await;
    }
    assert_eq!(host.call("GET", "/v1/types/vote").await.ok()["write"], "key");
    let tries = [
        ("PUT", "/v1/reactions/vote/a/up", &token(7)),
        ("DELETE", "/v1/reactions/vote/c/up", &guest),
        ("PUT", "/v1/posts/1/like", &token(7)),
    ];
    for (method, path, bearer) in tries {
        refused(
            Reply::of(host.anonymous(method, path).bearer_auth(bearer)).await,
            403,
            "only a back end",
        );
    }
    let java =
        host.anonymous("POST", "/api/thumb/do").bearer_auth(token(7)).body(r#"{"blogId": 1}"#);
    assert!(Reply::of(java).await.text().contains("only a back end"));
    site.vote("a up 7").await;
    assert!(host.like(7, 1).await);
}
