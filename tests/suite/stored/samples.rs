//! Release 0.1.0 wrote the files `data/format-1.*`.
//!
//! For MySQL it was killed after the same requests on two set-ups: without Redis, and with a journal
//! that a lock on `thumbup_cursor` kept from flushing the last six changes. The Redis file has each
//! key as the commands that make it, without a lifetime.
//!
//! The files `data/format-2.*` hold the first reactions of `mixed_data`, a deleted target, a bar and a
//! text user's login. The journal also has the later reactions, unflushed.

use serde_json::{Value, json};
use thumbup_tests::{Database, Host, RedisServer, Reply, eventually};

use super::{expect_no_drift, journal_args, load_mysql, load_redis, load_sqlite, start_host};
use crate::mixed_data;

/// The least id that a double cannot hold.
const BIG: i64 = 9_007_199_254_740_993;
/// When the journal took its unflushed likes.
const JOURNALED_AT: i64 = 1_798_317_773;
/// The replication id of the Redis that held the keys. Cached values have the start of it.
const REPLICATION_ID: &str = "a165cc68f3d4b7575beed23dbcfc67724e81d772";
const REPLICATION_ID_2: &str = "6d892b89fffdad66b46cd2e5c6be70ef45242d87";

#[tokio::test]
async fn sqlite_of_format_1_opens_whole() {
    let file = load_sqlite("format-1.sqlite");
    let database = format!("--database={}", file.url());
    let host = Host::start(&[database.clone(), "--dev-login".into()]).await;

    expect_posts_and_user(&host).await;
    assert_eq!(host.call("GET", "/v1/hot/rules").await.ok()["rules"][0]["key"], "post:1");
    assert!(!host.like(7, 1).await && host.unlike(7, 1).await && host.like(9, 1).await);
    expect_no_drift(&[database]).await;
}

#[tokio::test]
async fn mysql_of_format_1_opens_whole() {
    let database = load_mysql("format-1.mysql.sql").await;
    let args = [format!("--database={}", database.url())];
    let host = start_host(&args).await;

    expect_history(&host, &database, "7.8e88fcbce0a5a175a64fd65ec7b957ed").await;
    expect_no_drift(&args).await;
}

#[tokio::test]
async fn a_journal_of_format_1_is_taken_over_on_a_running_redis() {
    let redis = RedisServer::start("").await;
    load_format_1(&redis, &redis.info("master_replid").await).await;
    assert_eq!(take_over_journal(&redis).await, 0);
}

#[tokio::test]
async fn a_journal_of_format_1_is_taken_over_after_redis_restarted() {
    let redis = RedisServer::start("").await;
    load_format_1(&redis, REPLICATION_ID).await;
    assert_eq!(take_over_journal(&redis).await, 16);
}

#[tokio::test]
async fn sqlite_of_format_2_opens_whole() {
    let database = load_sqlite("format-2.sqlite");
    let args = [format!("--database={}", database.url())];
    let host = start_host(&args).await;

    mixed_data::expect_first(&host).await;
    mixed_data::later_reactions(&host).await;
    let cookie = "fffe61919cf3874e872ee4b43fd1ee7f-8ef4-0a85650ecbf3492b8e09";
    expect_format_2(&host, &database, cookie).await;
    expect_no_drift(&args).await;
}

#[tokio::test]
async fn a_journal_of_format_2_is_taken_over() {
    let redis = RedisServer::start("").await;
    let keys = "format-2.journal.redis.jsonl";
    let ids = [REPLICATION_ID_2, &redis.info("master_replid").await];
    load_redis(&redis, keys, ids).await;
    let database = load_mysql("format-2.journal.mysql.sql").await;
    let args = journal_args(&database, &redis);
    let host = start_host(&args).await;

    let cookie = "c54146767de710c103c1dba68c47f407-74a1-cc30330c29c6abcd5f51";
    expect_format_2(&host, &database, cookie).await;
    let journaled = "SELECT userId FROM thumbup_reaction WHERE createTime = 1798368443623";
    assert_eq!(database.query(journaled).await, [["ana"]]);
    assert_eq!(host.metric("thumbup_journal_recoveries_total").await, 0);
    expect_no_drift(&args).await;
}

async fn expect_format_2(host: &Host, database: &Database, secret: &str) {
    mixed_data::expect_later(host, database).await;
    let gone = host.as_user("ana", "GET", "/v1/reactions/vote/gone").await.ok();
    assert_eq!(json!([gone["counts"]["up"], gone["mine"]]), json!([0, []]));
    assert_eq!(host.call("GET", "/v1/types/vote").await.ok()["exclusive"], true);
    assert_eq!(host.call("GET", "/v1/hot/rules").await.ok()["rules"][0]["key"], "vote:Cafe");
    let cookie = format!("thumbup_login=an%C3%A1.{secret}");
    let request = host.anonymous("GET", "/v1/reactions/post/70").header("cookie", cookie);
    assert_eq!(Reply::of(request).await.ok()["mine"], json!(["like"]));
}

async fn load_format_1(redis: &RedisServer, replication_id: &str) {
    let keys = "format-1.journal.redis.jsonl";
    load_redis(redis, keys, [REPLICATION_ID, replication_id]).await;
}

/// Returns how many partitions were recovered.
async fn take_over_journal(redis: &RedisServer) -> i64 {
    let database = load_mysql("format-1.journal.mysql.sql").await;
    let args = journal_args(&database, redis);
    let host = start_host(&args).await;
    assert_eq!(host.read(3).await.ok()["title"], "Post 3");

    let journaled =
        format!("SELECT COUNT(*) FROM thumb WHERE createTime = FROM_UNIXTIME({JOURNALED_AT})");
    eventually("the likes arrive with their own time", async || {
        database.number(&journaled).await == 2
    })
    .await;
    expect_history(&host, &database, "7.ecac1dd33010590ecfc6bfb436b8db46").await;
    expect_no_drift(&args).await;
    assert_eq!(database.number("SELECT COUNT(*) FROM thumbup_dead_letter").await, 0);
    host.metric("thumbup_journal_recoveries_total").await
}

/// What every fixture has.
async fn expect_posts_and_user(host: &Host) {
    let post = host.read_as(7, BIG).await.ok();
    let fields = ["title", "content", "cover_img", "author_id", "like_count", "liked"];
    assert_eq!(
        Value::from_iter(fields.map(|it| post[it].clone())),
        json!(["Größe 👍", "Text", "a.png", "7", 2, true])
    );
    assert!(post["created_at"].as_str().unwrap().starts_with("2026-"));
    assert_eq!(host.read(2).await.status, 410);
    let user = host.as_user(7, "GET", "/api/user/get/login").await.ok();
    assert_eq!(user["data"]["username"], "seven");
    let likes = host.as_user(7, "GET", "/v1/me/likes").await.ok();
    assert_eq!(likes["items"].as_array().unwrap().len(), 2);
}

/// What the requests behind both MySQL fixtures add up to. Users 8 and 9 took back their likes of
/// post 1, and had liked post 2 before it was deleted.
async fn expect_history(host: &Host, database: &Database, cookie: &str) {
    let likes = [(7, 1), (7, BIG), (8, BIG), (BIG, 1)];
    let rows = likes.map(|(user, post)| vec![user.to_string(), post.to_string()]);
    eventually("the rows are those of the standing likes", async || {
        database.query("SELECT userId, blogId FROM thumb ORDER BY 1, 2").await == rows
    })
    .await;
    assert_eq!(database.miscounted().await, 0);
    eventually("the count is fresh", async || host.read(BIG).await.ok()["like_count"] == 2).await;
    expect_posts_and_user(host).await;
    for user in [7, 8, 9, BIG] {
        for post in [1, 3, BIG] {
            let liked = likes.contains(&(user, post));
            assert_eq!(host.read_as(user, post).await.ok()["liked"], liked, "{user} {post}");
        }
    }

    let rules = host.call("GET", "/v1/hot/rules").await.ok();
    let rules = rules["rules"].as_array().unwrap();
    for (key, kind) in [("post:1", "pin"), ("post:4", "bar")] {
        assert!(rules.iter().any(|rule| rule["key"] == key && rule["rule"] == kind), "{rules:?}");
    }

    let with_cookie = async |method, path| {
        let cookie = format!("thumbup_login={cookie}");
        Reply::of(host.anonymous(method, path).header("cookie", cookie)).await
    };
    assert_eq!(with_cookie("DELETE", "/v1/posts/1/like").await.ok()["changed"], true);
    assert_eq!(with_cookie("POST", "/v1/logout").await.status, 204);
    assert_eq!(with_cookie("PUT", "/v1/posts/1/like").await.status, 401);
    assert!(!host.like(BIG, 1).await && host.like(8, 1).await && host.like(9, 3).await);
    eventually("the new likes are stored", async || {
        database.number("SELECT COUNT(*) FROM thumb WHERE userId = 7").await == 1
    })
    .await;
    database.expect_rows(5).await;
}
