//! The lookup, the views, and the manual's SQL.

use std::process::Command;

use thumbup_tests::{Database, Engine, Kind};

use super::*;

on_each_engine!(
    a_lookup_finds_exactly_the_pairs_that_it_asks_for,
    the_manuals_sql_gives_the_right_answers
);

async fn a_lookup_finds_exactly_the_pairs_that_it_asks_for(stack: Stack) {
    let site = Site::start(stack).await;
    let name = |user: i64| if user % 2 == 0 { user.to_string() } else { format!("é'{user}") };
    // The first target has so many that it is asked pair by pair, and the second is read whole.
    let pairs =
        (1..=1_500).map(|user| (1, user)).chain((1..=30).map(|user| (2, user))).collect_vec();
    let time = |user: i64| format!("2021-03-04T05:{:02}:{:02}Z", user / 60, user % 60);
    for (of, kind) in [("post", "like"), ("vote", "down")] {
        let rows = pairs
            .iter()
            .map(|&(id, user)| format!("{of},{id},{kind},{},{}\n", name(user), time(user)));
        site.import(&rows.collect::<String>()).await;
        let users = (1..=999).map(|it| name(3 * it)).chain([name(3)]).collect_vec();
        let asked = json!({"type": of, "ids": [2, "9", 1, 2], "user_ids": users});
        let expected = pairs.iter().rev().filter(|(_, user)| user % 3 == 0).map(|&(id, user)| {
            json!({"id": id.to_string(), "user_id": name(user), "kind": kind, "reacted_at": time(user)})
        });
        assert_eq!(
            site.hosts[1].send("POST", "/v1/lookup", asked).await.ok()["items"],
            Value::from_iter(expected)
        );
    }
}

/// As the page says to run it. The program `sqlite3` has the square root, which the tests' library lacks.
async fn run(database: &Database, sql: &str) -> Vec<String> {
    let Some(file) = database.url().strip_prefix("sqlite://").map(String::from) else {
        return database.query(sql).await.iter().map(|row| row.join("|")).collect();
    };
    let output = Command::new("sqlite3")
        .args([":memory:", &format!("ATTACH '{file}' AS thumbup"), sql])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

async fn the_manuals_sql_gives_the_right_answers(stack: Stack) {
    let site = Site::start(stack).await;
    let (database, engine) = (&site.stack.database, site.stack.kind.engine());
    site.hosts[0].declare("comment", json!({"kinds": KINDS, "exclusive": true})).await;
    database
        .query("CREATE TABLE comments (id INT PRIMARY KEY, article_id INT, author_id VARCHAR(20), body TEXT)")
        .await;
    let author = |id| if id <= 2 || id == 30 { "ann" } else { "bo" };
    let comments = (1..=30).map(|id| format!("({id}, {}, '{}', 'Hi')", 1 + id / 26, author(id)));
    database.query(&format!("INSERT INTO comments VALUES {}", comments.format(","))).await;
    // By the share of votes up, 1 would lead; by their number or the balance, 2.
    let votes = [(1, 1, 0), (2, 60, 40), (3, 9, 1), (4, 0, 3), (30, 2, 0)];
    let votes = votes.into_iter().flat_map(|(id, up, down)| {
        (0..up + down).map(move |at| {
            format!("comment,{id},{},u{id}-{at},2021-03-04\n", KINDS[usize::from(at >= up)])
        })
    });
    let ring = (26..30)
        .cartesian_product(["eve", "mal"])
        .map(|(id, user)| format!("comment,{id},up,{user},2021-03-04\n"));
    site.import(&votes.chain(ring).collect::<String>()).await;

    let page = include_str!("../../../docs/reference/sql.md");
    let blocks = page.split("```sql\n").skip(1).filter_map(|it| it.split("```").next());
    let blocks = blocks.filter(|it| it.contains("SELECT") && !it.starts_with("GRANT"));
    let blocks = blocks.map(|it| {
        it.replace("AS TEXT", if engine == Engine::Mysql { "AS CHAR" } else { "AS TEXT" })
    });
    let [join, wilson, karma, rings] = blocks.collect_array().unwrap();
    let ids = async |sql: &str| {
        run(database, sql)
            .await
            .iter()
            .map(|row| row.split('|').next().unwrap().to_owned())
            .join(" ")
    };
    assert_eq!(run(database, &join).await[..3], ["2|Hi|60", "3|Hi|9", "1|Hi|1"]);
    assert_eq!(ids(&wilson).await, format!("3 2 1 {}", (4..=20).format(" ")));
    assert!(run(database, &wilson).await[0].starts_with("3|9|1|0.5958"));
    assert_eq!(ids(&wilson.replace("OFFSET 0", "OFFSET 20")).await, "21 22 23 24 25");
    assert_eq!(run(database, &karma).await, ["23"]);
    assert_eq!(run(database, &rings.replace("2026-01-01", "2021-03-04")).await, ["eve|mal|4"]);
    assert_eq!(run(database, &rings).await, [""; 0]);
}

#[tokio::test]
async fn a_mysql_account_that_may_not_create_views_serves_without_them() {
    let mut stack = Stack::start(Kind::Mysql).await;
    stack.database.query("CREATE USER plain@'127.0.0.1'").await;
    let rights = "SELECT, INSERT, UPDATE, DELETE, CREATE, INDEX, ALTER, DROP";
    stack.database.query(&format!("GRANT {rights} ON thumbup.* TO plain@'127.0.0.1'")).await;
    let url =
        format!("--database=mysql://plain@127.0.0.1:{}/thumbup", stack.database.server().port);
    let host = stack.host_with(&[&url]).await;
    host.create_posts([1]).await;
    assert!(host.like(7, 1).await);
    assert!(stack.database.try_query("SELECT * FROM counts").await.is_err());
    assert!(stack.run("upgrade", &[]).await.status.success());
    assert_eq!(stack.database.query("SELECT * FROM counts").await, [["post", "1", "like", "1"]]);
}
