//! The usual combinations of back ends.

use std::process::Output;

use crate::{Database, Engine, Host, MysqlServer, Proxy, RedisServer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sqlite,
    SqliteJournal,
    /// MySQL with `--ack database`, and Redis as a cache.
    Mysql,
    MysqlJournal,
    /// PostgreSQL, likewise.
    Postgres,
    PostgresJournal,
}

impl Kind {
    pub fn is_journal(self) -> bool {
        matches!(self, Self::SqliteJournal | Self::MysqlJournal | Self::PostgresJournal)
    }

    pub fn engine(self) -> Engine {
        match self {
            Self::Sqlite | Self::SqliteJournal => Engine::Sqlite,
            Self::Mysql | Self::MysqlJournal => Engine::Mysql,
            Self::Postgres | Self::PostgresJournal => Engine::Postgres,
        }
    }
}

pub struct Stack {
    pub kind: Kind,
    pub database: Database,
    pub redis: Option<RedisServer>,
}

impl Stack {
    pub async fn start(kind: Kind) -> Self {
        let database = Database::start(kind.engine()).await;
        let redis = if kind == Kind::Sqlite { None } else { Some(RedisServer::start("").await) };
        Self { kind, database, redis }
    }

    /// MySQL with a row log, and Redis.
    pub async fn with_binlog(kind: Kind, options: &[&str]) -> Self {
        let options =
            ["--log-bin=log", "--binlog-format=ROW", "--server-id=1"].iter().chain(options);
        let server = MysqlServer::start(&options.map(|&o| o.into()).collect::<Vec<_>>()).await;
        Self {
            kind,
            database: Database::Mysql(server.into()),
            redis: Some(RedisServer::start("").await),
        }
    }

    pub fn redis(&self) -> &RedisServer {
        self.redis.as_ref().unwrap()
    }

    /// The flags that name these back ends, and then `more`.
    pub fn args(&self, more: &[&str]) -> Vec<String> {
        let mut args = vec![format!("--database={}", self.database.url())];
        args.extend(self.redis.iter().map(|redis| format!("--redis={}", redis.url())));
        args.extend(
            (self.kind.is_journal() && self.redis.is_some()).then(|| "--ack=journal".into()),
        );
        args.extend(more.iter().map(|&arg| arg.into()));
        args
    }

    pub async fn host(&self) -> Host {
        Host::start(&self.args(&[])).await
    }

    pub async fn host_with(&self, more: &[&str]) -> Host {
        Host::start(&self.args(more)).await
    }

    /// A host, and the proxies through which it reaches MySQL and Redis.
    pub async fn proxied_host(&mut self, more: &[&str]) -> (Host, Proxy, Proxy) {
        let database = Proxy::start(self.database.server().port).await;
        let redis = Proxy::start(self.redis().port).await;
        let mut args = self.args(more);
        args.push(format!("--database=mysql://root@127.0.0.1:{}/thumbup", database.port));
        args.push(format!("--redis=redis://127.0.0.1:{}", redis.port));
        args.push(format!("--redis-name=127.0.0.1:{}/0", self.redis().port));
        (Host::start(&args).await, database, redis)
    }

    /// Runs a command on these back ends to its end.
    pub async fn run(&self, command: &str, more: &[&str]) -> Output {
        crate::run(command, self.args(more)).await
    }
}
