use serde_json::json;
use thumbup_tests::{Reply, Stack, eventually};

on_every_stack!(
    a_post_is_created_replaced_and_deleted,
    text_and_large_ids_come_back_unchanged,
    any_user_can_be_an_author
);

async fn a_post_is_created_replaced_and_deleted(stack: Stack) {
    let host = stack.host().await;
    assert_eq!(host.read(1).await.status, 404);
    let fields = json!({"title": "One", "content": "Text", "cover_img": "a.png", "author_id": 7});
    let created = host.put_post(1, fields).await;
    assert_eq!((created.status, &created.json()["author_id"]), (201, &json!("7")));
    assert_eq!(host.read(1).await.ok(), created.json());
    assert!(created.json()["created_at"].as_str().unwrap() > "2025");

    host.create_posts([2]).await;
    for (user, post) in [(1, 1), (2, 1), (1, 2)] {
        host.like(user, post).await;
    }
    stack.database.expect_rows(3).await;
    assert_eq!(host.put_post(1, json!({"title": "Two"})).await.status, 200);
    let post = host.read(1).await.ok();
    let seen = json!([post["title"], post["content"], post["author_id"], post["like_count"]]);
    assert_eq!(seen, json!(["Two", "", null, 2]));

    assert_eq!(host.call("DELETE", "/v1/posts/1").await.status, 204);
    assert_eq!(host.read(1).await.status, 410);
    assert_eq!(host.set_like(3, 1, true).await.status, 410);
    assert_eq!(host.put_post(1, json!({})).await.status, 410);
    assert_eq!(host.call("DELETE", "/v1/posts/1").await.status, 410);
    stack.database.expect_rows(1).await;
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM blog").await, 1);
}

async fn text_and_large_ids_come_back_unchanged(stack: Stack) {
    let mut host = stack.host().await;
    // The first two are one and the same as floating-point numbers.
    let (even, odd, largest) = (9_007_199_254_740_992, 9_007_199_254_740_993, i64::MAX);
    let nul = if stack.kind.engine() == thumbup_tests::Engine::Postgres { "" } else { "\0" };
    let text = &*format!("'); DROP TABLE blog; -- \\ \" ? $1 {nul} \r\n 👍 <b>ü</b>");
    host.create_posts([even, odd, largest]).await;
    let title = "👍".repeat(512);
    host.put_post(odd, json!({"title": title, "content": text, "author_id": odd})).await.ok();
    assert!(host.like(odd, odd).await && host.like(largest, largest).await);
    stack.database.expect_rows(2).await;

    for _ in 0..2 {
        eventually("the like shows", async || host.read(odd).await.ok()["like_count"] == 1).await;
        let post = host.read_as(odd, odd).await.ok();
        let seen =
            json!([post["id"], post["author_id"], post["title"], post["content"], post["liked"]]);
        assert_eq!(seen, json!(["9007199254740993", "9007199254740993", title, text, true]));
        assert_eq!(host.read_as(even, odd).await.ok()["liked"], false);
        let other = host.read_as(odd, even).await.ok();
        assert_eq!(
            json!([other["title"], other["liked"], other["like_count"]]),
            json!(["", false, 0])
        );
        host.restart().await;
    }
    let rows = stack.database.query("SELECT userId, blogId FROM thumb ORDER BY userId").await;
    assert_eq!(rows, [["9007199254740993"; 2], ["9223372036854775807"; 2]]);

    let with_mark = host.with_key("PUT", "/v1/posts/5").body("\u{feff}\r\n{\"title\": null}\r\n");
    assert_eq!(Reply::of(with_mark).await.status, 201);
}

async fn any_user_can_be_an_author(stack: Stack) {
    let host = stack.host().await;
    for author in [json!("ann"), json!("007"), json!("7"), json!("bo"), json!(null), json!("cy")] {
        assert_eq!(host.put_post(1, json!({"author_id": author})).await.ok()["author_id"], author);
    }
    assert_eq!(stack.host().await.read(1).await.ok()["author_id"], "cy");
    assert_eq!(host.call("DELETE", "/v1/posts/1").await.status, 204);
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_text_author").await, 0);
}
