//! Installing programs: system-wide through apt, or in the user's cache through micromamba.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::process::{Run, command, is_installed};

/// A program and the Debian package that has it.
#[derive(Clone, Copy)]
pub(crate) struct Package {
    program: &'static str,
    debian: &'static str,
}

const fn package(program: &'static str, debian: &'static str) -> Package {
    Package { program, debian }
}

pub(crate) const REDIS: Package = package("redis-server", "redis-server");
pub(crate) const REDIS_CLI: Package = package("redis-cli", "redis-tools");
pub(crate) const SENTINEL: Package = package("redis-sentinel", "redis-sentinel");
pub(crate) const MARIADB: Package = package("mariadbd", "mariadb-server");
pub(crate) const MYSQLDUMP: Package = package("mysqldump", "mariadb-client");
/// Debian keeps the server's programs out of the path, and only this one of their helpers in it.
pub(crate) const POSTGRES: Package = package("pg_ctlcluster", "postgresql");
pub(crate) const PGBOUNCER: Package = package("pgbouncer", "pgbouncer");
pub(crate) const SQLITE: Package = package("sqlite3", "sqlite3");
pub(crate) const RABBITMQ: Package = package("rabbitmqctl", "rabbitmq-server");
pub(crate) const NGINX: Package = package("nginx", "nginx-light");
pub(crate) const OPENSSL: Package = package("openssl", "openssl");
pub(crate) const CURL: Package = package("curl", "curl");
pub(crate) const PROMTOOL: Package = package("promtool", "prometheus");
pub(crate) const CHROMIUM: Package = package("chromium", "chromium");
pub(crate) const FIREFOX: Package = package("firefox-esr", "firefox-esr");
pub(crate) const QEMU: Package = package("qemu-aarch64", "qemu-user");
pub(crate) const ARM_GCC: Package = package("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu");
pub(crate) const NODE: Package = package("node", "nodejs");
pub(crate) const NPM: Package = package("npm", "npm");
const JAVA: Package = package("java", "default-jre-headless");
const MAVEN: Package = package("mvn", "maven");

/// Installs the packages whose programs are absent.
pub(crate) fn install_missing(packages: &[Package]) -> Result<()> {
    let (programs, names): (Vec<_>, Vec<_>) = packages
        .iter()
        .filter(|package| !is_installed(package.program))
        .map(|package| (package.program, package.debian))
        .unzip();
    if programs.is_empty() {
        return Ok(());
    }
    install(&names).with_context(|| format!("not on PATH: {}", programs.join(", ")))
}

pub(crate) fn install(packages: &[&str]) -> Result<()> {
    let names = packages.join(", ");
    ensure!(
        is_installed("apt-get"),
        "only apt is used automatically; install what Debian calls {names} \
         with this system's package manager, and run this command again"
    );
    eprintln!("Installing with apt: {names}");
    apt_get()?.arg("update").run()?;
    apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(packages).run()
}

/// Debian's Redis has no HOTKEYS. `tests/src/redis_server.rs` looks for this one.
pub(crate) fn install_new_redis() -> Result<()> {
    ensure!(
        env::var_os("TEST_NEW_REDIS_SERVER").is_some()
            || conda_environment("redis-8.8", "bin/redis-server", &["redis-server=8.8"])?.is_some(),
        "put micromamba on PATH, or name a Redis 8.6 or later in TEST_NEW_REDIS_SERVER"
    );
    Ok(())
}

/// Builds Vitess, beside the MySQL and the etcd that it needs. `tests/src/vitess.rs` looks for them all.
pub(crate) fn install_vitess() -> Result<()> {
    const MODULE: &str = "vitess.io/vitess@v0.24.4";
    let bin = conda_environment("vitess-0.24.4", "bin/etcd", &["mysql-server=8.4", "etcd=3.4"])?;
    let bin = bin.context("put micromamba on PATH, to install the servers that Vitess needs")?;
    let missing = ["vtgate", "vttablet", "vtctld", "vtctldclient"];
    let missing = Vec::from_iter(missing.into_iter().filter(|name| !bin.join(name).exists()));
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(is_installed("go"), "put Go 1.26 or later on PATH, to build Vitess");
    // Its go.mod has an exclusion, so it can be installed only from its own folder.
    let module = command(&format!("go mod download -json {MODULE}")).read()?;
    let module: serde_json::Value = serde_json::from_str(&module)?;
    command("go install -trimpath -gcflags=all=-dwarf=false -ldflags=-s")
        .args(missing.iter().map(|name| format!("./go/cmd/{name}")))
        .current_dir(module["Dir"].as_str().context("go named no folder for Vitess")?)
        .envs([("GOBIN", bin.as_os_str()), ("CGO_ENABLED", "0".as_ref())])
        .run()
}

/// `tests/src/rocketmq.rs` looks for its jars.
pub(crate) fn install_rocketmq() -> Result<()> {
    install_missing(&[JAVA])?;
    let jars = cache()?.join("rocketmq-5.5.1");
    if jars.exists() {
        return Ok(());
    }
    install_missing(&[MAVEN])?;
    let partial = jars.with_extension("partial");
    command("mvn --batch-mode --quiet --file tests/rocketmq.pom.xml dependency:copy-dependencies")
        .arg(format!("-DoutputDirectory={}", partial.display()))
        .arg(format!("-DmarkersDirectory={}", partial.display()))
        .run()?;
    Ok(fs::rename(partial, jars)?)
}

fn cache() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.context("neither XDG_CACHE_HOME nor HOME is set")?.join("thumbup"))
}

fn apt_get() -> Result<Command> {
    let line = "env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120";
    if command("id -u").read()? == "0" {
        return Ok(command(line));
    }
    ensure!(is_installed("sudo"), "installing packages needs root, and sudo is not on PATH");
    Ok(command(&format!("sudo {line}")))
}

/// The `bin` folder of a conda-forge environment in the user's cache. It is created if `proof`, a
/// path inside it, is absent. `None` means that it is absent and so is micromamba.
pub(crate) fn conda_environment(
    name: &str,
    proof: &str,
    packages: &[&str],
) -> Result<Option<PathBuf>> {
    let cache = cache()?;
    let prefix = cache.join(name);

    if !prefix.join(proof).exists() {
        if !is_installed("micromamba") {
            return Ok(None);
        }
        eprintln!("Installing with micromamba: {}", packages.join(", "));
        fs::create_dir_all(&cache)?;
        command("micromamba create --yes --quiet --override-channels -c conda-forge --prefix")
            .arg(&prefix)
            .args(packages)
            .run()?;
    }
    Ok(Some(prefix.join("bin")))
}
