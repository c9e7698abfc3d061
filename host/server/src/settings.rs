//! A host's settings. Each is a flag, a `THUMBUP_*` variable and a key in the
//! configuration file.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Arg, ArgAction, Args, ValueEnum, value_parser};
use ipnet::IpNet;
pub use thumbup_backends::settings::BackEnds;
use thumbup_backends::settings::prefix;
use url::{Origin, Url};

pub(crate) const LOGIN_SECONDS: u32 = 86_400;

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "UPPER")]
pub(crate) enum JwtAlgorithm {
    Hs256,
    Rs256,
    Es256,
    #[value(name = "EdDSA")]
    EdDsa,
}

/// A flag that takes no value, though a variable or the file can give it one.
pub trait Switch {
    fn switch(self, default: bool) -> Self;
}

impl Switch for Arg {
    fn switch(self, default: bool) -> Self {
        let flag = self.action(ArgAction::Set).num_args(0..=1).require_equals(true).required(false);
        let flag = flag.value_name("BOOL").value_parser(BoolishValueParser::new());
        flag.default_value(default.to_string()).default_missing_value("true")
    }
}

#[derive(Args)]
#[command(next_help_heading = "Credentials")]
pub struct Credentials {
    /// The key that trusted back ends send; prefer the variable or the file, since other users can
    /// see a flag
    ///
    /// Every key needs at least 16 bytes; `openssl rand -hex 16` makes one.
    #[arg(long, value_name = "KEY")]
    pub api_key: Option<String>,
    /// In its place, the keys, one on each line; a missing file is created with a new key [default:
    /// thumbup.key]
    ///
    /// A file of keys holds up to 16, and a line that starts with # is a comment. It is read again
    /// within a second of a change; if it has become invalid, the old keys stay. To rotate, add the
    /// new key on every host, move the callers over, and remove the old one.
    #[arg(long, value_name = "FILE")]
    pub(crate) api_key_file: Option<PathBuf>,
    /// The key that edge workers send with their reports; without it, none are taken
    #[arg(long, value_name = "KEY")]
    pub(crate) edge_key: Option<String>,
    /// In its place, the edge keys, one on each line
    #[arg(long, value_name = "FILE")]
    pub(crate) edge_key_file: Option<PathBuf>,
    /// A key that can only look at the dashboard, as for a screen on a wall
    #[arg(long, value_name = "KEY")]
    pub(crate) view_key: Option<String>,
    /// In its place, the view keys, one on each line
    #[arg(long, value_name = "FILE")]
    pub(crate) view_key_file: Option<PathBuf>,
    /// The one algorithm that users' tokens may have; needed with --jwt-key-file
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub(crate) jwt_algorithm: Option<JwtAlgorithm>,
    /// The secret for HS256, of at least 32 bytes
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) jwt_secret: Option<String>,
    /// Public keys or certificates as PEM, or for HS256 a secret on each line
    ///
    /// Every key is tried, whatever the token's kid, and the file rotates as --api-key-file does.
    /// An RSA key needs 2,048 bits. A certificate's dates and signer are not checked, so give the
    /// signing certificate without its chain.
    #[arg(long, value_name = "FILE")]
    pub(crate) jwt_key_file: Option<PathBuf>,
    /// Where the identity provider publishes its keys [default: discovered from --jwt-issuer]
    ///
    /// It must be https, or http on loopback. For a private authority, set SSL_CERT_FILE. The host
    /// connects directly, and ignores HTTPS_PROXY.
    #[arg(long, value_name = "URL", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) jwks_url: Option<String>,
    /// How often the provider's keys are fetched, and so how long a withdrawn key still works
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = value_parser!(u64).range(1..=86_400))]
    pub(crate) jwks_refresh: u64,
    /// What a token's iss must be; with no key given, the keys are discovered from this URL
    ///
    /// It must match exactly, with any trailing slash. Clocks may differ by 5 seconds.
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) jwt_issuer: Option<String>,
    /// What a token's aud must have; without an aud, what its client_id or azp must be
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) jwt_audience: Option<String>,
    /// The claim that holds the user's id
    ///
    /// It is a top-level claim, so dots are part of its name. Choose one that users cannot edit.
    #[arg(long, value_name = "NAME", default_value = "sub", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) jwt_user_claim: String,
    /// How long a login lasts
    ///
    /// It outlasts the token that it was made from, and the withdrawal of that token's key.
    #[arg(long, value_name = "SECONDS", default_value_t = LOGIN_SECONDS, value_parser = value_parser!(u32).range(1..=400 * 86_400))]
    pub(crate) login_ttl: u32,
    /// Serve the Java system's /api/user/login, which asks for no password
    ///
    /// The host then listens only on loopback, unless --allow-remote is given, and gives no such
    /// login through a proxy. These logins stop working once it runs without this flag.
    #[arg(long, switch = false)]
    pub dev_login: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Caching")]
pub struct Caching {
    /// The most entries in this process's cache; it also stays within 64 MiB, or 4 KiB an entry if that is more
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
    /// The most database reads that this host starts in a second for its requests
    #[arg(long, value_name = "N", default_value_t = 5_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub(crate) load_rate: u32,
    /// How many of the newest posts are loaded into Redis, at the start and each minute
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) warm_posts: u32,
    /// Follow MySQL's binlog, to show at once what other programs write to the posts; PostgreSQL
    /// needs no setting for that
    ///
    /// It needs log_bin, binlog_format = ROW, and the rights REPLICATION SLAVE and REPLICATION
    /// CLIENT. TRUNCATE, sessions that log statements, and events that MariaDB's log_bin_compress has
    /// compressed are not seen.
    #[arg(long, switch = false)]
    pub(crate) binlog: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Events")]
pub struct Events {
    /// How long events are kept, and longer if a sink has not had them
    ///
    /// Give every host the same value.
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = retention)]
    pub(crate) event_retention: Duration,
    /// Post the events to this URL
    ///
    /// A batch is sent again until it gets a 2xx. The pause doubles from 250 ms to 30 s, or is what
    /// Retry-After asks, up to 5 minutes. A redirect is a failure. For a private authority, set
    /// SSL_CERT_FILE.
    #[arg(long, value_name = "URL")]
    pub(crate) webhook: Option<String>,
    /// What they are signed with: whsec_ and base64; to rotate, give several with commas
    ///
    /// Each request has a signature by each secret. So add the new one, move the receiver to it, and
    /// then remove the old one.
    #[arg(long, value_name = "SECRETS", value_parser = secrets)]
    pub(crate) webhook_secret: Option<List<String>>,
    /// The most events in one request; lower it if the receiver answers 413
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u16).range(1..=1_000))]
    pub(crate) webhook_batch: u16,
    /// How long the receiver may take to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = value_parser!(u64).range(1..=300))]
    pub(crate) webhook_timeout: u64,
    /// Publish the events to RabbitMQ, and keep the hosts' caches fresh through it:
    /// amqp://user:password@host:port/vhost; amqps for TLS
    ///
    /// The user needs the configure, write and read permissions on the names under --amqp-prefix.
    #[arg(long, value_name = "URL")]
    pub(crate) amqp: Option<String>,
    /// Also trust the certificates in this PEM file for amqps
    #[arg(long, value_name = "FILE")]
    pub(crate) amqp_ca: Option<PathBuf>,
    /// What the name of every exchange and queue starts with
    #[arg(long, value_name = "TEXT", default_value = "thumbup", value_parser = prefix)]
    pub(crate) amqp_prefix: String,
    /// Do the same through RocketMQ's name servers:
    /// rocketmq://ACCESS_KEY:SECRET_KEY@host:9876,host:9876/prefix; rocketmqs for TLS
    ///
    /// Name the name servers, and not a proxy. The keys and the prefix are optional. The prefix, by
    /// default thumbup, names the hosts' consumer group, and starts the names of the topics:
    /// thumbup_events, thumbup_edits and thumbup_caches. With TLS, each broker's certificate must be
    /// for the address that it registers.
    #[arg(long, value_name = "URL")]
    pub(crate) rocketmq: Option<String>,
    /// Trust only the certificates in this PEM file for rocketmqs
    #[arg(long, value_name = "FILE")]
    pub(crate) rocketmq_ca: Option<PathBuf>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Clients")]
pub struct Admission {
    /// Requests a second for one user; 0 for no limit
    ///
    /// Each host counts by itself, and ten seconds' worth may come at once. Guests who have only a
    /// provisional token count as one user for each address.
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) user_rate: u32,
    /// Requests a second from one address without the API key; 0 for no limit [default: 1000, and
    /// none for loopback]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1_000_000))]
    pub(crate) address_rate: Option<u32>,
    /// The proxies whose X-Forwarded-For counts, such as 127.0.0.1,10.0.0.0/8
    ///
    /// Any other proxy counts as one address, so all its clients share one set of limits.
    #[arg(long, value_name = "NETWORKS", value_parser = networks)]
    pub(crate) trusted_proxies: Option<List<IpNet>>,
    /// The most open connections, apart from live streams
    ///
    /// At the limit, clients that have kept the host waiting for half a second are disconnected. If
    /// there are none, the new client gets 503.
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub(crate) max_connections: u32,
    /// The most open streams of live counts
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = value_parser!(u32).range(0..=1_000_000))]
    pub(crate) max_streams: u32,
    /// How long a client may take to read more of a reply, or to send the next request's headers
    #[arg(long, value_name = "SECONDS", default_value_t = 75, value_parser = value_parser!(u64).range(1..=3_600))]
    pub(crate) idle_timeout: u64,
    /// Log a line for every request
    ///
    /// It has the client's address and the path, which can hold a user's id.
    #[arg(long, switch = false)]
    pub(crate) access_log: bool,
    /// Serve the Java system's routes under /api
    #[arg(long, switch = true)]
    pub(crate) java_api: bool,
    #[command(flatten)]
    pub browsers: Browsers,
    #[command(flatten)]
    pub(crate) guests: GuestLimits,
}

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Guests, for each address in an hour; 0 for no limit")]
pub(crate) struct GuestLimits {
    /// New guests
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub(crate) new_guests: u32,
    /// Guests who react to any one target
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub(crate) guests_per_target: u32,
    /// Targets that get their first reaction from a guest
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub(crate) new_guest_targets: u32,
}

#[derive(Args, Clone)]
pub struct Browsers {
    /// The other sites whose pages may call, such as https://example.com,http://localhost:5173
    #[arg(long, value_name = "ORIGINS", value_parser = origins)]
    pub(crate) cors_origins: Option<List<String>>,
}

/// Given as one value, with commas.
#[derive(Clone)]
pub struct List<T>(pub(crate) Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

fn list<T>(text: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<List<T>, String> {
    text.split([',', ' '])
        .filter(|item| !item.is_empty())
        .map(parse)
        .collect::<Result<_, _>>()
        .map(List)
}

fn networks(text: &str) -> Result<List<IpNet>, String> {
    list(text, |item| {
        let network = item.parse().or_else(|_| item.parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| format!("{item:?} is neither an address nor a network like 10.0.0.0/8"))
    })
}

/// They are checked later, since clap would quote a bad one.
fn secrets(text: &str) -> Result<List<String>, String> {
    list(text.trim(), |item| Ok(item.into()))
}

fn retention(text: &str) -> Result<Duration, &'static str> {
    let is_allowed = |time: &Duration| (1..=3_650 * 86_400).contains(&time.as_secs());
    humantime::parse_duration(text)
        .ok()
        .filter(is_allowed)
        .ok_or("use 1s to 3650d, as in 12h or 7d")
}

/// As a browser writes them. There is no wild card, since these pages act with their visitors' logins.
fn origins(text: &str) -> Result<List<String>, String> {
    list(text, |item| {
        let is_bare = |url: &Url| url.path() == "/" && url.query().is_none() && !item.contains('*');
        let origin = Url::parse(item).ok().filter(is_bare).map(|url| url.origin());
        let origin = origin.filter(Origin::is_tuple).map(|origin| origin.ascii_serialization());
        origin.ok_or_else(|| format!("{item:?} is not an origin like https://example.com"))
    })
}

impl Caching {
    pub(crate) fn detector(&self) -> thumbup_core::Config {
        let config = thumbup_core::Config::new(self.hot_k);
        config.width(self.hot_width as usize).min_count(self.hot_min_count)
    }
}
