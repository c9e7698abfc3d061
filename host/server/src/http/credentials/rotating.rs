//! Keys that change while the host runs, such as those in a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use arc_swap::{ArcSwap, Guard};
use thumbup_backends::tasks;

const PERIOD: Duration = Duration::from_secs(1);
const MAX_FILE_BYTES: u64 = 64 * 1024;
/// Each is tried on every request.
pub(super) const MAX_SECRETS: usize = 16;

pub(crate) struct Rotating<T>(Arc<ArcSwap<T>>);

impl<T: Send + Sync + 'static> Rotating<T> {
    pub(super) fn fixed(value: T) -> Self {
        Self(Arc::new(ArcSwap::from_pointee(value)))
    }

    /// If the file turns bad later, the last good value stays.
    pub(super) fn from_file(
        file: &Path,
        parse: impl Fn(&str) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let context = || format!("cannot use the keys in {}", file.display());
        let text = read(file).with_context(context)?;
        let rotating = Self::fixed(parse(&text).with_context(context)?);
        let (current, file) = (Arc::downgrade(&rotating.0), file.to_owned());
        let (mut last, is_file) = (Ok(text), file.is_file());
        let follow = async move {
            while let Some(current) = current.upgrade() {
                tokio::time::sleep(PERIOD).await;
                let text = read_off_runtime(&file).await.map_err(|error| error.to_string());
                if text != last {
                    last = text.clone();
                    match text.and_then(|text| parse(&text).map_err(|error| format!("{error:#}"))) {
                        Ok(value) => {
                            current.store(value.into());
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
            tasks::service("key file", follow);
        }
        Ok(rotating)
    }

    pub(crate) fn get(&self) -> Guard<Arc<T>> {
        self.0.load()
    }

    /// For keys that come from elsewhere than a file.
    pub(super) fn setter(&self) -> impl Fn(T) + Send + use<T> {
        let current = self.0.clone();
        move |value| current.store(value.into())
    }
}

/// A file on a network can take any time.
async fn read_off_runtime(file: &Path) -> anyhow::Result<String> {
    let file = file.to_owned();
    tokio::task::spawn_blocking(move || read(&file)).await?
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
