//! Two hosts and their back ends, with a proxy on each link.

use std::process::Output;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::events::Sinks;
use super::history::History;
use super::plan::Plan;
use super::work::{EMOJI, POST, THREAD, VOTE};
use crate::{
    Database, Engine, Host, MysqlServer, PgBouncer, PostgresServer, Proxy, RedisGroup, Topology,
    eventually, sleep_ms,
};

/// Small enough for a fault to reach, and large enough for nothing else to.
const JOURNAL_LIMIT: &str = "--journal-limit=16000";

pub struct World {
    pub journal: bool,
    pub database: Database,
    pub redis: Option<RedisGroup>,
    pub hosts: [Host; 2],
    /// One for each host, if the database is a server.
    pub database_links: Vec<Proxy>,
    /// To the other server in the hosts' URL, if it has two. They are cut until a failover.
    pub spare_links: Vec<Proxy>,
    /// Between those and the server, with its own link to the server.
    pooler: Option<(PgBouncer, Proxy)>,
    /// One for each host, if Redis is standalone. Sentinel and Cluster hand out their own addresses.
    pub redis_links: Vec<Proxy>,
    pub sinks: Option<Sinks>,
    /// With events: those read so far, and the cursor after them.
    pub feed: Option<(Vec<Value>, String)>,
    pub history: Arc<Mutex<History>>,
    /// The flags for the back ends, without the proxies.
    args: Vec<String>,
}

impl World {
    pub async fn start(plan: &Plan) -> Self {
        let (database, mut pooler) = (Database::start(plan.engine).await, None);
        let mut port = match &database {
            Database::Sqlite(_) => None,
            Database::Mysql(server) => Some(server.port),
            Database::Postgres(server) => Some(server.port),
            Database::Vitess(cluster) => Some(cluster.port),
        };
        if let Some(server) = port.filter(|_| plan.pooler) {
            let link = Proxy::start(server).await;
            port = Some(pooler.insert((PgBouncer::start(link.port).await, link)).0.port);
        }
        let mut args = vec![format!("--database={}", database.url()), JOURNAL_LIMIT.into()];
        let mut redis = None;
        if let Some(topology) = plan.redis {
            let group = redis.insert(RedisGroup::start(topology).await);
            let ack = if plan.journal { "--ack=journal" } else { "--ack=database" };
            args.extend([
                format!("--redis={}", group.url()),
                "--redis-name=test".into(),
                ack.into(),
            ]);
        }

        let sinks = if plan.sinks { Some(Sinks::start().await) } else { None };
        let (mut hosts, mut database_links, mut redis_links) = (Vec::new(), Vec::new(), Vec::new());
        let mut spare_links = Vec::new();
        for _ in 0..2 {
            let mut args = args.clone();
            args.extend(sinks.iter().flat_map(Sinks::flags));
            if let Some(port) = port {
                let link = database_links.push_mut(Proxy::start(port).await);
                let is_mysql = plan.engine != Engine::Postgres;
                let url = if is_mysql { MysqlServer::app_url } else { PostgresServer::app_url };
                let mut url = url(link.port);
                if plan.lists_servers() {
                    let spare = spare_links.push_mut(Proxy::start(port).await);
                    spare.cut();
                    url = url.replace("/thumbup", &format!(",127.0.0.1:{}/thumbup", spare.port));
                }
                args.push(format!("--database={url}"));
            }
            if let Some(group) =
                redis.as_ref().filter(|group| group.topology == Topology::Standalone)
            {
                let link = redis_links.push_mut(Proxy::start(group.nodes[0].port).await);
                args.push(format!("--redis=redis://127.0.0.1:{}", link.port));
            }
            hosts.push(Host::start_binary(plan.binary.as_deref(), &args).await);
        }
        let Ok::<[Host; 2], _>(hosts) = hosts.try_into() else { unreachable!() };

        let mut history = History::default();
        history.live_posts = (1..=12).map(|post| (1 << 60) + post).collect();
        hosts[0].create_posts(history.live_posts.clone()).await;
        for of in [&POST, &VOTE, &EMOJI] {
            let exclusive = of.exclusive && !plan.forgets_exclusive;
            hosts[0]
                .declare(
                    of.name,
                    json!({"kinds": of.kinds, "exclusive": exclusive, "events": plan.events}),
                )
                .await;
        }
        hosts[0]
            .declare(THREAD, json!({"kinds": VOTE.kinds, "exclusive": true, "events": plan.events}))
            .await;
        let history = Arc::new(Mutex::new(history));
        Self {
            journal: plan.journal,
            database,
            redis,
            hosts,
            database_links,
            spare_links,
            pooler,
            redis_links,
            sinks,
            feed: plan.events.then(Default::default),
            history,
            args,
        }
    }

    pub fn redis(&self) -> &RedisGroup {
        self.redis.as_ref().unwrap()
    }

    pub fn redis_mut(&mut self) -> &mut RedisGroup {
        self.redis.as_mut().unwrap()
    }

    pub async fn run(&self, command: &str, more: &[&str]) -> Output {
        crate::run(command, self.args.iter().map(String::as_str).chain(more.iter().copied())).await
    }

    pub async fn run_check(&self) {
        let output = self.run("check", &[]).await;
        if !output.status.success() {
            let said =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            self.history.lock().unwrap().violations.push(format!("check: {said}"));
        }
    }

    /// Returns the old primary. MySQL's is read-only and keeps its connections. PostgreSQL's is dead,
    /// and the hosts reach its standby before that is promoted.
    pub async fn fail_over_database(&mut self) -> Database {
        let links = match &self.pooler {
            Some((_, link)) => std::slice::from_ref(link),
            None => &self.database_links,
        };
        let promoted = if let Database::Postgres(primary) = &mut self.database {
            let standby = primary.add_standby().await;
            primary.process.quit();
            links.iter().for_each(|link| link.retarget(standby.port));
            sleep_ms(500).await;
            assert_eq!(standby.query("SELECT pg_promote()").await.unwrap(), [["t"]]);
            Database::Postgres(standby.into())
        } else {
            let promoted = self.database.server().fail_over().await;
            links.iter().for_each(|link| link.retarget(promoted.port));
            Database::Mysql(promoted.into())
        };
        self.replace_database(promoted)
    }

    /// Returns the old primary. The links to it carry nothing, and have become the spare ones.
    pub async fn fail_over_from_silent_database(&mut self) -> Database {
        let standby = self.database.postgres().add_standby().await;
        self.database_links.iter().for_each(Proxy::go_silent);
        std::mem::swap(&mut self.database_links, &mut self.spare_links);
        for link in &self.database_links {
            link.retarget(standby.port);
            link.heal();
        }
        assert_eq!(standby.query("SELECT pg_promote()").await.unwrap(), [["t"]]);
        self.replace_database(Database::Postgres(standby.into()))
    }

    fn replace_database(&mut self, promoted: Database) -> Database {
        let old = std::mem::replace(&mut self.database, promoted);
        self.args.push(format!("--database={}", self.database.url()));
        old
    }

    /// Waits until the database has everything that the journal has acknowledged so far.
    pub async fn wait_for_flush(&self) {
        if !self.journal {
            return;
        }
        let mut tails = Vec::new();
        for partition in 0..16 {
            let meta = format!("thumb:{{{partition}}}:meta");
            let node = &self.redis().nodes[self.redis().owner(&meta).await];
            let (epoch, tail): (Option<i64>, Option<i64>) =
                node.run(&format!("HMGET {meta} epoch tail")).await;
            tails.push((epoch.unwrap_or(0), tail.unwrap_or(0)));
        }
        eventually("the journal is flushed", async || {
            let cursors =
                self.database.query("SELECT epoch, seq FROM thumbup_cursor ORDER BY id").await;
            let cursors =
                cursors.iter().map(|row| (row[0].parse().unwrap(), row[1].parse().unwrap()));
            cursors.zip(&tails).all(|(cursor, tail): ((i64, i64), _)| cursor >= *tail)
        })
        .await;
    }

    /// Runs a fault that makes Redis lose data. The journal may lose what it acknowledges from now to
    /// the fault's end, and must say so; what it acknowledged before is flushed first.
    pub async fn losing_data(&mut self, fault: impl AsyncFnOnce(&mut Self)) {
        let warnings = |world: &Self| -> usize {
            world.hosts.iter().map(|host| host.process.log().matches("are gone").count()).sum()
        };
        let before = warnings(self);
        if self.journal {
            self.history.lock().unwrap().open_loss_window();
            self.wait_for_flush().await;
        }
        fault(self).await;
        if self.journal {
            self.history.lock().unwrap().close_loss_window();
            self.expect_warning(move |world| warnings(world) > before).await;
        }
    }

    async fn expect_warning(&self, warned: impl Fn(&Self) -> bool) {
        for _ in 0..1_000 {
            if warned(self) {
                return;
            }
            if !self.history.lock().unwrap().violations.is_empty() {
                return;
            }
            sleep_ms(20).await;
        }
        self.history.lock().unwrap().violations.push("no host reported the loss".into());
    }
}
