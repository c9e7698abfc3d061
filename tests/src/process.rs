//! A child process that can be killed, frozen and started again.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use tempfile::TempDir;

use crate::eventually;

/// A port below the range that outgoing connections use, so it stays free while its server is down.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..20_000)));
    loop {
        let port = 10_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 20_000) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// The program that a variable names, or else the one of this name. Debian keeps servers in `sbin`.
pub fn program(variable: &str, name: &str) -> PathBuf {
    let sbin = Some(Path::new("/usr/sbin").join(name)).filter(|path| path.exists());
    std::env::var_os(variable).map(PathBuf::from).or(sbin).unwrap_or(name.into())
}

pub struct Process {
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Appends the process's output to `log`.
    pub fn start(mut command: Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        Self { child: spawn(&mut command), command, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    /// The most memory that it has had resident.
    pub fn peak_mb(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1_024
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn restart(&mut self) {
        self.kill();
        self.child = spawn(&mut self.command);
    }

    /// Returns once every thread has stopped, which on a busy machine is well after the signal.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        let stopped = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.child)), stopped).unwrap();
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    pub fn hang_up(&mut self) {
        self.signal(Signal::HUP);
    }

    /// Sends SIGTERM, and waits.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        eventually("the process ends", async || self.exit_status().is_some()).await;
        self.child.wait().unwrap()
    }

    /// Sends SIGQUIT unless the process has ended, and waits.
    pub fn quit(&mut self) {
        if self.exit_status().is_none() {
            self.signal(Signal::QUIT);
            self.child.wait().unwrap();
        }
    }

    fn signal(&mut self, signal: Signal) {
        assert!(self.exit_status().is_none(), "the process has ended:\n{}", self.log());
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

fn spawn(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| {
        panic!("cannot run {:?}: {error}; `cargo xtask test` installs it", command.get_program())
    })
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(12).collect();
            eprintln!("--- {:?}", self.command.get_program());
            last.iter().rev().for_each(|line| eprintln!("{line}"));
        }
    }
}

/// A path in the folder where `cargo xtask test` installs what Debian lacks.
pub fn installed(path: &str) -> PathBuf {
    let home = || std::env::home_dir().unwrap().join(".cache");
    std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("thumbup").join(path)
}

/// The user `nobody`, since PostgreSQL, PgBouncer and Vitess refuse to run as root.
const NOBODY: u32 = 65_534;

pub fn unprivileged(program: PathBuf, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("HOME", folder);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

pub fn own_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    give_away(folder.path());
    folder
}

pub fn give_away(path: &Path) {
    if rustix::process::geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
