//! SQLite's files: who can read them, what stays in them, and how hosts share them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use thumbup_tests::{Database, Host, Kind, Stack, eventually};

use crate::copies::file_of;
use crate::stored::load_sqlite;

fn modes(database: &Database) -> [u32; 3] {
    let mode = |ending| fs::metadata(file_of(database) + ending).unwrap().permissions().mode();
    ["", "-wal", "-shm"].map(|ending| mode(ending) & 0o777)
}

fn copies(database: &Database, text: &str) -> usize {
    let bytes = ["", "-wal"].map(|ending| fs::read(file_of(database) + ending).unwrap_or_default());
    String::from_utf8_lossy(&bytes.concat()).matches(text).count()
}

#[tokio::test]
async fn the_files_are_private_and_keep_no_copy_of_an_erased_id() {
    const ERASED: &str = "-to-be-erased";
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    assert_eq!(modes(&stack.database), [0o600; 3]);
    host.declare("page", json!({"events": false})).await;
    // Mixed with others, so that pages split and rows move between them.
    for _ in 0..150 {
        let items = (0..200).map(|item| {
            let user = format!("user-{}{}", item % 10, if item % 40 < 4 { ERASED } else { "" });
            json!({"type": "page", "id": fastrand::u32(..3_000).to_string(), "kind": "like", "user_id": user})
        });
        host.send("POST", "/v1/reactions", json!({"items": Vec::from_iter(items)})).await.ok();
    }
    assert!(copies(&stack.database, ERASED) > 500);
    let erasures = (0..4).map(async |user| {
        let path = format!("/v1/users/user-{user}{ERASED}");
        eventually("it is erased", async || host.call("DELETE", &path).await.status == 204).await;
    });
    join_all(erasures).await;
    assert_eq!(copies(&stack.database, ERASED), 0);
}

#[tokio::test]
async fn a_migration_closes_the_files_to_others_and_removes_what_was_deleted_before() {
    let database = load_sqlite("format-2.sqlite");
    fs::set_permissions(file_of(&database), PermissionsExt::from_mode(0o664)).unwrap();
    let rows = "WITH n (i) AS (SELECT 1000 UNION SELECT i + 1 FROM n WHERE i < 3000) \
                INSERT INTO user SELECT i, 'long-gone' FROM n";
    database.query(rows).await;
    database.query("DELETE FROM user WHERE id >= 1000").await;
    assert!(copies(&database, "long-gone") > 0);
    let _host = Host::start(&[format!("--database={}", database.url())]).await;
    assert_eq!((modes(&database), copies(&database, "long-gone")), ([0o660; 3], 0));
}

#[tokio::test]
async fn three_busy_hosts_take_turns_at_one_file() {
    let stack = Stack::start(Kind::Sqlite).await;
    let hosts = join_all([(); 3].map(|()| stack.host_with(&["--user-rate=0"]))).await;
    hosts[0].create_posts([1]).await;
    join_all(hosts.iter().map(|host| host.heat(1))).await;
    let end = Instant::now() + Duration::from_secs(6);
    let clients = (0..48).map(async |user| {
        let (mut longest, mut liked) = (Duration::ZERO, false);
        while Instant::now() < end {
            let start = Instant::now();
            liked = !liked;
            hosts[user % 3].set_like(user as i64 + 1, 1, liked).await.ok();
            longest = longest.max(start.elapsed());
        }
        longest
    });
    let longest = join_all(clients).await.into_iter().max().unwrap();
    assert!(longest < Duration::from_secs(1), "a like took {longest:?}");
}

#[tokio::test]
async fn a_database_whose_writes_wait_for_a_lock_is_not_down() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    let holder = rusqlite::Connection::open(file_of(&stack.database)).unwrap();
    // A pending row makes the sequencer wait too.
    let hold = "INSERT INTO thumbup_pending VALUES (NULL, 0, 0, ''); BEGIN IMMEDIATE";
    holder.execute_batch(hold).unwrap();
    for _ in 0..25 {
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert_eq!(host.metric("thumbup_database_down").await, 0);
    }
}
