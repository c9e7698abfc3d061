//! A real Redis server.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use redis::{FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::eventually;
use crate::process::{Process, free_port, installed, program};

pub struct RedisServer {
    pub process: Process,
    pub port: u16,
    folder: TempDir,
}

impl RedisServer {
    /// Runs `redis-server`, or the program that `TEST_REDIS_SERVER` names, with these lines of
    /// configuration. By default it saves nothing.
    pub async fn start(config: &str) -> Self {
        Self::start_program(program("TEST_REDIS_SERVER", "redis-server"), config).await
    }

    /// A Redis with HOTKEYS: the one that `cargo xtask test` installs, or `TEST_NEW_REDIS_SERVER`.
    pub async fn start_new(config: &str) -> Self {
        let installed = installed("redis-8.8/bin/redis-server");
        let program = env::var_os("TEST_NEW_REDIS_SERVER").map_or(installed, PathBuf::from);
        Self::start_program(program, config).await
    }

    async fn start_program(program: PathBuf, config: &str) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let is_sentinel = config.starts_with("sentinel");
        let saving = if is_sentinel { "" } else { "save \"\"\nrepl-diskless-sync-delay 0" };
        let file = folder.path().join("redis.conf");
        std::fs::write(&file, format!("bind 127.0.0.1\nport {port}\n{saving}\n{config}\n"))
            .unwrap();
        let mut command = Command::new(program);
        command.current_dir(folder.path()).arg(file).args(is_sentinel.then_some("--sentinel"));
        let server =
            Self { process: Process::start(command, folder.path().join("log")), port, folder };
        server.wait().await;
        server
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// For its next start.
    pub fn append_config(&self, line: &str) {
        let file = self.folder.path().join("redis.conf");
        std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + "\n" + line + "\n")
            .unwrap();
    }

    /// Kills it, and starts it from whatever it has saved.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait().await;
    }

    async fn wait(&self) {
        eventually("Redis is up", async || self.try_args::<()>(&["PING"]).await.is_ok()).await;
    }

    /// Runs a command whose arguments have no spaces.
    pub async fn run<T: FromRedisValue>(&self, command: &str) -> T {
        let args: Vec<_> = command.split_whitespace().collect();
        self.try_args(&args).await.unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    pub async fn try_args<T: FromRedisValue>(&self, args: &[&str]) -> RedisResult<T> {
        let patient = redis::AsyncConnectionConfig::new()
            .set_response_timeout(Some(std::time::Duration::from_secs(10)));
        let client = redis::Client::open(self.url())?;
        let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await?;
        redis::cmd(args[0]).arg(&args[1..]).query_async(&mut connection).await
    }

    /// Each key's name, and then its name and its value as Redis would save them.
    pub async fn dump(&self) -> Vec<(String, String)> {
        self.run::<()>("CONFIG SET rdbcompression no").await;
        let mut keys = Vec::new();
        for name in self.run::<Vec<String>>("KEYS *").await {
            let saved: Option<Vec<u8>> = self.try_args(&["DUMP", &name]).await.unwrap();
            let mut text =
                format!("{name} {}", String::from_utf8_lossy(&saved.unwrap_or_default()));
            // A member that is a number is saved in binary.
            text.extend(
                self.try_args::<Vec<String>>(&["ZRANGE", &name, "0", "-1"])
                    .await
                    .unwrap_or_default(),
            );
            keys.push((name, text));
        }
        keys
    }

    /// Runs `work`, and gives the script calls that arrived meanwhile, each as one line.
    pub async fn scripts_during(&self, work: impl Future<Output = ()>) -> Vec<String> {
        self.run::<()>("CONFIG SET slowlog-max-len 100000 slowlog-log-slower-than 0").await;
        self.run::<()>("SLOWLOG RESET").await;
        work.await;
        let entries: Vec<Vec<redis::Value>> = self.run("SLOWLOG GET -1").await;
        let line = |mut entry: Vec<_>| Vec::<Vec<u8>>::from_redis_value(entry.remove(3)).unwrap();
        let lines = entries
            .into_iter()
            .map(|entry| String::from_utf8_lossy(&line(entry).join(&b' ')).into_owned());
        lines.filter(|line| line.starts_with("EVAL")).collect()
    }

    /// How long the one key that matches has left, or 0 if there is none.
    pub async fn ttl_ms(&self, pattern: &str) -> i64 {
        match &self.run::<Vec<String>>(&format!("KEYS {pattern}")).await[..] {
            [] => 0,
            [key] => self.run(&format!("PTTL {key}")).await,
            keys => panic!("{pattern} matches {keys:?}"),
        }
    }

    /// How often it has run a command, by its name in lower case.
    pub async fn calls(&self, command: &str) -> u64 {
        let stats = self.info(&format!("cmdstat_{command}")).await;
        stats.split([',', '=']).nth(1).map_or(0, |calls| calls.parse().unwrap())
    }

    /// One field of `INFO`.
    pub async fn info(&self, field: &str) -> String {
        // Sentinel closes every client's connection when it changes a server's role.
        let mut info = String::new();
        eventually("Redis answers INFO", async || {
            info = self.try_args(&["INFO", "everything"]).await.unwrap_or_default();
            !info.is_empty()
        })
        .await;
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_default().into()
    }
}
