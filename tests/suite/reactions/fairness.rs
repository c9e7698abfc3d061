//! One caller's heavy use leaves the others their share.

use std::cell::Cell;

use futures_util::future::{join, join_all};
use serde_json::json;
use thumbup_tests::{Kind, Stack};

use super::{batch, declare, expect_rows, item, list};

#[tokio::test]
async fn batches_do_not_shut_out_clicks() {
    for kind in [Kind::Sqlite, Kind::SqliteJournal] {
        let stack = Stack::start(kind).await;
        let host = stack.host().await;
        declare(&host).await;
        let running = Cell::new(24);
        let batches = join_all((0..running.get()).map(async |client| {
            let items = (0..1_000).map(|user| item("vote", "a", "up", format!("{client} {user}")));
            let status = host
                .send("POST", "/v1/reactions", json!({"items": Vec::from_iter(items)}))
                .await
                .status;
            assert!([200, 503].contains(&status));
            running.set(running.get() - 1);
        }));
        let clicks = async {
            let mut clicks = 0;
            while running.get() > 0 {
                clicks += 1;
                host.react(&format!("u{clicks}"), "vote/b/up", true).await.ok();
            }
            clicks
        };
        // A click that waited behind every batch would be the only one.
        assert!(join(batches, clicks).await.1 >= 4);
    }
}

/// The rows that the server has read, in tables or in indexes.
async fn rows_read(stack: &Stack) -> i64 {
    let status = stack.database.query("SHOW GLOBAL STATUS LIKE 'Handler_read%'").await;
    status.iter().map(|row| row[1].parse::<i64>().unwrap()).sum()
}

#[tokio::test]
async fn a_page_of_one_type_reads_no_rows_of_the_users_others() {
    const ROWS: i64 = 20_000;
    let stack = Stack::start(Kind::Mysql).await;
    let host = stack.host().await;
    declare(&host).await;
    batch(&host, [item("emoji", "old", "👍", "ann")]).await;
    for first in (0..ROWS).step_by(1_000) {
        batch(&host, (first..first + 1_000).map(|id| item("vote", id, "up", "ann"))).await;
    }
    expect_rows(&stack, ROWS + 1).await;
    // The least of several, since the host's own upkeep reads rows too.
    let mut least = i64::MAX;
    for _ in 0..10 {
        let before = rows_read(&stack).await;
        assert_eq!(list(&host, "/v1/users/ann/reactions?type=emoji", "id").await, ["old"]);
        least = least.min(rows_read(&stack).await - before);
    }
    assert!(least < ROWS / 10, "{least}");
}
