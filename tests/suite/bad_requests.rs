use serde_json::json;
use thumbup_tests::{KEY, Reply, Stack};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

on_every_stack!(a_bad_request_is_explained_and_changes_nothing);

async fn a_bad_request_is_explained_and_changes_nothing(stack: Stack) {
    let mut host = stack.host().await;
    let before = host.put_post(1, json!({"title": "Kept"})).await.ok();
    let put = |body: &str| host.with_key("PUT", "/v1/posts/1").body(body.to_owned());
    let like = |path: &str, user: &str| host.with_key("PUT", path).header("x-user-id", user);
    let too_many = vec!["1"; 101].join(",");

    let mut cases = vec![
        (put("{\"title\": "), 400, "EOF"),
        (put(""), 400, "JSON object"),
        (put("[\"a\", \"b\", \"c\", 1]"), 400, "JSON object"),
        (put("{\"titel\": \"x\"}"), 400, "titel"),
        (put("{\"title\": 5}"), 400, "expected a string"),
        (put("{\"author_id\": 0}"), 400, "user id"),
        (put(&format!("{{\"author_id\": {}", "[".repeat(100_000))), 400, "recursion"),
        (put(&json!({"title": "x".repeat(513)}).to_string()), 422, "title may have 512"),
        (put(&json!({"content": "é".repeat(32_768)}).to_string()), 422, "65535 bytes"),
        (put(&" ".repeat(512 * 1024 + 1)), 413, "524288"),
        (host.anonymous("PUT", "/v1/posts/1").body("{}"), 401, "Bearer"),
        (host.anonymous("DELETE", "/v1/posts/1").bearer_auth("wrong"), 401, "wrong"),
        (host.anonymous("DELETE", "/v1/posts/1"), 401, "Bearer"),
        (host.anonymous("PUT", "/v1/posts/1/like").header("x-user-id", 1), 401, "API key"),
        (host.anonymous("GET", "/v1/posts/1").header("x-user-id", 1), 401, "API key"),
        (host.anonymous("GET", "/v1/hot"), 401, "Bearer"),
        (host.anonymous("GET", "/v1/hot/snapshot"), 401, "Bearer"),
        (host.anonymous("GET", "/dashboard/overview"), 401, "Bearer"),
        (host.with_key("PUT", "/v1/posts/1/like"), 400, "X-User-Id"),
        (like("/v1/posts/1/like", "1").header("x-user-id", 2), 400, "more than once"),
        (like("/v1/posts/2/like", "1"), 404, "no post 2"),
        (host.with_key("DELETE", "/v1/posts/2"), 404, "no post 2"),
        (host.with_key("GET", "/v1/likes"), 400, "posts="),
        (host.with_key("GET", &format!("/v1/likes?posts={too_many}")), 400, "100 posts"),
        (host.with_key("GET", "/v1/hot?limit=0"), 400, "limit"),
        (host.with_key("POST", "/v1/posts/1/like"), 405, "PUT, DELETE"),
        (host.with_key("GET", "/v1/nothing"), 404, "route"),
    ];
    for id in ["0", "-5", "9223372036854775808", "abc"] {
        cases.extend([
            (host.anonymous("GET", &format!("/v1/posts/{id}")), 400, "post id"),
            (host.with_key("PUT", &format!("/v1/posts/{id}")).body("{}"), 400, "post id"),
            (host.anonymous("GET", &format!("/v1/likes?posts=1,{id}")), 400, "post id"),
            (like(&format!("/v1/posts/{id}/like"), "1"), 400, "post id"),
        ]);
    }
    for id in ["", "..", &"x".repeat(256)] {
        cases.push((like("/v1/posts/1/like", id), 400, "user id"));
    }
    for (request, status, cause) in cases {
        let reply = Reply::of(request).await;
        let problem = reply.json();
        assert_eq!((reply.status, &problem["status"]), (status, &json!(status)), "{problem}");
        assert_eq!(reply.header("content-type"), "application/problem+json");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{cause} in {problem}");
    }

    // A chunked body declares no length, and is bounded all the same.
    let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", host.port)).await.unwrap();
    let request = format!(
        "PUT /v1/posts/1 HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {KEY}\r\n\
         transfer-encoding: chunked\r\n\r\n80001\r\n{}",
        " ".repeat(0x80001)
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    assert_eq!(host.read(1).await.ok(), before);
    assert!(host.process.terminate().await.success());
    assert_eq!(stack.database.rows().await, 0);
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM blog").await, 1);
}
