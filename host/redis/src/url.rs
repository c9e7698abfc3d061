//! Redis URLs. No error repeats any part of one that could be a password.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use percent_encoding::percent_decode_str;

/// A host and a port, or a socket's path and 0.
pub type Address = (String, u16);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    Standalone,
    Cluster,
    /// Holds the master's name.
    Sentinel(String),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Login {
    pub(crate) user: Option<String>,
    pub(crate) password: Option<String>,
}

impl Login {
    /// Takes `user:password`, `:password`, or a password alone as `redis-cli` does.
    pub(crate) fn parse(text: &str) -> Self {
        let (user, password) = text.split_once(':').unwrap_or(("", text));
        let decode = |part: &str| {
            (!part.is_empty()).then(|| percent_decode_str(part).decode_utf8_lossy().into_owned())
        };
        Self { user: decode(user), password: decode(password) }
    }
}

#[derive(Clone)]
pub struct RedisUrl {
    pub(crate) topology: Topology,
    pub(crate) tls: bool,
    pub(crate) login: Login,
    pub(crate) nodes: Vec<Address>,
    pub(crate) db: i64,
}

impl RedisUrl {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        const SCHEMES: &str = "the Redis URL must start with redis://, redis+cluster://, \
                               redis+sentinel://, the same with rediss, or unix://";
        let (scheme, rest) = url.split_once("://").context(SCHEMES)?;
        if matches!(scheme, "unix" | "redis+unix") {
            return Self::socket(rest);
        }
        let (base, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        ensure!(matches!(base, "redis" | "rediss"), SCHEMES);
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (nodes, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = path.trim_end_matches('/');

        let (topology, db, default_port) = match kind {
            "" => (Topology::Standalone, path, 6379),
            "cluster" => (Topology::Cluster, path, 6379),
            "sentinel" => {
                let (master, db) = path.split_once('/').unwrap_or((path, ""));
                ensure!(!master.is_empty(), "a Sentinel URL must name the master: .../mymaster");
                (Topology::Sentinel(master.into()), db, 26379)
            }
            _ => bail!(SCHEMES),
        };
        let db = match db {
            "" => 0,
            db => db.parse::<u32>().ok().context("the Redis URL must end in a database number")?,
        };
        let nodes: Vec<_> =
            nodes.split(',').map(|node| address(node, default_port)).try_collect()?;
        ensure!(db == 0 || topology != Topology::Cluster, "a Redis Cluster has only database 0");
        ensure!(
            nodes.len() == 1 || topology != Topology::Standalone,
            "several Redis hosts need redis+cluster:// or redis+sentinel://"
        );
        Ok(Self {
            topology,
            tls: base == "rediss",
            login: Login::parse(login),
            nodes,
            db: db.into(),
        })
    }

    /// Also takes `host:port` and a socket's path, as an operator types them.
    pub fn parse_loosely(text: &str) -> anyhow::Result<Self> {
        match text {
            _ if text.contains("://") => Self::parse(text),
            _ if text.starts_with('/') => Self::socket(text),
            _ => Self::parse(&format!("redis://{text}")),
        }
    }

    /// `[user:password@]/path[?db=1]`. Its one node is the path, with the port 0.
    fn socket(text: &str) -> anyhow::Result<Self> {
        let (login, rest) =
            text.rfind("@/").map_or(("", text), |at| (&text[..at], &text[at + 1..]));
        let (path, db) = rest.split_once("?db=").unwrap_or((rest, "0"));
        ensure!(
            path.starts_with('/') && !path.contains('?'),
            "write a socket as unix:///path/redis.sock"
        );
        let db = db.parse::<u32>().ok().context("db= in the Redis URL must be a number")?.into();
        let (login, nodes) = (Login::parse(login), vec![(path.into(), 0)]);
        Ok(Self { topology: Topology::Standalone, tls: false, login, nodes, db })
    }

    pub fn is_tls(&self) -> bool {
        self.tls
    }

    pub fn db(&self) -> i64 {
        self.db
    }

    pub fn first_node(&self) -> &Address {
        &self.nodes[0]
    }

    /// The name by which the Sentinels know the master.
    pub fn master_name(&self) -> Option<&str> {
        if let Topology::Sentinel(name) = &self.topology { Some(name) } else { None }
    }

    /// The address in a URL that has one server and no login.
    pub fn anonymous_node(&self) -> Option<Address> {
        let is_plain = self.topology == Topology::Standalone && self.login == Login::default();
        is_plain.then(|| self.nodes[0].clone())
    }

    /// Names the set-up, the same however the URL orders its hosts or logs in.
    pub fn name(&self) -> String {
        let nodes =
            self.nodes.iter().map(|(host, port)| format!("{host}:{port}")).sorted().join(",");
        match &self.topology {
            Topology::Standalone => format!("{nodes}/{}", self.db),
            Topology::Cluster => format!("cluster {nodes}"),
            Topology::Sentinel(master) => format!("sentinel {master}/{}", self.db),
        }
    }
}

fn address(node: &str, default_port: u16) -> anyhow::Result<Address> {
    let (host, port) = match node.rsplit_once(':').filter(|_| !node.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().context("the Redis URL has a bad port")?),
        None => (node, default_port),
    };
    ensure!(!host.is_empty(), "the Redis URL names no host");
    Ok((host.trim_matches(['[', ']']).to_lowercase(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_understood() {
        for (url, name) in [
            ("redis://Cache", "cache:6379/0"),
            ("rediss://u:p@[::1]:7000/3", "::1:7000/3"),
            ("unix://u:p@/run/Redis.sock?db=2", "/run/Redis.sock:0/2"),
            ("redis+cluster://b:2,a:1/", "cluster a:1,b:2"),
            ("rediss+sentinel://:p@a,b:1/main/2", "sentinel main/2"),
        ] {
            let parsed = RedisUrl::parse(url).unwrap();
            assert_eq!((parsed.name().as_str(), parsed.tls), (name, url.starts_with("rediss")));
        }
        let login = RedisUrl::parse("redis://me:a%2Fb@c:d/@host").unwrap().login;
        assert_eq!(
            (login.user.unwrap(), login.password.unwrap()),
            ("me".into(), "a/b@c:d/".into())
        );
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for url in [
            "http://:secret@a",
            "redis://:secret",
            "redis://:secret@a/x",
            "redis://:secret@a,b",
            "redis+cluster://:secret@a/1",
            "redis+sentinel://:secret@a",
        ] {
            let error = format!("{:#}", RedisUrl::parse(url).err().unwrap());
            assert!(!error.contains("secret"), "{error}");
        }
    }
}
