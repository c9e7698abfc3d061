//! Apache's own name server and broker. Each takes TLS and plain connections on one port.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::eventually;
use crate::process::{Process, free_port, installed};
use crate::remoting::{ADMIN, Message, Remoting, messages};

const SEND: u16 = 10;
const PULL: u16 = 11;
const QUERY_OFFSET: u16 = 14;
const CREATE_TOPIC: u16 = 17;
const UPDATE_CONFIG: u16 = 25;
const GET_ROUTE: u16 = 105;
const GET_CLUSTER: u16 = 106;
const CREATE_USER: u16 = 3001;
const CREATE_ACL: u16 = 3006;

pub struct RocketServer {
    /// The broker's.
    pub process: Process,
    /// The name server's.
    pub port: u16,
    broker_port: u16,
    _name_server: Process,
    folder: TempDir,
}

impl RocketServer {
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// It makes no topic by itself, and asks for keys and rights.
    pub async fn start_strict() -> Self {
        let package = "org.apache.rocketmq.auth";
        let admin = json!({"username": ADMIN, "password": ADMIN});
        Self::start_with(&format!(
            "autoCreateTopicEnable=false\nauthenticationEnabled=true\nauthorizationEnabled=true\n\
             initAuthenticationUser={admin}\naclCacheRefreshSecond=1\n\
             authenticationMetadataProvider={package}.authentication.provider.LocalAuthenticationMetadataProvider\n\
             authorizationMetadataProvider={package}.authorization.provider.LocalAuthorizationMetadataProvider"
        ))
        .await
    }

    async fn start_with(more: &str) -> Self {
        let (folder, port, replication_port) = (TempDir::new().unwrap(), free_port(), free_port());
        // A broker also listens two below its port.
        let broker_port = std::iter::repeat_with(|| [(); 3].map(|()| free_port()))
            .find(|[low, _, high]| low + 2 == *high)
            .unwrap()[2];
        let tls = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        std::fs::write(folder.path().join("tls.crt"), tls.cert.pem()).unwrap();
        std::fs::write(folder.path().join("tls.key"), tls.signing_key.serialize_pem()).unwrap();
        let name_server =
            java(folder.path(), "namesrv.NamesrvStartup", &format!("listenPort={port}"));
        let config = format!(
            "listenPort={broker_port}\nhaListenPort={replication_port}\nnamesrvAddr=127.0.0.1:{port}\n\
             brokerName=a\nbrokerIP1=127.0.0.1\nbrokerIP2=127.0.0.1\nmappedFileSizeCommitLog=67108864\n\
             timerWheelEnable=false\ndiskMaxUsedSpaceRatio=95\ndiskSpaceWarningLevelRatio=99\n{more}"
        );
        eventually("the name server is up", async || Remoting::connect(port).await.is_ok()).await;
        let process = java(folder.path(), "broker.BrokerStartup", &config);
        let mut server = Self { process, port, broker_port, _name_server: name_server, folder };
        server.wait().await;
        server
    }

    pub fn flag(&self) -> String {
        format!("--rocketmq=rocketmq://127.0.0.1:{}", self.port)
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("tls.crt")
    }

    /// `kill -9` of the broker, and a new start on the same files.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait().await;
    }

    async fn wait(&mut self) {
        eventually("the broker is up", async || {
            assert!(self.process.exit_status().is_none(), "{}", self.process.log());
            let cluster = ask(self.port, GET_CLUSTER, json!({}), b"").await.1;
            Remoting::connect(self.broker_port).await.is_ok()
                && String::from_utf8_lossy(&cluster).contains("127.0.0.1")
        })
        .await;
    }

    async fn order(&self, code: u16, fields: Value, body: &[u8]) {
        let (header, _) = ask(self.broker_port, code, fields, body).await;
        assert_eq!(header["code"], 0, "{header}");
    }

    /// Takes a line of its configuration.
    pub async fn configure(&self, line: &str) {
        self.order(UPDATE_CONFIG, json!({}), line.as_bytes()).await;
    }

    pub async fn create_topic(&self, topic: &str, queues: usize) {
        let fields = json!({
            "topic": topic, "defaultTopic": "TBW102", "readQueueNums": queues, "writeQueueNums": queues,
            "perm": 6, "topicFilterType": "SINGLE_TAG", "order": false,
        });
        self.order(CREATE_TOPIC, fields, b"").await;
        self.wait_for_topic(topic).await;
    }

    pub async fn wait_for_topic(&self, topic: &str) {
        let route = async || ask(self.port, GET_ROUTE, json!({"topic": topic}), b"").await.0;
        eventually("the topic has a route", async || route().await["code"] == 0).await;
    }

    pub async fn create_user(&self, name: &str, password: &str) {
        let user = json!({"username": name, "password": password, "userType": "Normal"});
        self.order(CREATE_USER, json!({"username": name}), user.to_string().as_bytes()).await;
    }

    pub async fn allow(&self, user: &str, resource: &str, actions: &[&str]) {
        let (subject, entry) = (
            format!("User:{user}"),
            json!({"resource": resource, "actions": actions, "decision": "Allow"}),
        );
        let acl =
            json!({"subject": subject, "policies": [{"policyType": "Custom", "entries": [entry]}]});
        self.order(CREATE_ACL, json!({"subject": subject}), acl.to_string().as_bytes()).await;
    }

    pub async fn publish(&self, topic: &str, queue: usize, message: &str) {
        let fields = json!({
            "producerGroup": "tests", "topic": topic, "defaultTopic": "TBW102", "defaultTopicQueueNums": 1,
            "queueId": queue, "sysFlag": 0, "bornTimestamp": 0, "flag": 0, "properties": "",
        });
        self.order(SEND, fields, message.as_bytes()).await;
    }

    /// Of the hosts' consumer group.
    pub async fn offset(&self, topic: &str, queue: usize) -> Option<u64> {
        let fields = json!({"consumerGroup": "thumbup", "topic": topic, "queueId": queue});
        ask(self.broker_port, QUERY_OFFSET, fields, b"").await.0["extFields"]["offset"]
            .as_str()?
            .parse()
            .ok()
    }

    /// Some messages from this offset on. If there is none, it may wait a few seconds for one.
    pub async fn pull(
        &self,
        topic: &str,
        queue: usize,
        offset: usize,
        waits: bool,
    ) -> Vec<Message> {
        let (has_subscription, may_suspend) = (4, 2 * u8::from(waits));
        let fields = json!({
            "consumerGroup": "tests", "topic": topic, "queueId": queue, "queueOffset": offset, "maxMsgNums": 32,
            "sysFlag": has_subscription | may_suspend, "commitOffset": 0, "suspendTimeoutMillis": 1_000,
            "subscription": "*", "subVersion": 0, "expressionType": "TAG",
        });
        messages(&ask(self.broker_port, PULL, fields, b"").await.1)
    }

    pub async fn all_in(&self, topic: &str, queue: usize) -> Vec<Message> {
        let mut all = Vec::new();
        loop {
            let more = self.pull(topic, queue, all.len(), false).await;
            if more.is_empty() {
                return all;
            }
            all.extend(more);
        }
    }
}

async fn ask(port: u16, code: u16, fields: Value, body: &[u8]) -> (Value, Vec<u8>) {
    Remoting::connect(port).await.unwrap().ask(code, fields, body).await.unwrap()
}

fn java(folder: &Path, class: &str, config: &str) -> Process {
    let (jars, file) = (installed("rocketmq-5.5.1"), folder.join(class));
    assert!(jars.exists(), "RocketMQ is not installed; `cargo xtask test --all` fetches it");
    std::fs::write(&file, format!("bindAddress=127.0.0.1\n{config}")).unwrap();
    let mut command = Command::new("java");
    command.current_dir(folder).env("ROCKETMQ_HOME", folder);
    command.args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
    command.args(
        ["java.nio", "sun.nio.ch", "jdk.internal.ref"]
            .map(|it| format!("--add-opens=java.base/{it}=ALL-UNNAMED")),
    );
    command.args([
        "-Dtls.test.mode.enable=false",
        "-Dtls.server.certPath=tls.crt",
        "-Dtls.server.keyPath=tls.key",
    ]);
    command.arg(format!("-Duser.home={}", folder.display())).arg("-cp").arg(jars.join("*"));
    command.arg(format!("org.apache.rocketmq.{class}")).arg("-c").arg(&file);
    Process::start(command, file.with_extension("log"))
}
