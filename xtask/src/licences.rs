//! The notices of everything that is linked into the binary.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::metadata;
use crate::process::{Run, command};

/// Deep enough for the C library inside a `-sys` crate.
const MAX_DEPTH: usize = 3;
/// Where Debian and Fedora keep glibc's licence.
const LGPL: [&str; 2] =
    ["/usr/share/common-licenses/LGPL-2.1", "/usr/share/licenses/glibc/COPYING.LIB"];

/// Each licence's text once, after the names of all that it covers.
pub(crate) fn of_binary(glibc: &str) -> Result<String> {
    let mut covered = crates()?;
    let lgpl = LGPL.iter().find_map(|path| fs::read_to_string(path).ok());
    let lgpl = lgpl.with_context(|| format!("glibc's licence is in none of {LGPL:?}"))?;
    let relinking = "its source is at https://www.gnu.org/software/libc/, and `cargo xtask dist` \
                     links ThumbUp with any version of it";
    covered.entry(lgpl).or_default().insert(format!("{glibc} (LGPL-2.1-or-later); {relinking}"));
    let script = fs::read_to_string("web/dist/app.js")?;
    let (_, uplot) = script.rsplit_once("/* uPlot:").context("app.js lacks uPlot's licence")?;
    covered.entry(uplot.replace("*/", "")).or_default().insert("uPlot (MIT)".into());

    let sections = covered.into_iter().map(|(text, names)| {
        format!("{}\n\n{}\n", Vec::from_iter(names).join("\n"), text.trim_end())
    });
    let own = "ThumbUp contains Rust's standard library (MIT OR Apache-2.0), SQLite (public domain) \
               and the following.\n";
    let sections = Vec::from_iter([own.to_owned()].into_iter().chain(sections));
    Ok(sections.join(&format!("\n{}\n\n", "=".repeat(80))))
}

fn crates() -> Result<BTreeMap<String, BTreeSet<String>>> {
    let tree =
        command("cargo tree --quiet --locked --package thumbup --all-features --prefix none")
            .args(["--edges", "normal,no-proc-macro", "--format", "{p}"])
            .read()?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let host = command("rustc --print host-tuple").read()?;
    let mut covered = BTreeMap::<_, BTreeSet<_>>::new();
    for package in metadata::packages(&format!("--all-features --filter-platform={host}"))? {
        let field = |name| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if !linked.contains(&*name) {
            continue;
        }
        let licence = package["license"].as_str().with_context(|| format!("{name}: no licence"))?;
        let mut texts = Vec::new();
        for file in notices(&Path::new(field("manifest_path")).with_file_name(""), MAX_DEPTH)? {
            texts.push(String::from_utf8_lossy(&fs::read(file)?).into_owned());
        }
        if texts.is_empty() {
            texts.push(format!("The crate has no licence file. See {}", field("repository")));
        }
        for text in texts {
            covered.entry(text).or_default().insert(format!("{name} ({licence})"));
        }
    }
    Ok(covered)
}

fn notices(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.file_type()?.is_dir() {
            if depth > 0 {
                found.extend(notices(&entry.path(), depth - 1)?);
            }
        } else if ["LICENSE", "LICENCE", "COPYING", "NOTICE"].iter().any(|it| name.starts_with(it))
        {
            found.push(entry.path());
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_notices_cover_what_is_linked_and_not_what_only_tests_use() {
        let all = Vec::from_iter(crates().unwrap());
        let has = |name: &str, text: &str| {
            let is_named = |names: &BTreeSet<String>| names.iter().any(|it| it.starts_with(name));
            all.iter().any(|(notice, names)| notice.contains(text) && is_named(names))
        };
        assert!(has("tokio v", "Tokio Contributors"));
        assert!(has("libmimalloc-sys v", "Microsoft"), "the C library inside a crate");
        assert!(!has("loom v", "") && !has("thumbup-core v", ""));
    }
}
