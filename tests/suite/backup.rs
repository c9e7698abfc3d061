//! The commands of `docs/guides/backup.md`, as they are written there.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;
use thumbup_tests::{Database, JWT_FLAGS, Kind, Reply, Stack};

use crate::copies::{new_guest, sign_guestbook};
use crate::mixed_data;
use crate::security::documented;

const PAGE: &str = include_str!("../../docs/guides/backup.md");
const PASSWORD: &str = "secret";

/// The code blocks in this language under a heading.
fn blocks<const N: usize>(heading: &str, language: &str) -> [&'static str; N] {
    let section = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks =
        section.split("```").filter_map(|it| it.strip_prefix(language)?.strip_prefix('\n'));
    blocks.collect::<Vec<_>>().try_into().unwrap()
}

/// An operator's shell.
struct Shell(PathBuf);

impl Shell {
    async fn run(&self, script: &str) {
        // A server's own clients, if they are beside it.
        let mysql = env::var_os("TEST_MYSQLD").map(|it| PathBuf::from(it).with_file_name(""));
        let beside = mysql.into_iter().chain(env::var_os("TEST_POSTGRES_BIN").map(PathBuf::from));
        let path = env::var_os("PATH").unwrap();
        let path = env::join_paths(beside.chain(env::split_paths(&path))).unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", script]).current_dir(&self.0);
        bash.env("PATH", path);
        let output = tokio::task::spawn_blocking(move || bash.output().unwrap()).await.unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        // `mysqldump` can report a missing right and still succeed.
        assert!(output.status.success() && !errors.contains("denied"), "{script}{errors}");
    }
}

/// Backs up while likes arrive, makes changes that a restore must undo, and stops the host. Returns
/// a cookie and a guest's token that were good in the copy.
async fn back_up_and_go_on(stack: &Stack, shell: &Shell, backup: &str) -> (String, String) {
    let mut host = stack.host_with(&JWT_FLAGS).await;
    host.create_posts([1, 2, 3]).await;
    host.put_post(1, json!({"title": "Größe 👍"})).await.ok();
    assert!(host.like(1, 1).await && host.like(1, 2).await);
    stack.database.expect_rows(2).await;
    mixed_data::first_reactions(&host, &stack.database).await;
    let cookie = host.log_in(1).await;
    host.declare("guestbook", json!({"guests": true})).await;
    let guest = new_guest(&host).await;

    let is_done = AtomicBool::new(false);
    let backing_up = async {
        shell.run(backup).await;
        is_done.store(true, Ordering::Relaxed);
    };
    let liking = async {
        for user in (100..10_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            assert!(host.like(user, 3).await);
        }
    };
    tokio::join!(backing_up, liking);

    assert!(host.unlike(1, 1).await && host.like(2, 1).await);
    host.put_post(1, json!({"title": "Later"})).await.ok();
    assert_eq!(host.read(1).await.ok()["title"], "Later");
    assert_eq!(host.call("DELETE", "/v1/posts/2").await.status, 204);
    host.create_posts([4]).await;
    host.read(4).await.ok();
    mixed_data::later_reactions(&host).await;
    assert!(host.process.terminate().await.success());
    (cookie, guest)
}

async fn restore_and_look(
    stack: &Stack,
    shell: &Shell,
    restore: &str,
    (cookie, guest): (String, String),
) {
    shell.run(restore).await;
    assert_eq!(stack.database.miscounted().await, 0);

    let host = stack.host_with(&JWT_FLAGS).await;
    let post = host.read_as(1, 1).await.ok();
    assert_eq!(
        json!([post["title"], post["like_count"], post["liked"]]),
        json!(["Größe 👍", 1, true])
    );
    assert_eq!(host.read(2).await.ok()["like_count"], 1);
    assert_eq!(host.read(4).await.status, 404);
    let with_cookie = host.anonymous("PUT", "/v1/posts/3/like").header("cookie", cookie);
    assert_eq!(Reply::of(with_cookie).await.status, 401);
    mixed_data::expect_first(&host).await;
    mixed_data::later_reactions(&host).await;
    mixed_data::expect_later(&host, &stack.database).await;
    let rows = stack.database.rows().await;
    assert!(host.like(2, 1).await);
    stack.database.expect_rows(rows + 1).await;
    sign_guestbook(&host, &guest).await.ok();
    assert!(stack.run("check", &[]).await.status.success());
}

/// It may only read.
async fn create_mysql_user(stack: &mut Stack, folder: &Path) {
    let [login] = blocks("MySQL", "ini");
    let port = stack.database.server().port.to_string();
    let login = login.replace("db.example.com", "127.0.0.1").replace("3306", &port);
    fs::write(folder.join("backup.cnf"), login.replace("PASSWORD", PASSWORD)).unwrap();
    stack.database.query(&format!("CREATE USER thumbup IDENTIFIED BY '{PASSWORD}'")).await;
    stack.database.query("GRANT SELECT ON thumbup.* TO thumbup").await;
}

async fn allow_restores(database: &Database) {
    let [grant] = blocks("MySQL", "sql");
    database.query(documented("GRANT SELECT")).await;
    database.query(grant.trim()).await;
}

async fn on_mysql(has_redis: bool) {
    let gtids = [
        "--loose-gtid-mode=ON",
        "--loose-enforce-gtid-consistency=ON",
        "--loose-gtid-strict-mode=ON",
    ];
    let mut stack = Stack::with_binlog(Kind::MysqlJournal, &gtids).await;
    stack.redis.take_if(|_| !has_redis);
    let folder = TempDir::new().unwrap();
    let shell = Shell(folder.path().into());
    create_mysql_user(&mut stack, folder.path()).await;

    let [backup, restore] = blocks("MySQL", "sh");
    let held = back_up_and_go_on(&stack, &shell, backup).await;
    allow_restores(&stack.database).await;
    restore_and_look(&stack, &shell, restore, held).await;
}

#[tokio::test]
async fn postgres_is_restored_by_the_schemas_owner() {
    let (stack, folder) = (Stack::start(Kind::PostgresJournal).await, TempDir::new().unwrap());
    let shell = Shell(folder.path().into());
    let [backup, restore] =
        blocks("PostgreSQL", "sh").map(|it| format!("DATABASE={}\n{it}", stack.database.url()));
    let held = back_up_and_go_on(&stack, &shell, &backup).await;
    stack.database.query("GRANT CREATE ON DATABASE thumbup TO app").await;
    restore_and_look(&stack, &shell, &restore, held).await;
}

async fn on_sqlite(kind: Kind) {
    let stack = Stack::start(kind).await;
    let Database::Sqlite(folder) = &stack.database else { unreachable!() };
    let shell = Shell(folder.path().into());

    let [backup, restore] = blocks("SQLite", "sh");
    let held = back_up_and_go_on(&stack, &shell, backup).await;
    restore_and_look(&stack, &shell, restore, held).await;
}

#[tokio::test]
async fn mysql_is_restored_with_gtids_on_and_the_least_rights() {
    on_mysql(false).await;
}

#[tokio::test]
async fn mysql_is_restored_under_a_journal() {
    on_mysql(true).await;
}

#[tokio::test]
async fn sqlite_is_restored() {
    on_sqlite(Kind::Sqlite).await;
}

#[tokio::test]
async fn sqlite_is_restored_under_a_journal() {
    on_sqlite(Kind::SqliteJournal).await;
}
