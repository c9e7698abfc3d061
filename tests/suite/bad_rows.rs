//! Tables that are another program's, and rows that the database refuses.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use serde_json::json;
use thumbup_tests::{Database, Kind, Proxy, Stack, Trap, eventually, sleep_ms};

use crate::starting::assert_refused;

on_every_stack!(
    another_programs_table_is_left_alone,
    a_refused_like_holds_up_no_other,
    a_trigger_that_fails_for_one_user_holds_up_no_other,
    a_count_never_goes_below_zero,
);

const SERVE: &[&str] = &["--listen=127.0.0.1:0"];

async fn another_programs_table_is_left_alone(stack: Stack) {
    for (table, columns, cause) in [
        ("blog", "id INT PRIMARY KEY, slug TEXT", "the table `blog` has no column thumbCount"),
        ("thumb", "id INT PRIMARY KEY, image TEXT", "the table `thumb` has no column userId"),
        ("thumb", "id INT, userId CHAR(36), blogId INT, createTime DATE", "not a whole number"),
        ("thumb", "id BIGINT, userId INT, blogId INT, createTime INT", "in the table `thumb`, "),
    ] {
        stack.database.query(&format!("CREATE TABLE {table} ({columns})")).await;
        assert_refused(&stack.run("serve", SERVE).await, cause);
        assert_eq!(stack.database.tables().await, [table]);
        stack.database.query(&format!("DROP TABLE {table}")).await;
    }
}

/// Only the users 1 to 500 have a row, and `thumb` has a foreign key to those rows.
async fn add_foreign_key(stack: &Stack) {
    drop(stack.host().await);
    let users: Vec<_> = (1..=500).map(|id| format!("({id}, '')")).collect();
    stack.database.query(&format!("INSERT INTO `user` VALUES {}", users.join(","))).await;
    let statements: &[_] = match stack.database {
        Database::Mysql(_) | Database::Vitess(_) => {
            &["ALTER TABLE thumb ADD FOREIGN KEY (userId) REFERENCES `user` (id)"]
        }
        // Left deferred, it would fail a whole batch at its commit.
        Database::Postgres(_) => {
            &["ALTER TABLE thumb ADD FOREIGN KEY (userId) REFERENCES `user` INITIALLY DEFERRED"]
        }
        Database::Sqlite(_) => &[
            "DROP TABLE thumb",
            "CREATE TABLE thumb (id INTEGER PRIMARY KEY, userId INTEGER REFERENCES user, \
             blogId INTEGER, createTime TEXT, UNIQUE (userId, blogId))",
        ],
    };
    for sql in statements {
        stack.database.query(sql).await;
    }
}

async fn a_refused_like_holds_up_no_other(stack: Stack) {
    add_foreign_key(&stack).await;
    let host = stack.host().await;
    host.create_posts([1]).await;
    let users = (1..=500).flat_map(|user| [Some(user), (user % 10 == 0).then_some(-user)]);
    join_all(users.flatten().map(async |user: i64| {
        let reply = host.set_like(if user > 0 { user } else { 1_000 - user }, 1, true).await;
        let is_told = user < 0 && !stack.kind.is_journal();
        assert_eq!(reply.status, if is_told { 422 } else { 200 }, "{}", reply.text());
        assert_eq!(reply.text().contains("foreign key"), is_told);
    }))
    .await;
    stack.database.expect_rows(500).await;

    for user in (1_010..=1_500).step_by(10) {
        let right = json!([{"post_id": "1", "like_count": 500, "liked": false}]);
        eventually("the refused like does not show", async || {
            host.as_user(user, "GET", "/v1/likes?posts=1").await.ok()["items"] == right
        })
        .await;
    }
    let letters = stack.database.query("SELECT payload FROM thumbup_dead_letter").await.concat();
    let lines: Vec<_> = letters.iter().flat_map(|letter| letter.lines()).collect();
    assert_eq!(lines.len(), if stack.kind.is_journal() { 50 } else { 0 });
    assert!(
        lines.iter().all(|line| line.contains("0 post:1 1 1 ") && line.contains("foreign key"))
    );
    assert_eq!(host.metric("thumbup_journal_recoveries_total").await, 0);
    let check = stack.run("check", &[]).await;
    let said = String::from_utf8_lossy(&check.stdout);
    assert!(check.status.success() && said.contains("dead_letter") != lines.is_empty(), "{said}");
}

#[tokio::test]
async fn a_refused_like_is_taken_back_though_its_host_dies_after_the_commit() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    add_foreign_key(&stack).await;
    let (mut host, _database, redis) = stack.proxied_host(&[]).await;
    host.create_posts([1]).await;
    redis.set_trap("overwrite", Trap::Hold);
    let client = host.clone();
    tokio::join!(client.set_like(999, 1, true), async {
        redis.sprung().await;
        host.process.kill();
        redis.cut();
    });
    let next = stack.host().await;
    eventually("it is gone", async || next.read_as(999, 1).await.json()["liked"] == false).await;
    assert_eq!(stack.database.number("SELECT COUNT(*) FROM thumbup_dead_letter").await, 1);
}

#[tokio::test]
async fn a_unique_index_a_check_or_a_small_column_refuses_only_its_own_like() {
    let stack = Stack::start(Kind::Mysql).await;
    let host = stack.host().await;
    host.create_posts(1..=3).await;
    stack.database.query("ALTER TABLE thumb MODIFY userId INT NOT NULL, ADD UNIQUE (userId)").await;
    host.put_post(3, json!({"title": "Closed"})).await.ok();
    stack.database.query("ALTER TABLE blog ADD CHECK (title <> 'Closed' OR thumbCount = 0)").await;
    host.like(1, 1).await;
    let likes = [(1, 2), (2, 3), (1 << 40, 1)].into_iter().chain((10..60).map(|user| (user, 1)));
    let replies = join_all(likes.map(|(user, post)| host.set_like(user, post, true))).await;
    let statuses: Vec<_> = replies.iter().map(|reply| reply.status).collect();
    assert_eq!(statuses, [&[422; 3][..], &[200; 50]].concat());
    stack.database.expect_rows(51).await;
}

async fn a_trigger_that_fails_for_one_user_holds_up_no_other(stack: Stack) {
    let host = stack.host().await;
    host.create_posts([1]).await;
    stack.database.query("INSERT INTO `user` VALUES (1, 'ann')").await;
    stack.database.query("CREATE TABLE notice (name VARCHAR(9) NOT NULL)").await;
    let notify = "INSERT INTO notice VALUES ((SELECT username FROM `user` WHERE id = new.userId))";
    stack.database.add_trigger("tell", "1 = 1", notify).await;
    let status = host.set_like(2, 1, true).await.status;
    assert_eq!(status, if stack.kind.is_journal() { 200 } else { 422 });
    assert!(host.like(1, 1).await);
    stack.database.expect_rows(1).await;
    eventually("it is taken back", async || host.read_as(2, 1).await.ok()["liked"] == false).await;
}

#[tokio::test]
async fn a_locked_post_fails_only_its_own_likes() {
    let mut stack = Stack::start(Kind::Mysql).await;
    let host = stack.host().await;
    host.create_posts([1, 2]).await;
    let mut other_program = stack.database.server().connect("thumbup").await;
    other_program.query_drop("BEGIN; SELECT 1 FROM blog WHERE id = 1 FOR UPDATE").await.unwrap();
    join_all((1..=100).map(async |user| {
        let reply = host.set_like(user, 1 + user % 2, true).await;
        assert_eq!(reply.status, if user % 2 == 0 { 503 } else { 200 }, "{}", reply.text());
    }))
    .await;
    // A post whose count moves is only busy, so its likes wait for the lock again.
    let next = "UPDATE blog SET thumbCount = 1 WHERE id = 1; COMMIT AND CHAIN; \
                SELECT 1 FROM blog WHERE id = 1 FOR UPDATE";
    other_program.query_drop(next).await.unwrap();
    assert_eq!(host.set_like(2, 1, true).await.status, 503);
    let release = async {
        sleep_ms(300).await;
        other_program.query_drop("ROLLBACK").await.unwrap();
    };
    assert!(tokio::join!(host.like(2, 1), release).0);
}

#[tokio::test]
async fn check_reports_a_journal_that_is_not_draining() {
    let mut stack = Stack::start(Kind::MysqlJournal).await;
    let link = Proxy::start(stack.database.server().port).await;
    let url = format!("--database=mysql://root@127.0.0.1:{}/thumbup", link.port);
    let mut host = stack.host_with(&[&url]).await;
    host.create_posts([1]).await;
    link.set_trap("INSERT INTO thumb ", Trap::Hold);
    host.like(1, 1).await;
    link.sprung().await;
    host.process.kill();
    link.cut();
    let check = stack.run("check", &[]).await;
    assert_eq!(check.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&check.stdout).ends_with("the journal is not draining\n"));
    let _next = stack.host().await;
    assert!(stack.run("check", &[]).await.status.success());
}

async fn a_count_never_goes_below_zero(stack: Stack) {
    let host = stack.host().await;
    host.create_posts([1, 2]).await;
    stack.database.query("INSERT INTO thumb (userId, blogId) VALUES (7, 1)").await;
    stack.database.query("UPDATE blog SET thumbCount = -1 WHERE id = 2").await;
    assert_eq!(host.read_as(7, 1).await.ok()["like_count"], 1);
    assert_eq!(host.read(2).await.ok()["like_count"], 0);
    assert_eq!(host.set_like(7, 1, false).await.ok()["like_count"], 0);
    assert_eq!(host.set_like(7, 2, true).await.ok()["like_count"], 1);
    let flushed = async || stack.database.query("SELECT blogId FROM thumb").await == [["2"]];
    eventually("both are stored", flushed).await;
    stack.database.expect_rows(1).await;
}

#[tokio::test]
async fn one_unreadable_row_spoils_no_feed_or_page() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    stack.database.insert_posts([1, 2]).await;
    stack.database.query("UPDATE blog SET thumbCount = 'many', userId = 'ann' WHERE id = 1").await;
    for path in ["/v1/posts", "/v1/likes?posts=1,2"] {
        assert_eq!(host.call("GET", path).await.ok()["items"].as_array().unwrap().len(), 2);
    }
    assert!(host.like(1, 1).await);
    stack.database.expect_rows(1).await;
}

#[tokio::test]
async fn a_trigger_that_passes_over_a_row_moves_no_count() {
    for kind in [Kind::Sqlite, Kind::Postgres] {
        let stack = Stack::start(kind).await;
        let host = stack.host().await;
        host.create_posts([1]).await;
        host.like(14, 1).await;
        for (action, row) in [("INSERT", "NEW.userId = 13"), ("DELETE", "OLD.userId = 14")] {
            let head = format!(
                "CREATE TRIGGER skip_{action} BEFORE {action} ON thumb FOR EACH ROW WHEN ({row})"
            );
            let skip = "CREATE OR REPLACE FUNCTION skip() RETURNS TRIGGER LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'";
            let sql = match kind {
                Kind::Sqlite => format!("{head} BEGIN SELECT RAISE(IGNORE); END"),
                _ => format!("{skip}; {head} EXECUTE FUNCTION skip()"),
            };
            stack.database.query(&sql).await;
        }
        let replies = join_all((12..=15).map(|user| host.set_like(user, 1, user != 14))).await;
        assert_eq!(Vec::from_iter(replies.iter().map(|it| it.status)), [200, 422, 422, 200]);
        stack.database.expect_rows(3).await;
    }
}
