//! Makes an API key, and keeps it in a file.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Context;
use tempfile::NamedTempFile;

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

/// A new key, written under a temporary name beside `file` that only its owner can read.
pub(super) struct NewKey {
    key: ApiKey,
    temporary: NamedTempFile,
}

impl NewKey {
    pub(super) fn prepare(file: &Path) -> anyhow::Result<Self> {
        let key = generate()?;
        let write = || {
            let mut temporary =
                NamedTempFile::new_in(std::path::absolute(file)?.with_file_name(""))?;
            writeln!(temporary, "{}", key.reveal())?;
            temporary.as_file().sync_all().map(|()| temporary)
        };
        let temporary = write().with_context(|| cannot_write(file))?;
        Ok(Self { key, temporary })
    }

    /// The file appears whole or not at all, and two hosts that start together get the same key.
    pub(super) fn keep(self, file: &Path) -> anyhow::Result<ApiKey> {
        match self.temporary.persist_noclobber(file) {
            Ok(_) => Ok(self.key),
            Err(refused) => read(file)?.ok_or(refused.error).with_context(|| cannot_write(file)),
        }
    }
}

fn cannot_write(file: &Path) -> String {
    format!("cannot write a new API key to {}", file.display())
}
