//! The flags.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;
use bytesize::ByteSize;
use itertools::Itertools;
use thumbup_redis::{RedisUrl, TlsFiles};
use thumbup_terminal as terminal;
use wildcard::Wildcard;

/// What Redis tells nobody of, such as `SWAPDB`, shows when a reply has lived so long.
pub(crate) const LIFETIME: Duration = Duration::from_secs(1);

/// The settings as of the last reload.
pub(crate) type Live = Arc<ArcSwap<Settings>>;
type Patterns = Arc<[Wildcard<'static>]>;

#[derive(clap::Args)]
pub struct Settings {
    /// host:port, redis://, redis+cluster:// or redis+sentinel://, the same with rediss, or unix://.
    /// Its login serves only tracking and topology. Other users can see a password here, but not in
    /// the variable
    ///
    /// Each client logs in with its own password, though --redis-cert serves every connection. A login
    /// that Redis refuses ends the start with exit code 2. The login should be allowed INFO, which tells
    /// two primaries apart when a name moves, and shows whether fields of hashes expire
    #[arg(id = "proxy_url", value_name = "URL")]
    url: Option<String>,
    /// Answer hits without asking Redis whether they are current, and let them be this old at most
    ///
    /// A change normally shows in milliseconds, and a write through the same proxy at once. The limit
    /// holds whatever fails
    #[arg(long, value_name = "TIME", value_parser = terminal::duration)]
    max_stale: Option<Duration>,
    /// Do that only for keys that match one of these patterns; alone, it allows 1s
    #[arg(long, value_name = "PATTERNS", value_parser = patterns)]
    stale_ok: Vec<Patterns>,
    /// The most memory for cached replies
    ///
    /// The cache takes three quarters, and replies that are being filled or sent take the rest. A reply
    /// of over an eighth is not cached, nor is a command of over 16 KiB or 128 keys
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = memory)]
    pub(crate) memory: usize,
    /// The reads a second from which a command or a key is hot; each 4 KiB of a reply counts as one more.
    /// With 0, every read is cached
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub(crate) min_rate: u32,
    /// Cache only keys that match one of these patterns, with * and ?, separated by commas
    ///
    /// A * is any text, and a ? is one byte. Put \ before a *, ?, comma or \ that stands for itself
    #[arg(long, value_name = "PATTERNS", value_parser = patterns)]
    only: Vec<Patterns>,
    /// Never cache keys that match one of these, whatever --only says
    #[arg(long, value_name = "PATTERNS", value_parser = patterns)]
    never: Vec<Patterns>,
    /// Send every command to Redis, and report what caching would save
    ///
    /// It adds only the commands that find the nodes, and one HELLO for each connection that blocks
    #[arg(long)]
    pub(crate) observe: bool,
    /// The most clients at once; further ones get Redis's own error for this
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) max_clients: u32,
    #[command(flatten)]
    pub(crate) redis_tls: TlsFiles,
    /// The login of the Sentinels themselves
    #[arg(long, value_name = "USER:PASSWORD")]
    pub(crate) sentinel_login: Option<String>,
    /// Tell clients that ask for this Sentinel master to connect to the proxy [default: that of a Sentinel URL]
    #[arg(long, value_name = "NAME")]
    sentinel_name: Option<String>,
    /// Take only TLS from clients on TCP, with the certificate in this PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_key: Option<PathBuf>,
    /// Require a certificate of each client, signed by one in this PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_ca: Option<PathBuf>,
    /// How often they have been reloaded. It is a part of every cache key.
    #[arg(skip)]
    pub(crate) generation: u32,
}

impl Settings {
    /// Names the Redis, without its login.
    pub fn redis_name(&self) -> anyhow::Result<String> {
        Ok(self.url()?.name())
    }

    pub fn has_tls(&self) -> bool {
        self.tls_cert.is_some()
    }

    pub(crate) fn url(&self) -> anyhow::Result<RedisUrl> {
        let url = self.url.as_ref().context("name the Redis, as in thumbup proxy cache:6379")?;
        let url = RedisUrl::parse_loosely(url)?;
        ensure!(
            url.db() == 0,
            "leave the database's number out of the URL; each client selects its own"
        );
        Ok(url)
    }

    pub(crate) fn sentinel_name(&self) -> anyhow::Result<Option<String>> {
        Ok(self.sentinel_name.clone().or(self.url()?.master_name().map(Into::into)))
    }

    /// Keeps what cannot change while the proxy runs. Names those that differed.
    pub(crate) fn succeed(&mut self, old: &Self) -> Vec<&'static str> {
        fn keep<T: Clone + PartialEq>(new: &mut T, old: &T) -> bool {
            std::mem::replace(new, old.clone()) != *old
        }
        self.generation = old.generation.wrapping_add(1);
        let fixed = [
            ("url", keep(&mut self.url, &old.url)),
            ("memory", keep(&mut self.memory, &old.memory)),
            ("max_clients", keep(&mut self.max_clients, &old.max_clients)),
            ("the certificates for Redis", keep(&mut self.redis_tls, &old.redis_tls)),
            ("sentinel_login", keep(&mut self.sentinel_login, &old.sentinel_login)),
            ("sentinel_name", keep(&mut self.sentinel_name, &old.sentinel_name)),
        ];
        fixed.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
    }

    pub(crate) fn may_cache(&self, key: &[u8]) -> bool {
        (self.only.is_empty() || matches(&self.only, key)) && !matches(&self.never, key)
    }

    /// The age that some keys' replies may have.
    pub(crate) fn max_stale(&self) -> Option<Duration> {
        self.max_stale.or((!self.stale_ok.is_empty()).then_some(LIFETIME))
    }

    pub(crate) fn is_all_stale_ok(&self) -> bool {
        self.max_stale.is_some() && self.stale_ok.is_empty()
    }

    /// The age that a read of these keys may have. `None` if its hits must be confirmed.
    pub(crate) fn staleness(&self, keys: &[&[u8]]) -> Option<Duration> {
        let is_ok =
            || self.stale_ok.is_empty() || keys.iter().all(|it| matches(&self.stale_ok, it));
        self.max_stale().filter(|_| is_ok())
    }
}

fn matches(lists: &[Patterns], key: &[u8]) -> bool {
    lists.iter().flat_map(|list| list.iter()).any(|pattern| pattern.is_match(key))
}

fn memory(text: &str) -> Result<usize, &'static str> {
    let size = text.parse().ok().filter(|it| (ByteSize::mb(1)..=ByteSize::tb(1)).contains(it));
    size.and_then(|it| it.as_u64().try_into().ok()).ok_or("give a size from 1MB up, such as 64MB")
}

/// Redis's own patterns have `[abc]`. Taken as plain text here, one would match nothing.
fn patterns(text: &str) -> Result<Patterns, &'static str> {
    const RULE: &str = "a pattern has * for any text and ? for one byte, and no [sets]; \
                        put \\ before a *, ?, comma or \\ that stands for itself";
    let (mut all, mut characters) = (vec![String::new()], text.chars());
    while let Some(character) = characters.next() {
        let last = all.last_mut().expect("it begins with one");
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            ('[', _) => return Err(RULE),
            (',', _) => all.push(String::new()),
            (_, Some(',')) => last.push(','),
            (_, escaped) => last.extend([character].into_iter().chain(escaped)),
        }
    }
    let all = all.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
    let all: Patterns =
        all.map(|it| Wildcard::from_owned(it.into()).or(Err(RULE))).try_collect()?;
    if all.is_empty() { Err(RULE) } else { Ok(all) }
}
