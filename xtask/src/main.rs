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
mod toolchain;
mod wasm;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

use crate::arm::Arm;
use crate::node::Node;
use crate::process::{Run, command, target_dir};
use crate::python::Python;
use crate::wasm::Wasm;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  test             install what is missing, then run every test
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

/// Filters for the part of `tests/suite` that runs on SQLite alone, or on files.
const QUICK_SUITE: &str = "::sqlite top::formats:: top::input:: top::logs:: top::questions:: top::replay:: --skip sqlite_ --skip nginx";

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
        ["test", "--quick"] => quick_test(),
        ["test", "--arm"] => Arm::get()?.test(),
        ["bench-arm"] => Arm::get()?.bench(),
        ["faults", args @ ..] => faults(args),
        ["lint"] => lint(),
        ["cycles"] => cycles::check(),
        ["dist"] => dist::build(),
        ["wasm"] => build_wasm(&Wasm::get()?, &Node::get()?),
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

#[derive(Clone, Copy, PartialEq)]
enum Suite {
    Everything,
    Web,
}

fn test(suite: Suite) -> Result<()> {
    system::install_missing(match suite {
        Suite::Everything => &[
            system::REDIS,
            system::REDIS_CLI,
            system::SENTINEL,
            system::MARIADB,
            system::MYSQLDUMP,
            system::POSTGRES,
            system::PGBOUNCER,
            system::SQLITE,
            system::RABBITMQ,
            system::NGINX,
            system::OPENSSL,
            system::CURL,
            system::PROMTOOL,
            system::CHROMIUM,
            system::FIREFOX,
        ],
        Suite::Web => &[system::REDIS, system::CHROMIUM, system::FIREFOX],
    })?;
    if suite == Suite::Everything {
        system::install_new_redis()?;
    }
    let node = Node::get()?;
    build_wasm(&Wasm::get()?, &node)?;

    command("cargo build --locked --package thumbup").run()?;
    if suite == Suite::Everything {
        let python = Python::get()?;
        // This builds the earlier release, which would starve the tests that ran beside it.
        let released = "cargo test --locked --workspace --test=suite -- released_routes::";
        command(released).run()?;
        node.command("cargo test --locked --workspace -- --skip released_routes::")?.run()?;
        in_rust_example("cargo test --locked")?.run()?;
        python.module("unittest").run()?;
        Arm::get()?.test()?;
    }
    node.test("tests/runtimes", 1)?.run()?;
    // These mostly wait.
    node.test("tests/browser", 2)?.run()?;

    // The browser saw the checked-in files, so its verdict counts only if they are current.
    digests::check()
}

/// Every command selects the whole workspace, so that it shares its build with the full run.
fn quick_test() -> Result<()> {
    let line = "cargo test --locked --workspace";
    let own_tests = test_targets()?.into_iter().filter(|name| name != "suite");
    let own_tests = own_tests.map(|name| format!("--test={name}"));
    command(line).args(["--lib", "--bins"]).args(own_tests).run()?;
    command(line).arg("--doc").run()?;
    command(line).args(["--test=suite", "--"]).args(QUICK_SUITE.split_whitespace()).run()
}

fn test_targets() -> Result<Vec<String>> {
    let tests = metadata::targets()?.into_iter().filter(|target| target["kind"][0] == "test");
    Ok(tests.filter_map(|target| Some(target["name"].as_str()?.to_owned())).collect())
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
    in_rust_example("cargo clippy --locked --all-targets -- -D warnings")?.run()?;
    Arm::get()?.cargo("clippy", "")?.args(["--", "-D", "warnings"]).run()?;
    toolchain
        .cargo("clippy")?
        .args(["-p", "thumbup-core", "-p", "thumbup-wasm", "-p", "thumbup-bench-wasm"])
        .args(["--all-features", "--", "-D", "warnings"])
        .run()
}

fn build_wasm(toolchain: &Wasm, node: &Node) -> Result<()> {
    packages::build_npm(toolchain, node)?;
    packages::build_component(toolchain)
}

fn bench_wasm() -> Result<()> {
    let (toolchain, node) = (Wasm::get()?, Node::get()?);
    build_wasm(&toolchain, &node)?;
    wasm::bind(&toolchain.build("thumbup-bench-wasm", "")?, "bench/wasm/bindings".as_ref())?;
    node.command("node --expose-gc bench/wasm/main.js")?.run()?;
    in_rust_example("cargo bench --quiet --locked --bench batch")?.run()
}

/// It is a workspace of its own, but shares the target folder.
fn in_rust_example(line: &str) -> Result<Command> {
    let mut cargo = command(line);
    cargo.current_dir("wasm/examples/rust").env("CARGO_TARGET_DIR", target_dir()?);
    Ok(cargo)
}
