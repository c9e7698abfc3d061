//! The links between the manual's pages.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::reader::repository;

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let mut anchor = heading.trim_start_matches(['#', ' ']).to_lowercase();
        anchor.retain(|it| it.is_alphanumeric() || " -_".contains(it));
        anchor.replace(' ', "-")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// The pages in a folder and those below it.
fn pages(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let (root, link) = (repository(), Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap());
    let (docs, readme) = (pages(&root.join("docs")), root.join("README.md"));
    let mut faults = Vec::new();
    for page in docs.iter().chain([&readme, &root.join("CHANGELOG.md")]) {
        for found in link.captures_iter(&prose(page)) {
            let file =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |anchor: regex::Match| anchors(&file).iter().any(|it| it == anchor.as_str());
            if !file.exists() || !found.get(2).is_none_or(has) {
                faults.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    let index = prose(&readme);
    let names = docs.iter().map(|it| format!("({})", it.strip_prefix(&root).unwrap().display()));
    faults.extend(names.filter(|name| !index.contains(name)));
    assert!(faults.is_empty(), "{faults:#?}");
}
