//! Types a page's `sh` blocks into one shell, in a folder of its own.
//!
//! Only addresses are changed. A line of a block that starts with `# ` shows output, which must appear
//! in that order; `...` in it stands for anything.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use tempfile::TempDir;
use thumbup_tests::{free_port, thumbup};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub struct Reader {
    page: String,
    folder: TempDir,
    shell: Command,
    /// What the page says, and what stands in for it.
    addresses: Vec<(&'static str, String)>,
}

impl Reader {
    pub fn of(page: &str) -> Self {
        let (folder, [http, proxy, other]) =
            (TempDir::new().unwrap(), [(); 3].map(|()| free_port()));
        let (product, mut shell) = (thumbup(folder.path()), Command::new("timeout"));
        for (name, _) in product.get_envs() {
            shell.env_remove(name);
        }
        shell.args(["180", "bash", "-c"]).current_dir(&folder).stdin(Stdio::null());
        shell.env("BINARY", product.get_program()).env("HTTP_PORT", http.to_string());
        shell.env("PROXY_PORT", proxy.to_string());
        let addresses = vec![
            ("9199", http.to_string()),
            ("6380", proxy.to_string()),
            ("9198", other.to_string()),
            ("--dashboard", "--dashboard=127.0.0.1:0".into()),
        ];
        let page = fs::read_to_string(repository().join(page)).unwrap();
        Self { page, folder, shell, addresses }
    }

    pub fn with_address(mut self, written: &'static str, real: String) -> Self {
        self.addresses.push((written, real));
        self
    }

    pub fn with_variable(mut self, name: &str, value: impl ToString) -> Self {
        self.shell.env(name, value.to_string());
        self
    }

    /// For a file that the page takes its reader to have.
    pub fn with_file(self, name: &str, contents: &str) -> Self {
        fs::write(self.folder.path().join(name), contents).unwrap();
        self
    }

    /// Fails unless every command succeeds and prints what the page shows. Returns all the output.
    pub async fn follow(self) -> String {
        let Self { page, folder, mut shell, addresses } = self;
        let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        // In one pass, so that no stand-in is itself replaced.
        let written = addresses.iter().map(|(written, _)| regex::escape(written)).join("|");
        let real = |found: &regex::Captures| {
            addresses.iter().find(|(written, _)| *written == &found[0]).unwrap().1.clone()
        };
        let script = String::from_iter(blocks);
        let script = regex::Regex::new(&written).unwrap().replace_all(&script, real).into_owned();

        shell.arg(format!("exec 2>&1\n{}\n{script}", include_str!("terminals.sh")));
        let output = tokio::task::spawn_blocking(move || shell.output().unwrap()).await.unwrap();
        drop(folder);
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{}:\n{printed}", output.status);

        let shown = script.lines().filter_map(|line| line.strip_prefix("# ")).collect_vec();
        assert!(!shown.is_empty(), "the page shows no output");
        let mut lines = printed.lines();
        for wanted in shown {
            let pattern = format!("^{}$", wanted.split("...").map(regex::escape).join(".*"));
            let pattern = regex::Regex::new(&pattern).unwrap();
            assert!(lines.any(|line| pattern.is_match(line)), "no line {wanted:?} in:\n{printed}");
        }
        printed
    }
}
