//! The flags.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use thumbup_terminal as terminal;
use wildcard::Wildcard;

#[derive(clap::Args)]
pub struct Settings {
    /// host:port, redis://, redis+cluster:// or redis+sentinel://, the same with rediss, or unix://.
    /// Its login serves only tracking and topology. Other users can see a password here, but not in
    /// the variable
    #[arg(env = "THUMBUP_PROXY_URL", hide_env_values = true)]
    pub(crate) url: String,
    /// The longest that a cached reply is served, whatever fails
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = terminal::duration)]
    pub(crate) max_stale: Duration,
    /// The most memory for cached replies
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = memory)]
    pub(crate) memory: usize,
    /// The reads a second from which a command is hot; each 4 KiB of a reply counts as one more.
    /// With 0, every read is cached
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub(crate) min_rate: u32,
    /// Cache only keys that match this pattern, with * and ?; can be repeated
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    pub(crate) only: Vec<Wildcard<'static>>,
    /// Never cache keys that match, such as locks and counters; can be repeated
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    pub(crate) never: Vec<Wildcard<'static>>,
    /// Send every command to Redis, and report what caching would save
    #[arg(long)]
    pub(crate) observe: bool,
    /// The most clients at once
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) max_clients: u32,
    /// Trust only the certificates in this PEM file for rediss
    #[arg(long, value_name = "FILE")]
    pub(crate) redis_ca: Option<PathBuf>,
    /// The login of the Sentinels themselves
    #[arg(long, value_name = "USER:PASSWORD")]
    pub(crate) sentinel_login: Option<String>,
}

impl Settings {
    pub(crate) fn may_cache(&self, key: &[u8]) -> bool {
        let matches = |patterns: &[Wildcard]| patterns.iter().any(|it| it.is_match(key));
        (self.only.is_empty() || matches(&self.only)) && !matches(&self.never)
    }
}

fn memory(text: &str) -> Result<usize, &'static str> {
    let size = text.parse().ok().filter(|it| (ByteSize::mb(1)..=ByteSize::tb(1)).contains(it));
    size.and_then(|it| it.as_u64().try_into().ok()).ok_or("give a size from 1MB up, such as 64MB")
}

/// Redis's own patterns have `[abc]`. Taken as plain text here, one would leave a lock cached.
fn pattern(text: &str) -> Result<Wildcard<'static>, &'static str> {
    const RULE: &str = "a pattern has * for any text and ? for one byte, and no [sets]; \
                        put \\ before a *, ? or \\ that stands for itself";
    Wildcard::from_owned(text.into()).ok().filter(|_| !text.contains('[')).ok_or(RULE)
}
