//! Redis alone, under Sentinel, or as a cluster.

use crate::{RedisServer, eventually, free_port, sleep_ms};

const SLOTS: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    Standalone,
    /// A master, a replica and one Sentinel.
    Sentinel,
    /// Three primaries, each with a replica.
    Cluster,
}

pub struct RedisGroup {
    pub topology: Topology,
    pub nodes: Vec<RedisServer>,
    sentinel: Option<RedisServer>,
}

impl RedisGroup {
    pub async fn start(topology: Topology) -> Self {
        let mut group = Self { topology, nodes: Vec::new(), sentinel: None };
        match topology {
            Topology::Standalone => group.nodes.push(RedisServer::start("").await),
            Topology::Sentinel => group.start_sentinel().await,
            Topology::Cluster => group.start_cluster().await,
        }
        group.wait_until_whole().await;
        group
    }

    async fn start_sentinel(&mut self) {
        let master = RedisServer::start("").await;
        let replica = RedisServer::start(&format!("replicaof 127.0.0.1 {}", master.port)).await;
        eventually("the replica is in sync", async || {
            replica.info("master_link_status").await == "up"
        })
        .await;
        let config = format!(
            "sentinel monitor main 127.0.0.1 {} 1\n\
             sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 3000",
            master.port
        );
        self.sentinel = Some(RedisServer::start(&config).await);
        self.nodes = vec![master, replica];
    }

    async fn start_cluster(&mut self) {
        let mut buses = Vec::new();
        for _ in 0..6 {
            buses.push(free_port());
            let config = format!(
                "cluster-enabled yes\ncluster-port {}\ncluster-node-timeout 2000\n\
                 cluster-replica-validity-factor 0\ncluster-allow-replica-migration no",
                buses[buses.len() - 1]
            );
            self.nodes.push(RedisServer::start(&config).await);
        }
        for (index, node) in self.nodes.iter().enumerate() {
            node.run::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1)).await;
            if index < 3 {
                let (first, last) = (SLOTS * index / 3, SLOTS * (index + 1) / 3 - 1);
                node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {first} {last}")).await;
            }
        }
        for node in &self.nodes[1..] {
            node.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", self.nodes[0].port, buses[0]))
                .await;
        }
        for (primary, replica) in self.nodes.iter().zip(&self.nodes[3..]) {
            let id: String = primary.run("CLUSTER MYID").await;
            let follow =
                async || replica.try_args::<()>(&["CLUSTER", "REPLICATE", &id]).await.is_ok();
            eventually("the replica knows its primary", follow).await;
        }
    }

    pub fn url(&self) -> String {
        match &self.sentinel {
            Some(sentinel) => format!("redis+sentinel://127.0.0.1:{}/main", sentinel.port),
            None if self.topology == Topology::Standalone => self.nodes[0].url(),
            None => {
                let seeds = self.nodes[..3].iter().map(|node| format!("127.0.0.1:{}", node.port));
                format!("redis+cluster://{}", seeds.collect::<Vec<_>>().join(","))
            }
        }
    }

    /// The indices of the masters.
    async fn masters(&self) -> Vec<usize> {
        let mut masters = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            masters.extend((node.info("role").await == "master").then_some(index));
        }
        masters
    }

    /// The index of the master that has this key's slot.
    pub async fn owner(&self, key: &str) -> usize {
        let mut owner = None;
        // A busy machine can make the cluster go down for a moment.
        eventually(&format!("a master serves {key}"), async || {
            for index in self.masters().await {
                let serves = self.nodes[index].try_args::<i64>(&["EXISTS", key]).await.is_ok();
                owner = owner.or(serves.then_some(index));
            }
            owner.is_some()
        })
        .await;
        owner.unwrap()
    }

    /// Waits until every replica is in sync, and everyone who decides a failover knows of it.
    async fn wait_until_whole(&self) {
        eventually("Redis is whole", async || {
            let mut in_sync = 0;
            for node in &self.nodes {
                in_sync += usize::from(node.info("master_link_status").await == "up");
                if self.topology == Topology::Cluster {
                    let view: String = node.run("CLUSTER NODES").await;
                    let is_up =
                        node.run::<String>("CLUSTER INFO").await.contains("cluster_state:ok");
                    if !is_up || view.contains("fail") || view.matches("slave").count() != 3 {
                        return false;
                    }
                }
            }
            if let Some(sentinel) = &self.sentinel {
                let replicas: Vec<Vec<String>> = sentinel.run("SENTINEL REPLICAS main").await;
                let is_fit = |fields: &Vec<String>| {
                    ["slave", "ok"].iter().all(|w| fields.contains(&w.to_string()))
                };
                if !replicas.iter().any(is_fit) {
                    return false;
                }
            }
            in_sync == self.nodes.len() / 2
        })
        .await;
    }

    /// The index of a master's replica.
    pub async fn replica_of(&self, master: usize) -> usize {
        for (index, node) in self.nodes.iter().enumerate() {
            if node.info("master_port").await == self.nodes[master].port.to_string() {
                return index;
            }
        }
        panic!("the master has no replica");
    }

    /// Stops a master's replica from following it, and returns the replica's index.
    pub async fn lag_replica(&self, master: usize) -> usize {
        let replica = self.replica_of(master).await;
        self.nodes[replica].run::<()>("CONFIG SET masterauth wrong").await;
        self.nodes[replica].run::<()>("CLIENT KILL TYPE master").await;
        replica
    }

    pub async fn wait_for_promotion(&self, replica: usize) {
        let promoted = async || self.nodes[replica].info("role").await == "master";
        eventually("the replica takes over", promoted).await;
    }

    /// Waits for the replica to take over from its dead master, and brings that back as a replica.
    pub async fn finish_failover(&mut self, master: usize, replica: usize) {
        self.wait_for_promotion(replica).await;
        let mend = ["CONFIG", "SET", "masterauth", ""];
        let mended = async || self.nodes[replica].try_args::<()>(&mend).await.is_ok();
        eventually("it can follow again", mended).await;
        if self.topology == Topology::Sentinel {
            let port = self.nodes[replica].port;
            self.nodes[replica].run::<()>("CONFIG REWRITE").await;
            self.nodes[master].append_config(&format!("replicaof 127.0.0.1 {port}"));
        }
        self.nodes[master].restart().await;
        self.wait_until_whole().await;
    }

    /// Moves a key's slot to another primary, a few keys at a time.
    pub async fn move_slot(&self, key: &str) {
        let (owner, masters) = (self.owner(key).await, self.masters().await);
        let target = masters.iter().copied().find(|&master| master > owner).unwrap_or(masters[0]);
        let (from, to) = (&self.nodes[owner], &self.nodes[target]);
        let slot: u16 = from.run(&format!("CLUSTER KEYSLOT {key}")).await;
        let (from_id, to_id): (String, String) =
            (from.run("CLUSTER MYID").await, to.run("CLUSTER MYID").await);
        to.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}")).await;
        from.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}")).await;
        loop {
            let keys: Vec<String> = from.run(&format!("CLUSTER GETKEYSINSLOT {slot} 20")).await;
            if keys.is_empty() {
                break;
            }
            let port = to.port.to_string();
            let mut migrate = vec!["MIGRATE", "127.0.0.1", &port, "", "0", "5000", "KEYS"];
            migrate.extend(keys.iter().map(String::as_str));
            from.try_args::<()>(&migrate).await.unwrap();
            sleep_ms(20).await;
        }
        for index in [target, owner].into_iter().chain(masters) {
            self.nodes[index].run::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to_id}")).await;
        }
    }
}
