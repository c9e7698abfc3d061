//! `cargo xtask test`: which tests each form runs, and what it installs for them.

use std::process::Command;

use anyhow::Result;

use crate::arm::Arm;
use crate::node::Node;
use crate::packages::{self, in_rust_example};
use crate::process::{Run, command, target_dir};
use crate::python::Python;
use crate::system::{self, Package};
use crate::wasm::Wasm;
use crate::{digests, metadata};

const USUAL_PROGRAMS: [Package; 11] = [
    system::REDIS,
    system::REDIS_CLI,
    system::SENTINEL,
    system::MARIADB,
    system::MYSQLDUMP,
    system::POSTGRES,
    system::SQLITE,
    system::NGINX,
    system::OPENSSL,
    system::CURL,
    system::CHROMIUM,
];
const RARE_PROGRAMS: [Package; 4] =
    [system::PGBOUNCER, system::RABBITMQ, system::PROMTOOL, system::FIREFOX];

/// Filters for the tests of `tests/suite` that need one of those, Python, Vitess, RocketMQ or the newest Redis.
const RARE: [&str; 10] = [
    ON_VITESS,
    "events::rocketmq::",
    "events::amqp::",
    "through_a_pooler",
    "on_a_pooled_connection",
    "operation::promtool",
    "operation::schemathesis",
    "top::incidents::",
    "top::monitor::every_commands_keys",
    "top::watch::",
];
/// These keep the cores busy, whereas the others mostly wait.
const FAULT_PLANS: &str = "fault_plans::";
const ON_VITESS: &str = "on_vitess";
/// Filters for the part of `tests/suite` that runs on SQLite alone, or on files.
const QUICK: &str = "::sqlite top::formats:: top::input:: top::logs:: top::questions:: top::replay:: \
                     --skip sqlite_ --skip nginx";

/// What a release has beyond `cargo run`.
pub(crate) const FEATURES: &str = "--features=thumbup/rocketmq";

pub(crate) fn quick() -> Result<()> {
    build("")?;
    crates("")?;
    suite("", 3, QUICK)?.run()
}

pub(crate) fn usual() -> Result<()> {
    system::install_missing(&USUAL_PROGRAMS)?;
    let node = Node::get()?;
    build("")?;
    crates("")?;
    let mut suite =
        suite("", 3, &format!("--skip {FAULT_PLANS} --skip {}", RARE.join(" --skip ")))?;
    node.add_to(&mut suite)?.run()?;
    in_javascript(&node, "Chromium")
}

pub(crate) fn all() -> Result<()> {
    system::install_missing(&[&USUAL_PROGRAMS[..], &RARE_PROGRAMS].concat())?;
    system::install_new_redis()?;
    system::install_vitess()?;
    system::install_rocketmq()?;
    let (node, python) = (Node::get()?, Python::get()?);
    build(FEATURES)?;
    crates(FEATURES)?;
    node.add_to(&mut suite(FEATURES, 3, &format!("--skip {FAULT_PLANS} --skip {ON_VITESS}"))?)?
        .run()?;
    suite(FEATURES, 1, &format!("{FAULT_PLANS} {ON_VITESS}"))?.run()?;
    in_javascript(&node, "Chromium,Firefox")?;
    packages::build_component(&Wasm::get()?)?;
    in_rust_example("cargo test --locked")?.run()?;
    python.module("unittest").run()?;
    Arm::get()?.test()
}

pub(crate) fn web() -> Result<()> {
    system::install_missing(&[system::REDIS, system::CHROMIUM, system::FIREFOX])?;
    let node = Node::get()?;
    build("")?;
    in_javascript(&node, "Chromium,Firefox")
}

/// Every command selects the whole workspace and its tests, so that all have the same features and
/// nothing is built twice.
fn build(features: &str) -> Result<()> {
    command(&format!("cargo build --locked --workspace --bins --tests {features}")).run()
}

/// Each crate's own tests.
fn crates(features: &str) -> Result<()> {
    let targets = metadata::targets()?.into_iter().filter(|target| target["kind"][0] == "test");
    let names = targets.filter_map(|target| Some(target["name"].as_str()?.to_owned()));
    let flags = names.filter(|name| name != "suite").map(|name| format!("--test={name}"));
    let test = format!("cargo test --locked --workspace --quiet {features}");
    command(&test).args(["--lib", "--bins"]).args(flags).run()?;
    command(&test).arg("--doc").run()
}

/// Runs so many tests at once for each core.
fn suite(features: &str, per_core: usize, filters: &str) -> Result<Command> {
    let threads = per_core * std::thread::available_parallelism()?.get();
    let mut cargo = command(&format!("cargo test --locked --workspace {features} --test=suite --"));
    cargo.arg(format!("--test-threads={threads}")).args(filters.split_whitespace());
    if std::env::var_os("TEST_THUMBUP").is_none() {
        cargo.env("TEST_THUMBUP", target_dir()?.join("debug/thumbup"));
    }
    Ok(cargo)
}

/// The npm package, the edge worker, the dashboard and the like button.
fn in_javascript(node: &Node, browsers: &str) -> Result<()> {
    packages::build_npm(&Wasm::get()?, node)?;
    node.test("tests/runtimes", 1)?.env("TEST_BROWSERS", browsers).run()?;
    // These mostly wait.
    node.test("tests/browser", 2)?.env("TEST_BROWSERS", browsers).run()?;
    // The browser saw the checked-in files, so its verdict counts only if they are current.
    digests::check()
}
