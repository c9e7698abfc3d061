//! A real PostgreSQL server, and PgBouncer in front of it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use crate::process::{Process, free_port, give_away, own_folder, program, unprivileged};
use crate::template::{copy_or_install, finish};
use crate::{eventually, sleep_ms};

/// Hosts use the role `app`. It has the least rights, and defaults that a host must not depend on.
const SETUP: &str = "REVOKE ALL ON DATABASE thumbup FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC; \
     CREATE ROLE app LOGIN PASSWORD 'secret'; GRANT CONNECT ON DATABASE thumbup TO app; \
     CREATE SCHEMA thumbup AUTHORIZATION app; \
     ALTER ROLE app SET TimeZone = 'Asia/Kolkata'; ALTER ROLE app SET DateStyle = 'SQL, DMY'; \
     ALTER ROLE app SET default_transaction_isolation = 'serializable'";

pub struct PostgresServer {
    pub process: Process,
    pub port: u16,
    options: Vec<String>,
    folder: TempDir,
}

impl PostgresServer {
    /// Takes settings as `name=value`. The database's collation does not go by bytes.
    pub async fn start(options: &[&str]) -> Self {
        let folder = own_folder();
        let mut install = tool("initdb", folder.path());
        install.args("data -U postgres -A trust -E UTF8 --no-sync --locale=C".split(' '));
        install.args(["--locale-provider=icu", "--icu-locale=en"]);
        let initdb = PathBuf::from(install.get_program());
        copy_or_install(&initdb, install, folder.path()).await;
        let server = Self::run(folder, options.iter().map(|&it| it.into()).collect());
        server.connect_to("postgres").await.batch_execute("CREATE DATABASE thumbup").await.unwrap();
        server.connect().await.batch_execute(SETUP).await.unwrap();
        server
    }

    fn run(folder: TempDir, options: Vec<String>) -> Self {
        let (mut command, port) = (tool("postgres", folder.path()), free_port());
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &port.to_string(), "-k"]);
        command.arg(folder.path()).args(["-c", "dynamic_shared_memory_type=mmap"]);
        command.args(options.iter().flat_map(|option| ["-c", option]));
        Self { process: Process::start(command, folder.path().join("log")), port, options, folder }
    }

    pub fn app_url(port: u16) -> String {
        format!("postgres://app@127.0.0.1:{port}/thumbup")
    }

    /// The folder that holds its Unix socket.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Puts a file among the server's own. It is read at the next [`Self::crash`].
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let file = self.folder().join("data").join(name);
        fs::write(&file, contents).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        give_away(&file);
    }

    /// `kill -9`, and a new start. That fails for as long as a back end has not noticed.
    pub async fn crash(&mut self) {
        self.process.restart();
        eventually("the database is up again", async || {
            if self.process.exit_status().is_some() {
                self.process.restart();
            }
            self.try_connect("thumbup").await.is_some()
        })
        .await;
    }

    /// Starts a standby, and returns once every commit waits for it.
    pub async fn add_standby(&self) -> Self {
        let folder = own_folder();
        let mut backup = tool("pg_basebackup", self.folder());
        backup.args(["-h", "127.0.0.1", "-U", "postgres", "-p", &self.port.to_string()]);
        backup.args(["-R", "--checkpoint=fast", "--no-sync", "-D"]).arg(folder.path().join("data"));
        finish(backup, folder.path()).await;
        let standby = Self::run(folder, self.options.clone());
        self.query("ALTER SYSTEM SET synchronous_standby_names = '*'").await.unwrap();
        self.query("SELECT pg_reload_conf()").await.unwrap();
        let in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'";
        eventually("it is in step", async || !self.query(in_step).await.unwrap().is_empty()).await;
        // Lets each back end read the setting. The commit then waits for all that came before it.
        sleep_ms(300).await;
        self.query("COMMENT ON SCHEMA thumbup IS 'replicated'").await.unwrap();
        standby
    }

    /// Connects as the superuser, with ThumbUp's schema in the path, once the server is up.
    pub async fn connect(&self) -> Client {
        self.connect_to("thumbup").await
    }

    async fn connect_to(&self, database: &str) -> Client {
        let mut client = None;
        eventually("the database is up", async || {
            client = self.try_connect(database).await;
            client.is_some()
        })
        .await;
        client.unwrap()
    }

    async fn try_connect(&self, database: &str) -> Option<Client> {
        let mut config = tokio_postgres::Config::new();
        config.host_path(self.folder()).port(self.port).user("postgres").dbname(database);
        config.options("-c search_path=thumbup -c TimeZone=UTC");
        let (client, socket) = config.connect(NoTls).await.ok()?;
        tokio::spawn(socket);
        Some(client)
    }

    /// Gives every value as text.
    pub async fn query(&self, sql: &str) -> Result<Vec<Vec<String>>, tokio_postgres::Error> {
        let replies = self.connect().await.simple_query(sql).await?;
        let rows = replies.iter().filter_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|it| row.get(it).unwrap_or_default().into()).collect())
            }
            _ => None,
        });
        Ok(rows.collect())
    }
}

/// Unlike SIGKILL, this frees the shared memory.
impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.process.quit();
    }
}

/// In transaction mode, with fewer connections to the server than a host has to it.
pub struct PgBouncer {
    pub process: Process,
    pub port: u16,
    _folder: TempDir,
}

impl PgBouncer {
    pub async fn start(server: u16) -> Self {
        let (folder, port) = (own_folder(), free_port());
        let settings = format!(
            "[databases]\nthumbup = host=127.0.0.1 port={server}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = trust\nauth_file = users\npool_mode = transaction\n\
             default_pool_size = 6\nserver_round_robin = 1\nserver_login_retry = 1\n\
             log_connections = 0\nlog_disconnections = 0\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        fs::write(folder.path().join("users"), "\"app\" \"secret\"\n").unwrap();
        let mut command = unprivileged(program("TEST_PGBOUNCER", "pgbouncer"), folder.path());
        command.arg("pgbouncer.ini");
        let process = Process::start(command, folder.path().join("log"));
        eventually("PgBouncer is up", async || process.log().contains("process up")).await;
        Self { process, port, _folder: folder }
    }
}

/// From the folder that `TEST_POSTGRES_BIN` names, or else Debian's newest, or else the path.
fn tool(name: &str, folder: &Path) -> Command {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = debian.map(|it| it.path().join("bin")).filter(|it| it.join("initdb").exists());
    let bin = std::env::var_os("TEST_POSTGRES_BIN").map(PathBuf::from).or(debian.max());
    unprivileged(bin.unwrap_or_default().join(name), folder)
}
