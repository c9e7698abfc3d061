//! The settings that commands share. Each is a flag, a `THUMBUP_*` variable and a key in the
//! configuration file.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, ValueEnum, value_parser};
use ipnet::IpNet;

use crate::db::Database;
use crate::db::setup::Mode;
use crate::journal::Limits;
use crate::redis::{Endpoint, RedisUrl};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Ack {
    /// Reply once Redis has the like, and flush to the database in batches
    Journal,
    /// Reply once the database has committed the like
    Database,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Back ends")]
pub(crate) struct BackEnds {
    /// sqlite://FILE or mysql://user:password@host:port/name
    #[arg(long, value_name = "URL", default_value = "sqlite://thumbup.db")]
    pub(crate) database: String,
    /// Use TLS to MySQL, and trust only the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) database_ca: Option<PathBuf>,
    /// redis://host:port/db, redis+cluster://host:port,... or redis+sentinel://host:port,.../master;
    /// rediss for TLS
    #[arg(long, value_name = "URL")]
    pub(crate) redis: Option<String>,
    /// Trust only the certificates in this PEM file for rediss
    #[arg(long, value_name = "FILE")]
    pub(crate) redis_ca: Option<PathBuf>,
    /// What every key in Redis starts with
    #[arg(long, value_name = "TEXT", default_value = "thumb", value_parser = prefix)]
    pub(crate) redis_prefix: String,
    /// The name that the database records for this Redis, where hosts reach it by different
    /// addresses [default: taken from the URL]
    #[arg(long, value_name = "TEXT")]
    pub(crate) redis_name: Option<String>,
    /// The Sentinels' own login, if they have one
    #[arg(long, value_name = "USER:PASSWORD")]
    pub(crate) sentinel_login: Option<String>,
    /// When a like is acknowledged [default: journal with Redis, else database]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    pub(crate) ack: Option<Ack>,
    /// The most unflushed likes; past it, likes get 503
    #[arg(long, value_name = "LIKES", default_value_t = 1_000_000, value_parser = value_parser!(u64).range(1..=1 << 40))]
    pub(crate) journal_limit: u64,
    /// How long a user's likes stay in Redis once loaded
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u64).range(1..=86_400))]
    pub(crate) user_ttl: u64,
    /// The most database reads that this host runs at once for its requests
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = value_parser!(u16).range(1..=1_000))]
    pub(crate) max_loads: u16,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Caching")]
pub(crate) struct Caching {
    /// The most entries in this process's cache
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = value_parser!(u64).range(1..=1_000_000))]
    pub(crate) l1_entries: u64,
    /// How many keys can be hot at once
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    pub(crate) hot_k: usize,
    /// The count from which a key in the top K is hot; counts halve every 20 seconds
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub(crate) hot_min_count: u64,
    /// The detector's buckets, of 32 bytes each
    #[arg(long, value_name = "N", default_value_t = 2_048, value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub(crate) hot_width: u32,
    /// The cells in a bucket
    #[arg(long, value_name = "N", default_value_t = 8)]
    pub(crate) hot_depth: usize,
    /// How fast a cell becomes safe from rivals, between 0 and 1
    #[arg(long, value_name = "X", default_value_t = 0.85)]
    pub(crate) hot_decay: f64,
    /// The most database reads that this host starts in a second for its requests
    #[arg(long, value_name = "N", default_value_t = 5_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub(crate) load_rate: u32,
    /// How many of the newest posts are loaded into Redis, at the start and each minute
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) warm_posts: u32,
    /// Follow MySQL's binlog, to show at once what other programs write to the posts
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_parser = BoolishValueParser::new())]
    pub(crate) binlog: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Clients")]
pub(crate) struct Admission {
    /// Requests a second for one user; 0 for no limit
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) user_rate: u32,
    /// Requests a second from one address without the API key; 0 for no limit [default: 1000, and
    /// none for loopback]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) address_rate: Option<u32>,
    /// The proxies whose X-Forwarded-For counts, such as 127.0.0.1,10.0.0.0/8
    #[arg(long, value_name = "NETWORKS", value_parser = networks)]
    pub(crate) trusted_proxies: Option<Networks>,
    /// The most open connections
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub(crate) max_connections: u32,
    /// How long a client may take to read a reply and send the next request's headers
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u64).range(1..=3_600))]
    pub(crate) idle_timeout: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Networks(pub(crate) Vec<IpNet>);

fn networks(list: &str) -> Result<Networks, String> {
    let each = list.split([',', ' ']).filter(|text| !text.is_empty()).map(|text| {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| format!("{text:?} is neither an address nor a network like 10.0.0.0/8"))
    });
    each.collect::<Result<_, _>>().map(Networks)
}

/// Braces would move the hash tag, and the other characters left out would be wild cards in a scan.
fn prefix(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    let good = (1..=64).contains(&text.len()) && text.chars().all(allowed);
    good.then(|| text.into()).ok_or("use 1 to 64 letters, digits and - _ . :")
}

impl BackEnds {
    pub(crate) fn mode(&self) -> anyhow::Result<Mode> {
        let Some(url) = self.redis_url()? else {
            ensure!(self.ack != Some(Ack::Journal), "--ack journal needs --redis");
            return Ok(Mode { journal: false, redis: String::new(), switches: 0 });
        };
        let name = self.redis_name.clone().unwrap_or_else(|| url.name());
        let redis = format!("{name} {}", self.redis_prefix);
        Ok(Mode { journal: self.ack != Some(Ack::Database), redis, switches: 0 })
    }

    pub(crate) async fn open_database(&self, may_create: bool) -> anyhow::Result<Database> {
        let ca = self.database_ca.as_deref();
        Database::open(&self.database, ca, may_create, self.max_loads.into()).await
    }

    pub(crate) fn redis_url(&self) -> anyhow::Result<Option<RedisUrl>> {
        self.redis.as_deref().filter(|url| !url.is_empty()).map(RedisUrl::parse).transpose()
    }

    pub(crate) fn redis_endpoint(&self, url: RedisUrl) -> anyhow::Result<Endpoint> {
        redis_endpoint(url, self.redis_ca.as_deref(), self.sentinel_login.as_deref())
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits { max_backlog: self.journal_limit, user_lifetime_ms: self.user_ttl * 1_000 }
    }
}

impl Caching {
    pub(crate) fn detector(&self) -> thumbup_core::Config {
        let shape = thumbup_core::Config::new(self.hot_k)
            .width(self.hot_width as usize)
            .depth(self.hot_depth);
        shape.decay(self.hot_decay).min_count(self.hot_min_count)
    }
}

pub(crate) fn redis_endpoint(
    url: RedisUrl,
    ca: Option<&Path>,
    sentinel_login: Option<&str>,
) -> anyhow::Result<Endpoint> {
    ensure!(ca.is_none() || url.is_tls(), "--redis-ca needs a rediss URL");
    let read = |file: &Path| {
        std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
    };
    Ok(Endpoint::new(url, ca.map(read).transpose()?, sentinel_login))
}
