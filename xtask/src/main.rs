//! The build tool. `cargo xtask` lists its commands.

mod arm;
mod assets;
mod cycles;
mod digests;
mod dist;
mod licences;
mod metadata;
mod modules;
mod node;
mod packages;
mod process;
mod python;
mod system;
mod testing;
mod toolchain;
mod wasm;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::arm::Arm;
use crate::node::Node;
use crate::packages::in_rust_example;
use crate::process::{Run, command};
use crate::python::Python;
use crate::wasm::Wasm;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  test             install what is missing, then test what users run
  test --all       every test: also on ARM, wasmtime, Python, Firefox and the rarer servers
  test --quick     only quick tests that need no servers
  test --web       only the tests of the npm package, the edge worker and the dashboard
  test --arm       only the core's tests on 64-bit ARM, under QEMU
  faults [ARGS]    the long fault plans; ARGS are a seed, passes, and likes for each fault
  lint             the formatters, linters and type checkers, `cycles` and `assets --check`
  cycles           fail if Rust modules import each other in a circle
  dist             build a static Linux binary, with its checksum, completions and licences
  wasm             build the npm package and the component into wasm/dist
  bench-wasm       measure both against their peers
  bench-arm        count the instructions of an add on ARM, with NEON and without
  assets           build the wasm core and the dashboard into web/dist
  assets --check   fail if web/dist was not built from the current sources";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let outcome = run(&args.iter().map(String::as_str).collect::<Vec<_>>());
    process::print_times();
    match outcome {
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
        ["test"] => testing::usual(),
        ["test", "--all"] => testing::all(),
        ["test", "--web"] => testing::web(),
        ["test", "--quick"] => testing::quick(),
        ["test", "--arm"] => Arm::get()?.test(),
        ["bench-arm"] => Arm::get()?.bench(),
        ["faults", args @ ..] => faults(args),
        ["lint"] => lint(),
        ["cycles"] => cycles::check(),
        ["dist"] => dist::build(),
        ["wasm"] => packages::build_all(&Wasm::get()?, &Node::get()?),
        ["bench-wasm"] => bench_wasm(),
        ["assets"] => assets::build(&Wasm::get()?, &Node::get()?),
        ["assets", "--check"] => digests::check(),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown command `{}`\n\n{USAGE}", args.join(" ")),
    }
}

fn faults(args: &[&str]) -> Result<()> {
    system::install_missing(&[
        system::REDIS,
        system::REDIS_CLI,
        system::SENTINEL,
        system::MARIADB,
        system::POSTGRES,
        system::PGBOUNCER,
        system::RABBITMQ,
    ])?;
    system::install_vitess()?;
    system::install_rocketmq()?;
    command("cargo run --locked --release -p thumbup-tests --example faults --").args(args).run()
}

fn lint() -> Result<()> {
    let (node, toolchain, python) = (Node::get()?, Wasm::get()?, Python::get()?);
    command("cargo fmt --all --check").run()?;
    in_rust_example("cargo fmt --check")?.run()?;
    cycles::check()?;
    node.command("npm run --silent lint")?.run()?;
    // This checks the package's types, which the edge worker's depend on.
    packages::build_npm(&toolchain, &node)?;
    node.command("npm run --silent typecheck")?.run()?;
    python.module("ruff format --no-cache --check").run()?;
    python.module("ruff check --no-cache").run()?;
    python.module("mypy --strict --cache-dir=/dev/null hot_keys.py").run()?;
    digests::check()?;

    command("cargo clippy --locked --workspace --all-targets -- -D warnings").run()?;
    command("cargo clippy --locked --workspace")
        .args([testing::FEATURES, "--", "-D", "warnings"])
        .run()?;
    in_rust_example("cargo clippy --locked --all-targets -- -D warnings")?.run()?;
    Arm::get()?.cargo("clippy", "")?.args(["--", "-D", "warnings"]).run()?;
    toolchain
        .cargo("clippy")?
        .args(["-p", "thumbup-core", "-p", "thumbup-wasm", "-p", "thumbup-bench-wasm"])
        .args(["--all-features", "--", "-D", "warnings"])
        .run()
}

fn bench_wasm() -> Result<()> {
    let (toolchain, node) = (Wasm::get()?, Node::get()?);
    packages::build_all(&toolchain, &node)?;
    wasm::bind(&toolchain.build("thumbup-bench-wasm", "")?, "bench/wasm/bindings".as_ref())?;
    node.command("node --expose-gc bench/wasm/main.js")?.run()?;
    in_rust_example("cargo bench --quiet --locked --bench batch")?.run()
}
