//! Bad requests name their cause, and change nothing.

use thumbup_tests::Kind;

use super::*;

#[tokio::test]
async fn bad_input_names_its_cause() {
    let site = Site::start(Stack::start(Kind::Sqlite).await).await;
    let host = &site.hosts[0];
    site.vote("a up ann").await;
    assert!(host.like(7, 1).await);
    assert_eq!(host.call("DELETE", "/v1/posts/2").await.status, 204);
    let many = |count: usize| (1..=count).collect_vec();
    let cases = [
        ("POST /v1/targets/vote/a/merge", json!({"into": "a"}), 400, "into itself"),
        ("POST /v1/targets/vote/a/merge", json!({"into": "post:1"}), 400, "another type"),
        (
            "POST /v1/targets/vote/a/merge",
            json!({"into": {"type": "post", "id": 1}}),
            400,
            "another type",
        ),
        ("POST /v1/targets/vote/a/merge", json!({"into": "vote:b"}), 400, "without its type"),
        ("POST /v1/targets/vote/a/merge", json!({"into": null}), 400, "into must be a string"),
        ("POST /v1/targets/vote/a/merge", json!({"to": "b"}), 400, "unknown field `to`"),
        ("POST /v1/targets/post/1/merge", json!({"into": 2}), 410, "post 2 was deleted"),
        ("POST /v1/targets/post/1/merge", json!({"into": 3}), 404, "there is no post 3"),
        ("POST /v1/targets/vote/a/b/merge", json!({"into": "b"}), 404, "%2F"),
        ("POST /v1/users/ann/merge", json!({"into": "ann"}), 400, "into itself"),
        ("PUT /v1/users/ann/ban", json!({"keep": true}), 400, "unknown field `keep`"),
        ("PUT /v1/users/ann/ban?keep_reactions=true", json!({}), 400, "no parameter"),
        ("PUT /v1/targets/post/3/lock", json!({}), 404, "there is no post 3"),
        ("PUT /v1/targets/vot/a/lock", json!({}), 404, "there is no type vot"),
        ("POST /v1/targets/vote/a/lock", json!({}), 405, "PUT, DELETE"),
        ("DELETE /v1/users/ann/reactions?type=vot", json!({}), 404, "there is no type vot"),
        ("DELETE /v1/users/ann/reactions?type=", json!({}), 400, "type is empty"),
        ("DELETE /v1/users/ann/reactions?kind=up", json!({}), 400, "no parameter"),
        ("DELETE /v1/users/ann/reactions?since=2021-03-04T05:06", json!({}), 400, "with its zone"),
        ("POST /v1/targets/delete", json!({"type": "vote", "ids": many(1_001)}), 400, "1000 items"),
        ("POST /v1/targets/delete", json!({"type": "vote", "ids": ["a", ""]}), 400, "ids[1]"),
        ("POST /v1/targets/delete", json!({"type": "post", "ids": [1]}), 400, "DELETE /v1/posts/1"),
        (
            "POST /v1/lookup",
            json!({"type": "vote", "ids": many(101), "user_ids": []}),
            400,
            "100 items",
        ),
        (
            "POST /v1/lookup",
            json!({"type": "vote", "ids": [], "user_ids": many(1_001)}),
            400,
            "1000 items",
        ),
        (
            "POST /v1/lookup",
            json!({"type": "vote", "ids": [], "user_ids": [true]}),
            400,
            "user_ids[0]",
        ),
    ];
    for (route, body, status, cause) in cases {
        let (method, path) = route.split_once(' ').unwrap();
        refused(host.send(method, path, body).await, status, cause);
    }
    site.expect("a up ann").await;
    assert!(!host.like(7, 1).await);
}
