//! From the settings to the credentials that a host accepts.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::key_file::NewKey;
use super::keys::{ApiKey, ApiKeys};
use super::rotating::Rotating;
use super::tokens::Tokens;
use super::trust::Trust;
use crate::settings::Credentials;

/// Credentials that have been checked. A new API key is written only by [`Self::finish`], so a start
/// that fails in between leaves no file behind.
pub struct PendingTrust<'a> {
    settings: &'a Credentials,
    /// The keys that exist, or else a new one that has yet to be put in its file.
    api: Result<Rotating<ApiKeys>, NewKey>,
    edge: Rotating<ApiKeys>,
    view: Rotating<ApiKeys>,
    tokens: Option<Tokens>,
}

impl<'a> PendingTrust<'a> {
    pub fn new(settings: &'a Credentials) -> anyhow::Result<Self> {
        let Credentials { api_key, api_key_file, .. } = settings;
        ensure!(
            api_key.is_none() || api_key_file.is_none(),
            "give --api-key or --api-key-file, not both"
        );
        let edge = optional_keys("edge", &settings.edge_key, &settings.edge_key_file)?;
        let view = optional_keys("view", &settings.view_key, &settings.view_key_file)?;
        ensure!(
            !view.get().shares_a_key_with(&edge.get()),
            "--view-key must differ from the edge key"
        );
        let tokens = Tokens::from_settings(settings)?;
        let api = if api_key.is_some() || key_file(settings).exists() {
            Ok(api_keys(settings, [&edge, &view])?)
        } else {
            Err(NewKey::prepare(key_file(settings))?)
        };
        Ok(Self { settings, api, edge, view, tokens })
    }

    /// Where the API keys are, unless a flag gave one, and whether that file is about to be made.
    pub fn key_file(&self) -> Option<(&'a Path, bool)> {
        self.settings.api_key.is_none().then(|| (key_file(self.settings), self.api.is_err()))
    }

    pub fn finish(self) -> anyhow::Result<Trust> {
        let Self { settings, api, edge, view, tokens } = self;
        let api = api.or_else(|new| {
            new.keep(key_file(settings)).and_then(|()| api_keys(settings, [&edge, &view]))
        })?;
        Ok(Trust {
            api,
            edge,
            view,
            tokens,
            login_seconds: settings.login_ttl,
            dev_login: settings.dev_login,
        })
    }
}

fn key_file(settings: &Credentials) -> &Path {
    settings.api_key_file.as_deref().unwrap_or("thumbup.key".as_ref())
}

fn api_keys(
    settings: &Credentials,
    [edge, view]: [&Rotating<ApiKeys>; 2],
) -> anyhow::Result<Rotating<ApiKeys>> {
    let keys = match &settings.api_key {
        Some(key) => Rotating::fixed(ApiKey::new(key).context("bad --api-key")?.into()),
        None => Rotating::from_file(key_file(settings), ApiKeys::parse)?,
    };
    ensure!(!keys.get().shares_a_key_with(&edge.get()), "--edge-key must differ from the API key");
    ensure!(!keys.get().shares_a_key_with(&view.get()), "--view-key must differ from the API key");
    Ok(keys)
}

/// `name` is what the role's flags begin with.
fn optional_keys(
    name: &str,
    key: &Option<String>,
    file: &Option<PathBuf>,
) -> anyhow::Result<Rotating<ApiKeys>> {
    match (key, file) {
        (Some(_), Some(_)) => bail!("give --{name}-key or --{name}-key-file, not both"),
        (Some(key), None) => {
            Ok(Rotating::fixed(ApiKey::new(key).context(format!("bad --{name}-key"))?.into()))
        }
        (None, Some(file)) => Rotating::from_file(file, ApiKeys::parse),
        (None, None) => Ok(Rotating::fixed(ApiKeys::default())),
    }
}
