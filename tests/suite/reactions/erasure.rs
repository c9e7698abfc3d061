//! `DELETE /v1/users/{id}`

use std::cell::Cell;

use futures_util::future::join;
use itertools::Itertools;
use serde_json::json;
use thumbup_tests::{Client, Host, JWT_FLAGS, Kind, Reply, Stack, Trap, eventually, token};

use super::{batch, declare, escape, expect_counts, item};

/// Both are unlike any other number or text in a dump.
const NUMBER: i64 = 7_340_019_283_746_501;
const TEXT: &str = "Zoë O'Hara@xq7.example";
/// What is left of them however they are escaped.
const MARKS: [&str; 2] = ["7340019283746501", "xq7.example"];

on_every_stack!(nothing_names_a_user_once_the_erasure_is_done);

async fn erase(host: &Client, user: impl ToString) {
    host.finish("DELETE", &format!("/v1/users/{}", escape(&user.to_string())), json!(null)).await;
}

/// The places in the back ends that have this text.
async fn stored(stack: &Stack, mark: &str) -> Vec<String> {
    let mut places = stack.database.dump().await;
    if let Some(redis) = &stack.redis {
        places.extend(redis.dump().await);
    }
    places.into_iter().filter(|(_, text)| text.contains(mark)).map(|(place, _)| place).collect()
}

/// Every page on which a host can show a user.
async fn shown(host: &Host, moments: &[i64]) -> String {
    let pages = ["/v1/hot?scope=fleet", "/v1/hot/snapshot", "/v1/hot/rules", "/v1/posts/1"];
    let pages = pages.into_iter().chain(["/v1/reactions/vote/a?recent=3"]).map(String::from);
    let past = moments.iter().map(|at| format!("/dashboard/overview?scope=fleet&at={at}"));
    let mut text = String::new();
    for page in pages.chain(past).chain(["/dashboard/excerpt?buckets=512".into()]) {
        let reply = host.call("GET", &page).await;
        assert_eq!(reply.status, 200, "{page}: {}", reply.text());
        text += &reply.text();
    }
    text
}

fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

async fn nothing_names_a_user_once_the_erasure_is_done(stack: Stack) {
    let flags = [&JWT_FLAGS[..], &["--hot-width=512"]].concat();
    let (first, second) = join(stack.host_with(&flags), stack.host_with(&flags)).await;
    let mut departed = stack.host_with(&flags).await;
    declare(&first).await;
    first.put_post(1, json!({"author_id": NUMBER.to_string()})).await.ok();
    first.put_post(2, json!({"author_id": TEXT})).await.ok();
    let users = [NUMBER.to_string(), TEXT.into(), "ann".into()];
    let reactions =
        [("post", "1", "like"), ("vote", "a", "up"), ("emoji", "b", "🎉"), ("vote", "c", "up")];
    let all = users.iter().cartesian_product(reactions);
    batch(&first, all.map(|(user, (name, id, kind))| item(name, id, kind, user))).await;
    expect_counts(&second, "vote/c", json!({"up": 3, "down": 0})).await;
    // As if the target had been deleted, and its rows not purged yet.
    stack.database.query("DELETE FROM thumbup_target WHERE name = 'vote:c'").await;
    let cookie = second.log_in(NUMBER).await;
    let lines = format!(
        "{NUMBER} 9 1 5 refused\n8 9 1 5 refused\nZo%C3%AB%20O''Hara%40xq7.example a:b -4 1 1 5 no"
    );
    stack
        .database
        .query(&format!("INSERT INTO thumbup_dead_letter VALUES (0, 0, 1, '{lines}')"))
        .await;
    for key in
        [format!("thumb:{NUMBER}:1"), format!("thumb:{}:vote:a", escape(TEXT)), "post:1".into()]
    {
        first.call("PUT", &format!("/v1/hot/{}/pin", escape(&key))).await.ok();
    }
    let mut moments = Vec::new();
    for host in [&departed, &first, &second] {
        eventually("the dashboard has recorded both users", async || {
            for user in &users {
                host.as_user(user, "GET", "/v1/reactions/vote/a?recent=3").await.ok();
            }
            let at = now_ms();
            let page = host.call("GET", &format!("/dashboard/overview?at={at}")).await.text();
            let has_both = MARKS.iter().all(|mark| page.contains(mark));
            moments.extend(has_both.then_some(at));
            has_both
        })
        .await;
    }
    departed.process.kill();
    for mark in MARKS {
        assert!(
            stored(&stack, mark).await.len() >= 3 && shown(&second, &moments).await.contains(mark)
        );
    }

    let started = first.call("DELETE", &format!("/v1/users/{NUMBER}")).await;
    assert_eq!((started.status, started.header("retry-after")), (202, "1"));
    let with_cookie = second.anonymous("PUT", "/v1/posts/1/like").header("cookie", &cookie);
    assert_eq!(Reply::of(with_cookie).await.status, 401);
    join(erase(&first, NUMBER), erase(&first, TEXT)).await;

    for mark in MARKS {
        assert_eq!(stored(&stack, mark).await, [""; 0], "{mark}");
        assert!(!shown(&first, &moments).await.contains(mark), "{mark}");
        // A host that the machine has starved is as good as frozen, and catches up when it runs.
        eventually("the other host has forgotten", async || {
            !shown(&second, &moments).await.contains(mark)
        })
        .await;
    }
    assert!(shown(&second, &moments).await.contains("thumb:ann:vote:a"));
    assert_eq!(
        stack.database.query("SELECT payload FROM thumbup_dead_letter").await,
        [["8 9 1 5 refused"]]
    );
    assert_eq!(
        second.call("GET", "/v1/hot/rules").await.ok()["rules"].as_array().unwrap().len(),
        1
    );
    expect_counts(&second, "vote/a", json!({"up": 1, "down": 0})).await;
    expect_counts(&second, "post/1", json!({"like": 1})).await;
    assert_eq!(stack.database.miscounted().await, 0);
    for post in [1, 2] {
        assert_eq!(second.read(post).await.ok()["author_id"], json!(null));
    }

    let afresh = second.anonymous("PUT", "/v1/posts/1/like").bearer_auth(token(NUMBER));
    assert_eq!(Reply::of(afresh).await.ok()["changed"], true);
    assert_eq!(first.call("DELETE", &format!("/v1/users/{NUMBER}")).await.status, 202);
}

#[tokio::test]
async fn a_like_that_reaches_redis_after_the_erasure_brings_nothing_back() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let (mut slow, _database, redis) = stack.proxied_host(&[]).await;
    let host = stack.host().await;
    host.create_posts([1, 2]).await;
    assert!(slow.like(NUMBER, 1).await);
    redis.set_trap("7340019283746501 post:2 1 ", Trap::Hold);
    let client = Client::new(slow.port);
    let like = tokio::spawn(async move { client.set_like(NUMBER, 2, true).await });
    redis.sprung().await;
    slow.process.freeze();
    erase(&host, NUMBER).await;
    redis.heal();
    slow.process.thaw();
    like.await.unwrap();

    host.like(8, 2).await;
    stack.database.expect_rows(1).await;
    eventually("the late like has left", async || stored(&stack, MARKS[0]).await.is_empty()).await;
    assert_eq!(host.read_as(NUMBER, 2).await.ok()["liked"], false);
}

#[tokio::test]
async fn an_erasure_waits_for_the_journal() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let host = stack.host().await;
    host.create_posts([1]).await;
    assert!(host.like(NUMBER, 1).await && host.unlike(NUMBER, 1).await);
    let held = stack.database.hold_up_flushes().await;
    assert!(host.like(NUMBER, 1).await);
    eventually("the erasure is overdue", async || {
        assert_eq!(host.call("DELETE", &format!("/v1/users/{NUMBER}")).await.status, 202);
        host.metric("thumbup_erasure_oldest_seconds").await >= 7
    })
    .await;
    assert!(!host.process.log().contains(MARKS[0]));
    drop(held);
    erase(&host, NUMBER).await;
    assert_eq!(stored(&stack, MARKS[0]).await, [""; 0]);
}

#[tokio::test]
async fn a_large_erasure_survives_a_crash_and_holds_up_neither_likes_nor_other_erasures() {
    const POSTS: i64 = 30_000;
    let stack = Stack::start(Kind::MysqlJournal).await;
    let (mut host, database) = (stack.host().await, &stack.database);
    database.insert_posts(1..=POSTS).await;
    database
        .query(&format!("INSERT INTO thumb (userId, blogId) SELECT {NUMBER}, id FROM blog"))
        .await;
    database
        .query(&format!("UPDATE blog SET thumbCount = 1, userId = IF(id <= 600, {NUMBER}, 0)"))
        .await;
    let left = format!("SELECT COUNT(*) FROM thumb WHERE userId = {NUMBER}");

    assert_eq!(host.call("DELETE", &format!("/v1/users/{NUMBER}")).await.status, 202);
    eventually("the erasure has begun", async || database.number(&left).await < POSTS).await;
    host.process.kill();
    assert!(database.number(&left).await > 0);
    assert_eq!(database.miscounted().await, 0);

    // The erasure is stuck on the last post for as long as this lasts.
    let thumbup_tests::Database::Mysql(server) = database else { unreachable!() };
    let mut lock = server.connect("thumbup").await;
    let sql = format!("BEGIN; SELECT 1 FROM blog WHERE id = {POSTS} FOR UPDATE; DO 0");
    mysql_async::prelude::Queryable::query_drop(&mut lock, sql).await.unwrap();
    host.restart().await;
    let (likes, is_done) = (Cell::new(0), Cell::new(false));
    let liking = async {
        while !is_done.get() {
            assert!(host.like(likes.get() + 100, likes.get() * 97 % 20_000 + 1).await);
            likes.set(likes.get() + 1);
        }
    };
    let erasing = async {
        erase(&host, 9).await;
        assert!(database.number(&left).await > 0);
        drop(lock);
        erase(&host, NUMBER).await;
        is_done.set(true);
    };
    join(liking, erasing).await;
    database.expect_rows(likes.get()).await;
    assert_eq!(stored(&stack, MARKS[0]).await, [""; 0]);
}
