//! Node and the npm packages in `package-lock.json`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{Run, command, path_with};
use crate::system;

const OLDEST_MAJOR: u32 = 20;
/// The folders with a `package-lock.json`.
const PROJECTS: [&str; 2] = [".", "tests/runtimes/client"];
/// A copy of the lock file that `node_modules` was installed from.
const INSTALLED_LOCK: &str = "node_modules/.installed-lock.json";

/// A Node that is new enough, with the repository's packages installed.
pub(crate) struct Node {
    /// Where it is, if it is not the one on `PATH`.
    bin: Option<PathBuf>,
}

impl Node {
    /// Installs Node and the packages where they are missing or out of date.
    pub(crate) fn get() -> Result<Self> {
        let mut node = Self { bin: None };
        if !node.is_usable() {
            node.bin = system::conda_environment("node-22", "bin/npm", &["nodejs=22"])?;
            if node.bin.is_none() {
                system::install_missing(&[system::NODE, system::NPM])?;
            }
            ensure!(
                node.is_usable(),
                "Node {OLDEST_MAJOR} or later is needed, with npm; put it or micromamba on PATH"
            );
        }

        for dir in PROJECTS.map(Path::new) {
            let (wanted, installed) = (dir.join("package-lock.json"), dir.join(INSTALLED_LOCK));
            let lock = fs::read(&wanted)?;
            if fs::read(&installed).ok().as_ref() != Some(&lock) {
                eprintln!("Installing with npm: the packages in {}", wanted.display());
                node.command("npm ci --ignore-scripts")?.current_dir(dir).run()?;
                fs::write(installed, lock)?;
            }
        }
        Ok(node)
    }

    /// A command that finds this Node first on its `PATH`.
    pub(crate) fn command(&self, line: &str) -> Result<Command> {
        let mut command = command(line);
        self.add_to(&mut command)?;
        Ok(command)
    }

    /// The same for any command.
    pub(crate) fn add_to<'a>(&self, command: &'a mut Command) -> Result<&'a mut Command> {
        if let Some(bin) = &self.bin {
            command.env("PATH", path_with(bin)?);
        }
        Ok(command)
    }

    /// Node's test runner on the `*.test.js` files of a folder, so many files at a time.
    pub(crate) fn test(&self, dir: &str, at_once: usize) -> Result<Command> {
        let mut files = crate::digests::files_under(dir.as_ref())?;
        files.retain(|file| file.to_string_lossy().ends_with(".test.js"));
        files.retain(|file| file.parent() == Some(dir.as_ref()));
        ensure!(!files.is_empty(), "{dir} holds no tests");
        let mut command = self.command("node --test --test-reporter=spec")?;
        command.arg(format!("--test-concurrency={at_once}")).args(files);
        Ok(command)
    }

    fn is_usable(&self) -> bool {
        let major = |line| -> Option<u32> {
            let version = self.command(line).ok()?.read().ok()?;
            let major = version.trim_start_matches('v').split('.').next()?;
            major.parse().ok()
        };
        major("node --version") >= Some(OLDEST_MAJOR) && major("npm --version").is_some()
    }
}
