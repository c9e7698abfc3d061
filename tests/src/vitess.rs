//! A real Vitess: etcd, vtctld, a vtgate, and for each shard a tablet with its own MySQL.

use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;
use mysql_async::prelude::Queryable;
use tempfile::TempDir;

use crate::process::{Process, free_port, installed, own_folder, unprivileged};
use crate::{MysqlServer, eventually, mysql, sleep_ms, within};

const PROGRAMS: &str = "vitess-0.24.4/bin";
const SHARDED: &str = "thumbup";
const GLOBAL: &str = "thumbup_global";
const SHARDED_SCHEMA: &str = include_str!("../../deploy/vitess/sharded.sql");
const GLOBAL_SCHEMA: &str = include_str!("../../deploy/vitess/global.sql");
/// A copy shares the cores with the traffic that it must catch up with.
const LONGEST_COPY: Duration = Duration::from_secs(300);
const LOOPBACK: [&str; 2] = ["--bind-address=127.0.0.1", "--grpc-bind-address=127.0.0.1"];

pub struct Tablet {
    pub process: Process,
    pub mysql: MysqlServer,
    keyspace: &'static str,
    shard: String,
    alias: String,
}

impl Tablet {
    /// Past Vitess.
    pub async fn query(&self, sql: &str) -> Vec<Vec<String>> {
        self.mysql.query(&format!("vt_{}", self.keyspace), sql).await
    }
}

pub struct Vitess {
    pub gate: Process,
    /// The vtgate's, for MySQL clients.
    pub port: u16,
    web_port: u16,
    /// The primaries that serve, in the order of their ranges.
    pub shards: Vec<Tablet>,
    pub global: Tablet,
    control: Control,
}

struct Control {
    port: u16,
    topology: [String; 3],
    _processes: Vec<Process>,
    folder: TempDir,
}

impl Vitess {
    pub const VSCHEMA: &str = include_str!("../../deploy/vitess/vschema.json");

    /// With the files in `deploy/vitess` applied.
    pub async fn start(shards: usize) -> Self {
        let control = Control::start().await;
        let (mut global, shards) = tokio::join!(
            control.add_shards(GLOBAL, vec!["0".into()]),
            control.add_shards(SHARDED, ranges(shards))
        );
        tokio::join!(
            control.run(["ApplySchema", "--sql", GLOBAL_SCHEMA, GLOBAL]),
            control.run(["ApplySchema", "--sql", SHARDED_SCHEMA, SHARDED])
        );
        control.run(["ApplyVSchema", "--vschema", Self::VSCHEMA, SHARDED]).await;
        control.run(["ApplyVSchema", "--vschema", "{}", GLOBAL]).await;

        let (port, web_port) = (free_port(), free_port());
        let mut gate = program("vtgate", &control.folder);
        gate.args(&control.topology).args(LOOPBACK).args(
            "--cell=test --cells-to-watch=test --tablet-types-to-wait=PRIMARY --enable-buffer \
             --mysql-auth-server-impl=none --mysql-server-bind-address=127.0.0.1 \
             --tablet-refresh-interval=1s"
                .split(' '),
        );
        gate.args([format!("--mysql-server-port={port}"), format!("--port={web_port}")]);
        let gate = Process::start(gate, control.folder.path().join("vtgate.log"));
        let cluster = Self { gate, port, web_port, shards, global: global.remove(0), control };
        cluster.wait().await;
        cluster
    }

    /// Returns once every shard answers through the vtgate.
    pub async fn wait(&self) {
        for table in ["thumbup_fold", "thumbup_global.thumbup_pulse"] {
            let sql = format!("SELECT COUNT(*) FROM {table}");
            let answers =
                async || mysql::connect(self.port, SHARDED).await.query_drop(&sql).await.is_ok();
            eventually("every shard serves", answers).await;
        }
    }

    /// Runs `vtctldclient`.
    pub async fn control<const N: usize>(&self, args: [&str; N]) {
        self.control.run(args).await;
    }

    pub fn tables() -> Vec<String> {
        tables(SHARDED_SCHEMA).chain(tables(GLOBAL_SCHEMA)).map(Into::into).collect()
    }

    /// A new row goes through the vtgate. Any other statement runs on each shard, past Vitess, so a join finds
    /// only what lies together.
    pub async fn query(&self, sql: &str) -> Vec<Vec<String>> {
        let words = sql.split(|it: char| !it.is_alphanumeric() && it != '_').collect_vec();
        let names = |schema| tables(schema).any(|table| words.contains(&table));
        if names(GLOBAL_SCHEMA) && !names(SHARDED_SCHEMA) {
            self.global.query(sql).await
        } else if sql.starts_with("INSERT") {
            mysql::query(mysql::connect(self.port, SHARDED).await, sql).await
        } else {
            join_all(self.shards.iter().map(|shard| shard.query(sql))).await.concat()
        }
    }

    /// How many transactions the vtgate has committed on some of their shards only.
    pub async fn partial_commits(&self) -> i64 {
        let vars = crate::Client::new(self.web_port).call("GET", "/debug/vars").await.json();
        vars["VtGateWarnings"]["NonAtomicCommit"].as_i64().unwrap_or(0)
    }

    /// Makes a new replica the shard's primary, and stops the old one.
    pub async fn reparent(&mut self, index: usize) {
        let shard = self.shards[index].shard.clone();
        let new = self.control.add_tablet(SHARDED, shard).await;
        let applied = "SELECT GTID_SUBSET('$', @@gtid_executed)";
        let written = self.shards[index].query("SELECT @@gtid_executed").await.concat().concat();
        within(LONGEST_COPY, "the replica has caught up", async || {
            sleep_ms(200).await;
            new.mysql.query("", &applied.replace('$', &written)).await == [["1"]]
        })
        .await;
        self.control.promote(&new).await;
        let old = std::mem::replace(&mut self.shards[index], new);
        self.control.run(["DeleteTablets", &old.alias]).await;
    }

    /// Copies the rows to so many new shards, switches the traffic, and stops the old ones.
    pub async fn reshard(&mut self, shards: usize) {
        let new = self.control.add_shards(SHARDED, ranges(shards)).await;
        let [from, to] = [&self.shards, &new].map(|all| all.iter().map(|it| &it.shard).join(","));
        let reshard = ["Reshard", "--workflow=grow", "--target-keyspace", SHARDED];
        let create =
            ["create", "--source-shards", &from, "--target-shards", &to, "--tablet-types=primary"];
        self.control.run(reshard.into_iter().chain(create)).await;
        let streams = "SELECT state, message, pos = '' OR EXISTS (SELECT 1 FROM _vt.copy_state) \
                       FROM _vt.vreplication";
        for shard in &new {
            within(LONGEST_COPY, "the rows are copied", async || {
                sleep_ms(500).await;
                let streams = shard.query(streams).await;
                assert!(streams.iter().all(|it| it[0] != "Error"), "{streams:?}");
                streams.iter().all(|it| it[0] == "Running" && it[2] == "0")
            })
            .await;
        }
        let switch = ["switchtraffic", "--enable-reverse-replication=false"];
        self.control.run(reshard.into_iter().chain(switch)).await;
        self.control.run(reshard.into_iter().chain(["complete"])).await;
        self.shards = new;
    }
}

impl Control {
    async fn start() -> Self {
        let (folder, port) = (own_folder(), free_port());
        let [client, peer] = [0; 2].map(|_| format!("127.0.0.1:{}", free_port()));
        let mut etcd = program("etcd", &folder);
        etcd.arg("--data-dir").arg(folder.path().join("etcd"));
        etcd.args(
            ["listen-client", "advertise-client"].map(|it| format!("--{it}-urls=http://{client}")),
        );
        etcd.arg(format!("--listen-peer-urls=http://{peer}"));
        let etcd = Process::start(etcd, folder.path().join("etcd.log"));
        eventually("etcd listens", async || std::net::TcpStream::connect(&client).is_ok()).await;

        let topology = [
            "--topo-implementation=etcd2".into(),
            format!("--topo-global-server-address={client}"),
            "--topo-global-root=/global".into(),
        ];
        let mut vtctld = program("vtctld", &folder);
        vtctld.args(&topology).args(LOOPBACK).arg("--service-map=grpc-vtctld");
        vtctld.args([format!("--grpc-port={port}"), format!("--port={}", free_port())]);
        let vtctld = Process::start(vtctld, folder.path().join("vtctld.log"));
        let control = Self { port, topology, _processes: vec![vtctld, etcd], folder };
        control.run(["AddCellInfo", "--root=/test", "--server-address", &client, "test"]).await;
        for keyspace in [SHARDED, GLOBAL] {
            control.run(["CreateKeyspace", "--durability-policy=none", keyspace]).await;
        }
        control
    }

    /// Repeats it until it succeeds.
    async fn run(&self, args: impl IntoIterator<Item = &str>) {
        let (args, mut said) = (args.into_iter().collect_vec(), 0);
        within(LONGEST_COPY, &format!("vtctldclient {} succeeds", args[0]), async || {
            let mut command = program("vtctldclient", &self.folder);
            command.arg(format!("--server=127.0.0.1:{}", self.port));
            command.arg("--action-timeout=40s").args(&args);
            let output =
                tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
            let text =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if !output.status.success() && said != text.len() {
                eprintln!("vtctldclient: {}", text.trim());
                said = text.len();
            }
            output.status.success()
        })
        .await;
    }

    async fn add_shards(&self, keyspace: &'static str, names: Vec<String>) -> Vec<Tablet> {
        join_all(names.into_iter().map(async |shard| {
            let tablet = self.add_tablet(keyspace, shard).await;
            self.promote(&tablet).await;
            tablet
        }))
        .await
    }

    async fn promote(&self, Tablet { keyspace, shard, alias, .. }: &Tablet) {
        self.run(["PlannedReparentShard", "--new-primary", alias, &format!("{keyspace}/{shard}")])
            .await;
    }

    async fn add_tablet(&self, keyspace: &'static str, shard: String) -> Tablet {
        let port = free_port();
        let options = format!("--server-id={port} --gtid-mode=ON --enforce-gtid-consistency");
        let options = options.split(' ').map(Into::into).collect_vec();
        let mysql =
            MysqlServer::start_program(installed(PROGRAMS).join("mysqld"), true, &options).await;
        mysql.query("", "RESET BINARY LOGS AND GTIDS").await;

        let (alias, mut command) = (format!("test-{port:010}"), program("vttablet", &self.folder));
        command.args(&self.topology).args(LOOPBACK).env("VTDATAROOT", self.folder.path());
        command.args(
            ["app", "appdebug", "dba", "allprivs", "filtered", "repl"]
                .map(|it| format!("--db-{it}-user=root")),
        );
        command.args(
            format!(
                "--tablet-path={alias} --init-keyspace={keyspace} --init-shard={shard} \
                 --init-tablet-type=replica --tablet-hostname=127.0.0.1 --health-check-interval=1s \
                 --service-map=grpc-queryservice,grpc-tabletmanager --grpc-port={port} --port={} \
                 --db-host=127.0.0.1 --db-port={}",
                free_port(),
                mysql.port
            )
            .split(' '),
        );
        let process = Process::start(command, self.folder.path().join(format!("{alias}.log")));
        eventually("the tablet listens", async || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        })
        .await;
        Tablet { process, mysql, keyspace, shard, alias }
    }
}

/// Run from the folder, since another user may not reach it where it is installed.
fn program(name: &str, folder: &TempDir) -> Command {
    let (source, near) =
        (installed(PROGRAMS).join(name), folder.path().join(format!("{name}.bin")));
    if !near.exists() {
        let copied = Command::new("cp").args([&source, &near]).status().unwrap().success();
        assert!(copied, "`cargo xtask test --all` installs {source:?}");
    }
    unprivileged(near, folder.path())
}

/// So many of one size, such as `-80` and `80-`.
fn ranges(count: usize) -> Vec<String> {
    let edge = |index| {
        if index % count == 0 { String::new() } else { format!("{:02x}", 256 * index / count) }
    };
    (0..count).map(|index| format!("{}-{}", edge(index), edge(index + 1))).collect()
}

fn tables(schema: &'static str) -> impl Iterator<Item = &'static str> {
    let starts = schema.lines().filter_map(|line| line.strip_prefix("CREATE TABLE "));
    starts.map(|rest| rest.trim_matches([' ', '(', '`']))
}
