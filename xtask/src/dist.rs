//! The release for Linux: one static binary, and what travels with it.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::licences;
use crate::process::{Run, command, target_dir};

/// From here on, glibc can look names up in DNS and `/etc/hosts` without loading a module.
const OLDEST_GLIBC: (u32, u32) = (2, 34);
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "thumbup"), ("zsh", "_thumbup"), ("fish", "thumbup.fish")];

pub(crate) fn build() -> Result<()> {
    ensure!(OS == "linux", "the release is built on Linux");
    let glibc = command("getconf GNU_LIBC_VERSION").read()?;
    ensure!(can_resolve_names(&glibc), "a static binary needs glibc 2.34 or later, not {glibc}");
    let notices = licences::of_binary(&glibc)?;
    // Only the last step of the build needs the flag, so the rest is shared with any release build.
    command("cargo rustc --locked --release --package thumbup --bin thumbup --all-features")
        .args(["--", "-C", "target-feature=+crt-static"])
        .run()?;
    let built = target_dir()?.join("release/thumbup");
    let headers = command("readelf --program-headers").arg(&built).read()?;
    ensure!(!headers.contains("INTERP"), "{} needs a dynamic loader", built.display());

    let name = format!("thumbup-{}-{ARCH}-linux", env!("CARGO_PKG_VERSION"));
    let output = target_dir()?.join("dist");
    if output.exists() {
        fs::remove_dir_all(&output)?;
    }
    let folder = output.join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(&built, folder.join("thumbup"))?;
    write_checksum(&folder, "thumbup")?;
    for (shell, file) in COMPLETIONS {
        let mut thumbup = std::process::Command::new(&built);
        let script = thumbup.args(["completions", shell]).read()?;
        fs::write(folder.join("completions").join(file), script + "\n")?;
    }
    fs::write(folder.join("LICENSE-THIRD-PARTY"), notices)?;
    // By name, since `deploy` may also hold someone's `.env`.
    command("cp --parents LICENSE-APACHE LICENSE-MIT deploy/thumbup.toml deploy/thumbup.service")
        .args(["deploy/nginx.conf", "deploy/alerts.yml", "deploy/watch-alerts.yml"])
        .args(["deploy/thumbup-proxy.service", "deploy/thumbup-proxy.socket"])
        .args(["deploy/proxy-alerts.yml", "deploy/proxy-sidecar.yaml"])
        .arg(&folder)
        .run()?;

    let archive = format!("{name}.tar.gz");
    command("tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file")
        .args([&archive, &name])
        .current_dir(&output)
        .run()?;
    write_checksum(&output, &archive)?;
    println!("{}", output.join(archive).display());
    Ok(())
}

/// Takes a version such as `glibc 2.36`.
fn can_resolve_names(glibc: &str) -> bool {
    let mut numbers = glibc.trim_start_matches("glibc ").split('.').map(|it| it.parse().ok());
    numbers.next().flatten().zip(numbers.next().flatten()) >= Some(OLDEST_GLIBC)
}

fn write_checksum(folder: &Path, file: &str) -> Result<()> {
    let line = command("sha256sum").arg(file).current_dir(folder).read()?;
    let path = folder.join(format!("{file}.sha256"));
    fs::write(&path, line + "\n").with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glibc_that_would_load_modules_is_refused() {
        let versions = ["glibc 2.34", "glibc 2.41.9000", "glibc 3.0", "glibc 2.9", "musl"];
        assert_eq!(versions.map(can_resolve_names), [true, true, true, false, false]);
    }
}
