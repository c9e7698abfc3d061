//! Finding and running other programs.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Each command that has run, after how long it took.
static TIMES: Mutex<Vec<(Duration, String)>> = Mutex::new(Vec::new());

/// Lists the commands that took a second or more.
pub(crate) fn print_times() {
    let times = TIMES.lock().expect("one thread");
    let total: Duration = times.iter().map(|(time, _)| *time).sum();
    for (time, line) in times.iter().chain([&(total, "in all".into())]) {
        if time.as_secs() > 0 {
            eprintln!("{:>6} s  {line:.100}", time.as_secs());
        }
    }
}

/// A command from a line of words. Add anything that may hold a space with [`Command::arg`].
pub(crate) fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().expect("a command line names a program"));
    command.args(words);
    // `cargo run` describes this crate in the environment. Build scripts that watch those variables
    // would rebuild each time one switches between `cargo xtask` and plain `cargo`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Ways to run a command that treat a non-zero exit as an error.
pub(crate) trait Run {
    /// Prints the command, and lets it write to the terminal.
    fn run(&mut self) -> Result<()>;
    /// Returns the command's trimmed standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let line = describe(self);
        eprintln!("\n$ {line}");
        let start = Instant::now();
        let status = self.status().with_context(|| format!("cannot start `{line}`"))?;
        TIMES.lock().expect("one thread").push((start.elapsed(), line.clone()));
        ensure!(status.success(), "`{line}` failed ({status})");
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let line = describe(self);
        let output = self
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot start `{line}`"))?;
        let status = output.status;
        ensure!(status.success(), "`{line}` failed ({status})");
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}

/// Whether a program is on `PATH`, or in `/usr/sbin`, where Debian keeps servers.
pub(crate) fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain([PathBuf::from("/usr/sbin")])
        .any(|dir| dir.join(program).is_file())
}

/// The value of `PATH` with `first` in front.
pub(crate) fn path_with(first: &Path) -> Result<OsString> {
    let rest = env::var_os("PATH").unwrap_or_default();
    let dirs = std::iter::once(first.to_owned()).chain(env::split_paths(&rest));
    Ok(env::join_paths(dirs)?)
}

/// Cargo's output folder.
pub(crate) fn target_dir() -> Result<PathBuf> {
    Ok(path::absolute(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))?)
}
