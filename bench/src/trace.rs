//! A file with one key on each line, plain or gzipped.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

/// Its name and its text.
pub(crate) fn read(path: &Path) -> anyhow::Result<(String, String)> {
    let mut text = String::new();
    let mut file: Box<dyn Read> = Box::new(fs::File::open(path)?);
    if path.extension().is_some_and(|extension| extension == "gz") {
        file = Box::new(flate2::read::MultiGzDecoder::new(file));
    }
    file.read_to_string(&mut text)?;
    Ok((path.file_prefix().context("it has no name")?.to_string_lossy().into(), text))
}

pub(crate) fn keys(text: &str) -> anyhow::Result<Vec<&str>> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let keys: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let longest = keys.iter().map(|key| key.len()).max().context("it has no keys")?;
    ensure!(longest <= thumbup_core::TopK::MAX_KEY_BYTES, "it has a line of {longest} bytes");
    Ok(keys)
}
