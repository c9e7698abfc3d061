//! The `thumbup` binary.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::process::{Process, free_port};
use crate::{Client, KEY, eventually};

/// Ends a `serve` that should have been refused.
const LONGEST_RUN: Duration = Duration::from_secs(180);

/// Built here, in the profile of the running program, so that no test meets an old binary.
static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(binary) = std::env::var_os("TEST_THUMBUP") {
        return binary.into();
    }
    let mut cargo = cargo();
    cargo.args([
        "build",
        "--quiet",
        "--package=thumbup",
        "--features=rocketmq",
        "--message-format=json-render-diagnostics",
    ]);
    let output = cargo.args((!cfg!(debug_assertions)).then_some("--release")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    messages
        .filter_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .last()
        .unwrap()
});

fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    // Build scripts watch the variables that cargo sets for a test, and would run again.
    let set_by_cargo = ["CARGO_PKG_", "CARGO_MANIFEST_"];
    let inherited = std::env::vars().map(|(name, _)| name);
    for name in inherited.filter(|name| set_by_cargo.iter().any(|start| name.starts_with(start))) {
        cargo.env_remove(name);
    }
    cargo
}

/// A command for the binary, with none of the caller's `THUMBUP_*` variables.
pub fn thumbup(folder: &Path) -> Command {
    command(&BINARY, folder)
}

fn command(binary: &Path, folder: &Path) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("THUMBUP_")) {
        command.env_remove(name);
    }
    command.current_dir(folder);
    command
}

/// Runs a command to its end, in a folder of its own.
pub async fn run(command: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
    let folder = TempDir::new().unwrap();
    let mut thumbup = thumbup(folder.path());
    thumbup.arg(command).args(args);
    let child = thumbup.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let (child, description) = (child.unwrap(), format!("{thumbup:?}"));
    let id = Pid::from_child(&child);
    let output = tokio::task::spawn_blocking(move || child.wait_with_output().unwrap());
    let Ok(output) = tokio::time::timeout(LONGEST_RUN, output).await else {
        kill_process(id, Signal::KILL).unwrap();
        panic!("{description} does not end");
    };
    output.unwrap()
}

pub struct Host {
    pub process: Process,
    pub port: u16,
    client: Client,
    _folder: TempDir,
}

impl Host {
    /// `thumbup serve` with these arguments, once it is ready.
    pub async fn start(args: &[String]) -> Self {
        Self::start_binary(None, args).await
    }

    pub async fn start_binary(binary: Option<&Path>, args: &[String]) -> Self {
        let mut host = Self::spawn(binary, args);
        host.wait().await;
        host
    }

    /// Does not wait until it is ready.
    pub fn spawn(binary: Option<&Path>, args: &[String]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = command(binary.unwrap_or(&BINARY), folder.path());
        command.env("THUMBUP_API_KEY", KEY).args([
            "serve",
            "--listen",
            &format!("127.0.0.1:{port}"),
        ]);
        command.args(args);
        let process = Process::start(command, folder.path().join("log"));
        Self { process, port, client: Client::new(port), _folder: folder }
    }

    /// `kill -9`, and a new start.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.wait().await;
    }

    pub async fn wait(&mut self) {
        eventually("the host is ready", async || {
            assert!(self.process.exit_status().is_none(), "the host has ended");
            self.client.call("GET", "/readyz").await.status == 200
        })
        .await;
    }
}

impl std::ops::Deref for Host {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
