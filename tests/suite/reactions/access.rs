use futures_util::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_tests::{JWT_FLAGS, JWT_SECRET, Kind, Reply, Stack, claims, eventually, hs256, token};

use super::declare;

on_every_stack!(a_field_that_is_left_out_keeps_its_value);

async fn a_field_that_is_left_out_keeps_its_value(stack: Stack) {
    let hosts = [stack.host().await, stack.host().await];
    hosts[0].declare("note", json!({})).await;
    let mut all = json!({
        "kinds": ["a", "b"], "exclusive": true, "read": "key", "write": "key", "guests": true,
        "events": true, "listed": true
    });
    // Each field alone, and all at once, so that a merge outside the transaction would lose some.
    let fields = all.as_object().unwrap().iter().zip(hosts.iter().cycle());
    join_all(fields.map(|((name, value), host)| host.declare("note", json!({name: value})))).await;
    all["type"] = "note".into();
    assert_eq!(hosts[1].send("PUT", "/v1/types/note", json!({})).await.ok(), all);
}

#[tokio::test]
async fn only_the_key_lists_the_ids_of_an_unlisted_type() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&JWT_FLAGS).await;
    host.declare("note", json!({})).await;
    let expect = async |path: &str, is_open: bool| {
        let [anonymous, user] = [(); 2].map(|()| host.anonymous("GET", path));
        for request in [anonymous, user.bearer_auth(token(7))] {
            let reply = Reply::of(request).await;
            let status = if is_open || path.starts_with("/api") { 200 } else { 403 };
            assert_eq!(
                (reply.status, reply.text().contains("listed")),
                (status, !is_open),
                "{path}"
            );
        }
        assert!(!host.call("GET", path).await.ok().to_string().contains("listed"));
    };
    for is_default in [true, false] {
        expect("/v1/trending/note", !is_default).await;
        for path in ["/v1/trending/post", "/v1/posts", "/api/blog/list"] {
            expect(path, is_default).await;
        }
        expect("/v1/reactions/note/a", true).await;
        host.declare("note", json!({"listed": true})).await;
        host.declare("post", json!({"listed": false})).await;
    }
}

#[tokio::test]
async fn the_view_key_sees_only_what_anyone_can_list() {
    const VIEW_KEY: &str = "a-key-for-the-wall";
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&["--view-key", VIEW_KEY, "--user-rate=0"]).await;
    host.put_post(77, json!({"title": "secret"})).await.ok();
    host.declare("post", json!({"read": "key"})).await;
    host.declare("members", json!({"read": "user", "listed": true})).await;
    host.declare("unlisted", json!({})).await;
    host.declare("open", json!({"listed": true})).await;
    let targets = ["post/77", "members/secret", "unlisted/secret", "open/shown"];
    for target in targets {
        host.react("secret", &format!("{target}/like"), true).await.ok();
    }
    for rule in ["members:secret/bar", "thumb:secret:open:shown/pin"] {
        host.call("PUT", &format!("/v1/hot/{rule}")).await.ok();
    }
    let whole = async |path: &str| host.call("GET", &format!("/dashboard/{path}")).await.ok();
    let view = async |path: &str| {
        Reply::of(host.anonymous("GET", &format!("/dashboard/{path}")).bearer_auth(VIEW_KEY))
            .await
            .ok()
    };
    let mut moment = Value::Null;
    eventually("the API key sees it all", async || {
        for target in targets {
            host.as_user("secret", "GET", &format!("/v1/reactions/{target}")).await.ok();
        }
        moment = whole("overview").await["moment"].take();
        let (keys, trending) = (moment["keys"].to_string(), whole("trending").await.to_string());
        let names = ["post:77", "members:secret", "unlisted:secret", "open:shown"];
        names.iter().all(|it| keys.contains(it) && trending.contains(it))
            && keys.contains("thumb:secret")
            && !moment["barred"].is_null()
    })
    .await;

    let past = format!("overview?at={}", moment["at"]);
    let others = ["overview", "overview?type=members", "rules", "trending", "trending?type=post"];
    for path in others.into_iter().chain([&*past, "counts?key=77", "counts?key=members:secret"]) {
        let text = view(path).await.to_string();
        let leaks = ["secret", "post:77", "members", "unlisted"];
        assert!(!leaks.iter().any(|it| text.contains(it)), "{path}: {text}");
    }
    assert!(view("trending").await.to_string().contains("open:shown"));
    assert_eq!(view("counts?key=unlisted:secret").await["counts"], json!([["like", 1]]));
    let column = |moment: &Value, name: &str| {
        moment["keys"].as_array().unwrap().iter().map(|row| row[name].to_string()).collect_vec()
    };
    let masked = &view(&past).await["moment"];
    assert_eq!(column(masked, "rate"), column(&moment, "rate"));
    let keys = column(masked, "key");
    assert!(keys.iter().all_unique() && keys.contains(&"\"open:shown\"".into()), "{keys:?}");
}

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
