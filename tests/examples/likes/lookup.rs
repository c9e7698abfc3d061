//! `/v1/lookup` against the same question to a plain table in the same database.

use std::time::Instant;

use itertools::Itertools;
use mysql_async::prelude::Queryable;
use serde_json::json;
use thumbup_tests::{Database, Stack};

const TARGETS: usize = 2_000;
const USERS: usize = 50_000;
const ROUNDS: usize = 300;

/// A connection that stays open, with the statement prepared.
enum Peer {
    Sqlite(rusqlite::Connection),
    Mysql(mysql_async::Conn),
    Postgres(tokio_postgres::Client, tokio_postgres::Statement),
}

impl Peer {
    async fn open(database: &Database) -> Self {
        match database {
            Database::Sqlite(folder) => {
                Self::Sqlite(rusqlite::Connection::open(folder.path().join("thumbup.db")).unwrap())
            }
            Database::Mysql(server) => Self::Mysql(server.connect("thumbup").await),
            Database::Vitess(_) => panic!("it compares with one server"),
            Database::Postgres(server) => {
                let client = server.connect().await;
                let sql =
                    "SELECT id, user_id, made FROM vote WHERE id = ANY($1) AND user_id = ANY($2)";
                let statement = client.prepare(sql).await.unwrap();
                Self::Postgres(client, statement)
            }
        }
    }

    async fn rows(&mut self, ids: &[String], users: &[String]) -> usize {
        let [a, b] = [ids, users].map(|all| vec!["?"; all.len()].join(","));
        let sql =
            format!("SELECT id, user_id, made FROM vote WHERE id IN ({a}) AND user_id IN ({b})");
        match self {
            Self::Sqlite(connection) => {
                let (mut statement, params) =
                    (connection.prepare_cached(&sql).unwrap(), ids.iter().chain(users));
                let rows = statement
                    .query_map(rusqlite::params_from_iter(params), |it| it.get::<_, String>(1));
                rows.unwrap().count()
            }
            Self::Mysql(connection) => {
                let rows: Vec<mysql_async::Row> =
                    connection.exec(sql, [ids, users].concat()).await.unwrap();
                rows.len()
            }
            Self::Postgres(client, statement) => {
                client.query(&*statement, &[&ids, &users]).await.unwrap().len()
            }
        }
    }
}

pub async fn run(name: &str, stack: Stack) {
    let mut rng = fastrand::Rng::with_seed(1);
    // By Zipf's law: the first target has every user.
    let pairs =
        (1..=TARGETS).flat_map(|id| (0..USERS / id).map(move |at| (id, (at * 7_919 + id) % USERS)));
    let pairs = pairs.map(|(id, user)| (format!("c{id}"), format!("u{user}"))).collect_vec();
    crate::jobs::import(&stack, pairs.iter().cloned()).await;
    let database = &stack.database;
    let is_sqlite = matches!(database, Database::Sqlite(_));
    let table = "CREATE TABLE vote (id VARCHAR(20), user_id VARCHAR(20), made BIGINT, PRIMARY KEY (id, user_id))";
    database.query(&format!("{table}{}", if is_sqlite { " WITHOUT ROWID" } else { "" })).await;
    database.query("INSERT INTO vote SELECT id, user_id, 0 FROM reactions").await;
    database
        .query(if matches!(database, Database::Mysql(_)) {
            "ANALYZE TABLE vote"
        } else {
            "ANALYZE vote"
        })
        .await;
    let (host, mut peer) = (stack.host().await, Peer::open(database).await);
    for (which, among) in [("any", TARGETS), ("the 40 most liked", 40)] {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            let ids =
                rng.choose_multiple(1..=among, 20).iter().map(|id| format!("c{id}")).collect_vec();
            let users = rng
                .choose_multiple(0..USERS, 500)
                .iter()
                .map(|user| format!("u{user}"))
                .collect_vec();
            let (body, start) =
                (json!({"type": "comment", "ids": ids, "user_ids": users}), Instant::now());
            let reply = host.send("POST", "/v1/lookup", body).await;
            times[0].push(start.elapsed());
            let start = Instant::now();
            let rows = peer.rows(&ids, &users).await;
            times[1].push(start.elapsed());
            assert_eq!(reply.ok()["items"].as_array().unwrap().len(), rows);
        }
        let [ours, sql] =
            times.map(|all| all.into_iter().sorted().nth(ROUNDS / 2).unwrap().as_secs_f64() * 1e3);
        println!("| {name} | {which} | {ours:.1} | {sql:.1} | {:.1}x |", ours / sql);
    }
}
