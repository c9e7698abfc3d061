//! Once a reaction is acknowledged, every host shows it to its user.

use serde_json::{Value, json};
use thumbup_tests::{Host, Kind, Stack, eventually};

use super::{feed_path, fleet};

on_every_stack!(
    a_user_sees_each_vote_at_once_on_another_host,
    a_deleted_target_starts_afresh_for_those_who_had_reacted,
);

async fn seen(host: &Host, user: &str, id: &str) -> Value {
    let one = host.as_user(user, "GET", &format!("/v1/reactions/vote/{id}")).await.ok();
    let feed = host.as_user(user, "GET", &feed_path("vote", ["other", id])).await.ok();
    assert_eq!(feed["items"][1], one);
    json!([one["mine"], one["counts"]["up"], one["counts"]["down"]])
}

async fn a_user_sees_each_vote_at_once_on_another_host(stack: Stack) {
    let [writer, reader] = fleet(&stack).await;
    writer.react("bo", "vote/hot/up", true).await.ok();
    eventually("the target is hot on the other host", async || {
        let reply = reader.call("GET", "/v1/reactions/vote/hot").await;
        reply.tier() == "l1" && reply.ok()["counts"]["up"] == 1
    })
    .await;
    for round in 0..10 {
        for (kind, on, expected) in [
            ("up", true, json!([["up"], 2, 0])),
            ("down", true, json!([["down"], 1, 1])),
            ("down", false, json!([[], 1, 0])),
        ] {
            writer.react("ann", &format!("vote/hot/{kind}"), on).await.ok();
            assert_eq!(seen(&reader, "ann", "hot").await, expected, "round {round}");
        }
        // The other host's filter has yet to hear of this one.
        writer.react("cy", &format!("vote/{round}/up"), true).await.ok();
        assert_eq!(seen(&reader, "cy", &round.to_string()).await, json!([["up"], 1, 0]));
    }
}

async fn a_deleted_target_starts_afresh_for_those_who_had_reacted(stack: Stack) {
    let [first, second] = fleet(&stack).await;
    first.react("ann", "vote/a/up", true).await.ok();
    assert_eq!(second.call("DELETE", "/v1/reactions/vote/a").await.status, 204);
    assert_eq!(seen(&first, "ann", "a").await[0], json!([]));
    assert_eq!(first.react("ann", "vote/a/up", true).await.ok()["changed"], true);
    assert_eq!(seen(&second, "ann", "a").await, json!([["up"], 1, 0]));
}

#[tokio::test]
async fn a_like_of_a_post_that_sql_deleted_and_put_back_is_stored() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host().await;
    host.create_posts([42, 43]).await;
    assert_eq!(host.read_as(7, 42).await.status, 200);
    stack.database.query("DELETE FROM blog WHERE id = 42").await;
    // Redis still has the post, so the like is acknowledged, and its flush drops it.
    assert!(host.like(7, 42).await && host.like(7, 43).await);
    stack.database.expect_rows(1).await;
    stack.database.insert_posts([42]).await;
    eventually("the like is gone", async || host.read_as(7, 42).await.ok()["liked"] == false).await;
    assert!(host.like(7, 42).await);
    stack.database.expect_rows(2).await;

    // Redis cannot know that this row has gone, and the like must still be stored.
    stack.database.query("DELETE FROM thumb WHERE blogId = 43").await;
    stack.database.query("UPDATE blog SET thumbCount = 0 WHERE id = 43").await;
    host.like(7, 43).await;
    stack.database.expect_rows(2).await;
}
