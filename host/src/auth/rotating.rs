//! Secrets in a file, which is read again while the host runs.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::RwLock;

const PERIOD: Duration = Duration::from_secs(1);
const MAX_FILE_BYTES: u64 = 64 * 1024;
/// Each is tried on every request.
pub(super) const MAX_SECRETS: usize = 16;

pub(crate) struct Rotating<T>(Arc<RwLock<Arc<T>>>);

impl<T: Send + Sync + 'static> Rotating<T> {
    pub(crate) fn fixed(value: T) -> Self {
        Self(Arc::new(RwLock::new(value.into())))
    }

    /// If the file turns bad later, the last good value stays.
    pub(crate) fn from_file(
        file: &Path,
        parse: impl Fn(&str) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let context = || format!("cannot use the keys in {}", file.display());
        let text = read(file).with_context(context)?;
        let rotating = Self::fixed(parse(&text).with_context(context)?);
        let (current, file) = (Arc::downgrade(&rotating.0), file.to_owned());
        let (mut last, is_file) = (Ok(text), file.is_file());
        let follow = move || {
            while let Some(current) = current.upgrade() {
                std::thread::sleep(PERIOD);
                let text = read(&file).map_err(|error| error.to_string());
                if text != last {
                    last = text.clone();
                    match text.and_then(|text| parse(&text).map_err(|error| format!("{error:#}"))) {
                        Ok(value) => {
                            *current.write() = value.into();
                            tracing::info!("the keys in {} have changed", file.display());
                        }
                        Err(error) => {
                            tracing::warn!("keeping the old keys of {}: {error}", file.display());
                        }
                    }
                }
            }
        };
        // A pipe can be read only once.
        if is_file {
            std::thread::spawn(follow);
        }
        Ok(rotating)
    }

    pub(crate) fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }
}

fn read(file: &Path) -> anyhow::Result<String> {
    let text = std::io::read_to_string(File::open(file)?.take(MAX_FILE_BYTES + 1))?;
    ensure!(text.len() as u64 <= MAX_FILE_BYTES, "the file is larger than 64 KiB");
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// One secret on each line that is neither blank nor a comment.
pub(super) fn secret_lines(text: &str) -> anyhow::Result<Vec<&str>> {
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    ensure!(!lines.is_empty(), "there is no key; a line that starts with # is a comment");
    ensure!(lines.len() <= MAX_SECRETS, "there are over {MAX_SECRETS} keys");
    Ok(lines)
}
