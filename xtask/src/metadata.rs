//! What cargo knows of the packages.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::{Run, command};

/// As `cargo metadata` describes them, given these flags.
pub(crate) fn packages(flags: &str) -> Result<Vec<Value>> {
    let line = format!("cargo metadata --locked --format-version=1 {flags}");
    let mut metadata: Value = serde_json::from_str(&command(&line).read()?)?;
    serde_json::from_value(metadata["packages"].take()).context("cargo lists no packages")
}

/// The libraries, programs, examples and tests of the workspace.
pub(crate) fn targets() -> Result<Vec<Value>> {
    let packages = packages("--no-deps")?;
    Ok(packages.iter().filter_map(|it| it["targets"].as_array()).flatten().cloned().collect())
}
