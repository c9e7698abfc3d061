//! Every route, with every kind of credential and with none.

use itertools::Itertools;
use thumbup_core::{Config, TopK};
use thumbup_tests::{JWT_FLAGS, KEY, Kind, Reply, Stack, token};

const CALLERS: [&str; 10] =
    ["none", "key", "key+user", "edge", "token", "cookie", "wrong", "ended", "guest", "view"];

/// The statuses for each of [`CALLERS`]. 1 stands for a refusal in the Java system's manner.
#[rustfmt::skip]
const TABLE: &[(&str, [u16; 10])] = &[
    ("GET /",                                   [200, 200, 200, 200, 200, 200, 200, 200, 200, 200]),
    ("GET /thumbup.js",                         [200, 200, 200, 200, 200, 200, 200, 200, 200, 200]),
    ("GET /healthz",                            [200, 200, 200, 200, 200, 200, 200, 200, 200, 200]),
    ("GET /readyz",                             [200, 200, 200, 200, 200, 200, 200, 200, 200, 200]),
    ("GET /metrics",                            [200, 200, 200, 200, 200, 200, 200, 200, 200, 200]),
    ("GET /openapi.json",                       [200, 200, 200, 200, 200, 200, 200, 200, 200, 200]),
    ("GET /dashboard/setup",                    [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/overview",                 [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/rules",                    [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/trending",                 [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/counts",                   [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/user",                     [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /dashboard/key",                      [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/sketch",                   [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/tiles",                    [401, 200, 200, 401, 403, 403, 401, 401, 403, 200]),
    ("GET /dashboard/excerpt",                  [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /dashboard/viral",                   [401, 404, 404, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /v1/posts",                           [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("GET /v1/posts/{id}",                      [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("PUT /v1/posts/{id}",                      [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/posts/{id}",                   [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/posts/{id}/like",                 [401, 400, 200, 401, 200, 200, 401, 401, 403, 401]),
    ("DELETE /v1/posts/{id}/like",              [401, 400, 200, 401, 200, 200, 401, 401, 403, 401]),
    ("GET /v1/posts/{id}/likers",               [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /v1/likes",                           [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("GET /v1/me/likes",                        [401, 400, 200, 401, 200, 200, 401, 401, 403, 401]),
    ("GET /v1/types",                           [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /v1/types/{type}",                    [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/types/{type}",                    [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/types/{type}",                 [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /v1/reactions/{type}",                [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("GET /v1/reactions/{type}/{id}",           [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("DELETE /v1/reactions/{type}/{id}",        [401, 204, 400, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /v1/reactions/{type}/{id}/{kind}",    [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/reactions/{type}/{id}/{kind}",    [401, 400, 200, 401, 200, 200, 401, 401, 200, 401]),
    ("DELETE /v1/reactions/{type}/{id}/{kind}", [401, 400, 200, 401, 200, 200, 401, 401, 200, 401]),
    ("GET /v1/live/{type}",                     [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("POST /v1/reactions",                      [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/guests",                         [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("GET /v1/me/reactions",                    [401, 400, 200, 401, 200, 200, 401, 401, 403, 401]),
    ("GET /v1/users/{id}/reactions",            [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/users/{id}",                   [401, 202, 202, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/users/{id}/ban",                  [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/users/{id}/ban",               [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/users/{id}/reactions",         [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/users/{id}/merge",               [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/targets/{type}/{id}/lock",        [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/targets/{type}/{id}/lock",     [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/targets/{type}/{id}/merge",      [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/targets/delete",                 [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/lookup",                         [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/me/merge",                       [401, 400, 204, 401, 204, 204, 401, 401, 403, 401]),
    ("GET /v1/trending/{type}",                 [200, 200, 200, 200, 200, 200, 401, 200, 200, 200]),
    ("GET /v1/events",                          [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/login",                          [401, 401, 401, 401, 200, 401, 401, 401, 401, 401]),
    ("POST /v1/logout",                         [204, 204, 204, 204, 204, 204, 401, 204, 204, 204]),
    ("GET /v1/hot",                             [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /v1/hot/snapshot",                    [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("GET /v1/hot/rules",                       [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/hot/{key}/pin",                   [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/hot/{key}/pin",                [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/hot/{key}/bar",                   [401, 200, 200, 401, 403, 403, 401, 401, 403, 403]),
    ("DELETE /v1/hot/{key}/bar",                [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("POST /v1/hot/{key}/purge",                [401, 204, 204, 401, 403, 403, 401, 401, 403, 403]),
    ("PUT /v1/edge/reports/{report}",           [401, 401, 401, 200, 401, 401, 401, 401, 401, 401]),
    ("GET /api/user/login",                     [404, 404, 404, 404, 404, 404, 404, 404, 404, 404]),
    ("GET /api/user/get/login",                 [200, 200, 200, 200, 200, 200,   1, 200, 200, 200]),
    ("GET /api/blog/get",                       [200, 200, 200, 200, 200, 200,   1, 200, 200, 200]),
    ("GET /api/blog/list",                      [200, 200, 200, 200, 200, 200,   1, 200, 200, 200]),
    ("POST /api/thumb/do",                      [  1,   1, 200,   1, 200, 200,   1,   1,   1,   1]),
    ("POST /api/thumb/undo",                    [  1,   1, 200,   1, 200, 200,   1,   1,   1,   1]),
];

#[tokio::test]
async fn each_credential_opens_its_own_routes_and_no_others() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack
        .host_with(
            &[&JWT_FLAGS[..], &["--edge-key=a-key-for-the-edge", "--view-key=a-key-for-the-view"]]
                .concat(),
        )
        .await;
    host.declare("photo", serde_json::json!({"guests": true, "listed": true})).await;
    let guest = Reply::of(host.anonymous("POST", "/v1/guests")).await.ok();
    let ended = host.log_in(7).await;
    Reply::of(host.anonymous("POST", "/v1/logout").header("cookie", &ended)).await;

    let mut posts = 1..;
    for (route, expected) in TABLE {
        let (method, template) = route.split_once(' ').unwrap();
        let mut statuses = Vec::new();
        for (caller, post) in CALLERS.into_iter().zip(&mut posts) {
            host.create_posts([post]).await;
            if template.ends_with("undo") {
                host.like(7, post).await;
            }
            let path = template.replace("{id}", &post.to_string()).replace("{key}", "post:1");
            let name = if *route == "DELETE /v1/types/{type}" { "unused" } else { "photo" };
            let path = path.replace("{type}", name).replace("{kind}", "like");
            let is_strict = ["/reactions", "/types", "/trending", "/events"]
                .iter()
                .any(|it| template.contains(it));
            let query = match template {
                "/v1/live/{type}" => "?id=a",
                _ if method == "GET" && !is_strict => "?posts=1&blogId=1&userId=7",
                _ => "",
            };
            let request = host.anonymous(method, &(path.replace("{report}", "a") + query));
            let request = match template {
                _ if template.contains("edge") => {
                    request.body(TopK::new(Config::new(1)).unwrap().to_bytes())
                }
                _ if template.contains("thumb/") => request.body(format!("{{\"blogId\": {post}}}")),
                "/v1/types/{type}" => request.body(r#"{"guests": true}"#),
                "/v1/me/merge" => request.body(format!(r#"{{"guest_token": {}}}"#, guest["token"])),
                _ if template.ends_with("merge") => request.body(r#"{"into": "other"}"#),
                "/v1/targets/delete" => request.body(r#"{"type": "photo", "ids": ["a"]}"#),
                "/v1/lookup" => request.body(r#"{"type": "photo", "ids": ["a"], "user_ids": [7]}"#),
                "/v1/reactions" => request.body(r#"{"items": []}"#),
                _ => request.body("{}"),
            };
            let request = match caller {
                "key" => request.bearer_auth(KEY),
                "key+user" => request.bearer_auth(KEY).header("x-user-id", 7),
                "edge" | "view" | "wrong" => request.bearer_auth(format!("a-key-for-the-{caller}")),
                "token" => request.bearer_auth(token(7)),
                "cookie" => request.header("cookie", host.log_in(7).await),
                "guest" => request.bearer_auth(guest["token"].as_str().unwrap()),
                "ended" => request.header("cookie", &ended),
                _ => request,
            };
            if template.contains("/live/") {
                statuses.push(request.send().await.unwrap().status().as_u16());
                continue;
            }
            let reply = Reply::of(request).await;
            statuses.push(if reply.text().contains("\"code\":50001") { 1 } else { reply.status });
        }
        assert_eq!(statuses, expected, "{route}");
    }

    let document = host.call("GET", "/openapi.json").await.ok();
    let described = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let tried =
        TABLE.iter().map(|(route, _)| *route).filter(|route| !route.contains("/dashboard/"));
    assert_eq!(described.sorted().collect_vec(), tried.sorted().collect_vec());
}

#[tokio::test]
async fn openapi_offers_x_user_id_only_where_it_counts() {
    let stack = Stack::start(Kind::Sqlite).await;
    let document = stack.host().await.call("GET", "/openapi.json").await.ok();
    for (method, path, counts) in [
        ("put", "/v1/posts/{id}/like", true),
        ("get", "/api/user/get/login", true),
        ("post", "/v1/login", false),
        ("post", "/v1/logout", false),
        ("get", "/api/user/login", false),
    ] {
        let parameters = document["paths"][path][method]["parameters"].as_array().unwrap();
        let is_offered = parameters.iter().any(|it| it["$ref"] == "#/components/parameters/user");
        assert_eq!(is_offered, counts, "{path}");
    }
}

#[tokio::test]
async fn the_images_health_check_needs_no_credential_and_no_back_end() {
    let check = include_str!("../../Dockerfile").lines().find(|it| it.starts_with("HEALTHCHECK"));
    let path = check.unwrap().split_once(":9199").unwrap().1.trim_end_matches(['"', ']']);
    let mut stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host().await;
    stack.redis.as_mut().unwrap().process.kill();
    Reply::of(host.anonymous("GET", path)).await.ok();
}
