//! The keys of back ends, edge workers and viewers.

use anyhow::ensure;
use constant_time_eq::constant_time_eq;

use super::rotating::secret_lines;

/// A shorter key could be guessed.
const MIN_BYTES: usize = 16;

/// Has no `Debug` or `Display`, so that it cannot end up in a log.
#[derive(Clone)]
pub struct ApiKey(String);

impl ApiKey {
    pub fn new(key: &str) -> anyhow::Result<Self> {
        let key = key.trim();
        ensure!(
            key.len() <= 1024 && key.bytes().all(|byte| byte.is_ascii_graphic()),
            "a key must be at most 1024 printable ASCII characters, without spaces"
        );
        ensure!(
            key.len() >= MIN_BYTES,
            "a key needs {MIN_BYTES} bytes; make one with `openssl rand -hex 16`"
        );
        Ok(Self(key.into()))
    }

    pub fn generate() -> anyhow::Result<Self> {
        Ok(Self(super::secrets::random_text()?))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

/// Several hold at once while one is being replaced.
#[derive(Default)]
pub(crate) struct ApiKeys(pub(super) Vec<ApiKey>);

impl ApiKeys {
    pub(super) fn parse(text: &str) -> anyhow::Result<Self> {
        secret_lines(text)?.into_iter().map(ApiKey::new).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn shares_a_key_with(&self, other: &Self) -> bool {
        self.0.iter().any(|key| other.has(&key.0))
    }

    /// Its time tells neither how much of a key matched, nor which one.
    pub(crate) fn has(&self, token: &str) -> bool {
        self.0
            .iter()
            .fold(false, |has, key| has | constant_time_eq(token.as_bytes(), key.0.as_bytes()))
    }
}

impl From<ApiKey> for ApiKeys {
    fn from(key: ApiKey) -> Self {
        Self(vec![key])
    }
}
