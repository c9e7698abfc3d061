//! PostgreSQL URLs as providers print them: libpq's, with some parameters of other clients.
//!
//! Unlike libpq, this reads no `PG*` variable and no `.pgpass`.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::auth::Allowed;
use super::security::Security;
use super::tls::Encryption;

const DEFAULT_PORT: u16 = 5432;
/// Where Linux distributions keep the socket.
const DEFAULT_HOST: &str = "/var/run/postgresql";

/// Other clients' parameters, in lower case and without `_`, for what a host decides itself. A schema
/// among them is the application's.
const IGNORED: [&str; 25] = [
    "clientencoding",
    "connectionlimit",
    "currentschema",
    "encoding",
    "fallbackapplicationname",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "maxprotocolversion",
    "pgbouncer",
    "pool",
    "poolmaxconns",
    "poolmode",
    "pooltimeout",
    "preparedstatements",
    "preparethreshold",
    "schema",
    "searchpath",
    "sockettimeout",
    "sslcompression",
    "statementcachesize",
    "supa",
    "timezone",
    "uselibpqcompat",
    "workaround",
];

pub(super) struct Settings {
    pub(super) addresses: Vec<Address>,
    /// Its addresses and TLS settings are not used.
    pub(super) config: Config,
    pub(super) encryption: Encryption,
    pub(super) tls: ClientConfig,
    pub(super) methods: Option<Allowed>,
}

pub(super) struct Address {
    pub(super) host: Host,
    /// Stands in for a lookup of the name.
    pub(super) ip: Option<IpAddr>,
    pub(super) port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Tcp(name) => write!(f, "{name}:{}", self.port),
            #[cfg(unix)]
            Host::Unix(folder) => write!(f, "{}:{}", folder.display(), self.port),
        }
    }
}

/// `ca` is `--database-ca`. No error quotes the URL or a value in it.
pub(super) fn parse(url: &str, ca: Option<&Path>) -> Result<Settings> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    // Else a piece of the password would be taken for a host or a parameter, and be shown.
    let has_path = base.matches('/').count() > 2;
    ensure!(
        base.matches('@').count() <= 1 && (has_path || !query.contains('@')),
        "bad database URL; percent-encode any @ or ? in the user and the password"
    );
    let (mut security, mut for_driver) = (Security::default(), Vec::new());
    for parameter in query.split('&').filter(|it| !it.is_empty()) {
        let (name, encoded) = parameter.split_once('=').unwrap_or((parameter, ""));
        let name = name.to_ascii_lowercase();
        let value = percent_decode_str(encoded).decode_utf8_lossy();
        if !security.take(&name, &value)? && !IGNORED.contains(&name.replace('_', "").as_str()) {
            // The driver has other words for these, and takes one host at a time.
            match (&*name, encoded) {
                ("keepalives_count", _) => for_driver.push(("keepalives_retries".into(), encoded)),
                ("target_session_attrs", "primary") => for_driver.push((name, "read-write")),
                ("target_session_attrs", "standby") => for_driver.push((name, "read-only")),
                ("target_session_attrs", "prefer-standby") => {}
                ("host", _) => for_driver.extend(encoded.split(',').map(|it| ("host".into(), it))),
                _ => for_driver.push((name, encoded)),
            }
        }
    }
    let mut config = drivers_config(base, &for_driver)?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host(DEFAULT_HOST);
    }
    if config.get_application_name().is_none() {
        config.application_name("thumbup");
    }
    let addresses = addresses(&config)?;
    // Of several servers, only the primary will do.
    if addresses.len() > 1 {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
    let methods = security.methods;
    let (encryption, tls) = security.resolve(ca)?;
    Ok(Settings { addresses, config, encryption, tls, methods })
}

fn addresses(config: &Config) -> Result<Vec<Address>> {
    let (hosts, ips, ports) = (config.get_hosts(), config.get_hostaddrs(), config.get_ports());
    let count = hosts.len().max(ips.len());
    ensure!(
        [hosts.len(), ips.len()].iter().all(|&it| it == 0 || it == count),
        "the database URL needs as many values in hostaddr as it has hosts"
    );
    ensure!(
        ports.len() <= 1 || ports.len() == count,
        "the database URL needs one port, or one for each host"
    );
    let address = |index: usize| Address {
        host: hosts.get(index).cloned().unwrap_or_else(|| Host::Tcp(ips[index].to_string())),
        ip: ips.get(index).copied(),
        port: ports.get(index).or(ports.first()).copied().unwrap_or(DEFAULT_PORT),
    };
    Ok((0..count).map(address).collect())
}

/// In libpq a `host` parameter replaces the URL's host, whereas the driver would add it as a second.
fn drivers_config(base: &str, parameters: &[(String, &str)]) -> Result<Config> {
    let has = |wanted| parameters.iter().any(|(name, _)| name == wanted);
    let mut url = format!("{base}?");
    if has("host") {
        let start = base.find('@').map_or_else(|| base.find("//").unwrap_or(0) + 2, |at| at + 1);
        let end = base[start..].find('/').map_or(base.len(), |slash| start + slash);
        url.replace_range(start..end, "");
        if let Some((_, port)) = base[start..end].rsplit_once(':').filter(|_| !has("port")) {
            url += &format!("port={port}&");
        }
    }
    let encoded = |(name, value): &(String, &str)| format!("{name}={}", value.replace('@', "%40"));
    url += &parameters.iter().map(encoded).join("&");
    let config = url.parse::<Config>().map_err(anyhow::Error::new);
    config.map_err(|error| match has("password") {
        // What follows an `&` in it would be named as a parameter.
        true => {
            anyhow!("the database URL has a bad parameter; percent-encode any & in the password")
        }
        false => anyhow!("bad database URL: {}", error.root_cause()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_ports_are_those_that_libpq_would_use() {
        let (tcp, unix) =
            (|name: &str| Host::Tcp(name.into()), |path: &str| Host::Unix(path.into()));
        for (url, hosts, ports) in [
            (
                "postgres://u:p%40ss@db/app?pgbouncer=true&schema=public",
                vec![tcp("db")],
                &[5432][..],
            ),
            ("postgresql://u@[::1]:6543/app?supa=base-pooler.x", vec![tcp("::1")], &[6543]),
            ("postgres://u@a:1,b:2/app", vec![tcp("a"), tcp("b")], &[1, 2]),
            (
                "postgres:///app?host=a,b&user=a@b&target_session_attrs=primary",
                vec![tcp("a"), tcp("b")],
                &[],
            ),
            ("postgres:///app", vec![unix(DEFAULT_HOST)], &[]),
            ("postgres://u@%2Frun%2Fpg:7/app", vec![unix("/run/pg")], &[7]),
            ("postgres://u:p@/app?host=/cloudsql/p:r:i", vec![unix("/cloudsql/p:r:i")], &[]),
            ("postgres://u@localhost:7/app?host=/run/pg", vec![unix("/run/pg")], &[7]),
        ] {
            let Settings { config, .. } = parse(url, None).unwrap();
            assert_eq!((config.get_hosts(), config.get_ports()), (&hosts[..], ports), "{url}");
            assert_eq!(config.get_dbname(), Some("app"));
        }
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, reason) in [
            ("postgres://u:hun@ter2@db/app", "percent-encode"),
            ("postgres://u:hun?ter2@db/app", "percent-encode"),
            ("postgres://db/app?password=hun&ter2", "percent-encode"),
            ("postgres://u:ter2@db:port/app", "`port`"),
            ("postgres://u:ter2@db/app?sslmod=require", "unknown option `sslmod`"),
            ("postgres://u:ter2@db/app?sslmode=on", "verify-full"),
            ("postgres://u:ter2@db/app?sslmode=verify-ca", "needs the CA's file"),
            ("postgres://u:ter2@db/app?sslmode=disable&sslrootcert=system", "turns TLS off"),
            ("postgres://u:ter2@db/app?sslcert=a.pem", "both sslcert and sslkey"),
            ("postgres://u:ter2@db/app?sslmode=disable&sslaccept=strict", "turns TLS off"),
            ("postgres://u:ter2@db/app?requiressl=1&sslmode=disable", "turns TLS off"),
            ("postgres://u:ter2@db/app?sslaccept=ter2", r#"bad value for "sslaccept""#),
            ("postgres://u:ter2@db/app?sslcrl=a.pem", "sslcrl, which ThumbUp cannot"),
            ("postgres://u:ter2@db/app?gssencmode=require", "gssencmode, which ThumbUp cannot"),
            ("postgres://u:ter2@db/app?require_auth=md5,!none", "before every method"),
            ("postgres://u:ter2@db/app?require_auth=ter2", "require_auth takes none, "),
            ("postgres://u:ter2@db/app?ssl_max_protocol_version=TLSv1.1", "neither TLSv1.2 nor"),
            ("postgres://u:ter2@a,b/app?hostaddr=127.0.0.1", "as many values"),
        ] {
            let said = format!("{:#}", parse(url, None).err().unwrap());
            assert!(said.contains(reason) && !said.contains("ter2"), "{url}: {said}");
        }
    }
}
