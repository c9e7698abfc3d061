//! How often one user, and one address, may ask.

use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Once;
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota};
use ipnet::IpNet;
use thumbup_backends::error::{Error, Result};
use thumbup_store::User;
use warp::http::{HeaderMap, HeaderName};

use crate::settings::Admission;

const DEFAULT_ADDRESS_RATE: u32 = 1_000;
/// After a lull, this many seconds' worth may come at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).unwrap();
const TIDY_PERIOD: Duration = Duration::from_secs(1);
const UNTRUSTED_PROXY: &str = "ignoring X-Forwarded-For from an address that is not among \
                               --trusted-proxies; a proxy's clients share its limits until it is";

/// Why an address is refused. The usual cause is a proxy that stands for all its clients.
macro_rules! over_limit {
    ($flag:literal) => {
        concat!("this address is over ", $flag, "; if it is a proxy's, add it to --trusted-proxies")
    };
}
pub(super) use over_limit;

struct Limit<K: Hash + Eq + Clone>(Option<DefaultKeyedRateLimiter<K>>);

impl<K: Hash + Eq + Clone> Limit<K> {
    fn new(per_second: u32) -> Self {
        Self(NonZeroU32::new(per_second).map(|rate| {
            let quota = Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS));
            DefaultKeyedRateLimiter::keyed(quota)
        }))
    }

    fn check(&self, key: &K, refusal: &'static str) -> Result<()> {
        let allowed = self.0.as_ref().is_none_or(|limiter| limiter.check_key(key).is_ok());
        allowed.then_some(()).ok_or(Error::Limited(refusal))
    }

    fn tidy(&self) {
        if let Some(limiter) = &self.0 {
            limiter.retain_recent();
            limiter.shrink_to_fit();
        }
    }
}

pub(super) struct Limits {
    users: Limit<User>,
    /// Anyone can make up any number of provisional tokens, so those of an address count as one user.
    provisional_guests: Limit<IpAddr>,
    addresses: Limit<IpAddr>,
    /// A proxy on this machine stands for all its clients, so only a given rate applies to it.
    spares_loopback: bool,
    proxies: Vec<IpNet>,
}

impl Limits {
    pub(super) fn new(settings: &Admission) -> Self {
        Self {
            users: Limit::new(settings.user_rate),
            provisional_guests: Limit::new(settings.user_rate),
            addresses: Limit::new(settings.address_rate.unwrap_or(DEFAULT_ADDRESS_RATE)),
            spares_loopback: settings.address_rate.is_none(),
            proxies: settings.trusted_proxies.clone().unwrap_or_default().0,
        }
    }

    pub(super) fn check_user(&self, user: &User) -> Result<()> {
        self.users.check(user, "this user is over the rate limit")
    }

    pub(super) fn check_provisional_guest(&self, client: IpAddr) -> Result<()> {
        self.provisional_guests.check(&subscriber(client), over_limit!("--user-rate"))
    }

    pub(super) fn check_address(&self, client: IpAddr) -> Result<()> {
        if self.spares_loopback && client.is_loopback() {
            return Ok(());
        }
        self.addresses.check(&subscriber(client), over_limit!("--address-rate"))
    }

    /// The nearest address that is not a trusted proxy's. What lies beyond it, anyone can forge.
    pub(super) fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let is_proxy = |ip: IpAddr| self.proxies.iter().any(|network| network.contains(&ip));
        let mut client = peer.to_canonical();
        let lines =
            headers.get_all(const { HeaderName::from_static("x-forwarded-for") }).into_iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
        if !is_proxy(client) && hops.next().and_then(address).is_some() {
            static LOGGED: Once = Once::new();
            LOGGED.call_once(|| tracing::warn!("{UNTRUSTED_PROXY}"));
        }
        while is_proxy(client)
            && let Some(hop) = hops.next().and_then(address)
        {
            client = hop.to_canonical();
        }
        client
    }

    /// Each second, forgets those who are back at their full allowance. Never returns.
    pub(super) async fn keep_tidy(&self) {
        loop {
            tokio::time::sleep(TIDY_PERIOD).await;
            self.users.tidy();
            self.provisional_guests.tidy();
            self.addresses.tidy();
        }
    }
}

/// One subscriber has a whole IPv6 /64.
pub(super) fn subscriber(client: IpAddr) -> IpAddr {
    match client {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        IpAddr::V4(_) => client,
    }
}

/// Some load balancers add the port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().or_else(|_| hop.parse().map(|with_port: std::net::SocketAddr| with_port.ip())).ok()
}
