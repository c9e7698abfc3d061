//! Telling whether `web/dist` is current.
//!
//! Two compilers turn one source into different wasm, so rebuilding and comparing would raise false
//! alarms. Instead a build records a digest of each input and each output. A changed input means
//! that the files are stale; a changed output, that they were edited or badly merged.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::assets::{BANNER, DIST, SOURCES};
use crate::process::{Run, command};
use crate::wasm::TARGET;

const RECORD: &str = "web/dist/digests.txt";
/// The sources, and the recipe that turns them into `web/dist`.
const INPUTS: [&str; 6] = [
    "core/src",
    "wasm/src/dashboard",
    SOURCES,
    "tsconfig.base.json",
    "xtask/src/assets.rs",
    "xtask/src/wasm.rs",
];

/// SHA-256 in hexadecimal, by the name of what was hashed.
pub(crate) type Digests = BTreeMap<String, String>;

pub(crate) fn of_inputs() -> Result<Digests> {
    let mut digests = Digests::new();
    for input in INPUTS {
        digests.insert(input.to_owned(), of_tree(Path::new(input))?);
    }
    digests.insert("crate versions".to_owned(), hash(linked_crates()?));
    digests.insert("npm versions".to_owned(), hash(bundled_packages()?));
    Ok(digests)
}

/// Notes that the files now in `web/dist` came from these inputs.
pub(crate) fn record(inputs: &Digests) -> Result<()> {
    let mut text = format!("# {BANNER}\n");
    for (name, digest) in inputs.iter().chain(&of_outputs()?) {
        text += &format!("{digest}  {name}\n");
    }
    Ok(fs::write(RECORD, text)?)
}

pub(crate) fn check() -> Result<()> {
    let recorded = parse(&fs::read_to_string(RECORD).unwrap_or_default());
    let mut current = of_inputs()?;
    current.extend(of_outputs()?);
    let changed = differences(&recorded, &current);
    ensure!(
        changed.is_empty(),
        "{DIST} is stale (changed: {}); run `cargo xtask assets` and commit the result",
        changed.join(", ")
    );
    eprintln!("{DIST} is current");
    Ok(())
}

/// The files at or below a path, sorted. Hidden files, which editors leave behind, do not count.
pub(crate) fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).with_context(|| format!("cannot list {}", path.display()))? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with('.') {
            files.extend(files_under(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}

fn of_outputs() -> Result<Digests> {
    let files = files_under(Path::new(DIST))?.into_iter();
    files
        .filter(|file| file != Path::new(RECORD))
        .map(|file| Ok((portable(&file), hash(fs::read(&file)?))))
        .collect()
}

fn of_tree(root: &Path) -> Result<String> {
    let mut listing = String::new();
    for file in files_under(root)? {
        listing += &format!("{}  {}\n", hash(fs::read(&file)?), portable(&file));
    }
    Ok(hash(listing))
}

/// The crates linked into the wasm, with their features. The rest of `Cargo.lock` does not matter.
fn linked_crates() -> Result<String> {
    let tree = command("cargo tree --quiet --locked --package thumbup-wasm --prefix none")
        .args(["--edges", "normal,no-proc-macro", "--target", TARGET])
        .args(["--features=dashboard", "--no-dedupe", "--format", "{f};{p}"])
        .read()?;
    Ok(without_locations(&tree))
}

/// `cargo tree` follows a workspace member with its absolute path, in parentheses.
fn without_locations(tree: &str) -> String {
    let crates: BTreeSet<_> =
        tree.lines().map(|line| line.split_once(" (").map_or(line, |(name, _)| name)).collect();
    Vec::from_iter(crates).join("\n")
}

/// The npm packages that end up in the bundle, and the bundler. Linters and test tools do not matter.
fn bundled_packages() -> Result<String> {
    let lock: serde_json::Value = serde_json::from_slice(&fs::read("package-lock.json")?)?;
    let packages = lock["packages"].as_object();
    Ok(packages
        .context("package-lock.json lists no packages")?
        .iter()
        .filter(|(path, package)| package["dev"] != true || *path == "node_modules/esbuild")
        .map(|(path, package)| format!("{path} {}\n", package["version"]))
        .collect())
}

fn parse(record: &str) -> Digests {
    record
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(digest, name)| (name.to_owned(), digest.to_owned()))
        .collect()
}

fn differences<'a>(a: &'a Digests, b: &'a Digests) -> Vec<&'a str> {
    let names: BTreeSet<_> = a.keys().chain(b.keys()).map(String::as_str).collect();
    let differs = |name: &&str| a.get(*name) != b.get(*name);
    names.into_iter().filter(differs).collect()
}

fn portable(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

fn hash(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_added_and_removed_entries_are_all_named() {
        let recorded = parse("# banner\n1  same\n2  changed\n3  removed\n");
        let current = parse("1  same\n9  changed\n4  added one\n");
        assert_eq!(differences(&recorded, &current), ["added one", "changed", "removed"]);
        assert!(differences(&recorded, &recorded).is_empty());
    }

    #[test]
    fn the_folder_of_the_checkout_does_not_matter_but_versions_do() {
        let here = without_locations(";core v0.1.0 (/a/core)\nxxh3;xxhash v0.8.1");
        let there = without_locations(";core v0.1.0 (/b (old)/core)\nxxh3;xxhash v0.8.1");
        let newer = without_locations(";core v0.1.0 (/a/core)\nxxh3;xxhash v0.8.2");
        assert_eq!(here, there);
        assert_ne!(here, newer);
    }
}
