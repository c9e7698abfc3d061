//! A real MariaDB or MySQL server.

use std::path::PathBuf;
use std::process::Command;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, Row};
use tempfile::TempDir;

use crate::eventually;
use crate::process::{Process, free_port, program};
use crate::template::copy_or_install;

pub struct MysqlServer {
    pub process: Process,
    pub port: u16,
    _folder: TempDir,
}

impl MysqlServer {
    /// Runs MariaDB, or the MySQL `mysqld` that `TEST_MYSQLD` names.
    pub async fn start(options: &[String]) -> Self {
        let is_mysql = std::env::var_os("TEST_MYSQLD").is_some();
        Self::start_program(program("TEST_MYSQLD", "mariadbd"), is_mysql, options).await
    }

    pub(crate) async fn start_program(server: PathBuf, is_mysql: bool, options: &[String]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let path = folder.path().display();
        let mut common = vec![
            "--no-defaults".to_owned(),
            format!("--datadir={path}/data"),
            format!("--tmpdir={path}"),
            "--innodb-log-file-size=32M".into(),
        ];
        if rustix::process::geteuid().is_root() {
            common.push("--user=root".into());
        }

        let mut install =
            Command::new(if is_mysql { server.clone() } else { "mariadb-install-db".into() });
        install.args(&common).args(match is_mysql {
            true => &["--initialize-insecure"][..],
            false => &["--auth-root-authentication-method=normal", "--skip-test-db"],
        });
        copy_or_install(&server, install, folder.path()).await;
        // It has the server's id, and MySQL makes a new one.
        let _ = std::fs::remove_file(folder.path().join("data/auto.cnf"));

        let mut command = Command::new(server);
        command.args(&common).args(["--bind-address=127.0.0.1", "--loose-mysqlx=OFF"]);
        command.args([format!("--port={port}"), format!("--socket={path}/socket")]).args(options);
        let process = Process::start(command, folder.path().join("server.log"));
        let server = Self { process, port, _folder: folder };
        let setup = "CREATE DATABASE thumbup; CREATE USER app; GRANT ALL ON thumbup.* TO app; \
                     DROP USER IF EXISTS ''@localhost";
        server.connect("").await.query_drop(setup).await.unwrap();
        server
    }

    /// For an account that, unlike root, cannot write to a read-only server.
    pub fn app_url(port: u16) -> String {
        format!("mysql://app@127.0.0.1:{port}/thumbup")
    }

    /// Makes this server read-only, and starts another with all of its data.
    pub async fn fail_over(&self) -> Self {
        let promoted = Self::start(&[]).await;
        let (mut old, mut new) = (self.connect("thumbup").await, promoted.connect("thumbup").await);
        old.query_drop("SET GLOBAL read_only = 1").await.unwrap();
        let mut tables: Vec<(String, String)> = old.query("SHOW FULL TABLES").await.unwrap();
        tables.sort_by_key(|(_, kind)| kind == "VIEW");
        for (table, kind) in tables {
            let create =
                old.query_first::<Row, _>(format!("SHOW CREATE TABLE `{table}`")).await.unwrap();
            new.query_drop(create.unwrap().get::<String, _>(1).unwrap()).await.unwrap();
            if kind == "VIEW" {
                continue;
            }
            let rows: Vec<Row> = old.query(format!("SELECT * FROM `{table}`")).await.unwrap();
            let values = |row: Row| row.unwrap().iter().map(|it| it.as_sql(false)).collect();
            let rows: Vec<_> =
                rows.into_iter().map(values).map(|it: Vec<_>| it.join(",")).collect();
            for rows in rows.chunks(5_000) {
                let insert = format!("INSERT INTO `{table}` VALUES ({})", rows.join("),("));
                new.query_drop(insert).await.unwrap();
            }
        }
        promoted
    }

    /// Runs one statement, and gives every value as text.
    pub async fn query(&self, database: &str, sql: &str) -> Vec<Vec<String>> {
        query(self.connect(database).await, sql).await
    }

    /// Connects as root, once the server is up.
    pub async fn connect(&self, database: &str) -> Conn {
        connect(self.port, database).await
    }
}

pub(crate) async fn connect(port: u16, database: &str) -> Conn {
    let url = format!("mysql://root@127.0.0.1:{port}/{database}?prefer_socket=false");
    let mut connection = None;
    eventually("the database is up", async || {
        connection = Conn::new(Opts::from_url(&url).unwrap()).await.ok();
        connection.is_some()
    })
    .await;
    connection.unwrap()
}

pub(crate) async fn query(mut connection: Conn, sql: &str) -> Vec<Vec<String>> {
    let rows: Vec<Row> = connection.query(sql).await.unwrap();
    connection.disconnect().await.unwrap();
    let text = |value| mysql_async::from_value::<Option<String>>(value).unwrap_or_default();
    rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect()
}
