//! Imports point one way. Cargo sees to that between crates, and this between the files of each.

use std::collections::{BTreeSet, VecDeque};
use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::metadata;
use crate::modules::{Imports, imports};

pub(crate) fn check() -> Result<()> {
    let (workspace, mut found) = (env::current_dir()?, BTreeSet::new());
    for target in metadata::targets()? {
        let root = target["src_path"].as_str().context("cargo names no file for a target")?;
        found.extend(cycles(&imports(Path::new(root))?, &workspace));
    }
    ensure!(
        found.is_empty(),
        "these files import each other; move what they share into a file of its own\n  {}",
        Vec::from_iter(found).join("\n  ")
    );
    eprintln!("No Rust modules import each other in a circle");
    Ok(())
}

/// The shortest circle through each file that is on one, with names relative to `base`.
fn cycles(imports: &Imports, base: &Path) -> BTreeSet<String> {
    let circles = imports.keys().filter_map(|file| shortest_cycle(imports, file));
    let describe = |mut files: Vec<&Path>| {
        // Whichever file a circle was found from, it reads the same.
        let first = (0..files.len()).min_by_key(|&at| files[at]).unwrap_or_default();
        files.rotate_left(first);
        files.push(files[0]);
        let names = files.iter().map(|file| file.strip_prefix(base).unwrap_or(file));
        Vec::from_iter(names.map(Path::to_string_lossy)).join(" -> ")
    };
    circles.map(describe).collect()
}

fn shortest_cycle<'a>(imports: &'a Imports, start: &'a Path) -> Option<Vec<&'a Path>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for next in &imports[*route.last()?] {
            if next == start {
                return Some(route);
            }
            if seen.insert(next) {
                routes.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn cycles_in(files: &[(&str, &str)]) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        for (name, code) in files {
            let file = dir.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, code).unwrap();
        }
        Vec::from_iter(cycles(&imports(&dir.path().join("lib.rs")).unwrap(), dir.path()))
    }

    /// `a` imports `b`, which holds this code.
    fn with_b(code: &str) -> Vec<String> {
        cycles_in(&[
            ("lib.rs", "mod a; mod b; pub use a::A; pub use self::a::*;"),
            ("a.rs", "use crate::b::B; pub struct A; pub const fn make() {}"),
            ("b.rs", &format!("pub struct B; {code}")),
        ])
    }

    #[test]
    fn a_circle_is_found_however_the_import_is_written() {
        for code in [
            "use crate::a::A;",
            "use super::{a::{self as other}, b};",
            "use crate::A;",
            "use crate::make;",
            "use super::*; fn f() { make() }",
            "fn f(_: crate::A) {}",
            "fn f() { assert!(crate::a::make()); }",
            "fn f() { use crate::a; }",
            "mod inner { use super::super::A; }",
            "pub use crate::A; fn f(_: A) {}",
            "#[cfg(test)] mod tests {} use crate::A;",
        ] {
            assert_eq!(with_b(code), ["a.rs -> b.rs -> a.rs"], "{code}");
        }
    }

    #[test]
    fn tests_comments_and_look_alikes_are_no_imports() {
        for code in [
            "#[cfg(test)] mod tests { use crate::A; }",
            "#[cfg(test)] impl<X, Y> T<X, Y> for crate::A {}",
            "/// See [`crate::A`].\nconst C: &str = \"crate::A\";",
            "use other::a::A;",
            "use super::*; fn f(a: B) { a.make(); }",
        ] {
            assert_eq!(with_b(code), [""; 0], "{code}");
        }
    }

    #[test]
    fn a_parent_may_re_export_a_child_that_imports_it_but_not_use_it() {
        let with_parent = |code: &str| {
            cycles_in(&[
                ("lib.rs", "mod db;"),
                ("db/mod.rs", &format!("mod sql; pub(crate) use sql::Sql; struct Db; {code}")),
                ("db/sql.rs", "use super::Db; pub(super) struct Sql;"),
            ])
        };
        assert_eq!(with_parent(""), [""; 0]);
        assert_eq!(with_parent("fn f(_: Sql) {}"), ["db/mod.rs -> db/sql.rs -> db/mod.rs"]);
    }

    #[test]
    fn a_long_circle_is_named_once_and_path_attributes_are_followed() {
        let found = cycles_in(&[
            ("lib.rs", "mod a; mod b; #[cfg_attr(unix, path = \"other.rs\")] mod c;"),
            ("a.rs", "use crate::b;"),
            ("b.rs", "use crate::c;"),
            ("other.rs", "use crate::a;"),
        ]);
        assert_eq!(found, ["a.rs -> b.rs -> other.rs -> a.rs"]);
    }
}
