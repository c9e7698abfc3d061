//! A real RabbitMQ, on loopback only and with a port mapper of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use futures_util::TryStreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection, Consumer, ExchangeKind};
use tempfile::TempDir;

use crate::process::{Process, free_port, program};
use crate::template::finish;
use crate::{GIVE_UP_AFTER, eventually};

/// The one on the path is a wrapper that changes to the package's own user.
const DEBIAN_SCRIPT: &str = "/usr/lib/rabbitmq/bin/rabbitmq-server";

pub struct RabbitServer {
    pub process: Process,
    pub port: u16,
    pub tls_port: u16,
    mapper_port: u16,
    _port_mapper: Process,
    folder: TempDir,
}

impl RabbitServer {
    /// Runs Debian's, or the script that `TEST_RABBITMQ_SERVER` names.
    pub async fn start() -> Self {
        let (folder, [port, tls_port, mapper_port, node_port]) =
            (TempDir::new().unwrap(), [0; 4].map(|_| free_port()));
        let file = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).display().to_string()
        };
        let tls = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let (certificate, key) =
            (file("tls.crt", &tls.cert.pem()), file("tls.key", &tls.signing_key.serialize_pem()));
        let config = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\n\
             ssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\n\
             ssl_options.cacertfile = {certificate}\nssl_options.verify = verify_none\n\
             distribution.listener.interface = 127.0.0.1\nlog.console = true\nlog.file = false\n"
        );
        let mut mapper = Command::new(program("TEST_EPMD", "epmd"));
        mapper.args(["-address", "127.0.0.1", "-port", &mapper_port.to_string()]);
        let mapper = Process::start(mapper, folder.path().join("epmd.log"));

        let mut command = Command::new(script());
        command.current_dir(&folder).env("HOME", folder.path()).envs([
            ("RABBITMQ_CONFIG_FILE", file("rabbitmq.conf", &config)),
            ("RABBITMQ_CONF_ENV_FILE", file("env.conf", "")),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", file("plugins", "[].")),
            ("RABBITMQ_NODENAME", format!("rabbit{port}@localhost")),
            ("RABBITMQ_DIST_PORT", node_port.to_string()),
            ("ERL_EPMD_PORT", mapper_port.to_string()),
            ("ERL_EPMD_ADDRESS", "127.0.0.1".into()),
            // With this the script becomes the server, so that killing it kills the server.
            ("RABBITMQ_ALLOW_INPUT", "1".into()),
            // Its schedulers would otherwise spin on the cores that it shares.
            (
                "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
                "-noinput -start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none +stbt u".into(),
            ),
        ]);
        command.env("RABBITMQ_MNESIA_BASE", folder.path()).env("RABBITMQ_LOG_BASE", folder.path());
        let process = Process::start(command, folder.path().join("log"));
        let mut server =
            Self { process, port, tls_port, mapper_port, _port_mapper: mapper, folder };
        server.wait().await;
        server
    }

    pub fn url_at(port: u16) -> String {
        format!("amqp://guest:guest@127.0.0.1:{port}")
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("tls.crt")
    }

    /// `kill -9`, and a new start on the same files.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait().await;
    }

    /// During a memory alarm the broker blocks every connection that publishes.
    pub async fn set_alarm(&self, is_on: bool) {
        let mut control = Command::new(script().with_file_name("rabbitmqctl"));
        control.current_dir(&self.folder).env("HOME", self.folder.path()).envs([
            ("RABBITMQ_CONF_ENV_FILE", self.folder.path().join("env.conf").display().to_string()),
            ("RABBITMQ_NODENAME", format!("rabbit{}@localhost", self.port)),
            ("ERL_EPMD_PORT", self.mapper_port.to_string()),
            ("ERL_EPMD_ADDRESS", "127.0.0.1".into()),
            ("RABBITMQ_CTL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1}".into()),
        ]);
        control.args(["set_vm_memory_high_watermark", if is_on { "0" } else { "0.4" }]);
        finish(control, self.folder.path()).await;
    }

    async fn wait(&mut self) {
        eventually("RabbitMQ is up", async || {
            assert!(self.process.exit_status().is_none(), "RabbitMQ has ended");
            self.try_channel().await.is_ok()
        })
        .await;
    }

    async fn try_channel(&self) -> lapin::Result<Channel> {
        Connection::connect(&Self::url_at(self.port), <_>::default()).await?.create_channel().await
    }

    pub async fn channel(&self) -> Channel {
        self.try_channel().await.unwrap()
    }

    /// Declares a durable queue that gets the events with these routing keys.
    pub async fn bind(&self, queue: &str, pattern: &str) {
        self.bind_with(queue, pattern, FieldTable::default()).await;
    }

    pub async fn bind_with(&self, queue: &str, pattern: &str, arguments: FieldTable) {
        let (channel, exchange) = (self.channel().await, "thumbup.events");
        let durable = ExchangeDeclareOptions { durable: true, ..<_>::default() };
        channel
            .exchange_declare(exchange.into(), ExchangeKind::Topic, durable, <_>::default())
            .await
            .unwrap();
        let durable = QueueDeclareOptions { durable: true, ..<_>::default() };
        channel.queue_declare(queue.into(), durable, arguments).await.unwrap();
        channel
            .queue_bind(
                queue.into(),
                exchange.into(),
                pattern.into(),
                <_>::default(),
                <_>::default(),
            )
            .await
            .unwrap();
    }

    /// Takes the queue's messages out as they come.
    pub async fn subscribe(&self, queue: &str) -> Subscription {
        let (channel, no_ack) =
            (self.channel().await, BasicConsumeOptions { no_ack: true, ..<_>::default() });
        let messages =
            channel.basic_consume(queue.into(), "".into(), no_ack, <_>::default()).await.unwrap();
        Subscription { messages, _channel: channel }
    }
}

fn script() -> PathBuf {
    std::env::var_os("TEST_RABBITMQ_SERVER").map_or(Path::new(DEBIAN_SCRIPT).into(), PathBuf::from)
}

pub struct Subscription {
    messages: Consumer,
    _channel: Channel,
}

impl Subscription {
    pub async fn next(&mut self) -> Delivery {
        self.next_within(GIVE_UP_AFTER).await.expect("no message came")
    }

    pub async fn next_within(&mut self, time: Duration) -> Option<Delivery> {
        tokio::time::timeout(time, self.messages.try_next()).await.ok()?.unwrap()
    }
}
