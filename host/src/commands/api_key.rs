//! Makes an API key, and keeps it in a file.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Context;

use crate::http::ApiKey;

pub(super) fn generate() -> anyhow::Result<ApiKey> {
    ApiKey::new(&format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}

/// The key in the file, or `None` if there is no such file.
pub(super) fn read(file: &Path) -> anyhow::Result<Option<ApiKey>> {
    let key = match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => Err(error.into()),
        Ok(text) => ApiKey::new(text.trim_start_matches('\u{feff}').trim()),
    };
    key.map(Some).with_context(|| format!("cannot use the key in {}", file.display()))
}

/// Writes a new key to a file that only its owner can read. The file appears whole or not at all,
/// and of two hosts that start together both get the same key.
pub(super) fn create(file: &Path) -> anyhow::Result<ApiKey> {
    let key = generate()?;
    let write = || {
        let folder = std::path::absolute(file)?.with_file_name("");
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(temporary, "{}", key.reveal())?;
        temporary.as_file().sync_all()?;
        temporary.persist_noclobber(file).map(drop).map_err(|error| error.error)
    };
    match write() {
        Ok(()) => Ok(key),
        Err(error) => read(file)?
            .ok_or(error)
            .with_context(|| format!("cannot write a new API key to {}", file.display())),
    }
}
