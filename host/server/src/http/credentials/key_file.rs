//! Makes the first API key, and keeps it in a file.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Context;
use tempfile::NamedTempFile;

use super::keys::ApiKey;

/// A new key, written under a temporary name beside `file` that only its owner can read.
pub(super) struct NewKey(NamedTempFile);

impl NewKey {
    pub(super) fn prepare(file: &Path) -> anyhow::Result<Self> {
        let key = ApiKey::generate()?;
        let write = || {
            let mut temporary =
                NamedTempFile::new_in(std::path::absolute(file)?.with_file_name(""))?;
            writeln!(temporary, "{}", key.reveal())?;
            temporary.as_file().sync_all().map(|()| temporary)
        };
        write().map(Self).with_context(|| cannot_write(file))
    }

    /// The file appears whole or not at all. Of two hosts that start together, the first one's stays.
    pub(super) fn keep(self, file: &Path) -> anyhow::Result<()> {
        match self.0.persist_noclobber(file) {
            Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => {
                Err(refused.error).with_context(|| cannot_write(file))
            }
            _ => Ok(()),
        }
    }
}

fn cannot_write(file: &Path) -> String {
    format!("cannot write a new API key to {}", file.display())
}
