//! The primaries of a Redis, each on a connection of its own.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use redis::aio::{Monitor, MultiplexedConnection};
use redis::{FromRedisValue, RedisResult, Value};

use crate::connect::{Endpoint, hello};
use crate::tls;
use crate::url::{Address, Topology};

/// Each primary's slots, of which there are none outside a cluster.
pub type Primaries = BTreeMap<Address, Vec<RangeInclusive<u16>>>;

impl Endpoint {
    /// A plain URL of one node of a cluster finds all the others too.
    pub async fn primaries(&self) -> RedisResult<Primaries> {
        if let Topology::Sentinel(name) = &self.url.topology {
            return Ok([(self.find_master(name).await?.0, Vec::new())].into());
        }
        let asked = self.url.nodes.iter().map(|node| Box::pin(self.ask_for_primaries(node)));
        Ok(futures_util::future::select_ok(asked).await?.0)
    }

    async fn ask_for_primaries(&self, node: &Address) -> RedisResult<Primaries> {
        let mut connection = self.open_node(node).await?;
        let mode = hello(&mut connection, "mode").await?;
        let is_cluster = mode.map_or(self.url.topology == Topology::Cluster, |it| it == "cluster");
        if !is_cluster {
            return Ok([(node.clone(), Vec::new())].into());
        }

        let ranges: Vec<Vec<Value>> =
            redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut connection).await?;
        let mut primaries = Primaries::new();
        for range in &ranges {
            let [first, last, Value::Array(primary), ..] = &range[..] else { continue };
            let [host, port, ..] = &primary[..] else { continue };
            // A node that does not know its own address leaves it out.
            let host =
                Option::<String>::from_redis_value_ref(host)?.filter(|host| !host.is_empty());
            let address =
                (host.unwrap_or_else(|| node.0.clone()), u16::from_redis_value_ref(port)?);
            let slots = u16::from_redis_value_ref(first)?..=u16::from_redis_value_ref(last)?;
            primaries.entry(address).or_default().push(slots);
        }
        if primaries.is_empty() {
            primaries.insert(node.clone(), Vec::new());
        }
        Ok(primaries)
    }

    pub async fn open_node(&self, node: &Address) -> RedisResult<MultiplexedConnection> {
        self.open(node, &self.url.login, 0).await
    }

    /// The library takes a refusal of MONITOR for a yes, so this asks on a connection of our own.
    pub async fn may_monitor(&self, node: &Address) -> RedisResult<()> {
        redis::cmd("MONITOR").exec_async(&mut self.open_node(node).await?).await
    }

    /// It has no deadline.
    pub async fn monitor(&self, node: &Address) -> RedisResult<Monitor> {
        let monitor =
            async |node| self.client(&node, &self.url.login, 0)?.get_async_monitor().await;
        match monitor(node.clone()).await {
            // The library dials this connection itself, so a name must lead to the node.
            Err(error) if tls::is_about_certificate(&error) => {
                monitor(self.name_of(node).await.ok_or(error)?).await
            }
            outcome => outcome,
        }
    }

    /// A name in the URL that stands for this IP address.
    async fn name_of(&self, (ip, port): &Address) -> Option<Address> {
        let ip: IpAddr = ip.parse().ok()?;
        for name in self.names() {
            let addresses = tokio::net::lookup_host((name, *port)).await.into_iter().flatten();
            let family: Vec<_> = addresses.filter(|it| it.is_ipv4() == ip.is_ipv4()).collect();
            if !family.is_empty() && family.iter().all(|address| address.ip() == ip) {
                return Some((name.into(), *port));
            }
        }
        None
    }

    pub fn user(&self) -> &str {
        self.url.login.user.as_deref().unwrap_or("default")
    }
}
