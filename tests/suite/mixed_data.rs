//! `check` and `switch` on reactions of every sort, with a sample that other tests share.

use serde_json::{Value, json};
use thumbup_tests::{Database, Host, Kind, Stack, eventually};

use crate::starting::assert_says;

/// A user, `<type>/<id>/<kind>`, and on or off. Each changes something.
type Changes = [(&'static str, &'static str, bool)];

const FIRST: &Changes = &[
    ("ana", "post/70/like", true),
    ("ana", "vote/cafe/up", true),
    ("Ana", "vote/cafe/up", true),
    ("aná", "vote/café/down", true),
    ("7", "emoji/a%2Fb%20😀/👍", true),
];
/// They name no new target, so a journal takes them without a write to the database.
const LATER: &Changes = &[
    ("ana", "post/70/like", false),
    ("Ana", "post/70/like", true),
    ("aná", "post/70/like", true),
    ("ana", "vote/cafe/down", true),
    ("aná", "vote/café/down", false),
    ("7", "emoji/a%2Fb%20😀/🎉", true),
];

async fn send(host: &Host, changes: &Changes) {
    for &(user, path, on) in changes {
        assert_eq!(host.react(user, path, on).await.ok()["changed"], true, "{user} {path}");
    }
}

async fn rows(database: &Database) -> i64 {
    database.number("SELECT COUNT(*) FROM thumbup_reaction").await
}

/// Returns once they are in the database. None is a row of `thumb`.
pub async fn first_reactions(host: &Host, database: &Database) {
    host.create_posts([70]).await;
    host.declare("vote", json!({"kinds": ["up", "down"], "exclusive": true})).await;
    host.declare("emoji", json!({"kinds": ["👍", "🎉"]})).await;
    send(host, FIRST).await;
    eventually("the reactions are stored", async || rows(database).await == 5).await;
}

pub async fn later_reactions(host: &Host) {
    send(host, LATER).await;
}

/// The counts and the user's kinds, of each target.
async fn expect(host: &Host, expected: Value) {
    let asked =
        [("ana", "post/70"), ("ana", "vote/cafe"), ("aná", "vote/café"), ("7", "emoji/a%2Fb%20😀")];
    for (index, (user, target)) in asked.into_iter().enumerate() {
        eventually(&format!("{target} is {}", expected[index]), async || {
            let seen = host.as_user(user, "GET", &format!("/v1/reactions/{target}")).await.ok();
            json!([seen["counts"], seen["mine"]]) == expected[index]
        })
        .await;
    }
}

pub async fn expect_first(host: &Host) {
    let expected = json!([
        [{"like": 1}, ["like"]],
        [{"up": 2, "down": 0}, ["up"]],
        [{"up": 0, "down": 1}, ["down"]],
        [{"👍": 1, "🎉": 0}, ["👍"]],
    ]);
    expect(host, expected).await;
}

pub async fn expect_later(host: &Host, database: &Database) {
    let expected = json!([
        [{"like": 2}, []],
        [{"up": 1, "down": 1}, ["down"]],
        [{"up": 0, "down": 0}, []],
        [{"👍": 1, "🎉": 1}, ["👍", "🎉"]],
    ]);
    expect(host, expected).await;
    eventually("the reactions are stored", async || rows(database).await == 6).await;
    assert_eq!(database.miscounted().await, 0);
}

on_every_stack!(check_finds_and_mends_counts_of_every_type);

async fn check_finds_and_mends_counts_of_every_type(stack: Stack) {
    let (host, database) = (stack.host().await, &stack.database);
    first_reactions(&host, database).await;
    assert_says(&stack.run("check", &[]).await, 0, &["1 posts, 3 other targets", "no drift"]);

    database.query("UPDATE blog SET thumbCount = 0").await;
    database.query("UPDATE thumbup_target SET counts = '1,1' WHERE name = 'vote:cafe'").await;
    assert_eq!(database.miscounted().await, 2);
    let found = ["post 70: count 0, but 1 rows", "vote cafe: count 1,1, but 2 rows", "2 drifted"];
    assert_says(&stack.run("check", &[]).await, 1, &found);
    assert_says(&stack.run("check", &["--repair"]).await, 0, &["2 repaired"]);
    assert_eq!(database.miscounted().await, 0);
    expect_first(&host).await;
}

#[tokio::test]
async fn check_finds_and_mends_a_text_user_that_redis_has_wrong() {
    let stack = Stack::start(Kind::MysqlJournal).await;
    let host = stack.host().await;
    first_reactions(&host, &stack.database).await;
    let moved = "UPDATE thumbup_reaction SET userId = 'bo' WHERE userId = 'Ana'";
    stack.database.query(moved).await;
    let found = ["user Ana: Redis has a reaction to vote cafe that the database lacks"];
    // A user is passed over until the journal is trimmed.
    eventually("it is found", async || !stack.run("check", &[]).await.status.success()).await;
    assert_says(&stack.run("check", &["--repair"]).await, 0, &found);
    assert_eq!(host.react("Ana", "vote/cafe/up", true).await.ok()["changed"], true);
}

async fn unflushed_reactions_pass_check_and_survive_a_switch(kind: Kind) {
    let stack = Stack::start(kind).await;
    let (mut host, database) = (stack.host().await, &stack.database);
    first_reactions(&host, database).await;
    let lock = database.hold_up_flushes().await;
    later_reactions(&host).await;
    assert!(host.like(7, 70).await && host.unlike(7, 70).await);
    host.process.kill();
    drop(lock);
    assert_eq!(rows(database).await, 5);

    // Redis is ahead of the rows, which is no drift.
    let waiting = stack.run("check", &["--repair"]).await;
    assert_says(&waiting, 1, &[": the journal is not draining"]);
    assert_says(&stack.run("switch", &["--ack=database"]).await, 0, &["Draining"]);
    assert_eq!((rows(database).await, database.rows().await), (6, 0));
    expect_later(&stack.host_with(&["--ack=database"]).await, database).await;

    assert_says(&stack.run("switch", &[]).await, 0, &["--ack journal"]);
    expect_later(&stack.host().await, database).await;
    assert_says(&stack.run("check", &[]).await, 0, &["no drift"]);
}

#[tokio::test]
async fn unflushed_reactions_pass_check_and_survive_a_switch_on_mysql() {
    unflushed_reactions_pass_check_and_survive_a_switch(Kind::MysqlJournal).await;
}

#[tokio::test]
async fn unflushed_reactions_pass_check_and_survive_a_switch_on_sqlite() {
    unflushed_reactions_pass_check_and_survive_a_switch(Kind::SqliteJournal).await;
}

#[tokio::test]
async fn unflushed_reactions_pass_check_and_survive_a_switch_on_postgres() {
    unflushed_reactions_pass_check_and_survive_a_switch(Kind::PostgresJournal).await;
}
