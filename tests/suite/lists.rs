//! Pages of posts and likes, and the Java system's routes.

use serde_json::{Value, json};
use thumbup_tests::{Client, Reply, Stack, eventually};

on_every_stack!(
    pages_run_from_new_to_old_without_gaps,
    likes_are_paged_by_their_time_and_not_by_their_row,
    a_page_skips_nothing_when_its_first_like_is_taken_back,
    the_java_systems_client_gets_what_it_expects
);

const BIG: i64 = 9_007_199_254_740_993;

/// One field of every item, page by page.
async fn pages(host: &Client, path: &str, field: &str) -> String {
    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page = host.as_user(7, "GET", &format!("{path}?limit=2&cursor={from}")).await.ok();
        let items = page["items"].as_array().unwrap().iter();
        pages.push(
            items
                .map(|item| item[field].to_string().replace('"', ""))
                .collect::<Vec<_>>()
                .join(" "),
        );
        cursor = page["next_cursor"].as_str().map(Into::into);
    }
    pages.join(" | ")
}

async fn pages_run_from_new_to_old_without_gaps(stack: Stack) {
    let host = stack.host().await;
    assert_eq!(pages(&host, "/v1/posts", "id").await, "");
    host.create_posts([1, 2, 3, i64::MAX]).await;
    stack.database.insert_posts([5]).await;
    for (rows, (user, post)) in (1..).zip([(7, 3), (BIG, 3), (7, 1), (2, 3), (7, 2)]) {
        host.like(user, post).await;
        stack.database.expect_rows(rows).await;
    }
    assert_eq!(pages(&host, "/v1/posts", "id").await, format!("{} 5 | 3 2 | 1", i64::MAX));
    assert_eq!(pages(&host, "/v1/posts", "liked").await, "false false | true true | true");
    assert_eq!(pages(&host, "/v1/posts/3/likers", "user_id").await, format!("2 {BIG} | 7"));
    assert_eq!(pages(&host, "/v1/me/likes", "post_id").await, "2 1 | 3");
    assert!(pages(&host, "/v1/me/likes", "liked_at").await.starts_with("20"));

    host.call("DELETE", "/v1/posts/3").await;
    assert_eq!(pages(&host, "/v1/posts", "id").await, format!("{} 5 | 2 1", i64::MAX));
    assert!(!pages(&host, "/v1/me/likes", "post_id").await.contains('3'));
    for (path, status) in
        [("/3/likers", 410), ("/4/likers", 404), ("?cursor=x", 400), ("?limit=101", 400)]
    {
        assert_eq!(host.call("GET", &format!("/v1/posts{path}")).await.status, status);
    }
}

async fn likes_are_paged_by_their_time_and_not_by_their_row(stack: Stack) {
    let host = stack.host().await;
    host.create_posts(1..=8).await;
    for n in [8, 3, 6, 1, 4, 7, 2, 5] {
        // 4, 5 and 6 share a second, so there the later row comes first.
        let time = format!("'2026-01-02 03:04:0{}'", if (4..=6).contains(&n) { 5 } else { n });
        let rows = format!("(7, {n}, {time}), (1{n}, 1, {time})");
        let insert = format!("INSERT INTO thumb (userId, blogId, createTime) VALUES {rows}");
        stack.database.query(&insert).await;
    }
    assert_eq!(pages(&host, "/v1/me/likes", "post_id").await, "8 7 | 5 4 | 6 3 | 2 1");
    let likers = pages(&host, "/v1/posts/1/likers", "user_id").await;
    assert_eq!(likers, "18 17 | 15 14 | 16 13 | 12 11 | 7");

    let page = async |query: String| host.as_user(7, "GET", &format!("/v1/me/likes?{query}")).await;
    let first = page("limit=3".into()).await.ok();
    let cursor: i64 = first["next_cursor"].as_str().unwrap().parse().unwrap();
    let row = stack.database.number("SELECT id FROM thumb WHERE userId = 7 AND blogId = 4").await;
    for cursor in [cursor, row] {
        assert_eq!(page(format!("cursor={cursor}")).await.ok()["items"][0]["post_id"], "4");
    }
    stack.database.query(&format!("DELETE FROM thumb WHERE id = {row}")).await;
    assert_eq!(page(format!("cursor={cursor}")).await.ok()["items"][0]["post_id"], "6");
}

async fn a_page_skips_nothing_when_its_first_like_is_taken_back(stack: Stack) {
    let host = stack.host().await;
    host.create_posts(1..=8).await;
    // Generated ids are too far apart for a cursor to tell one from its neighbours.
    for (row, n) in (1..).map(|row: i64| row << 58 | row).zip([5, 2, 7, 4, 1, 6, 3, 8]) {
        let values = format!("({row}, 7, {n}, '2026-01-02 03:04:0{n}')");
        stack.database.query(&format!("INSERT INTO thumb VALUES {values}")).await;
    }
    assert_eq!(pages(&host, "/v1/me/likes", "post_id").await, "8 7 | 6 5 | 4 3 | 2 1");
    let first = host.as_user(7, "GET", "/v1/me/likes?limit=2").await.ok();
    stack.database.query("DELETE FROM thumb WHERE blogId = 6").await;
    let next = format!("/v1/me/likes?cursor={}", first["next_cursor"].as_str().unwrap());
    assert_eq!(host.as_user(7, "GET", &next).await.ok()["items"][0]["post_id"], "5");
}

async fn the_java_systems_client_gets_what_it_expects(stack: Stack) {
    let host = stack.host_with(&["--dev-login"]).await;
    stack.database.query(&format!("INSERT INTO `user` VALUES ({BIG}, '小明')")).await;
    stack.database.insert_posts((1..=200).chain([BIG])).await;
    let ok = |data: Value| json!({"code": 0, "data": data, "message": "ok"});
    let log_in = async |user| {
        Reply::of(host.anonymous("GET", &format!("/api/user/login?userId={user}"))).await
    };

    let nobody = log_in(1).await;
    assert_eq!((nobody.ok(), nobody.header("set-cookie")), (ok(Value::Null), ""));
    assert_eq!(Reply::of(host.anonymous("GET", "/api/user/get/login")).await.ok(), ok(Value::Null));
    let (login, user) = (log_in(BIG).await, ok(json!({"id": BIG.to_string(), "username": "小明"})));
    assert_eq!(login.ok(), user);
    let ask = async |method, path: &str, body: String| {
        let cookie = login.cookie();
        Reply::of(host.anonymous(method, path).header("cookie", cookie).body(body)).await.ok()
    };
    let get = async |path: &str| ask("GET", path, String::new()).await;
    assert_eq!(get("/api/user/get/login").await, user);

    let list = get("/api/blog/list").await["data"].as_array().unwrap().clone();
    assert_eq!((list.len(), &list[0]["id"]), (200, &json!("2")));
    let mut blog = json!({
        "id": BIG.to_string(), "title": format!("Post {BIG}"), "coverImg": "", "content": "",
        "thumbCount": 0, "createTime": list[199]["createTime"], "hasThumb": false,
    });
    assert_eq!(list[199], blog);

    for (path, id, liked) in
        [("/api/thumb/do", json!(BIG), true), ("/api/thumb/undo", json!(BIG.to_string()), false)]
    {
        let send = async || ask("POST", path, json!({"blogId": id}).to_string()).await;
        assert_eq!(send().await, ok(json!(true)));
        let again = send().await;
        assert_eq!((&again["code"], &again["data"]), (&json!(50_001), &Value::Null));
        (blog["thumbCount"], blog["hasThumb"]) = (u8::from(liked).into(), liked.into());
        let shows = async || get(&format!("/api/blog/get?blogId={BIG}")).await == ok(blog.clone());
        eventually("the post shows it", shows).await;
    }
    for path in ["/api/blog/get?blogId=999", "/api/blog/get?blogId=x", "/api/user/login"] {
        assert_eq!(get(path).await["code"], 50_001);
    }
    assert_eq!(ask("POST", "/api/thumb/do", "{}".into()).await["code"], 50_001);

    let cookie = login.cookie();
    let production = stack.host_with(&thumbup_tests::JWT_FLAGS).await;
    for cookie in [cookie, &cookie.replace("dev-", "")] {
        let likes = production.anonymous("GET", "/v1/me/likes").header("cookie", cookie);
        assert_eq!(Reply::of(likes).await.status, 401);
    }
}
