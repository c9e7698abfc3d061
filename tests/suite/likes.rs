use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use thumbup_tests::{Stack, eventually};

on_every_stack!(
    a_like_counts_once_however_often_it_is_sent,
    users_see_their_own_like_in_the_count_on_every_host,
    a_feed_gets_its_counts_and_states_in_order,
    a_user_with_many_likes_is_answered_rightly,
);

async fn a_like_counts_once_however_often_it_is_sent(stack: Stack) {
    let hosts = [stack.host().await, stack.host().await];
    hosts[0].create_posts([1]).await;
    let long_ago = "2020-01-02 03:04:05";
    stack.database.query(&format!("UPDATE blog SET updateTime = '{long_ago}'")).await;

    let changed = join_all((0..50).map(|i| hosts[i % 2].like(7, 1))).await;
    assert_eq!(changed.iter().filter(|&&changed| changed).count(), 1);
    stack.database.expect_rows(1).await;

    let changed = join_all((0..50).map(|i| hosts[i % 2].unlike(7, 1))).await;
    assert_eq!(changed.iter().filter(|&&changed| changed).count(), 1);
    stack.database.expect_rows(0).await;

    // Often enough for the answer to be hot, and so in L1.
    for liked in [true, false, true, false, true] {
        let reply = hosts[0].set_like(7, 1, liked).await.ok();
        assert_eq!(reply, json!({"liked": liked, "changed": true, "like_count": u8::from(liked)}));
        assert_eq!(hosts[0].read_as(7, 1).await.ok()["liked"], liked);
    }
    join_all((100..300).map(|user| hosts[user as usize % 2].like(user, 1))).await;
    stack.database.expect_rows(201).await;
    for host in &hosts {
        eventually("the count shows", async || host.read(1).await.ok()["like_count"] == 201).await;
    }
    assert!(stack.database.query("SELECT updateTime FROM blog").await[0][0].starts_with(long_ago));
}

async fn users_see_their_own_like_in_the_count_on_every_host(stack: Stack) {
    let hosts = [stack.host().await, stack.host().await];
    hosts[0].create_posts([1]).await;
    join_all((1..=5).map(|user| hosts[0].like(user, 1))).await;
    for host in &hosts {
        eventually("the count shows", async || host.read(1).await.ok()["like_count"] == 5).await;
    }
    for step in 0..20 {
        let liked = step % 2 == 0;
        for _repeat in 0..2 {
            let reply = hosts[step / 2 % 2].set_like(7, 1, liked).await.ok();
            assert_eq!(reply["like_count"], 5 + u8::from(liked), "step {step}");
        }
        for host in &hosts {
            let get = async |path| host.as_user(7, "GET", path).await.ok();
            let blog = get("/api/blog/get?blogId=1").await["data"].clone();
            for seen in [
                get("/v1/posts/1").await,
                get("/v1/likes?posts=1").await["items"][0].clone(),
                get("/v1/posts").await["items"][0].clone(),
                json!({"liked": blog["hasThumb"], "like_count": blog["thumbCount"]}),
            ] {
                // Another host may be a moment behind, but in both at once.
                assert_eq!(seen["like_count"], 5 + u8::from(seen["liked"] == true), "step {step}");
            }
        }
    }
}

async fn a_feed_gets_its_counts_and_states_in_order(stack: Stack) {
    let host = stack.host().await;
    host.create_posts(1..=100).await;
    for (user, post) in [(1, 3), (2, 3), (2, 1)] {
        host.like(user, post).await;
    }
    host.call("DELETE", "/v1/posts/4").await;
    stack.database.expect_rows(3).await;

    let expected = json!({"items": [
        {"post_id": "3", "like_count": 2, "liked": true},
        {"post_id": "1", "like_count": 1, "liked": false},
        {"post_id": "2", "like_count": 0, "liked": false},
    ]});
    let feed = async || host.as_user(1, "GET", "/v1/likes?posts=3,999,1%2C4,2,3").await.ok();
    eventually("the feed is right", async || feed().await == expected).await;
    // From cold to hot, every tier gives the same answer.
    for _ in 0..5 {
        assert_eq!(feed().await, expected);
    }

    let all: Vec<_> = (1..=100).map(|post| post.to_string()).collect();
    let items = host.call("GET", &format!("/v1/likes?posts={}", all.join(","))).await.ok();
    assert_eq!(items["items"].as_array().unwrap().len(), 99);
    assert_eq!(items["items"][2], json!({"post_id": "3", "like_count": 2}));
}

async fn a_user_with_many_likes_is_answered_rightly(stack: Stack) {
    let host = stack.host_with(&["--user-rate=0"]).await;
    let values = |row: &dyn Fn(i64) -> String, n| (1..=n).map(row).collect::<Vec<_>>().join(",");
    let posts = values(&|id| format!("({id}, 0, '', 0)"), 4_000);
    stack
        .database
        .query(&format!("INSERT INTO blog (id, userId, content, thumbCount) VALUES {posts}"))
        .await;
    // Around the size up to which a user is loaded whole, and past a page of the loader.
    let users = [(1, 256), (2, 257), (3, 2_500), (4, 1), (5, 0)];
    for (user, likes) in users.into_iter().filter(|(_, likes)| *likes > 0) {
        let rows = values(&|post| format!("({user}, {post})"), likes);
        stack.database.query(&format!("INSERT INTO thumb (userId, blogId) VALUES {rows}")).await;
    }
    let recount =
        "UPDATE blog SET thumbCount = (SELECT COUNT(*) FROM thumb WHERE blogId = blog.id)";
    stack.database.query(recount).await;

    join_all(users.map(async |(user, likes)| {
        assert!(host.like(user, likes + 1).await);
        assert!(!host.like(user, likes.max(1)).await);
        assert!(host.unlike(user, likes + 1).await);
        assert!(!host.unlike(user, likes + 2).await);
    }))
    .await;
    // More than a user's hash in Redis may hold, so that it is dropped on the way.
    stream::iter(1..=2_200)
        .for_each_concurrent(32, async |post| assert!(host.like(5, post).await))
        .await;
    stream::iter(1..=2_200)
        .for_each_concurrent(32, async |post| assert!(!host.like(5, post).await))
        .await;
    stack.database.expect_rows(256 + 257 + 2_500 + 1 + 2_200).await;
}
