use serde_json::json;
use thumbup_tests::{JWT_FLAGS, JWT_SECRET, Kind, Reply, Stack, claims, eventually, hs256, token};

use super::declare;

#[tokio::test]
async fn read_holds_on_every_route_and_host() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let (first, host) = (stack.host().await, stack.host_with(&JWT_FLAGS).await);
    first.create_posts([1]).await;
    host.heat(1).await;
    let paths = [
        "/v1/posts",
        "/v1/posts/1",
        "/v1/likes?posts=1",
        "/v1/reactions/post/1",
        "/v1/reactions/post?id=1",
        "/v1/reactions/note/a",
        "/v1/reactions/note?id=a",
        "/api/blog/get?blogId=1",
        "/api/blog/list",
    ];
    for (read, allowed) in
        [("user", [false, true, true]), ("key", [false, false, true]), ("anyone", [true; 3])]
    {
        for name in ["note", "post"] {
            first.declare(name, json!({"read": read})).await;
        }
        let may_read = async |path: &str| {
            let [anonymous, user] = [(); 2].map(|()| host.anonymous("GET", path));
            let mut all = Vec::new();
            for request in [anonymous, user.bearer_auth(token(7)), host.with_key("GET", path)] {
                let reply = Reply::of(request).await;
                assert!(matches!(reply.status, 200 | 401 | 403), "{path}: {}", reply.text());
                all.push(reply.status == 200 && reply.json()["code"] != 50_001);
            }
            all
        };
        eventually("the other host has heard", async || may_read("/v1/posts/1").await == allowed)
            .await;
        for path in paths {
            assert_eq!(may_read(path).await, allowed, "{read}: {path}");
        }
        for (path, field) in
            [("/v1/posts/1/like", "like_count"), ("/v1/reactions/note/a/like", "counts")]
        {
            let reply = Reply::of(host.anonymous("PUT", path).bearer_auth(token(7))).await.ok();
            assert_eq!(reply.get(field).is_some(), allowed[1], "{read}: {path}");
        }
        let missing = Reply::of(host.anonymous("GET", "/v1/posts/2")).await;
        assert_eq!(missing.status, if allowed[0] { 404 } else { 401 });
    }
}

#[tokio::test]
async fn only_the_key_declares_lists_batches_and_deletes() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&[&JWT_FLAGS[..], &["--java-api=false"]].concat()).await;
    declare(&host).await;
    for (method, path) in [
        ("GET", "/v1/types"),
        ("GET", "/v1/types/vote"),
        ("PUT", "/v1/types/vote"),
        ("POST", "/v1/reactions"),
        ("GET", "/v1/reactions/vote/a/up"),
        ("GET", "/v1/reactions/vote/a?recent=1"),
        ("GET", "/v1/reactions/vote?id=a&recent=1"),
        ("DELETE", "/v1/reactions/vote/a"),
        ("GET", "/v1/users/7/reactions"),
    ] {
        let user = Reply::of(host.anonymous(method, path).bearer_auth(token(7))).await;
        let anonymous = Reply::of(host.anonymous(method, path)).await;
        assert_eq!((anonymous.status, user.status), (401, 403), "{method} {path}");
    }
    for (method, path) in [("PUT", "/v1/reactions/vote/a/up"), ("GET", "/v1/me/reactions")] {
        assert_eq!(Reply::of(host.anonymous(method, path)).await.status, 401);
    }
    assert_eq!(host.call("GET", "/api/blog/list").await.status, 404);
}

#[tokio::test]
async fn a_user_with_a_text_id_logs_in_and_reacts_by_cookie() {
    for kind in [Kind::Sqlite, Kind::SqliteJournal] {
        let stack = Stack::start(kind).await;
        let host = stack.host_with(&JWT_FLAGS).await;
        declare(&host).await;
        let name = "auth0|Ann.B; é ";
        let token = hs256(JWT_SECRET, &claims(json!({"sub": name})));
        let login = Reply::of(host.anonymous("POST", "/v1/login").bearer_auth(token)).await;
        assert_eq!(login.ok()["user_id"], name);
        let cookie = login.cookie();
        let send = async |method, path| {
            Reply::of(host.anonymous(method, path).header("cookie", cookie)).await
        };
        assert_eq!(send("PUT", "/v1/reactions/vote/a/up").await.ok()["changed"], true);
        eventually("it is listed", async || {
            host.call("GET", "/v1/reactions/vote/a/up").await.ok()["items"][0]["user_id"] == name
        })
        .await;
        let own = send("GET", "/v1/me/reactions?type=vote").await.ok()["items"][0].clone();
        assert_eq!([&own["type"], &own["id"], &own["kind"]], ["vote", "a", "up"]);
        assert_eq!(send("POST", "/v1/logout").await.status, 204);
        assert_eq!(send("PUT", "/v1/reactions/vote/a/up").await.status, 401);
    }
}
