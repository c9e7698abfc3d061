//! What earlier releases stored still opens. They wrote the files `data/format-*`, which must never be
//! changed. A file of Redis's keys has the commands that make each, without a lifetime.

mod migration;
mod samples;
mod site;

use std::fs;
use std::path::Path;

use itertools::Itertools;
use mysql_async::prelude::Queryable;
use thumbup_tests::{Database, Engine, Host, JWT_FLAGS, MysqlServer, RedisServer, run};

/// Logins and pins expire by a time that is stored beside them, so the tests move that to 2096.
const LATER: i64 = 4_000_000_000;

fn read(file: &str) -> String {
    fs::read_to_string(Path::new("data").join(file)).unwrap()
}

pub fn load_sqlite(file: &str) -> Database {
    let database = Database::sqlite();
    fs::copy(Path::new("data").join(file), database.url().strip_prefix("sqlite://").unwrap())
        .unwrap();
    database
}

async fn load_mysql(file: &str) -> Database {
    // The zone in which the times were written.
    let server = MysqlServer::start(&["--default-time-zone=+00:00".into()]).await;
    let mut connection = server.connect("thumbup").await;
    connection.query_drop("SET NAMES utf8mb4").await.unwrap();
    for statement in read(file).split_terminator(";\n") {
        connection.query_drop(statement).await.unwrap();
    }
    let database = Database::Mysql(server.into());
    put_off_expiry(&database).await;
    database
}

async fn load_postgres(file: &str) -> Database {
    let database = Database::start(Engine::Postgres).await;
    database.postgres().connect().await.batch_execute(&read(file)).await.unwrap();
    database
}

async fn put_off_expiry(database: &Database) {
    database.query(&format!("UPDATE thumbup_login SET expires = {LATER}")).await;
    database
        .query(&format!("UPDATE thumbup_rule SET untilMs = {LATER}000 WHERE kind = 'pin'"))
        .await;
}

/// Writes the keys as if the Redis that first held them had had the new replication id.
async fn load_redis(redis: &RedisServer, file: &str, [old, new]: [&str; 2]) {
    let commands = read(file).replace(old, new).replace(&old[..12], &new[..12]);
    for line in commands.lines() {
        let args: Vec<String> = serde_json::from_str(line).unwrap();
        redis.try_args::<()>(&args.iter().map(String::as_str).collect_vec()).await.unwrap();
    }
    for logins in redis.run::<Vec<String>>("KEYS *:logins:*").await {
        let [hash]: [String; 1] = redis.run(&format!("ZRANGE {logins} 0 -1")).await;
        redis.run::<()>(&format!("ZADD {logins} {LATER} {hash}")).await;
    }
}

fn host_args(back_ends: &[String]) -> Vec<String> {
    let flags = ["--dev-login", "--warm-posts=0", "--event-retention=3650d"];
    back_ends.iter().cloned().chain(JWT_FLAGS.into_iter().chain(flags).map(String::from)).collect()
}

async fn start_host(back_ends: &[String]) -> Host {
    Host::start(&host_args(back_ends)).await
}

fn journal_args(database: &Database, redis: &RedisServer) -> [String; 4] {
    [
        format!("--database={}", database.url()),
        format!("--redis={}", redis.url()),
        "--redis-name=cache".into(),
        "--ack=journal".into(),
    ]
}

async fn expect_no_drift(back_ends: &[String]) {
    let output = run("check", back_ends).await;
    assert!(output.status.success(), "{output:?}");
}
