//! The primaries of a Redis, each on a connection of its own.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;
use redis::aio::{Monitor, MultiplexedConnection};
use redis::{ErrorKind, FromRedisValue, RedisResult, Value};

use crate::connect::{Endpoint, hello};
use crate::tls;
use crate::url::{Address, Topology};

/// How long the node that answered last has, before others are asked too.
const HEAD_START: Duration = Duration::from_millis(200);
const MAX_OTHER_SEEDS: usize = 8;

/// Each primary's slots, of which there are none outside a cluster.
pub type Primaries = BTreeMap<Address, Vec<RangeInclusive<u16>>>;

impl Endpoint {
    /// A plain URL of one node of a cluster finds all the others too.
    pub async fn primaries(&self) -> RedisResult<Primaries> {
        if let Topology::Sentinel(name) = &self.url.topology {
            return Ok([(self.find_master(name).await?.0, Vec::new())].into());
        }
        let (seeds, is_known) = (self.seeds(), !self.members().is_empty());
        let asked = seeds.iter().enumerate().map(|(index, node)| {
            Box::pin(async move {
                if is_known && index > 0 {
                    tokio::time::sleep(HEAD_START).await;
                }
                self.ask_for_primaries(node).await
            })
        });
        match futures_util::future::select_ok(asked).await {
            Ok((primaries, _)) => Ok(primaries),
            Err(error) => Err(self.explain(error).await),
        }
    }

    /// A cluster's primaries and replicas, as of the last call of [`Self::primaries`].
    pub fn members(&self) -> Vec<Address> {
        self.members.lock().clone()
    }

    /// Whom to ask about a cluster. The nodes in the URL may all have gone.
    pub(crate) fn seeds(&self) -> Vec<Address> {
        let members = self.members();
        let others = fastrand::choose_multiple(&members, MAX_OTHER_SEEDS);
        members.first().into_iter().chain(&self.url.nodes).chain(others).unique().cloned().collect()
    }

    async fn ask_for_primaries(&self, node: &Address) -> RedisResult<Primaries> {
        let mut connection = self.open_node(node).await?;
        let mode = hello(&mut connection, "mode").await?;
        let is_cluster = mode.map_or(self.url.topology == Topology::Cluster, |it| it == "cluster");
        let ranges: Vec<Vec<Value>> = match is_cluster {
            true => redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut connection).await?,
            false => Vec::new(),
        };
        let (mut primaries, mut members) = (Primaries::new(), Vec::new());
        for range in &ranges {
            let [first, last, holders @ ..] = &range[..] else { continue };
            let holders: Vec<_> = holders.iter().filter_map(|it| address(it, node)).collect();
            let Some(primary) = holders.first().cloned() else { continue };
            let slots = u16::from_redis_value_ref(first)?..=u16::from_redis_value_ref(last)?;
            primaries.entry(primary).or_default().push(slots);
            members.extend(holders);
        }
        let mut known = self.members.lock();
        if !primaries.is_empty() {
            members.sort_by_key(|it| it != node);
            *known = members.into_iter().unique().collect();
            Ok(primaries)
        } else if known.is_empty() {
            Ok([(node.clone(), Vec::new())].into())
        } else {
            Err((ErrorKind::Client, "the node has left the cluster").into())
        }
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

/// A node that does not know its own address leaves it out.
fn address(holder: &Value, asked: &Address) -> Option<Address> {
    let [host, port, ..] = holder.as_sequence()? else { return None };
    let host = Option::<String>::from_redis_value_ref(host).ok()?.filter(|it| !it.is_empty());
    Some((host.unwrap_or_else(|| asked.0.clone()), u16::from_redis_value_ref(port).ok()?))
}
