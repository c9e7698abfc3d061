//! A database of any engine, and plain SQL access to it.

use std::any::Any;
use std::collections::HashMap;
use std::path::PathBuf;

use mysql_async::prelude::Queryable;
use rusqlite::types::Value;
use tempfile::TempDir;

use crate::{MysqlServer, PostgresServer, Vitess, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Mysql,
    Postgres,
    /// With two shards.
    Vitess,
}

pub enum Database {
    Sqlite(TempDir),
    Mysql(Box<MysqlServer>),
    Postgres(Box<PostgresServer>),
    Vitess(Box<Vitess>),
}

impl Database {
    pub async fn start(engine: Engine) -> Self {
        match engine {
            Engine::Sqlite => Self::sqlite(),
            Engine::Mysql => Self::mysql().await,
            Engine::Postgres => Self::Postgres(PostgresServer::start(&[]).await.into()),
            Engine::Vitess => Self::Vitess(Vitess::start(2).await.into()),
        }
    }

    pub fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub async fn mysql() -> Self {
        Self::Mysql(MysqlServer::start(&[]).await.into())
    }

    pub fn server(&mut self) -> &mut MysqlServer {
        let Self::Mysql(server) = self else { panic!("it is not MySQL") };
        server
    }

    pub fn postgres(&self) -> &PostgresServer {
        let Self::Postgres(server) = self else { panic!("it is not PostgreSQL") };
        server
    }

    pub fn vitess(&mut self) -> &mut Vitess {
        let Self::Vitess(cluster) = self else { panic!("it is not Vitess") };
        cluster
    }

    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite://{}", file(folder).display()),
            Self::Mysql(server) => format!("mysql://root@127.0.0.1:{}/thumbup", server.port),
            Self::Postgres(server) => PostgresServer::app_url(server.port),
            Self::Vitess(cluster) => MysqlServer::app_url(cluster.port),
        }
    }

    /// Runs one statement, and gives every value as text.
    pub async fn query(&self, sql: &str) -> Vec<Vec<String>> {
        match self {
            Self::Postgres(server) => server.query(&sql.replace('`', "\"")).await.unwrap(),
            Self::Sqlite(folder) => {
                let connection = rusqlite::Connection::open(file(folder)).unwrap();
                let mut statement = connection.prepare(sql).unwrap();
                let columns = statement.column_count();
                let text = |value| match value {
                    Value::Integer(integer) => integer.to_string(),
                    Value::Text(text) => text,
                    _ => String::new(),
                };
                let rows = statement
                    .query_map([], |row| (0..columns).map(|i| row.get(i).map(text)).collect());
                rows.unwrap().map(Result::unwrap).collect()
            }
            Self::Mysql(server) => server.query("thumbup", sql).await,
            Self::Vitess(cluster) => cluster.query(sql).await,
        }
    }

    /// Adds the trigger `name`, which runs a statement for each new like for which `when` holds.
    pub async fn add_trigger(&self, name: &str, when: &str, statement: &str) {
        let head = format!("CREATE TRIGGER {name} AFTER INSERT ON thumb FOR EACH ROW");
        self.query(&match self {
            Self::Sqlite(_) => format!("{head} WHEN {when} BEGIN {statement}; END"),
            Self::Mysql(_) | Self::Vitess(_) => {
                format!("{head} IF {when} THEN {statement}; END IF")
            }
            Self::Postgres(_) => format!(
                "CREATE FUNCTION {name}() RETURNS TRIGGER LANGUAGE plpgsql SECURITY DEFINER \
                 AS $$ BEGIN {statement}; RETURN NULL; END $$; \
                 {head} WHEN ({when}) EXECUTE FUNCTION {name}()"
            ),
        })
        .await;
    }

    /// Runs a statement on MySQL that may fail.
    pub async fn try_query(&self, sql: &str) -> mysql_async::Result<()> {
        let Self::Mysql(server) = self else { panic!("it is not MySQL") };
        server.connect("thumbup").await.query_drop(sql).await
    }

    /// On Vitess, the sum of the shards' answers.
    pub async fn number(&self, sql: &str) -> i64 {
        let rows = self.query(sql).await;
        let answers = if matches!(self, Self::Vitess(_)) { &rows[..] } else { &rows[..1] };
        answers.iter().map(|row| row[0].parse::<i64>().unwrap()).sum()
    }

    pub async fn tables(&self) -> Vec<String> {
        let list = match self {
            Self::Sqlite(_) => "SELECT name FROM sqlite_schema WHERE type = 'table'",
            Self::Mysql(_) => {
                "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'VIEW'"
            }
            Self::Postgres(_) => "SELECT tablename FROM pg_tables WHERE schemaname = 'thumbup'",
            Self::Vitess(_) => return Vitess::tables(),
        };
        self.query(list).await.concat()
    }

    /// Each table's name, and all its values as text.
    pub async fn dump(&self) -> Vec<(String, String)> {
        let mut tables = Vec::new();
        for name in self.tables().await {
            let rows = self.query(&format!("SELECT * FROM `{name}`")).await;
            tables.push((name, rows.concat().join(" ")));
        }
        tables
    }

    /// Takes every row out of every table, on a server.
    pub async fn clear(&self) {
        for name in self.tables().await {
            self.query(&format!("TRUNCATE `{name}`")).await;
        }
    }

    /// Inserts posts as another program would.
    pub async fn insert_posts(&self, ids: impl IntoIterator<Item = i64>) {
        let rows: Vec<_> =
            ids.into_iter().map(|id| format!("({id}, 0, 'Post {id}', '')")).collect();
        for rows in rows.chunks(5_000) {
            let rows = rows.join(",");
            self.query(&format!("INSERT INTO blog (id, userId, title, content) VALUES {rows}"))
                .await;
        }
    }

    /// Has MySQL log every statement from now on, and forget the earlier ones.
    pub async fn start_counting(&self) {
        self.query("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1").await;
        self.query("TRUNCATE mysql.general_log").await;
    }

    /// How many of the logged statements match a `LIKE` pattern.
    pub async fn counted(&self, pattern: &str) -> i64 {
        let others = "argument NOT LIKE '%general_log%'";
        let sql = "SELECT COUNT(*) FROM mysql.general_log WHERE argument LIKE";
        self.number(&format!("{sql} '{pattern}' AND {others}")).await
    }

    /// How many times a host has looked up posts, or their counts, since counting began.
    pub async fn loads(&self) -> i64 {
        let among = |ids| format!("SELECT % FROM blog %WHERE id IN ({ids}) UNION ALL %");
        // The readiness probe looks for the last possible id.
        self.counted(&among("%".into())).await - self.counted(&among(i64::MAX.to_string())).await
    }

    pub async fn rows(&self) -> i64 {
        self.number("SELECT COUNT(*) FROM thumb").await
    }

    /// How many targets have a count that differs from their rows.
    pub async fn miscounted(&self) -> i64 {
        // Summed together, so that it takes one pass whatever the planner knows of the tables.
        let parts = [
            "SELECT id, thumbCount AS amount FROM blog",
            "SELECT blogId, -COUNT(*) FROM thumb GROUP BY blogId",
            "SELECT target, -COUNT(*) FROM thumbup_reaction WHERE target > 0 GROUP BY target",
        ];
        let parts = parts.join(" UNION ALL ");
        let wrong = format!("SELECT id FROM ({parts}) parts GROUP BY id HAVING SUM(amount) <> 0");
        let wrong = format!("SELECT COUNT(*) FROM ({wrong}) wrong JOIN blog ON blog.id = wrong.id");
        let posts = self.number(&wrong).await;

        let tallies = "SELECT t.id, counts, kind, COUNT(r.id) FROM thumbup_target t \
                       LEFT JOIN thumbup_reaction r ON r.target = t.id GROUP BY t.id, counts, kind";
        // For each target and kind, its count less its rows.
        let mut excess = HashMap::<String, HashMap<usize, i64>>::new();
        for row in self.query(tallies).await {
            let counts = || row[1].split(',').map(|it| it.parse().unwrap()).enumerate().collect();
            let excess = excess.entry(row[0].clone()).or_insert_with(counts);
            if let Ok(kind) = row[2].parse() {
                *excess.entry(kind).or_default() -= row[3].parse::<i64>().unwrap();
            }
        }
        posts + excess.values().filter(|kinds| kinds.values().any(|&it| it != 0)).count() as i64
    }

    /// How many deadlocks the server has broken.
    pub async fn deadlocks(&self) -> i64 {
        let counter =
            "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'";
        match self {
            Self::Sqlite(_) => 0,
            Self::Mysql(_) => self.number(counter).await,
            Self::Vitess(cluster) => {
                let each = futures_util::future::join_all(
                    cluster.shards.iter().map(|shard| shard.query(counter)),
                )
                .await;
                each.iter().map(|rows| rows[0][0].parse::<i64>().unwrap()).sum()
            }
            Self::Postgres(server) => {
                server.process.log().matches("deadlock detected").count() as i64
            }
        }
    }

    /// The format of the tables.
    pub async fn version(&self) -> i64 {
        self.number("SELECT MAX(version) FROM thumbup_migration").await
    }

    /// Keeps the journal from being flushed until the result is dropped. Reads go on.
    pub async fn hold_up_flushes(&self) -> Box<dyn Any> {
        match self {
            Self::Sqlite(folder) => {
                let connection = rusqlite::Connection::open(file(folder)).unwrap();
                connection.execute_batch("BEGIN IMMEDIATE").unwrap();
                Box::new(connection)
            }
            Self::Vitess(_) => panic!("Vitess has no journal"),
            Self::Mysql(server) => {
                let mut connection = server.connect("thumbup").await;
                let lock = "BEGIN; SELECT 1 FROM thumbup_cursor FOR UPDATE; DO 0";
                connection.query_drop(lock).await.unwrap();
                Box::new(connection)
            }
            Self::Postgres(server) => {
                let client = server.connect().await;
                client
                    .batch_execute("BEGIN; SELECT 1 FROM thumbup_cursor FOR UPDATE")
                    .await
                    .unwrap();
                Box::new(client)
            }
        }
    }

    /// Waits for the journal to deliver, and checks the counts.
    pub async fn expect_rows(&self, rows: i64) {
        eventually(&format!("there are {rows} rows"), async || self.rows().await == rows).await;
        assert_eq!(self.miscounted().await, 0);
    }
}

fn file(folder: &TempDir) -> PathBuf {
    folder.path().join("thumbup.db")
}
