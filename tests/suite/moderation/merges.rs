//! Merges of targets, of users and of guests.

use thumbup_tests::{Kind, token};

use super::*;

on_every_stack!(a_merge_counts_each_user_once_and_keeps_the_times);

async fn a_merge_counts_each_user_once_and_keeps_the_times(stack: Stack) {
    let site = Site::start(stack).await;
    let [first, second] = &site.hosts;
    for votes in ["a up ann, b up bo, a up cy, a down di", "b down ann, a down bo, b up cy"] {
        site.vote(votes).await;
        // So that the later reaction has the later time.
        thumbup_tests::sleep_ms(5).await;
    }
    assert_eq!(first.call("PUT", "/v1/targets/vote/b/lock").await.status, 204);
    first.finish("POST", "/v1/targets/vote/a/merge", json!({"into": "b"})).await;
    assert_eq!(
        second.as_user("di", "GET", "/v1/reactions/vote/b").await.ok()["mine"],
        json!(["down"])
    );
    site.expect("b down ann, b down bo, b up cy, b down di").await;
    site.expect_last_events(&["target.merged a b"]).await;
    assert_eq!(site.events().await.iter().filter(|it| it.starts_with("reaction.")).count(), 7);

    site.vote("a up ann, a up cy, c up ann").await;
    second.finish("POST", "/v1/users/ann/merge", json!({"into": "cy"})).await;
    site.expect("a up cy, b down bo, b up cy, b down di, c up cy").await;
    site.expect_last_events(&["user.merged ann cy"]).await;

    // A numbered user's likes of posts are in a table of their own.
    site.import("post,1,like,7,2021-03-04 05:06:07\npost,1,like,bo,2021-03-05 05:06:07\n").await;
    first.finish("POST", "/v1/targets/post/1/merge", json!({"into": 2})).await;
    first.finish("POST", "/v1/users/7/merge", json!({"into": "di"})).await;
    first.finish("POST", "/v1/users/bo/merge", json!({"into": 8})).await;
    let likers = json!([
        {"user_id": "8", "liked_at": "2021-03-05T05:06:07Z"},
        {"user_id": "di", "liked_at": "2021-03-04T05:06:07Z"},
    ]);
    assert_eq!(second.call("GET", "/v1/posts/2/likers").await.ok()["items"], likers);
    assert_eq!(second.call("GET", "/v1/trending/post").await.ok()["items"], json!([]));
    assert_eq!(second.read_as(8, 2).await.ok()["like_count"], 2);
    assert_eq!(site.stack.database.miscounted().await, 0);
}

async fn merge_guest(host: &Client, user: i64, guest_token: &str) -> Reply {
    let request = host.anonymous("POST", "/v1/me/merge").bearer_auth(token(user));
    Reply::of(request.body(json!({"guest_token": guest_token}).to_string())).await
}

#[tokio::test]
async fn a_guests_reactions_go_to_their_account_unless_either_is_banned() {
    let site = Site::start(Stack::start(Kind::SqliteJournal).await).await;
    let [first, second] = &site.hosts;
    let (guest_token, guest) = new_guest(first).await;
    for banned in [&*guest, "7"] {
        let path = format!("/v1/users/{banned}/ban");
        first.finish("PUT", &path, NO_BODY).await;
        refused(merge_guest(second, 7, &guest_token).await, 403, &format!("{banned:?} is banned"));
        first.finish("DELETE", &path, NO_BODY).await;
    }
    let forged = format!("{}x", &guest_token[..guest_token.len() - 1]);
    for (given, cause) in
        [(&*token(8), "has signed in"), (&forged, "not from here"), ("8", "not a guest's")]
    {
        refused(merge_guest(second, 7, given).await, 400, cause);
    }
    eventually("it is done", async || merge_guest(second, 7, &guest_token).await.status == 204)
        .await;
    site.expect("c up 7").await;
}

/// The job can take no step while the result is kept.
async fn hold_post(site: &Site, post: i64) -> tokio_postgres::Client {
    let client = site.stack.database.postgres().connect().await;
    client
        .batch_execute(&format!("BEGIN; SELECT 1 FROM blog WHERE id = {post} FOR UPDATE"))
        .await
        .unwrap();
    client
}

#[tokio::test]
async fn a_running_merge_refuses_changes_of_its_source_and_merges_that_cross_it() {
    let site = Site::start(Stack::start(Kind::PostgresJournal).await).await;
    let [first, second] = &site.hosts;
    site.import("post,1,like,ann,2021-03-04\nvote,a,up,bo,2021-03-04\n").await;
    let held = hold_post(&site, 1).await;
    let merge = async |from: &str, into: &str| {
        second.send("POST", &format!("/v1/users/{from}/merge"), json!({"into": into})).await
    };
    assert_eq!(merge("ann", "bo").await.status, 202);
    refused(first.react("ann", "vote/b/up", true).await, 409, "is being merged");
    for (from, into) in [("bo", "ann"), ("ann", "cy"), ("bo", "cy"), ("cy", "ann")] {
        refused(merge(from, into).await, 409, "cross another merge");
    }
    site.vote("b up bo").await;
    assert_eq!(first.call("DELETE", "/v1/users/bo").await.status, 202);
    refused(merge("cy", "bo").await, 409, "is being erased");
    drop(held);
    first.finish("DELETE", "/v1/users/bo", NO_BODY).await;
    assert_eq!(site.rows("SELECT * FROM reactions").await, BTreeSet::new());
    site.vote("b up ann").await;
}

#[tokio::test]
async fn a_merge_that_the_database_refuses_frees_its_source() {
    let site = Site::start(Stack::start(Kind::Sqlite).await).await;
    let host = &site.hosts[0];
    site.stack
        .database
        .add_trigger("only_members", "NEW.userId = 9", "SELECT RAISE(ABORT, 'no')")
        .await;
    assert!(host.like(7, 1).await);
    eventually("the refusal is told", async || {
        host.send("POST", "/v1/users/7/merge", json!({"into": 9})).await.status == 422
    })
    .await;
    assert!(!host.like(7, 1).await && host.like(7, 2).await);
}

#[tokio::test]
async fn a_ban_ends_a_merge_from_its_user_and_a_deletion_waits_for_one() {
    let site = Site::start(Stack::start(Kind::Postgres).await).await;
    let host = &site.hosts[0];
    site.vote("a up ann, c up di").await;
    // No job can be claimed, and so none takes a step.
    let trigger = "CREATE FUNCTION idle() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN NEW.dueMs := 9e18; RETURN NEW; END $$; \
                   CREATE TRIGGER idle BEFORE INSERT ON thumbup_job FOR EACH ROW EXECUTE FUNCTION idle()";
    site.stack.database.query(trigger).await;
    let merge = async |path: &str, into: &str| {
        host.send("POST", &format!("/v1/{path}/merge"), json!({"into": into})).await
    };
    assert_eq!(merge("users/ann", "bo").await.status, 202);
    assert_eq!(merge("targets/vote/c", "b").await.status, 202);
    assert_eq!(host.call("PUT", "/v1/users/ann/ban").await.status, 202);
    refused(merge("users/ann", "bo").await, 403, "is banned");
    for id in ["b", "c"] {
        refused(
            host.call("DELETE", &format!("/v1/reactions/vote/{id}")).await,
            409,
            "is being merged",
        );
    }
    site.stack.database.query("DROP TRIGGER idle ON thumbup_job; UPDATE thumbup_job SET dueMs = 0 WHERE subject <> ''").await;
    site.expect("b up di").await;
    host.finish("DELETE", "/v1/users/ann/ban", NO_BODY).await;
    site.expect("a up ann, b up di").await;
}

on_each_engine!(the_latest_reaction_wins_over_two_merges);

async fn the_latest_reaction_wins_over_two_merges(stack: Stack) {
    let site = Site::start(stack).await;
    site.import("vote,a,up,ann,2021-03-01\nvote,b,down,ann,2021-03-02\nvote,c,up,ann,2021-03-03\n")
        .await;
    for from in ["c", "b"] {
        site.hosts[0]
            .finish("POST", &format!("/v1/targets/vote/{from}/merge"), json!({"into": "a"}))
            .await;
    }
    let only =
        json!({"type": "vote", "id": "a", "kind": "up", "reacted_at": "2021-03-03T00:00:00Z"});
    assert_eq!(site.items("ann", "/v1/me/reactions").await, [only]);
    assert_eq!(site.stack.database.miscounted().await, 0);
}
