//! Where the database and Redis are. Each setting is a flag, a `THUMBUP_*` variable and a key in the
//! configuration file.

use std::path::PathBuf;

use anyhow::ensure;
use clap::{Args, ValueEnum, value_parser};
use thumbup_redis::{Endpoint, RedisUrl, TlsFiles};
use thumbup_store::{Location, Mode, Store};

use crate::journal::Limits;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Ack {
    /// Reply once Redis has the like, and flush to the database in batches
    Journal,
    /// Reply once the database has committed the like
    Database,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Back ends")]
pub struct BackEnds {
    /// sqlite://FILE, mysql://user:password@host:port/name or postgres://user:password@host:port/name
    #[arg(long, value_name = "URL", default_value = "sqlite://thumbup.db")]
    pub database: String,
    /// Use TLS to the database, and trust only the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    pub database_ca: Option<PathBuf>,
    /// The schema that holds everything in PostgreSQL [default: thumbup]
    #[arg(long, value_name = "NAME")]
    pub database_schema: Option<String>,
    /// redis://host:port/db, redis+cluster://host:port,... or redis+sentinel://host:port,.../master;
    /// rediss for TLS
    #[arg(long, value_name = "URL")]
    pub redis: Option<String>,
    #[command(flatten)]
    pub redis_tls: TlsFiles,
    /// What every key in Redis starts with
    #[arg(long, value_name = "TEXT", default_value = "thumb", value_parser = prefix)]
    pub redis_prefix: String,
    /// The name that the database records for this Redis, where hosts reach it by different
    /// addresses [default: taken from the URL]
    #[arg(long, value_name = "TEXT")]
    pub redis_name: Option<String>,
    /// The Sentinels' own login, if they have one
    #[arg(long, value_name = "USER:PASSWORD")]
    pub sentinel_login: Option<String>,
    /// When a like is acknowledged
    #[arg(long, value_name = "MODE", ignore_case = true, default_value = "database")]
    pub ack: Ack,
    /// The most unflushed likes; past it, likes get 503
    #[arg(long, value_name = "LIKES", default_value_t = 1_000_000, value_parser = value_parser!(u64).range(1..=1 << 40))]
    pub journal_limit: u64,
    /// How long a user's likes stay in Redis once loaded
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u64).range(1..=86_400))]
    pub user_ttl: u64,
    /// The most database reads that this host runs at once for its requests
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = value_parser!(u16).range(1..=1_000))]
    pub max_loads: u16,
}

/// Braces would move the hash tag, and the other characters left out would be wild cards in a scan.
pub fn prefix(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    let good = (1..=64).contains(&text.len()) && text.chars().all(allowed);
    good.then(|| text.into()).ok_or("use 1 to 64 letters, digits and - _ . :")
}

impl BackEnds {
    pub fn mode(&self) -> anyhow::Result<Mode> {
        let Some(url) = self.redis_url()? else {
            ensure!(self.ack != Ack::Journal, "--ack journal needs --redis");
            return Ok(Mode { journal: false, redis: String::new(), switches: 0 });
        };
        let name = self.redis_name.clone().unwrap_or_else(|| url.name());
        let redis = format!("{name} {}", self.redis_prefix);
        Ok(Mode { journal: self.ack == Ack::Journal, redis, switches: 0 })
    }

    pub async fn open_store(&self, may_create: bool) -> anyhow::Result<Store> {
        let (ca, schema) = (self.database_ca.as_deref(), self.database_schema.as_deref());
        let location = Location { url: &self.database, ca, schema };
        let store = Store::open(location, may_create, self.max_loads.into()).await?;
        ensure!(
            !(store.is_sharded() && self.mode()?.journal),
            "--ack journal does not run on Vitess, since the journal's place must commit together \
             with its likes, and those are on several shards; use --ack database"
        );
        Ok(store)
    }

    /// Where the database is, without the login or other parameters.
    pub(crate) fn database_address(&self) -> String {
        if let Some(file) = self.database.strip_prefix("sqlite://") {
            return std::fs::canonicalize(file).unwrap_or_default().display().to_string();
        }
        let place = self.database.rsplit('@').next().and_then(|it| it.split('?').next());
        [place, self.database_schema.as_deref()].map(Option::unwrap_or_default).join(" ")
    }

    pub fn redis_url(&self) -> anyhow::Result<Option<RedisUrl>> {
        self.redis.as_deref().filter(|url| !url.is_empty()).map(RedisUrl::parse).transpose()
    }

    pub(crate) fn redis_endpoint(&self, url: RedisUrl) -> anyhow::Result<Endpoint> {
        Endpoint::new(url, &self.redis_tls, self.sentinel_login.as_deref())
    }

    /// The settings with which a command reaches the Redis of `--from-redis`, or else this one. It need
    /// not be fit for a journal.
    pub fn with_source_redis(&self, url: Option<&str>) -> Self {
        let mut settings = Self { ack: Ack::Database, ..self.clone() };
        if let Some(url) = url {
            (settings.redis, settings.redis_name) = (Some(url.into()), None);
            settings.redis_tls = settings.redis_tls.only_if(url.starts_with("rediss"));
        }
        settings
    }

    pub fn limits(&self) -> Limits {
        Limits { max_backlog: self.journal_limit, user_lifetime_ms: self.user_ttl * 1_000 }
    }
}
