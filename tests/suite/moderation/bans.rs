//! Bans, and the removal of a user's reactions.

use thumbup_tests::{Kind, Trap, token};

use super::*;

on_every_stack!(a_ban_hides_and_its_lifting_restores, a_removal_takes_only_what_it_names);

async fn a_ban_hides_and_its_lifting_restores(stack: Stack) {
    let site = Site::start(stack).await;
    let [first, second] = &site.hosts;
    site.vote("a up 7, a up ann, b down 7, c up 7").await;
    assert!(second.like(7, 1).await && second.like(7, 2).await);
    site.expect("a up 7, a up ann, b down 7, c up 7").await;
    let before = site.rows("SELECT * FROM reactions WHERE id IN ('a', 'b', '1')").await;

    first.finish("PUT", "/v1/users/7/ban", NO_BODY).await;
    let with_token = second.anonymous("PUT", "/v1/posts/1/like").bearer_auth(token(7));
    refused(Reply::of(with_token).await, 403, "the user is banned");
    refused(second.react("7", "vote/a/up", false).await, 403, "the user is banned");
    let items =
        ["7", "bo"].map(|user| json!({"type": "vote", "id": "b", "kind": "up", "user_id": user}));
    let batch = second.send("POST", "/v1/reactions", json!({"items": items})).await.ok();
    assert_eq!(
        (&batch["items"][0]["status"], &batch["items"][1]["changed"]),
        (&json!(403), &json!(true))
    );
    site.expect("a up ann, b up bo").await;
    assert!(site.events().await.contains(&"user.banned 7 false".into()));
    let post = second.read_as(7, 1).await.ok();
    assert_eq!((&post["liked"], &post["like_count"]), (&json!(false), &json!(0)));

    assert_eq!(first.call("DELETE", "/v1/reactions/vote/c").await.status, 204);
    assert_eq!(first.call("DELETE", "/v1/posts/2").await.status, 204);
    first.finish("DELETE", "/v1/users/7/ban", NO_BODY).await;
    assert_eq!(second.react("7", "vote/a/up", true).await.ok()["changed"], false);
    site.expect("a up 7, a up ann, b down 7, b up bo").await;
    let after = site.rows("SELECT * FROM reactions WHERE user_id <> 'bo'").await;
    assert_eq!(after, before, "they keep their times");

    first.finish("PUT", "/v1/users/7/ban", json!({"keep_reactions": true})).await;
    refused(second.react("7", "vote/a/down", true).await, 403, "banned");
    site.expect_last_events(&["user.banned 7 true"]).await;
    site.expect("a up 7, a up ann, b down 7, b up bo").await;
}

async fn a_removal_takes_only_what_it_names(stack: Stack) {
    let site = Site::start(stack).await;
    let [first, second] = &site.hosts;
    site.import("post,1,like,7,2021-03-04 05:06:06\npost,2,like,7,2021-03-04 05:06:07\n").await;
    site.vote("a up 7, a up ann, b down 7, c up ann").await;
    assert_eq!(first.call("PUT", "/v1/targets/vote/a/lock").await.status, 204);

    first.finish("DELETE", "/v1/users/7/reactions?type=vote&since=2999-01-01", NO_BODY).await;
    first
        .finish(
            "DELETE",
            "/v1/users/7/reactions?type=post&since=2021-03-04T07:06:07+02:00",
            NO_BODY,
        )
        .await;
    assert_eq!(
        site.rows("SELECT id FROM reactions WHERE user_id = '7'").await.iter().join(""),
        "1ab"
    );
    second.finish("DELETE", "/v1/users/7/reactions?since=2022-01-01", NO_BODY).await;
    site.expect("a up ann, c up ann").await;
    assert_eq!(first.read_as(7, 1).await.ok()["liked"], true);
    second.finish("DELETE", "/v1/users/7/reactions", NO_BODY).await;
    assert_eq!(first.read_as(7, 1).await.ok()["liked"], false);

    site.vote("b up 7").await;
    let ids = ["a", "b"].map(String::from).into_iter().chain((2..1_000).map(|it| it.to_string()));
    let deletion = json!({"type": "vote", "ids": ids.collect_vec()});
    assert_eq!(first.send("POST", "/v1/targets/delete", deletion).await.status, 204);
    site.expect("c up ann").await;
}

#[tokio::test]
async fn lifting_a_ban_restores_only_what_the_type_now_allows() {
    let site = Site::start(Stack::start(Kind::Sqlite).await).await;
    let host = &site.hosts[0];
    host.declare("emoji", json!({"kinds": ["x", "y", "z"]})).await;
    let rows = ["x,ann,2021-01-02", "y,ann,2021-01-01", "z,ann,2021-01-03"];
    site.import(&rows.map(|row| format!("emoji,e,{row}\n")).concat()).await;
    host.finish("PUT", "/v1/users/ann/ban", NO_BODY).await;
    host.declare("emoji", json!({"kinds": ["x", "y"], "exclusive": true})).await;
    host.finish("DELETE", "/v1/users/ann/ban", NO_BODY).await;
    assert_eq!(
        host.as_user("ann", "GET", "/v1/reactions/emoji/e").await.ok()["counts"],
        json!({"x": 1, "y": 0})
    );
    assert_eq!(site.stack.database.number("SELECT COUNT(*) FROM thumbup_hidden").await, 0);
}

#[tokio::test]
async fn an_erasure_leaves_of_a_ban_only_its_digest() {
    let site = Site::start(Stack::start(Kind::PostgresJournal).await).await;
    let host = &site.hosts[0];
    site.vote("a up spammer, a up ann, b up other").await;
    host.finish("POST", "/v1/users/other/merge", json!({"into": "spammer"})).await;
    host.finish("PUT", "/v1/users/spammer/ban", NO_BODY).await;
    host.finish("DELETE", "/v1/users/spammer", NO_BODY).await;
    let stored = [site.stack.database.dump().await, site.stack.redis().dump().await].concat();
    let naming = stored.iter().filter(|(_, text)| text.contains("spammer")).map(|it| &it.0);
    assert_eq!(naming.collect_vec(), ["thumbup_event"]);
    let events = site.events().await;
    assert_eq!(
        events.iter().filter(|it| it.contains("spammer")).collect_vec(),
        ["user.erased spammer"]
    );
    assert!(events.contains(&"user.merged other null".into()), "{events:?}");
    refused(site.hosts[1].react("spammer", "vote/a/up", true).await, 403, "banned");

    host.finish("DELETE", "/v1/users/spammer/ban", NO_BODY).await;
    site.expect("a up ann").await;
    site.vote("a up spammer").await;
}

#[tokio::test]
async fn a_host_that_has_not_heard_of_a_ban_or_a_lock_acknowledges_nothing_against_it() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let (deaf, database, _redis) = stack.proxied_host(&[]).await;
    let host = stack.host().await;
    host.create_posts([1]).await;
    assert!(deaf.like(7, 1).await && deaf.like(8, 1).await);
    deaf.heat(1).await;
    database.cut();
    assert!(deaf.unlike(8, 1).await, "the journal needs no database");
    host.finish("PUT", "/v1/users/7/ban", json!({"keep_reactions": true})).await;
    assert_eq!(host.call("PUT", "/v1/targets/post/1/lock").await.status, 204);
    assert_eq!(deaf.set_like(7, 1, false).await.status, 503);
    assert_eq!(deaf.set_like(8, 1, true).await.status, 503);
    database.heal();
    eventually("it has heard", async || deaf.set_like(7, 1, false).await.status == 403).await;
    stack.database.expect_rows(1).await;
}

#[tokio::test]
async fn a_like_in_flight_is_refused_once_the_ban_is_answered() {
    for kind in [Kind::Mysql, Kind::MysqlJournal] {
        let mut stack = Stack::start(kind).await;
        let (slow, database, redis) = stack.proxied_host(&[]).await;
        let host = stack.host().await;
        host.create_posts([1, 2]).await;
        assert!(slow.like(7, 1).await);
        let (link, text) =
            if kind.is_journal() { (&redis, "7 post:2 1 ") } else { (&database, "FOR UPDATE") };
        link.set_trap(text, Trap::Hold);
        let client = (*slow).clone();
        let like = tokio::spawn(async move { client.set_like(7, 2, true).await });
        link.sprung().await;
        host.finish("PUT", "/v1/users/7/ban", json!({"keep_reactions": true})).await;
        link.heal();
        assert_ne!(like.await.unwrap().status, 200);
        assert!(slow.like(8, 2).await);
        stack.database.expect_rows(2).await;
    }
}

#[tokio::test]
async fn what_the_journal_acknowledged_before_a_ban_is_hidden_and_not_lost() {
    let site = Site::start(Stack::start(Kind::MysqlJournal).await).await;
    let host = &site.hosts[0];
    site.vote("a up ann").await;
    site.expect("a up ann").await;
    let held = site.stack.database.hold_up_flushes().await;
    site.vote("a down ann, b up ann").await;
    assert_eq!(host.call("PUT", "/v1/users/ann/ban").await.status, 202);
    refused(site.hosts[1].react("ann", "vote/c/up", true).await, 403, "banned");
    drop(held);
    host.finish("PUT", "/v1/users/ann/ban", NO_BODY).await;
    site.expect("").await;
    host.finish("DELETE", "/v1/users/ann/ban", NO_BODY).await;
    site.expect("a down ann, b up ann").await;
}

#[tokio::test]
async fn an_erasure_leaves_the_feeds_last_count_right_and_a_later_ban_names_nobody() {
    let site = Site::start(Stack::start(Kind::Sqlite).await).await;
    let host = &site.hosts[0];
    site.vote("a up spammer, a up bo").await;
    host.react("spammer", "vote/a/up", false).await.ok();
    host.finish("DELETE", "/v1/users/spammer", NO_BODY).await;
    host.finish("PUT", "/v1/users/spammer/ban", NO_BODY).await;
    refused(host.react("spammer", "vote/a/up", true).await, 403, "banned");
    site.expect("a up bo").await;
    site.expect_last_events(&["count.changed a up 1", "user.erased spammer"]).await;
    assert!(
        !String::from_utf8(site.stack.run("export", &[]).await.stdout).unwrap().contains("spammer")
    );
}

on_each_engine!(a_reaction_that_the_database_refuses_does_not_keep_a_ban_from_being_lifted);

async fn a_reaction_that_the_database_refuses_does_not_keep_a_ban_from_being_lifted(stack: Stack) {
    let site = Site::start(stack).await;
    let (host, database) = (&site.hosts[0], &site.stack.database);
    site.vote("a up 7").await;
    assert!(host.like(7, 1).await && host.like(7, 2).await);
    host.finish("PUT", "/v1/users/7/ban", NO_BODY).await;
    database.query("CREATE TABLE never (id INT NOT NULL)").await;
    database.add_trigger("closed", "NEW.blogId = 1", "INSERT INTO never VALUES (NULL)").await;
    host.finish("DELETE", "/v1/users/7/ban", NO_BODY).await;
    assert_eq!(
        site.rows("SELECT type, id FROM reactions").await.iter().join(", "),
        "post 2, vote a"
    );
    site.vote("b up 7").await;
}

#[tokio::test]
async fn without_the_journal_a_job_needs_no_redis() {
    let mut site = Site::start(Stack::start(Kind::Postgres).await).await;
    site.import(&String::from_iter((0..600).map(|id| format!("vote,{id},up,ann,2021-03-04\n"))))
        .await;
    site.stack.redis.as_mut().unwrap().process.kill();
    eventually("the ban is done", async || {
        let status = site.hosts[0].call("PUT", "/v1/users/ann/ban").await.status;
        assert_ne!(status, 503);
        status == 204
    })
    .await;
    assert_eq!(site.rows("SELECT * FROM reactions").await, BTreeSet::new());
}
