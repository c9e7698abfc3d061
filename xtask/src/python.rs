//! Python, for the component's example in that language, and for schemathesis.

use std::fs;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{Run, command, target_dir};
use crate::system;

const EXAMPLE: &str = "wasm/examples/python";
const TOOLS: [&str; 3] = ["mypy==2.5.0", "ruff==0.17.8", "schemathesis==4.32.5"];

/// A virtual environment in the target folder.
pub(crate) struct Python {
    program: PathBuf,
}

impl Python {
    /// Installs what is missing or out of date.
    pub(crate) fn get() -> Result<Self> {
        let folder = target_dir()?.join("python");
        let (python, record) =
            (Self { program: folder.join("bin/python") }, folder.join("installed"));
        let requirements = path::absolute(EXAMPLE)?.join("requirements.txt");
        let wanted = fs::read_to_string(&requirements)? + &TOOLS.join("\n");
        if fs::read_to_string(&record).ok().as_ref() != Some(&wanted) {
            // Debian keeps what a virtual environment needs in a package of its own.
            if command("python3 -m ensurepip --version").read().is_err() {
                system::install(&["python3-venv"])?;
            }
            command("python3 -m venv").arg(&folder).run()?;
            let mut pip = python.module("pip install --quiet --disable-pip-version-check");
            pip.args(TOOLS).arg("-r").arg(requirements).run()?;
            fs::write(record, wanted)?;
        }
        Ok(python)
    }

    /// `python -m`, in the example's folder.
    pub(crate) fn module(&self, line: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-B", "-m"]).args(line.split_whitespace()).current_dir(EXAMPLE);
        command
    }
}
