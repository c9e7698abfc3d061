//! `thumbup proxy`.

use tempfile::TempDir;

use crate::host::thumbup;
use crate::process::{Process, free_port};
use crate::{Client, Resp, eventually};

pub struct RedisProxy {
    pub process: Process,
    pub port: u16,
    metrics_port: u16,
    _folder: TempDir,
}

impl RedisProxy {
    /// With `/metrics`, and with threads that can race.
    pub async fn start(url: &str, flags: &[&str]) -> Self {
        let port = free_port();
        let metrics = format!("--metrics=127.0.0.1:{port}");
        Self {
            metrics_port: port,
            ..Self::start_bare(url, &[flags, &[&metrics, "--threads=2"]].concat()).await
        }
    }

    pub async fn start_bare(url: &str, flags: &[&str]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = thumbup(folder.path());
        command.args(["proxy", url, &format!("--listen=127.0.0.1:{port}")]).args(flags);
        let mut process = Process::start(command, folder.path().join("log"));
        eventually("the proxy listens", async || {
            assert!(process.exit_status().is_none(), "the proxy has ended");
            process.log().contains("Listening on redis://")
        })
        .await;
        Self { process, port, metrics_port: 0, _folder: folder }
    }

    /// A client that Redis has admitted, unless it asks for a password.
    pub async fn client(&self) -> Resp {
        let mut client = Resp::connect(self.port).await;
        client.ask("PING").await;
        client
    }

    pub async fn metrics(&self) -> String {
        Client::new(self.metrics_port).call("GET", "/metrics").await.text()
    }

    /// By its name after `thumbup_proxy_`, with any labels. It is up to a second old.
    pub async fn metric(&self, name: &str) -> f64 {
        let text = self.metrics().await;
        let start = format!("thumbup_proxy_{name} ");
        text.lines().find_map(|it| it.strip_prefix(&start)).map_or(0.0, |it| it.parse().unwrap())
    }
}
