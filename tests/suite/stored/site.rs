//! One small site, as release 0.1.1 stored it on each engine, without Redis and with a journal.
//!
//! It has types, text users, a guest, a login, events, bars, and a deleted post, target and user. Its
//! host was killed while a lock kept the last six changes in the journal. `clients.json` is what its
//! clients held then, and `export.jsonl` what that release exported afterwards.

use serde_json::{Value, json};
use thumbup_tests::{Database, Engine, Host, Kind, RedisServer, Reply, eventually, run};

use super::*;
use crate::starting::assert_says;

const NUMERIC: &str = "{\"thumbup\":\"numeric_user_ids\"}\n";

pub struct Site {
    pub database: Database,
    pub redis: Option<RedisServer>,
    pub args: Vec<String>,
    folder: String,
    clients: Value,
}

impl Site {
    pub async fn load(engine: Engine, has_journal: bool) -> Self {
        let name = format!("{engine:?}{}", if has_journal { "-journal" } else { "" });
        let folder = format!("format-2-site/{}", name.to_lowercase());
        let database = match engine {
            Engine::Sqlite => load_sqlite(&format!("{folder}/database.sqlite")),
            Engine::Vitess => panic!("no release has run on it"),
            Engine::Mysql => load_mysql(&format!("{folder}/database.sql")).await,
            Engine::Postgres => load_postgres(&format!("{folder}/database.sql")).await,
        };
        put_off_expiry(&database).await;
        let clients: Value =
            serde_json::from_str(&read(&format!("{folder}/clients.json"))).unwrap();
        let (mut args, mut redis) = (vec![format!("--database={}", database.url())], None);
        if let Some(old_id) = clients["replication_id"].as_str() {
            let redis = redis.insert(RedisServer::start("").await);
            let ids = [old_id, &redis.info("master_replid").await];
            load_redis(redis, &format!("{folder}/redis.jsonl"), ids).await;
            args = journal_args(&database, redis).into();
        }
        Self { database, redis, args, folder, clients }
    }

    pub fn args_with(&self, more: &[&str]) -> Vec<String> {
        self.args.iter().cloned().chain(more.iter().map(|&it| it.into())).collect()
    }

    fn export_file(&self) -> String {
        format!("{}/export.jsonl", self.folder)
    }

    fn held(&self, name: &str) -> &str {
        self.clients[name].as_str().unwrap()
    }

    /// Also makes changes, so it can be called once.
    pub async fn expect_whole(&self, host: &Host) {
        expect_export(&self.args, &(NUMERIC.to_owned() + &read(&self.export_file()))).await;
        assert_eq!(self.database.version().await, 3);
        assert_eq!(self.database.number("SELECT COUNT(*) FROM thumbup_dead_letter").await, 0);
        assert_eq!(host.metric("thumbup_journal_recoveries_total").await, 0);

        let cookie = host.anonymous("GET", "/v1/posts/70").header("cookie", self.held("cookie"));
        let post = Reply::of(cookie).await.ok();
        assert_eq!(json!([post["like_count"], post["liked"]]), json!([3, true]));
        let emoji = host.anonymous("GET", "/v1/reactions/emoji/a%2Fb%20😀");
        let emoji = Reply::of(emoji.bearer_auth(self.held("guest_token"))).await.ok();
        assert_eq!(json!([emoji["counts"], emoji["mine"]]), json!([{"👍": 2, "🎉": 1}, ["👍"]]));
        assert_eq!(Reply::of(host.anonymous("GET", "/v1/reactions/diary/d1")).await.status, 401);
        let rules = host.call("GET", "/v1/hot/rules").await.ok();
        let barred =
            rules["rules"].as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap());
        assert_eq!(barred.sorted().collect_vec(), ["post:4", "vote:Cafe"]);

        // After those that the consumer had yet to read comes ana's switch of votes.
        let (events, _) = host.feed(self.held("cursor").into()).await;
        let (earlier, switch) = events.split_last_chunk::<2>().unwrap();
        assert_eq!(json!(earlier), self.clients["events_after_cursor"]);
        assert_eq!(switch.each_ref().map(|it| &it["data"]["kind"]), ["up", "down"]);

        assert!(!host.like(8, 70).await && host.like(9, 70).await && host.unlike(7, 70).await);
        assert_eq!(host.react("ana", "vote/cafe/down", true).await.ok()["changed"], false);
        let likers = "SELECT userId FROM thumb WHERE blogId = 70 ORDER BY userId";
        eventually("the new likes are stored", async || {
            self.database.query(likers).await == [["8"], ["9"]]
        })
        .await;
        expect_no_drift(&self.args).await;
    }
}

/// Takes the earlier release's export, whose types have neither `write` nor `listed`.
async fn expect_export(back_ends: &[String], earlier: &str) {
    let with_listed = |line: &str| match line.strip_suffix('}') {
        Some(open) if line.starts_with(r#"{"thumbup":"type""#) => {
            let open = open.replace(r#""guests":"#, r#""write":"user","guests":"#);
            format!("{open},\"listed\":{}}}\n", line.contains(r#""name":"post""#))
        }
        _ => format!("{line}\n"),
    };
    let expected: String = earlier.lines().map(with_listed).collect();
    let export = run("export", back_ends).await;
    assert_eq!(String::from_utf8_lossy(&export.stdout), expected, "{export:?}");
}

on_every_kind!(hosts_that_start_together_migrate_it_whole);

async fn hosts_that_start_together_migrate_it_whole(kind: Kind) {
    let site = Site::load(kind.engine(), kind.is_journal()).await;
    let post = r#"{"name":"post","kinds":["like"],"exclusive":false,"read":"anyone","guests":false,"events":false,"places":["like"]}"#;
    site.database.query("DELETE FROM thumbup_type WHERE name = 'post'").await;
    site.database.query(&format!("INSERT INTO thumbup_type VALUES ('post', '{post}')")).await;
    let hosts = futures_util::future::join_all([(); 3].map(|()| start_host(&site.args))).await;
    for host in &hosts {
        assert!(!host.process.log().contains("new epoch"), "{}", host.process.log());
    }
    let logs = hosts.iter().map(|host| host.process.log()).join("");
    let is_logged = |name| logs.contains(&format!("the type {name} is now unlisted"));
    assert_eq!(["emoji", "vote", "diary", "post"].map(is_logged), [true, true, false, false]);
    site.expect_whole(&hosts[2]).await;
}

#[tokio::test]
async fn an_export_of_format_1_is_imported_whole() {
    let (database, file) = (Database::sqlite(), "format-2-site/postgres-journal/export.jsonl");
    let args = [format!("--database={}", database.url())];
    let path = fs::canonicalize(Path::new("data").join(file)).unwrap();
    let import = run("import", [&args[0], path.to_str().unwrap()]).await;
    assert!(import.status.success(), "{import:?}");
    expect_export(&args, &read(file)).await;
}

#[tokio::test]
async fn without_the_flag_a_migration_drains_the_journal_and_leaves_it() {
    let mut site = Site::load(Engine::Postgres, true).await;
    site.args.retain(|arg| arg != "--ack=journal");
    site.expect_whole(&start_host(&site.args).await).await;
    assert_eq!(site.database.query("SELECT ack FROM thumbup_setup").await, [["database"]]);
    for users in ["logins", "user", "reactions"] {
        let keys = format!("KEYS *:{users}:*");
        assert_eq!(site.redis.as_ref().unwrap().run::<Vec<String>>(&keys).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_migrated_database_reads_007_as_7_and_its_export_passes_that_on() {
    let (site, moved) = (Site::load(Engine::Sqlite, false).await, Database::sqlite());
    let (host, file) = (start_host(&site.args).await, crate::copies::file_of(&moved) + ".jsonl");
    let like = r#"{"type":"post","id":"70","kind":"like","user_id":"0070"}"#;
    fs::write(&file, [run("export", &site.args).await.stdout, like.into()].concat()).unwrap();
    let args = [format!("--database={}", moved.url())];
    assert_says(&run("import", [&args[0], &file]).await, 0, &["the user 0070 is 70"]);
    assert_eq!(moved.number("SELECT COUNT(*) FROM thumb WHERE userId = 70").await, 1);

    for host in [host, start_host(&args).await] {
        assert_eq!(host.react("007", "post/70/like", true).await.ok()["changed"], false);
        let item = json!({"type": "post", "id": "70", "kind": "like", "user_id": "07"});
        let batch = host.send("POST", "/v1/reactions", json!({"items": [item]})).await.ok();
        assert_eq!(batch["items"][0]["changed"], false);
        let list = async |user| host.call("GET", &format!("/v1/users/{user}/reactions")).await.ok();
        assert_eq!(list("007").await, list("7").await);
    }
}
