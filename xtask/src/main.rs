//! The build tool. `cargo xtask` lists its commands.

mod assets;
mod digests;
mod node;
mod process;
mod system;
mod wasm;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::node::Node;
use crate::process::{Run, command};
use crate::wasm::Toolchain;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  test             install what is missing, then run every test
  test --web       only the tests of the wasm bindings and the dashboard
  lint             rustfmt, clippy, Biome, tsc and `assets --check`
  assets           build the wasm core and the dashboard into web/dist
  assets --check   fail if web/dist was not built from the current sources";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Result<()> {
    // Every relative path in this crate starts at the repository's root.
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    env::set_current_dir(&root).with_context(|| format!("cannot enter {}", root.display()))?;

    match args {
        ["test"] => test(Suite::Everything),
        ["test", "--web"] => test(Suite::Web),
        ["lint"] => lint(),
        ["assets"] => assets::build(&Toolchain::get()?, &Node::get()?),
        ["assets", "--check"] => digests::check(),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown command `{}`\n\n{USAGE}", args.join(" ")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Suite {
    Everything,
    Web,
}

fn test(suite: Suite) -> Result<()> {
    system::install_missing(match suite {
        Suite::Everything => {
            &[system::REDIS, system::SENTINEL, system::MARIADB, system::NGINX, system::CHROMIUM]
        }
        Suite::Web => &[system::REDIS, system::CHROMIUM],
    })?;
    let node = Node::get()?;
    Toolchain::get()?.build()?;

    command("cargo build --locked --package thumbup").run()?;
    if suite == Suite::Everything {
        command("cargo test --locked --workspace").run()?;
    }
    node.test("wasm/tests")?.run()?;
    node.test("tests/browser")?.run()?;

    // The browser saw the checked-in files, so its verdict counts only if they are current.
    digests::check()
}

fn lint() -> Result<()> {
    let node = Node::get()?;
    command("cargo fmt --all --check").run()?;
    node.command("npm run --silent lint")?.run()?;
    node.command("npm run --silent typecheck")?.run()?;
    digests::check()?;
    command("cargo clippy --locked --workspace --all-targets -- -D warnings").run()?;
    Toolchain::get()?
        .cargo("clippy")?
        .args(["-p", "thumbup-core", "-p", "thumbup-wasm"])
        .args(["--", "-D", "warnings"])
        .run()
}
